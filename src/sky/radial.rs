//! The polynomial of the ZPN projection: radius as a function of distance from the pole, in radians.

use std::f64::consts::PI;

use super::trig::polynomial;

/// Enough for bisection alone to reach the last bit.
const ITERATIONS: usize = 60;

/// A polynomial, over the distances for which it rises.
#[derive(Clone, Debug, PartialEq)]
pub struct Radial {
    /// From the highest power down, as are those of its derivative.
    terms: Vec<f64>,
    slopes: Vec<f64>,
    /// The distance at which the radius stops growing.
    reach: f64,
    /// The radii at distance 0 and at `reach`.
    radii: [f64; 2],
}

impl Radial {
    /// From the lowest power up. `None` unless the radius grows away from the pole.
    pub fn new(pv: &[f64]) -> Option<Self> {
        pv.get(1).filter(|&&slope| slope > 0.0)?;
        let terms: Vec<f64> = pv.iter().rev().copied().collect();
        let slopes: Vec<f64> = (1..pv.len()).rev().map(|k| pv[k] * k as f64).collect();
        let rises = |zeta: f64| polynomial(&slopes, zeta) > 0.0;
        let mut degrees = (1..=180).map(|degree| f64::from(degree).to_radians());
        let reach = degrees.find(|&zeta| !rises(zeta)).map_or(PI, |mut high| {
            let mut low = high - 1f64.to_radians();
            for _ in 0..ITERATIONS {
                let middle = (low + high) / 2.0;
                *(if rises(middle) { &mut low } else { &mut high }) = middle;
            }
            low
        });
        let radii = [pv[0], polynomial(&terms, reach)];
        Some(Self {
            terms,
            slopes,
            reach,
            radii,
        })
    }

    /// NaN beyond the polynomial's reach.
    #[inline]
    pub fn radius(&self, distance: f64) -> f64 {
        let radius = polynomial(&self.terms, distance);
        if distance <= self.reach && radius >= 0.0 {
            radius
        } else {
            f64::NAN
        }
    }

    /// The inverse of [`Self::radius`], by Newton's method within a shrinking bracket.
    #[inline]
    pub fn distance(&self, radius: f64) -> f64 {
        if !(self.radii[0]..=self.radii[1]).contains(&radius) {
            return f64::NAN;
        }
        let (mut low, mut high) = (0.0, self.reach);
        let mut zeta = ((radius - self.radii[0]) / self.slopes[self.slopes.len() - 1]).min(high);
        for _ in 0..ITERATIONS {
            let excess = polynomial(&self.terms, zeta) - radius;
            if excess.abs() <= radius * 1e-14 {
                break;
            }
            *(if excess < 0.0 { &mut low } else { &mut high }) = zeta;
            zeta -= excess / polynomial(&self.slopes, zeta);
            if !(low < zeta && zeta < high) {
                zeta = (low + high) / 2.0;
            }
        }
        zeta
    }
}
