//! Writes chunks and shards, so that a writer who has lost its claim can spoil none.
//!
//! An object is created only where there is none. It is replaced only by reading it, confirming
//! the claim, and swapping. The new bytes are salted with the journal's revision, so their ETag
//! is never one that a paused writer holds.

use bytes::Bytes;
use itertools::izip;

use super::Ledger;
use crate::dataset::{Array, Cell, Index, Journal, Tiling};
use crate::storage::{Content, Expect, Put};
use crate::{Error, Result};

/// A right to write that can be lost.
pub trait Fence: Sync {
    /// The journal that gave the right.
    fn journal(&self) -> &Journal;
    /// What tells new objects from those of any earlier writer, where there may have been one.
    fn salt(&self) -> Option<u64>;
    /// Fails if the right is lost in `journal`.
    fn confirm(&self, journal: &Journal) -> Result<()>;
    /// Whether the right covers `cell` of `array`, in a journal that has confirmed it.
    fn takes(&self, journal: &Journal, array: Array, cell: Cell) -> bool;
}

/// Which part of a right one write uses.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub fence: &'a dyn Fence,
    /// The cells that the new chunks speak for.
    pub cells: &'a (dyn Fn(Cell) -> bool + Sync),
    /// Whether to write over an object that is damaged.
    pub repair: bool,
}

impl Ledger {
    /// Stores the cells of `chunks` that are in `scope`, and keeps the rest of the object.
    /// `chunks` are encoded and by rank, with blanks for all that the writer has no value for.
    pub async fn write(
        &self,
        tiling: Tiling,
        object: Index,
        chunks: Vec<Option<Bytes>>,
        scope: Scope<'_>,
    ) -> Result<()> {
        let (key, claimed) = (tiling.key(object), scope.fence.journal());
        let is_table = !tiling.array.is_image();
        let is_used = tiling
            .cells_of_object(object)
            .any(|cell| claimed.is_settled(cell));
        let is_precious = is_used && !scope.repair;
        let fresh = tiling.pack(
            chunks,
            if is_table {
                Some(claimed.revision)
            } else {
                scope.fence.salt()
            },
        );
        let damaged = |error: Error| {
            error
                .about(self.store.location().join(&key))
                .with_help("`fits2zarr convert --repair` mends it from the FITS files")
        };

        let mut race = self.race();
        let mut creates = !is_table && !is_used;
        loop {
            if creates
                && self
                    .store
                    .put(&key, fresh.clone(), Expect::Absent, Content::Chunk)
                    .await?
                    == Put::Written
            {
                return Ok(());
            }
            let weight = (3 * tiling.object_bytes() / 1024).clamp(1, self.merging_limit);
            let memory = self.merging.acquire_many(weight as u32).await;
            let Some(existing) = self.store.get(&key).await? else {
                if is_table && is_precious {
                    scope.fence.confirm(&self.read(claimed.epoch).await?)?;
                    return Err(damaged(Error::damaged("the chunk is missing")));
                } else if std::mem::replace(&mut creates, true) {
                    race.lost(&key).await?;
                }
                continue;
            };
            creates = false;
            if !is_table && is_equal(&fresh, &existing.bytes) {
                return Ok(());
            }

            let journal = self.read(claimed.epoch).await?;
            scope.fence.confirm(&journal)?;
            let takes =
                |cell| (scope.cells)(cell) && scope.fence.takes(&journal, tiling.array, cell);
            let taken: Vec<Vec<bool>> = tiling
                .chunks_of(object)
                .map(|chunk| tiling.cells_of(chunk).map(takes).collect())
                .collect();
            if !taken.iter().flatten().any(|&taken| taken) {
                return Ok(());
            }
            let (ours, theirs) = (fresh.clone(), existing.bytes.clone());
            let merge = move || merge(&tiling, &ours, theirs, &taken, is_precious);
            let merged = tiling.pack(
                self.cpu.run(merge).await.map_err(damaged)?,
                Some(journal.revision),
            );
            if is_equal(&merged, &existing.bytes)
                || self
                    .store
                    .put(
                        &key,
                        merged,
                        Expect::Version(existing.version),
                        Content::Chunk,
                    )
                    .await?
                    == Put::Written
            {
                return Ok(());
            }
            drop(memory);
            race.lost(&key).await?;
        }
    }
}

fn is_equal(parts: &[Bytes], whole: &[u8]) -> bool {
    let rest = parts
        .iter()
        .try_fold(whole, |rest, part| rest.strip_prefix(&part[..]));
    rest.is_some_and(<[u8]>::is_empty)
}

/// Our cells where they are `taken`, and theirs elsewhere. What cannot be decoded is the litter of
/// another layout and counts as blank, unless it `is_precious`.
fn merge(
    tiling: &Tiling,
    ours: &[Bytes],
    theirs: Bytes,
    taken: &[Vec<bool>],
    is_precious: bool,
) -> Result<Vec<Option<Bytes>>> {
    let ours = tiling.unpack(match ours {
        [only] => only.clone(),
        parts => parts.concat().into(),
    })?;
    let theirs = match tiling.unpack(theirs) {
        Err(_) if !is_precious => vec![None; ours.len()],
        theirs => theirs?,
    };
    let decode = |chunk: Option<Bytes>| {
        chunk.map_or_else(|| Ok(tiling.blank_chunk()), |chunk| tiling.decode(&chunk))
    };
    let merge_chunk = |(ours, theirs, taken): (_, _, &Vec<bool>)| {
        if !taken.contains(&false) {
            return Ok(ours);
        } else if !taken.contains(&true) {
            return Ok(theirs);
        }
        let mut merged = match decode(theirs) {
            Err(_) if !is_precious => tiling.blank_chunk(),
            merged => merged?,
        };
        let (ours, size) = (decode(ours)?, tiling.cell_bytes());
        for (merged, ours, _) in
            izip!(merged.chunks_mut(size), ours.chunks(size), taken).filter(|cell| *cell.2)
        {
            merged.copy_from_slice(ours);
        }
        tiling.encode(&merged).map(Some)
    };
    izip!(ours, theirs, taken).map(merge_chunk).collect()
}
