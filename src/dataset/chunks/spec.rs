//! The spelling of a chunk specification.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The key for all the dimensions that are not named.
const OTHERS: &str = "...";
const EXAMPLES: &str = "write, for example, 200MB, time=100 or time=-1,...=100MB";
/// Ascending. The last letter may be left out.
const UNITS: [(&str, u64); 11] = [
    ("B", 1),
    ("kB", 1000),
    ("KiB", 1 << 10),
    ("MB", 1000u64.pow(2)),
    ("MiB", 1 << 20),
    ("GB", 1000u64.pow(3)),
    ("GiB", 1 << 30),
    ("TB", 1000u64.pow(4)),
    ("TiB", 1 << 40),
    ("PB", 1000u64.pow(5)),
    ("PiB", 1 << 50),
];

/// What a specification asks of one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All of it, written `-1`.
    Whole,
    /// This many elements.
    Length(usize),
    /// Whatever makes a chunk about this large.
    Bytes(u64),
}

impl Extent {
    /// A positive length, or -1 for the whole dimension.
    pub fn from_integer(length: i64) -> Result<Self> {
        match usize::try_from(length) {
            Ok(length @ 1..) => Ok(Self::Length(length)),
            _ if length == -1 => Ok(Self::Whole),
            _ => Err(Error::usage(format!(
                "got a chunk length of {length}, expected 1 or more, or -1 for the whole dimension"
            ))),
        }
    }

    /// A size such as `100MB` or `1.5 GiB`. A number with no unit is bytes too.
    pub fn from_size(text: &str) -> Result<Self> {
        let compact = text.to_lowercase().replace(char::is_whitespace, "");
        if compact == "auto" {
            return Err(Error::usage("chunks cannot be \"auto\"")
                .with_help("give the size to aim for, such as 100MB"));
        }
        let number = compact.trim_end_matches(char::is_alphabetic);
        let unit = &compact[number.len()..];
        let unit = format!("{}b", unit.strip_suffix('b').unwrap_or(unit));
        let unit = UNITS.iter().find(|u| u.0.eq_ignore_ascii_case(&unit));
        match (number.parse::<f64>(), unit) {
            (Ok(number), Some(&(_, unit))) if number * unit as f64 >= 1.0 => {
                Ok(Self::Bytes((number * unit as f64) as u64))
            }
            _ => Err(Error::usage(format!(
                "got the chunk size {text:?}, expected a whole number or a positive size such as 100MB or 16MiB"
            ))),
        }
    }
}

/// As on the command line, where a bare number is a length.
impl FromStr for Extent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        match text.parse() {
            Ok(length) => Self::from_integer(length),
            Err(_) if text.ends_with(char::is_alphabetic) => Self::from_size(text),
            Err(_) => Err(Error::usage(format!(
                "got the chunk length {text:?}, expected a whole number or a size with a unit"
            ))
            .with_help(EXAMPLES)),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Whole => f.write_str("-1"),
            Self::Length(length) => write!(f, "{length}"),
            Self::Bytes(bytes) => {
                let exact = UNITS.iter().rfind(|unit| bytes.is_multiple_of(unit.1));
                let (name, unit) = exact.unwrap_or(&UNITS[0]);
                write!(f, "{}{name}", bytes / unit)
            }
        }
    }
}

/// Such as `time=-1,...=100MB`; a string in JSON too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ChunkSpec(Vec<(String, Extent)>);

impl ChunkSpec {
    /// From dimensions and their extents. The key `...` stands for all the others.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (String, Extent)>) -> Result<Self> {
        let spec = Self(pairs.into_iter().collect());
        if let Some(key) = spec.0.iter().map(|(key, _)| key).duplicates().next() {
            return Err(Error::usage(format!("chunks are given twice for {key:?}")));
        }
        spec.bytes()?;
        Ok(spec)
    }

    /// What `dimension` gets by its own name.
    pub fn named(&self, dimension: &str) -> Option<Extent> {
        let pair = self.0.iter().find(|(key, _)| key == dimension);
        pair.map(|&(_, extent)| extent)
    }

    /// What `dimension` gets by name, by `...` or by a bare value.
    pub fn get(&self, dimension: &str) -> Option<Extent> {
        self.named(dimension).or_else(|| self.named(OTHERS))
    }

    /// Names `dimension`, replacing what it had.
    pub fn set(&mut self, dimension: &str, extent: Extent) {
        match self.0.iter_mut().find(|(key, _)| key == dimension) {
            Some(pair) => pair.1 = extent,
            None => self.0.push((dimension.to_owned(), extent)),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        let keys = self.0.iter().map(|(key, _)| key);
        keys.filter(|key| *key != OTHERS)
    }

    /// The one byte size to aim for, if any.
    pub(super) fn bytes(&self) -> Result<Option<u64>> {
        let sizes = self.0.iter().filter_map(|pair| match pair.1 {
            Extent::Bytes(bytes) => Some(bytes),
            _ => None,
        });
        sizes.dedup().at_most_one().map_err(|sizes| {
            let sizes = sizes.map(Extent::Bytes).join(" and ");
            Error::usage(format!("got the chunk sizes {sizes}, expected only one"))
                .with_help("a size is that of the whole chunk, so give every dimension the same")
        })
    }
}

impl FromStr for ChunkSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let pair = |part: &str| match part.split_once('=') {
            Some((key, value)) => Ok((key.trim().to_owned(), value.parse()?)),
            None if part == text => Ok((OTHERS.to_owned(), part.parse()?)),
            None => Err(Error::usage(format!(
                "got {part:?} in the chunks {text:?}, expected DIMENSION=VALUE"
            ))
            .with_help(EXAMPLES)),
        };
        if text.is_empty() {
            return Ok(Self::default());
        }
        Self::from_pairs(text.split(',').map(pair).collect::<Result<Vec<_>>>()?)
    }
}

impl fmt::Display for ChunkSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [(key, extent)] if key == OTHERS => extent.fmt(f),
            pairs => {
                let pairs = pairs.iter().map(|(key, extent)| format!("{key}={extent}"));
                pairs.format(",").fmt(f)
            }
        }
    }
}

impl TryFrom<String> for ChunkSpec {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<ChunkSpec> for String {
    fn from(spec: ChunkSpec) -> Self {
        spec.to_string()
    }
}
