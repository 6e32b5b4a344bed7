//! Moves a plane from one grid onto another, with a Lanczos kernel of 8 by 8 coarse pixels.

mod excerpt;
mod filter;
mod kernel;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use itertools::iproduct;

use self::excerpt::{Excerpt, Extent, clip};
use self::kernel::{Footprint, Kernel, Place, locate, span};
use super::Patch;
use crate::sky::{Canvas, Curved, Dtype, Grid, Mapping, Real, Window};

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
    /// May panic if the grids' relation is not `Resample`.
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
        let extent = match self.shift {
            Some([l, m]) => [(&window.l, l), (&window.m, m)]
                .map(|(range, by)| range.start as isize + by..range.end as isize + by),
            // Horizons and seams put the extremes anywhere, so every pixel is tried.
            None => self
                .blocks(window)
                .filter_map(|block| self.extent(&self.places(&block)))
                .reduce(|a, b| {
                    [0, 1].map(|n| a[n].start.min(b[n].start)..a[n].end.max(b[n].end))
                })?,
        };
        clip(&extent, self.source_shape)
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

    /// Cuts a window into pieces whose source pixels stay few, however wide the kernel is.
    fn blocks(&self, window: &Window) -> impl Iterator<Item = Window> + use<> {
        let taps = self.footprints[0].taps.max(self.footprints[1].taps);
        let side = (Curved::RUN * 16 / taps).clamp(16, Curved::RUN);
        let cut = |range: &std::ops::Range<usize>| {
            let end = range.end;
            range
                .clone()
                .step_by(side)
                .map(move |start| start..end.min(start + side))
        };
        iproduct!(cut(&window.l), cut(&window.m)).map(|(l, m)| Window { l, m })
    }

    /// Where a block lies along `l` and `m` of the source: by row and by column if the mapping is
    /// separable, and otherwise by pixel.
    fn places(&self, block: &Window) -> [Vec<Place>; 2] {
        match &*self.mapping {
            Mapping::Separable(lines) => [(0, &block.l), (1, &block.m)].map(|(axis, pixels)| {
                let positions: Vec<_> =
                    pixels.clone().map(|at| lines[axis].at(at as f64)).collect();
                let mut places = Vec::new();
                locate(self.footprints[axis], &positions, &mut places);
                places
            }),
            Mapping::Curved(curved) => {
                let mut places = [0, 1].map(|_| Vec::with_capacity(block.area()));
                let [mut ls, mut ms] = [0, 1].map(|_| vec![0.0; block.m.len()]);
                for l in block.l.clone() {
                    curved.run(l as f64, block.m.start as f64, &mut ls, &mut ms);
                    locate(self.footprints[0], &ls, &mut places[0]);
                    locate(self.footprints[1], &ms, &mut places[1]);
                }
                places
            }
        }
    }

    /// All pixels under the kernel at these places.
    fn extent(&self, [l, m]: &[Vec<Place>; 2]) -> Option<Extent> {
        Some([span(self.footprints[0], l)?, span(self.footprints[1], m)?])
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
        let (resampler, dtype) = (&self.resampler, canvas.dtype);
        let kernels = kernels.get_or_init(|| resampler.footprints.map(Kernel::new));
        for block in resampler.blocks(&canvas.window) {
            let canvas = &mut canvas.part(&block).expect("a block lies in its window");
            let places = &resampler.places(&block);
            let excerpt =
                |extent| Excerpt::new(&*self.source, resampler.source_shape, extent, dtype);
            match (
                &resampler.extent(places).and_then(excerpt),
                &*resampler.mapping,
            ) {
                (None, _) => canvas.clear(),
                (Some(source), Mapping::Separable(_)) => {
                    filter::separable(places, kernels, source, canvas)
                }
                (Some(source), Mapping::Curved(_)) => {
                    filter::curved(places, kernels, source, canvas)
                }
            }
        }
    }
}
