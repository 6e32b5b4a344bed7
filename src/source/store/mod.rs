//! A committed step of a store as a source.

mod origin;

use std::fmt::{self, Display};
use std::sync::Arc;

use async_trait::async_trait;

pub use self::origin::Origin;
use super::{Facts, Opened, Provenance, Source};
use crate::cpu::Cpu;
use crate::dataset::{Cell, Dataset, Digest, Entry, Record, Summary};
use crate::fits::{Header, Plane};
use crate::sky::{Dtype, Grid, Mjd, Window};
use crate::tile::{Mosaic, Patch};
use crate::{Error, Result};

/// What a store's tables say about one of its planes, but for the header.
#[derive(Clone, Debug)]
pub struct Stored {
    pub origin: Arc<Origin>,
    pub cell: Cell,
    /// The time of its step.
    pub time: Mjd,
    pub record: Record,
    pub summary: Summary,
    source_file: String,
}

impl Stored {
    /// An error for damage to this plane.
    pub fn damaged(&self, what: impl Display) -> Error {
        self.origin.damaged(self.cell, what)
    }
}

/// The chosen planes of one step.
#[derive(Clone, Debug)]
pub struct StoredStep {
    grid: Grid,
    labels: Arc<[Plane]>,
    /// Never empty.
    planes: Arc<[Stored]>,
    header_bytes: usize,
    value_bytes: usize,
}

impl StoredStep {
    fn dataset(&self) -> &Dataset {
        &self.planes[0].origin.dataset
    }
}

impl Display for StoredStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = self.dataset().store.location();
        write!(f, "{location}, step {}", self.planes[0].cell.slot)
    }
}

#[async_trait]
impl Source for StoredStep {
    fn facts(&self) -> Facts<'_> {
        let layout = &self.dataset().journal.layout;
        Facts {
            channel_width: self.planes[0].origin.spacing,
            header_bytes: self.header_bytes,
            value_bytes: self.value_bytes,
            ..Facts::in_store(layout, &self.grid, &self.labels)
        }
    }

    fn name(&self, plane: usize) -> &str {
        &self.planes[plane].source_file
    }

    /// That of the file it came from, so that the copy knows the file too.
    fn identity(&self, plane: usize) -> Digest {
        self.planes[plane].record.source
    }

    fn stored(&self, plane: usize) -> Option<&Stored> {
        Some(&self.planes[plane])
    }

    fn grain(&self) -> [usize; 2] {
        let [.., l, m] = self.dataset().journal.layout.chunks;
        [l, m]
    }

    fn memory_for(&self, window: [usize; 2]) -> usize {
        self.dataset().window_memory(window)
    }

    fn memory_when_open(&self) -> usize {
        0
    }

    async fn open(&self, _: &Cpu) -> Result<Arc<dyn Opened>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Opened for StoredStep {
    async fn read(&self, plane: usize, window: &Window) -> Result<Arc<dyn Patch>> {
        let plane = &self.planes[plane];
        match self.dataset().window(plane.cell, window).await? {
            (tiles, None) => Ok(Arc::new(Mosaic(tiles))),
            (_, Some(flaw)) => Err(plane.damaged(flaw.message)),
        }
    }

    async fn provenance(&self, plane: usize, dtype: Dtype) -> Result<Provenance> {
        let (stored, journal) = (&self.planes[plane], &self.dataset().journal);
        let entry = Entry {
            beam: self.labels[plane].beam,
            summary: stored.summary,
            header: stored.origin.header(stored.cell).await?,
            source_file: stored.source_file.clone(),
            record: stored.record,
        };
        if !entry.is_sealed(&journal.axes, stored.cell, stored.time) {
            return Err(stored.damaged(Entry::BROKEN_SEAL));
        }
        let mut header = Header::from_text(&entry.header);
        if dtype != journal.layout.dtype {
            header.set_integer("BITPIX", dtype.bitpix());
        }
        Ok(Provenance {
            header,
            changes: stored.record.changes,
            quantization_step: stored.summary.quantization_step,
        })
    }

    async fn verify(&self) -> Result<()> {
        self.planes[0].origin.confirm().await
    }
}
