//! Reads windows of `SKY` within a known amount of memory.

use std::sync::{Arc, Mutex};

use super::{Array, Cell, Dataset, Decoded, Flaw, fetch};
use crate::Result;
use crate::sky::Window;
use crate::tile::Tile;

/// Small chunks are fetched several at a time, up to this many bytes.
const BYTES_IN_FLIGHT: usize = 4 << 20;

impl Dataset {
    /// The most memory that [`Self::window`] needs for this `[l, m]` size, its result included.
    pub fn window_memory(&self, size: [usize; 2]) -> usize {
        let tiling = self.tiling(Array::Sky);
        let rows = size[0].min(tiling.plane[0].next_multiple_of(tiling.chunk[3]));
        let columns = self.chunks_across(1, size[1]) * tiling.chunk[4];
        let (at_once, each) = self.fetches(size);
        rows * columns * tiling.element.size() + at_once * each
    }

    /// The tiles that cover `window`, and why any is missing. They are cropped along `l`.
    pub async fn window(&self, cell: Cell, window: &Window) -> Result<(Vec<Tile>, Option<Flaw>)> {
        let (at_once, _) = self.fetches([window.l.len(), window.m.len()]);
        let memory = at_once * self.scan_memory(Array::Sky);
        Ok(self.windows(&[cell], window, memory).await?.remove(0))
    }

    /// Like [`Self::window`] for each of `cells`, reading each chunk once. `memory` is for the fetches.
    pub async fn windows(
        &self,
        cells: &[Cell],
        window: &Window,
        memory: usize,
    ) -> Result<Vec<(Vec<Tile>, Option<Flaw>)>> {
        let tiles = Arc::new(Mutex::new(vec![Vec::new(); cells.len()]));
        let kept = tiles.clone();
        let keep = move |chunk: Decoded| {
            let mut kept = kept.lock().expect("no panic holds the lock");
            for (at, tile) in chunk.into_tiles() {
                kept[at].push(tile);
            }
        };
        let flaws = self.scan(Array::Sky, cells, window, memory, keep).await?;
        let tiles = std::mem::take(&mut *tiles.lock().expect("no panic holds the lock"));
        Ok(tiles.into_iter().zip(flaws).collect())
    }

    /// How many chunks a window touches along one side, if it is one of a row of equal windows.
    fn chunks_across(&self, side: usize, length: usize) -> usize {
        let tiling = self.tiling(Array::Sky);
        let chunk = tiling.chunk[3 + side];
        let straddles = !length.is_multiple_of(chunk) && !chunk.is_multiple_of(length);
        (length.div_ceil(chunk) + usize::from(straddles)).min(tiling.plane[side].div_ceil(chunk))
    }

    /// How many fetches to make at once, and the memory that each takes beside its result.
    fn fetches(&self, size: [usize; 2]) -> (usize, usize) {
        let tiling = self.tiling(Array::Sky);
        let wanted = tiling.cell_bytes() / tiling.chunk[3] * size[0].min(tiling.chunk[3]);
        let each = fetch::memory(&tiling, wanted);
        let chunks = self.chunks_across(0, size[0]) * self.chunks_across(1, size[1]);
        ((BYTES_IN_FLIGHT / each).min(chunks).max(1), each)
    }
}
