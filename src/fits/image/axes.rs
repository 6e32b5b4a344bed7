//! What each axis of an image measures, and the values along it.

use std::fmt;

use super::spectral;
use crate::fits::Header;
use crate::fits::axis_key::AxisKey;
use crate::fits::limits::MAX_AXES;
use crate::sky::TimeScale;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Longitude,
    Latitude,
    Spectral,
    Stokes,
    Time,
    Other,
}

impl Kind {
    fn of(ctype: &str) -> Self {
        let word = ctype.split('-').next().unwrap_or(ctype);
        match word.as_bytes() {
            b"RA" | [_, b'L', b'O', b'N'] | [_, _, b'L', b'N'] => Self::Longitude,
            b"DEC" | [_, b'L', b'A', b'T'] | [_, _, b'L', b'T'] => Self::Latitude,
            b"STOKES" => Self::Stokes,
            _ if spectral::is_spectral(ctype) => Self::Spectral,
            _ if word == "TIME" || TimeScale::named(word).is_some() => Self::Time,
            _ => Self::Other,
        }
    }
}

/// One axis of the data, or of the WCS beyond NAXIS.
#[derive(Clone, Debug)]
pub struct Axis {
    /// From 1.
    pub number: usize,
    pub length: usize,
    /// In upper case.
    pub ctype: String,
    kind: Kind,
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ctype.as_str() {
            "" => write!(f, "axis {0} (no CTYPE{0})", self.number),
            ctype => write!(f, "axis {} ({ctype})", self.number),
        }
    }
}

impl Axis {
    /// The keyword of this axis with that stem.
    pub fn key(&self, stem: &str) -> String {
        format!("{stem}{}", self.number)
    }

    /// Where on this axis a pixel lies, given its place on the axes of the data.
    pub fn index_in(&self, place: &[usize]) -> usize {
        place.get(self.number - 1).copied().unwrap_or(0)
    }

    /// CUNIT, unless it is blank.
    pub fn unit(&self, header: &Header) -> Result<Option<String>> {
        let unit = header.try_text(&self.key("CUNIT"))?;
        Ok(unit.filter(|unit| !unit.is_empty()))
    }

    /// Refuses an axis whose values depend on another, or repeat.
    pub fn line(&self, header: &Header) -> Result<Line> {
        let (mut pc, mut cd) = (None, None);
        for key in header.keys().filter(|key| key.starts_with(['P', 'C'])) {
            let Some((element, column)) = AxisKey::parse(key)
                .filter(|key| key.axis == self.number && key.alternate.is_empty())
                .and_then(|key| Some((key, key.column()?)))
            else {
                continue;
            };
            match header.try_float(key)? {
                value if column == self.number && element.stem == "PC" => pc = value,
                value if column == self.number => cd = value,
                None | Some(0.0) => {}
                Some(value) => {
                    return Err(Error::input(format!(
                        "{self} changes along axis {column}: got {key} = {value}, expected 0"
                    )));
                }
            }
        }
        let pixel = header.try_float(&self.key("CRPIX"))?.unwrap_or(0.0);
        let cdelt = match header.try_float(&self.key("CDELT")) {
            // Such as NaN: the step of one plane at the reference pixel does not matter.
            Err(_) if self.length == 1 && pixel == 1.0 => None,
            cdelt => cdelt?,
        };
        let step = match (cdelt, pc, cd) {
            (_, None, Some(step)) | (Some(step), None, None) => Some(step),
            (cdelt, Some(pc), _) => Some(cdelt.unwrap_or(1.0) * pc),
            (None, None, None) => None,
        };
        if self.length > 1 && step == Some(0.0) {
            return Err(Error::input(format!(
                "all {} planes along {self} have one label: its step is 0",
                self.length
            ))
            .with_help(format!("mend {}", self.key("CDELT"))));
        }
        Ok(Line {
            value: header.try_float(&self.key("CRVAL"))?,
            pixel,
            step,
        })
    }
}

/// The linear part of an axis, in its own unit.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// CRVAL.
    pub value: Option<f64>,
    /// CRPIX.
    pub pixel: f64,
    pub step: Option<f64>,
}

impl Line {
    /// How far the value at `index`, from 0, lies from CRVAL.
    pub fn offset(&self, index: usize) -> f64 {
        (index as f64 + 1.0 - self.pixel) * self.step.unwrap_or(1.0)
    }

    pub fn at(&self, index: usize) -> f64 {
        self.value.unwrap_or(0.0) + self.offset(index)
    }
}

/// Every axis that a header mentions.
#[derive(Debug)]
pub struct Axes {
    pub all: Vec<Axis>,
    /// NAXIS.
    in_data: usize,
}

impl Axes {
    /// `lengths` are those of the data: at least two.
    pub fn new(header: &Header, lengths: &[usize]) -> Self {
        let count = (header.keys().filter_map(AxisKey::parse))
            .filter(|key| key.alternate.is_empty() && key.axis as u64 <= MAX_AXES)
            .fold(lengths.len(), |count, key| count.max(key.axis));
        let axis = |number| {
            let mut ctype = header.text(&format!("CTYPE{number}")).unwrap_or_default();
            ctype.make_ascii_uppercase();
            Axis {
                number,
                length: lengths.get(number - 1).copied().unwrap_or(1),
                kind: Kind::of(&ctype),
                ctype,
            }
        };
        Self {
            all: (1..=count).map(axis).collect(),
            in_data: lengths.len(),
        }
    }

    fn find(&self, kind: Kind) -> Option<&Axis> {
        self.all.iter().find(|axis| axis.kind == kind)
    }

    pub fn spectral(&self) -> Option<&Axis> {
        self.find(Kind::Spectral)
    }

    pub fn stokes(&self) -> Option<&Axis> {
        self.find(Kind::Stokes)
    }

    pub fn time(&self) -> Option<&Axis> {
        self.find(Kind::Time)
    }

    /// The numbers of the `[l, m]` axes: longitude and latitude, or else the first two.
    pub fn sky(&self) -> Result<[usize; 2]> {
        if let (Some(l), Some(m)) = (self.find(Kind::Longitude), self.find(Kind::Latitude))
            && l.number.max(m.number) <= self.in_data
        {
            return Ok([l.number, m.number]);
        }
        let is_label =
            |axis: &Axis| matches!(axis.kind, Kind::Spectral | Kind::Stokes | Kind::Time);
        match &self.all[..] {
            [l, m, ..] if is_label(l) || is_label(m) => Err(Error::input(format!(
                "not an image of the sky: got {l} and {m}, expected a longitude and a latitude"
            ))
            .with_help("leave the file out, or choose another image in it with --hdu")),
            _ => Ok([1, 2]),
        }
    }

    /// Refuses planes that time, frequency and polarization cannot tell apart.
    pub fn refuse_foreign(&self, sky: [usize; 2]) -> Result<()> {
        let labels = [self.spectral(), self.stokes(), self.time()];
        let is_known = |number| {
            sky.contains(&number) || labels.iter().flatten().any(|axis| axis.number == number)
        };
        match (self.all.iter()).find(|axis| axis.length > 1 && !is_known(axis.number)) {
            Some(axis) => Err(Error::input(format!(
                "{axis} has {} planes, but a store has only time, frequency and polarization",
                axis.length
            ))
            .with_help("split the file along that axis, and make a store of each part")),
            None => Ok(()),
        }
    }
}
