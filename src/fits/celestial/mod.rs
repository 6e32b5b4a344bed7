//! Celestial WCS cards, read into a grid and written from one.

mod keys;
mod linear;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::read_grid;
pub use write::{HEADER_GROWTH, header_on_grid, wcs_header};
