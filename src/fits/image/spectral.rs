//! Frequencies from a spectral axis, by Greisen et al. (2006) and the older AIPS convention.

use super::Note;
use super::axes::Axis;
use crate::Result;
use crate::fits::Header;
use crate::fits::units::{self, Table};
use crate::sky::Hertz;

/// The speed of light, in m/s.
const C: f64 = 299_792_458.0;
/// The cards that give a line's rest frequency.
const REST_FREQUENCY: [&str; 3] = ["RESTFRQ", "RESTFREQ", "FREQ0"];

/// What an axis measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quantity {
    Frequency,
    Wavelength,
    RadioVelocity,
    OpticalVelocity,
    Redshift,
    RelativisticVelocity,
}
use Quantity::*;

impl Quantity {
    fn of(ctype: &str) -> Option<Self> {
        Some(match ctype.split(['-', '_', ' ']).next()? {
            "FREQ" | "FREQUENCY" | "FREQUENC" => Frequency,
            "WAVE" | "WAVELENGTH" | "WAVELENG" | "LAMBDA" => Wavelength,
            "VRAD" => RadioVelocity,
            "VOPT" | "FELO" | "FELOCITY" => OpticalVelocity,
            "ZOPT" => Redshift,
            "VELO" | "VELOCITY" => RelativisticVelocity,
            _ => return None,
        })
    }

    fn units(self) -> Table {
        match self {
            Frequency => units::FREQUENCY,
            Wavelength => units::LENGTH,
            Redshift => &[],
            RadioVelocity | OpticalVelocity | RelativisticVelocity => units::VELOCITY,
        }
    }

    /// The frequency at `value`, in SI units, and its derivative there.
    fn hertz(self, value: f64, rest: f64) -> (f64, f64) {
        let (hertz, relative_slope) = match self {
            Frequency => return (value, 1.0),
            RadioVelocity => return (rest * (1.0 - value / C), -rest / C),
            Wavelength => (C / value, -1.0 / value),
            OpticalVelocity => (rest / (1.0 + value / C), -1.0 / (C + value)),
            Redshift => (rest / (1.0 + value), -1.0 / (1.0 + value)),
            RelativisticVelocity => (
                rest * ((C - value) / (C + value)).sqrt(),
                -C / (C * C - value * value),
            ),
        };
        (hertz, hertz * relative_slope)
    }
}

/// What the channels are evenly spaced in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spacing {
    /// The axis's own quantity.
    Linear,
    Logarithm,
    Frequency,
    Wavelength,
    Velocity,
}

impl Spacing {
    /// `None` for a table or a grism.
    fn of(ctype: &str) -> Option<Self> {
        Some(match ctype.as_bytes().get(4..).unwrap_or_default() {
            _ if ctype.starts_with("FELO") => Self::Frequency,
            b"-LOG" => Self::Logarithm,
            [b'-', b'F', b'2', _] => Self::Frequency,
            [b'-', b'W', b'2', _] => Self::Wavelength,
            [b'-', b'V', b'2', _] => Self::Velocity,
            b"-TAB" | b"-GRI" | b"-GRA" | [b'-', _, b'2', _] => return None,
            _ => Self::Linear,
        })
    }
}

pub fn is_spectral(ctype: &str) -> bool {
    Quantity::of(ctype).is_some()
}

/// Whether the axis's values are CRVAL plus so many steps.
pub fn is_linear(ctype: &str) -> bool {
    Spacing::of(ctype) == Some(Spacing::Linear)
}

/// The frequencies along an axis.
#[derive(Clone, Debug)]
pub struct Channels {
    pub frequencies: Vec<Hertz>,
    pub width: Option<Hertz>,
}

/// The inner error says why a well-formed axis gives no frequencies.
pub fn read(
    header: &Header,
    axis: &Axis,
    notes: &mut Vec<Note>,
) -> Result<Result<Channels, String>> {
    let (Some(stated), Some(spacing)) = (Quantity::of(&axis.ctype), Spacing::of(&axis.ctype))
    else {
        return Ok(Err(format!("{axis} is of a kind that is not read")));
    };
    let quantity = aips_velocity(header, axis).unwrap_or(stated);
    let line = axis.line(header)?;
    let Some(value) = line.value else {
        return Ok(Err(format!("{axis} has no {}", axis.key("CRVAL"))));
    };
    let needs_rest = !matches!(quantity, Frequency | Wavelength) || spacing == Spacing::Velocity;
    let rest = match needs_rest.then(|| rest_frequency(header)) {
        Some(None) => return Ok(Err(format!("{axis} needs RESTFRQ, which is absent or 0"))),
        rest => rest.flatten().unwrap_or(f64::NAN),
    };
    let unit = match axis.unit(header)? {
        None => 1.0,
        Some(name) => match units::factor(&name, quantity.units()) {
            Some(unit) => unit,
            None => {
                return Ok(Err(format!(
                    "{} is {name:?}, which does not suit {axis}",
                    axis.key("CUNIT")
                )));
            }
        },
    };

    let (reference, slope) = quantity.hertz(value * unit, rest);
    let along = |other: Quantity, start: f64, offset: f64| {
        let other_slope = other.hertz(start, rest).1;
        other.hertz(start + offset * unit * slope / other_slope, rest)
    };
    let at = |offset: f64| match spacing {
        Spacing::Linear => quantity.hertz((value + offset) * unit, rest),
        Spacing::Logarithm => quantity.hertz(value * (offset / value).exp() * unit, rest),
        Spacing::Frequency => along(Frequency, reference, offset),
        Spacing::Wavelength => along(Wavelength, C / reference, offset),
        Spacing::Velocity => {
            let ratio = (reference / rest).powi(2);
            let velocity = C * (1.0 - ratio) / (1.0 + ratio);
            along(RelativisticVelocity, velocity, offset)
        }
    };
    let frequencies: Vec<_> = (0..axis.length)
        .map(|index| Hertz(at(line.offset(index)).0))
        .collect();
    let is_positive = |hertz: &Hertz| hertz.0.is_finite() && hertz.0 > 0.0;
    if let Some(bad) = frequencies.iter().find(|hertz| !is_positive(hertz)) {
        return Ok(Err(format!("{axis} gives {:?} Hz", bad.0)));
    }
    if quantity != stated && header.integer("VELREF").unwrap_or(0) == 0 {
        notes.push(Note::OpticalVelocity);
    }
    // Where a lone wavelength has the placeholder step of 1 m, that is no width.
    let width = (line
        .step
        .filter(|_| quantity == Frequency || axis.length > 1))
    .map(|step| Hertz((step * unit * slope).abs()))
    .filter(is_positive);
    Ok(Ok(Channels { frequencies, width }))
}

/// To AIPS, `VELO` with a frame of rest is a radio or optical velocity, as VELREF says.
fn aips_velocity(header: &Header, axis: &Axis) -> Option<Quantity> {
    let frame = axis.ctype.strip_prefix("VELO")?;
    let velref = header.integer("VELREF").unwrap_or(0);
    let is_aips = is_linear(&axis.ctype) && (!frame.is_empty() || velref % 256 != 0);
    is_aips.then_some(match velref {
        256.. => RadioVelocity,
        _ => OpticalVelocity,
    })
}

fn rest_frequency(header: &Header) -> Option<f64> {
    let positive = |key| header.float(key).filter(|&value| value > 0.0);
    (REST_FREQUENCY.into_iter().find_map(positive)).or_else(|| Some(C / positive("RESTWAV")?))
}
