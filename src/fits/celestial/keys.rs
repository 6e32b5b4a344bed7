//! What a WCS keyword means, whichever way it is spelled.

use crate::fits::axis_key::{AxisKey, number};

/// A keyword of the primary WCS. Axes have their FITS numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// Row and column.
    Pc(usize, usize),
    /// Row and column.
    Cd(usize, usize),
    /// Axis and index.
    Pv(usize, usize),
    /// PROJPn, the old name of the latitude axis's PV.
    Projp(usize),
    /// Part of a photographic plate's solution.
    Plate,
    /// Part of a distortion: SIP or a look-up table.
    Distortion,
}

impl Key {
    /// `None` for the keywords that have one spelling, and for those of no WCS.
    pub fn parse(key: &str) -> Option<Self> {
        let (stem, rest) =
            key.split_at(key.find(|c: char| c.is_ascii_digit()).unwrap_or(key.len()));
        match (stem, rest) {
            ("PC" | "CD" | "PV", _) => {
                let key = AxisKey::parse(key).filter(|key| key.alternate.is_empty())?;
                let meaning = match stem {
                    "PC" => Self::Pc,
                    "CD" => Self::Cd,
                    _ => Self::Pv,
                };
                Some(meaning(key.axis, key.second?))
            }
            ("PROJP", _) => number(rest).map(Self::Projp),
            ("A_" | "B_" | "AP_" | "BP_", _) => {
                let (first, second) = rest.split_once('_')?;
                number(first).and(number(second)).map(|_| Self::Distortion)
            }
            ("AMDX" | "AMDY" | "CNPIX" | "PPO", _) => number(rest).map(|_| Self::Plate),
            ("PLTRAH" | "PLTRAM" | "PLTRAS" | "XPIXELSZ" | "YPIXELSZ", "")
            | ("PLTDECSN" | "PLTDECD" | "PLTDECM" | "PLTDECS", "") => Some(Self::Plate),
            ("CPDIS" | "CQDIS", _) => number(rest).map(|_| Self::Distortion),
            ("A_ORDER" | "B_ORDER" | "AP_ORDER" | "BP_ORDER", "")
            | ("D", "2IMDIS1" | "2IMDIS2") => Some(Self::Distortion),
            _ => None,
        }
    }
}
