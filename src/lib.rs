//! Streams radio-astronomy FITS images into one growing Zarr store.

pub mod error;

pub mod report;

pub mod monitor;

pub mod storage;

pub mod sky;

pub mod cpu;

pub mod fits;

pub mod tile;

pub mod dataset;

pub mod source;

pub mod plan;

pub mod commit;

pub mod pipeline;

pub mod commands;

pub mod cli;

#[cfg(feature = "python")]
mod python;

pub use error::{Error, ErrorKind, Result};
pub use monitor::{Monitor, Progress};
