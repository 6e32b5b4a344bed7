//! `plan`: what `convert` would do.

use std::fmt::{self, Display};

use bytesize::ByteSize;
use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::output::{name_help, store_location};
use super::saved::SavedPlan;
use crate::commands::gather::{Gathered, Gatherer, InputOptions, skippable};
use crate::commands::writing::{Session, Strictness, late_error};
use crate::commands::{Connection, Resources};
use crate::dataset::{Array, Axes, Extent, Layout};
use crate::plan::{Coverage, Plan, Request, Rules};
use crate::report::{Notices, Printable, count};
use crate::storage::{Location, Store};
use crate::{Error, Monitor, Result};

/// How much noise shrinks, exact and quantised.
const EXPECTED_RATIOS: [f64; 2] = [1.15, 5.0];
/// The most rows and columns of the coverage map on a terminal.
const MAP_SIZE: [usize; 2] = [40, 64];

/// The options of [`plan`].
#[derive(Args, Clone, Debug, Default)]
pub struct PlanOptions {
    /// Write the inputs and options to this file or object, for `convert --plan`
    #[arg(long, value_name = "FILE")]
    pub save: Option<Location>,
    /// The store's name, if the output is a folder.
    #[arg(long, value_name = "NAME", help = name_help())]
    pub zarr_name: Option<String>,
    /// How files are found and read.
    #[command(flatten)]
    pub input: InputOptions,
    /// Where planes go and how they are stored.
    #[command(flatten)]
    pub rules: Rules,
    /// How to reach buckets.
    #[command(flatten)]
    pub connection: Connection,
    /// What `convert` would be allowed to use of the machine.
    #[command(flatten)]
    pub resources: Resources,
}

/// What `convert` would do.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PlanReport {
    /// The store's location, if one was given.
    pub store: Option<String>,
    /// The steps that the store has now.
    pub steps_stored: usize,
    /// The files that would be used.
    pub files: usize,
    /// The steps that would get planes.
    pub steps_to_write: usize,
    /// The planes that would be written.
    pub planes_to_write: usize,
    /// The planes of the inputs that the store has.
    pub planes_stored: usize,
    /// The frequencies and polarizations that the store would have.
    #[serde(flatten)]
    pub axes: Axes,
    /// The store's grid, types and chunk shapes.
    pub layout: Option<Layout>,
    /// Every step of the inputs.
    pub coverage: Vec<Coverage>,
    /// What the images would add to the store, if they are mostly noise.
    pub estimated_bytes: u64,
    /// About how many writes that takes.
    pub estimated_requests: usize,
    /// What would be left out, changed or missing.
    pub notices: Notices,
    /// Why `convert` would fail.
    #[serde(skip)]
    pub problems: Vec<Error>,
}

/// Works out what `convert` would do with `inputs`, and writes nothing to the store.
pub async fn plan(
    inputs: &[Location],
    output: Option<&Location>,
    options: &PlanOptions,
    monitor: &Monitor,
) -> Result<PlanReport> {
    let run = async {
        let location = output.map(|output| store_location(output, options.zarr_name.as_deref()));
        let nowhere = Location::in_store(
            std::sync::Arc::new(object_store::memory::InMemory::new()),
            "",
        );
        let store = Store::open(
            location.as_ref().unwrap_or(&nowhere),
            &options.connection.target(),
        )
        .await?;
        let mut session = Session::new(store, &options.resources, Strictness::Any, false, monitor)?;
        let mut gatherer = Gatherer::new(inputs, &options.input, options.connection.source());
        let Gathered {
            sources,
            bad,
            problems,
            notices,
        } = gatherer.gather().await?;
        let saved = options.save.as_ref().map(|_| {
            SavedPlan::new(
                &sources,
                location.as_ref(),
                &options.rules,
                &options.connection,
            )
        });

        let mut report = PlanReport {
            store: location.as_ref().map(Location::to_string),
            files: sources.len(),
            problems,
            notices,
            ..PlanReport::default()
        };
        let bad = bad.into_iter().map(|(_, error)| skippable(error)).collect();
        let fatal = Strictness::of(options.input.skip_bad).triage(bad, &mut report.notices);
        report.problems.extend(fatal);
        let mut request = Request {
            rules: options.rules.clone(),
            ..Request::default()
        };
        sources
            .into_iter()
            .for_each(|source| request.add(false, source));
        match session.plan(&request).await {
            Ok(mut plan) => {
                report.problems.extend(
                    session
                        .disagreements(&mut plan, &request)
                        .await?
                        .into_iter()
                        .map(|(_, error)| error)
                        .dedup(),
                );
                report.problems.extend(
                    session
                        .writer
                        .intake
                        .check(&plan.basis.start.layout, &plan.appends)
                        .err(),
                );
                report.add(plan);
            }
            Err(_) if request.sources.is_empty() && !report.problems.is_empty() => {}
            Err(error) if error.will_fail_again() => report.problems.push(error),
            Err(error) => return Err(error),
        }
        if let Some((file, saved)) = options
            .save
            .as_ref()
            .zip(saved)
            .filter(|_| report.problems.is_empty())
        {
            saved?.save(file, &options.connection).await?;
        }
        Ok(report)
    };
    monitor.unless_cancelled(Box::pin(run)).await
}

impl PlanReport {
    fn add(&mut self, plan: Plan) {
        let layout = &plan.basis.start.layout;
        (self.steps_to_write, self.planes_to_write) = (plan.steps().count(), plan.planes());
        self.steps_stored = plan.basis.start.committed.steps;
        self.planes_stored = plan.coverage.iter().map(|step| step.stored).sum();
        let [l, m] = layout.grid.shape();
        let coordinates =
            2 * plan.appends.len() * layout.sky_coordinates.map_or(0, |dtype| dtype.size());
        let pixels = (self.planes_to_write * layout.dtype.size()) as f64
            / EXPECTED_RATIOS[usize::from(layout.quantize.is_some())];
        self.estimated_bytes = ((pixels + coordinates as f64 / 2.0) * (l * m) as f64) as u64;
        let extent = plan.basis.axes.extent(self.steps_to_write);
        let objects = |array: Array| {
            layout
                .tiling(array)
                .object_counts(extent)
                .iter()
                .product::<usize>()
        };
        self.estimated_requests = if self.steps_to_write == 0 {
            0
        } else {
            layout.arrays().map(|array| objects(array) + 2).sum()
        };
        self.layout = Some(layout.clone());
        self.problems.extend(
            plan.problems
                .into_iter()
                .chain(plan.late.iter().map(late_error)),
        );
        self.notices.merge(plan.notices);
        (self.axes, self.coverage) = (plan.basis.axes, plan.coverage);
    }

    /// Why `convert` would fail, if it would.
    pub fn failure(&self) -> Option<Error> {
        Error::any_of(self.problems.clone()).err()
    }

    /// A row for each run of steps that look alike, with a mark for each channel or group of channels.
    fn write_map(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Extent { frequencies, .. } = self.axes.extent(0);
        let group = frequencies.div_ceil(MAP_SIZE[1]);
        let row = |step: &Coverage| {
            let mut marks = vec![if step.new > 0 { '#' } else { '=' }; frequencies.div_ceil(group)];
            step.gaps
                .iter()
                .for_each(|[frequency, _]| marks[frequency / group] = '.');
            String::from_iter(marks)
        };
        writeln!(
            f,
            "coverage     time down, frequency across (# to write, = stored, . gap)"
        )?;
        let mut runs = self
            .coverage
            .iter()
            .map(|step| (row(step), step.time))
            .dedup_by_with_count(|a, b| a.0 == b.0);
        for (steps, (row, time)) in runs.by_ref().take(MAP_SIZE[0]) {
            writeln!(f, "  {time:<23}  {row}  {}", count(steps, "step"))?;
        }
        match runs.map(|(steps, _)| steps).sum() {
            0 => Ok(()),
            steps => writeln!(
                f,
                "  ... and {} more, which --json lists",
                count(steps, "step")
            ),
        }
    }
}

impl Display for PlanReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(store) = &self.store {
            writeln!(
                f,
                "store        {}, with {}",
                Printable(store),
                count(self.steps_stored, "step")
            )?;
        }
        writeln!(f, "inputs       {}", count(self.files, "file"))?;
        if let (Some(layout), Some((first, last))) = (
            &self.layout,
            self.coverage.first().zip(self.coverage.last()),
        ) {
            let Axes {
                frequencies,
                polarizations,
            } = &self.axes;
            writeln!(
                f,
                "time         {}, {} to {} UTC",
                count(self.coverage.len(), "step"),
                first.time,
                last.time
            )?;
            writeln!(
                f,
                "frequency    {}, {} to {}",
                count(frequencies.len(), "channel"),
                frequencies[0],
                frequencies[frequencies.len() - 1]
            )?;
            writeln!(f, "polarization {}", polarizations.iter().format(" "))?;
            writeln!(f, "grid         {}", Printable(&layout.grid.outline()))?;
            let shards = layout.shards.map_or(String::new(), |shape| {
                format!(" in shards of {}", shape.iter().format(" x "))
            });
            writeln!(
                f,
                "chunks       {}{shards}, {}, {}",
                layout.chunks.iter().format(" x "),
                layout.dtype,
                layout.codec
            )?;
            let (planes, size) = (
                count(self.planes_to_write, "plane"),
                ByteSize(self.estimated_bytes),
            );
            writeln!(
                f,
                "to write     {planes}, about {size} in {}",
                count(self.estimated_requests, "request")
            )?;
            writeln!(f, "stored       {}", count(self.planes_stored, "plane"))?;
            self.write_map(f)?;
        }
        write!(f, "{}", self.notices)
    }
}
