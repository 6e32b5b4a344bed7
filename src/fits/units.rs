//! Units, as writers really spell them.

use std::collections::BTreeMap;

/// Spellings in lower case and without punctuation, and the size of each in SI units.
pub type Table = &'static [(&'static [&'static str], f64)];

pub const FREQUENCY: Table = &[
    (&["hz", "hertz", "s1"], 1.0),
    (&["khz"], 1e3),
    (&["mhz"], 1e6),
    (&["ghz"], 1e9),
    (&["thz"], 1e12),
];
pub const LENGTH: Table = &[
    (&["m", "meter", "meters", "metre", "metres"], 1.0),
    (&["cm"], 1e-2),
    (&["mm"], 1e-3),
    (&["um", "micron", "microns"], 1e-6),
    (&["nm"], 1e-9),
    (&["angstrom", "angstroms"], 1e-10),
];
pub const VELOCITY: Table = &[
    (&["ms", "ms1", "msec", "meterssec"], 1.0),
    (&["kms", "kms1", "kmsec"], 1e3),
    (&["cms", "cms1"], 1e-2),
];
pub const TIME: Table = &[
    (&["s", "sec", "second", "seconds"], 1.0),
    (&["ms"], 1e-3),
    (&["min", "minute", "minutes"], 60.0),
    (&["h", "hr", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86400.0),
    (&["a", "yr", "year", "years"], 31_557_600.0),
];
/// In degrees.
pub const ANGLE: Table = &[
    (&["deg", "degs", "degree", "degrees"], 1.0),
    (
        &["arcmin", "arcmins", "arcminute", "arcminutes"],
        1.0 / 60.0,
    ),
    (
        &["arcsec", "arcsecs", "arcsecond", "arcseconds"],
        1.0 / 3600.0,
    ),
    (&["mas"], 1.0 / 3.6e6),
    (&["rad", "radian", "radians"], 180.0 / std::f64::consts::PI),
];

/// The size of the unit `name`, if `table` has it.
pub fn factor(name: &str, table: Table) -> Option<f64> {
    let mut bare = name.to_ascii_lowercase();
    bare.retain(|letter| letter.is_ascii_alphanumeric());
    let row = table.iter().find(|(names, _)| names.contains(&&*bare));
    row.map(|&(_, factor)| factor)
}

/// Whether two BUNIT values are spellings of one unit: `JY/BEAM`, `Jy/beam` and `Jy beam-1` are,
/// but `mJy`, `Jy` and `MJy` all differ. No unit is the same only as no unit.
pub fn same_units(a: Option<&str>, b: Option<&str>) -> bool {
    let [a, b] = [a, b].map(|unit| unit.unwrap_or_default().trim());
    a == b || powers(a).is_some_and(|own| Some(own) == powers(b))
}

/// The power of each factor, or `None` for a unit with a number or a group in it.
fn powers(unit: &str) -> Option<BTreeMap<String, i64>> {
    let mut powers = BTreeMap::new();
    let mut rest = unit;
    while !rest.is_empty() {
        let gap = take(&mut rest, |letter| " .*/".contains(letter));
        let name = take(&mut rest, |letter| letter.is_ascii_alphabetic());
        if name.is_empty() {
            return rest.is_empty().then_some(powers);
        }
        let mut after = rest;
        take(&mut after, |letter| "*^({".contains(letter));
        let digits = take(&mut after, |letter| "+-0123456789".contains(letter));
        let mut power = 1;
        if !digits.is_empty() {
            power = digits.parse::<i8>().ok()?.into();
            rest = after.trim_start_matches([')', '}']);
        }
        *powers.entry(symbol(name)).or_default() += if gap.contains('/') { -power } else { power };
    }
    Some(powers)
}

/// In lower case, but for an `M` that means mega.
fn symbol(name: &str) -> String {
    match name.to_ascii_lowercase().as_str() {
        "jansky" => "jy".to_owned(),
        "kelvin" => "k".to_owned(),
        "bm" => "beam".to_owned(),
        "pix" => "pixel".to_owned(),
        lower @ ("mjy" | "mk" | "mw" | "mhz") => format!("{}{}", &name[..1], &lower[1..]),
        lower => lower.to_owned(),
    }
}

/// Cuts the letters that pass off the front of `text`.
fn take<'a>(text: &mut &'a str, passes: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|letter| !passes(letter)).unwrap_or(text.len()));
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_unit_agree_and_units_differ() {
        let units: &[&[&str]] = &[
            &[
                "JY/BEAM",
                "Jy/beam",
                "Jy beam-1",
                "beam**-1 Jy",
                "Jy.beam^{-1}",
                "Jy / beam ",
            ],
            &["mJy/beam", "mJy beam-1"],
            &["MJy/beam"],
            &["Jy", "JY", "Jansky"],
            &["Jy/pixel", "JY/PIX"],
            &["JY/BEAM.KM/S", "Jy km s-1 beam-1", "Jy/beam*km/s"],
            &["Jy/(beam km/s)"],
            &["1e-3 Jy"],
            &["K", "Kelvin"],
            &["mK"],
            &["", "  "],
        ];
        let all = || (0..units.len()).flat_map(|kind| units[kind].iter().map(move |u| (kind, *u)));
        for ((kind, a), (other, b)) in itertools::iproduct!(all(), all()) {
            assert_eq!(same_units(Some(a), Some(b)), kind == other, "{a}, {b}");
        }
        assert!(same_units(None, Some("")) && !same_units(None, Some("K")));
    }
}
