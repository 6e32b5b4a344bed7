//! Kernels: swap and transpose, resample, quantise, statistics.

mod patch;
mod quantize;
mod resample;
mod tally;

pub use patch::{Mosaic, Patch, Tile};
pub use quantize::{quantize, step_for};
pub use resample::Resampler;
pub use tally::{Lattice, Statistics, Tally};
