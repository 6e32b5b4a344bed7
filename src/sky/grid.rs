//! A plane's pixels and where they lie on the sky.
#![allow(unused_variables, dead_code)]

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Canvas, Dtype};

/// The celestial frame, as the header states it. Equal frames may share a store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// `icrs`, `fk5`, `fk4`, `galactic`, ..., or `unknown`.
    pub name: String,
    pub equinox: Option<f64>,
}
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}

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
}

impl Grid {
    /// Pixels along `[l, m]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }
    /// The store's `l` (0) or `m` (1) coordinate, in radians.
    pub fn axis(&self, which: usize) -> Vec<f64> {
        todo!()
    }
    /// The side of a square of one pixel's area, in radians.
    pub fn pixel_size(&self) -> f64 {
        todo!()
    }
    pub fn frame(&self) -> Frame {
        todo!()
    }
    /// The type that resolves RA and Dec to a hundredth of a pixel, or why the grid gives none.
    pub fn coordinate_dtype(&self) -> Result<Dtype, String> {
        todo!()
    }
    /// This grid's pointing, projection and rotation with the `l` and `m` axes of `store`.
    /// Equal to `self` when the axes already agree.
    pub fn with_axes_of(&self, store: &Grid) -> Grid {
        todo!()
    }
    pub fn relation_to(&self, target: &Grid) -> Relation {
        todo!()
    }
    /// Draws RA or Dec in degrees, NaN off the sphere, and all NaN if the grid gives none.
    pub fn draw(&self, which: Coordinate, canvas: &mut Canvas) {
        todo!()
    }
    /// A grid with no WCS.
    pub fn bare(shape: [usize; 2]) -> Grid {
        Grid { shape }
    }
}
