//! A store that is being copied: its steps, its headers, and whether it has changed since.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use itertools::Itertools;
use tokio::sync::OnceCell;

use super::{Stored, StoredStep};
use crate::dataset::{Array, Cell, Dataset, Entry, Index, Mirror, text_of};
use crate::fits::{self, Header, Plane};
use crate::sky::{Grid, Hertz, Mjd, Relation};
use crate::{Error, ErrorKind, Result};

/// One store, as it was when the copy began.
#[derive(Debug)]
pub struct Origin {
    pub dataset: Dataset,
    /// The least distance between two of its channels, which must stay two.
    pub(super) spacing: Option<Hertz>,
    /// The chunks of headers as they are stored, which takes a few dozen bytes a plane.
    headers: Mutex<HashMap<Index, Arc<OnceCell<Bytes>>>>,
}

/// A plane on its way into a step.
struct Listed {
    stored: Stored,
    labels: Plane,
    /// Only for the first of its step.
    grid: Option<Grid>,
    header_bytes: usize,
    value_bytes: usize,
}

impl Origin {
    /// Refuses a store that is half rebuilt.
    pub fn new(dataset: Dataset) -> Result<Arc<Self>> {
        if dataset.journal.rebuild.is_some() {
            let message = format!("{} is being rebuilt", dataset.store.location());
            return Err(Error::new(ErrorKind::Retryable, message)
                .with_help("wait for its --rebuild to end, or run that again to finish it"));
        }
        let labels = dataset.journal.axes.frequencies.iter().map(|it| it.0);
        let gaps = labels.sorted_by(f64::total_cmp).tuple_windows();
        Ok(Arc::new(Self {
            spacing: gaps.map(|(a, b)| b - a).reduce(f64::min).map(Hertz),
            headers: Mutex::default(),
            dataset,
        }))
    }

    /// What a mirror of this store remembers of it.
    pub fn mark(&self) -> Mirror {
        mark(&self.dataset)
    }

    /// The steps of the planes among `cells`, which are in order. `times` are those of all steps.
    pub async fn steps(
        self: &Arc<Self>,
        cells: &[Cell],
        times: &[Mjd],
        memory: usize,
    ) -> Result<Vec<StoredStep>> {
        let mut planes = Vec::<Listed>::new();
        for cells in cells.chunks(self.dataset.entries_within(memory)) {
            let entries = cells.iter().zip(self.dataset.entries(cells).await?);
            // A plane that another run is writing is left for the next copy.
            for (&cell, entry) in entries.filter(|it| self.dataset.journal.is_settled(*it.0)) {
                let Some(entry) = entry? else { continue };
                let is_first = (planes.last()).is_none_or(|it| it.stored.cell.slot != cell.slot);
                planes.push(self.list(cell, times[cell.slot], entry, is_first)?);
            }
        }
        let step = |planes: &[Listed]| StoredStep {
            grid: planes[0].grid.clone().expect("the first plane has a grid"),
            labels: planes.iter().map(|it| it.labels.clone()).collect(),
            planes: planes.iter().map(|it| it.stored.clone()).collect(),
            header_bytes: planes.iter().map(|it| it.header_bytes).fold(0, usize::max),
            value_bytes: planes.iter().map(|it| it.value_bytes).fold(0, usize::max),
        };
        let steps = planes.chunk_by(|a, b| a.stored.cell.slot == b.stored.cell.slot);
        Ok(steps.map(step).collect())
    }

    fn list(
        self: &Arc<Self>,
        cell: Cell,
        time: Mjd,
        entry: Entry,
        is_first: bool,
    ) -> Result<Listed> {
        let axes = &self.dataset.journal.axes;
        if !entry.is_sealed(axes, cell, time) {
            return Err(self.damaged(cell, Entry::BROKEN_SEAL));
        }
        let is_commentary =
            |card: &&str| card.starts_with("HISTORY ") || card.starts_with("COMMENT ");
        let commentary = entry.header.lines().filter(is_commentary);
        let commentary: usize = commentary.map(|card| card.len() + 1).sum();
        Ok(Listed {
            labels: Plane {
                time: Mjd(time.0 + entry.record.offset as f64 / 1e6 / Mjd::DAY),
                frequency: axes.frequencies[cell.frequency],
                stokes: axes.polarizations[cell.polarization],
                beam: entry.beam,
            },
            grid: is_first.then(|| self.grid(cell, &entry)).transpose()?,
            header_bytes: entry.header.len(),
            value_bytes: entry.header.len().saturating_sub(commentary),
            stored: Stored {
                origin: self.clone(),
                cell,
                time,
                record: entry.record,
                summary: entry.summary,
                source_file: entry.source_file,
            },
        })
    }

    fn grid(&self, cell: Cell, entry: &Entry) -> Result<Grid> {
        let first = &self.dataset.journal.layout.grid;
        match fits::grid_of(&Header::from_text(&entry.header)) {
            // A header may differ from it by a trace, and the copy must get the same `l` and `m`.
            Ok(grid) if cell.slot == 0 && grid.relation_to(first) == Relation::Same => {
                Ok(first.clone())
            }
            Ok(grid) if grid.shape() == first.shape() => Ok(grid),
            _ => Err(self.damaged(cell, "its header does not give the store's grid")),
        }
    }

    /// The header at `cell`. Each chunk is fetched once.
    pub(super) async fn header(&self, cell: Cell) -> Result<String> {
        let (dataset, tiling) = (&self.dataset, self.dataset.tiling(Array::Header));
        let (chunk, offset) = tiling.locate(cell);
        let slot = (self.headers.lock().expect("no panic holds the lock"))
            .entry(chunk)
            .or_default()
            .clone();
        let fetch = || async {
            let encoded = dataset.encoded_chunk(&tiling, chunk).await?;
            let encoded = encoded.ok_or_else(|| Error::damaged("the chunk is missing"))?;
            // A reply may be a small part of a large buffer.
            Result::<_>::Ok(Bytes::copy_from_slice(&encoded))
        };
        let read = async {
            let encoded = slot.get_or_try_init(fetch).await?.clone();
            let wanted = offset..offset + tiling.cell_bytes();
            let decode =
                move || (tiling.codec).decode_range(&encoded, tiling.chunk_bytes(), wanted);
            dataset.cpu.run(decode).await
        };
        match read.await {
            Ok(text) => Ok(text_of(&text)),
            Err(error) => Err(dataset.blame(&tiling, chunk, error)),
        }
    }

    pub(super) fn damaged(&self, cell: Cell, what: impl Display) -> Error {
        let axes = &self.dataset.journal.axes;
        let plane = format!(
            "{}, step {} ({}, {})",
            self.dataset.store.location(),
            cell.slot,
            axes.frequencies[cell.frequency],
            axes.polarizations[cell.polarization]
        );
        Error::damaged(what).about(plane).with_help(Dataset::MEND)
    }

    /// Fails if what was read so far may be of a later store. It counts as damage, so that claims are given back.
    pub async fn confirm(&self) -> Result<()> {
        match self.now().await? {
            Some(now) if mark(&now) == self.mark() => Ok(()),
            _ => Err(Error::damaged("it was replaced").about(self.dataset.store.location())),
        }
    }

    /// What looked like damage may have been another run's work, and then this is the error to give.
    pub async fn disturbance(&self) -> Option<Error> {
        let now = self.now().await.ok()?;
        let is_calm = |now: Dataset| {
            mark(&now) == self.mark() && now.journal.generation == self.dataset.journal.generation
        };
        (!now.is_some_and(is_calm)).then(|| {
            let location = self.dataset.store.location();
            let message = format!("{location} was rebuilt or amended while it was being copied");
            Error::new(ErrorKind::Retryable, message).with_help("run the same command again")
        })
    }

    async fn now(&self) -> Result<Option<Dataset>> {
        Dataset::find(&self.dataset.store, &self.dataset.cpu).await
    }
}

fn mark(dataset: &Dataset) -> Mirror {
    Mirror {
        id: dataset.journal.id,
        epoch: dataset.journal.epoch,
    }
}
