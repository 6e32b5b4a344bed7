//! A plane's pixels and where they lie on the sky.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::draw::draw;
use super::mapping::Mapping;
use super::sphere::Sphere;
use super::wcs::{Frame, Wcs};
use super::{Canvas, Dtype};

/// Positions that differ by less than this part of a pixel are the same.
pub(super) const TOLERANCE: f64 = 0.01;
/// Grids show one field if their middles lie within this part of the narrower one's width.
const FIELD_TOLERANCE: f64 = 0.05;
/// The largest ratio of pixel sizes to resample between. It bounds the kernel's size.
const MAX_RATIO: f64 = 64.0;
/// The most PV cards that resampling may add to a header, whose width in the store is fixed.
const MAX_NEW_PARAMETERS: usize = 8;
/// The gap between 32-bit floats near 360.
const FLOAT32_STEP: f64 = 256.0 * f32::EPSILON as f64;
/// From this pixel size on, in degrees, 32-bit arithmetic errs by well under `TOLERANCE`.
const COARSE: f64 = 1.0 / 60.0;

/// The CTYPEs of offsets from a pointing that is not known.
const UNPOINTED: [&str; 2] = ["L_OFFSET", "M_OFFSET"];

/// One of the two sky coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coordinate {
    RightAscension,
    Declination,
}

/// How a plane's grid stands to the grid that it is to be stored on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// Pixels can be copied bit for bit.
    Same,
    /// The same field at another resolution or size, or with a slightly different centre.
    Resample,
    /// Another field, or grids that differ and cannot be mapped onto each other.
    OtherField,
}

/// Shape and celestial WCS. Its JSON is compact, round-trips exactly and is part of the store's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    shape: [usize; 2],
    #[serde(flatten)]
    wcs: Arc<Wcs>,
}

impl Grid {
    pub(crate) fn new(shape: [usize; 2], wcs: Wcs) -> Self {
        Self {
            shape,
            wcs: Arc::new(wcs),
        }
    }

    /// A grid with no WCS.
    pub fn bare(shape: [usize; 2]) -> Self {
        Self::new(shape, Wcs::default())
    }

    /// A grid of which only the `[l, m]` coordinates are known, in radians; `None` unless they are evenly spaced.
    pub fn unpointed(axes: [&[f64]; 2]) -> Option<Self> {
        let mut wcs = Wcs {
            ctype: UNPOINTED.map(String::from),
            ..Wcs::default()
        };
        for (at, values) in axes.into_iter().enumerate() {
            let step = (values.last()? - values[0]) / (values.len() - 1) as f64;
            let is_even = |(n, value): (usize, &f64)| {
                ((value - values[0]) / step - n as f64).abs() <= TOLERANCE
            };
            if !step.to_degrees().is_normal() || !values.iter().enumerate().all(is_even) {
                return None;
            }
            wcs.cdelt[at] = step.to_degrees();
            wcs.crpix[at] = 1.0 - (values[0] / step * 1e6).round() / 1e6;
        }
        Some(Self::new(axes.map(<[f64]>::len), wcs))
    }

    /// Whether it was made by [`Self::unpointed`], and so could be any field in any frame.
    pub fn is_unpointed(&self) -> bool {
        self.wcs.ctype == UNPOINTED
    }

    pub(crate) fn wcs(&self) -> &Wcs {
        &self.wcs
    }

    /// Pixels along `[l, m]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The store's `l` (0) or `m` (1) coordinate, in radians.
    pub fn axis(&self, which: usize) -> Vec<f64> {
        let (origin, step) = (
            self.wcs.crpix[which] - 1.0,
            self.wcs.cdelt[which].to_radians(),
        );
        // Adding 0 turns -0 into 0.
        (0..self.shape[which])
            .map(|at| (at as f64 - origin) * step + 0.0)
            .collect()
    }

    /// The side of a square of one pixel's area, in radians.
    pub fn pixel_size(&self) -> f64 {
        let area = Some(self.wcs.determinant()).filter(|area| area.is_normal());
        let area = area.unwrap_or(self.wcs.cdelt[0] * self.wcs.cdelt[1]);
        area.abs().sqrt().to_radians()
    }

    /// The frame that the header states or implies.
    pub fn frame(&self) -> Frame {
        self.wcs.frame()
    }

    /// Size, resolution and pointing, for messages.
    pub fn outline(&self) -> String {
        let ([l, m], wcs) = (self.shape, &self.wcs);
        if **wcs == Wcs::default() {
            return format!("{l} x {m} pixels with no WCS");
        }
        let degrees = self.pixel_size().to_degrees();
        let units = [
            (1.0, "deg"),
            (60.0, "arcmin"),
            (3600.0, "arcsec"),
            (3.6e6, "mas"),
        ];
        let fitting = units
            .iter()
            .find(|(per_degree, _)| degrees * per_degree > 0.99999);
        let (per_degree, unit) = fitting.unwrap_or(&units[3]);
        let size = (degrees * per_degree * 1e4).round() / 1e4;
        let kind = match wcs.kind(0) {
            ("RA", code) if !code.is_empty() => code,
            ("", _) => "unnamed axes",
            _ => &wcs.ctype[0],
        };
        // Enough decimals to tell apart two centres that lie a pixel from each other.
        let digits = (-degrees.log10()).ceil().clamp(3.0, 12.0) as usize;
        let (lon, lat) = (wcs.crval[0].rem_euclid(360.0), wcs.crval[1]);
        let mut outline =
            format!("{l} x {m} pixels of {size} {unit}, {kind} at {lon:.digits$}, {lat:+.digits$}");
        if (0..2).any(|axis| (wcs.crpix[axis] - 1.0 - self.middle()[axis]).abs() > 1.0) {
            outline += &format!(" (CRPIX {}, {})", wcs.crpix[0], wcs.crpix[1]);
        }
        outline
    }

    fn middle(&self) -> [f64; 2] {
        self.shape.map(|pixels| (pixels as f64 - 1.0) / 2.0)
    }

    /// Degrees along an axis at its first and last pixel, each moved out by `margin` pixels.
    fn ends(&self, axis: usize, margin: f64) -> [f64; 2] {
        [-margin, self.shape[axis] as f64 - 1.0 + margin].map(|at| self.wcs.offset(axis, at))
    }

    fn equatorial(&self) -> Result<Sphere, String> {
        let sphere = Sphere::new(&self.wcs)?;
        let [lon, lat] = &self.wcs.ctype;
        let found = self.wcs.is_equatorial().then_some(sphere);
        found.ok_or_else(|| format!("the axes are {lon} and {lat}, not RA and Dec"))
    }

    /// The type that resolves RA and Dec to a hundredth of a pixel, or why the grid gives none.
    pub fn coordinate_dtype(&self) -> Result<Dtype, String> {
        self.equatorial()?;
        let enough = FLOAT32_STEP <= TOLERANCE * self.pixel_size().to_degrees();
        Ok(if enough {
            Dtype::Float32
        } else {
            Dtype::Float64
        })
    }

    /// Draws RA or Dec in degrees, NaN off the sphere, and all NaN if the grid gives none.
    /// A pixel's bits depend neither on the canvas's window nor on the CPU.
    pub fn draw(&self, which: Coordinate, canvas: &mut Canvas) {
        let Ok(sphere) = &self.equatorial() else {
            return canvas.clear();
        };
        match canvas.dtype {
            Dtype::Float32 if self.pixel_size().to_degrees() >= COARSE => {
                draw::<f32, f32>(sphere, which, canvas);
            }
            Dtype::Float32 => draw::<f64, f32>(sphere, which, canvas),
            Dtype::Float64 => draw::<f64, f64>(sphere, which, canvas),
        }
    }

    /// Whether the shapes are equal, and `l` and `m` agree within a hundredth of a pixel.
    pub fn same_axes(&self, other: &Self) -> bool {
        let agree = |axis: usize| {
            let allowed = TOLERANCE * self.wcs.cdelt[axis].abs();
            let (ours, theirs) = (self.ends(axis, 0.5), other.ends(axis, 0.5));
            (0..2).all(|end| (ours[end] - theirs[end]).abs() <= allowed)
        };
        self.shape == other.shape && agree(0) && agree(1)
    }

    /// Whether these axes span those of `other`, but for a rim of one pixel of the coarser grid.
    pub fn covers(&self, other: &Self) -> bool {
        (0..2).all(|axis| {
            let coarser = self.wcs.cdelt[axis].abs().max(other.wcs.cdelt[axis].abs());
            let (rim, [a, b]) = (coarser * (1.0 + TOLERANCE), self.ends(axis, 0.5));
            let span = a.min(b) - rim..=a.max(b) + rim;
            other.ends(axis, 0.5).iter().all(|end| span.contains(end))
        })
    }

    /// This grid's pointing, projection and rotation with the `l` and `m` axes of `store`.
    /// Equal to `self` when the axes already agree.
    pub fn with_axes_of(&self, store: &Self) -> Self {
        if self.same_axes(store) {
            return self.clone();
        }
        Self::new(store.shape, self.wcs.with_axes_of(&store.wcs))
    }

    /// What storing this grid's pixels on `target` takes.
    pub fn relation_to(&self, target: &Self) -> Relation {
        if self.same_axes(target)
            && (target.is_unpointed() || self.wcs.with_axes_of(&target.wcs) == *target.wcs)
        {
            return Relation::Same;
        }
        match Mapping::new(self, target) {
            Some(mapping)
                if self.shape == target.shape && mapping.shift(self.shape) == Some([0, 0]) =>
            {
                Relation::Same
            }
            Some(mapping) if self.can_resample(target, &mapping) => Relation::Resample,
            _ => Relation::OtherField,
        }
    }

    fn can_resample(&self, target: &Self, mapping: &Mapping) -> bool {
        let parameters = |grid: &Self| grid.wcs.pv.iter().filter(|&&pv| pv != 0.0).count();
        let (found, middle) = (mapping.at(target.middle()), self.middle());
        let meet = !matches!(mapping, Mapping::Curved(curved) if !curved.shows(target.middle()));
        let near = |axis: usize| {
            let scale = mapping.scales()[axis];
            let width = (self.shape[axis] as f64).min(target.shape[axis] as f64 * scale);
            // Imagers put the centre on a pixel, which may be half a pixel from the middle.
            let allowed = FIELD_TOLERANCE * width + scale.max(1.0) / 2.0;
            (1.0 / MAX_RATIO..=MAX_RATIO).contains(&scale)
                && (found[axis] - middle[axis]).abs() <= allowed
        };
        meet && near(0) && near(1) && parameters(target) <= parameters(self) + MAX_NEW_PARAMETERS
    }
}
