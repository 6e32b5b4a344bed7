use super::*;
use crate::sky::tests::{drawn, grid, piecewise};
use crate::sky::{Pixel, Relation};

/// A source that has only `window`, with pixels from a formula.
struct Formula<F>(Window, F);

impl<F: Fn(f64, f64) -> f64 + Send + Sync> Patch for Formula<F> {
    fn draw(&self, canvas: &mut Canvas) {
        fn fill<T: Pixel>(canvas: &mut Canvas, formula: impl Fn(f64, f64) -> f64) {
            let first = canvas.window.m.start;
            for (l, row) in canvas.rows::<T>() {
                for (pixel, m) in row.iter_mut().zip(first..) {
                    *pixel = T::from_f64(formula(l as f64, m as f64));
                }
            }
        }
        match &mut canvas.part(&self.0) {
            Some(canvas) if canvas.dtype == Dtype::Float32 => fill::<f32>(canvas, &self.1),
            Some(canvas) => fill::<f64>(canvas, &self.1),
            None => {}
        }
    }
}

/// Gives the resampler no more of the source than it asks for.
fn resample<T: Pixel>(
    [source, target]: [&Grid; 2],
    window: &Window,
    formula: impl Fn(f64, f64) -> f64 + Send + Sync + 'static,
) -> Vec<T> {
    assert_eq!(source.relation_to(target), Relation::Resample);
    let resampler = Resampler::new(source, target);
    let needed = resampler
        .source_window(window)
        .unwrap_or(Window::whole([0, 0]));
    let patch = resampler.apply(Arc::new(Formula(needed, formula)));
    drawn(window.clone(), |canvas| patch.draw(canvas))
}

#[test]
fn a_point_source_keeps_its_peak_and_its_place() {
    let target = grid("SIN", 4096, "");
    let cases = ["", "CRVAL1=-131.3 CRVAL2=37.2", "CROTA2=20"];
    for (more, width, part) in iproduct!(cases, [3.0, 5.0], [0.0, 0.25, 0.5]) {
        let source = grid("SIN", 1024, more);
        let at = [400.0 + part, 600.0 - part];
        let star = move |l: f64, m: f64| {
            let radius = (l - at[0]).hypot(m - at[1]) / (width / 2.0);
            0.5f64.powf(radius * radius)
        };
        let expected = Mapping::new(&target, &source).unwrap().at(at);
        let [l, m] = expected.map(|centre| centre as usize - 40..centre as usize + 41);
        let window = Window {
            l: l.clone(),
            m: m.clone(),
        };
        let pixels = resample::<f32>([&source, &target], &window, star);
        // The brightest pixel lies up to half a pixel from the peak, on the sky as in the result.
        let nearest = Mapping::new(&source, &target)
            .unwrap()
            .at(expected.map(f64::round));
        let peak =
            f64::from(pixels.iter().copied().fold(0.0, f32::max)) / star(nearest[0], nearest[1]);
        assert!((peak - 1.0).abs() < 0.01, "{more} {width} {part}: {peak}");
        let mut sums = [0.0; 3];
        for ((l, m), pixel) in iproduct!(l, m).zip(pixels) {
            let weight = f64::from(pixel).powi(2);
            sums = [
                sums[0] + weight * l as f64,
                sums[1] + weight * m as f64,
                sums[2] + weight,
            ];
        }
        let error = (sums[0] / sums[2] - expected[0]).hypot(sums[1] / sums[2] - expected[1]);
        assert!(error < 0.02, "{more} {width} {part}: {error}");
    }
}

#[test]
fn nan_stays_under_the_kernel_and_flat_stays_flat() {
    let (source, target) = (grid("SIN", 32, ""), grid("SIN", 128, ""));
    let hole = |l, m| {
        if (l, m) == (10.0, 20.0) {
            f64::NAN
        } else {
            3.0
        }
    };
    let pixels = resample::<f64>([&source, &target], &Window::whole([128; 2]), hole);
    for ((l, m), pixel) in iproduct!(0..128, 0..128).zip(pixels) {
        let under = (24..56).contains(&l) && (64..96).contains(&m);
        assert!(
            if under {
                pixel.is_nan()
            } else {
                (pixel - 3.0).abs() < 1e-12
            },
            "{l} {m}"
        );
    }
}

#[test]
fn pixels_beyond_the_horizon_are_kept() {
    let (source, target) = (grid("SIN", 64, "CRVAL1=-130"), grid("SIN", 64, ""));
    let corner = Window { l: 4..8, m: 4..8 };
    let pixels = resample::<f64>([&source, &target], &corner, |l, m| l * 64.0 + m);
    for ((l, m), pixel) in iproduct!(4..8, 4..8).zip(pixels) {
        assert!((pixel - f64::from(l * 64 + m)).abs() < 1e-9);
    }
}

#[test]
fn downsampling_removes_what_the_target_cannot_hold() {
    for more in ["", "CRVAL1=-131.3"] {
        let (source, target) = (grid("SIN", 256, more), grid("SIN", 64, ""));
        let stripes = |l: f64, m: f64| 2.0 + (l * 1.6).cos() + (m * 2.5).cos();
        let pixels = resample::<f32>(
            [&source, &target],
            &Window {
                l: 24..40,
                m: 24..40,
            },
            stripes,
        );
        assert!(
            pixels.iter().all(|pixel| (pixel - 2.0).abs() < 0.01),
            "{more}"
        );
    }
}

#[test]
fn whole_pixel_shifts_are_copies() {
    let (source, target) = (grid("SIN", 32, "CRPIX1=18"), grid("SIN", 32, ""));
    let value = |l: f64, m: f64| (l * 32.0 + m).sqrt();
    let pixels = resample::<f64>([&source, &target], &Window::whole([32; 2]), value);
    for ((l, m), pixel) in iproduct!(0..32, 0..32).zip(pixels) {
        let expected = if l < 31 {
            value(f64::from(l + 1), f64::from(m))
        } else {
            f64::NAN
        };
        assert_eq!(pixel.to_bits(), expected.to_bits());
    }
}

#[test]
fn what_lies_outside_the_source_is_nan() {
    let (source, target) = (grid("SIN", 16, "CDELT1=-3 CDELT2=3"), grid("SIN", 64, ""));
    let corner = Window { l: 0..10, m: 0..64 };
    assert_eq!(
        Resampler::new(&source, &target).source_window(&corner),
        None
    );
    let pixels = resample::<f32>([&source, &target], &corner, |_, _| 1.0);
    assert!(pixels.iter().all(|pixel| pixel.is_nan()));
}

#[test]
fn bits_do_not_depend_on_the_window() {
    let noise = |l: f64, m: f64| (l * 12.9 + m * 78.2).sin();
    for (pixels, more) in iproduct!([30, 150], ["", "CRVAL1=-130", "CDELT1=0.5", "CROTA2=40"]) {
        let grids = [&grid("SIN", pixels, more), &grid("SIN", 64, "")];
        let window = Window::whole([64; 2]);
        let whole = resample::<f32>(grids, &window, noise);
        let pieces = drawn::<f32>(window, |canvas| {
            piecewise(canvas, |piece| {
                let pixels = resample::<f32>(grids, &piece.window, noise);
                let rows = pixels.chunks(piece.window.m.len());
                piece
                    .rows()
                    .zip(rows)
                    .for_each(|((_, row), pixels)| row.copy_from_slice(pixels));
            });
        });
        assert!(whole.iter().any(|pixel| pixel.is_finite()));
        assert!(
            bytemuck::cast_slice::<_, u32>(&whole) == bytemuck::cast_slice::<_, u32>(&pieces),
            "{pixels} {more}"
        );
    }
}
