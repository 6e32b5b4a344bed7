//! Where a plane's noise is sampled, and how it is estimated.

use std::ops::Range;

/// The standard deviation of Gaussian noise over its median absolute deviation.
const SIGMA_PER_MAD: f64 = 1.4826;

/// The pixels of a plane that its noise is measured on. They depend on its shape alone.
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    pub(super) l: Comb,
    pub(super) m: Comb,
}

impl Lattice {
    /// Sparse enough to cost little beside encoding: 32 x 32 pixels of a plane of 256 x 256 or
    /// less, rising to 64 x 64 for 4096 x 4096 or more.
    pub fn for_statistics(shape: [usize; 2]) -> Self {
        let area = shape[0].saturating_mul(shape[1]);
        let side = (8 * area.isqrt().isqrt().isqrt()).clamp(32, 64);
        let rows = side.max(side * side / shape[0].max(1));
        Self::new(shape, side * side, rows)
    }

    /// Dense enough to choose a quantisation step, on few enough rows to read them first.
    pub fn for_quantizing(shape: [usize; 2]) -> Self {
        Self::new(shape, 16_384, 64)
    }

    fn new([l, m]: [usize; 2], pixels: usize, rows: usize) -> Self {
        let m = Comb::new(m, rows);
        let l = Comb::new(l, pixels / m.teeth.max(1));
        Self { l, m }
    }

    /// The `m` of the FITS rows that hold its pixels, ascending.
    pub fn rows(&self) -> Vec<usize> {
        self.m.within(&(0..self.m.length)).collect()
    }
}

/// The middles of `teeth` equal parts of an axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comb {
    length: usize,
    teeth: usize,
}

impl Comb {
    fn new(length: usize, teeth: usize) -> Self {
        let teeth = teeth.min(length);
        Self { length, teeth }
    }

    /// The teeth in `range`, ascending.
    pub fn within(self, range: &Range<usize>) -> impl Iterator<Item = usize> + use<> {
        let Self { length, teeth } = self;
        let before = |at: usize| (2 * at.min(length) * teeth).div_ceil(length.max(1)) / 2;
        (before(range.start)..before(range.end)).map(move |i| (2 * i + 1) * length / (2 * teeth))
    }
}

/// The standard deviation that the median absolute deviation implies; NaN with no samples.
pub(super) fn robust_rms(mut samples: Vec<f64>) -> f64 {
    if samples.is_empty() {
        return f64::NAN;
    }
    let centre = median(&mut samples);
    for sample in &mut samples {
        *sample = (*sample - centre).abs();
    }
    SIGMA_PER_MAD * median(&mut samples)
}

fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    match below.iter().copied().reduce(f64::max) {
        Some(lower) if count.is_multiple_of(2) => lower.midpoint(upper),
        _ => upper,
    }
}
