//! Draws one chunk straight into its encoder.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;

use super::feed::Feed;
use crate::Result;
use crate::dataset::codec::RowShape;
use crate::dataset::{Cell, Element, Index, Tiling};
use crate::sky::{Canvas, Coordinate, Grid, Window};
use crate::tile::Patch;

/// What one cell holds within one band.
pub enum Painter {
    Plane(Arc<Feed>, Arc<dyn Patch>),
    Coordinate(Arc<Grid>, Coordinate),
}

impl Painter {
    fn draw(&self, canvas: &mut Canvas) {
        match self {
            Self::Plane(feed, patch) => feed.draw(&**patch, canvas),
            Self::Coordinate(grid, which) => grid.draw(*which, canvas),
        }
    }
}

/// The encoded chunk, with NaN wherever nothing paints. A shard leaves out one that is all such.
pub fn encode(
    tiling: &Tiling,
    chunk: Index,
    painters: &BTreeMap<Cell, Painter>,
) -> Result<Option<Bytes>> {
    let Element::Float(dtype) = tiling.element else {
        unreachable!("images hold floats");
    };
    let painters = tiling
        .cells_of(chunk)
        .map(|cell| painters.get(&cell))
        .collect_vec();
    if tiling.sharded && painters.iter().all(Option::is_none) {
        return Ok(None);
    }
    let (inside, [.., height, width]) = (tiling.window_of(chunk), tiling.chunk);
    let shape = RowShape {
        count: painters.len() * height,
        bytes: width * dtype.size(),
        item: dtype.size(),
    };
    let encoded = tiling.codec.encode_rows(shape, &mut |rows, mut strip| {
        let cells = rows.start / height..rows.end.div_ceil(height);
        for (at, painter) in cells.clone().zip(&painters[cells]) {
            let l = |row: usize| {
                inside.l.start + row.clamp(at * height, (at + 1) * height) - at * height
            };
            let window = Window {
                l: l(rows.start)..l(rows.end),
                m: inside.m.start..inside.m.start + width,
            };
            let bytes = strip
                .split_off_mut(..window.l.len() * shape.bytes)
                .expect("the strip holds its rows");
            let is_covered =
                painter.is_some() && window.intersect(&inside).as_ref() == Some(&window);
            let mut canvas = Canvas {
                window,
                dtype,
                stride: width,
                bytes,
            };
            if !is_covered {
                canvas.clear();
            }
            if let Some((painter, mut canvas)) = painter.zip(canvas.part(&inside)) {
                painter.draw(&mut canvas);
            }
        }
    })?;
    Ok(Some(encoded.into()))
}
