//! A WCS made ready for calculation: from pixels to directions on the sky, and back.

use std::array;

use super::plate::Plate;
use super::projection::{Projection, RUN, deproject};
use super::trig::{length, sin_cos};
use super::wcs::{Matrix, Wcs};

/// Three rows of three.
pub type Rotation = [[f64; 3]; 3];

/// The steps from a pixel to the sky.
#[derive(Clone, Debug)]
pub struct Sphere {
    /// The reference pixel, counted from 0.
    pub origin: [f64; 2],
    /// From pixels to the plane.
    pub cd: Matrix,
    /// Takes the place of `origin` and `cd`.
    pub plate: Option<Box<Plate>>,
    /// From the plane to native directions.
    pub projection: Projection,
    /// From native directions to `[cos δ cos Δα, cos δ sin Δα, sin δ]`, with Δα from `longitude`.
    pub rotation: Rotation,
    /// CRVAL1, from -180 to 180.
    pub longitude: f64,
}

impl Sphere {
    /// Or why the pixels cannot be placed on a sphere.
    pub fn new(wcs: &Wcs) -> Result<Self, String> {
        if !wcs.plate.is_empty() {
            let plate = Plate::new(&wcs.plate).ok_or("the plate solution lacks cards")?;
            let ctype = ["RA---TAN", "DEC--TAN"].map(String::from);
            let tangent = Self::new(&Wcs {
                ctype,
                crval: plate.centre,
                ..Wcs::default()
            })?;
            return Ok(Self {
                plate: Some(Box::new(plate)),
                ..tangent
            });
        }
        let [first, second] = &wcs.ctype;
        let ((lon, code), (lat, other_code)) = (wcs.kind(0), wcs.kind(1));
        let named = |a, b| {
            lon.strip_suffix(a)
                .is_some_and(|it| lat.strip_suffix(b) == Some(it))
        };
        if first.is_empty() && second.is_empty() {
            return Err("the header has no celestial WCS".into());
        }
        if code != other_code || !(wcs.is_equatorial() || named("LON", "LAT") || named("LN", "LT"))
        {
            return Err(format!(
                "{first:?} and {second:?} are no pair of celestial axes"
            ));
        }
        let projection = Projection::new(code, &wcs.pv, wcs.crval[1])?;
        if let Some(key) = wcs
            .unsupported
            .split([' ', '='])
            .find(|key| !key.is_empty())
        {
            return Err(format!(
                "the card {key} asks for a distortion or unit that is not supported"
            ));
        }
        if !wcs.determinant().is_normal() {
            return Err("CDELT, PC or CD gives the pixels no area".into());
        }
        if wcs.crval[1].abs() > 90.0 {
            return Err(format!(
                "the reference latitude {} lies beyond a pole",
                wcs.crval[1]
            ));
        }
        let rotation = rotation(wcs, &projection)
            .ok_or("LONPOLE or LATPOLE does not fit the reference latitude")?;
        let longitude = wcs.crval[0] % 360.0;
        Ok(Self {
            origin: wcs.crpix.map(|crpix| crpix - 1.0),
            cd: wcs.cd(),
            plate: None,
            projection,
            rotation,
            longitude: longitude - 360.0 * (longitude / 360.0).round(),
        })
    }

    /// The points of the plane for the pixels at `l` and from `m` on.
    #[inline(always)]
    pub fn points(&self, l: f64, m: f64, xs: &mut [f64], ys: &mut [f64]) {
        let points = xs.iter_mut().zip(ys).zip(0..RUN as i32);
        if let Some(plate) = &self.plate {
            return points
                .for_each(|((x, y), step)| (*x, *y) = plate.point(l, m + f64::from(step)));
        }
        let [[a, b], [c, d]] = self.cd;
        let l = l - self.origin[0];
        for ((x, y), step) in points {
            let m = (m + f64::from(step)) - self.origin[1];
            (*x, *y) = (a * l + b * m, c * l + d * m);
        }
    }

    /// Whether a pixel lies on the sphere.
    pub fn shows(&self, [l, m]: [f64; 2]) -> bool {
        let [mut x, mut y, mut u, mut v, mut w] = [[0.0f64]; 5];
        self.points(l, m, &mut x, &mut y);
        deproject(&self.projection, &x, &y, [&mut u, &mut v, &mut w]);
        (u[0] + v[0] + w[0]).is_finite()
    }

    /// From this sphere's native directions to those of `other`.
    pub fn rotation_to(&self, other: &Self) -> Rotation {
        let turned = turn(self.rotation, sin_cos(self.longitude - other.longitude));
        let term = |i: usize, j: usize| (0..3).map(|k| other.rotation[k][i] * turned[k][j]).sum();
        array::from_fn(|i| array::from_fn(|j| term(i, j)))
    }
}

/// Follows a rotation with one about the celestial pole.
fn turn([x, y, z]: Rotation, (sin, cos): (f64, f64)) -> Rotation {
    [
        array::from_fn(|k| cos * x[k] - sin * y[k]),
        array::from_fn(|k| sin * x[k] + cos * y[k]),
        z,
    ]
}

/// Equations 2 and 8 of Calabretta and Greisen (2002).
fn rotation(wcs: &Wcs, projection: &Projection) -> Option<Rotation> {
    let latitude = wcs.crval[1];
    let native_latitude = match *projection {
        Projection::Sfl { origin } => origin,
        _ if projection.is_zenithal() => 90.0,
        _ => 0.0,
    };
    let default = if latitude < native_latitude {
        180.0
    } else {
        0.0
    };
    let (sin_phi, cos_phi) = sin_cos(wcs.lonpole.unwrap_or(default));
    let with_pole = |(sin, cos): (f64, f64)| {
        [
            [-sin * sin_phi, sin * cos_phi, cos],
            [-cos_phi, -sin_phi, 0.0],
            [cos * sin_phi, -cos * cos_phi, sin],
        ]
    };
    if projection.is_zenithal() {
        return Some(with_pole(sin_cos(latitude)));
    }
    let latpole = wcs.latpole.unwrap_or(90.0);
    // GLS off the equator is followed only upright, as AIPS defined it.
    if native_latitude != 0.0 && (cos_phi != 1.0 || latpole != 90.0 || latitude.abs() == 90.0) {
        return None;
    }
    let (sin, cos) = sin_cos(latitude - native_latitude);
    let pole = if cos_phi == 0.0 {
        (sin == 0.0).then(|| sin_cos(latpole.clamp(-90.0, 90.0)))?
    } else {
        // Two poles fit, and LATPOLE picks the nearer. A tie goes as in wcslib.
        let side = if latpole == 0.0 { -cos_phi } else { latpole };
        let height = ((cos * cos - sin_phi * sin_phi).sqrt() / cos_phi).copysign(side);
        (height.is_finite() && sin / cos_phi >= 0.0).then_some((height, sin / cos_phi))?
    };
    // The plane's origin, the native direction [0, -1, 0], has to land on CRVAL1.
    let rotation = with_pole(pole);
    let (x, y) = (-rotation[0][1], -rotation[1][1]);
    Some(match length(x, y) {
        0.0 => rotation,
        norm => turn(rotation, (-y / norm, x / norm)),
    })
}
