//! Celestial WCS cards, read into a grid and written from one.
#![allow(unused_variables)]

use super::Header;
use crate::{Result, sky::Grid};

/// `axes` are the 1-based FITS numbers of the `[l, m]` axes, and `shape` their lengths.
pub fn read_grid(header: &Header, axes: [usize; 2], shape: [usize; 2]) -> Result<Grid> {
    todo!()
}

/// The grid as a header of two axes, NAXISn included.
pub fn wcs_header(grid: &Grid) -> Header {
    todo!()
}

/// Rewrites a header whose sky axes are 1 and 2 to describe pixels resampled onto `grid`.
pub fn header_on_grid(header: &mut Header, grid: &Grid) {
    todo!()
}
