//! Writes what the store keeps about steps and planes beside their pixels.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::Writer;
use crate::Result;
use crate::commit::{Claim, Hold, Scope};
use crate::dataset::{Array, Cell, Entry, Index, Job, Tiling};
use crate::sky::Mjd;

const CONCURRENT_CHUNKS: usize = 12;

/// Steps whose images have been written, and whose tables have not.
#[derive(Debug, Default)]
pub struct Backlog {
    pub holds: Vec<Hold>,
    entries: BTreeMap<Cell, Entry>,
    /// The planes whose headers have gone ahead.
    headers_written: HashSet<Cell>,
    /// The size of the other headers.
    pub header_bytes: usize,
}

impl Backlog {
    pub fn add(&mut self, entries: Vec<(Cell, Entry)>) {
        self.header_bytes += entries
            .iter()
            .map(|(_, entry)| entry.header.len())
            .sum::<usize>();
        self.entries.extend(entries);
    }

    pub fn append(&mut self, later: Self) {
        self.holds.extend(later.holds);
        self.entries.extend(later.entries);
        self.headers_written.extend(later.headers_written);
        self.header_bytes += later.header_bytes;
    }

    pub fn planes(&self) -> usize {
        self.entries.len()
    }
}

/// The cells to write of one array, as a function that gives their content.
type Values<'a> = &'a (dyn Fn(Cell) -> Option<Vec<u8>> + Sync);

/// One chunk to write.
#[derive(Clone, Copy)]
struct Chunk<'a> {
    tiling: Tiling,
    index: Index,
    values: Values<'a>,
    scope: Scope<'a>,
}

impl Writer {
    /// Writes the times and tables of the steps of `claim`.
    pub(super) async fn write_tables(&self, claim: &Claim, backlog: &Backlog) -> Result<()> {
        let extent = claim.journal.claimed();
        let cells = claim.holds.iter().flat_map(|hold| match hold {
            Hold::Amendment(step) => step
                .planes
                .iter()
                .map(|plane| step.cell(plane))
                .collect_vec(),
            Hold::Step(_) | Hold::Job { .. } => extent.cells_of(hold.slot()).collect(),
        });
        let cells = cells.collect_vec();
        let time = |cell: Cell| match claim.hold(cell.slot) {
            Some(Hold::Step(step)) => Some(step.time.0.to_le_bytes().to_vec()),
            _ => None,
        };
        let is_timed = |cell: Cell| time(cell).is_some();
        let timed = claim
            .holds
            .iter()
            .map(|hold| Cell::of_step(hold.slot()))
            .filter(|cell| is_timed(*cell));
        let mut chunks = self.chunks(claim, Array::Time, timed, &time, &is_timed);

        let values = Array::TABLES
            .map(|table| move |cell| backlog.entries.get(&cell).map(|entry| entry.cell(table)));
        let scopes = Array::TABLES.map(|table| {
            move |cell| table != Array::Header || !backlog.headers_written.contains(&cell)
        });
        for (table, values, scope) in itertools::izip!(Array::TABLES, &values, &scopes) {
            chunks.extend(self.chunks(claim, table, cells.iter().copied(), values, scope));
        }
        // In a visible step, a plane's record is what says that the plane is whole.
        let amends = claim
            .holds
            .iter()
            .any(|hold| matches!(hold, Hold::Amendment(_)));
        let (last, first) = chunks
            .into_iter()
            .partition(|chunk| amends && chunk.tiling.array == Array::Record);
        self.write_chunks(first).await?;
        if amends {
            self.ledger.store.sync().await?;
        }
        self.write_chunks(last).await
    }

    /// Writes the headers in `backlog` ahead of the rest, to free their memory.
    pub(super) async fn write_headers(&self, claim: &Claim, backlog: &mut Backlog) -> Result<()> {
        let is_due = |cell: Cell| {
            backlog.entries.contains_key(&cell) && !backlog.headers_written.contains(&cell)
        };
        let values = |cell| {
            backlog
                .entries
                .get(&cell)
                .map(|entry| entry.cell(Array::Header))
        };
        let cells = backlog.entries.keys().copied().filter(|cell| is_due(*cell));
        self.write_chunks(self.chunks(claim, Array::Header, cells, &values, &is_due))
            .await?;
        for (cell, entry) in &mut backlog.entries {
            entry.header = String::new();
            backlog.headers_written.insert(*cell);
        }
        backlog.header_bytes = 0;
        Ok(())
    }

    /// Writes the `times` of all the steps of `job`, so that a recovery can publish past a dead task.
    pub(super) async fn label(&self, claim: &Claim, job: &Job, times: &[Mjd]) -> Result<()> {
        let holds = job
            .slots
            .clone()
            .map(|slot| Hold::of_job(job, slot))
            .collect();
        let claim = Claim {
            journal: Arc::clone(&claim.journal),
            holds,
        };
        let values = |cell: Cell| {
            Some(
                times
                    .get(cell.slot.checked_sub(job.slots.start)?)?
                    .0
                    .to_le_bytes()
                    .to_vec(),
            )
        };
        let cells = job.slots.clone().map(Cell::of_step);
        self.write_chunks(self.chunks(&claim, Array::Time, cells, &values, &|_| true))
            .await?;
        self.ledger.mark_labelled(&claim).await
    }

    fn chunks<'a>(
        &self,
        claim: &'a Claim,
        array: Array,
        cells: impl Iterator<Item = Cell>,
        values: Values<'a>,
        scope: &'a (dyn Fn(Cell) -> bool + Sync),
    ) -> Vec<Chunk<'a>> {
        let tiling = claim.journal.layout.tiling(array);
        let scope = Scope {
            fence: claim,
            cells: scope,
            repair: self.repairs,
        };
        let indices: BTreeSet<_> = cells.map(|cell| tiling.locate(cell).0).collect();
        indices
            .into_iter()
            .map(|index| Chunk {
                tiling,
                index,
                values,
                scope,
            })
            .collect()
    }

    async fn write_chunks(&self, chunks: Vec<Chunk<'_>>) -> Result<()> {
        let writes = chunks
            .into_iter()
            .map(|chunk| self.write_chunk(chunk))
            .collect_vec();
        stream::iter(writes)
            .buffer_unordered(CONCURRENT_CHUNKS)
            .try_collect()
            .await
    }

    async fn write_chunk(
        &self,
        Chunk {
            tiling,
            index,
            values,
            scope,
        }: Chunk<'_>,
    ) -> Result<()> {
        let cells = tiling
            .cells_of(index)
            .enumerate()
            .filter_map(|(at, cell)| Some((at, values(cell)?)))
            .collect_vec();
        let encode = move || {
            let mut raw = tiling.blank_chunk();
            for (at, value) in cells {
                raw[at * tiling.cell_bytes()..][..value.len()].copy_from_slice(&value);
            }
            tiling.encode(&raw)
        };
        let encoded = self.intake.cpu.run(encode).await?;
        self.ledger
            .write(tiling, index, vec![Some(encoded)], scope)
            .await
    }
}
