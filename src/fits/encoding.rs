//! How an image's values are stored.

use serde::{Deserialize, Serialize};

use super::Header;
use crate::{Error, Result};

/// The type of one stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sample {
    U8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Sample {
    /// Bytes per value.
    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(super) fn from_bitpix(bitpix: i64) -> Result<Self> {
        match bitpix {
            8 => Ok(Self::U8),
            16 => Ok(Self::I16),
            32 => Ok(Self::I32),
            64 => Ok(Self::I64),
            -32 => Ok(Self::F32),
            -64 => Ok(Self::F64),
            _ => Err(Error::input(format!(
                "bad BITPIX: got {bitpix}, expected 8, 16, 32, 64, -32 or -64"
            ))),
        }
    }
}

/// How big-endian values become physical ones: `zero + scale * value`, and NaN for `blank`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub sample: Sample,
    pub scale: f64,
    pub zero: f64,
    /// For integer samples only.
    pub blank: Option<i64>,
}

impl Encoding {
    pub(super) fn from_header(header: &Header) -> Result<Self> {
        let sample = Sample::from_bitpix(integer(header, "BITPIX")?)?;
        let scale = header.try_float("BSCALE")?.unwrap_or(1.0);
        let zero = header.try_float("BZERO")?.unwrap_or(0.0);
        if scale == 0.0 {
            return Err(Error::input("bad BSCALE: got 0, expected any other number"));
        }
        let blank = match sample.is_float() {
            true => None,
            false => header.try_integer("BLANK")?,
        };
        Ok(Self {
            sample,
            scale,
            zero,
            blank,
        })
    }
}

/// An integer card that must be there.
pub(super) fn integer(header: &Header, key: &str) -> Result<i64> {
    header
        .try_integer(key)?
        .ok_or_else(|| Error::input(format!("the header has no {key} card")))
}

/// A length or count that must be there.
pub(super) fn count(header: &Header, key: &str) -> Result<usize> {
    let value = integer(header, key)?;
    usize::try_from(value)
        .map_err(|_| Error::input(format!("bad {key}: got {value}, expected 0 or more")))
}
