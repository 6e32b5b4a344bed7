//! What a WCS keyword means, whichever way it is spelled.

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

fn number(digits: &str) -> Option<usize> {
    let plain = digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|&number| plain && number < 100)
}

/// `1_2`, `01_02` or `001002`.
fn pair(digits: &str) -> Option<(usize, usize)> {
    let halves = || digits.split_at_checked(3).filter(|_| digits.len() == 6);
    let (first, second) = digits.split_once('_').or_else(halves)?;
    Some((number(first)?, number(second)?))
}

impl Key {
    /// `None` for the keywords that have one spelling, and for those of no WCS.
    pub fn parse(key: &str) -> Option<Self> {
        let (stem, rest) =
            key.split_at(key.find(|c: char| c.is_ascii_digit()).unwrap_or(key.len()));
        match (stem, rest) {
            ("PC", _) => pair(rest).map(|(row, column)| Self::Pc(row, column)),
            ("CD", _) => pair(rest).map(|(row, column)| Self::Cd(row, column)),
            ("PV", _) => pair(rest).map(|(axis, index)| Self::Pv(axis, index)),
            ("PROJP", _) => number(rest).map(Self::Projp),
            ("A_" | "B_" | "AP_" | "BP_", _) => pair(rest).map(|_| Self::Distortion),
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
