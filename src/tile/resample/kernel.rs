//! Lanczos weights, tabulated for the positions between two pixels.

use crate::sky::{Real, sin_cos};

/// Weights that are summed side by side. Their order of addition is fixed, and so are the bits.
pub const LANES: usize = 8;
/// Tabulated positions for each pixel of the coarser grid.
const PHASES: usize = 2048;
/// How far past the outermost pixel's centre the source still counts, in pixels. Nearly a whole
/// pixel, because a finer grid about the same central pixel reaches that far.
const REACH: f64 = 0.99;

/// The kernel's place on one axis of the source.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// Source pixels under the kernel: a multiple of `LANES`.
    pub taps: usize,
    /// Source pixels for each pixel of the coarser grid.
    stretch: f64,
    /// The length of the source's axis.
    pixels: usize,
}

impl Footprint {
    /// `scale` is source pixels for each target pixel. Above 1 the kernel widens, against aliasing.
    pub fn new(scale: f64, pixels: usize) -> Self {
        let stretch = if scale > 1.01 { scale } else { 1.0 };
        let taps = LANES * (stretch - 0.01).ceil() as usize;
        Self {
            taps,
            stretch,
            pixels,
        }
    }

    /// Whether a position lies on the source. NaN does not.
    #[inline(always)]
    pub fn holds(self, position: f64) -> bool {
        (position >= -REACH) & (position <= self.pixels as f64 - 1.0 + REACH)
    }

    /// The first source pixel under the kernel, which may lie off the edge.
    #[inline(always)]
    pub fn first(self, position: f64) -> isize {
        position.floor() as isize + 1 - (self.taps / 2) as isize
    }
}

/// The weights along one axis.
pub struct Kernel<T> {
    pub footprint: Footprint,
    phases: f64,
    table: Vec<[T; LANES]>,
}

impl<T: Real> Kernel<T> {
    pub fn new(footprint: Footprint) -> Self {
        let Footprint { taps, stretch, .. } = footprint;
        let phases = (PHASES * LANES).div_ceil(taps);
        let sinc = |x: f64| {
            if x == 0.0 {
                1.0
            } else {
                sin_cos(180.0 * x).0 / (std::f64::consts::PI * x)
            }
        };
        let radius = (taps / 2) as f64;
        let mut table = Vec::with_capacity((phases + 1) * taps);
        let mut weights = vec![0.0; taps];
        for phase in 0..=phases {
            for (tap, weight) in weights.iter_mut().enumerate() {
                let x = tap as f64 + 1.0 - radius - phase as f64 / phases as f64;
                *weight = sinc(x / stretch) * sinc(x / radius);
            }
            // A flat image stays flat, which keeps brightness per beam.
            let total: f64 = weights.iter().sum();
            table.extend(weights.iter().map(|weight| T::from_f64(weight / total)));
        }
        Self {
            footprint,
            phases: phases as f64,
            table: table.as_chunks().0.to_vec(),
        }
    }

    /// The weights of the pixels from [`Footprint::first`] on.
    #[inline(always)]
    pub fn weights(&self, position: f64) -> &[[T; LANES]] {
        let phase = ((position - position.floor()) * self.phases + 0.5) as u32 as usize;
        let groups = self.footprint.taps / LANES;
        &self.table[phase * groups..][..groups]
    }
}

/// Adds the lanes pairwise.
#[inline(always)]
pub fn total<T: Real>([a, b, c, d, e, f, g, h]: [T; LANES]) -> T {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}
