//! The columns of a binary table.

use serde::{Deserialize, Serialize};

use super::Header;
use super::encoding::count;
use crate::{Error, Result};

/// The standard's limit on a table's columns.
const MAX_COLUMNS: usize = 999;

/// A column's offset in a row, and its TFORM letters: the second is that of an array's elements.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Column(u32, u8, u8);

impl Column {
    fn bytes(self, row: &[u8]) -> &[u8] {
        &row[self.0 as usize..][..width(self.1).unwrap_or(0)]
    }

    /// The value in a column of integers.
    pub fn integer(self, row: &[u8]) -> i64 {
        integer(self.bytes(row))
    }

    /// The value in a column of any numbers.
    pub fn float(self, row: &[u8]) -> f64 {
        match (self.1, unsigned(self.bytes(row))) {
            (b'E', bits) => f32::from_bits(bits as u32).into(),
            (b'D', bits) => f64::from_bits(bits),
            _ => self.integer(row) as f64,
        }
    }

    /// The length in bytes and the heap offset of an array.
    pub fn array(self, row: &[u8]) -> (u64, u64) {
        let bytes = self.bytes(row);
        let (count, offset) = bytes.split_at(bytes.len() / 2);
        let element = width(self.2).unwrap_or(1) as u64;
        (unsigned(count).saturating_mul(element), unsigned(offset))
    }
}

/// Every column's name, and the column if it holds exactly one value.
#[derive(Debug)]
pub struct Columns(Vec<(String, Option<Column>)>);

impl Columns {
    /// Refuses columns that do not fill a row exactly.
    pub fn new(header: &Header) -> Result<Self> {
        let mut columns = Vec::new();
        let mut offset = 0u64;
        for number in 1..=count(header, "TFIELDS")?.min(MAX_COLUMNS) {
            let text = |key| header.text(&format!("{key}{number}")).unwrap_or_default();
            let form = text("TFORM").to_ascii_uppercase();
            let letters = form.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let repeat: Option<u32> = match &form[..form.len() - letters.len()] {
                "" => Some(1),
                digits => digits.parse().ok(),
            };
            let letter = |index| letters.as_bytes().get(index).copied().unwrap_or(0);
            let (Some(repeat), Some(width)) = (repeat, width(letter(0))) else {
                return Err(Error::input(format!("TFORM{number} is {form:?}")));
            };
            let column = (repeat == 1).then_some(Column(offset as u32, letter(0), letter(1)));
            columns.push((text("TTYPE").to_ascii_uppercase(), column));
            offset += match letter(0) {
                b'X' => u64::from(repeat.div_ceil(8)),
                _ => u64::from(repeat) * width as u64,
            };
        }
        let row_bytes = count(header, "NAXIS1")?;
        if offset != row_bytes as u64 || offset > u32::MAX.into() {
            return Err(Error::input(format!(
                "its columns take {offset} bytes, expected NAXIS1 = {row_bytes}"
            )));
        }
        Ok(Self(columns))
    }

    /// The column called `name`, whose TFORM must be one of `letters`.
    pub fn find(&self, name: &str, letters: &[u8]) -> Result<Option<Column>> {
        match self.0.iter().find(|(own, _)| own == name) {
            Some((_, Some(column))) if letters.contains(&column.1) => Ok(Some(*column)),
            Some(_) => Err(Error::input(format!("column {name} has the wrong TFORM"))),
            None => Ok(None),
        }
    }

    /// The TUNIT of the column called `name`, unless it is blank.
    pub fn unit(&self, header: &Header, name: &str) -> Option<String> {
        let number = self.0.iter().position(|(own, _)| own == name)? + 1;
        let unit = header.text(&format!("TUNIT{number}"));
        unit.filter(|unit| !unit.is_empty())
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
