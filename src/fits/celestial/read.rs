//! A header's celestial cards become a grid.

use itertools::Itertools;

use super::{keys::Key, linear};
use crate::fits::{Header, units};
use crate::sky::{Grid, Wcs};
use crate::{Error, Result};

/// No real WCS holds a larger number, and products of smaller ones stay finite.
const LARGEST: f64 = 1e30;

/// `axes` are the 1-based FITS numbers of the `[l, m]` axes, and `shape` their lengths.
pub fn read_grid(header: &Header, axes: [usize; 2], shape: [usize; 2]) -> Result<Grid> {
    let mut wcs = Wcs::default();
    let mut unsupported = Header::default();
    let mut units = [1.0; 2];
    for (at, axis) in axes.into_iter().enumerate() {
        let text = |stem: &str| header.try_text(&format!("{stem}{axis}"));
        let number = |stem: &str| header.try_float(&format!("{stem}{axis}"));
        let unit = text("CUNIT")?.unwrap_or_default();
        match units::factor(&unit, units::ANGLE) {
            _ if unit.is_empty() => {}
            Some(degrees) => units[at] = degrees,
            None => unsupported.set_text(&format!("CUNIT{}", at + 1), &unit),
        }
        wcs.ctype[at] = text("CTYPE")?.unwrap_or_default().to_ascii_uppercase();
        wcs.crval[at] = number("CRVAL")?.unwrap_or(0.0) * units[at];
        wcs.crpix[at] = number("CRPIX")?.unwrap_or(0.0);
    }
    let (cdelt, pc) = linear::read(header, axes, units)?;
    wcs.cdelt = cdelt;
    wcs.pc = Some(pc).filter(|pc| *pc != Wcs::IDENTITY);
    wcs.lonpole = header.try_float("LONPOLE")?.or(header.float("LONGPOLE"));
    wcs.latpole = header.try_float("LATPOLE")?;
    read_parameters(header, axes, &mut wcs, &mut unsupported)?;
    read_frame(header, &mut wcs)?;
    let cards = unsupported.to_text(usize::MAX).unwrap_or_default();
    wcs.unsupported = cards.lines().map(str::trim_end).join("\n");

    let numbers = [wcs.crval, wcs.crpix, cdelt, pc[0], pc[1]];
    match numbers
        .as_flattened()
        .iter()
        .find(|it| !(..=LARGEST).contains(&it.abs()))
    {
        Some(number) => Err(Error::input(format!(
            "CRVAL, CRPIX, CDELT, PC or CD: got {number:e}, expected a size below {LARGEST:e}"
        ))
        .with_help("mend the card, or leave the file out")),
        None => Ok(Grid::new(shape, wcs)),
    }
}

/// Reads the PV cards, and collects the cards whose effect is not worked out.
fn read_parameters(
    header: &Header,
    [lon, lat]: [usize; 2],
    wcs: &mut Wcs,
    unsupported: &mut Header,
) -> Result<()> {
    let code = wcs.kind(0).1;
    let native_latitude = if matches!(code, "CAR" | "AIT" | "SFL") {
        0.0
    } else {
        90.0
    };
    // In these the longitude axis's PV cards are the terms of a polynomial.
    let is_high = |key| matches!(Key::parse(key), Some(Key::Pv(axis, 5..)) if axis == lon);
    let polynomial = code == "TPV" || header.keys().any(is_high);
    for key in header.keys() {
        let Some(meaning) = Key::parse(key) else {
            continue;
        };
        let meaning = match meaning {
            Key::Projp(index) if !header.contains(&format!("PV{lat}_{index}")) => {
                Key::Pv(lat, index)
            }
            other => other,
        };
        match meaning {
            Key::Pv(axis, index) if axis == lon || axis == lat => {
                let Some(value) = header.try_float(key)? else {
                    continue;
                };
                match index {
                    _ if axis == lat => {
                        wcs.pv.resize(wcs.pv.len().max(index + 1), 0.0);
                        wcs.pv[index] = value;
                    }
                    0 | 1 if !polynomial && value == 0.0 => {}
                    2 if !polynomial && value == native_latitude => {}
                    3 if !polynomial => wcs.lonpole = Some(value),
                    4 if !polynomial => wcs.latpole = Some(value),
                    _ => unsupported.set_float(&format!("PV1_{index}"), value),
                }
            }
            // The sky position changes along another axis.
            Key::Pc(row, column) | Key::Cd(row, column)
                if [lon, lat].contains(&row) && ![lon, lat].contains(&column) =>
            {
                if let Some(value) = header.try_float(key)?.filter(|&value| value != 0.0) {
                    let row = if row == lon { 1 } else { 2 };
                    unsupported.set_float(&format!("PC{row}_{}", column.max(3)), value);
                }
            }
            Key::Plate if header.contains("AMDX1") => {
                let value = match key {
                    "PLTDECSN" => header
                        .text(key)
                        .map(|sign| if sign.starts_with('-') { -1.0 } else { 1.0 }),
                    _ => header.float(key),
                };
                wcs.plate.extend(value.map(|value| (key.to_owned(), value)));
            }
            Key::Distortion => match (header.integer(key), header.float(key)) {
                (Some(number), _) => unsupported.set_integer(key, number),
                (_, Some(number)) => unsupported.set_float(key, number),
                _ => unsupported.set_text(key, &header.text(key).unwrap_or_default()),
            },
            _ => {}
        }
    }
    while wcs.pv.pop_if(|last| *last == 0.0).is_some() {}
    Ok(())
}

/// Fills in the defaults of the FITS standard, section 8.3.
fn read_frame(header: &Header, wcs: &mut Wcs) -> Result<()> {
    let equatorial = wcs.kind(0).0 == "RA";
    if !equatorial && wcs.kind(0).0 != "ELON" {
        return Ok(());
    }
    let year = |key| {
        // Some programs write the year as text, with or without its calendar's letter.
        let text = header.text(key).unwrap_or_default();
        let year = match text.trim_start_matches(['J', 'B']).parse::<f64>() {
            Ok(year) => Some(year),
            Err(_) if text.is_empty() && header.try_text(key).is_ok() => None,
            Err(_) => header.try_float(key)?,
        };
        Ok::<_, Error>(year.filter(|year| year.is_finite() && *year > 0.0))
    };
    let equinox = match year("EQUINOX")? {
        None => year("EPOCH")?,
        given => given,
    };
    let stated = header
        .try_text("RADESYS")?
        .or_else(|| header.text("RADECSYS"));
    let stated = stated.unwrap_or_default().to_ascii_lowercase();
    let name = match (stated.as_str(), equinox) {
        ("", None) => "icrs",
        ("", Some(..1984.0)) | ("b1950", _) => "fk4",
        ("" | "j2000", _) => "fk5",
        (name, _) => name,
    };
    wcs.equinox = match name {
        "icrs" | "gappt" => None,
        "fk4" | "fk4-no-e" => equinox.or(Some(1950.0)),
        "fk5" => equinox.or(Some(2000.0)),
        _ => equinox,
    };
    wcs.radesys = Some(name.to_owned());
    Ok(())
}
