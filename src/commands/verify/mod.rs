//! `verify`: proves that a store holds what it says it holds.

mod against;
mod coordinates;
mod judge;
mod metadata;
mod pixels;
mod presence;
mod report;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use itertools::Itertools;

use self::against::Inputs;
pub use self::report::{Against, DamagedPlane, DamagedStep, Fault, FileVerdict, VerifyReport};
use super::selection::Selected;
use super::{Connection, InputOptions, PlaneName, Resources, Selection};
use crate::dataset::{Array, Cell, Dataset, Record};
use crate::plan::Grouping;
use crate::sky::{Grid, Mjd};
use crate::storage::{Location, Store};
use crate::{Error, ErrorKind, Monitor, Result};

/// What `verify` checks.
#[derive(Args, Clone, Debug, Default)]
#[command(mut_arg("skip_bad", |arg| arg.hide(true)), mut_arg("frequencies", |arg| arg.hide(true)))]
pub struct VerifyOptions {
    /// Check the metadata, and only that the chunks exist
    #[arg(long, conflicts_with_all = ["against", "from_list"])]
    pub quick: bool,
    /// Also say which of these FITS files, folders, prefixes or globs the store holds
    #[arg(long, value_name = "INPUT", num_args = 1..)]
    pub against: Vec<Location>,
    /// How those files are found and read.
    #[command(flatten)]
    pub input: InputOptions,
    /// How their planes are matched with the store's.
    #[command(flatten)]
    pub grouping: Grouping,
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
        let mut report = examiner.begin().await?;
        let inputs = Inputs::find(options, &mut report).await?;
        // A file is held only if the store's pixels were read and found sound.
        let examiner = Examiner {
            quick: options.quick && inputs.is_none(),
            ..examiner
        };
        let selected = options.selection.apply(&dataset).await?;
        examiner.examine_all(&selected, &mut report).await?;
        if let Some(inputs) = inputs {
            let against = against::compare(&examiner, options, &selected, inputs, &report);
            report.against = Some(against.await?);
        }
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
    /// How many of `SKY` and the other tables show a plane.
    signs: usize,
    faults: Vec<Fault>,
}

impl Plane {
    /// A blank record outweighs one sign of a plane, which may be a stray chunk, but not two.
    fn is_gap(&self) -> bool {
        matches!((self.record, self.signs), (Ok(None), 0..=1) | (Err(()), 0))
    }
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
    /// Checks everything.
    pub async fn report(&self) -> Result<VerifyReport> {
        let mut report = self.begin().await?;
        let selected = Selection::default().apply(self.dataset).await?;
        self.examine_all(&selected, &mut report).await?;
        Ok(report)
    }

    /// Checks the metadata, `cells`, and the steps that they belong to.
    pub async fn report_on(&self, cells: BTreeSet<Cell>) -> Result<VerifyReport> {
        let mut report = self.begin().await?;
        let cells = cells.into_iter().collect_vec();
        let steps =
            (Selected::BATCH / self.dataset.journal.committed.cells_of(0).count().max(1)).max(1);
        for cells in cells.chunk_by(|a, b| a.slot / steps == b.slot / steps) {
            self.examine(cells, &mut report).await?;
        }
        Ok(report)
    }

    /// A report on the metadata alone.
    async fn begin(&self) -> Result<VerifyReport> {
        let Self { dataset, .. } = self;
        let (journal, location) = (&dataset.journal, dataset.store.location());
        if journal.rebuild.is_some() {
            return Err(Error::conflict(format!("{location} is being rebuilt"))
                .with_help("wait for `convert --rebuild` to end, or run it again to finish"));
        }
        let mut report = VerifyReport::new(location, self.quick);
        report.damaged_metadata = metadata::check(dataset).await?;
        Ok(report)
    }

    async fn examine_all(&self, selected: &Selected, report: &mut VerifyReport) -> Result<()> {
        let (dataset, journal) = (self.dataset, &self.dataset.journal);
        if !self.quick {
            let bytes = |array| match array {
                Array::Sky => selected.count() as u64 * dataset.tiling(array).plane_bytes(),
                _ => selected.slots.len() as u64 * dataset.tiling(array).plane_bytes(),
            };
            self.monitor
                .expect(journal.layout.images().map(bytes).sum());
        }
        for cells in selected.batches(dataset) {
            self.examine(&cells, report).await?;
        }
        Ok(())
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
        for mut plane in planes {
            if !journal.is_settled(plane.cell) {
                let message =
                    "a --fill-gaps or --repair has claimed it, and is running or was killed";
                plane.faults.insert(0, Fault::new(Array::Sky, message));
            }
            match plane.is_gap() {
                true => report.gaps += 1,
                false => report.planes += 1,
            }
            if !plane.faults.is_empty() {
                let time = steps[&plane.cell.slot].time;
                report.damaged_planes.push(DamagedPlane {
                    plane: PlaneName::new(journal, plane.cell, time, &plane.source_file),
                    is_gap: plane.is_gap() && journal.is_settled(plane.cell),
                    is_record_lost: plane.record.is_err(),
                    faults: plane.faults,
                });
            }
        }
        let damaged = steps.into_iter().filter(|(_, it)| !it.faults.is_empty());
        (report.damaged_steps).extend(damaged.map(|(index, step)| DamagedStep {
            index,
            utc: step.time.map(|time| time.to_string()),
            faults: step.faults,
            grid: step.grid,
        }));
        Ok(())
    }
}
