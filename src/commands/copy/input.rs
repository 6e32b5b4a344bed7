//! One of the stores that are copied, and the steps that are chosen of it.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::{Itertools, iproduct};

use crate::commands::Selection;
use crate::commands::selection::Selected;
use crate::cpu::Cpu;
use crate::dataset::{Axes, Cell, Dataset, JOURNAL_KEY};
use crate::report::Notices;
use crate::source::{Ingested, IngestedStep, Origin, Source};
use crate::storage::Store;
use crate::{Error, Result};

const CONCURRENT_STEPS: usize = 8;

/// A store to copy from.
#[derive(Debug)]
pub enum Input {
    Own(Arc<Origin>),
    Ingested(Arc<Ingested>),
}

/// What is chosen of one store.
#[derive(Debug, Default)]
pub struct Chosen {
    pub axes: Axes,
    pub steps: Vec<Arc<dyn Source>>,
}

impl Input {
    pub async fn open(store: &Store, cpu: &Cpu) -> Result<Self> {
        if let Some(dataset) = Dataset::find(store, cpu).await? {
            return Origin::new(dataset).map(Self::Own);
        }
        // Its other arrays would be dropped, and its headers made up.
        let is_ours = store.size("plane_record/.zarray").await?.is_some();
        let ingested = Ingested::find(store, cpu).await?.filter(|_| !is_ours);
        ingested.map(Self::Ingested).ok_or_else(|| {
            let location = store.location();
            Error::input(format!(
                "{location} has no {JOURNAL_KEY}, and is no store of ovro-ingest"
            ))
            .with_help("check the location; for FITS files use `fits2zarr convert`")
        })
    }

    pub fn dataset(&self) -> &Dataset {
        match self {
            Self::Own(origin) => &origin.dataset,
            Self::Ingested(ingested) => &ingested.dataset,
        }
    }

    /// Refuses a `target` that this store cannot be told from. `found` is the store of ours there.
    pub async fn refuse_itself(&self, target: &Store, found: Option<&Dataset>) -> Result<()> {
        let (own, key) = (self.dataset(), "SKY/.zarray");
        let is_same = match (self, found) {
            (_, Some(found)) => found.journal.id == own.journal.id,
            (Self::Own(_), None) => false,
            (Self::Ingested(_), None) => {
                let (ours, theirs) = futures::try_join!(own.store.get(key), target.get(key))?;
                ours.map(|it| it.bytes) == theirs.map(|it| it.bytes)
            }
        };
        if !is_same {
            return Ok(());
        }
        let (from, to) = (own.store.location(), target.location());
        Err(Error::usage(format!(
            "{to} is the source {from} itself, or a file-by-file copy of it"
        ))
        .with_help("copy to a new location"))
    }

    /// Reads all but the pixels of the planes in `selection`, a part of `memory` at a time.
    pub async fn choose(
        &self,
        selection: &Selection,
        memory: usize,
        notices: &mut Notices,
    ) -> Result<Chosen> {
        let dataset = self.dataset();
        let (journal, location) = (&dataset.journal, dataset.store.location());
        let (axes, times) = match self {
            Self::Own(_) => (
                journal.axes.within(journal.committed),
                dataset.times(0..journal.committed.steps).await?,
            ),
            Self::Ingested(ingested) => (ingested.axes.clone(), ingested.times.clone()),
        };
        let selected = selection.among(&times, &axes);
        let mut steps = Vec::<Arc<dyn Source>>::new();
        match self {
            Self::Own(origin) => {
                for cells in selected.batches(dataset) {
                    for step in origin.steps(&cells, &times, memory / 16).await? {
                        steps.push(Arc::new(step));
                    }
                }
            }
            Self::Ingested(ingested) => {
                let each = selected
                    .slots
                    .iter()
                    .map(|&slot| IngestedStep::new(ingested, cells(&selected, slot)));
                let each = stream::iter(each.collect_vec()).buffered(CONCURRENT_STEPS);
                for step in each.try_collect::<Vec<_>>().await?.into_iter().flatten() {
                    steps.push(Arc::new(step));
                }
                warn_of(ingested, notices);
            }
        }
        if steps.len() < selected.slots.len() && selected.count() > 0 {
            let left = selected.slots.len() - steps.len();
            notices.add(
                "steps that have no plane are left out",
                format!("{left} of {location}"),
            );
        }
        let axes = Axes {
            frequencies: selected
                .frequencies
                .iter()
                .map(|&at| axes.frequencies[at])
                .collect(),
            polarizations: selected
                .polarizations
                .iter()
                .map(|&at| axes.polarizations[at])
                .collect(),
        };
        Ok(Chosen { axes, steps })
    }
}

fn cells(selected: &Selected, slot: usize) -> Vec<Cell> {
    iproduct!(&selected.frequencies, &selected.polarizations)
        .map(|(&frequency, &stokes)| Cell::from([slot, frequency, stokes]))
        .collect()
}

fn warn_of(ingested: &Ingested, notices: &mut Notices) {
    let location = ingested.dataset.store.location();
    if ingested.grids[0].is_unpointed() {
        notices.add(
            "ovro-ingest kept one RA/Dec grid and WCS for all steps, so the imported steps get neither; \
             convert their FITS files to have them",
            location,
        );
    }
    notices.add(
        "ovro-ingest's labels are kept as they are: its beams are nominal, and its frequencies may lie megahertz \
         below those in the FITS headers, in which case append with --frequency-tolerance, a little above the difference",
        location,
    );
}
