//! Where planes come from, as the planner and the pipeline see it.

mod fits;
mod ingest;
mod store;

use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use async_trait::async_trait;

pub use self::fits::FitsSource;
pub use self::ingest::{Ingested, IngestedStep};
pub use self::store::{Origin, Stored};
use crate::Result;
use crate::cpu::Cpu;
use crate::dataset::{Changes, Digest, Layout};
use crate::fits::{Header, Plane};
use crate::sky::{Dtype, Grid, Hertz, Mjd, Window};
use crate::tile::Patch;

/// Planes on one grid. `Display` names it for a user.
#[async_trait]
pub trait Source: Debug + Display + Send + Sync {
    /// What is known without reading pixels.
    fn facts(&self) -> Facts<'_>;
    /// The base name of the file that `plane` first came from.
    fn name(&self, plane: usize) -> &str;
    /// Changes whenever the plane's pixels may have.
    fn identity(&self, plane: usize) -> Digest;
    /// Its place and record, if the plane comes from a store.
    fn stored(&self, _plane: usize) -> Option<&Stored> {
        None
    }
    /// The `[l, m]` size of the smallest windows that are read without waste.
    fn grain(&self) -> [usize; 2];
    /// The most memory that reading a window of this `[l, m]` size needs, its result included.
    fn memory_for(&self, window: [usize; 2]) -> usize;
    /// The memory that it holds while it is open.
    fn memory_when_open(&self) -> usize;

    /// Whether its pixels are known to come over a network.
    fn is_remote(&self) -> bool {
        false
    }
    /// Errors of `ErrorKind::Input`, here and from the result, do not name the source.
    async fn open(&self, cpu: &Cpu) -> Result<Arc<dyn Opened>>;
}

/// A source that is being read. Calls may come at once and in any order.
#[async_trait]
pub trait Opened: Send + Sync {
    /// The pixels of `window`, and maybe more.
    async fn read(&self, plane: usize, window: &Window) -> Result<Arc<dyn Patch>>;
    /// What the store keeps about the plane, whose pixels it holds as `dtype`.
    async fn provenance(&self, plane: usize, dtype: Dtype) -> Result<Provenance>;
    /// Checks the source's own checksums. What was read is not committed before this has passed.
    async fn verify(&self) -> Result<()>;
}

/// A source's description.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub grid: &'a Grid,
    pub planes: &'a [Plane],
    pub channel_width: Option<Hertz>,
    /// The time stamp in its name.
    pub name_time: Option<Mjd>,
    /// The narrowest type that loses nothing.
    pub dtype: Dtype,
    pub units: Option<&'a str>,
    pub telescope: Option<&'a str>,
    pub object: Option<&'a str>,
    pub observer: Option<&'a str>,
    /// At least the length of any plane's header.
    pub header_bytes: usize,
    /// The same without HISTORY and COMMENT cards.
    pub value_bytes: usize,
}

impl<'a> Facts<'a> {
    /// Those of `planes` in a store with `layout`, but for the sizes of their headers.
    fn in_store(layout: &'a Layout, grid: &'a Grid, planes: &'a [Plane]) -> Self {
        Self {
            grid,
            planes,
            channel_width: None,
            name_time: None,
            dtype: layout.dtype,
            units: layout.units.as_deref(),
            telescope: layout.telescope.as_deref(),
            object: layout.object_name.as_deref(),
            observer: layout.observer.as_deref(),
            header_bytes: 0,
            value_bytes: 0,
        }
    }
}

/// A plane's header, and what has happened to its pixels before now.
#[derive(Clone, Debug)]
pub struct Provenance {
    pub header: Header,
    pub changes: Changes,
    /// 0 unless the pixels are quantised.
    pub quantization_step: f64,
}

impl Provenance {
    /// Of pixels that nothing is known to have changed.
    fn untouched(header: Header) -> Self {
        Self {
            header,
            changes: Changes::default(),
            quantization_step: 0.0,
        }
    }
}

/// One plane of a source.
#[derive(Clone, Debug)]
pub struct Offer {
    pub source: Arc<dyn Source>,
    pub plane: usize,
}

impl Offer {
    /// What is known of its source.
    pub fn facts(&self) -> Facts<'_> {
        self.source.facts()
    }

    /// Changes whenever its pixels may have.
    pub fn identity(&self) -> Digest {
        self.source.identity(self.plane)
    }

    /// The base name of the file that it first came from.
    pub fn name(&self) -> &str {
        self.source.name(self.plane)
    }

    /// Its time, frequency, polarization and beam.
    pub fn labels(&self) -> &Plane {
        &self.facts().planes[self.plane]
    }

    /// Its place and record, if it comes from a store.
    pub fn stored(&self) -> Option<&Stored> {
        self.source.stored(self.plane)
    }

    /// The time to group it by: its own, unless a store has put it in a step already.
    pub fn step_time(&self) -> Mjd {
        self.stored().map_or(self.labels().time, |it| it.time)
    }

    /// Tells its source from every other that is alive.
    pub fn source_key(&self) -> usize {
        source_key(&self.source)
    }
}

/// Tells `source` from every other that is alive.
pub fn source_key(source: &Arc<dyn Source>) -> usize {
    Arc::as_ptr(source).addr()
}

impl Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Plane {
            frequency, stokes, ..
        } = self.labels();
        match self.facts().planes.len() {
            1 => write!(f, "{}", self.source),
            _ => write!(f, "{} ({frequency}, {stokes})", self.source),
        }
    }
}
