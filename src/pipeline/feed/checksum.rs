//! What a plane's pixels add up to.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{Feed, Rounding};
use crate::Result;
use crate::dataset::{Digest, Record};
use crate::pipeline::Intake;
use crate::pipeline::shape::windows;
use crate::sky::{Dtype, Grid, Window};
use crate::source::Offer;
use crate::tile::{Lattice, Statistics, Tally, Tile};

/// Pixels drawn at once for a checksum, which stay in the cache.
const STRIP_PIXELS: usize = 64 << 10;

impl Feed {
    /// What the plane adds up to, once all of it has been drawn. Damage in the store that it comes from
    /// is an error, and never gets a fresh checksum. Finding it may take reading again, in windows of `size`.
    pub async fn audited(&self, size: [usize; 2]) -> Result<Statistics> {
        let mut statistics = self.statistics();
        let Some(stored) = self.offer.stored() else {
            return Ok(statistics);
        };
        let found = match &self.unrounded {
            _ if !self.is_direct() => {
                let (facts, offer) = (self.offer.source.facts(), self.offer.clone());
                let grid = Arc::new(facts.grid.clone());
                let own = Self::new(&self.intake, offer, grid, facts.dtype, None, true);
                Arc::new(own).checksum(size).await?.0
            }
            Some(tally) => {
                (tally
                    .lock()
                    .expect("no panic holds the lock")
                    .clone()
                    .finish())
                .checksum
            }
            None => statistics.checksum,
        };
        if found != stored.record.checksum.0 {
            return Err(stored.damaged(Record::WRONG_PIXELS));
        }
        if self.resampler.is_none() && stored.record.changes.quantized {
            statistics.rms = stored.summary.rms;
        }
        Ok(statistics)
    }

    /// Reads and draws the whole plane, in windows of `size`.
    async fn checksum(self: Arc<Self>, size: [usize; 2]) -> Result<Digest> {
        for window in windows(&Window::whole(self.grid.shape()), size) {
            let (patch, feed) = (self.read(&window).await?, self.clone());
            let strip = [
                (STRIP_PIXELS / window.m.len()).next_power_of_two().max(16),
                window.m.len(),
            ];
            let draw = move |strip| {
                drop(Tile::drawn(strip, feed.dtype, |canvas| {
                    feed.draw(&*patch, canvas)
                }))
            };
            let work = move || windows(&window, strip).for_each(draw);
            self.intake.cpu.run(work).await;
        }
        Ok(Digest(self.statistics().checksum))
    }

    fn statistics(&self) -> Statistics {
        let empty = Tally::new(Lattice::for_statistics(self.grid.shape()));
        let statistics = std::mem::replace(
            &mut *self.tally.lock().expect("no panic holds the lock"),
            empty,
        )
        .finish();
        let noise = self
            .rounding
            .get()
            .copied()
            .flatten()
            .and_then(|rounding| rounding.noise);
        Statistics {
            rms: noise.unwrap_or(statistics.rms),
            ..statistics
        }
    }
}

impl Intake {
    /// The checksum that `offer` would have in a store of `dtype`, on `grid` and rounded to `step` unless that is 0.
    pub async fn checksum(
        self: &Arc<Self>,
        offer: &Offer,
        grid: Grid,
        dtype: Dtype,
        step: f64,
    ) -> Result<Digest> {
        let shape = grid.shape();
        let mut feed = Feed::new(self, offer.clone(), Arc::new(grid), dtype, None, true);
        feed.rounding =
            OnceCell::new_with(Some((step > 0.0).then_some(Rounding { step, noise: None })));
        let feed = Arc::new(feed);
        let band = [shape[0], feed.rows_within(shape, self.spare())];
        let input = feed.memory_for(band) + offer.source.memory_when_open();
        let _memory = self.jobs.admit(input, 0, false).await;
        feed.checksum(band).await
    }
}
