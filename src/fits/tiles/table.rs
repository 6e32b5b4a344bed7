//! The binary table that says where each compressed tile lies and how it is scaled.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Fault;
use crate::fits::Header;
use crate::fits::columns::{Column, Columns};
use crate::fits::encoding::count;
use crate::{Error, Result};

/// Quantising keeps the integers up to this one free to stand for NaN.
const NULL_VALUE: i64 = -2_147_483_647;

/// No codec needs more for a pixel, or for what surrounds the pixels of a tile.
const MOST_PIXEL_BYTES: u64 = 10;
const MOST_FRAMING_BYTES: u64 = 1024;

/// Which column holds a tile's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Coded as ZCMPTYPE says.
    Compressed,
    /// The pixels themselves, gzipped, where they could not be quantised.
    Gzipped,
    /// The pixels themselves.
    Raw,
}

/// One row of the table.
#[derive(Clone, Debug)]
pub struct Entry {
    pub storage: Storage,
    /// In the data unit.
    pub range: Range<u64>,
    pub scale: f64,
    pub zero: f64,
    pub blank: Option<i64>,
}

/// The layout of the table, and the keywords that stand in for absent columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    row_bytes: usize,
    pub rows: usize,
    heap: Range<u64>,
    /// In the order of [`Storage`].
    tiles: [Option<Column>; 3],
    scale_column: Option<Column>,
    zero_column: Option<Column>,
    blank_column: Option<Column>,
    scale: Option<f64>,
    zero: Option<f64>,
    blank: Option<i64>,
}

impl Table {
    /// From the header of a unit with `stored` bytes of data.
    pub fn new(header: &Header, stored: u64) -> Result<Self> {
        let (row_bytes, rows) = (count(header, "NAXIS1")?, count(header, "NAXIS2")?);
        let length = (row_bytes as u64).saturating_mul(rows as u64);
        let heap_start = header.try_integer("THEAP")?.map_or(length, |at| at as u64);
        if !(length..=stored).contains(&heap_start) {
            return Err(bad(format!(
                "its heap starts at {heap_start}, expected {length} to {stored}"
            )));
        }
        let columns = Columns::new(header).map_err(|error| bad(error.message()))?;
        let find =
            |name, letters| (columns.find(name, letters)).map_err(|error| bad(error.message()));
        // MIRIAD gives floats a BLANK of -1, which is an ordinary value once they are quantised.
        let is_float = header.integer("ZBITPIX").is_some_and(|bits| bits < 0);
        let inherited = (header.integer("BLANK")).filter(|&blank| !is_float || blank <= NULL_VALUE);
        let table = Self {
            row_bytes,
            rows,
            heap: heap_start..stored,
            tiles: [
                find("COMPRESSED_DATA", b"PQ")?,
                find("GZIP_COMPRESSED_DATA", b"PQ")?,
                find("UNCOMPRESSED_DATA", b"PQ")?,
            ],
            scale_column: find("ZSCALE", b"ED")?,
            zero_column: find("ZZERO", b"ED")?,
            blank_column: find("ZBLANK", b"IJK")?,
            scale: header.try_float("ZSCALE")?,
            zero: header.try_float("ZZERO")?,
            blank: header.try_integer("ZBLANK")?.or(inherited),
        };
        if table.tiles[0].is_none() {
            return Err(bad("it has no COMPRESSED_DATA column"));
        }
        Ok(table)
    }

    /// The bytes of all rows.
    pub fn length(&self) -> u64 {
        (self.rows * self.row_bytes) as u64
    }

    /// Where the row of `tile` lies in the data unit.
    pub fn row(&self, tile: usize) -> Range<u64> {
        (tile * self.row_bytes) as u64..((tile + 1) * self.row_bytes) as u64
    }

    /// Whether tiles have a scale.
    pub fn is_scaled(&self) -> bool {
        self.scale_column.is_some() || self.scale.is_some()
    }

    /// Whether any tile's scale and zero may change its integers.
    pub fn changes_values(&self) -> bool {
        self.scale_column.or(self.zero_column).is_some()
            || (self.scale.unwrap_or(1.0), self.zero.unwrap_or(0.0)) != (1.0, 0.0)
    }

    /// Reads the row of a tile of `pixels`, or says what is wrong with it.
    pub fn entry(&self, row: &[u8], pixels: usize) -> Result<Entry, Fault> {
        let (storage, (length, offset)) = [Storage::Compressed, Storage::Gzipped, Storage::Raw]
            .into_iter()
            .zip(self.tiles)
            .filter_map(|(storage, column)| Some((storage, column?.array(row))))
            .find(|(_, (length, _))| *length > 0)
            .ok_or("it is empty")?;
        let start = self.heap.start.saturating_add(offset);
        let range = start..start.saturating_add(length);
        if range.end > self.heap.end {
            return Err("it lies outside the heap");
        }
        if length > pixels as u64 * MOST_PIXEL_BYTES + MOST_FRAMING_BYTES {
            return Err("it is far longer than its pixels");
        }
        let float = |column: Option<Column>| column.map(|column| column.float(row));
        Ok(Entry {
            storage,
            range,
            scale: float(self.scale_column).or(self.scale).unwrap_or(1.0),
            zero: float(self.zero_column).or(self.zero).unwrap_or(0.0),
            blank: (self.blank_column.map(|column| column.integer(row))).or(self.blank),
        })
    }
}

/// The error for a table that cannot be right.
pub fn bad(detail: impl std::fmt::Display) -> Error {
    Error::input(format!("bad table of compressed tiles: {detail}"))
}
