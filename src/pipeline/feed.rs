//! One plane on its way into a store: read, resampled, quantised and tallied.

use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio::sync::OnceCell;

use super::Intake;
use super::shape::windows;
use crate::dataset::{Digest, Record};
use crate::sky::{Canvas, Dtype, Grid, Relation, Window};
use crate::source::{Offer, Opened, Provenance, Stored};
use crate::tile::{self, Lattice, Mosaic, Patch, Resampler, Statistics, Tally, Tile};
use crate::{Error, ErrorKind, Result, fits};

/// A plane up to this size is read whole to measure its noise.
const SMALL_PLANE_BYTES: usize = 4 << 20;
/// The noise is sampled to about 1%, and the step must not exceed its true value's share.
const NOISE_MARGIN: f64 = 0.97;
const CONCURRENT_ROWS: usize = 32;
/// Pixels drawn at once for a checksum, which stay in the cache.
const STRIP_PIXELS: usize = 64 << 10;

/// How a plane is rounded.
#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    pub step: f64,
    /// Before rounding, if it was measured.
    pub noise: Option<f64>,
}

/// One plane, as it is to be stored.
pub struct Feed {
    pub offer: Offer,
    intake: Arc<Intake>,
    grid: Arc<Grid>,
    dtype: Dtype,
    quantize: Option<f64>,
    resampler: Option<Resampler>,
    /// Keeps the source open, where the job's memory allows for that.
    pinned: Option<OnceCell<Arc<dyn Opened>>>,
    rounding: OnceCell<Option<Rounding>>,
    tally: Mutex<Tally>,
    /// Of the pixels before rounding, where a store has a checksum to hold them against.
    unrounded: Option<Mutex<Tally>>,
}

impl Feed {
    /// `is_alone` tells that no other plane shares its jobs.
    pub fn new(
        intake: &Arc<Intake>,
        offer: Offer,
        grid: Arc<Grid>,
        dtype: Dtype,
        quantize: Option<f64>,
        is_alone: bool,
    ) -> Self {
        let own = offer.source.facts().grid;
        let resampler =
            (own.relation_to(&grid) != Relation::Same).then(|| Resampler::new(own, &grid));
        // After a second rounding, the error could exceed half the step.
        let is_rounded = |stored: &Stored| {
            stored.record.changes.quantized
                || stored.origin.dataset.journal.layout.quantize == quantize
        };
        let quantize =
            quantize.filter(|_| resampler.is_some() || !offer.stored().is_some_and(is_rounded));
        Self {
            resampler,
            unrounded: (quantize.and(offer.stored())).map(|_| Mutex::new(Tally::without_noise())),
            tally: Mutex::new(Tally::new(Lattice::for_statistics(grid.shape()))),
            pinned: is_alone.then(OnceCell::new),
            rounding: OnceCell::new(),
            intake: intake.clone(),
            offer,
            grid,
            dtype,
            quantize,
        }
    }

    /// Whether the source's pixels stay as they are, up to rounding.
    fn is_direct(&self) -> bool {
        self.resampler.is_none() && self.offer.source.facts().dtype == self.dtype
    }

    /// The plane in the store that it comes from, if it is to be stored with the same bits.
    pub fn unchanged(&self) -> Option<&Stored> {
        (self.offer.stored()).filter(|_| self.is_direct() && self.quantize.is_none())
    }

    /// The `[l, m]` size, on the store's grid, of the smallest windows that are read without waste.
    pub fn grain(&self) -> [usize; 2] {
        let (grain, own, shape) = (
            self.offer.source.grain(),
            self.offer.source.facts().grid.shape(),
            self.grid.shape(),
        );
        [0, 1].map(|i| (grain[i] * shape[i]).div_ceil(own[i]).clamp(1, shape[i]))
    }

    /// The memory that reading a window of this `[l, m]` size needs.
    pub fn memory_for(&self, size: [usize; 2]) -> usize {
        let source = &self.offer.source;
        let Some(resampler) = &self.resampler else {
            return source.memory_for(size);
        };
        let (shape, own) = (self.grid.shape(), source.facts().grid.shape());
        // Its first and last rows tell what a window reaches, at a fraction of the cost.
        let at = |half: usize| {
            let start = |i: usize| shape[i].saturating_sub(size[i]) * half / 2;
            let [l, m] = [0, 1].map(|i| start(i)..shape[i].min(start(i) + size[i]));
            let row = |m: usize| {
                resampler.source_window(&Window {
                    l: l.clone(),
                    m: m..m + 1,
                })
            };
            match (row(m.start), row(m.end - 1)) {
                (Some(a), Some(b)) => {
                    [(a.l, b.l), (a.m, b.m)].map(|(a, b)| a.end.max(b.end) - a.start.min(b.start))
                }
                _ => [0, 1].map(|i| own[i].min((size[i] * own[i]).div_ceil(shape[i]))),
            }
        };
        (0..=2)
            .map(|half| source.memory_for(at(half)))
            .fold(0, usize::max)
    }

    /// The rows to read at once of a window of this size, so that they need at most `memory` if they can.
    pub fn rows_within(&self, [l, m]: [usize; 2], memory: usize) -> usize {
        let grain = self.grain()[1];
        let mut rows = m;
        while rows > grain && self.memory_for([l, rows]) > memory {
            rows = rows.div_ceil(grain).div_ceil(2) * grain;
        }
        rows
    }

    /// Names the source in an error about its content.
    fn blame(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Input => error.about(&self.offer.source),
            _ => error,
        }
    }

    async fn open(&self) -> Result<Arc<dyn Opened>> {
        let source = &self.offer.source;
        let opened = match &self.pinned {
            Some(pinned) if source.facts().planes.len() == 1 => pinned
                .get_or_try_init(|| source.open(&self.intake.cpu))
                .await
                .cloned(),
            Some(pinned) => pinned
                .get_or_try_init(|| self.intake.open(source))
                .await
                .cloned(),
            None => self.intake.open(source).await,
        };
        opened.map_err(|error| self.blame(error))
    }

    /// The pixels of `window` on the store's grid, before rounding.
    async fn read_exact(&self, window: &Window) -> Result<Arc<dyn Patch>> {
        let needed = match (self.resampler.clone(), window.clone()) {
            (Some(resampler), window) => {
                self.intake
                    .cpu
                    .run(move || resampler.source_window(&window))
                    .await
            }
            (None, window) => Some(window),
        };
        let patch = match needed {
            Some(needed) => self
                .open()
                .await?
                .read(self.offer.plane, &needed)
                .await
                .map_err(|error| self.blame(error))?,
            None => Arc::new(Mosaic::<Tile>(Vec::new())),
        };
        Ok(match &self.resampler {
            Some(resampler) => resampler.apply(patch),
            None => patch,
        })
    }

    /// The pixels of `window`, for [`Self::draw`].
    pub async fn read(&self, window: &Window) -> Result<Arc<dyn Patch>> {
        self.rounding.get_or_try_init(|| self.measure()).await?;
        self.read_exact(window).await
    }

    /// Like [`Self::read`], `rows` at a time, and holding nothing beyond the window.
    pub async fn read_cropped(&self, window: &Window, rows: usize) -> Result<Arc<dyn Patch>> {
        let mut tiles = Vec::new();
        for piece in windows(window, [window.l.len(), rows]) {
            let (patch, dtype) = (self.read(&piece).await?, self.dtype);
            tiles.push(
                self.intake
                    .cpu
                    .run(move || Tile::drawn(piece, dtype, |canvas| patch.draw(canvas)))
                    .await,
            );
        }
        Ok(Arc::new(Mosaic(tiles)))
    }

    /// Draws the pixels to store. Each must be drawn once.
    pub fn draw(&self, patch: &dyn Patch, canvas: &mut Canvas) {
        patch.draw(canvas);
        if let Some(unrounded) = &self.unrounded {
            let mut part = Tally::without_noise();
            part.add(canvas);
            unrounded
                .lock()
                .expect("no panic holds the lock")
                .merge(part);
        }
        if let Some(Some(rounding)) = self.rounding.get() {
            tile::quantize(canvas, rounding.step);
        }
        let mut part = Tally::new(Lattice::for_statistics(self.grid.shape()));
        part.add(canvas);
        self.tally
            .lock()
            .expect("no panic holds the lock")
            .merge(part);
    }

    /// Reads the rows that the noise is measured on.
    async fn measure(&self) -> Result<Option<Rounding>> {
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

    /// The plane's header and history as stored, once it has been read.
    pub async fn provenance(&self) -> Result<Provenance> {
        let mut provenance = self
            .open()
            .await?
            .provenance(self.offer.plane, self.dtype)
            .await
            .map_err(|error| self.blame(error))?;
        if self.resampler.is_some() {
            fits::header_on_grid(&mut provenance.header, &self.grid);
            provenance.changes.resampled = true;
        }
        if let Some(Some(rounding)) = self.rounding.get() {
            provenance.changes.quantized = true;
            provenance.quantization_step = rounding.step;
        }
        provenance.changes.narrowed |= self.offer.source.facts().dtype > self.dtype;
        Ok(provenance)
    }

    /// Checks the source's own checksums.
    pub async fn verify(&self) -> Result<()> {
        self.open()
            .await?
            .verify()
            .await
            .map_err(|error| self.blame(error))
    }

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
        let _memory = self
            .reserve(feed.memory_for(band) + offer.source.memory_when_open())
            .await;
        feed.checksum(band).await
    }
}
