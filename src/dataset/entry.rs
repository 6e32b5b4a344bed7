//! What the per-plane arrays hold about one plane.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Array, Axes, Cell};
use crate::sky::{Beam, Hertz, Mjd, Stokes};
use crate::{Error, Result};

/// A 64-bit hash, written as 16 hexadecimal digits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub u64);

impl Digest {
    /// XXH3 of the value as compact JSON, which no compiler or platform changes.
    pub fn of(value: &impl Serialize) -> Self {
        Self(xxh3_64(
            &serde_json::to_vec(value).expect("plain data has a JSON form"),
        ))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = std::num::ParseIntError;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// How the stored pixels differ from the file's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Changes {
    pub resampled: bool,
    pub quantized: bool,
    /// Rounded to 32-bit floats.
    pub narrowed: bool,
}

impl Changes {
    /// A word for each change that was made.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let all = [
            (self.resampled, "resampled"),
            (self.quantized, "quantised"),
            (self.narrowed, "narrowed to 32 bits"),
        ];
        all.into_iter().filter(|it| it.0).map(|it| it.1)
    }
}

/// What a run needs to recognise a plane, and to check it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// Of the pixels as stored.
    pub checksum: Digest,
    /// The identity of the plane that they came from.
    pub source: Digest,
    pub changes: Changes,
    /// Microseconds from the step's time to the plane's own.
    pub offset: i64,
    /// Of everything else that the store says about the plane: see [`Entry::seal`].
    pub seal: u32,
}

impl Record {
    /// The width of `plane_record`.
    pub const WIDTH: usize = 72;
    /// What it means when a plane does not add up to its `checksum`.
    pub const WRONG_PIXELS: &str = "the pixels do not match their checksum";

    /// Reads a cell of `plane_record`; `None` where there is no plane.
    pub fn parse(cell: &[u8]) -> Result<Option<Self>> {
        let text = text_of(cell);
        let parse = || {
            let [checksum, source, changes, offset, seal] = text.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let record = Self {
                checksum: checksum.parse().ok()?,
                source: source.parse().ok()?,
                changes: Changes {
                    resampled: changes.contains('r'),
                    quantized: changes.contains('q'),
                    narrowed: changes.contains('n'),
                },
                offset: offset.parse().ok()?,
                seal: u32::from_str_radix(seal, 16).ok()?,
            };
            (record.to_string() == text).then_some(record)
        };
        match text.is_empty() {
            true => Ok(None),
            false => parse()
                .map(Some)
                .ok_or_else(|| Error::damaged(format!("unreadable plane record {text:?}"))),
        }
    }

    fn unsealed(&self) -> String {
        let flag = |set: bool, letter: char| if set { letter } else { '-' };
        format!(
            "{} {} {}{}{} {}",
            self.checksum,
            self.source,
            flag(self.changes.resampled, 'r'),
            flag(self.changes.quantized, 'q'),
            flag(self.changes.narrowed, 'n'),
            self.offset
        )
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:08x}", self.unsealed(), self.seal)
    }
}

/// A cell of `plane_stats`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Summary {
    pub min: f64,
    pub max: f64,
    pub rms: f64,
    pub nan_count: f64,
    /// 0 for a plane that is kept exact.
    pub quantization_step: f64,
}

impl Summary {
    /// Reads a cell of `plane_stats`.
    pub fn parse(cell: &[u8]) -> Self {
        let [min, max, rms, nan_count, quantization_step] =
            bytemuck::pod_read_unaligned::<[f64; 5]>(cell);
        Self {
            min,
            max,
            rms,
            nan_count,
            quantization_step,
        }
    }
}

/// The text in a fixed-width cell.
pub fn text_of(cell: &[u8]) -> String {
    let end = cell
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1);
    String::from_utf8_lossy(&cell[..end]).into_owned()
}

/// One plane's cells in [`Array::TABLES`].
#[derive(Clone, Debug)]
pub struct Entry {
    pub beam: Option<Beam>,
    pub summary: Summary,
    pub header: String,
    pub source_file: String,
    pub record: Record,
}

impl Entry {
    /// What it means when [`Self::is_sealed`] says no.
    pub const BROKEN_SEAL: &str =
        "its time, beam, statistics, header, file name or record is not as it was written";

    /// Whether this is what was written for `cell`, in a step at `time`.
    pub fn is_sealed(&self, axes: &Axes, cell: Cell, time: Mjd) -> bool {
        let stokes = axes.polarizations[cell.polarization];
        self.seal(time, axes.frequencies[cell.frequency], stokes) == self.record.seal
    }

    /// The plane's cell in `table`, before padding.
    pub fn cell(&self, table: Array) -> Vec<u8> {
        let floats = |values: &[f64]| bytemuck::cast_slice(values).to_vec();
        let Summary {
            min,
            max,
            rms,
            nan_count,
            quantization_step,
        } = self.summary;
        match table {
            Array::Beam => floats(
                &self
                    .beam
                    .map_or([f64::NAN; 3], |beam| [beam.major, beam.minor, beam.pa]),
            ),
            Array::Stats => floats(&[min, max, rms, nan_count, quantization_step]),
            Array::Header => self.header.clone().into_bytes(),
            Array::SourceFile => self.source_file.clone().into_bytes(),
            Array::Record => self.record.to_string().into_bytes(),
            _ => unreachable!("{table:?} is not a table"),
        }
    }

    /// Reads a cell of `BEAM`.
    pub fn parse_beam(cell: &[u8]) -> Option<Beam> {
        let [major, minor, pa] = bytemuck::pod_read_unaligned::<[f64; 3]>(cell);
        (![major, minor, pa].iter().all(|value| value.is_nan())).then_some(Beam {
            major,
            minor,
            pa,
        })
    }

    /// The CRC-32C of the plane's labels, its cells in the other tables and the rest of its record.
    pub fn seal(&self, time: Mjd, frequency: Hertz, stokes: Stokes) -> u32 {
        let labels = [
            time.0.to_le_bytes().to_vec(),
            frequency.0.to_le_bytes().to_vec(),
            stokes.to_string().into_bytes(),
        ];
        let cells = Array::TABLES.map(|table| match table {
            Array::Record => self.record.unsealed().into_bytes(),
            _ => self.cell(table),
        });
        labels
            .iter()
            .chain(&cells)
            .fold(0, |crc, part| crc32c::crc32c_append(crc, part))
    }
}
