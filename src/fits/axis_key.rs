//! Keywords that carry axis numbers.

/// The stems of keywords with one axis number.
const SINGLE: [&str; 9] = [
    "CTYPE", "CUNIT", "CRVAL", "CRPIX", "CDELT", "CROTA", "CNAME", "CRDER", "CSYER",
];

/// A keyword such as `CRVAL3`, `PC01_02`, `CD001002`, `PV2_1` or `CRPIX3A`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisKey<'a> {
    pub stem: &'a str,
    /// From 1.
    pub axis: usize,
    /// A matrix element's column, or a parameter's number.
    pub second: Option<usize>,
    /// The letter of an alternate description, or nothing.
    pub alternate: &'a str,
}

impl<'a> AxisKey<'a> {
    pub fn parse(key: &'a str) -> Option<Self> {
        let (stem, rest) = key.split_at(key.find(|letter: char| letter.is_ascii_digit())?);
        let numbers = rest.trim_end_matches(|letter: char| letter.is_ascii_uppercase());
        let (axis, second) = match (stem, numbers.split_once('_')) {
            ("PC" | "CD" | "PV" | "PS", Some((axis, second))) => (axis, Some(second)),
            ("PC" | "CD", None) if numbers.len() == 6 => (&numbers[..3], Some(&numbers[3..])),
            (_, None) if SINGLE.contains(&stem) && !numbers.starts_with('0') => (numbers, None),
            _ => return None,
        };
        let parsed = Self {
            stem,
            axis: number(axis).filter(|&axis| axis > 0)?,
            second: second.map_or(Some(None), |digits| number(digits).map(Some))?,
            alternate: Some(&rest[numbers.len()..]).filter(|letters| letters.len() <= 1)?,
        };
        (parsed.column() != Some(0)).then_some(parsed)
    }

    /// The column, if this is an element of the PC or CD matrix.
    pub fn column(self) -> Option<usize> {
        self.second.filter(|_| matches!(self.stem, "PC" | "CD"))
    }

    /// The standard spelling, once each axis has the number that `new` gives it.
    pub fn renumbered(self, new: impl Fn(usize) -> usize) -> String {
        let (stem, axis, alternate) = (self.stem, new(self.axis), self.alternate);
        match self.column().map(new).or(self.second) {
            Some(second) => format!("{stem}{axis}_{second}{alternate}"),
            None => format!("{stem}{axis}{alternate}"),
        }
    }
}

/// A number in a keyword: the standard allows up to 99.
pub fn number(digits: &str) -> Option<usize> {
    let plain = digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|&number| plain && number < 100)
}
