//! One plane on its way into a store: read, resampled, quantised and tallied.

mod checksum;
mod noise;

use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use self::noise::Rounding;
use super::Intake;
use super::shape::windows;
use crate::sky::{Canvas, Dtype, Grid, Relation, Window};
use crate::source::{Offer, Opened, Provenance, Stored};
use crate::tile::{self, Lattice, Mosaic, Patch, Resampler, Tally, Tile};
use crate::{Error, ErrorKind, Result, fits};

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
            // A store gives just the rows along `l` that are asked for, of whole chunks along `m`.
            let is_whole = |at: usize| at.is_multiple_of(self.grain()[1]);
            if self.unchanged().is_some() && is_whole(piece.m.start) && is_whole(piece.m.end) {
                tiles.push(patch);
                continue;
            }
            let crop = move || Tile::drawn(piece, dtype, |canvas| patch.draw(canvas));
            tiles.push(Arc::new(self.intake.cpu.run(crop).await));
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
}
