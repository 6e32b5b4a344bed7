//! The requests that get some chunks of one object, or some cells of a chunk.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;

use super::codec::Part;
use super::{Index, Tiling, shard};
use crate::sky::Window;
use crate::storage::Store;
use crate::{Error, ErrorKind, Result};

/// Neighbours in a shard come in one request, up to this many bytes of pixels.
const RUN_BYTES: usize = 4 << 20;
/// Leaving out fewer bytes of a chunk than this is not worth a second request.
const WORTH_SKIPPING: usize = 2 << 20;
/// A part is whole blocks, and so may begin and end with nearly a block that is not wanted.
const PART_MARGIN: usize = 1 << 20;

/// The most bytes of pixels in one fetch.
pub(super) fn most_bytes(tiling: &Tiling) -> usize {
    RUN_BYTES.clamp(tiling.chunk_bytes(), tiling.object_bytes())
}

/// The most memory that one fetch takes beside its result, if `wanted` bytes of each chunk are asked for.
pub(super) fn memory(tiling: &Tiling, wanted: usize) -> usize {
    match tiling.codec.has_parts() {
        true if is_partial(tiling, wanted) => wanted + PART_MARGIN,
        true => most_bytes(tiling),
        false => most_bytes(tiling) + tiling.chunk_bytes(),
    }
}

fn is_partial(tiling: &Tiling, wanted: usize) -> bool {
    tiling.chunk_bytes() - wanted >= wanted.max(WORTH_SKIPPING)
}

/// Some cells of one chunk.
#[derive(Clone, Debug)]
pub(super) struct Want {
    pub chunk: Index,
    /// Each cell's position in the request, and its offset in the chunk.
    pub cells: Arc<[(usize, usize)]>,
    /// The rows along `l` of each cell, counted within the chunk.
    pub rows: Range<usize>,
}

impl Want {
    /// The raw bytes from the first row of the first cell to the last of the last.
    pub fn span(&self, tiling: &Tiling) -> Range<usize> {
        let offsets = self.cells.iter().map(|&(_, offset)| offset);
        let (first, last) = offsets.minmax().into_option().unwrap_or_default();
        let row = tiling.cell_bytes() / tiling.chunk[3];
        first + self.rows.start * row..last + self.rows.end * row
    }

    /// The pixels of each cell.
    pub fn window(&self, tiling: &Tiling) -> Window {
        let Window { l, m } = tiling.window_of(self.chunk);
        Window {
            l: l.start + self.rows.start..l.end.min(l.start + self.rows.end),
            m,
        }
    }
}

/// Chunks of one object that are read together.
#[derive(Debug)]
pub(super) struct Fetch {
    pub tiling: Tiling,
    pub key: String,
    pub wants: Vec<Want>,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Object,
    /// Where each of the wants lies in a shard, each after the one before.
    Ranges(Vec<Range<u64>>),
    Absent,
    Unreadable(Error),
}

/// What was fetched for one want.
pub(super) enum Piece {
    Chunk(Bytes),
    Part(Part, Bytes),
}

impl Piece {
    /// The raw bytes of the want's span.
    pub fn decode(&self, tiling: &Tiling, want: &Want) -> Result<Vec<u8>> {
        match self {
            Self::Chunk(bytes) => {
                (tiling.codec).decode_range(bytes, tiling.chunk_bytes(), want.span(tiling))
            }
            Self::Part(part, bytes) => part.decode(bytes),
        }
    }
}

/// Divides `wants`, which all lie in one object, into fetches.
pub(super) async fn plan(store: &Store, tiling: Tiling, wants: Vec<Want>) -> Result<Vec<Fetch>> {
    let key = tiling.key(tiling.object_of(wants[0].chunk).0);
    let fetch = |wants, place| Fetch {
        tiling,
        key: key.clone(),
        wants,
        place,
    };
    if !tiling.sharded || tiling.object_bytes() <= RUN_BYTES {
        return Ok(vec![fetch(wants, Place::Object)]);
    }
    let count = tiling.chunks_per_object();
    let index = store.get_suffix(&key, shard::index_len(count) as u64);
    let index = match index.await?.map(|index| shard::read_index(&index, count)) {
        None => return Ok(vec![fetch(wants, Place::Absent)]),
        Some(Err(error)) => return Ok(vec![fetch(wants, Place::Unreadable(error))]),
        Some(Ok(index)) => index,
    };
    let placed = (wants.into_iter())
        .map(|want| (index[tiling.object_of(want.chunk).1].clone(), want))
        .sorted_by_key(|(range, _)| range.as_ref().map(|range| range.start));
    let longest = most_bytes(&tiling) / tiling.chunk_bytes();
    let mut fetches = Vec::<Fetch>::new();
    for (range, want) in placed {
        let last = fetches.last_mut().map(|it| (&mut it.place, &mut it.wants));
        match (last, range) {
            (Some((Place::Ranges(ranges), wants)), Some(range))
                if wants.len() < longest && ranges[ranges.len() - 1].end == range.start =>
            {
                ranges.push(range);
                wants.push(want);
            }
            (_, Some(range)) => fetches.push(fetch(vec![want], Place::Ranges(vec![range]))),
            (_, None) => fetches.push(fetch(vec![want], Place::Absent)),
        }
    }
    Ok(fetches)
}

impl Fetch {
    /// A piece for each want; `None` for a chunk that is absent.
    pub async fn read(&self, store: &Store) -> Result<Vec<Option<Piece>>> {
        match self.read_part(store).await {
            Ok(Some(piece)) => return Ok(vec![Some(piece)]),
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
            // A chunk may rightly be shorter than the head that was asked for. All of it will tell.
            _ => {}
        }
        let chunks = match &self.place {
            Place::Unreadable(error) => return Err(error.clone()),
            Place::Absent => None,
            Place::Object => {
                let object = store.get(&self.key).await?;
                let chunks = object.map(|object| self.tiling.unpack(object.bytes));
                chunks.transpose()?.map(|mut chunks| {
                    let ranks = self
                        .wants
                        .iter()
                        .map(|it| self.tiling.object_of(it.chunk).1);
                    ranks.map(|rank| chunks[rank].take()).collect_vec()
                })
            }
            Place::Ranges(ranges) => {
                let (start, end) = (ranges[0].start, ranges[ranges.len() - 1].end);
                store.get_range(&self.key, start..end).await?.map(|run| {
                    let within = |offset: u64| (offset - start) as usize;
                    let cut = |it: &Range<u64>| Some(run.slice(within(it.start)..within(it.end)));
                    ranges.iter().map(cut).collect_vec()
                })
            }
        };
        let chunks = chunks.unwrap_or_else(|| vec![None; self.wants.len()]);
        Ok(chunks.into_iter().map(|it| it.map(Piece::Chunk)).collect())
    }

    /// The part of a large chunk that holds the few cells wanted, if the codec can find it.
    async fn read_part(&self, store: &Store) -> Result<Option<Piece>> {
        let Self { tiling, key, .. } = self;
        let (want, start) = match (&self.wants[..], &self.place) {
            ([want], _) if !is_partial(tiling, want.span(tiling).len()) => return Ok(None),
            ([want], Place::Object) if !tiling.sharded => (want, 0),
            ([want], Place::Ranges(ranges)) => (want, ranges[0].start),
            _ => return Ok(None),
        };
        let get = |range: Range<u64>| store.get_range(key, start + range.start..start + range.end);
        let head = match tiling.codec.head_len(tiling.chunk_bytes()) {
            0 => Some(Bytes::new()),
            length => get(0..length as u64).await?,
        };
        let locate =
            |head: Bytes| (tiling.codec).locate(&head, tiling.chunk_bytes(), want.span(tiling));
        let Some(part) = head.map(locate).transpose()?.flatten() else {
            return Ok(None);
        };
        let stored = get(part.stored()).await?;
        Ok(stored.map(|stored| Piece::Part(part, stored)))
    }
}
