//! Finds the header and data units of a file.

mod cards;
mod scanner;
mod unit;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::scanner::Scanner;
pub(super) use self::unit::BLOCK;
use self::unit::{Kind, Unit};
use super::limits::{self, MAX_PLANE_PIXELS, MAX_PLANES, MAX_SIDE_PIXELS};
use super::stream::Stream;
use super::tiles::Tiling;
use super::{Encoding, Header};
use crate::{Error, Result};

/// A primary header no further than this before the image's is fetched in the same request.
const NEARBY: u64 = 64 << 10;

/// Where an image lies in its file. Small: a plan holds one for each file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hdu {
    pub(super) gzipped: bool,
    /// The length of the primary header's cards if the image inherits any, otherwise 0.
    primary_length: u32,
    header: Range<u64>,
    /// Without padding.
    pub(super) data: Range<u64>,
    pub(super) datasum: Option<u32>,
    pub(super) tiling: Option<Box<Tiling>>,
    lengths: Box<[usize]>,
    /// The `[l, m]` axes, from 0.
    pub(super) sky: [usize; 2],
    encoding: Encoding,
}

impl Hdu {
    fn new(unit: &Unit, primary: &[u8], gzipped: bool) -> Result<(Self, Header)> {
        let (header, inherits) = unit.image_header(primary);
        let lengths = unit::lengths(&header, "NAXIS")?;
        let encoding = Encoding::from_header(&header)?;
        let stored = unit.data.end - unit.data.start;
        let tiling = (unit.kind == Kind::CompressedImage)
            .then(|| Tiling::new(&unit.header, &lengths, encoding, stored))
            .transpose()?;
        let datasum = unit.header.text("DATASUM").and_then(|sum| sum.parse().ok());
        let hdu = Self {
            gzipped,
            primary_length: if inherits { primary.len() as u32 } else { 0 },
            header: unit.start..unit.start + unit.cards.len() as u64,
            data: unit.data.clone(),
            datasum,
            tiling: tiling.map(Box::new),
            lengths: lengths.into(),
            sky: [0, 1],
            encoding,
        };
        Ok((hdu, header))
    }

    /// Where its header starts, which tells it from the file's other images.
    pub fn position(&self) -> u64 {
        self.header.start
    }

    /// NAXISn of the image, first axis first.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// How the values are stored, after any decompression.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// Names the `[l, m]` axes, from 1. Planes are counted along the others, first axis fastest.
    pub fn with_sky_axes(mut self, axes: [usize; 2]) -> Result<Self> {
        let (count, [l, m]) = (self.lengths.len(), axes);
        if l == m || axes.iter().any(|axis| !(1..=count).contains(axis)) {
            return Err(Error::input(format!(
                "bad sky axes: got {l} and {m}, expected two of the image's {count} axes"
            )));
        }
        self.sky = [l - 1, m - 1];
        let [l, m] = self.shape();
        limits::check(l.max(m) as u64, MAX_SIDE_PIXELS, "pixels along a sky axis")?;
        limits::check(
            limits::product([l, m]),
            MAX_PLANE_PIXELS,
            "pixels in a plane",
        )?;
        limits::check(self.planes(), MAX_PLANES, "planes")?;
        Ok(self)
    }

    /// Leaves DATASUM unchecked.
    #[must_use]
    pub fn ignoring_checksum(mut self) -> Self {
        self.datasum = None;
        self
    }

    /// The `[l, m]` pixels of a plane.
    pub(super) fn shape(&self) -> [usize; 2] {
        self.sky.map(|axis| self.lengths[axis])
    }

    /// The bytes of this many whole rows.
    pub(super) fn band_bytes(&self, rows: usize) -> usize {
        rows * self.shape()[0] * self.encoding().sample.size()
    }

    pub(super) fn planes(&self) -> u64 {
        limits::product(self.other_axes().map(|axis| self.lengths[axis]))
    }

    /// The axes along which planes are counted.
    pub(super) fn other_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.lengths.len()).filter(|axis| !self.sky.contains(axis))
    }

    /// The place on every axis of the first pixel of `plane`.
    pub(super) fn origin(&self, mut plane: usize) -> Vec<usize> {
        let mut origin = vec![0; self.lengths.len()];
        for axis in self.other_axes() {
            origin[axis] = plane % self.lengths[axis];
            plane /= self.lengths[axis];
        }
        origin
    }

    /// The bytes of the headers that `read_header` reads.
    pub(super) fn header_length(&self) -> usize {
        (self.data.start - self.header.start) as usize + self.primary_length as usize
    }

    /// The image's header. The same request leaves the first `ahead` bytes of data held in `stream`.
    pub(super) async fn read_header(&self, stream: &mut Stream, ahead: u64) -> Result<Header> {
        let from_primary = self.primary_length > 0 && self.header.start <= NEARBY;
        let start = if from_primary { 0 } else { self.header.start };
        stream.hold(start..self.data.start + ahead).await?;
        let primary = stream.read_exact(0..self.primary_length.into()).await?;
        let cards = stream.read_exact(self.header.clone()).await?;
        Ok(Unit::parse(self.header.start, cards)?
            .image_header(&primary)
            .0)
    }
}
