//! `verify`: proves that a store holds what it says it holds.

mod coordinates;
mod metadata;
mod pixels;
mod presence;
mod report;
mod tables;

use std::collections::BTreeMap;

use clap::Args;

pub use self::report::{DamagedPlane, DamagedStep, Fault, VerifyReport};
use super::{Connection, PlaneName, Resources, Selection};
use crate::dataset::{Array, Cell, Dataset, Record};
use crate::sky::{Grid, Mjd};
use crate::storage::{Location, Store};
use crate::{Error, ErrorKind, Monitor, Result};

/// What `verify` checks.
#[derive(Args, Clone, Debug, Default)]
pub struct VerifyOptions {
    /// Check the metadata, and only that the chunks exist
    #[arg(long)]
    pub quick: bool,
    /// The planes to check.
    #[command(flatten)]
    pub selection: Selection,
    /// How to reach the store.
    #[command(flatten)]
    pub connection: Connection,
    /// Memory and threads.
    #[command(flatten)]
    pub resources: Resources,
}

/// Checks the store at `store`. Damage is no error here: see [`VerifyReport::failure`].
pub async fn verify(
    store: &Location,
    options: &VerifyOptions,
    monitor: &Monitor,
) -> Result<VerifyReport> {
    let run = async {
        let store = Store::open(store, &options.connection.target()).await?;
        let dataset = Dataset::open(&store, &options.resources.cpu()?).await?;
        let examiner = Examiner {
            dataset: &dataset,
            quick: options.quick,
            memory: options.resources.memory()?,
            monitor,
        };
        let report = examiner.report(&options.selection).await?;
        if report.failure().is_some() {
            let now = Dataset::open(&store, &dataset.cpu).await?.journal;
            if now.generation != dataset.journal.generation {
                let message = format!("{} was changed while it was checked", store.location());
                return Err(Error::new(ErrorKind::Retryable, message).with_help("check it again"));
            }
        }
        Ok(report)
    };
    monitor.unless_cancelled(run).await
}

/// Looks for damage in one store.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Examiner<'a> {
    pub dataset: &'a Dataset,
    /// Whether it is enough that a chunk exists.
    pub quick: bool,
    pub memory: usize,
    pub monitor: &'a Monitor,
}

/// What was found at one cell.
#[derive(Debug)]
struct Plane {
    cell: Cell,
    /// `Ok(None)` for a gap.
    record: Result<Option<Record>, ()>,
    source_file: String,
    faults: Vec<Fault>,
}

/// What was found at one time step.
#[derive(Debug, Default)]
struct Step {
    time: Option<Mjd>,
    /// From the header of one of its sound planes.
    grid: Option<Grid>,
    faults: Vec<Fault>,
}

type Steps = BTreeMap<usize, Step>;

impl Examiner<'_> {
    /// Checks the metadata and the chosen planes.
    pub async fn report(&self, selection: &Selection) -> Result<VerifyReport> {
        let Self { dataset, .. } = self;
        let (journal, location) = (&dataset.journal, dataset.store.location());
        if journal.rebuild.is_some() {
            return Err(Error::conflict(format!("{location} is being rebuilt"))
                .with_help("wait for `convert --rebuild` to end, or run it again to finish"));
        }
        let mut report = VerifyReport::new(location, self.quick);
        report.damaged_metadata = metadata::check(dataset).await?;
        let selected = selection.apply(dataset).await?;
        if !self.quick {
            let bytes = |array| match array {
                Array::Sky => selected.count() as u64 * dataset.tiling(array).plane_bytes(),
                _ => selected.slots.len() as u64 * dataset.tiling(array).plane_bytes(),
            };
            self.monitor
                .expect(journal.layout.images().map(bytes).sum());
        }
        for mut cells in selected.batches(dataset) {
            for cell in cells.extract_if(.., |cell| !journal.is_settled(*cell)) {
                let name = PlaneName::new(journal, cell, None, "");
                report.unchecked(name);
            }
            self.examine(&cells, &mut report).await?;
        }
        Ok(report)
    }

    /// Adds to `report` what is wrong with `cells`, and with the steps that they belong to.
    async fn examine(&self, cells: &[Cell], report: &mut VerifyReport) -> Result<()> {
        let journal = &self.dataset.journal;
        let mut steps = tables::steps(self.dataset, cells).await?;
        let mut planes = tables::planes(self, cells, &mut steps).await?;
        if self.quick {
            presence::check(self.dataset, &mut planes, &mut steps).await?;
        } else {
            pixels::check(self, &mut planes).await?;
            coordinates::check(self, &mut steps).await?;
        }
        report.steps += steps.len();
        for plane in planes {
            match plane.record {
                Ok(None) => report.gaps += 1,
                _ => report.planes += 1,
            }
            if !plane.faults.is_empty() {
                let time = steps[&plane.cell.slot].time;
                report.damaged_planes.push(DamagedPlane {
                    plane: PlaneName::new(journal, plane.cell, time, &plane.source_file),
                    faults: plane.faults,
                });
            }
        }
        let damaged = steps.into_iter().filter(|(_, it)| !it.faults.is_empty());
        (report.damaged_steps).extend(damaged.map(|(index, step)| DamagedStep {
            index,
            utc: step.time.map(|time| time.to_string()),
            faults: step.faults,
        }));
        Ok(())
    }
}
