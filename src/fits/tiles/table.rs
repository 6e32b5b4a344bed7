//! The binary table that says where each compressed tile lies and how it is scaled.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Fault;
use crate::fits::Header;
use crate::fits::encoding::count;
use crate::{Error, Result};

/// The standard's limit on a table's columns.
const MAX_COLUMNS: usize = 999;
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

/// A column's offset in a row, and its TFORM letters: the second is that of an array's elements.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Column(u32, u8, u8);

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
        let columns = columns(header, row_bytes)?;
        let find = |name: &str, letters: &[u8]| match columns.iter().find(|(own, _)| own == name) {
            Some((_, Some(column))) if letters.contains(&column.1) => Ok(Some(*column)),
            Some(_) => Err(bad(format!("column {name} has the wrong TFORM"))),
            None => Ok(None),
        };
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
            blank: header.try_integer("ZBLANK")?.or(header.integer("BLANK")),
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
            blank: (self.blank_column.map(|column| integer(column.bytes(row)))).or(self.blank),
        })
    }
}

impl Column {
    fn bytes(self, row: &[u8]) -> &[u8] {
        &row[self.0 as usize..][..width(self.1).unwrap_or(0)]
    }

    fn float(self, row: &[u8]) -> f64 {
        match (self.1, unsigned(self.bytes(row))) {
            (b'E', bits) => f32::from_bits(bits as u32).into(),
            (_, bits) => f64::from_bits(bits),
        }
    }

    /// The length in bytes and the heap offset of an array.
    fn array(self, row: &[u8]) -> (u64, u64) {
        let bytes = self.bytes(row);
        let (count, offset) = bytes.split_at(bytes.len() / 2);
        let element = width(self.2).unwrap_or(1) as u64;
        (unsigned(count).saturating_mul(element), unsigned(offset))
    }
}

/// A big-endian FITS integer: a single byte is unsigned.
pub fn integer(bytes: &[u8]) -> i64 {
    let first = match bytes {
        [byte] => i64::from(*byte),
        _ => i64::from(bytes[0] as i8),
    };
    (bytes[1..].iter()).fold(first, |value, &byte| value << 8 | i64::from(byte))
}

fn unsigned(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The bytes of one value of a TFORM letter.
fn width(letter: u8) -> Option<usize> {
    match letter {
        b'L' | b'B' | b'A' | b'X' => Some(1),
        b'I' => Some(2),
        b'J' | b'E' => Some(4),
        b'K' | b'D' | b'C' | b'P' => Some(8),
        b'M' | b'Q' => Some(16),
        _ => None,
    }
}

/// Every column's name, and the column if it holds exactly one value.
fn columns(header: &Header, row_bytes: usize) -> Result<Vec<(String, Option<Column>)>> {
    let mut columns = Vec::new();
    let mut offset = 0u64;
    for number in 1..=count(header, "TFIELDS")?.min(MAX_COLUMNS) {
        let text = |key| header.text(&format!("{key}{number}")).unwrap_or_default();
        let form = text("TFORM").trim().to_ascii_uppercase();
        let letters = form.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let repeat: Option<u32> = match &form[..form.len() - letters.len()] {
            "" => Some(1),
            digits => digits.parse().ok(),
        };
        let letter = |index| letters.as_bytes().get(index).copied().unwrap_or(0);
        let (Some(repeat), Some(width)) = (repeat, width(letter(0))) else {
            return Err(bad(format!("TFORM{number} is {form:?}")));
        };
        let column = (repeat == 1).then_some(Column(offset as u32, letter(0), letter(1)));
        columns.push((text("TTYPE").to_ascii_uppercase(), column));
        offset += match letter(0) {
            b'X' => u64::from(repeat.div_ceil(8)),
            _ => u64::from(repeat) * width as u64,
        };
    }
    if offset != row_bytes as u64 || offset > u32::MAX.into() {
        return Err(bad(format!(
            "its columns take {offset} bytes, expected NAXIS1 = {row_bytes}"
        )));
    }
    Ok(columns)
}

/// The error for a table that cannot be right.
pub fn bad(detail: impl std::fmt::Display) -> Error {
    Error::input(format!("bad table of compressed tiles: {detail}"))
}
