//! The plate solution of the Digitized Sky Survey. Where a header has one, wcslib prefers it to
//! the TAN cards beside it, which only approximate it.

use std::array;
use std::collections::BTreeMap;

/// A polynomial from pixels to the plane of a TAN projection.
#[derive(Clone, Debug)]
pub struct Plate {
    /// RA and Dec of the tangent point, in degrees.
    pub centre: [f64; 2],
    /// Millimetres from the plate's centre at the first pixel, and for each further pixel.
    start: [f64; 2],
    step: [f64; 2],
    /// AMDXn and AMDYn, which give arcseconds. Later terms depend on a star's brightness and colour.
    terms: [[f64; 13]; 2],
}

impl Plate {
    /// `None` if a card is missing. PLTDECSN is 1 or -1.
    pub fn new(cards: &BTreeMap<String, f64>) -> Option<Self> {
        let card = |key: &str| cards.get(key).copied();
        let sexagesimal =
            |[a, b, c]: [&str; 3]| Some(card(a)? + card(b)? / 60.0 + card(c)? / 3600.0);
        let step = [-card("XPIXELSZ")? / 1e3, card("YPIXELSZ")? / 1e3];
        Some(Self {
            centre: [
                15.0 * sexagesimal(["PLTRAH", "PLTRAM", "PLTRAS"])?,
                card("PLTDECSN")? * sexagesimal(["PLTDECD", "PLTDECM", "PLTDECS"])?,
            ],
            start: [
                (card("CNPIX1")? + 0.5) * step[0] + card("PPO3")? / 1e3,
                (card("CNPIX2")? + 0.5) * step[1] - card("PPO6")? / 1e3,
            ],
            step,
            terms: ["AMDX", "AMDY"]
                .map(|stem| array::from_fn(|n| card(&format!("{stem}{}", n + 1)).unwrap_or(0.0))),
        })
    }

    /// The point of the plane, in degrees, for a pixel counted from 0.
    pub fn point(&self, l: f64, m: f64) -> (f64, f64) {
        let (x, y) = (
            self.start[0] + l * self.step[0],
            self.start[1] + m * self.step[1],
        );
        let sum = |terms: [f64; 13], x: f64, y: f64| {
            let (xx, yy, rr) = (x * x, y * y, x * x + y * y);
            let low = [x, y, 1.0, xx, x * y, yy, rr];
            let high = [xx * x, xx * y, x * yy, yy * y, x * rr, x * rr * rr];
            let powers = low.into_iter().chain(high);
            powers
                .zip(terms)
                .map(|(power, term)| power * term)
                .sum::<f64>()
                / 3600.0
        };
        (sum(self.terms[0], x, y), sum(self.terms[1], y, x))
    }
}
