//! Resolves the options for chunks and shards into shapes.

use super::{LayoutOptions, Shards};
use crate::dataset::Array;
use crate::dataset::chunks::{ChunkSpec, Extent, Template, normalize_chunks};
use crate::{Error, Result};

/// The default side of a tile.
pub const TILE: usize = 1024;
/// The most that a default shard holds before encoding: a plane of 4096 x 4096.
const SHARD_BYTES: usize = 64 << 20;

/// Resolves shapes for an array of `shape`.
#[derive(Clone, Copy, Debug)]
pub struct Shaper {
    pub shape: [usize; 5],
    pub item_size: usize,
    /// The chunks of the store that is being copied. Without one, the time axis is still growing.
    pub copied: Option<[usize; 5]>,
}

impl Shaper {
    fn tiles(&self, side: usize, [t, f, p, _, _]: [usize; 5]) -> [usize; 5] {
        let side = if side == 0 { usize::MAX } else { side };
        [t, f, p, side.min(self.shape[3]), side.min(self.shape[4])]
    }

    /// The chunks that `options` ask for.
    pub fn chunks(&self, options: &LayoutOptions) -> Result<[usize; 5]> {
        let default = self.copied.unwrap_or(self.tiles(TILE, [1; 5]));
        match (&options.chunks, options.chunk_lm) {
            (Some(spec), _) => self.resolve(spec, default, self.copied),
            (None, Some(side)) => Ok(self.tiles(side, default)),
            (None, None) => Ok(default),
        }
    }

    /// The shards that `shards` asks for, around `chunks`.
    pub fn shards(&self, shards: &Shards, chunks: [usize; 5]) -> Result<Option<[usize; 5]>> {
        let whole =
            |shape: [usize; 5]| std::array::from_fn(|i| shape[i].next_multiple_of(chunks[i]));
        let mut plane: [usize; 5] = whole(self.tiles(0, chunks));
        let bytes = |shape: &[usize; 5]| {
            shape
                .iter()
                .fold(self.item_size, |bytes, &n| bytes.saturating_mul(n))
        };
        while bytes(&plane) > SHARD_BYTES && plane != chunks {
            // FITS rows run along l, so m is cut first.
            let side = if plane[4] > chunks[4] { 4 } else { 3 };
            plane[side] = (plane[side] / chunks[side]).div_ceil(2) * chunks[side];
        }
        match shards {
            Shards::None => Ok(None),
            Shards::Plane => Ok(Some(plane)),
            Shards::Shape(spec) => self
                .resolve(spec, self.tiles(0, chunks), Some(chunks))
                .map(whole)
                .map(Some),
        }
    }

    /// The dimensions that `spec` leaves out keep `default`.
    fn resolve(
        &self,
        spec: &ChunkSpec,
        default: [usize; 5],
        previous: Option<[usize; 5]>,
    ) -> Result<[usize; 5]> {
        let names = || {
            Array::Sky
                .dimensions()
                .iter()
                .map(|(_, name)| name.to_string())
        };
        let (mut spec, mut shape) = (spec.clone(), self.shape);
        match spec.named("time") {
            Some(Extent::Length(length)) => shape[0] = length,
            _ if self.copied.is_some() => {}
            Some(Extent::Whole) => {
                return Err(Error::usage("time=-1 has no meaning in a store that grows")
                    .with_help(
                        "give a length, or rechunk the finished store with `fits2zarr copy`",
                    ));
            }
            Some(Extent::Bytes(_)) => {}
            None => {
                shape[0] = default[0];
                spec.set("time", Extent::Length(default[0]));
            }
        }
        for (name, length) in names().zip(default) {
            if spec.get(&name).is_none() {
                spec.set(&name, Extent::Length(length));
            }
        }
        let template = Template {
            dimensions: names().zip(shape).collect(),
            item_sizes: vec![self.item_size],
        };
        let previous = previous.map(|previous| names().zip(previous).collect());
        let lengths = normalize_chunks(&spec, &template, false, previous.as_ref())?;
        Ok(lengths.try_into().expect("a length for each dimension"))
    }
}
