//! CASA's `BEAMS` table: one beam for each channel and polarization.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::beams::{self, Beams};
use crate::fits::columns::{Column, Columns};
use crate::fits::encoding::count;
use crate::fits::{Header, units};
use crate::{Error, Result};

/// The TFORM letters of numbers.
const NUMBERS: &[u8] = b"BIJKED";

pub fn read(header: &Header, data: &[u8]) -> Result<Beams> {
    rows(header, data).map_err(|error| error.about("bad BEAMS table"))
}

fn rows(header: &Header, data: &[u8]) -> Result<Beams> {
    let columns = Columns::new(header)?;
    let angle = |name, default_unit: &str| {
        let missing = || Error::input(format!("it has no {name} column"));
        let column = columns.find(name, NUMBERS)?.ok_or_else(missing)?;
        let unit = columns
            .unit(header, name)
            .unwrap_or(default_unit.to_owned());
        let degrees = units::factor(&unit, units::ANGLE)
            .ok_or_else(|| Error::input(format!("{name} is in {unit:?}, expected an angle")))?;
        Ok((column, degrees))
    };
    let angles = [
        angle("BMAJ", "arcsec")?,
        angle("BMIN", "arcsec")?,
        angle("BPA", "deg")?,
    ];
    let (channel, polarization) = (
        columns.find("CHAN", NUMBERS)?,
        columns.find("POL", NUMBERS)?,
    );

    let mut beams = BTreeMap::new();
    let mut extent = ["NCHAN", "NPOL"].map(|key| count(header, key).unwrap_or(1).max(1));
    let rows = (data.chunks_exact(count(header, "NAXIS1")?)).take(count(header, "NAXIS2")?);
    let value = |column: Option<Column>, row| column.map_or(0.0, |column| column.float(row));
    // Early versions of spectral-cube wrote a CHAN of 0 in every row.
    let mut places = (rows.clone()).map(|row| [channel, polarization].map(|it| value(it, row)));
    let is_numbered = rows.len() == 1 || !places.all_equal();
    let channel = channel.filter(|_| is_numbered);
    for (index, row) in rows.enumerate() {
        let place = [
            channel.map_or(index as f64, |column| column.float(row)),
            value(polarization, row),
        ];
        if !place.iter().all(|at| (0.0..u32::MAX.into()).contains(at)) {
            return Err(Error::input(format!(
                "row {index} has CHAN and POL {place:?}"
            )));
        }
        let place = place.map(|at| at as usize);
        extent = [0, 1].map(|axis| extent[axis].max(place[axis] + 1));
        let degrees = angles.map(|(column, degrees)| column.float(row) * degrees);
        let beam = beams::from_degrees(degrees);
        if beams.insert(place, beam).is_some_and(|other| other != beam) {
            return Err(Error::input(format!(
                "two rows have CHAN and POL {place:?}"
            )));
        }
    }
    Ok(Beams { extent, beams })
}
