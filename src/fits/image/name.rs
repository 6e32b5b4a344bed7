//! What a file's name says about it.

use chrono::NaiveDate;
use itertools::Itertools;

use crate::sky::{Hertz, Mjd};

const SUFFIXES: [&str; 5] = ["fits", "fit", "fts", "fz", "fs"];
/// The words with which WSClean marks what is not the restored image.
const AUXILIARY: [&str; 7] = ["dirty", "psf", "model", "residual", "weights", "uv", "pb"];

/// Whether a file found in a folder looks like FITS.
pub fn has_fits_suffix(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let suffix = name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.');
    // macOS leaves a file of attributes, `._` and the name, beside each that it copies.
    suffix.is_some_and(|(_, suffix)| SUFFIXES.contains(&suffix)) && !name.starts_with("._")
}

/// What WSClean's naming says a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// A restored `-image`.
    Image,
    /// The `-image` of all channels together (`-MFS-`).
    Combined,
    /// `-dirty`, `-psf`, `-model`, `-residual` and the like.
    Auxiliary,
    /// A name that says none of these.
    Unmarked,
}

/// The last of WSClean's words in the name decides, since the rest is the user's own prefix.
pub fn product_of(name: &str) -> Product {
    let words = name.split('-').skip(1);
    let words: Vec<_> = words
        .filter_map(|word| word.split(['.', '_']).next())
        .collect();
    let is_marker = |word: &&&str| **word == "image" || AUXILIARY.contains(word);
    match (words.iter().rfind(is_marker), &words[..]) {
        (Some(&"image"), _) if words.contains(&"MFS") => Product::Combined,
        (Some(&"image"), _) => Product::Image,
        (Some(_), _) | (None, [.., "beam"] | [.., "beam", _]) => Product::Auxiliary,
        (None, _) => Product::Unmarked,
    }
}

/// The first stamp with a date and a time of day, such as `20240524_050009` or `2024-05-24T05:00:09`.
pub fn time(name: &str) -> Option<Mjd> {
    let bytes = name.as_bytes();
    (0..bytes.len())
        .filter(|&at| bytes[at].is_ascii_digit() && (at == 0 || !bytes[at - 1].is_ascii_digit()))
        .find_map(|at| stamp(&name[at..]))
}

fn stamp(mut rest: &str) -> Option<Mjd> {
    let mut fields = [0; 6];
    for (field, width) in fields.iter_mut().zip([4, 2, 2, 2, 2, 2]) {
        let digits;
        let start = rest.strip_prefix(['-', '_', ':', '.', ' ', 'T', 't']);
        (digits, rest) = start.unwrap_or(rest).split_at_checked(width)?;
        *field = is_digits(digits).then(|| digits.parse().ok())??;
    }
    if rest.starts_with(|letter: char| letter.is_ascii_digit()) {
        return None;
    }
    let word = rest.split(['-', '_', 'Z']).next().unwrap_or(rest);
    let fraction = match word.split('.').collect_vec()[..] {
        ["", digits, ..] if is_digits(digits) => format!("0.{digits}").parse().ok()?,
        _ => 0.0,
    };
    let [year, month, day, hour, minute, second] = fields;
    let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
    let moment =
        date.and_hms_nano_opt(hour, minute, second, (fraction * 1e9_f64).round() as u32)?;
    Some(Mjd::from_calendar(moment)).filter(|time| time.is_plausible())
}

/// The frequency in a name such as `41MHz` or `1p4GHz`. A range, two frequencies or a doubt give none.
pub fn frequency(name: &str) -> Option<Hertz> {
    let name = name.to_ascii_lowercase();
    let mut found = Vec::new();
    for (at, _) in name.match_indices("hz") {
        let Some(before) = name[..at].strip_suffix(['k', 'm', 'g']) else {
            continue;
        };
        let (front, number) = split_number(before.strip_suffix(['_', ' ']).unwrap_or(before));
        let Ok(value) = number.parse::<f64>() else {
            continue;
        };
        let (word, lower) = split_number(front.strip_suffix('-').unwrap_or_default());
        let is_range = lower
            .parse()
            .is_ok_and(|low: f64| value / 4.0 < low && low < value)
            && !word.ends_with(char::is_alphabetic)
            && !lower.starts_with("00");
        // In `M87.74MHz` the point may end a word.
        let label = front.rsplit(|letter: char| !letter.is_alphabetic()).next();
        let is_doubtful =
            before[front.len()..].contains('.') && !matches!(label, Some("" | "f" | "freq" | "nu"));
        if is_range || is_doubtful {
            return None;
        }
        found.push(format!("{number}{}", &name[at - 1..at + 2]).parse().ok()?);
    }
    let only = found.into_iter().all_equal_value().ok();
    only.filter(|hertz: &Hertz| hertz.0 > 0.0)
}

/// What comes before the number that ends `text`, and that number.
fn split_number(text: &str) -> (&str, String) {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let front = text.trim_end_matches(is_digit);
    let whole = front.strip_suffix(['.', 'p']).unwrap_or_default();
    let start = whole.trim_end_matches(is_digit);
    // More digits than these are a stamp or a serial number, and the point only a separator.
    match whole.len() - start.len() {
        1..=4 if front.len() < text.len() => (start, text[start.len()..].replace('p', ".")),
        _ => (front, text[front.len()..].to_owned()),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps() {
        for (name, expected) in [
            (
                "20240524_050009_41MHz_averaged_20000_iterations-I-image.fits",
                "2024-05-24T05:00:09",
            ),
            (
                "82MHz-I-Deep-Taper-Robust-0-image-20241218_033402.fits",
                "2024-12-18T03:34:02",
            ),
            ("lwa.2024-05-24T050009Z.fits", "2024-05-24T05:00:09"),
            ("é_2024-05-24T05:00:09.25.fits", "2024-05-24T05:00:09.250"),
            ("20240524_050009.41MHz.fits", "2024-05-24T05:00:09"),
            ("20240524050009.fits", "2024-05-24T05:00:09"),
            ("20240524.fits", ""),
            ("20241324_050009.fits", ""),
            ("1202405240500091.fits", ""),
            ("zen.2458101.28956.HH.fits", ""),
            ("2024é", ""),
        ] {
            let got = time(name).map(|time| time.to_string());
            assert_eq!(got.unwrap_or_default(), expected, "{name}");
        }
    }

    #[test]
    fn frequencies() {
        for (name, expected) in [
            ("20240524_050009_41MHz_averaged.fits", Some(41e6)),
            ("20240524-050009-41MHz.fits", Some(41e6)),
            ("20240524_050009.41MHz.fits", Some(41e6)),
            (
                "64MHz-Clean-Snapshot-20250120_040013-image.fits.fs",
                Some(64e6),
            ),
            ("m87_1.4GHz.fits", Some(1.4e9)),
            ("m87_1p4ghz.fits", Some(1.4e9)),
            ("t30-41_MHz.fits", Some(41e6)),
            ("41MHz/41MHz.fits", Some(41e6)),
            ("mosaic_170-231MHz.fits", None),
            ("41MHz_width_4MHz.fits", None),
            ("3C286.1420MHz.fits", None),
            ("M87.74MHz.fits", None),
            ("M87_87.74MHz.fits", Some(87.74e6)),
            ("freq87.74MHz.fits", Some(87.74e6)),
            ("0MHz.fits", None),
            ("éMHz.fits", None),
        ] {
            assert_eq!(frequency(name), expected.map(Hertz), "{name}");
        }
    }

    #[test]
    fn products() {
        use Product::*;
        for (name, expected) in [
            ("a-t0001-0003-I-image.fits", Image),
            (
                "82MHz-I-Deep-Taper-Robust-0-image-20241218_033402.fits",
                Image,
            ),
            ("sky-model-test-image.fits.fs", Image),
            ("a-MFS-I-image.fits", Combined),
            ("a-MFS-psf.fits", Auxiliary),
            ("my-image-I-dirty.fits", Auxiliary),
            ("a-residual-20241218_033402.fits", Auxiliary),
            ("a-image-pb.fits", Auxiliary),
            ("a-0001-beam-15.fits", Auxiliary),
            ("model.fits", Unmarked),
            ("a-models.fits", Unmarked),
        ] {
            assert_eq!(product_of(name), expected, "{name}");
        }
    }
}
