//! Tiny FITS files in which every value tells which file it is from.

use std::fmt::{self, Display};

use bytes::Bytes;

pub const FREQUENCIES: [f64; 3] = [40e6, 50e6, 60e6];
pub const POLARIZATIONS: [&str; 2] = ["I", "Q"];
/// The length of both sides of an image.
pub const SIDE: usize = 2;
const BLOCK: usize = 2880;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct File {
    pub step: usize,
    pub frequency: usize,
    pub polarization: usize,
    /// 1 has corrected pixels, and 2 a corrected pointing too.
    pub version: usize,
}

impl File {
    pub fn named(name: &str) -> Option<Self> {
        let digits = name.strip_prefix('p')?.strip_suffix(".fits")?.as_bytes();
        let digits = <[u8; 4]>::try_from(digits).ok()?;
        let [step, frequency, polarization, version] = digits.map(|it| usize::from(it - b'0'));
        Some(Self {
            step,
            frequency,
            polarization,
            version,
        })
    }

    pub fn serial(self) -> usize {
        self.step * 1000 + self.frequency * 100 + self.polarization * 10 + self.version
    }

    pub fn mjd(self) -> f64 {
        60000.0 + self.step as f64 / 24.0
    }

    /// Of the first pixel, in degrees.
    pub fn right_ascension(self) -> f64 {
        (10 + 15 * self.step + 180 * (self.version / 2)) as f64
    }

    pub fn beam_degrees(self) -> f64 {
        1.0 + self.serial() as f64 / 1000.0
    }

    pub fn pixel(self, l: usize, m: usize) -> f32 {
        ((self.serial() * SIDE + l) * SIDE + m) as f32
    }

    pub fn bytes(self) -> Bytes {
        let number = |key: &str, value: &dyn Display| format!("{key:8}= {value:>20}");
        let text = |key: &str, value: &str| format!("{key:8}= '{value:8}'");
        let mut cards = vec![
            number("SIMPLE", &'T'),
            number("BITPIX", &-32),
            number("NAXIS", &4),
        ];
        let axes = [
            (SIDE, "RA---SIN", self.right_ascension(), -1.0),
            (SIDE, "DEC--SIN", 30.0, 1.0),
            (1, "FREQ", FREQUENCIES[self.frequency], 1e6),
            (1, "STOKES", self.polarization as f64 + 1.0, 1.0),
        ];
        for (n, (length, ..)) in (1..).zip(axes) {
            cards.push(number(&format!("NAXIS{n}"), &length));
        }
        for (n, (_, kind, value, increment)) in (1..).zip(axes) {
            cards.extend([
                text(&format!("CTYPE{n}"), kind),
                number(&format!("CRPIX{n}"), &1),
                number(&format!("CRVAL{n}"), &value),
                number(&format!("CDELT{n}"), &increment),
            ]);
        }
        cards.extend([
            text("DATE-OBS", &format!("2023-02-25T{:02}:00:00", self.step)),
            number("BMAJ", &self.beam_degrees()),
            number("BMIN", &1),
            number("BPA", &0),
            text("SERIAL", &self.to_string()),
            "END".into(),
        ]);
        let mut bytes = vec![b' '; BLOCK];
        for (room, card) in bytes.chunks_mut(80).zip(cards) {
            room[..card.len()].copy_from_slice(card.as_bytes());
        }
        bytes
            .extend((0..SIDE * SIDE).flat_map(|at| self.pixel(at % SIDE, at / SIDE).to_be_bytes()));
        bytes.resize(2 * BLOCK, 0);
        bytes.into()
    }
}

impl Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{:04}.fits", self.serial())
    }
}
