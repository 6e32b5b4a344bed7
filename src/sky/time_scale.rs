//! Time scales, and the leap seconds that set them apart from UTC.

use chrono::{NaiveDateTime, NaiveTime};

use super::Mjd;

/// The MJD of each day that followed a leap second, from the IERS's Bulletin C.
const AFTER_LEAP: [f64; 27] = [
    41499.0, 41683.0, 42048.0, 42413.0, 42778.0, 43144.0, 43509.0, 43874.0, 44239.0, 44786.0,
    45151.0, 45516.0, 46247.0, 47161.0, 47892.0, 48257.0, 48804.0, 49169.0, 49534.0, 50083.0,
    50630.0, 51179.0, 53736.0, 54832.0, 56109.0, 57204.0, 57754.0,
];
/// TT - TAI, in seconds.
const TT: f64 = 32.184;
/// When TT, TCG and TCB agreed, as an MJD.
const COMMON_EPOCH: f64 = 43_144.000_372_5;

/// TAI - UTC during a UTC day, in seconds. Days before 1972 get that year's value.
fn leap_seconds(day: f64) -> f64 {
    10.0 + AFTER_LEAP.partition_point(|&after| after <= day) as f64
}

/// The seconds of a UTC day. An MJD's fraction is a fraction of these, as in SOFA and astropy.
pub(super) fn day_length(day: f64) -> f64 {
    Mjd::DAY + leap_seconds(day + 1.0) - leap_seconds(day)
}

/// A scale that can be turned into UTC without tables of the Earth's rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeScale {
    /// UTC, and UT1, which is kept within 0.9 s of it.
    Utc,
    /// International Atomic Time.
    Tai,
    /// The time of the Global Positioning System.
    Gps,
    /// Terrestrial Time.
    Tt,
    /// Geocentric Coordinate Time.
    Tcg,
    /// Barycentric Dynamical Time.
    Tdb,
    /// Barycentric Coordinate Time.
    Tcb,
}

impl TimeScale {
    /// From a value of TIMESYS, which may name a realisation too, as `TT(TAI)` does.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.split('(').next()?.trim().to_ascii_uppercase();
        Some(match name.as_str() {
            "UTC" | "UT" | "UT1" | "GMT" => Self::Utc,
            "TAI" | "IAT" => Self::Tai,
            "GPS" => Self::Gps,
            "TT" | "TDT" | "ET" => Self::Tt,
            "TCG" => Self::Tcg,
            "TDB" => Self::Tdb,
            "TCB" => Self::Tcb,
            _ => return None,
        })
    }

    /// The UTC of an MJD on this scale.
    pub fn to_utc(self, mjd: f64) -> Mjd {
        // The two largest terms of TDB - TT, which leave 40 microseconds.
        let anomaly = (357.53 + 0.985_600_28 * (mjd - 51544.5)).to_radians();
        let tdb = || TT + 0.001_657 * anomaly.sin() + 0.000_014 * (2.0 * anomaly).sin();
        let elapsed = (mjd - COMMON_EPOCH) * Mjd::DAY;
        let ahead_of_tai = match self {
            Self::Utc => return Mjd(mjd),
            Self::Tai => 0.0,
            Self::Gps => -19.0,
            Self::Tt => TT,
            Self::Tcg => TT + 6.969_290_134e-10 * elapsed,
            Self::Tdb => tdb(),
            Self::Tcb => tdb() + 1.550_519_768e-8 * elapsed + 6.55e-5,
        };
        let tai = mjd - ahead_of_tai / Mjd::DAY;
        let seconds_into = |day: f64| (tai - day) * Mjd::DAY - leap_seconds(day);
        let day = tai.floor() - f64::from(seconds_into(tai.floor()) < 0.0);
        Mjd(day + seconds_into(day) / day_length(day))
    }

    /// The UTC of a date and time of day on this scale.
    pub fn moment_to_utc(self, moment: NaiveDateTime) -> Mjd {
        if self == Self::Utc {
            return Mjd::from_calendar(moment);
        }
        let day = Mjd::from_calendar(moment.date().into()).0;
        self.to_utc(day + (moment.time() - NaiveTime::MIN).as_seconds_f64() / Mjd::DAY)
    }
}
