//! A codec's names: on the command line, and in the metadata of Zarr v2 and v3.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use serde_json::{Value, json};

use super::blosc::{Compressor, Shuffle};
use super::{Codec, Kind};
use crate::{Error, Result};

const FORMS: &str = "write blosc-COMPRESSOR[:LEVEL][:SHUFFLE], zstd[:LEVEL] or none, such as \
    blosc-zstd:3:bitshuffle; COMPRESSOR is lz4, lz4hc, zstd, blosclz or zlib, and SHUFFLE is \
    noshuffle, shuffle or bitshuffle";

impl Compressor {
    const ALL: [Self; 5] = [
        Self::Lz4,
        Self::Lz4Hc,
        Self::Zstd,
        Self::BloscLz,
        Self::Zlib,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Lz4 => "lz4",
            Self::Lz4Hc => "lz4hc",
            Self::Zstd => "zstd",
            Self::BloscLz => "blosclz",
            Self::Zlib => "zlib",
        }
    }
}

impl Shuffle {
    const ALL: [Self; 3] = [Self::None, Self::Byte, Self::Bit];

    fn name(self) -> &'static str {
        match self {
            Self::None => "noshuffle",
            Self::Byte => "shuffle",
            Self::Bit => "bitshuffle",
        }
    }
}

impl Codec {
    /// The `compressor` of Zarr v2.
    pub fn v2_compressor(&self) -> Value {
        match self.0 {
            Kind::Blosc(blosc) => json!({
                "id": "blosc",
                "cname": blosc.compressor.name(),
                "clevel": blosc.level,
                "shuffle": blosc.shuffle as u8,
                "blocksize": 0,
            }),
            Kind::Zstd { level } => json!({"id": "zstd", "level": level}),
            Kind::None => Value::Null,
        }
    }

    /// The `codecs` of Zarr v3, `bytes` included.
    pub fn v3_codecs(&self, item: usize) -> Value {
        let bytes = json!({"name": "bytes", "configuration": {"endian": "little"}});
        match self.0 {
            Kind::Blosc(blosc) => json!([bytes, {"name": "blosc", "configuration": {
                "cname": blosc.compressor.name(),
                "clevel": blosc.level,
                "shuffle": blosc.shuffle.name(),
                "typesize": super::blosc::type_size(item),
                "blocksize": 0,
            }}]),
            Kind::Zstd { level } => json!([bytes, {"name": "zstd", "configuration": {
                "level": level,
                "checksum": false,
            }}]),
            Kind::None => json!([bytes]),
        }
    }
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(&text.to_lowercase())
            .map_err(|fault| Error::usage(format!("codec {text:?}: {fault}")).with_help(FORMS))
    }
}

fn parse(text: &str) -> Result<Codec, String> {
    let mut fields = text.split(':').map(str::trim).peekable();
    let name = fields.next().unwrap_or_default();
    let mut level = |levels: RangeInclusive<u8>, default: u8| {
        let Some(field) = fields.next_if(|field| !field.starts_with(char::is_alphabetic)) else {
            return Ok(default);
        };
        let level = field.parse().ok().filter(|level| levels.contains(level));
        let (low, high) = levels.into_inner();
        level.ok_or(format!("got the level {field:?}, expected {low} to {high}"))
    };
    let codec = match name {
        "none" => Codec(Kind::None),
        "zstd" => Codec(Kind::Zstd {
            level: level(1..=22, 3)?,
        }),
        _ => {
            let inner = match name {
                "blosc" => Some("lz4"),
                _ => name.strip_prefix("blosc-"),
            };
            let compressor = (Compressor::ALL.into_iter())
                .find(|compressor| Some(compressor.name()) == inner)
                .ok_or(format!("there is no codec named {name:?}"))?;
            let level = level(0..=9, 5)?;
            let field = fields.next().unwrap_or(Shuffle::Byte.name());
            let shuffle = (Shuffle::ALL.into_iter())
                .find(|shuffle| shuffle.name() == field)
                .ok_or(format!("there is no shuffle named {field:?}"))?;
            Codec::blosc(compressor, level, shuffle)
        }
    };
    match fields.next() {
        Some(extra) => Err(format!("got {extra:?} after {codec}, expected nothing")),
        None => Ok(codec),
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Blosc(blosc) => {
                let (compressor, shuffle) = (blosc.compressor.name(), blosc.shuffle.name());
                write!(f, "blosc-{compressor}:{}:{shuffle}", blosc.level)
            }
            Kind::Zstd { level } => write!(f, "zstd:{level}"),
            Kind::None => f.write_str("none"),
        }
    }
}

impl TryFrom<String> for Codec {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Codec> for String {
    fn from(codec: Codec) -> Self {
        codec.to_string()
    }
}
