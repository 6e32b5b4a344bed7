//! The time of an observation, from the cards that date it.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use crate::fits::Header;
use crate::sky::{Mjd, TimeScale};

/// Each card that holds a date, with the one that holds the same moment as a number. The best come first.
const DATES: [(&str, &str); 4] = [
    ("DATE-OBS", "MJD-OBS"),
    ("DATE_OBS", "MJD_OBS"),
    ("DATE-BEG", "MJD-BEG"),
    ("DATE-AVG", "MJD-AVG"),
];

/// The scale of the header's times, or why it is of no use.
pub fn scale(header: &Header) -> Result<TimeScale, String> {
    match header.text("TIMESYS").filter(|name| !name.is_empty()) {
        None => Ok(TimeScale::Utc),
        Some(name) => TimeScale::named(&name)
            .ok_or_else(|| format!("TIMESYS is {name:?}, which cannot be turned into UTC")),
    }
}

/// The time of observation, or why the header gives none.
pub fn observed(header: &Header) -> Result<Mjd, String> {
    let mut midnight = None;
    for (date_key, number_key) in DATES {
        let scale = || scale(header);
        let date = header.text(date_key).and_then(|text| parse(&text));
        if let Some((day, time)) = date.filter(|&(day, _)| start_of(day).is_plausible()) {
            match time.or_else(|| clock(&header.text("TIME-OBS")?)) {
                Some(time) => return Ok(scale()?.moment_to_utc(day.and_time(time))),
                None => midnight = midnight.or(Some(day)),
            }
        }
        // A number that contradicts the date is a leftover from another file.
        if let Some(number) = header.float(number_key)
            && Mjd(number).is_plausible()
            && midnight.is_none_or(|day| (-1.0..2.0).contains(&(number - start_of(day).0)))
        {
            return Ok(scale()?.to_utc(number));
        }
    }
    match (midnight, header.text("DATE-OBS")) {
        (Some(day), _) => match header.text("TIME-OBS").filter(|text| !text.is_empty()) {
            Some(text) => Err(format!("TIME-OBS is {text:?}, which is no time of day")),
            None => Ok(scale(header)?.moment_to_utc(day.into())),
        },
        (None, Some(text)) if !text.is_empty() => Err(format!(
            "DATE-OBS is {text:?}, which is no date from 1900 to 2199"
        )),
        _ => Err("it has no DATE-OBS or MJD-OBS".to_owned()),
    }
}

fn start_of(day: NaiveDate) -> Mjd {
    Mjd::from_calendar(day.into())
}

/// A date in any form that FITS files have used, and its time of day if it has one.
pub fn parse(text: &str) -> Option<(NaiveDate, Option<NaiveTime>)> {
    let (date, time) = (text.split_once(['T', 't', ' ', '_']))
        // CASA's form is 2021/03/04/05:06:07.
        .or_else(|| text.rsplit_once(['/', '-']).filter(|_| text.contains(':')))
        .unwrap_or((text, ""));
    let parts: Vec<_> = date.split(['-', '/']).collect();
    let (year, month, day) = match parts[..] {
        [all] if all.len() == 8 => (all[..4].parse().ok()?, &all[4..6], &all[6..]),
        [year, month, day] if year.len() == 4 => (year.parse().ok()?, month, day),
        // Until 1999 the standard had DD/MM/YY, for the years from 1900.
        [day, month, year] if date.contains('/') => match (year.len(), year.parse::<u16>().ok()?) {
            (4, year) => (year, month, day),
            (2 | 3, year) => (1900 + year, month, day),
            _ => return None,
        },
        _ => return None,
    };
    let date = NaiveDate::from_ymd_opt(year.into(), month.parse().ok()?, day.parse().ok()?)?;
    match (time.trim(), clock(time)) {
        ("", _) => Some((date, None)),
        (_, Some(time)) => Some((date, Some(time))),
        _ => {
            let zoned = chrono::DateTime::parse_from_rfc3339(text).ok()?.naive_utc();
            Some((zoned.date(), Some(zoned.time())))
        }
    }
}

/// A date as a moment: its midnight if it has no time of day.
pub fn moment(text: &str) -> Option<NaiveDateTime> {
    parse(text).map(|(day, time)| day.and_time(time.unwrap_or_default()))
}

fn clock(text: &str) -> Option<NaiveTime> {
    let text = text.trim().trim_end_matches(['Z', 'z', '.']);
    let compact = || NaiveTime::parse_from_str(text, "%H%M%S%.f").ok();
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    (text.parse().ok()).or_else(|| compact().filter(|_| digits == 6))
}
