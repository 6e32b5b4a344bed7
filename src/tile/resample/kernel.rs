//! Lanczos weights, tabulated for the positions between two pixels.

use std::f64::consts::PI;
use std::ops::Range;

use multiversion::multiversion;

use crate::sky::{Real, sin_cos};

/// Weights that are summed side by side. Their order of addition is fixed, and so are the bits.
pub const LANES: usize = 8;
/// Tabulated positions for each pixel of the coarser grid, at least.
const PHASES: usize = 1024;
/// How far past the outermost pixel's centre the source still counts, in pixels. Nearly a whole
/// pixel, because a finer grid about the same central pixel reaches that far.
const REACH: f64 = 0.99;

/// A position on one axis of the source, counted in tabulated positions.
pub type Place = i64;
/// The place of a pixel that lies off the source.
const OUTSIDE: Place = Place::MAX;

/// The kernel's size on one axis of the source.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// Source pixels under the kernel: a multiple of `LANES`.
    pub taps: usize,
    /// Source pixels for each pixel of the coarser grid.
    stretch: f64,
    /// The bits of a place that count positions between two pixels.
    phase_bits: u32,
    /// The length of the source's axis.
    pixels: usize,
}

impl Footprint {
    /// `scale` is source pixels for each target pixel. Above 1 the kernel widens, against aliasing.
    pub fn new(scale: f64, pixels: usize) -> Self {
        let stretch = if scale > 1.01 { scale } else { 1.0 };
        let groups = (stretch - 0.01).ceil() as usize;
        let phase_bits = PHASES.div_ceil(groups).next_power_of_two().ilog2();
        Self {
            taps: groups * LANES,
            stretch,
            phase_bits,
            pixels,
        }
    }

    /// The first source pixel under the kernel, which may lie off the edge.
    #[inline(always)]
    fn first(self, place: Place) -> isize {
        (place >> self.phase_bits) as isize + 1 - (self.taps / 2) as isize
    }
}

/// Appends the place of each position.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn locate(footprint: Footprint, positions: &[f64], places: &mut Vec<Place>) {
    /// Adding this rounds a float and leaves the integer in its low bits, where a cast is slow.
    const ROUND: f64 = (3u64 << 51) as f64;
    let phases = f64::from(1 << footprint.phase_bits);
    let last = footprint.pixels as f64 - 1.0 + REACH;
    let start = places.len();
    places.resize(start + positions.len(), OUTSIDE);
    for (place, &position) in places[start..].iter_mut().zip(positions) {
        let rounded = (position * phases + ROUND)
            .to_bits()
            .wrapping_sub(ROUND.to_bits());
        let inside = (position >= -REACH) & (position <= last);
        *place = if inside { rounded as Place } else { OUTSIDE };
    }
}

/// The pixels under the kernel at any of these places.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn span(footprint: Footprint, places: &[Place]) -> Option<Range<isize>> {
    let (mut low, mut high) = (OUTSIDE, Place::MIN);
    for &place in places {
        low = low.min(place);
        high = high.max(if place == OUTSIDE { Place::MIN } else { place });
    }
    (low <= high).then(|| footprint.first(low)..footprint.first(high) + footprint.taps as isize)
}

/// The weights along one axis.
pub struct Kernel<T> {
    footprint: Footprint,
    table: Vec<[T; LANES]>,
}

impl<T: Real> Kernel<T> {
    pub fn new(footprint: Footprint) -> Self {
        let sinc = |x: f64| {
            if x == 0.0 {
                1.0
            } else {
                sin_cos(180.0 * x).0 / (PI * x)
            }
        };
        let (phases, radius) = (1 << footprint.phase_bits, (footprint.taps / 2) as f64);
        let mut table = Vec::new();
        let mut weights = vec![0.0; footprint.taps];
        for phase in 0..phases {
            for (tap, weight) in weights.iter_mut().enumerate() {
                let x = tap as f64 + 1.0 - radius - f64::from(phase) / f64::from(phases);
                *weight = sinc(x / footprint.stretch) * sinc(x / radius);
            }
            // A flat image stays flat, which keeps brightness per beam.
            let total: f64 = weights.iter().sum();
            let groups = weights.as_chunks().0.iter();
            table.extend(groups.map(|group| group.map(|weight| T::from_f64(weight / total))));
        }
        Self { footprint, table }
    }

    /// The first pixel under the kernel, and the weights from there on.
    #[inline(always)]
    pub fn at(&self, place: Place) -> Option<(isize, &[[T; LANES]])> {
        let phase = place as usize & ((1 << self.footprint.phase_bits) - 1);
        let groups = self.footprint.taps / LANES;
        let weights = &self.table[phase * groups..(phase + 1) * groups];
        (place != OUTSIDE).then_some((self.footprint.first(place), weights))
    }
}
