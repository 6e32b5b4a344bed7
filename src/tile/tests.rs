//! The kernels against their definitions, a pixel at a time.

use bytemuck::{cast_slice, cast_slice_mut};
use fastrand::Rng;
use itertools::iproduct;

use super::*;
use crate::fits::{Encoding, Rows, Sample};
use crate::sky::{Canvas, Dtype, Pixel, Window};

fn canvas<T: Pixel>(window: Window, stride: usize, pixels: &mut [T]) -> Canvas<'_> {
    let dtype = [Dtype::Float32, Dtype::Float64][size_of::<T>() / 8];
    let bytes = cast_slice_mut(pixels);
    Canvas {
        window,
        dtype,
        stride,
        bytes,
    }
}

fn window(rng: &mut Rng) -> Window {
    let mut range = |most| {
        let start = rng.usize(..20);
        start..start + rng.usize(1..most)
    };
    Window {
        l: range(150),
        m: range(150),
    }
}

/// Draws on a random canvas, and compares every bit with `expected`, or with what was there.
fn assert_draws<T: Pixel>(
    rng: &mut Rng,
    patch: &dyn Patch,
    has: &Window,
    expected: impl Fn(usize, usize) -> T,
) {
    let window = window(rng);
    let stride = window.m.len() + rng.usize(..3);
    let mut drawn = vec![T::from_f64(7.0); (window.l.len() - 1) * stride + window.m.len()];
    let mut wanted = drawn.clone();
    patch.draw(&mut canvas(window.clone(), stride, &mut drawn));
    if let Some(both) = window.intersect(has) {
        for (l, m) in iproduct!(both.l, both.m) {
            let at = (l - window.l.start) * stride + m - window.m.start;
            wanted[at] = expected(l - has.l.start, m - has.m.start);
        }
    }
    assert!(cast_slice::<T, u8>(&drawn) == cast_slice::<T, u8>(&wanted));
}

fn unaligned(rng: &mut Rng, length: usize) -> bytes::Bytes {
    let mut bytes = vec![0; length + 1];
    rng.fill(&mut bytes);
    bytes::Bytes::from(bytes).slice(1..)
}

#[test]
fn unscaled_floats_keep_every_bit() {
    let rng = &mut Rng::with_seed(1);
    for sample in [Sample::F32, Sample::F64].repeat(20) {
        let window = window(rng);
        let bytes = unaligned(rng, window.area() * sample.size());
        let encoding = Encoding {
            sample,
            scale: 1.0,
            zero: 0.0,
            blank: None,
        };
        let rows = Rows {
            window,
            encoding,
            bytes,
        };
        let at = |l, m| m * rows.window.l.len() + l;
        if sample == Sample::F32 {
            let value = |l, m| f32::from_be_bytes(rows.bytes.as_chunks().0[at(l, m)]);
            assert_draws(rng, &rows, &rows.window, value);
            assert_draws(rng, &rows, &rows.window, |l, m| f64::from(value(l, m)));
        } else {
            let value = |l, m| f64::from_be_bytes(rows.bytes.as_chunks().0[at(l, m)]);
            assert_draws(rng, &rows, &rows.window, value);
            assert_draws(rng, &rows, &rows.window, |l, m| value(l, m) as f32);
        }
    }
}

#[test]
fn every_sample_is_scaled_and_blanked() {
    use Sample::*;
    let rng = &mut Rng::with_seed(2);
    for sample in [U8, I16, I32, I64, F32, F64].repeat(6) {
        let window = window(rng);
        let low = if sample == U8 { 0 } else { -100 };
        let values: Vec<_> = (0..window.area()).map(|_| rng.i64(low..200)).collect();
        let stored = |&value: &i64| match sample {
            F32 => (value as f32).to_be_bytes().to_vec(),
            F64 => (value as f64).to_be_bytes().to_vec(),
            _ => value.to_be_bytes()[8 - sample.size()..].to_vec(),
        };
        // The last is out of range for 32 bits or fewer, and must not wrap round to 5.
        let blank = [None, Some(5), Some(5 + (1 << 32))][rng.usize(..3)];
        let blank = blank.filter(|_| !matches!(sample, F32 | F64));
        let (scale, zero) = (rng.f64() - 0.5, 32768.0);
        let encoding = Encoding {
            sample,
            scale,
            zero,
            blank,
        };
        let bytes = values.iter().flat_map(stored).collect();
        let rows = Rows {
            window,
            encoding,
            bytes,
        };
        let physical = |l: usize, m: usize| match values[m * rows.window.l.len() + l] {
            value if Some(value) == blank => f64::NAN,
            value => zero + scale * value as f64,
        };
        assert_draws(rng, &rows, &rows.window, physical);
        assert_draws(rng, &rows, &rows.window, |l, m| physical(l, m) as f32);
    }
}

#[test]
fn unsigned_64_bit_integers_are_exact() {
    let values = [0, 1, (1 << 53) - 1, u64::MAX];
    let stored = values.map(|value| (value ^ (1 << 63)).to_be_bytes());
    let (window, mut drawn) = (Window::whole([4, 1]), [0.0; 4]);
    let encoding = Encoding {
        sample: Sample::I64,
        scale: 1.0,
        zero: 2f64.powi(63),
        blank: None,
    };
    let rows = Rows {
        window: window.clone(),
        encoding,
        bytes: stored.concat().into(),
    };
    rows.draw(&mut canvas(window, 1, &mut drawn));
    assert_eq!(drawn, values.map(|value| value as f64));
}

#[test]
fn tiles_are_copied_or_converted() {
    let rng = &mut Rng::with_seed(3);
    for dtype in [Dtype::Float32, Dtype::Float64].repeat(10) {
        let window = window(rng);
        let stride = window.m.len() + rng.usize(..3);
        let bytes = unaligned(rng, window.l.len() * stride * dtype.size());
        let tile = Tile {
            window,
            dtype,
            stride,
            bytes,
        };
        if dtype == Dtype::Float32 {
            let value = |l, m| f32::from_le_bytes(tile.bytes.as_chunks().0[l * stride + m]);
            assert_draws(rng, &tile, &tile.window, value);
            assert_draws(rng, &tile, &tile.window, |l, m| f64::from(value(l, m)));
        } else {
            let value = |l, m| f64::from_le_bytes(tile.bytes.as_chunks().0[l * stride + m]);
            assert_draws(rng, &tile, &tile.window, value);
            assert_draws(rng, &tile, &tile.window, |l, m| value(l, m) as f32);
        }
    }
}

fn gaussian(rng: &mut Rng, count: usize) -> Vec<f32> {
    let sample = |_| (0..12).map(|_| rng.f32()).sum::<f32>() - 6.0;
    (0..count).map(sample).collect()
}

/// Tallies tiles of `side` pixels one by one, and merges them in a random order.
fn statistics<T: Pixel>(pixels: &[T], shape: [usize; 2], side: usize) -> Statistics {
    let (mut pixels, lattice) = (pixels.to_vec(), Lattice::for_statistics(shape));
    let mut plane = canvas(Window::whole(shape), shape[1], &mut pixels);
    let mut corners: Vec<_> =
        iproduct!((0..shape[0]).step_by(side), (0..shape[1]).step_by(side)).collect();
    Rng::with_seed(4).shuffle(&mut corners);
    let mut total = Tally::new(lattice);
    for (l, m) in corners {
        let mut tally = Tally::new(lattice);
        tally.add(
            &plane
                .part(&Window {
                    l: l..l + side,
                    m: m..m + side,
                })
                .unwrap(),
        );
        total.merge(tally);
    }
    total.finish()
}

/// The answers are numpy's, from the definition of the checksum and from `numpy.median`.
#[test]
fn statistics_have_known_answers() {
    let single: Vec<_> = (0..12).map(|i| (i * i) as f32 - 2.5).collect();
    let double: Vec<_> = single.iter().map(|&v| f64::from(v)).collect();
    let (single, double) = (
        statistics(&single, [3, 4], 9),
        statistics(&double, [3, 4], 9),
    );
    assert_eq!(single.checksum, 0x1db7_2c55_cc0a_cdaf);
    assert_eq!(double.checksum, 0x2f4e_ce27_c349_adaf);
    for found in [single, double] {
        assert_eq!(
            (found.min, found.max, found.rms),
            (-2.5, 118.5, 1.4826 * 28.0)
        );
    }
}

#[test]
fn statistics_ignore_the_tiling_and_what_is_not_finite() {
    let shape = [130, 75];
    let mut single = gaussian(&mut Rng::with_seed(5), 130 * 75);
    single[..1500].fill(-f32::NAN);
    single[2000..2004].copy_from_slice(&[f32::INFINITY, f32::NEG_INFINITY, -90.0, 80.0]);
    let double: Vec<_> = single.iter().map(|&v| f64::from(v)).collect();
    let both = |side| {
        [
            statistics(&single, shape, side),
            statistics(&double, shape, side),
        ]
    };
    for found in both(130) {
        assert_eq!((found.min, found.max, found.nan_count), (-90.0, 80.0, 1500));
        assert!((found.rms - 1.0).abs() < 0.1, "{found:?}");
    }
    for side in [1, 7, 64] {
        assert_eq!(format!("{:?}", both(side)), format!("{:?}", both(130)));
    }
    let blank = statistics(&[f32::NAN, f32::INFINITY], [2, 1], 1);
    assert!(blank.min.is_nan() && blank.max.is_nan() && blank.rms.is_nan());
}

#[test]
fn the_checksum_sees_changed_and_moved_pixels() {
    let plane = gaussian(&mut Rng::with_seed(6), 16 * 16);
    let changed = |change: &dyn Fn(&mut [f32])| {
        let mut plane = plane.clone();
        change(&mut plane);
        statistics(&plane, [16, 16], 16).checksum
    };
    let mut sums = vec![
        changed(&|_| ()),
        changed(&|p| p.rotate_left(1)),
        changed(&|p| p.rotate_left(16)),
        changed(&|p| p.rotate_left(128)),
        changed(&|p| p.chunks_mut(16).for_each(|row| row.rotate_left(8))),
        changed(&|p| (0..256).for_each(|i| p[i] = plane[i % 16 * 16 + i / 16])),
        changed(&|p| p.iter_mut().for_each(|v| *v = -*v)),
    ];
    for (at, bit) in iproduct!([0, 1, 16, 255], 0..32) {
        sums.push(changed(&|p| {
            p[at] = f32::from_bits(p[at].to_bits() ^ (1 << bit))
        }));
    }
    assert!(itertools::Itertools::all_unique(&mut sums.iter()));
}

#[test]
fn lattices_have_their_stated_sizes() {
    let size = |lattice: Lattice, [l, m]: [usize; 2]| {
        let columns: Vec<_> = lattice.l.within(&(0..l)).collect();
        let rows = lattice.rows();
        assert!(columns.is_sorted_by(|a, b| a < b) && columns.last() < Some(&l));
        assert!(rows.is_sorted_by(|a, b| a < b) && rows.last() < Some(&m));
        [columns.len(), rows.len()]
    };
    for (shape, statistics, quantizing) in [
        ([1, 1], [1, 1], [1, 1]),
        ([2, 500], [2, 500], [2, 64]),
        ([500, 2], [500, 2], [500, 2]),
        ([256, 256], [32, 32], [256, 64]),
        ([4096, 4096], [64, 64], [256, 64]),
    ] {
        assert_eq!(size(Lattice::for_statistics(shape), shape), statistics);
        assert_eq!(size(Lattice::for_quantizing(shape), shape), quantizing);
    }
}

#[test]
fn steps_are_powers_of_two_and_need_noise() {
    assert_eq!(step_for(1.0, 4.0), Some(0.25));
    assert_eq!(step_for(0.99, 4.0), Some(0.125));
    let mut padded = gaussian(&mut Rng::with_seed(7), 900);
    padded[..500].fill(0.0);
    let constant = statistics(&padded, [30, 30], 30).rms;
    for noise in [constant, f64::NAN, f64::INFINITY, 1e-310] {
        assert_eq!(step_for(noise, 4.0), None);
    }
}

fn quantized<T: Pixel>(pixels: &[T], step: f64) -> Vec<T> {
    let (mut pixels, count) = (pixels.to_vec(), pixels.len());
    quantize(
        &mut canvas(Window::whole([1, count]), count, &mut pixels),
        step,
    );
    pixels
}

#[test]
fn quantising_is_bounded_idempotent_and_keeps_what_is_not_finite() {
    let rng = &mut Rng::with_seed(8);
    let mut pixels: Vec<_> = (0..3000).map(|_| f32::from_bits(rng.u32(..))).collect();
    pixels.extend([f32::MAX, f32::MIN, f32::INFINITY, -0.0, 1e-45]);
    for step in [-1000, -149, -130, -3, 0, 20, 110, 127].map(|power| 2f64.powi(power)) {
        let once = quantized(&pixels, step);
        assert!(cast_slice::<f32, u32>(&quantized(&once, step)) == cast_slice::<f32, u32>(&once));
        for (&before, after) in pixels.iter().zip(once) {
            if before.is_finite() {
                assert!((f64::from(after) - f64::from(before)).abs() <= step / 2.0);
                assert!(f64::from(after) % step == 0.0 || before.abs() > f32::MAX / 2.0);
                assert_ne!(after.to_bits(), (-0f32).to_bits());
            } else {
                assert_eq!(after.to_bits(), before.to_bits());
            }
        }
    }
    let ties = quantized(&[0.25, 0.75, -0.75, 1.25, f64::MAX], 0.5);
    assert_eq!(ties, [0.0, 1.0, -1.0, 1.0, f64::MAX]);
}
