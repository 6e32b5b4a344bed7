//! Reads planes that share chunks in another store at once, so that each chunk is decoded once.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::chunk::Painter;
use super::stack::Stack;
use crate::Result;
use crate::dataset::{Array, Cell};
use crate::sky::Window;
use crate::tile::Mosaic;

impl Stack {
    /// The painters of `window`; `None` unless reading so saves work and fits in the job's memory.
    pub(super) async fn read_together(
        &self,
        window: &Window,
    ) -> Result<Option<BTreeMap<Cell, Painter>>> {
        let planes: Option<Vec<_>> = self.layers.iter().map(|it| it.feed.unchanged()).collect();
        let Some(planes @ [first, _, ..]) = planes.as_deref() else {
            return Ok(None);
        };
        let dataset = &first.origin.dataset;
        let from = dataset.tiling(Array::Sky);
        let chunks = planes
            .iter()
            .map(|it| from.locate(it.cell))
            .into_group_map();
        // What lies between the wanted cells of a chunk is decoded, and held, too.
        let span = |offsets: &Vec<usize>| {
            let (low, high) = offsets.iter().minmax().into_option().unwrap_or((&0, &0));
            (high - low) / from.cell_bytes() + 1
        };
        let is_aligned = |i: usize| {
            self.shape.band[i].is_multiple_of(from.chunk[3 + i])
                || self.shape.band[i] >= from.plane[i]
        };
        let pays = planes
            .iter()
            .all(|it| Arc::ptr_eq(&it.origin, &first.origin))
            && chunks.len() < planes.len()
            && chunks.values().map(span).sum::<usize>() <= planes.len() * 4 / 3
            && (0..2).all(is_aligned)
            && dataset.scan_memory(Array::Sky) / 2 <= self.shape.output;
        if !pays {
            return Ok(None);
        }
        // The memory for the objects is idle until they are encoded.
        let cells = planes.iter().map(|it| it.cell).collect_vec();
        let found = dataset.windows(&cells, window, self.shape.output).await?;
        let painters = itertools::izip!(&self.layers, planes, found).map(
            |(layer, plane, found)| match found {
                (_, Some(flaw)) => Err(plane.damaged(flaw.message)),
                (tiles, None) => Ok((
                    layer.placed.cell,
                    Painter::Plane(layer.feed.clone(), Arc::new(Mosaic(tiles))),
                )),
            },
        );
        painters.try_collect().map(Some)
    }
}
