//! Measures a plane's noise before it is written, to choose its quantisation step.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::Feed;
use crate::Result;
use crate::pipeline::shape::windows;
use crate::sky::Window;
use crate::tile::{self, Lattice, Tally, Tile};

/// A plane up to this size is read whole to measure its noise.
const SMALL_PLANE_BYTES: usize = 4 << 20;
/// The noise is sampled to about 1%, and the step must not exceed its true value's share.
const NOISE_MARGIN: f64 = 0.97;
const CONCURRENT_ROWS: usize = 32;

/// How a plane is rounded.
#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    pub step: f64,
    /// Before rounding, if it was measured.
    pub noise: Option<f64>,
}

impl Feed {
    /// Reads the rows that the noise is measured on.
    pub(super) async fn measure(&self) -> Result<Option<Rounding>> {
        let Some(q) = self.quantize else {
            return Ok(None);
        };
        let (shape, dtype) = (self.grid.shape(), self.dtype);
        let lattice = Lattice::for_quantizing(shape);
        let is_small = shape[0] * shape[1] * dtype.size() <= SMALL_PLANE_BYTES;
        let size = if is_small { shape } else { self.grain() };
        let rows = lattice.rows();
        let rows_in = |window: &Window| {
            rows.iter()
                .copied()
                .filter(|m| window.m.contains(m))
                .collect_vec()
        };
        let parts = windows(&Window::whole(shape), size).map(|window| (rows_in(&window), window));
        let sample = |(rows, window): (Vec<usize>, Window)| async move {
            let patch = self.read_exact(&window).await?;
            let mut tally = Tally::new(lattice);
            let add_rows = move || {
                for m in rows {
                    Tile::drawn(
                        Window {
                            m: m..m + 1,
                            ..window.clone()
                        },
                        dtype,
                        |canvas| {
                            patch.draw(canvas);
                            tally.add(canvas);
                        },
                    );
                }
                tally
            };
            Result::<_>::Ok(self.intake.cpu.run(add_rows).await)
        };
        let samples = parts
            .filter(|(rows, _)| !rows.is_empty())
            .map(sample)
            .collect_vec();
        let at_once = (SMALL_PLANE_BYTES / self.memory_for(size).max(1)).clamp(1, CONCURRENT_ROWS);
        let mut tally = Tally::new(lattice);
        let parts: Vec<_> = stream::iter(samples)
            .buffered(at_once)
            .try_collect()
            .await?;
        parts.into_iter().for_each(|part| tally.merge(part));
        let noise = tally.finish().rms;
        let step = tile::step_for(noise * NOISE_MARGIN, q);
        Ok(step.map(|step| Rounding {
            step,
            noise: Some(noise),
        }))
    }
}
