//! Where each label comes from: the header, then the file's name, then the options.

use super::axes::{Axes, Axis};
use super::spectral::{self, Channels};
use super::time::{self, Times};
use super::{Note, Options, TimeFrom, date, name};
use crate::fits::Header;
use crate::sky::{Hertz, Mjd, Stokes};
use crate::{Error, Result};

/// No radio telescope makes images below this.
const LOWEST: Hertz = Hertz(1e5);
/// A FREQ card has no unit, but from here up it can only be in Hz.
const LOWEST_CARD: f64 = 1e6;

/// The labels along each axis: one, where there is no such axis.
#[derive(Debug)]
pub struct Labels {
    pub times: Vec<Mjd>,
    pub frequencies: Vec<Hertz>,
    pub stokes: Vec<Stokes>,
    pub channel_width: Option<Hertz>,
    pub name_time: Option<Mjd>,
}

pub fn read(
    header: &Header,
    axes: &Axes,
    file_name: &str,
    options: &Options,
    notes: &mut Vec<Note>,
) -> Result<Labels> {
    let stokes = stokes(header, axes)?;
    let lacks_pixel = |axis: &Axis| {
        let has = |stem| header.contains(&axis.key(stem));
        !has("CRPIX") && has("CRVAL")
    };
    let labelled = [axes.spectral(), axes.stokes(), axes.time()];
    if labelled.into_iter().flatten().any(lacks_pixel) {
        notes.push(Note::NoReferencePixel);
    }
    let name_time = name::time(file_name);
    let times = times(header, axes, name_time, options, notes)?;
    let channels = channels(header, axes, notes)?.or_else(|why| {
        let named = name::frequency(file_name).inspect(|_| notes.push(Note::FrequencyFromName));
        let given = options.frequency.filter(|hertz| hertz.0 > 0.0);
        named.or(given).map(single).ok_or(why)
    });
    match (times, channels) {
        (Ok(times), Ok(channels)) => Ok(Labels {
            times,
            frequencies: channels.frequencies,
            stokes,
            channel_width: channels.width,
            name_time,
        }),
        (Err(why), Ok(_)) => Err(Error::input(format!("the file gives no time: {why}"))
            .with_help("supply it with --time, such as --time 2024-05-24T05:00:09")),
        (Ok(_), Err(why)) => Err(Error::input(format!("the file gives no frequency: {why}"))
            .with_help("supply it with --frequency, such as --frequency 1.4GHz")),
        (Err(time), Err(frequency)) => Err(Error::input(format!(
            "the file gives no time ({time}) and no frequency ({frequency})"
        ))
        .with_help("supply them, such as --time 2024-05-24T05:00:09 --frequency 1.4GHz")),
    }
}

fn single(frequency: Hertz) -> Channels {
    Channels {
        frequencies: vec![frequency],
        width: None,
    }
}

/// The header's frequencies. The inner error says why its one channel has none.
fn channels(
    header: &Header,
    axes: &Axes,
    notes: &mut Vec<Note>,
) -> Result<Result<Channels, String>> {
    let why = match axes.spectral() {
        None => "it has no spectral axis".to_owned(),
        Some(axis) => match spectral::read(header, axis, notes)? {
            Ok(channels) => {
                notes.extend((channels.frequencies[0] < LOWEST).then_some(Note::LowFrequency));
                return Ok(Ok(channels));
            }
            Err(why) if axis.length > 1 => {
                return Err(unlabelled(axis.length, "frequencies", &why));
            }
            Err(why) => why,
        },
    };
    let card = header.float("FREQ").filter(|&hertz| hertz >= LOWEST_CARD);
    Ok(card.map(|hertz| single(Hertz(hertz))).ok_or(why))
}

/// The inner error says why the file's one time is unknown.
fn times(
    header: &Header,
    axes: &Axes,
    name_time: Option<Mjd>,
    options: &Options,
    notes: &mut Vec<Note>,
) -> Result<Result<Vec<Mjd>, String>> {
    let length = axes.time().map_or(1, |axis| axis.length);
    let along = axes.time().map(|axis| time::read(header, axis));
    let by_name = options.time_from == TimeFrom::Name;
    let offsets = match along.transpose()? {
        Some(Ok(Times::Absolute(times))) if !by_name => return Ok(Ok(times)),
        Some(Ok(Times::Absolute(times))) => times.iter().map(|time| time.0 - times[0].0).collect(),
        Some(Ok(Times::Offsets(days))) if length > 1 || !by_name => {
            notes.extend((days != [0.0]).then_some(Note::TimeAxisFromDate));
            days
        }
        Some(Err(why)) if length > 1 => return Err(unlabelled(length, "times", &why)),
        _ => vec![0.0],
    };
    let start = match by_name {
        true => name_time.ok_or_else(|| {
            "--time-from name needs a stamp such as 20240524_050009 in its name".to_owned()
        }),
        false => date::observed(header).or_else(|why| {
            name_time
                .inspect(|_| notes.push(Note::TimeFromName))
                .ok_or(why)
        }),
    };
    let start = start.or_else(|why| options.time.ok_or(why));
    Ok(start.map(|start| offsets.iter().map(|days| Mjd(start.0 + days)).collect()))
}

fn stokes(header: &Header, axes: &Axes) -> Result<Vec<Stokes>> {
    let Some(axis) = axes.stokes() else {
        return Ok(vec![Stokes::I]);
    };
    let line = axis.line(header)?;
    let product = |index| {
        let code = line.at(index);
        let known = Stokes::from_code(code.round() as i64);
        let is_whole = (code - code.round()).abs() < 1e-3;
        known.filter(|_| is_whole).ok_or_else(|| {
            Error::input(format!(
                "unknown Stokes code on {axis}: got {code:?}, expected 1 to 4 or -1 to -8"
            ))
            .with_help(format!("mend {}, or leave the file out", axis.key("CRVAL")))
        })
    };
    (0..axis.length).map(product).collect()
}

fn unlabelled(planes: usize, labels: &str, why: &str) -> Error {
    Error::input(format!("its {planes} {labels} are unknown: {why}"))
        .with_help("mend the header, or leave the file out")
}
