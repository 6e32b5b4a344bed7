//! The vocabulary: times, frequencies, Stokes parameters, beams, grids and projections.

mod canvas;
mod grid;
mod labels;
mod time_scale;

pub use canvas::{Canvas, Dtype, Pixel, Window};
pub use grid::{Coordinate, Frame, Grid, Relation};
pub use labels::{Beam, Hertz, Mjd, Stokes};
pub use time_scale::TimeScale;
