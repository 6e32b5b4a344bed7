//! What must be done before steps can be claimed: clearing for a rebuild, and blanks for a grown axis.

use futures::{StreamExt, TryStreamExt, future, stream};

use super::{Fence, Ledger, Scope, state};
use crate::dataset::{Array, Cell, Extent, Format, Journal, indices, metadata};
use crate::plan::Basis;
use crate::{Error, Result};

/// Keys deleted between two looks at the journal.
const DELETE_BATCH: usize = 1000;
const CONCURRENT_BLANKS: usize = 16;

/// The right to write blanks outside the columns of `journal.backfill`, where nobody can claim a plane yet.
struct Backfill<'a>(&'a Journal);

impl Fence for Backfill<'_> {
    fn journal(&self) -> &Journal {
        self.0
    }

    fn salt(&self) -> Option<u64> {
        Some(self.0.revision)
    }

    fn confirm(&self, journal: &Journal) -> Result<()> {
        // After a release the same growth can recur, with new litter in its columns.
        let growth = |journal: &Journal| (journal.generation, journal.backfill);
        match growth(journal) == growth(self.0) && journal.axes == self.0.axes {
            true => Ok(()),
            false => Err(Error::stale("another run extended the axes")),
        }
    }

    fn takes(&self, _: &Journal, _: Array, _: Cell) -> bool {
        true
    }
}

impl Ledger {
    /// Begins the plan's rebuild or extends the axes, and finishes either where another run left off.
    pub async fn prepare(&self, basis: &Basis) -> Result<()> {
        let expected = state::adopt(basis.seen.map(|_| &basis.start), basis)?;
        let mut is_ready = expected.to_clear().is_none() && expected.backfill.is_none();
        while !is_ready {
            let (journal, ()) = self
                .swap(|current| Ok((state::adopt(current, basis)?, ())))
                .await?;
            match (journal.to_clear(), journal.backfill) {
                (Some(arrays), _) => self.clear(&journal, arrays).await?,
                (_, Some(before)) => self.backfill(&journal, before).await?,
                (None, None) => is_ready = true,
            }
        }
        Ok(())
    }

    /// Hides the old store and deletes its objects, and no others.
    async fn clear(&self, journal: &Journal, arrays: &[String]) -> Result<()> {
        self.show(journal, |now| {
            Ok(now.to_clear().map(|_| metadata::empty_group(now)))
        })
        .await?;
        let delete = async |keys: Vec<String>| match self.read(journal.epoch).await?.to_clear() {
            Some(_) => self.store.delete(keys).await,
            None => Err(Error::stale("another run cleared the store")),
        };
        let other_format = match journal.layout.zarr_format {
            Format::V2 => Format::V3,
            Format::V3 => Format::V2,
        };
        // Without their metadata, readers cannot take the missing chunks for NaN.
        let documents = itertools::iproduct!(arrays, [".zarray", "zarr.json", ".zattrs"]);
        let documents = documents.map(|(array, file)| format!("{array}/{file}"));
        delete(
            metadata::root_keys(other_format)
                .iter()
                .map(ToString::to_string)
                .chain(documents)
                .collect(),
        )
        .await?;
        for array in arrays {
            let chunks = self
                .store
                .list(array)
                .try_filter(|entry| future::ready(is_chunk(&entry.key, array)));
            let mut batches = chunks.map_ok(|entry| entry.key).try_chunks(DELETE_BATCH);
            while let Some(keys) = batches.next().await {
                delete(keys.map_err(|failure| failure.1)?).await?;
            }
        }
        let cleared = |journal: &mut Journal| {
            journal
                .rebuild
                .iter_mut()
                .for_each(|rebuild| rebuild.to_clear = None);
            Ok(())
        };
        self.store.sync().await?;
        self.change(journal.epoch, cleared).await.map(drop)
    }

    /// Text has no fill value, so its chunks must exist. Images need blanks only over litter.
    async fn backfill(&self, journal: &Journal, before: Extent) -> Result<()> {
        let fence = Backfill(journal);
        let scope = Scope {
            fence: &fence,
            cells: &|_| true,
            repair: true,
        };
        for array in Array::TABLES.into_iter().chain([Array::Sky]) {
            let tiling = journal.layout.tiling(array);
            let (old, mut new) = (
                tiling.object_counts(before),
                tiling.object_counts(journal.axes.extent(before.steps)),
            );
            if array == Array::Sky {
                new[0] = new[0].min(journal.contested);
            }
            let blank = tiling.blank_object()?;
            let objects = indices(new.map(|count| 0..count))
                .filter(|object| object[1] >= old[1] || object[2] >= old[2]);
            let write = |object| self.write(tiling, object, blank.clone(), scope);
            stream::iter(objects)
                .map(Ok)
                .try_for_each_concurrent(CONCURRENT_BLANKS, write)
                .await?;
        }
        let filled = |now: &mut Journal| fence.confirm(now).map(|()| now.backfill = None);
        self.store.sync().await?;
        self.change(journal.epoch, filled).await.map(drop)
    }
}

/// Whether `key` names a chunk of `array`, in any of Zarr's spellings.
fn is_chunk(key: &str, array: &str) -> bool {
    let name = key
        .strip_prefix(array)
        .unwrap_or(key)
        .trim_start_matches('/');
    let name = name
        .strip_prefix("c.")
        .or(name.strip_prefix("c/"))
        .unwrap_or(name);
    name.split(['.', '/'])
        .all(|index| index.parse::<u64>().is_ok())
}
