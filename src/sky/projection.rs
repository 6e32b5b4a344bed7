//! The projections of Calabretta and Greisen (2002), between the plane and the native sphere.
//!
//! A point of the plane is `(x, y)` in degrees. A direction is `[cos θ sin φ, -cos θ cos φ, sin θ]`,
//! so that the zenithal projections need no azimuth. Points and directions that have no counterpart
//! give NaN, within the same bounds as wcslib's.

use std::f64::consts::PI;

use multiversion::multiversion;

use super::radial::{LANES, Radial};
use super::trig::{Real, TINY, atan2, length, sin_cos};

/// Pixels that are worked on at a time: few enough to stay in the first-level cache.
pub const RUN: usize = 256;
/// The units in which formulae take a point.
const DEGREE: f64 = 1.0;
const RADIAN: f64 = 180.0 / PI;
/// How far past its edge a point still counts as on a map, in degrees.
const RIM: f64 = 1e-13;

/// A projection with its parameters.
#[derive(Clone, Debug, PartialEq)]
pub enum Projection {
    Sin,
    /// SIN with PV2_1 and PV2_2, and NCP.
    Slant {
        xi: f64,
        eta: f64,
    },
    Tan,
    Arc,
    Zpn(Radial),
    Zea,
    Stg,
    Car,
    Ait,
    /// SFL, and GLS, whose origin lies at latitude `origin`.
    Sfl {
        origin: f64,
    },
}

impl Projection {
    /// From the code in CTYPE, and the latitude axis's PV cards and CRVAL.
    pub fn new(code: &str, pv: &[f64], latitude: f64) -> Result<Self, String> {
        let parameter = |index: usize| pv.get(index).copied().unwrap_or(0.0);
        Ok(match code {
            "SIN" => match (parameter(1), parameter(2)) {
                (0.0, 0.0) => Self::Sin,
                (xi, eta) => Self::Slant { xi, eta },
            },
            "NCP" => match sin_cos(latitude) {
                (0.0, _) => return Err("the NCP projection is undefined at the equator".into()),
                (sin, cos) => Self::Slant {
                    xi: 0.0,
                    eta: cos / sin,
                },
            },
            "TAN" if pv.is_empty() => Self::Tan,
            "TAN" => return Err("TAN with PV cards is a distortion, which is not supported".into()),
            "ARC" => Self::Arc,
            "ZPN" => Self::Zpn(Radial::new(pv).ok_or("the PV cards of ZPN give no projection")?),
            "ZEA" => Self::Zea,
            "STG" => Self::Stg,
            "CAR" => Self::Car,
            "AIT" => Self::Ait,
            "SFL" => Self::Sfl { origin: 0.0 },
            "GLS" => Self::Sfl { origin: latitude },
            "" => return Err("CTYPE names no projection".into()),
            _ => return Err(format!("the projection {code} is not supported")),
        })
    }

    /// Whether the plane's origin is the native pole. Otherwise it lies on the native meridian.
    pub fn is_zenithal(&self) -> bool {
        !matches!(self, Self::Car | Self::Ait | Self::Sfl { .. })
    }
}

/// `value`, or NaN unless `valid`.
#[inline(always)]
fn only(valid: bool, value: f64) -> f64 {
    if valid { value } else { f64::NAN }
}

#[inline(always)]
fn from_angles(phi: f64, theta: f64) -> [f64; 3] {
    let valid = (phi.abs() <= 180.0 + RIM) & (theta.abs() <= 90.0 + RIM);
    let ((sin_phi, cos_phi), (sin, cos)) = (sin_cos(phi), sin_cos(only(valid, theta)));
    [cos * sin_phi, -cos * cos_phi, sin]
}

/// The direction `zeta` degrees from the pole, towards the point `(x, y)` at radius `r`.
#[inline(always)]
fn from_pole(x: f64, y: f64, r: f64, zeta: f64) -> [f64; 3] {
    let (sin, cos) = sin_cos(zeta);
    let scale = sin / (r + TINY);
    [x * scale, if r == 0.0 { -sin } else { y * scale }, cos]
}

/// Turns up to [`RUN`] points into directions, which need not have unit length.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn deproject<T: Real>(projection: &Projection, xs: &[f64], ys: &[f64], out: [&mut [T]; 3]) {
    let [us, vs, ws] = out;
    let count = xs.len();
    let (ys, us, vs, ws) = (
        &ys[..count],
        &mut us[..count],
        &mut vs[..count],
        &mut ws[..count],
    );
    macro_rules! each {
        (|$x:ident, $y:ident $(, $at:ident)?| in $unit:expr => $direction:expr) => {
            for at in 0..count {
                $(let $at = at;)?
                let ($x, $y) = (xs[at] * (1.0 / $unit), ys[at] * (1.0 / $unit));
                let [u, v, w]: [f64; 3] = $direction;
                (us[at], vs[at], ws[at]) = (T::from_f64(u), T::from_f64(v), T::from_f64(w));
            }
        };
    }
    match *projection {
        Projection::Sin => {
            // Near the horizon the difference needs 64 bits, but its root does not.
            each!(|x, y| in RADIAN => [x, y, 1.0 - (x * x + y * y)]);
            for w in ws {
                *w = w.root();
            }
        }
        Projection::Slant { xi, eta } => {
            let a = 1.0 + xi * xi + eta * eta;
            each!(|x, y| in RADIAN => {
                let b = 1.0 + x * xi + y * eta;
                let depth = (b - (b * b - a * (x * x + y * y)).sqrt()) * a.recip();
                [x - xi * depth, y - eta * depth, 1.0 - depth]
            });
        }
        Projection::Tan => each!(|x, y| in RADIAN => [x, y, 1.0]),
        Projection::Stg => each!(|x, y| in RADIAN => [x, y, 1.0 - (x * x + y * y) * 0.25]),
        Projection::Zea => each!(|x, y| in RADIAN => {
            let square = x * x + y * y;
            let scale = (1.0 - square * 0.25).sqrt();
            [x * scale, y * scale, 1.0 - square * 0.5]
        }),
        Projection::Arc => each!(|x, y| in DEGREE => {
            let r = length(x, y);
            from_pole(x, y, r, only(r <= 180.0 + RIM, r))
        }),
        Projection::Zpn(ref radial) => {
            let mut zetas = [[f64::NAN; LANES]; RUN / LANES];
            for ((radius, &x), &y) in zetas.as_flattened_mut().iter_mut().zip(xs).zip(ys) {
                *radius = length(x, y) * (1.0 / RADIAN);
            }
            for lanes in &mut zetas[..count.div_ceil(LANES)] {
                *lanes = radial.distances(*lanes);
            }
            let zetas = &zetas.as_flattened()[..count];
            each!(|x, y, at| in DEGREE => from_pole(x, y, length(x, y), zetas[at] * RADIAN));
        }
        Projection::Car => each!(|x, y| in DEGREE => from_angles(x, y)),
        Projection::Sfl { origin } => each!(|x, y| in DEGREE => {
            from_angles(x / (sin_cos(y + origin).1.abs() + TINY), y + origin)
        }),
        Projection::Ait => each!(|x, y| in RADIAN => {
            let square = 1.0 - x * x * (1.0 / 16.0) - y * y * 0.25;
            let z = only(square >= 0.5 - RIM, square).sqrt();
            // cos θ times the cosine and the sine of half of φ.
            let (a, b) = (2.0 * square - 1.0, z * x * 0.5);
            let scale = (length(a, b) + TINY).recip();
            [2.0 * a * b * scale, (b * b - a * a) * scale, y * z]
        }),
    }
}

/// Turns directions of unit length into points.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn project(projection: &Projection, directions: [&[f64]; 3], xs: &mut [f64], ys: &mut [f64]) {
    let count = xs.len();
    let [us, vs, ws] = directions;
    let (ys, us, vs, ws) = (&mut ys[..count], &us[..count], &vs[..count], &ws[..count]);
    macro_rules! each {
        (|$u:ident, $v:ident, $w:ident| $scaled_point:expr) => {
            for at in 0..count {
                let ($u, $v, $w) = (us[at], vs[at], ws[at]);
                let (x, y, scale): (f64, f64, f64) = $scaled_point;
                (xs[at], ys[at]) = (x * scale, y * scale);
            }
        };
    }
    match *projection {
        Projection::Sin => each!(|u, v, w| (u, v, only(w >= 0.0, RADIAN))),
        Projection::Slant { xi, eta } => each!(|u, v, w| {
            let visible = w + xi * u + eta * v >= 0.0;
            (
                u + xi * (1.0 - w),
                v + eta * (1.0 - w),
                only(visible, RADIAN),
            )
        }),
        Projection::Tan => each!(|u, v, w| (u, v, only(w > 0.0, RADIAN / w))),
        Projection::Stg => each!(|u, v, w| (u, v, 2.0 * RADIAN / (1.0 + w))),
        Projection::Zea => each!(|u, v, w| (u, v, RADIAN * (2.0 / (1.0 + w)).sqrt())),
        Projection::Arc => each!(|u, v, w| {
            let sin = length(u, v) + TINY;
            (u, v, atan2(sin, w) / sin)
        }),
        Projection::Zpn(ref radial) => each!(|u, v, w| {
            let sin = length(u, v) + TINY;
            (u, v, RADIAN * radial.radius(atan2(sin, w) / RADIAN) / sin)
        }),
        Projection::Car => each!(|u, v, w| (atan2(u, -v), atan2(w, length(u, v)), 1.0)),
        Projection::Sfl { origin } => each!(|u, v, w| {
            let cos = length(u, v);
            (atan2(u, -v) * cos, atan2(w, cos) - origin, 1.0)
        }),
        Projection::Ait => each!(|u, v, w| {
            let (cos, (half_sin, half_cos)) = (length(u, v), sin_cos(atan2(u, -v) * 0.5));
            (
                2.0 * cos * half_sin,
                w,
                RADIAN * (2.0 / (1.0 + cos * half_cos)).sqrt(),
            )
        }),
    }
}
