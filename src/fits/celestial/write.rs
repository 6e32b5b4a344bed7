//! A grid becomes celestial cards.

use itertools::iproduct;

use super::keys::Key;
use crate::fits::Header;
use crate::sky::Grid;

/// The most that `header_on_grid` adds to a header's text.
pub const HEADER_GROWTH: usize = 2000;

/// The grid as a header of two axes, NAXISn included.
pub fn wcs_header(grid: &Grid) -> Header {
    let mut header = Header::default();
    header.set_integer("NAXIS", 2);
    write(&mut header, grid);
    let unsupported = Header::from_text(&grid.wcs().unsupported);
    header.retain(|key| !unsupported.contains(key));
    header.append(&unsupported);
    header
}

/// Rewrites a header whose sky axes are 1 and 2 to describe pixels resampled onto `grid`.
/// It grows by at most [`HEADER_GROWTH`] bytes.
pub fn header_on_grid(header: &mut Header, grid: &Grid) {
    // A header cannot mix CD with PC, so the other axes change to CDELT too.
    let step_of = |key: &str| match Key::parse(key)? {
        Key::Cd(row @ 3.., column) if row == column => Some((row, header.float(key)?)),
        _ => None,
    };
    let steps: Vec<_> = header.keys().filter_map(step_of).collect();
    header.retain(|key| !is_stale(key));
    for (axis, step) in steps {
        header.set_float(&format!("CDELT{axis}"), step);
    }
    write(header, grid);
    header.add_history("fits2zarr resampled the pixels onto the grid that this header describes");
}

/// Whether a card describes the old grid or the old pixels, and [`write`] may not replace it.
fn is_stale(key: &str) -> bool {
    const PER_AXIS: [&str; 6] = ["CTYPE", "CRVAL", "CRPIX", "CDELT", "CUNIT", "CROTA"];
    const OTHERS: [&str; 10] = [
        "CROTA1", "CROTA2", "LONPOLE", "LONGPOLE", "LATPOLE", "RADECSYS", "DATAMIN", "DATAMAX",
        "DATASUM", "CHECKSUM",
    ];
    // An alternative description, such as CRPIX1A, counts the same pixels.
    let primary = key.strip_suffix(|last: char| last.is_ascii_uppercase());
    let stem = primary.and_then(|key| key.strip_suffix(['1', '2']));
    match Key::parse(primary.unwrap_or(key)) {
        Some(Key::Pc(row, column)) => row <= 2 || column <= 2,
        Some(Key::Cd(row, column)) => primary.is_none() || row <= 2 || column <= 2,
        Some(Key::Pv(axis, _)) => axis <= 2,
        Some(_) => true,
        None => OTHERS.contains(&key) || stem.is_some_and(|stem| PER_AXIS.contains(&stem)),
    }
}

fn write(header: &mut Header, grid: &Grid) {
    let wcs = grid.wcs();
    for (at, pixels) in grid.shape().into_iter().enumerate() {
        header.set_integer(&format!("NAXIS{}", at + 1), pixels as i64);
    }
    for at in 0..2 {
        let key = |stem: &str| format!("{stem}{}", at + 1);
        header.set_text(&key("CTYPE"), &wcs.ctype[at]);
        header.set_float(&key("CRVAL"), wcs.crval[at]);
        header.set_float(&key("CRPIX"), wcs.crpix[at]);
        header.set_float(&key("CDELT"), wcs.cdelt[at]);
        header.set_text(&key("CUNIT"), "deg");
    }
    for (pc, row, column) in iproduct!(wcs.pc, 0..2, 0..2) {
        header.set_float(&format!("PC{}_{}", row + 1, column + 1), pc[row][column]);
    }
    for (index, &value) in wcs
        .pv
        .iter()
        .enumerate()
        .filter(|(_, value)| **value != 0.0)
    {
        header.set_float(&format!("PV2_{index}"), value);
    }
    for (key, &value) in &wcs.plate {
        match key.as_str() {
            "PLTDECSN" => header.set_text(key, if value < 0.0 { "-" } else { "+" }),
            _ => header.set_float(key, value),
        }
    }
    if let Some(name) = &wcs.radesys {
        header.set_text("RADESYS", &name.to_ascii_uppercase());
    }
    for (key, value) in [
        ("EQUINOX", wcs.equinox),
        ("LONPOLE", wcs.lonpole),
        ("LATPOLE", wcs.latpole),
    ] {
        if let Some(value) = value {
            header.set_float(key, value);
        }
    }
}
