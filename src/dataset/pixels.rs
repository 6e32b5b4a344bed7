//! Reads the pixels of image arrays back, each chunk once, whatever the layout.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio_util::task::AbortOnDropHandle;

use super::fetch::{self, Fetch, Want};
use super::{Array, Cell, Dataset, Element, Tiling, indices};
use crate::sky::{Canvas, Dtype, Window};
use crate::tile::Tile;
use crate::{Error, ErrorKind, Result};

/// Requests in flight, where memory allows.
const CONCURRENT_FETCHES: usize = 64;
/// Shard indices read ahead.
const CONCURRENT_INDICES: usize = 16;

/// Why some of a plane's pixels could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flaw {
    /// Whether the chunk is merely absent, and so NaN to any reader.
    pub absent: bool,
    /// Starts with the object's key.
    pub message: String,
}

/// The wanted tiles of one chunk.
#[derive(Debug)]
pub struct Decoded {
    window: Window,
    dtype: Dtype,
    stride: usize,
    /// Each wanted cell's position in the request, and its offset in the chunk.
    cells: Arc<[(usize, usize)]>,
    /// The chunk from the window's first row in the cell at the offset `skipped` on.
    raw: Vec<u8>,
    skipped: usize,
}

impl Decoded {
    /// Visits each tile, with its cell's position in the request.
    pub fn for_each(mut self, mut visit: impl FnMut(usize, &mut Canvas)) {
        for &(at, offset) in self.cells.iter() {
            let canvas = &mut Canvas {
                window: self.window.clone(),
                dtype: self.dtype,
                stride: self.stride,
                bytes: &mut self.raw[offset - self.skipped..],
            };
            visit(at, canvas);
        }
    }

    /// Each tile, with its cell's position in the request. They share one buffer.
    pub fn into_tiles(self) -> Vec<(usize, Tile)> {
        let raw = Bytes::from(self.raw);
        let tile = |offset: usize| Tile {
            window: self.window.clone(),
            dtype: self.dtype,
            stride: self.stride,
            bytes: raw.slice(offset - self.skipped..),
        };
        let cells = self.cells.iter();
        cells.map(|&(at, offset)| (at, tile(offset))).collect()
    }
}

impl Dataset {
    /// The least memory that [`Self::scan`] works in.
    pub fn scan_memory(&self, array: Array) -> usize {
        2 * fetch::most_bytes(&self.tiling(array))
    }

    /// Hands `visit`, on the workers and in no order, every chunk of `cells` that touches `window`,
    /// without the rows along `l` that lie outside it.
    /// Returns for each cell the worst reason why a chunk of it was left out, if one was.
    pub async fn scan(
        &self,
        array: Array,
        cells: &[Cell],
        window: &Window,
        memory: usize,
        visit: impl Fn(Decoded) + Send + Sync + 'static,
    ) -> Result<Vec<Option<Flaw>>> {
        let (tiling, visit) = (self.tiling(array), Arc::new(visit));
        let fetches = stream::iter(wants_by_object(tiling, cells, window.clone()))
            .map(|wants| fetch::plan(&self.store, tiling, wants))
            .buffered(CONCURRENT_INDICES)
            .map_ok(|fetches| stream::iter(fetches).map(Ok))
            .try_flatten();
        // Each is a task, so that no one thread does the work of all requests.
        let mut outcomes = fetches
            .map_ok(|fetch| {
                let task = tokio::spawn(self.clone().read(fetch, visit.clone()));
                let task = AbortOnDropHandle::new(task);
                async { (task.await).unwrap_or_else(|e| std::panic::resume_unwind(e.into_panic())) }
            })
            .try_buffer_unordered((memory / self.scan_memory(array)).clamp(1, CONCURRENT_FETCHES))
            .boxed();
        let mut flaws = vec![None::<Flaw>; cells.len()];
        while let Some(failures) = outcomes.try_next().await? {
            for (want, flaw) in failures {
                for &(at, _) in want.cells.iter() {
                    if flaws[at].as_ref().is_none_or(|other| flaw < *other) {
                        flaws[at] = Some(flaw.clone());
                    }
                }
            }
        }
        Ok(flaws)
    }

    async fn read(
        self,
        fetch: Fetch,
        visit: Arc<impl Fn(Decoded) + Send + Sync + 'static>,
    ) -> Result<Vec<(Want, Flaw)>> {
        let pieces = match fetch.read(&self.store).await {
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
            pieces => pieces,
        };
        let work = move || {
            let Fetch { tiling, key, .. } = &fetch;
            let Element::Float(dtype) = tiling.element else {
                unreachable!("images hold floats");
            };
            let decode = |at: usize, want: &Want| -> Result<Option<Decoded>> {
                let Some(piece) = &pieces.as_ref().map_err(Error::clone)?[at] else {
                    return Ok(None);
                };
                Ok(Some(Decoded {
                    window: want.window(tiling),
                    dtype,
                    stride: tiling.chunk[4],
                    cells: want.cells.clone(),
                    raw: piece.decode(tiling, want)?,
                    skipped: want.cells.iter().map(|it| it.1).min().unwrap_or(0),
                }))
            };
            let mut failures = Vec::new();
            for (at, want) in fetch.wants.iter().enumerate() {
                let (absent, message) = match decode(at, want).map(|chunk| chunk.map(&*visit)) {
                    Ok(Some(())) => continue,
                    Ok(None) => (true, format!("{key}: the chunk is missing")),
                    Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                    Err(error) => (false, format!("{key}: {}", error.message())),
                };
                failures.push((want.clone(), Flaw { absent, message }));
            }
            Ok(failures)
        };
        self.cpu.run(work).await
    }
}

/// What is wanted of each object that holds any of it, plane after plane.
fn wants_by_object(
    tiling: Tiling,
    cells: &[Cell],
    window: Window,
) -> impl Iterator<Item = Vec<Want>> + Send + use<> {
    let located = cells.iter().enumerate().map(|(at, &cell)| {
        let (chunk, offset) = tiling.locate(cell);
        (chunk, (at, offset))
    });
    let stacks = (located.into_group_map().into_iter())
        .map(|(chunk, cells)| (tiling.object_of(chunk).0, (chunk, Arc::from(cells))))
        .into_group_map();
    let stacks = stacks.into_iter().sorted_by_key(|(object, _)| *object);
    let across = move |window: &Window, size: [usize; 5]| {
        let sides = [(&window.l, size[3]), (&window.m, size[4])];
        indices(sides.map(|(side, size)| side.start / size..side.end.div_ceil(size)))
    };
    stacks.flat_map(move |(_, chunks)| {
        let window = window.clone();
        across(&window, tiling.object).filter_map(move |[l, m]| {
            let side = |at: usize, size: usize| at * size..(at + 1) * size;
            let part = window.intersect(&Window {
                l: side(l, tiling.object[3]),
                m: side(m, tiling.object[4]),
            })?;
            // A window that reaches the plane's edge takes in the padding, which readers decode too.
            let end = Some(part.l.end).filter(|end| *end < tiling.plane[0]);
            let rows = |l: usize| {
                let (start, height) = (l * tiling.chunk[3], tiling.chunk[3]);
                part.l.start.saturating_sub(start)
                    ..end.map_or(height, |end| height.min(end - start))
            };
            let wants = chunks.iter().flat_map(|([t, f, p, ..], cells)| {
                across(&part, tiling.chunk).map(|[l, m]| Want {
                    chunk: [*t, *f, *p, l, m],
                    cells: Arc::clone(cells),
                    rows: rows(l),
                })
            });
            Some(wants.collect())
        })
    })
}
