//! The restoring beam of each plane, in every convention.

use std::collections::BTreeMap;

use super::{Note, beam_table};
use crate::Result;
use crate::fits::{Header, Scanner};
use crate::sky::Beam;

/// The cards of one beam, in degrees.
pub const CARDS: [&str; 3] = ["BMAJ", "BMIN", "BPA"];
const OBIT_CARDS: [&str; 3] = ["CLEANBMJ", "CLEANBMN", "CLEANBPA"];
/// CASA marks a channel that has no beam with the least positive float.
const LEAST_DEGREES: f64 = 1e-30;

/// Beams by `[channel, polarization]`.
#[derive(Debug)]
pub struct Beams {
    /// Along an axis of extent 1, every plane has the same beam.
    pub extent: [usize; 2],
    pub beams: BTreeMap<[usize; 2], Option<Beam>>,
}

impl Beams {
    /// For an image with this many channels and polarizations.
    pub async fn read(
        header: &Header,
        scanner: &mut Scanner,
        extent: [usize; 2],
        notes: &mut Vec<Note>,
    ) -> Result<Self> {
        let common = common(header);
        let is_announced = header.logical("CASAMBM") == Some(true);
        // Looking costs a request for each HDU that follows the image.
        let table = match is_announced || common.is_none() || extent != [1, 1] {
            true => scanner.table("BEAMS").await?,
            false => None,
        };
        let own = match table {
            Some((header, data)) => Some(beam_table::read(&header, &data)?),
            None => numbered(header),
        };
        let fits = |own: &Self| (0..2).all(|axis| [1, extent[axis]].contains(&own.extent[axis]));
        match own {
            Some(own) if fits(&own) => return Ok(own),
            // One plane, cut from a cube and given its own beam.
            _ if extent == [1, 1] && common.is_some() => {}
            None if !is_announced => {}
            _ => notes.push(Note::UnusableBeams),
        }
        Ok(Self {
            extent: [1, 1],
            beams: BTreeMap::from([([0, 0], common)]),
        })
    }

    pub fn at(&self, place: [usize; 2]) -> Option<Beam> {
        let place = [0, 1].map(|axis| place[axis].min(self.extent[axis] - 1));
        *self.beams.get(&place)?
    }
}

/// A beam from `[major, minor, pa]` in degrees, unless it is a placeholder.
pub fn from_degrees(degrees: [f64; 3]) -> Option<Beam> {
    let is_real = degrees[0] > LEAST_DEGREES
        && degrees[1] >= 0.0
        && degrees.iter().all(|angle| angle.is_finite());
    let [major, minor, pa] = degrees.map(f64::to_radians);
    is_real.then_some(Beam { major, minor, pa })
}

/// The beam in three cards. Without its minor axis it is round.
pub fn from_cards(header: &Header, keys: [&str; 3]) -> Option<Beam> {
    let major = header.float(keys[0])?;
    let minor = header.try_float(keys[1]).ok()?.unwrap_or(major);
    let pa = header.try_float(keys[2]).ok()?.unwrap_or(0.0);
    from_degrees([major, minor, pa])
}

/// The beam that a header gives for all of its planes.
pub fn common(header: &Header) -> Option<Beam> {
    if header.float(CARDS[0]).is_some() {
        return from_cards(header, CARDS);
    }
    from_cards(header, OBIT_CARDS).or_else(|| header.history().rev().find_map(aips_clean)?)
}

/// Reads a card such as `AIPS   CLEAN BMAJ=  6.1111E-03 BMIN=  6.1111E-03 BPA=   0.00`.
fn aips_clean(history: &str) -> Option<Option<Beam>> {
    let rest = history.strip_prefix("AIPS")?.trim_start();
    let rest = rest.strip_prefix("CLEAN")?;
    let [major, minor, pa] = CARDS.map(|key| {
        let value = rest.split_once(key)?.1.trim_start_matches([' ', '=']);
        let number = value.split([' ', 'B', '/', ',']).next()?;
        number.replace(['D', 'd'], "E").parse().ok()
    });
    Some(from_degrees([major?, minor?, pa.unwrap_or(0.0)]))
}

/// The channel's number in a keyword such as `BMAJ12`.
pub fn channel_of(key: &str) -> Option<u32> {
    let digits = CARDS.iter().find_map(|stem| key.strip_prefix(stem))?;
    digits.parse().ok()
}

/// The beams in `BMAJn` cards, which count from 1 unless there is a `BMAJ0`.
fn numbered(header: &Header) -> Option<Beams> {
    let suffixes: BTreeMap<_, _> = (header.keys())
        .filter_map(|key| Some((key.strip_prefix(CARDS[0])?, channel_of(key)?)))
        .map(|(suffix, channel)| (channel as usize, suffix))
        .collect();
    let first = *suffixes.first_key_value()?.0.min(&1);
    let beam = |(&channel, suffix): (&usize, &&str)| {
        let keys = CARDS.map(|stem| format!("{stem}{suffix}"));
        let beam = from_cards(header, keys.each_ref().map(String::as_str));
        ([channel - first, 0], beam)
    };
    Some(Beams {
        extent: [suffixes.last_key_value()?.0 - first + 1, 1],
        beams: suffixes.iter().map(beam).collect(),
    })
}
