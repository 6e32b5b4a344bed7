//! Reads a store back, by its journal.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::{Itertools, izip};

use super::{
    Array, Cell, Entry, Index, JOURNAL_KEY, Journal, Record, Summary, Tiling, shard, text_of,
};
use crate::cpu::Cpu;
use crate::sky::Mjd;
use crate::storage::Store;
use crate::{Error, ErrorKind, Result};

/// Table chunks read at once.
const CONCURRENT_READS: usize = 16;

/// A store as it was at one moment. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub store: Store,
    pub journal: Arc<Journal>,
    pub cpu: Cpu,
}

impl Dataset {
    /// The remedy for damage.
    pub const MEND: &str =
        "`fits2zarr verify` lists the damage, and `fits2zarr convert --repair` mends it";

    /// `None` where there is no journal.
    pub async fn find(store: &Store, cpu: &Cpu) -> Result<Option<Self>> {
        let Some(object) = store.get(JOURNAL_KEY).await? else {
            return Ok(None);
        };
        let journal =
            Journal::parse(&object.bytes).map_err(|error| error.about(store.location()))?;
        Ok(Some(Self {
            store: store.clone(),
            journal: Arc::new(journal),
            cpu: cpu.clone(),
        }))
    }

    /// The store, which must exist.
    pub async fn open(store: &Store, cpu: &Cpu) -> Result<Self> {
        Self::find(store, cpu).await?.ok_or_else(|| {
            Error::input(format!(
                "{} is not a fits2zarr store: it has no {JOURNAL_KEY}",
                store.location()
            ))
            .with_help(
                "check the location; `fits2zarr copy` imports a store written by ovro-ingest",
            )
        })
    }

    /// How `array` is cut into objects.
    pub fn tiling(&self, array: Array) -> Tiling {
        self.journal.layout.tiling(array)
    }

    /// Names the object of `chunk` in an error about damage.
    pub fn blame(&self, tiling: &Tiling, chunk: Index, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Damaged => error
                .about(
                    self.store
                        .location()
                        .join(&tiling.key(tiling.object_of(chunk).0)),
                )
                .with_help(Self::MEND),
            _ => error,
        }
    }

    /// One chunk as it is stored; `None` if it is absent.
    pub async fn encoded_chunk(&self, tiling: &Tiling, chunk: Index) -> Result<Option<Bytes>> {
        let (object, rank) = tiling.object_of(chunk);
        let key = tiling.key(object);
        if !tiling.sharded {
            return Ok(self.store.get(&key).await?.map(|object| object.bytes));
        }
        let count = tiling.chunks_per_object();
        let Some(index) = self
            .store
            .get_suffix(&key, shard::index_len(count) as u64)
            .await?
        else {
            return Ok(None);
        };
        match shard::read_index(&index, count)?.swap_remove(rank) {
            Some(range) => self.store.get_range(&key, range).await,
            None => Ok(None),
        }
    }

    /// One chunk that must exist, decoded.
    pub async fn chunk(&self, tiling: &Tiling, chunk: Index) -> Result<Vec<u8>> {
        let read = async {
            let encoded = self.encoded_chunk(tiling, chunk).await?;
            let encoded = encoded.ok_or_else(|| Error::damaged("the chunk is missing"))?;
            let tiling = *tiling;
            self.cpu.run(move || tiling.decode(&encoded)).await
        };
        read.await.map_err(|error| self.blame(tiling, chunk, error))
    }

    /// Parses `cells` of a table or of `time`, reading each chunk once.
    /// Damage is an error for the cells that it touches, and anything else an error for all.
    pub async fn cells<T: Send>(
        &self,
        array: Array,
        cells: &[Cell],
        parse: fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<Result<T>>> {
        let tiling = self.tiling(array);
        let by_chunk = cells.iter().enumerate().map(|(at, &cell)| {
            let (chunk, offset) = tiling.locate(cell);
            (chunk, (at, offset))
        });
        let read = |(chunk, wanted): (Index, Vec<(usize, usize)>)| async move {
            let raw = match self.chunk(&tiling, chunk).await {
                Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                raw => raw,
            };
            let cell = |offset: usize| {
                let raw = raw.as_ref().map_err(Error::clone)?;
                parse(&raw[offset..offset + tiling.cell_bytes()])
                    .map_err(|error| self.blame(&tiling, chunk, error))
            };
            Ok(wanted
                .into_iter()
                .map(|(at, offset)| (at, cell(offset)))
                .collect_vec())
        };
        let chunks = by_chunk
            .into_group_map()
            .into_iter()
            .sorted_by_key(|(chunk, _)| *chunk);
        let mut values = stream::iter(chunks)
            .map(read)
            .buffered(CONCURRENT_READS)
            .try_concat()
            .await?;
        values.sort_by_key(|(at, _)| *at);
        Ok(values.into_iter().map(|(_, value)| value).collect())
    }

    /// Like [`Self::cells`], where any damage is an error.
    pub async fn sound_cells<T: Send>(
        &self,
        array: Array,
        cells: &[Cell],
        parse: fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.cells(array, cells, parse).await?.into_iter().collect()
    }

    /// The times of `slots`.
    pub async fn times(&self, slots: Range<usize>) -> Result<Vec<Mjd>> {
        let cells = slots.map(Cell::of_step).collect_vec();
        let parse = |cell: &[u8]| match bytemuck::pod_read_unaligned::<f64>(cell) {
            mjd if mjd.is_finite() => Ok(Mjd(mjd)),
            _ => Err(Error::damaged("a step has no time")),
        };
        self.sound_cells(Array::Time, &cells, parse).await
    }

    /// How many cells to ask [`Self::entries`] for at once, given `memory`.
    pub fn entries_within(&self, memory: usize) -> usize {
        // A power of two rarely ends within a chunk.
        1 << (memory / self.journal.layout.header_width).max(1).ilog2()
    }

    /// All that the tables hold about `cells`; `None` where there is no plane.
    /// Headers take kilobytes each, so ask for a few thousand cells at a time.
    pub async fn entries(&self, cells: &[Cell]) -> Result<Vec<Result<Option<Entry>>>> {
        let (records, beams, summaries, headers, names) = futures::try_join!(
            self.cells(Array::Record, cells, Record::parse),
            self.cells(Array::Beam, cells, |cell| Ok(Entry::parse_beam(cell))),
            self.cells(Array::Stats, cells, |cell| Ok(Summary::parse(cell))),
            self.cells(Array::Header, cells, |cell| Ok(text_of(cell))),
            self.cells(Array::SourceFile, cells, |cell| Ok(text_of(cell))),
        )?;
        let entries = izip!(records, beams, summaries, headers, names).map(
            |(record, beam, summary, header, name)| {
                let (beam, summary, header, source_file) = (beam?, summary?, header?, name?);
                Ok(record?.map(|record| Entry {
                    beam,
                    summary,
                    header,
                    source_file,
                    record,
                }))
            },
        );
        Ok(entries.collect())
    }
}
