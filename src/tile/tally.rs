//! A plane's checksum and statistics, gathered tile by tile.
//!
//! The checksum is part of the store's format. With a plane's row `l` read as little-endian 32-bit
//! words `w[l][j]` (two to a pixel of `f64`), and `k(i)` as output `i`, from 0, of SplitMix64 with
//! seed 0, it is, modulo 2^64:
//!
//! ```text
//! k(0) + sum over l, j of (k(2l + 1) | 1) * ((k(2j + 2) >> 32) | 1) * w[l][j]
//! ```
//!
//! A sum does not depend on the tiling, and odd factors let no change to a single word cancel.

use std::cell::RefCell;

use multiversion::multiversion;

use super::lattice::{Lattice, robust_rms};
use crate::sky::{Canvas, Dtype, Pixel};

/// What a plane's pixels add up to. The same whatever the tiling and the order.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    /// Of the pixels' bits and places.
    pub checksum: u64,
    /// Of the finite pixels; NaN if there are none.
    pub min: f64,
    /// Of the finite pixels; NaN if there are none.
    pub max: f64,
    /// 1.4826 times the median absolute deviation of the finite pixels on the lattice; NaN if there are none.
    pub rms: f64,
    /// Infinities are not counted.
    pub nan_count: u64,
}

/// Sums over the parts of one plane seen so far.
#[derive(Clone, Debug)]
pub struct Tally {
    lattice: Lattice,
    samples: Vec<f64>,
    sums: Sums,
}

impl Tally {
    /// Allocates nothing.
    pub fn new(lattice: Lattice) -> Self {
        Self {
            lattice,
            samples: Vec::new(),
            sums: Sums::NONE,
        }
    }

    /// Keeps no samples, and so gives no `rms`.
    pub fn without_noise() -> Self {
        Self::new(Lattice::for_statistics([0, 0]))
    }

    /// Each pixel of the plane must be added once.
    pub fn add(&mut self, canvas: &Canvas) {
        match canvas.dtype {
            _ if canvas.window.area() == 0 => {}
            Dtype::Float32 => self.add_as::<f32>(canvas),
            Dtype::Float64 => self.add_as::<f64>(canvas),
        }
    }

    fn add_as<T: Scan>(&mut self, canvas: &Canvas) {
        thread_local! {
            static WORD_KEYS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
        }
        let window = &canvas.window;
        let pixels = bytemuck::cast_slice::<u8, T>(canvas.bytes);
        WORD_KEYS.with_borrow_mut(|keys| {
            let words = size_of::<T>() / 4;
            let missing = keys.len()..window.m.end * words;
            keys.extend(missing.map(|j| (key(2 * j + 2) >> 32) as u32 | 1));
            let keys = &keys[window.m.start * words..window.m.end * words];
            self.sums.merge(scan(canvas, pixels, keys));
        });

        let columns = self.lattice.m.within(&window.m);
        let columns: Vec<_> = columns.map(|m| m - window.m.start).collect();
        for l in self.lattice.l.within(&window.l) {
            let row = &pixels[(l - window.l.start) * canvas.stride..];
            self.samples.extend(columns.iter().map(|&m| row[m].into()));
        }
    }

    /// Adds the pixels that `other` has seen.
    pub fn merge(&mut self, other: Self) {
        self.samples.extend(other.samples);
        self.sums.merge(other.sums);
    }

    /// The statistics of all that was added.
    pub fn finish(mut self) -> Statistics {
        // Adding zero makes the sign of a zero independent of the order.
        let finite = |v: f64| if v.is_finite() { v + 0.0 } else { f64::NAN };
        self.samples.retain(|sample| sample.is_finite());
        Statistics {
            checksum: key(0).wrapping_add(self.sums.checksum),
            min: finite(self.sums.min),
            max: finite(self.sums.max),
            rms: robust_rms(self.samples),
            nan_count: self.sums.nan_count,
        }
    }
}

/// Output `index` of SplitMix64 with seed 0.
#[inline(always)]
fn key(index: usize) -> u64 {
    let z = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[derive(Clone, Copy, Debug)]
struct Sums {
    checksum: u64,
    min: f64,
    max: f64,
    nan_count: u64,
}

impl Sums {
    const NONE: Self = Self {
        checksum: 0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
        nan_count: 0,
    };

    #[inline(always)]
    fn merge(&mut self, other: Self) {
        self.checksum = self.checksum.wrapping_add(other.checksum);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.nan_count += other.nan_count;
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
fn scan<T: Scan>(canvas: &Canvas, pixels: &[T], keys: &[u32]) -> Sums {
    let mut total = Sums::NONE;
    for (l, row) in canvas.window.l.clone().zip(pixels.chunks(canvas.stride)) {
        let row = &row[..canvas.window.m.len()];
        let words = bytemuck::cast_slice::<T, u32>(row).iter().zip(keys);
        let products = words.map(|(&word, &key)| u64::from(word) * u64::from(key));
        let sum = products.fold(0, u64::wrapping_add);
        total.merge(Sums {
            checksum: sum.wrapping_mul(key(2 * l + 1) | 1),
            ..T::extremes(row)
        });
    }
    total
}

trait Scan: Pixel {
    /// All but the checksum.
    fn extremes(row: &[Self]) -> Sums;
}

/// Compares floats as integers, whose reductions the compiler may reorder and so vectorise.
macro_rules! impl_scan {
    ($float:ty, $int:ty) => {
        impl Scan for $float {
            #[inline(always)]
            fn extremes(row: &[Self]) -> Sums {
                const INFINITY: $int = <$float>::INFINITY.to_bits() as $int;
                // Its own inverse.
                let ordered = |bits: $int| bits ^ ((bits >> (<$int>::BITS - 1)) & <$int>::MAX);
                let (mut min, mut max, mut nan_count) = (INFINITY, !INFINITY, 0 as $int);
                for pixel in row {
                    let bits = pixel.to_bits() as $int;
                    let magnitude = bits & <$int>::MAX;
                    let finite = magnitude < INFINITY;
                    min = min.min(if finite { ordered(bits) } else { INFINITY });
                    max = max.max(if finite { ordered(bits) } else { !INFINITY });
                    nan_count += <$int>::from(magnitude > INFINITY);
                }
                Sums {
                    checksum: 0,
                    min: Self::from_bits(ordered(min) as _).into(),
                    max: Self::from_bits(ordered(max) as _).into(),
                    nan_count: nan_count as u64,
                }
            }
        }
    };
}
impl_scan!(f32, i32);
impl_scan!(f64, i64);
