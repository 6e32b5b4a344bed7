//! The arrays of a store.

use serde::{Deserialize, Serialize};

use crate::sky::Dtype;

/// One of the store's arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Array {
    Sky,
    RightAscension,
    Declination,
    Time,
    Beam,
    Stats,
    Header,
    SourceFile,
    Record,
    Frequency,
    Polarization,
    L,
    M,
    BeamParam,
    Stat,
}

impl Array {
    /// The arrays with an image for each time step.
    pub const COORDINATES: [Self; 2] = [Self::RightAscension, Self::Declination];
    /// The arrays with a few values for each plane. The record vouches for those before it.
    pub const TABLES: [Self; 5] = [
        Self::Beam,
        Self::Stats,
        Self::Header,
        Self::SourceFile,
        Self::Record,
    ];
    /// The arrays whose content follows from the journal alone.
    pub const LABELS: [Self; 6] = [
        Self::Frequency,
        Self::Polarization,
        Self::L,
        Self::M,
        Self::BeamParam,
        Self::Stat,
    ];
    /// The labels of `beam_param`.
    pub const BEAM_PARAMS: [&str; 3] = ["major", "minor", "pa"];
    /// The labels of `stat`.
    pub const STATS: [&str; 5] = ["min", "max", "rms", "nan_count", "quantization_step"];

    /// Every array that a store can have.
    pub fn all() -> impl Iterator<Item = Self> {
        itertools::chain!(
            [Self::Sky, Self::Time],
            Self::COORDINATES,
            Self::TABLES,
            Self::LABELS
        )
    }

    /// Its name in the store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sky => "SKY",
            Self::RightAscension => "right_ascension",
            Self::Declination => "declination",
            Self::Time => "time",
            Self::Beam => "BEAM",
            Self::Stats => "plane_stats",
            Self::Header => "fits_header_str",
            Self::SourceFile => "source_file",
            Self::Record => "plane_record",
            Self::Frequency => "frequency",
            Self::Polarization => "polarization",
            Self::L => "l",
            Self::M => "m",
            Self::BeamParam => "beam_param",
            Self::Stat => "stat",
        }
    }

    /// Its dimensions, each with its position among `SKY`'s five. Every array is handled as
    /// five-dimensional, with length 1 at the positions that it lacks.
    pub fn dimensions(self) -> &'static [(usize, &'static str)] {
        const T: (usize, &str) = (0, "time");
        const F: (usize, &str) = (1, "frequency");
        const P: (usize, &str) = (2, "polarization");
        const L: (usize, &str) = (3, "l");
        const M: (usize, &str) = (4, "m");
        const BEAM: (usize, &str) = (3, "beam_param");
        const STAT: (usize, &str) = (3, "stat");
        match self {
            Self::Sky => &[T, F, P, L, M],
            Self::RightAscension | Self::Declination => &[T, L, M],
            Self::Time => &[T],
            Self::Beam => &[T, F, P, BEAM],
            Self::Stats => &[T, F, P, STAT],
            Self::Header | Self::SourceFile | Self::Record => &[T, F, P],
            Self::Frequency => &[F],
            Self::Polarization => &[P],
            Self::L => &[L],
            Self::M => &[M],
            Self::BeamParam => &[BEAM],
            Self::Stat => &[STAT],
        }
    }

    /// Whether it holds images: `SKY` or a sky coordinate.
    pub fn is_image(self) -> bool {
        self.has(3) && self.has(4)
    }

    /// Whether it has the dimension at `position`.
    pub fn has(self, position: usize) -> bool {
        self.dimensions().iter().any(|&(at, _)| at == position)
    }
}

/// The type of an array's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float(Dtype),
    /// This many bytes, padded with zeros.
    Bytes(usize),
    /// This many UTF-32 characters, padded with zeros.
    Text(usize),
}

impl Element {
    /// Bytes per value.
    pub fn size(self) -> usize {
        match self {
            Self::Float(dtype) => dtype.size(),
            Self::Bytes(width) => width,
            Self::Text(width) => 4 * width,
        }
    }

    /// The item size that a codec shuffles by.
    pub fn shuffle_size(self) -> usize {
        match self {
            Self::Float(dtype) => dtype.size(),
            Self::Bytes(_) | Self::Text(_) => 1,
        }
    }

    /// `count` missing values: NaN, or empty text.
    pub fn blank(self, count: usize) -> Vec<u8> {
        match self {
            Self::Float(Dtype::Float32) => f32::NAN.to_le_bytes().repeat(count),
            Self::Float(Dtype::Float64) => f64::NAN.to_le_bytes().repeat(count),
            Self::Bytes(_) | Self::Text(_) => vec![0; count * self.size()],
        }
    }
}
