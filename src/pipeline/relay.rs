//! Moves chunks from one store to another without decoding them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::dataset::{Cell, Index, Tiling};
use crate::source::{Origin, Stored};
use crate::{Error, Result};

const CONCURRENT_READS: usize = 8;

/// Where the chunks of a stack's objects lie ready.
pub struct Relay {
    pub origin: Arc<Origin>,
    from: Tiling,
    to: Tiling,
    /// The first chunk of the stack there.
    start: Index,
}

impl Relay {
    /// `planes` are the cells of the stack at `column` that are to hold just what their stores do.
    /// They must fill it, since the rest of a chunk could hold anything.
    pub fn new(
        to: Tiling,
        [t, f, p]: [usize; 3],
        planes: &BTreeMap<Cell, &Stored>,
    ) -> Option<Self> {
        let own = |cell: Cell| match to.array.has(1) {
            true => cell,
            false => Cell::of_step(cell.slot),
        };
        let mut cells = to.cells_of_object([t, f, p, 0, 0]).peekable();
        let first = planes.get(cells.peek()?)?;
        let (origin, from) = (&first.origin, first.origin.dataset.tiling(to.array));
        let corner: [usize; 3] = own(first.cell).into();
        let lies_alike = |cell: Cell| {
            let at: [usize; 3] = cell.into();
            let there = Cell::from(std::array::from_fn(|i| corner[i] + at[i] % to.object[i]));
            let plane = planes.get(&cell);
            plane.is_some_and(|it| Arc::ptr_eq(&it.origin, origin) && own(it.cell) == there)
        };
        let coding = |it: Tiling| (it.element, it.plane, it.chunk, it.codec);
        let is_ready = origin.dataset.journal.layout.images().contains(&to.array)
            && coding(from) == coding(to)
            && (!from.sharded || from.object == to.object)
            && (0..3).all(|i| corner[i].is_multiple_of(from.object[i]))
            && cells.all(lies_alike);
        is_ready.then(|| Self {
            origin: origin.clone(),
            start: from.locate(Cell::from(corner)).0,
            from,
            to,
        })
    }

    /// Fills in the `chunks` of `object`, by rank.
    pub async fn fetch(&self, object: Index, chunks: &mut [Option<Bytes>]) -> Result<()> {
        let Self { from, to, .. } = self;
        let there = |(rank, chunk): (usize, Index)| {
            let chunk = std::array::from_fn(|i| match i {
                0..3 => self.start[i] + chunk[i] % (to.object[i] / to.chunk[i]),
                _ => chunk[i],
            });
            (from.object_of(chunk).0, (rank, chunk))
        };
        let inside = (to.chunks_of(object).enumerate()).filter(|it| to.window_of(it.1).area() > 0);
        let objects = inside.map(there).into_group_map().into_iter();
        let reads = objects.map(|(object, wanted)| self.read(object, wanted));
        let found = stream::iter(reads.collect_vec()).buffer_unordered(CONCURRENT_READS);
        for (rank, chunk) in found.try_concat().await? {
            chunks[rank] = Some(chunk);
        }
        Ok(())
    }

    /// The `wanted` chunks of one of the source's objects, each with the rank that came with it.
    async fn read(
        &self,
        object: Index,
        wanted: Vec<(usize, Index)>,
    ) -> Result<Vec<(usize, Bytes)>> {
        let (from, dataset) = (&self.from, &self.origin.dataset);
        let missing = || Error::damaged("the chunk is missing");
        let stored = dataset.store.get(&from.key(object)).await?;
        let cut = || {
            let mut chunks = from.unpack(stored.ok_or_else(missing)?.bytes)?;
            let take = |&(rank, chunk): &(usize, Index)| {
                let chunk = chunks[from.object_of(chunk).1].take().ok_or_else(missing)?;
                from.codec.check_length(&chunk, from.chunk_bytes())?;
                Ok((rank, chunk))
            };
            wanted.iter().map(take).collect::<Result<_>>()
        };
        cut().map_err(|error| dataset.blame(from, wanted[0].1, error))
    }
}
