//! Times from a time axis, by section 9 of the FITS standard.

use super::axes::Axis;
use super::date;
use crate::Result;
use crate::fits::{Header, units};
use crate::sky::{Mjd, TimeScale};

/// 1950. Unix and GPS seconds, if taken for MJD seconds, come out before it.
const EARLIEST: f64 = 33282.0;
/// Values within this many days of zero count from the time of observation.
const LONGEST_OFFSET: f64 = 366.0;
/// The Julian Date of MJD 0.
const JD_ZERO: f64 = 2_400_000.5;

/// The values along a time axis.
#[derive(Clone, Debug)]
pub enum Times {
    Absolute(Vec<Mjd>),
    /// Days from a moment that the axis does not name.
    Offsets(Vec<f64>),
}

/// The inner error says why a well-formed axis gives no times.
pub fn read(header: &Header, axis: &Axis) -> Result<Result<Times, String>> {
    let line = axis.line(header)?;
    if axis.ctype.ends_with("-TAB") || axis.ctype.ends_with("-LOG") {
        return Ok(Err(format!("{axis} is of a kind that is not read")));
    }
    let default_unit = header.try_text("TIMEUNIT")?.unwrap_or("s".to_owned());
    let own_unit = axis.unit(header)?.unwrap_or(default_unit.clone());
    let [Some(unit), Some(default)] =
        [&own_unit, &default_unit].map(|name| units::factor(name, units::TIME))
    else {
        return Ok(Err(format!(
            "{axis} is in {own_unit:?} and TIMEUNIT is {default_unit:?}, expected units of time"
        )));
    };
    let shift = header.try_float("TIMEOFFS")?.unwrap_or(0.0) * default;
    let days = (0..axis.length).map(|index| (line.at(index) * unit + shift) / Mjd::DAY);
    let reference = reference(header)?;
    if line.value.is_none() && (line.step.is_none() || axis.length == 1) {
        return Ok(Err(format!("{axis} has no {}", axis.key("CRVAL"))));
    }
    if reference == 0.0 && days.clone().all(|days| days.abs() < LONGEST_OFFSET) {
        return Ok(Ok(Times::Offsets(days.collect())));
    }
    let scale = match TimeScale::named(&axis.ctype).map_or_else(|| date::scale(header), Ok) {
        Ok(scale) => scale,
        Err(why) => return Ok(Err(why)),
    };
    let times: Vec<_> = days.map(|days| scale.to_utc(reference + days)).collect();
    let is_possible = |time: &Mjd| time.is_plausible() && (reference != 0.0 || time.0 >= EARLIEST);
    Ok(match times.iter().find(|time| !is_possible(time)) {
        Some(time) => Err(format!(
            "{axis} gives {time}, so its MJDREF is absent or wrong"
        )),
        None => Ok(Times::Absolute(times)),
    })
}

/// The MJD at which the axis is zero.
fn reference(header: &Header) -> Result<f64> {
    for (key, zero) in [("MJDREF", 0.0), ("JDREF", JD_ZERO)] {
        let whole = header.try_float(&format!("{key}I"))?;
        let fraction = header.try_float(&format!("{key}F"))?;
        match (whole, fraction, header.try_float(key)?) {
            (Some(whole), Some(fraction), _) => return Ok(whole - zero + fraction),
            (_, _, Some(days)) | (Some(days), _, _) => return Ok(days - zero),
            _ => {}
        }
    }
    let moment = header
        .try_text("DATEREF")?
        .and_then(|text| date::moment(&text));
    Ok(moment.map_or(0.0, |moment| Mjd::from_calendar(moment).0))
}
