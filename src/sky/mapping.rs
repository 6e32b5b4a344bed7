//! Where the pixels of one grid lie on another.

use std::mem;

use itertools::iproduct;
use multiversion::multiversion;

use super::Grid;
use super::draw::dot;
use super::grid::TOLERANCE;
use super::projection::{RUN, deproject, project};
use super::sphere::{Rotation, Sphere};
use super::trig::length;

/// Points along each side of the lattice on which two grids are compared.
const SAMPLES: u32 = 9;

/// From pixels of a target to positions on a source, both counted from 0.
#[derive(Clone, Debug)]
pub enum Mapping {
    /// `l` depends only on `l`, and `m` on `m`. This also holds for pixels off the sphere.
    Separable([Line; 2]),
    /// Any other.
    Curved(Box<Curved>),
}

/// The mapping of one axis.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub scale: f64,
    pub offset: f64,
}

impl Line {
    /// The position of a target's pixel.
    pub fn at(self, pixel: f64) -> f64 {
        pixel * self.scale + self.offset
    }
}

/// A mapping by way of the sky.
#[derive(Clone, Debug)]
pub struct Curved {
    target: Sphere,
    rotation: Rotation,
    source: Sphere,
}

impl Mapping {
    /// `None` unless both grids lie on the same sphere.
    pub fn new(source: &Grid, target: &Grid) -> Option<Self> {
        let (from, to) = (source.wcs(), target.wcs());
        // A plate solution has no inverse.
        let plates = !(from.plate.is_empty() && to.plate.is_empty());
        if plates || from.frame() != to.frame() || from.kind(0).0 != to.kind(0).0 {
            return None;
        }
        let (from_sphere, to_sphere) = (Sphere::new(from).ok()?, Sphere::new(to).ok()?);
        let lines = [0, 1].map(|axis| Line {
            scale: to.cdelt[axis] / from.cdelt[axis],
            offset: from_sphere.origin[axis] + to.offset(axis, 0.0) / from.cdelt[axis],
        });
        if from.with_axes_of(to) == *to {
            return Some(Self::Separable(lines));
        }
        let curved = Curved {
            rotation: to_sphere.rotation_to(&from_sphere),
            target: to_sphere,
            source: from_sphere,
        };
        Some(match curved.straighten(lines, target.shape()) {
            Some(lines) => Self::Separable(lines),
            None => Self::Curved(Box::new(curved)),
        })
    }

    /// NaN where the source's projection does not show the pixel's direction.
    pub fn at(&self, pixel: [f64; 2]) -> [f64; 2] {
        match self {
            Self::Separable(lines) => [0, 1].map(|axis| lines[axis].at(pixel[axis])),
            Self::Curved(curved) => curved.at(pixel),
        }
    }

    /// Source pixels for each target pixel along the source's axes, near the reference pixels.
    pub fn scales(&self) -> [f64; 2] {
        match self {
            Self::Separable(lines) => lines.map(|line| line.scale.abs()),
            Self::Curved(curved) => {
                let ([[a, b], [c, d]], [[e, f], [g, h]]) = (curved.source.cd, curved.target.cd);
                let rows = [
                    [d * e - b * g, d * f - b * h],
                    [a * g - c * e, a * h - c * f],
                ];
                rows.map(|[x, y]| length(x, y) / (a * d - b * c).abs())
            }
        }
    }

    /// The whole pixels to add, if that is all there is to do for a target of this shape.
    pub fn shift(&self, shape: [usize; 2]) -> Option<[isize; 2]> {
        let Self::Separable(lines) = self else {
            return None;
        };
        let shift = lines.map(|line| line.offset.round());
        let fits = iproduct!(0..2, [0.0, 1.0]).all(|(axis, end)| {
            let pixel = end * (shape[axis] as f64 - 1.0);
            (lines[axis].at(pixel) - (pixel + shift[axis])).abs() <= TOLERANCE
        });
        fits.then(|| shift.map(|shift| shift as isize))
    }
}

impl Curved {
    /// The most pixels that [`Self::run`] takes.
    pub const RUN: usize = RUN;

    /// Gives the source positions of the pixels at `l` and from `m` on, or NaN.
    pub fn run(&self, l: f64, m: f64, ls: &mut [f64], ms: &mut [f64]) {
        run(self, l, m, ls, ms);
    }

    /// Whether a pixel of the target lies on the sphere, so that its position says something of the sky.
    pub fn shows(&self, pixel: [f64; 2]) -> bool {
        self.target.shows(pixel)
    }

    fn at(&self, [l, m]: [f64; 2]) -> [f64; 2] {
        let (mut ls, mut ms) = ([0.0], [0.0]);
        self.run(l, m, &mut ls, &mut ms);
        [ls[0], ms[0]]
    }

    /// `lines`, moved to where they follow this mapping over the whole target, if there is such a place.
    fn straighten(&self, mut lines: [Line; 2], shape: [usize; 2]) -> Option<[Line; 2]> {
        let mut errors = [Vec::new(), Vec::new()];
        for (i, j) in iproduct!(0..SAMPLES, 0..SAMPLES) {
            let part = [i, j].map(|step| f64::from(step) / f64::from(SAMPLES - 1));
            let pixel = [0, 1].map(|axis| part[axis] * (shape[axis] as f64 - 1.0));
            if !self.shows(pixel) {
                continue;
            }
            let exact = self.at(pixel);
            for axis in (0..2).filter(|&axis| exact[axis].is_finite()) {
                errors[axis].push(exact[axis] - lines[axis].at(pixel[axis]));
            }
        }
        for (line, errors) in lines.iter_mut().zip(&mut errors) {
            errors.sort_by(f64::total_cmp);
            let (low, high) = (errors.first()?, errors.last()?);
            let allowed = TOLERANCE * line.scale.abs().min(1.0);
            if errors.len() < SAMPLES as usize || high - low > allowed {
                return None;
            }
            line.offset += (low + high) / 2.0;
        }
        Some(lines)
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
fn run(curved: &Curved, l: f64, m: f64, xs: &mut [f64], ys: &mut [f64]) {
    let Curved {
        target,
        rotation,
        source,
    } = curved;
    let [us, vs, ws] = &mut [[0.0f64; RUN]; 3];
    target.points(l, m, xs, ys);
    deproject(&target.projection, xs, ys, [us, vs, ws]);
    for at in 0..xs.len().min(RUN) {
        let (u, v, w) = (us[at], vs[at], ws[at]);
        let scale = dot([u, v, w], u, v, w).sqrt().recip();
        us[at] = dot(rotation[0], u, v, w) * scale;
        vs[at] = dot(rotation[1], u, v, w) * scale;
        ws[at] = dot(rotation[2], u, v, w) * scale;
    }
    let [new_xs, new_ys] = &mut [[0.0; RUN]; 2];
    project(
        &source.projection,
        [us, vs, ws],
        &mut new_xs[..xs.len()],
        new_ys,
    );
    // Pixels off the sphere have no direction. Within one projection they keep their place in the plane.
    let alike = mem::discriminant(&source.projection) == mem::discriminant(&target.projection);
    let [[a, b], [c, d]] = source.cd;
    let per_area = (a * d - b * c).recip();
    for at in 0..xs.len().min(ys.len()).min(RUN) {
        let stays = alike & us[at].is_nan();
        let (x, y) = if stays {
            (xs[at], ys[at])
        } else {
            (new_xs[at], new_ys[at])
        };
        xs[at] = source.origin[0] + (d * x - b * y) * per_area;
        ys[at] = source.origin[1] + (a * y - c * x) * per_area;
    }
}
