//! The polynomial of the ZPN projection: radius as a function of distance from the pole, in radians.

use std::f64::consts::PI;

use super::trig::polynomial;

/// Enough for bisection alone to reach the last bit.
const ITERATIONS: usize = 60;

/// Radii that are inverted side by side.
pub const LANES: usize = 32;
type Lanes = [f64; LANES];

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
    pub fn radius(&self, distance: f64) -> f64 {
        let radius = polynomial(&self.terms, distance);
        if distance <= self.reach && radius >= 0.0 {
            radius
        } else {
            f64::NAN
        }
    }

    /// The inverse of [`Self::radius`], by Newton's method within shrinking brackets.
    /// A lane that has converged stays put, so its bits do not depend on its neighbours.
    #[inline(always)]
    pub fn distances(&self, radii: Lanes) -> Lanes {
        let (mut low, mut high, mut zeta) = ([0.0; LANES], [self.reach; LANES], radii);
        let first_slope = self.slopes[self.slopes.len() - 1];
        for zeta in &mut zeta {
            let valid = (*zeta >= self.radii[0]) & (*zeta <= self.radii[1]);
            let guess = ((*zeta - self.radii[0]) / first_slope).min(self.reach);
            *zeta = if valid { guess } else { f64::NAN };
        }
        for _ in 0..ITERATIONS {
            let (found, slopes) = (at_each(&self.terms, zeta), at_each(&self.slopes, zeta));
            let mut moved = false;
            for n in 0..LANES {
                let excess = found[n] - radii[n];
                low[n] = if excess < 0.0 { zeta[n] } else { low[n] };
                high[n] = if excess < 0.0 { high[n] } else { zeta[n] };
                let next = zeta[n] - excess / slopes[n];
                let inside = (low[n] < next) & (next < high[n]);
                let next = if inside {
                    next
                } else {
                    (low[n] + high[n]) * 0.5
                };
                let moves = excess.abs() > (radii[n] + self.radii[0].abs()) * 1e-14;
                zeta[n] = if moves { next } else { zeta[n] };
                moved |= moves;
            }
            if !moved {
                break;
            }
        }
        zeta
    }
}

#[inline(always)]
fn at_each(terms: &[f64], xs: Lanes) -> Lanes {
    let mut sums = [0.0; LANES];
    for term in terms {
        for (sum, x) in sums.iter_mut().zip(xs) {
            *sum = *sum * x + term;
        }
    }
    sums
}
