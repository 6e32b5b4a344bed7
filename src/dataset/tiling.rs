//! How one array is cut into chunks, and chunks are packed into objects.

use std::ops::Range;

use bytes::Bytes;
use itertools::Itertools;

use super::codec::Codec;
use super::{Array, Cell, Element, Extent, Format, shard};
use crate::sky::Window;
use crate::{Error, Result};

/// The position of a chunk or of an object in its grid.
pub type Index = [usize; 5];

/// Every point of a box, in C order.
pub fn indices<const N: usize>(
    ranges: [Range<usize>; N],
) -> impl Iterator<Item = [usize; N]> + Clone + Send {
    let count = ranges.iter().map(Range::len).product();
    (0..count).map(move |mut rank| {
        let mut index = [0; N];
        for (at, range) in index.iter_mut().zip(&ranges).rev() {
            *at = range.start + rank % range.len();
            rank /= range.len();
        }
        index
    })
}

/// One array's storage. An object is a shard, or a single chunk where there are no shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub array: Array,
    pub format: Format,
    pub element: Element,
    /// The lengths of the last two dimensions.
    pub plane: [usize; 2],
    pub chunk: [usize; 5],
    pub object: [usize; 5],
    pub sharded: bool,
    pub codec: Codec,
}

impl Tiling {
    /// Objects go up in one request, which S3 limits to 5 GB, and Blosc stops short of 2 GiB.
    pub const MAX_OBJECT_BYTES: usize = 2_000_000_000;

    /// The array's shape in a store of `extent`.
    pub fn shape(&self, extent: Extent) -> [usize; 5] {
        let full = [
            extent.steps,
            extent.frequencies,
            extent.polarizations,
            self.plane[0],
            self.plane[1],
        ];
        std::array::from_fn(|i| if self.array.has(i) { full[i] } else { 1 })
    }

    /// Objects along each dimension in a store of `extent`.
    pub fn object_counts(&self, extent: Extent) -> [usize; 5] {
        let shape = self.shape(extent);
        std::array::from_fn(|i| shape[i].div_ceil(self.object[i]))
    }

    /// The values of `full` for the dimensions that the array really has.
    pub fn own(&self, full: [usize; 5]) -> Vec<usize> {
        self.array
            .dimensions()
            .iter()
            .map(|&(at, _)| full[at])
            .collect()
    }

    /// An object's key.
    pub fn key(&self, object: Index) -> String {
        let prefix = match self.format {
            Format::V2 => "",
            Format::V3 => "c.",
        };
        format!(
            "{}/{prefix}{}",
            self.array.name(),
            self.own(object).iter().format(".")
        )
    }

    /// A chunk's size before encoding.
    pub fn chunk_bytes(&self) -> usize {
        self.chunk.iter().product::<usize>() * self.element.size()
    }

    /// An object's size before encoding.
    pub fn object_bytes(&self) -> usize {
        self.object.iter().product::<usize>() * self.element.size()
    }

    /// The size of one cell's part of a chunk.
    pub fn cell_bytes(&self) -> usize {
        self.chunk[3] * self.chunk[4] * self.element.size()
    }

    /// The size of all of one cell.
    pub fn plane_bytes(&self) -> u64 {
        (self.plane[0] * self.plane[1] * self.element.size()) as u64
    }

    /// How many chunks an object has room for.
    pub fn chunks_per_object(&self) -> usize {
        self.object_bytes() / self.chunk_bytes()
    }

    /// The chunk that holds the first value of `cell`, and where in the chunk that is, in bytes.
    pub fn locate(&self, cell: Cell) -> (Index, usize) {
        let at: [usize; 3] = cell.into();
        let rank = (0..3).fold(0, |rank, i| rank * self.chunk[i] + at[i] % self.chunk[i]);
        let chunk = std::array::from_fn(|i| at.get(i).map_or(0, |at| at / self.chunk[i]));
        (chunk, rank * self.cell_bytes())
    }

    /// The object that holds `chunk`, and the chunk's rank in it.
    pub fn object_of(&self, chunk: Index) -> (Index, usize) {
        let per = |i: usize| self.object[i] / self.chunk[i];
        let rank = (0..5).fold(0, |rank, i| rank * per(i) + chunk[i] % per(i));
        (std::array::from_fn(|i| chunk[i] / per(i)), rank)
    }

    /// The chunks of `object` by rank, those past the array's edge included.
    pub fn chunks_of(&self, object: Index) -> impl Iterator<Item = Index> + Clone + Send + use<> {
        indices(std::array::from_fn(|i| {
            let per = self.object[i] / self.chunk[i];
            object[i] * per..(object[i] + 1) * per
        }))
    }

    /// The cells of `chunk` in order, those past the array's edge included.
    pub fn cells_of(&self, chunk: Index) -> impl Iterator<Item = Cell> + Clone + Send + use<> {
        indices(std::array::from_fn(|i| {
            chunk[i] * self.chunk[i]..(chunk[i] + 1) * self.chunk[i]
        }))
        .map(Cell::from)
    }

    /// The cells of `object` in order, those past the array's edge included.
    pub fn cells_of_object(
        &self,
        object: Index,
    ) -> impl Iterator<Item = Cell> + Clone + Send + use<> {
        Self {
            chunk: self.object,
            ..*self
        }
        .cells_of(object)
    }

    /// The pixels that `chunk` holds; empty past the array's edge.
    pub fn window_of(&self, chunk: Index) -> Window {
        let side = |i: usize| {
            let edge = |n: usize| (n * self.chunk[i]).min(self.plane[i - 3]);
            edge(chunk[i])..edge(chunk[i] + 1)
        };
        Window {
            l: side(3),
            m: side(4),
        }
    }

    /// A chunk of missing values, before encoding.
    pub fn blank_chunk(&self) -> Vec<u8> {
        self.element.blank(self.chunk.iter().product())
    }

    /// The encoded chunks of an object of missing values.
    pub fn blank_object(&self) -> Result<Vec<Option<Bytes>>> {
        match self.sharded {
            true => Ok(vec![None; self.chunks_per_object()]),
            false => Ok(vec![Some(self.encode(&self.blank_chunk())?)]),
        }
    }

    /// Compresses one chunk.
    pub fn encode(&self, raw: &[u8]) -> Result<Bytes> {
        self.codec
            .encode(raw, self.element.shuffle_size())
            .map(Bytes::from)
    }

    /// Decompresses one chunk.
    pub fn decode(&self, encoded: &[u8]) -> Result<Vec<u8>> {
        self.codec.decode(encoded, self.chunk_bytes())
    }

    /// The parts of the object that holds these encoded chunks, by rank.
    pub fn pack(&self, chunks: Vec<Option<Bytes>>, salt: Option<u64>) -> Vec<Bytes> {
        if self.sharded {
            return shard::assemble(chunks, salt);
        }
        let salted = |chunk: Bytes| match salt {
            Some(salt) => {
                let mut chunk = Vec::from(chunk);
                self.codec.salt(&mut chunk, salt);
                Bytes::from(chunk)
            }
            None => chunk,
        };
        chunks.into_iter().flatten().map(salted).collect()
    }

    /// The encoded chunks of an object, by rank.
    pub fn unpack(&self, object: Bytes) -> Result<Vec<Option<Bytes>>> {
        if !self.sharded {
            return Ok(vec![Some(object)]);
        }
        let count = self.chunks_per_object();
        let body = object.len().saturating_sub(shard::index_len(count));
        let cut = |range: Range<u64>| match range.end <= body as u64 {
            true => Ok(object.slice(range.start as usize..range.end as usize)),
            false => Err(Error::damaged("the shard is shorter than its index says")),
        };
        let index = shard::read_index(&object[body..], count)?;
        index
            .into_iter()
            .map(|range| range.map(cut).transpose())
            .collect()
    }
}
