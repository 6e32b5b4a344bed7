//! Streams radio-astronomy FITS images into one growing Zarr store.
//!
//! Each command of the `fits2zarr` program is an `async` function here, with an options struct
//! whose default is the program's. They need a Tokio runtime. A [`Location`] parses from a path or
//! a URL, or is a prefix in any [`object_store`] store:
//!
//! ```
//! use std::sync::Arc;
//!
//! use fits2zarr::object_store::memory::InMemory;
//! use fits2zarr::{ConvertOptions, Location, Monitor, VerifyOptions};
//!
//! # #[tokio::main]
//! # async fn main() -> fits2zarr::Result<()> {
//! let inputs = ["tests/samples".parse()?];
//! let store = Location::in_store(Arc::new(InMemory::new()), "night.zarr");
//! let mut options = ConvertOptions::default();
//! options.rules.layout.chunk_lm = Some(32);
//!
//! // A clone of the monitor shows the progress to another task, and lets it cancel the run.
//! let monitor = Monitor::default();
//! let report = fits2zarr::convert(&inputs, &store, &options, &monitor).await?;
//! assert_eq!((report.steps_visible, report.planes_written), (3, 6));
//!
//! let again = fits2zarr::convert(&inputs, &store, &options, &monitor).await?;
//! assert_eq!((again.planes_written, again.planes_skipped), (0, 6));
//!
//! let verdict = fits2zarr::verify(&store, &VerifyOptions::default(), &monitor).await?;
//! assert_eq!(verdict.failure(), None);
//! # Ok(())
//! # }
//! ```
//!
//! An [`Error`] has an [`ErrorKind`] that says what to do about it. [`normalize_chunks`] resolves
//! a chunk specification:
//!
//! ```
//! use fits2zarr::{Template, normalize_chunks};
//!
//! let dimensions = [("time", 10), ("l", 4096), ("m", 4096)];
//! let template = Template {
//!     dimensions: dimensions.map(|(name, size)| (name.into(), size)).into(),
//!     item_sizes: vec![4],
//! };
//! let chunks = normalize_chunks(&"time=1,...=4MiB".parse()?, &template, false, None)?;
//! assert_eq!(chunks, [1, 1024, 1024]);
//! # Ok::<(), fits2zarr::Error>(())
//! ```

mod allocator;
mod error;
mod monitor;
mod report;

// In the order in which they may use each other. Those that are public are so for the binary, the
// simulation and the fuzz target, and are no part of the API.
#[doc(hidden)]
pub mod storage;

#[doc(hidden)]
pub mod sky;

#[doc(hidden)]
pub mod cpu;

#[doc(hidden)]
pub mod fits;

#[doc(hidden)]
pub mod tile;

#[doc(hidden)]
pub mod dataset;

mod source;

#[doc(hidden)]
pub mod plan;

#[doc(hidden)]
pub mod commit;

mod pipeline;

#[doc(hidden)]
pub mod commands;

#[doc(hidden)]
pub mod cli;

#[cfg(feature = "python")]
mod python;

pub use commands::*;
pub use dataset::chunks::{ChunkSpec, Template, normalize_chunks};
pub use dataset::{Format, codec::Codec};
pub use error::{Error, ErrorKind, Result};
pub use fits::TimeFrom;
pub use monitor::{Monitor, Progress};
pub use object_store;
pub use plan::{Grouping, LayoutOptions, Policy, Rules, Seconds, Shards};
pub use report::{Notice, Notices};
pub use sky::{Dtype, Hertz, Mjd, Stokes};
pub use storage::{Access, Location, Requests};
