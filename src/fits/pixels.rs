//! Byte ranges become pixels.
#![allow(unused_variables, dead_code)]

use std::ops::Range;

use bytes::Bytes;

use super::{Hdu, Header};
use crate::{Result, cpu::Cpu, sky::Window, storage::File};

/// The type of one value in [`Rows`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

/// How big-endian values become physical ones: `zero + scale * value`, and NaN for `blank`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    pub sample: Sample,
    pub scale: f64,
    pub zero: f64,
    /// For integer samples only.
    pub blank: Option<i64>,
}

/// A window of one plane in FITS order: `l` runs fastest, rows are packed, values are big-endian.
#[derive(Clone, Debug)]
pub struct Rows {
    pub window: Window,
    pub encoding: Encoding,
    /// With no alignment.
    pub bytes: Bytes,
}

/// Reads the planes of one image, whatever its container. Calls may come at once and in any order.
/// Errors of `ErrorKind::Input` do not name the file.
#[derive(Debug)]
pub struct Reader(());

impl Reader {
    /// Reads the header again; a small image comes with it in the same request.
    pub async fn open(file: &File, hdu: &Hdu, cpu: &Cpu) -> Result<Self> {
        todo!()
    }
    /// The image's header, as it would be without compression.
    pub fn header(&self) -> &Header {
        todo!()
    }
    /// Pieces that together cover all `l` of the rows `m`, exactly and in order.
    pub async fn rows(&self, plane: usize, m: Range<usize>) -> Result<Vec<Rows>> {
        todo!()
    }
    /// Checks DATASUM and gzip's CRC, once, reading only what `rows` has not already seen.
    pub async fn verify(&self) -> Result<()> {
        todo!()
    }
}

impl Hdu {
    /// The most memory that `Reader::rows` needs at once for this many rows.
    pub fn memory_for(&self, rows: usize) -> usize {
        todo!()
    }
    /// The memory that an open `Reader` holds by itself.
    pub fn memory_when_open(&self) -> usize {
        todo!()
    }
}
