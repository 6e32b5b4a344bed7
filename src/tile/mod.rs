//! Kernels: swap and transpose, resample, quantise, statistics.

mod lattice;
mod patch;
mod quantize;
mod resample;
mod tally;
#[cfg(test)]
mod tests;
mod transpose;
mod untranspose;

pub use lattice::Lattice;
pub use patch::{Mosaic, Patch, Tile};
pub use quantize::{quantize, step_for};
pub use resample::Resampler;
pub use tally::{Statistics, Tally};
pub use untranspose::untranspose;
