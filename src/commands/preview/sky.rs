//! One plane, binned down to the size of a picture.

use std::sync::{Arc, Mutex};

use itertools::Itertools;

use crate::commands::PlaneName;
use crate::dataset::{Array, Cell, Dataset, Decoded};
use crate::fits::{self, Header};
use crate::sky::{Canvas, Dtype, Grid, Mjd, Pixel, Window};
use crate::{Error, Monitor, Result};

/// The most bins along a side. With more than the picture has pixels, sources could fall between them.
const MOST_BINS: usize = 700;
/// The share of the bins that lie below the colour bar, and above it.
const CLIPPED: [f64; 2] = [0.005, 0.001];

/// A plane, ready to be drawn.
pub struct Sky {
    pub name: PlaneName,
    pub grid: Grid,
    pub units: String,
    /// The values at the ends of the colour bar.
    pub scale: [f64; 2],
    bins: Bins,
}

/// The sum and the number of the finite pixels in each square of `side` pixels.
#[derive(Default)]
struct Bins {
    side: usize,
    columns: usize,
    sums: Vec<(f64, u32)>,
}

impl Bins {
    fn add<T: Pixel>(&mut self, tile: &mut Canvas) {
        let first = tile.window.m.start;
        for (l, row) in tile.rows::<T>() {
            let bins = &mut self.sums[l / self.side * self.columns..][first / self.side..];
            let (head, rest) = row.split_at(row.len().min(self.side - first % self.side));
            let runs = [head].into_iter().chain(rest.chunks(self.side));
            for ((sum, count), run) in bins.iter_mut().zip(runs) {
                for value in run
                    .iter()
                    .map(|&it| it.into())
                    .filter(|it: &f64| it.is_finite())
                {
                    *sum += value;
                    *count += 1;
                }
            }
        }
    }

    fn mean(&self, at: usize) -> f64 {
        let (sum, count) = self.sums[at];
        sum / f64::from(count)
    }

    /// Percentiles, so that one bright source does not hide the rest of the sky.
    fn scale(&self) -> [f64; 2] {
        let means = (0..self.sums.len()).map(|at| self.mean(at));
        let mut means = means.filter(|mean| mean.is_finite()).collect_vec();
        means.sort_unstable_by(f64::total_cmp);
        let Some(last) = means.len().checked_sub(1) else {
            return [0.0, 1.0];
        };
        let [below, above] = CLIPPED.map(|share| (share * last as f64) as usize);
        let (least, most) = (means[0], means[last]);
        // A model image is zero but for a few pixels.
        let scales = [[means[below], means[last - above]], [least, most]];
        let is_wide = |[low, high]: &[f64; 2]| (high - low).is_normal();
        let flat = [
            least - least.abs().max(1.0) / 2.0,
            least + least.abs().max(1.0) / 2.0,
        ];
        scales.into_iter().find(is_wide).unwrap_or(flat)
    }
}

impl Sky {
    /// Reads the plane at `cell`, a few chunks at a time.
    pub async fn read(
        dataset: &Dataset,
        cell: Cell,
        time: Mjd,
        memory: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let layout = &dataset.journal.layout;
        let entry = dataset.entries(&[cell]).await?.remove(0)?;
        let (header, source_file) = entry
            .map(|it| (it.header, it.source_file))
            .unwrap_or_default();
        let name = PlaneName::new(&dataset.journal, cell, Some(time), &source_file);
        let [l, m] = layout.grid.shape();
        let side = l.max(m).div_ceil(MOST_BINS);
        let bins = Arc::new(Mutex::new(Bins {
            side,
            columns: m.div_ceil(side),
            sums: vec![(0.0, 0); l.div_ceil(side) * m.div_ceil(side)],
        }));
        monitor.expect(dataset.tiling(Array::Sky).plane_bytes());
        let (shared, monitor) = (bins.clone(), monitor.clone());
        let add = move |chunk: Decoded| {
            chunk.for_each(|_, tile| {
                let mut bins = shared.lock().expect("no holder panics");
                match tile.dtype {
                    Dtype::Float32 => bins.add::<f32>(tile),
                    Dtype::Float64 => bins.add::<f64>(tile),
                }
                monitor.advance((tile.window.area() * tile.dtype.size()) as u64);
            });
        };
        let whole = Window::whole([l, m]);
        if let Some(flaw) = dataset
            .scan(Array::Sky, &[cell], &whole, memory, add)
            .await?
            .remove(0)
        {
            return Err(Error::damaged(flaw.message)
                .about(name)
                .with_help(Dataset::MEND));
        }
        let bins = std::mem::take(&mut *bins.lock().expect("no holder panics"));
        let own = fits::grid_of(&Header::from_text(&header)).ok();
        Ok(Self {
            name,
            grid: own
                .filter(|grid| grid.shape() == [l, m])
                .unwrap_or(layout.grid.clone()),
            units: layout.units.clone().unwrap_or_default(),
            scale: bins.scale(),
            bins,
        })
    }

    /// The value at a place in pixels, where the first pixel's middle is 0; `None` outside the plane.
    pub fn at(&self, place: [f64; 2]) -> Option<f64> {
        let [l, m] = [0, 1].map(|axis| {
            let pixel = place[axis] + 0.5;
            let is_inside = (0.0..self.grid.shape()[axis] as f64).contains(&pixel);
            is_inside.then_some(pixel as usize / self.bins.side)
        });
        Some(self.bins.mean(l? * self.bins.columns + m?))
    }
}
