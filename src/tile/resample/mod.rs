//! Moves a plane from one grid onto another, with a Lanczos kernel of 8 by 8 coarse pixels.

mod excerpt;
mod filter;
mod kernel;

use std::sync::{Arc, OnceLock};

use itertools::iproduct;

use self::excerpt::{Excerpt, Extent, clip};
use self::kernel::{Footprint, Kernel};
use super::Patch;
use crate::sky::{Canvas, Curved, Dtype, Grid, Mapping, Real, Window};

/// The side of the blocks that are drawn at a time, which bounds the memory in use.
const BLOCK: usize = Curved::RUN;

/// The mapping between two grids whose relation is `Resample`. Cheap to make and to clone.
#[derive(Clone, Debug)]
pub struct Resampler {
    mapping: Arc<Mapping>,
    /// Set where the grids' pixels coincide, so that they are copied.
    shift: Option<[isize; 2]>,
    footprints: [Footprint; 2],
    source_shape: [usize; 2],
}

impl Resampler {
    /// Panics if the relation of the grids is `OtherField` because they cannot be mapped.
    pub fn new(source: &Grid, target: &Grid) -> Self {
        let mapping = Mapping::new(source, target).expect("grids to resample share a sphere");
        let (scales, source_shape) = (mapping.scales(), source.shape());
        Self {
            shift: mapping.shift(target.shape()),
            footprints: [0, 1].map(|axis| Footprint::new(scales[axis], source_shape[axis])),
            mapping: Arc::new(mapping),
            source_shape,
        }
    }

    /// The source pixels that the target's `window` depends on; `None` if it lies outside the source.
    pub fn source_window(&self, window: &Window) -> Option<Window> {
        clip(&self.extent(window)?, self.source_shape)
    }

    /// A patch on the target grid, NaN outside the source. `source` covers the `source_window` of all
    /// that will be drawn. The work happens in `draw`, and a pixel's bits do not depend on the canvas's window.
    pub fn apply(&self, source: Arc<dyn Patch>) -> Arc<dyn Patch> {
        Arc::new(Resampled {
            resampler: self.clone(),
            source,
            narrow: OnceLock::new(),
            wide: OnceLock::new(),
        })
    }

    /// All pixels under the kernel as it moves over a window of the target.
    fn extent(&self, window: &Window) -> Option<Extent> {
        let ranges = [&window.l, &window.m];
        if let Some(shift) = self.shift {
            let moved = |axis: usize, pixel: usize| pixel as isize + shift[axis];
            return Some(
                [0, 1].map(|axis| moved(axis, ranges[axis].start)..moved(axis, ranges[axis].end)),
            );
        }
        let (mut low, mut high) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
        let mut include = |axis: usize, position: f64| {
            if position < low[axis] {
                low[axis] = position;
            }
            if position > high[axis] {
                high[axis] = position;
            }
        };
        let holds = |axis: usize, position: f64| self.footprints[axis].holds(position);
        match &*self.mapping {
            Mapping::Separable(lines) => {
                for axis in 0..2 {
                    let positions = ranges[axis].clone().map(|at| lines[axis].at(at as f64));
                    positions
                        .filter(|&at| holds(axis, at))
                        .for_each(|at| include(axis, at));
                }
            }
            // Horizons and seams put the extremes anywhere, so every pixel is tried.
            Mapping::Curved(curved) => {
                let (mut ls, mut ms) = ([0.0; BLOCK], [0.0; BLOCK]);
                for (l, m) in iproduct!(window.l.clone(), window.m.clone().step_by(BLOCK)) {
                    let ls = &mut ls[..BLOCK.min(window.m.end - m)];
                    curved.run(l as f64, m as f64, ls, &mut ms);
                    for (&l, &m) in ls
                        .iter()
                        .zip(&ms)
                        .filter(|(l, m)| holds(0, **l) && holds(1, **m))
                    {
                        include(0, l);
                        include(1, m);
                    }
                }
            }
        }
        (low[0] <= high[0] && low[1] <= high[1]).then(|| {
            [0, 1].map(|axis| {
                let footprint = self.footprints[axis];
                footprint.first(low[axis])..footprint.first(high[axis]) + footprint.taps as isize
            })
        })
    }
}

struct Resampled {
    resampler: Resampler,
    source: Arc<dyn Patch>,
    narrow: OnceLock<[Kernel<f32>; 2]>,
    wide: OnceLock<[Kernel<f64>; 2]>,
}

impl Patch for Resampled {
    fn draw(&self, canvas: &mut Canvas) {
        match (self.resampler.shift, canvas.dtype) {
            (Some(shift), _) => self.copy(shift, canvas),
            (None, Dtype::Float32) => self.filter(&self.narrow, canvas),
            (None, Dtype::Float64) => self.filter(&self.wide, canvas),
        }
    }
}

impl Resampled {
    fn copy(&self, shift: [isize; 2], canvas: &mut Canvas) {
        canvas.clear();
        let Some(window) = self.resampler.source_window(&canvas.window) else {
            return;
        };
        let back = |axis: usize, pixel: usize| (pixel as isize - shift[axis]) as usize;
        let on_target = Window {
            l: back(0, window.l.start)..back(0, window.l.end),
            m: back(1, window.m.start)..back(1, window.m.end),
        };
        if let Some(part) = canvas.part(&on_target) {
            self.source.draw(&mut Canvas { window, ..part });
        }
    }

    fn filter<T: Real>(&self, kernels: &OnceLock<[Kernel<T>; 2]>, canvas: &mut Canvas) {
        let Resampler {
            mapping,
            footprints,
            source_shape,
            ..
        } = &self.resampler;
        let kernels = kernels.get_or_init(|| footprints.map(Kernel::new));
        // A wide kernel gets smaller blocks, so that their source pixels stay few.
        let side = (BLOCK * 16 / footprints[0].taps.max(footprints[1].taps)).clamp(16, BLOCK);
        let Window { l, m } = canvas.window.clone();
        for (l, m) in iproduct!(l.step_by(side), m.step_by(side)) {
            let block = Window {
                l: l..l + side,
                m: m..m + side,
            };
            let Some(canvas) = &mut canvas.part(&block) else {
                continue;
            };
            let found = self.resampler.extent(&canvas.window).and_then(|extent| {
                Some((
                    Excerpt::new(&*self.source, *source_shape, &extent, canvas.dtype)?,
                    extent,
                ))
            });
            match (&found, &**mapping) {
                (None, _) => canvas.clear(),
                (Some((source, extent)), Mapping::Separable(lines)) => {
                    filter::separable(lines, kernels, source, extent, canvas);
                }
                (Some((source, _)), Mapping::Curved(curved)) => {
                    filter::curved(curved, kernels, source, canvas);
                }
            }
        }
    }
}
