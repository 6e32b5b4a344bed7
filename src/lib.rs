//! Streams radio-astronomy FITS images into one growing Zarr store.

pub mod error;

pub mod storage;

pub mod sky;

pub mod cpu;

pub mod fits;

pub mod tile;

pub mod dataset;

pub use error::{Error, ErrorKind, Result};
