//! What a plane is labelled with: time, frequency, polarization and beam.

use std::{fmt, ops::Range, str::FromStr};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::time_scale::day_length;
use crate::{Error, Result};

/// Nanoseconds in a second.
const SECOND: i64 = 1_000_000_000;

/// UTC as a Modified Julian Date. Displays as ISO 8601; parses from that or from a number.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Mjd(pub f64);

impl Mjd {
    /// Seconds in a day.
    pub const DAY: f64 = 86400.0;
    /// The years 1900 to 2199. Anything else is a placeholder, or a count in another unit.
    const PLAUSIBLE: Range<f64> = 15020.0..124593.0;
    const ZERO: NaiveDate = NaiveDate::from_ymd_opt(1858, 11, 17).unwrap();

    /// Negative if `earlier` is later.
    pub fn seconds_since(self, earlier: Self) -> f64 {
        (self.0 - earlier.0) * Self::DAY
    }

    /// Whether an observation can have this time: the years 1900 to 2199.
    pub fn is_plausible(self) -> bool {
        Self::PLAUSIBLE.contains(&self.0)
    }

    /// From a calendar date and time of day.
    pub fn from_calendar(moment: NaiveDateTime) -> Self {
        let days = (moment.date() - Self::ZERO).num_days() as f64;
        let seconds =
            f64::from(moment.num_seconds_from_midnight()) + f64::from(moment.nanosecond()) / 1e9;
        Self(days + seconds / day_length(days))
    }

    /// The calendar date and time of day, rounded to `1 / per_second` of a second.
    pub fn to_calendar(self, per_second: u32) -> Option<NaiveDateTime> {
        let days = Some(self.0.floor()).filter(|days| days.abs() < 1e6)?;
        let length = day_length(days);
        let ticks = ((self.0 - days) * length * f64::from(per_second)).round() as i64;
        let nanoseconds = ticks * SECOND.checked_div(per_second.into())?;
        let date = Self::ZERO + TimeDelta::days(days as i64);
        if nanoseconds >= length as i64 * SECOND {
            return Some(date.succ_opt()?.into());
        }
        // To chrono, a leap second is a second half of the day's last.
        let seconds = (nanoseconds / SECOND).min(Self::DAY as i64 - 1);
        let fraction = nanoseconds - seconds * SECOND;
        let time = NaiveTime::from_num_seconds_from_midnight_opt(seconds as u32, fraction as u32);
        Some(date.and_time(time?))
    }

    /// ISO 8601, with as many decimals as it takes to read back as this time.
    pub fn to_exact_iso(self) -> String {
        let exact = [1_000, 1_000_000, 1_000_000_000]
            .into_iter()
            .filter_map(|per_second| self.to_calendar(per_second))
            .find(|&moment| Self::from_calendar(moment) == self);
        exact.map_or_else(|| self.to_string(), |moment| format!("{moment:?}"))
    }

    /// From an ISO 8601 date, with or without a time of day and a zone.
    pub fn from_iso(text: &str) -> Option<Self> {
        let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, "00:00"));
        let time = time.trim_start().trim_end_matches(['Z', 'z', '.']);
        let moment = match (date.parse::<NaiveDate>(), time.parse()) {
            (Ok(date), Ok(time)) => date.and_time(time),
            _ => DateTime::parse_from_rfc3339(text).ok()?.naive_utc(),
        };
        Some(Self::from_calendar(moment))
    }
}

impl fmt::Display for Mjd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_calendar(1000) {
            Some(moment) => f.pad(&format!("{moment:?}")),
            None => f.pad(&format!("MJD {:?}", self.0)),
        }
    }
}

impl FromStr for Mjd {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let time = text.parse().map(Self).ok().or_else(|| Self::from_iso(text));
        time.filter(|time| time.is_plausible()).ok_or_else(|| {
            Error::usage(format!(
                "got {text:?}, expected a time from 1900 to 2199, \
                 such as 2024-05-24T05:00:09 (UTC) or 60454.2084 (MJD)"
            ))
        })
    }
}

/// A frequency. Displays with a unit; parses from `43.2MHz` or a bare number of Hz.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Hertz(pub f64);

impl Hertz {
    /// Each unit and its power of ten, largest first.
    const UNITS: [(&str, i32); 5] = [("THz", 12), ("GHz", 9), ("MHz", 6), ("kHz", 3), ("Hz", 0)];
}

impl fmt::Display for Hertz {
    /// To the millihertz.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |&(_, power): &(&str, i32)| self.0.abs() >= 10f64.powi(power);
        let (unit, power) = Self::UNITS.into_iter().find(fits).unwrap_or(("Hz", 0));
        let digits = format!("{:.*}", power as usize + 3, self.0 / 10f64.powi(power));
        let digits = digits.trim_end_matches('0').trim_end_matches('.');
        f.pad(&format!("{digits} {unit}"))
    }
}

impl FromStr for Hertz {
    type Err = Error;
    /// Zero is allowed, for tolerances.
    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let (number, power) = Self::UNITS
            .iter()
            .find_map(|(unit, power)| {
                Some((lower.strip_suffix(&unit.to_ascii_lowercase())?, *power))
            })
            .unwrap_or((&lower, 0));
        // Moving the exponent rounds once; multiplying would miss 4.1MHz by a bit.
        let number = number.trim_end();
        let (digits, exponent) = number.split_once('e').unwrap_or((number, "0"));
        let exponent = exponent.parse::<i16>().ok();
        exponent
            .and_then(|exponent| {
                let shifted = format!("{digits}e{}", i32::from(exponent) + power);
                shifted.parse::<f64>().ok()
            })
            .filter(|hertz| hertz.is_finite() && hertz.is_sign_positive())
            .map(Self)
            .ok_or_else(|| {
                Error::usage(format!(
                    "got {text:?}, expected a frequency such as 43.2MHz, or a number of Hz"
                ))
            })
    }
}

/// A polarization product, in the order of the store's axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Stokes {
    I,
    Q,
    U,
    V,
    RR,
    LL,
    RL,
    LR,
    XX,
    YY,
    XY,
    YX,
}

impl Stokes {
    /// Every product, in order.
    pub const ALL: [Self; 12] = {
        use Stokes::*;
        [I, Q, U, V, RR, LL, RL, LR, XX, YY, XY, YX]
    };

    /// The value on a FITS STOKES axis: 1 to 4, then -1 to -8.
    pub fn code(self) -> i64 {
        match self as i64 {
            index @ 0..4 => index + 1,
            index => 3 - index,
        }
    }

    /// The inverse of [`Self::code`].
    pub fn from_code(code: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|stokes| stokes.code() == code)
    }
}

impl fmt::Display for Stokes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

impl FromStr for Stokes {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let named = |stokes: &Self| stokes.to_string().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(named).ok_or_else(|| {
            let all = Self::ALL.iter().join(" ");
            Error::usage(format!("got {text:?}, expected one of {all}"))
        })
    }
}

/// A restoring beam, in radians.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beam {
    /// Full width at half maximum of the long axis.
    pub major: f64,
    /// Full width at half maximum of the short axis.
    pub minor: f64,
    /// Position angle of the long axis, east of north.
    pub pa: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_back_from_its_exact_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let day = rng.choice([57753.0, 57754.0, 15020.0, 60454.0]).unwrap();
            let time = Mjd(day + rng.f64().powf(rng.choice([1.0, 1e-5]).unwrap()));
            assert_eq!(Mjd::from_iso(&time.to_exact_iso()), Some(time));
        }
    }

    #[test]
    fn a_leap_second_belongs_to_its_day() {
        let time: Mjd = "2016-12-31T23:59:60.5".parse().unwrap();
        assert_eq!(time, Mjd(57753.0 + 86400.5 / 86401.0));
        assert_eq!(time.to_string(), "2016-12-31T23:59:60.500");
        assert_eq!(Mjd(57754.0 - 1e-10).to_string(), "2017-01-01T00:00:00");
    }

    #[test]
    fn frequencies_parse_exactly_and_print_briefly() {
        assert_eq!("4.1 MHz".parse(), Ok(Hertz(4_100_000.0)));
        assert_eq!(Hertz(20_277_099.609_375).to_string(), "20.277099609 MHz");
        for bad in ["", "MHz", "-1", "nan", "inf", "4 m"] {
            assert!(bad.parse::<Hertz>().is_err(), "{bad}");
        }
    }
}
