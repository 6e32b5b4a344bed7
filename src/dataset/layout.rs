//! What is fixed when a store is created.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::{Array, Element, Record, Tiling};
use crate::sky::{Dtype, Grid};

/// Labels in one chunk of `time` or `frequency`.
const AXIS_CHUNK: usize = 4096;
/// All the polarization products there are.
const POLARIZATION_CHUNK: usize = 12;

/// The version of the Zarr specification.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Format {
    /// Opens under zarr-python 2.18 and 3.
    #[default]
    #[serde(rename = "2")]
    #[value(name = "2")]
    V2,
    /// Has shards; needs zarr-python 3.
    #[serde(rename = "3")]
    #[value(name = "3")]
    V3,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V2 => "2",
            Self::V3 => "3",
        })
    }
}

/// Types, chunk shapes and attributes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub zarr_format: Format,
    /// The first step's grid. Every step has its `l` and `m` axes and its frame.
    pub grid: Grid,
    pub dtype: Dtype,
    pub chunks: [usize; 5],
    /// A multiple of `chunks`.
    pub shards: Option<[usize; 5]>,
    pub codec: Codec,
    /// Planes are rounded to at most their noise divided by this.
    pub quantize: Option<f64>,
    /// The type of `right_ascension` and `declination`, if the store has them.
    pub sky_coordinates: Option<Dtype>,
    /// The chunks of every per-plane array but the headers.
    pub table_chunks: [usize; 3],
    pub header_chunks: [usize; 3],
    pub header_width: usize,
    pub name_width: usize,
    pub units: Option<String>,
    pub telescope: Option<String>,
    pub object_name: Option<String>,
    pub observer: Option<String>,
}

impl Layout {
    /// The arrays that the store has.
    pub fn arrays(&self) -> impl Iterator<Item = Array> {
        Array::all()
            .filter(|array| self.sky_coordinates.is_some() || !Array::COORDINATES.contains(array))
    }

    /// The arrays of images: `SKY`, and the sky coordinates if the store has them.
    pub fn images(&self) -> impl Iterator<Item = Array> {
        self.arrays().filter(|array| array.is_image())
    }

    /// How many steps share an object of an image array.
    pub fn time_object(&self) -> usize {
        self.shards.unwrap_or(self.chunks)[0]
    }

    /// Whether the numbers make sense together, which those read from a store may not.
    pub fn is_sound(&self) -> bool {
        let fits = |array| {
            let tiling = self.tiling(array);
            let nested = (0..5)
                .all(|i| tiling.chunk[i] > 0 && tiling.object[i].is_multiple_of(tiling.chunk[i]));
            let bytes = tiling
                .object
                .iter()
                .try_fold(tiling.element.size(), |bytes, &n| bytes.checked_mul(n));
            nested && bytes.is_some_and(|bytes| (1..=Tiling::MAX_OBJECT_BYTES).contains(&bytes))
        };
        self.arrays().all(fits)
    }

    /// How `array` is cut into objects.
    pub fn tiling(&self, array: Array) -> Tiling {
        let float = Element::Float(Dtype::Float64);
        let [l, m] = self.grid.shape();
        let small = |element, [t, f, p]: [usize; 3], plane: [usize; 2]| {
            let chunk = [t, f, p, plane[0], plane[1]];
            Tiling {
                array,
                format: self.zarr_format,
                element,
                plane,
                chunk,
                object: chunk,
                sharded: false,
                codec: Codec::for_tables(),
            }
        };
        let image = |dtype, codec| {
            let own = |shape: [usize; 5]| {
                std::array::from_fn(|i| if array.has(i) { shape[i] } else { 1 })
            };
            Tiling {
                chunk: own(self.chunks),
                object: own(self.shards.unwrap_or(self.chunks)),
                sharded: self.shards.is_some(),
                codec,
                ..small(Element::Float(dtype), [1; 3], [l, m])
            }
        };
        let names = |names: &[&str]| {
            let width = names.iter().map(|name| name.len()).max().unwrap_or(1);
            small(Element::Text(width), [1; 3], [names.len(), 1])
        };
        match array {
            Array::Sky => image(self.dtype, self.codec),
            Array::RightAscension | Array::Declination => {
                image(self.sky_coordinates.unwrap_or(Dtype::Float32), self.codec)
            }
            Array::Time => small(float, [AXIS_CHUNK, 1, 1], [1, 1]),
            Array::Beam => small(float, self.table_chunks, [Array::BEAM_PARAMS.len(), 1]),
            Array::Stats => small(float, self.table_chunks, [Array::STATS.len(), 1]),
            Array::Header => small(
                Element::Bytes(self.header_width),
                self.header_chunks,
                [1, 1],
            ),
            Array::SourceFile => small(Element::Bytes(self.name_width), self.table_chunks, [1, 1]),
            Array::Record => small(Element::Bytes(Record::WIDTH), self.table_chunks, [1, 1]),
            Array::Frequency => small(float, [1, AXIS_CHUNK, 1], [1, 1]),
            Array::Polarization => small(Element::Text(2), [1, 1, POLARIZATION_CHUNK], [1, 1]),
            Array::L => small(float, [1; 3], [l, 1]),
            Array::M => small(float, [1; 3], [1, m]),
            Array::BeamParam => names(&Array::BEAM_PARAMS),
            Array::Stat => names(&Array::STATS),
        }
    }
}
