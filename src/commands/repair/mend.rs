//! The repairs that need no FITS file: times, gaps, and RA and Dec.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use crate::commands::VerifyReport;
use crate::commit::{Fence, Ledger, Scope};
use crate::dataset::{Array, Cell, Dataset, Entry, Index, Journal, Tiling};
use crate::fits::{self, Header};
use crate::pipeline::chunk::{self, Painter};
use crate::report::Notices;
use crate::sky::{Coordinate, Mjd};
use crate::{Error, Result};

/// Stands for a record that was lost. A blank would pass the plane off as a gap.
const LOST: &[u8] = b"lost";
const CONCURRENT_OBJECTS: usize = 16;

/// Writes what follows from the rest of a store, for as long as nobody amends it.
pub struct Mender<'a> {
    ledger: &'a Ledger,
    dataset: &'a Dataset,
    memory: usize,
}

impl Fence for Mender<'_> {
    fn journal(&self) -> &Journal {
        &self.dataset.journal
    }

    fn salt(&self) -> Option<u64> {
        Some(self.journal().revision)
    }

    fn confirm(&self, journal: &Journal) -> Result<()> {
        match journal.generation == self.journal().generation {
            true => Ok(()),
            false => Err(Error::store_changed()),
        }
    }

    fn takes(&self, journal: &Journal, array: Array, cell: Cell) -> bool {
        !array.has(1) || journal.is_settled(cell)
    }
}

impl<'a> Mender<'a> {
    pub fn new(ledger: &'a Ledger, dataset: &'a Dataset, memory: usize) -> Self {
        Self {
            ledger,
            dataset,
            memory,
        }
    }

    /// Restores the times that are unreadable or break seals. Tells whether there were any.
    pub async fn times(&self, found: &VerifyReport, notices: &mut Notices) -> Result<bool> {
        let untimed = found.damaged_steps.iter().filter(|step| step.utc.is_none());
        let unsealed = (found.damaged_planes.iter()).filter(|plane| {
            plane
                .faults
                .iter()
                .any(|it| it.message == Entry::BROKEN_SEAL)
        });
        let slots = untimed
            .map(|step| step.index)
            .chain(unsealed.map(|it| it.plane.index[0]));
        let cells = slots
            .sorted()
            .dedup()
            .flat_map(|slot| self.journal().committed.cells_of(slot));
        let mut times = BTreeMap::new();
        for cells in cells
            .collect_vec()
            .chunks(self.dataset.entries_within(self.memory / 4))
        {
            for (&cell, entry) in cells.iter().zip(self.dataset.entries(cells).await?) {
                let time = entry
                    .ok()
                    .flatten()
                    .and_then(|entry| self.sealed_time(cell, &entry));
                times.extend(
                    time.map(|time| (Cell::of_step(cell.slot), time.0.to_le_bytes().to_vec())),
                );
            }
        }
        let steps = times.keys().copied().collect_vec();
        let stored = self
            .dataset
            .cells(Array::Time, &steps, |cell| Ok(cell.to_vec()));
        for (step, stored) in steps.iter().zip(stored.await?) {
            match stored.as_ref() == Ok(&times[step]) {
                true => drop(times.remove(step)),
                false => notices.add("mended time", format!("step {}", step.slot)),
            }
        }
        self.write_table(Array::Time, &times).await?;
        Ok(!times.is_empty())
    }

    /// The header and the record give the step's time to a microsecond, and the seal tells its last bits.
    fn sealed_time(&self, cell: Cell, entry: &Entry) -> Option<Mjd> {
        let own = fits::time_of(&Header::from_text(&entry.header))?;
        let near = (own.0 - entry.record.offset as f64 / 1e6 / Mjd::DAY).to_bits();
        let mut times = (-8..=8).map(|bits| Mjd(f64::from_bits(near.wrapping_add_signed(bits))));
        times.find(|&time| entry.is_sealed(&self.journal().axes, cell, time))
    }

    /// Blanks the damaged gaps, and marks the planes whose records are lost.
    pub async fn gaps(&self, found: &VerifyReport, notices: &mut Notices) -> Result<()> {
        let mut tables = BTreeMap::<Array, BTreeMap<Cell, Vec<u8>>>::new();
        let mut images = BTreeSet::new();
        for damaged in &found.damaged_planes {
            let cell = Cell::from(damaged.plane.index);
            if damaged.is_record_lost && !damaged.is_gap {
                tables
                    .entry(Array::Record)
                    .or_default()
                    .insert(cell, LOST.to_vec());
            }
            for fault in damaged.faults.iter().filter(|_| damaged.is_gap) {
                notices.add("mended gaps", &damaged.plane);
                match fault.array {
                    Array::Sky => drop(images.insert(cell)),
                    table => drop(tables.entry(table).or_default().insert(cell, Vec::new())),
                }
            }
        }
        for (table, values) in tables {
            self.write_table(table, &values).await?;
        }
        self.write_image(Array::Sky, &images, BTreeMap::new()).await
    }

    /// Draws RA and Dec again from the planes' headers. Tells whether any were damaged.
    pub async fn coordinates(&self, found: &VerifyReport, notices: &mut Notices) -> Result<bool> {
        let kinds = [Coordinate::RightAscension, Coordinate::Declination];
        let mut is_any = false;
        for (array, which) in Array::COORDINATES.into_iter().zip(kinds) {
            let (mut cells, mut painters) = (BTreeSet::new(), BTreeMap::new());
            for step in &found.damaged_steps {
                if step.faults.iter().any(|fault| fault.array == array) {
                    let cell = Cell::of_step(step.index);
                    let painter = |grid| (cell, Painter::Coordinate(Arc::new(grid), which));
                    cells.insert(cell);
                    painters.extend(step.grid.clone().map(painter));
                    notices.add("mended RA and Dec", format!("step {}", step.index));
                    is_any = true;
                }
            }
            self.write_image(array, &cells, painters).await?;
        }
        Ok(is_any)
    }

    /// A value that is shorter than its cell is padded with blanks.
    async fn write_table(&self, table: Array, values: &BTreeMap<Cell, Vec<u8>>) -> Result<()> {
        let tiling = self.dataset.tiling(table);
        let encode = |object| {
            let mut raw = tiling.blank_chunk();
            for (cell, room) in tiling
                .cells_of(object)
                .zip(raw.chunks_mut(tiling.cell_bytes()))
            {
                let value = values.get(&cell).map_or(&[][..], Vec::as_slice);
                room[..value.len()].copy_from_slice(value);
            }
            self.dataset
                .cpu
                .run(move || Ok(vec![Some(tiling.encode(&raw)?)]))
        };
        self.write(tiling, &values.keys().copied().collect(), encode)
            .await
    }

    /// Those of `cells` that have no painter become NaN.
    async fn write_image(
        &self,
        array: Array,
        cells: &BTreeSet<Cell>,
        painters: BTreeMap<Cell, Painter>,
    ) -> Result<()> {
        let (tiling, painters) = (self.dataset.tiling(array), Arc::new(painters));
        let encode = |object| {
            let (chunks, painters) = (tiling.chunks_of(object).collect_vec(), painters.clone());
            let encode = move |chunk| match tiling.window_of(chunk).area() {
                0 => Ok(None),
                _ => chunk::encode(&tiling, chunk, &painters),
            };
            self.dataset
                .cpu
                .run(|| chunks.into_par_iter().map(encode).collect())
        };
        self.write(tiling, cells, encode).await
    }

    /// Merges `cells` of what `encode` gives into each object that holds any of them.
    async fn write<Encoded: Future<Output = Result<Vec<Option<Bytes>>>>>(
        &self,
        tiling: Tiling,
        cells: &BTreeSet<Cell>,
        encode: impl Fn(Index) -> Encoded,
    ) -> Result<()> {
        let scope = Scope {
            fence: self,
            cells: &|cell| cells.contains(&cell),
            repair: true,
        };
        let stacks = cells
            .iter()
            .map(|&cell| tiling.object_of(tiling.locate(cell).0).0);
        let stacks: BTreeSet<_> = stacks.collect();
        let [.., across, down] = tiling.object_counts(self.journal().committed);
        let objects =
            iproduct!(stacks, 0..across, 0..down).map(|([t, f, p, ..], l, m)| [t, f, p, l, m]);
        let write = |object| {
            let chunks = encode(object);
            async move {
                self.ledger
                    .write(tiling, object, chunks.await?, scope)
                    .await
            }
        };
        let at_once = (self.memory / 4 / tiling.object_bytes()).clamp(1, CONCURRENT_OBJECTS);
        let writes = stream::iter(objects.collect_vec()).map(write);
        writes.buffer_unordered(at_once).try_collect().await
    }
}
