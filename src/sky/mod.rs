//! The vocabulary: times, frequencies, Stokes parameters, beams, grids and projections.

mod canvas;
mod draw;
mod grid;
mod labels;
mod mapping;
mod plate;
mod projection;
mod radial;
mod sphere;
#[cfg(test)]
pub(crate) mod tests;
mod time_scale;
mod trig;
mod wcs;

pub use canvas::{Canvas, Dtype, Pixel, Window};
pub use grid::{Coordinate, Grid, Relation};
pub use labels::{Beam, Hertz, Mjd, Stokes};
pub(crate) use mapping::{Curved, Mapping};
pub use time_scale::TimeScale;
pub(crate) use trig::{Real, length, sin_cos};
pub use wcs::Frame;
pub(crate) use wcs::{Matrix, Wcs};
