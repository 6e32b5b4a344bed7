//! The options that decide a plan.

use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use serde::{Deserialize, Serialize};

use crate::dataset::Format;
use crate::dataset::chunks::ChunkSpec;
use crate::dataset::codec::Codec;
use crate::sky::{Dtype, Hertz};
use crate::{Error, Result};

/// All that decides where planes go and how they are stored.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// How a new store is laid out.
    #[command(flatten)]
    pub layout: LayoutOptions,
    /// How planes are grouped into steps and channels.
    #[command(flatten)]
    pub grouping: Grouping,
    /// What may be done that is refused by default.
    #[command(flatten)]
    pub policy: Policy,
}

/// What is not set follows the store, or else the default. What is set must agree with the store.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(next_help_heading = "Layout (fixed when a store is created)")]
pub struct LayoutOptions {
    /// The side of a tile in pixels; 0 is a whole plane [default: 1024]
    #[arg(long, value_name = "N")]
    pub chunk_lm: Option<usize>,
    /// Chunk lengths or a size to aim for, such as time=32,frequency=-1,l=128,m=128 or l=16MiB,m=16MiB
    #[arg(
        long,
        value_name = "SPEC",
        conflicts_with = "chunk_lm",
        allow_hyphen_values = true
    )]
    pub chunks: Option<ChunkSpec>,
    /// blosc-{lz4,lz4hc,zstd,blosclz,zlib}:LEVEL:{noshuffle,shuffle,bitshuffle}, zstd:LEVEL or none [default: blosc-lz4:5:shuffle]
    #[arg(long)]
    pub codec: Option<Codec>,
    /// Lossy: round each plane to a power-of-two step of at most its noise divided by Q
    #[arg(long, value_name = "Q")]
    pub quantize: Option<f64>,
    /// The Zarr version [default: 2]
    #[arg(long, value_name = "VERSION")]
    pub zarr_format: Option<Format>,
    /// Pack chunks into Zarr 3 shards of this shape, or none [default with Zarr 3: a plane each]
    #[arg(long, value_name = "SPEC", num_args = 0..=1, default_missing_value = "plane")]
    pub shards: Option<Shards>,
    /// The type of SKY [default: the narrowest that loses nothing]
    #[arg(long, value_name = "TYPE")]
    pub dtype: Option<Dtype>,
    /// Leave out right_ascension and declination
    #[arg(long)]
    pub no_sky_coords: bool,
}

/// How chunks are packed into objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shards {
    /// Each chunk is an object.
    None,
    /// An object holds a plane, or as much of one as fits in 64 MiB.
    Plane,
    /// An object has about this shape, rounded up to whole chunks.
    Shape(ChunkSpec),
}

impl FromStr for Shards {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "none" => Ok(Self::None),
            "plane" => Ok(Self::Plane),
            spec => spec.parse().map(Self::Shape),
        }
    }
}

/// How planes are grouped into steps and channels.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(next_help_heading = "Grouping")]
pub struct Grouping {
    /// Subbands this close in time are one step [default: 3s, or half the cadence if that is less]
    #[arg(long, value_name = "SECONDS")]
    pub time_tolerance: Option<Seconds>,
    /// Planes this close in frequency are one channel [default: 25kHz, or half a channel if that is less]
    #[arg(long, value_name = "HZ")]
    pub frequency_tolerance: Option<Hertz>,
    /// Declare the frequency axis, so that subbands can come in any order, such as 43.246MHz,47.840MHz
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub frequencies: Vec<Hertz>,
}

/// What may be done that is refused by default.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(next_help_heading = "Appending")]
pub struct Policy {
    /// Replace the store instead of appending to it
    #[arg(long)]
    pub rebuild: bool,
    /// Add planes to steps that are already visible
    #[arg(long)]
    pub fill_gaps: bool,
    /// Append steps and frequencies out of order, which breaks label slices for readers
    #[arg(long)]
    pub allow_unsorted: bool,
    /// Resample planes that are finer or wider than the store's grid
    #[arg(long)]
    pub allow_downsample: bool,
    /// Refuse planes that are not on their step's grid instead of resampling them
    #[arg(long)]
    pub no_regrid: bool,
}

/// A length of time. Parses from a number of seconds, or with units as in `2min`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seconds(pub Duration);

impl FromStr for Seconds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let duration = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        duration.map(Self).ok_or_else(|| {
            Error::usage(format!(
                "got {text:?}, expected a time such as 2.5, 60s or 10min"
            ))
        })
    }
}
