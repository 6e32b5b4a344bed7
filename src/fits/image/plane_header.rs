//! The header of one plane, as the store holds it and as it is exported.

use super::axes::{Axes, Axis};
use super::{Image, Plane, beams, date, spectral};
use crate::fits::Header;
use crate::fits::axis_key::AxisKey;
use crate::sky::{Beam, Dtype, Hertz, Mjd};

/// The most cards by which a plane's header can be longer than its image's.
pub const MOST_ADDED_CARDS: usize = 32;

/// These describe the container or the stored values, not the plane.
const DROPPED: &[&str] = &[
    "SIMPLE", "XTENSION", "BITPIX", "NAXIS", "PCOUNT", "GCOUNT", "GROUPS", "EXTEND", "NEXTEND",
    "BLOCKED", "INHERIT", "BSCALE", "BZERO", "BLANK", "CHECKSUM", "DATASUM", "WCSAXES", "CASAMBM",
];
/// These would contradict a new DATE-OBS, or move a time axis away from it.
const OTHER_TIMES: &[&str] = &[
    "DATE_OBS", "MJD_OBS", "TIME-OBS", "DATE-BEG", "MJD-BEG", "DATE-AVG", "MJD-AVG", "DATE-END",
    "MJD-END", "MJDREFI", "MJDREFF", "JDREF", "JDREFI", "JDREFF", "DATEREF", "TIMEOFFS",
];

impl Image {
    /// The header of one plane as stored, from [`crate::fits::Reader::header`]: sky axes first, every
    /// other axis of length 1 and placed at this plane, its own beam, floats of `dtype`, no scaling or
    /// checksum cards. Labels that came from elsewhere are written in, so that the plane stands alone.
    pub fn plane_header(&self, header: &Header, plane: usize, dtype: Dtype) -> Header {
        let (lengths, origin) = (self.hdu.lengths(), self.hdu.origin(plane));
        let sky = self.hdu.sky.map(|axis| axis + 1);
        let axes = Axes::new(header, lengths);
        let Plane {
            time,
            frequency,
            beam,
            ..
        } = self.planes[plane];

        let mut cards = header.clone();
        let is_cube = self.planes.len() > 1;
        cards.retain(|key| {
            let is_length = key
                .strip_prefix("NAXIS")
                .is_some_and(|n| n.parse::<u16>().is_ok());
            !(DROPPED.contains(&key)
                || is_length
                || beams::channel_of(key).is_some()
                || (is_cube && matches!(key, "DATAMIN" | "DATAMAX")))
        });
        for axis in &axes.all {
            if axis.length > 1 && !sky.contains(&axis.number) {
                place(&mut cards, axis, axis.index_in(&origin));
            }
        }
        set_time(&mut cards, &axes, time);
        let count = set_frequency(&mut cards, &axes, frequency).max(axes.all.len());
        set_beam(&mut cards, beam);
        if sky != [1, 2] {
            let new = |old| match sky.iter().position(|&axis| axis == old) {
                Some(index) => index + 1,
                None => old + sky.iter().filter(|&&axis| axis > old).count(),
            };
            cards.rename(|key| Some(AxisKey::parse(key)?.renumbered(new)));
        }

        let mut front = Header::default();
        front.set_logical("SIMPLE", true);
        front.set_integer("BITPIX", dtype.bitpix());
        front.set_integer("NAXIS", lengths.len() as i64);
        for axis in 0..lengths.len() {
            let length = self.hdu.shape().get(axis).copied().unwrap_or(1);
            front.set_integer(&format!("NAXIS{}", axis + 1), length as i64);
        }
        if count > lengths.len() {
            front.set_integer("WCSAXES", count as i64);
            // With WCSAXES, fitsverify wants these even where they have their default values.
            for key in ["CRPIX1", "CRPIX2", "CRVAL1", "CRVAL2", "CTYPE1", "CTYPE2"] {
                match key {
                    _ if cards.contains(key) => {}
                    "CTYPE1" | "CTYPE2" => cards.set_text(key, ""),
                    _ => cards.set_float(key, 0.0),
                }
            }
        }
        front.append(&cards);
        front
    }
}

/// Makes the plane at `index` the first along `axis`.
fn place(cards: &mut Header, axis: &Axis, index: usize) {
    let is_shifted = |key: &&str| {
        let pixel = AxisKey::parse(key).filter(|key| key.stem == "CRPIX");
        pixel.is_some_and(|key| key.axis == axis.number && !key.alternate.is_empty())
            || (*key == "ALTRPIX" && spectral::is_spectral(&axis.ctype))
    };
    let shifted: std::collections::BTreeSet<_> =
        cards.keys().filter(is_shifted).map(str::to_owned).collect();
    for key in shifted {
        if let Some(pixel) = cards.float(&key) {
            cards.set_float(&key, pixel - index as f64);
        }
    }
    let Ok(line) = axis.line(cards) else { return };
    // Many readers take CRVAL for the plane's value, so it is moved wherever that changes nothing else.
    if spectral::is_linear(&axis.ctype) {
        cards.set_float(&axis.key("CRVAL"), line.at(index));
        cards.set_float(&axis.key("CRPIX"), 1.0);
    } else {
        cards.set_float(&axis.key("CRPIX"), line.pixel - index as f64);
    }
}

fn set_time(cards: &mut Header, axes: &Axes, time: Mjd) {
    if axes.time().is_none() && date::observed(cards) == Ok(time) {
        return;
    }
    if let Some(old) = cards.text("DATE-OBS").filter(|old| !old.is_empty()) {
        cards.add_history(&format!("fits2zarr: DATE-OBS was {old:.48}"));
    }
    cards.retain(|key| !OTHER_TIMES.contains(&key));
    cards.set_text("DATE-OBS", &time.to_exact_iso());
    cards.set_float("MJD-OBS", time.0);
    cards.set_text("TIMESYS", "UTC");
    if let Some(axis) = axes.time() {
        cards.set_text(&axis.key("CTYPE"), "TIME");
        cards.set_float(&axis.key("CRVAL"), 0.0);
        cards.set_float(&axis.key("CRPIX"), 1.0);
        cards.set_float("MJDREF", time.0);
    }
}

/// Gives the header a frequency axis if it has none that is of use, and returns that axis's number.
fn set_frequency(cards: &mut Header, axes: &Axes, frequency: Hertz) -> usize {
    let number = match axes.spectral() {
        Some(axis) if axis.length > 1 => return axis.number,
        Some(axis) => {
            if let Ok(Ok(_)) = spectral::read(cards, axis, &mut Vec::new()) {
                return axis.number;
            }
            let (ctype, value) = (&axis.ctype, cards.float(&axis.key("CRVAL")).unwrap_or(0.0));
            cards.add_history(&format!("fits2zarr: FREQ replaces {ctype:.16} = {value:?}"));
            axis.number
        }
        // wcslib fails on a plate solution beside a third axis.
        None if cards.contains("AMDX1") => {
            cards.set_float("FREQ", frequency.0);
            return 0;
        }
        None => axes.all.len() + 1,
    };
    cards.set_text(&format!("CTYPE{number}"), "FREQ");
    cards.set_text(&format!("CUNIT{number}"), "Hz");
    cards.set_float(&format!("CRVAL{number}"), frequency.0);
    cards.set_float(&format!("CRPIX{number}"), 1.0);
    // A CD matrix has zeros where it has no cards, and would be singular.
    let has_cd = (cards.keys().filter_map(AxisKey::parse)).any(|key| key.stem == "CD");
    match has_cd {
        true => cards.set_float(&format!("CD{number}_{number}"), 1.0),
        false => cards.set_float(&format!("CDELT{number}"), 1.0),
    }
    number
}

fn set_beam(cards: &mut Header, beam: Option<Beam>) {
    let radians = match beam {
        Some(_) if beams::from_cards(cards, beams::CARDS) == beam => return,
        None if beams::common(cards).is_none() => return,
        Some(beam) => [beam.major, beam.minor, beam.pa],
        None => [0.0; 3],
    };
    for (key, angle) in beams::CARDS.into_iter().zip(radians) {
        // Of the numbers that give this angle again, the one with the fewest digits.
        let degrees = angle.to_degrees();
        let exact = [degrees, degrees.next_down(), degrees.next_up()]
            .into_iter()
            .filter(|degrees| degrees.to_radians() == angle)
            .min_by_key(|degrees| format!("{degrees:e}").len());
        cards.set_float(key, exact.unwrap_or(degrees));
    }
}
