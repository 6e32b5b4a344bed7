//! A step of a store that `ovro-ingest` wrote, as a source.

mod array;
mod store;

use std::fmt::{self, Display};
use std::sync::Arc;

use async_trait::async_trait;

pub use self::store::Ingested;
use super::{Facts, Opened, Provenance, Source};
use crate::Result;
use crate::cpu::Cpu;
use crate::dataset::{Cell, Digest, Layout};
use crate::fits::{self, Header, Plane};
use crate::sky::{Dtype, Window};
use crate::tile::{Mosaic, Patch};

/// Far more than a header that is made here takes.
const HEADER_BYTES: usize = 6000;

/// The chosen planes of one step.
#[derive(Clone, Debug)]
pub struct IngestedStep {
    store: Arc<Ingested>,
    name: Arc<str>,
    /// Never empty.
    cells: Arc<[Cell]>,
    labels: Arc<[Plane]>,
}

impl IngestedStep {
    /// The planes among `cells`, which are of one step; `None` if all are gaps.
    pub async fn new(store: &Arc<Ingested>, cells: Vec<Cell>) -> Result<Option<Self>> {
        let mut planes = Vec::new();
        for cell in cells {
            if !store.is_gap(cell).await? {
                planes.push(cell);
            }
        }
        let labels = planes.iter().map(|&cell| Plane {
            time: store.times[cell.slot],
            frequency: store.axes.frequencies[cell.frequency],
            stokes: store.axes.polarizations[cell.polarization],
            beam: store.beam(cell),
        });
        let step = Self {
            labels: labels.collect(),
            cells: planes.into(),
            name: store.dataset.store.location().name().into(),
            store: store.clone(),
        };
        Ok(Some(step).filter(|step| !step.cells.is_empty()))
    }

    fn layout(&self) -> &Layout {
        &self.store.dataset.journal.layout
    }

    /// Says what the store knows of the plane, and no more.
    fn header(&self, plane: usize, dtype: Dtype) -> Header {
        let (facts, labels) = (self.facts(), &self.labels[plane]);
        let mut header = Header::default();
        header.set_logical("SIMPLE", true);
        header.set_integer("BITPIX", dtype.bitpix());
        header.set_integer("NAXIS", 4);
        for (axis, length) in (1..).zip(facts.grid.shape().into_iter().chain([1, 1])) {
            header.set_integer(&format!("NAXIS{axis}"), length as i64);
        }
        let mut celestial = fits::wcs_header(facts.grid);
        celestial.retain(|key| !key.starts_with("NAXIS"));
        header.append(&celestial);
        let stokes = labels.stokes.code() as f64;
        for (axis, name, value) in [(3, "FREQ", labels.frequency.0), (4, "STOKES", stokes)] {
            header.set_text(&format!("CTYPE{axis}"), name);
            for (stem, value) in [("CRVAL", value), ("CRPIX", 1.0), ("CDELT", 1.0)] {
                header.set_float(&format!("{stem}{axis}"), value);
            }
        }
        header.set_text("CUNIT3", "Hz");
        header.set_text("DATE-OBS", &labels.time.to_exact_iso());
        header.set_float("MJD-OBS", labels.time.0);
        header.set_text("TIMESYS", "UTC");
        let texts = [facts.units, facts.telescope, facts.object, facts.observer];
        for (key, text) in ["BUNIT", "TELESCOP", "OBJECT", "OBSERVER"]
            .into_iter()
            .zip(texts)
        {
            text.into_iter().for_each(|text| header.set_text(key, text));
        }
        let beam = labels
            .beam
            .into_iter()
            .flat_map(|it| [it.major, it.minor, it.pa]);
        for (key, angle) in ["BMAJ", "BMIN", "BPA"].into_iter().zip(beam) {
            header.set_float(key, angle.to_degrees());
        }
        header.add_history("fits2zarr imported this plane from a store written by ovro-ingest");
        header
    }
}

impl Display for IngestedStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = self.store.dataset.store.location();
        write!(f, "{location}, step {}", self.cells[0].slot)
    }
}

#[async_trait]
impl Source for IngestedStep {
    fn facts(&self) -> Facts<'_> {
        let grid = &self.store.grids[self.cells[0].slot];
        Facts {
            header_bytes: HEADER_BYTES,
            value_bytes: HEADER_BYTES,
            ..Facts::in_store(self.layout(), grid, &self.labels)
        }
    }

    /// The store's, since it keeps no file's.
    fn name(&self, _: usize) -> &str {
        &self.name
    }

    fn identity(&self, plane: usize) -> Digest {
        Digest::of(&(self.store.run, self.cells[plane]))
    }

    fn grain(&self) -> [usize; 2] {
        let [.., l, m] = self.layout().chunks;
        [l, m]
    }

    fn memory_for(&self, window: [usize; 2]) -> usize {
        let blank = window[0] * window[1] * self.layout().dtype.size();
        self.store.dataset.window_memory(window) + blank
    }

    fn memory_when_open(&self) -> usize {
        0
    }

    async fn open(&self, _: &Cpu) -> Result<Arc<dyn Opened>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Opened for IngestedStep {
    async fn read(&self, plane: usize, window: &Window) -> Result<Arc<dyn Patch>> {
        let tiles = self.store.read(self.cells[plane], window).await?;
        Ok(Arc::new(Mosaic(tiles)))
    }

    async fn provenance(&self, plane: usize, dtype: Dtype) -> Result<Provenance> {
        Ok(Provenance::untouched(self.header(plane, dtype)))
    }

    /// The store has no checksums.
    async fn verify(&self) -> Result<()> {
        Ok(())
    }
}
