//! What `plan` found.

use std::fmt::{self, Display};

use bytesize::ByteSize;
use itertools::Itertools;
use serde::Serialize;

use crate::Error;
use crate::commands::writing::late_error;
use crate::dataset::{Array, Axes, Layout};
use crate::plan::{Coverage, Plan};
use crate::report::{Notices, Printable, count};

/// How much noise shrinks, exact and quantised.
const EXPECTED_RATIOS: [f64; 2] = [1.15, 5.0];
/// The most rows and columns of the coverage map on a terminal.
const MAP_SIZE: [usize; 2] = [40, 64];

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

fn estimated_bytes(plan: &Plan) -> u64 {
    let layout = &plan.basis.start.layout;
    let [l, m] = layout.grid.shape();
    let ratio = EXPECTED_RATIOS[usize::from(layout.quantize.is_some())];
    let pixels = (plan.planes() * layout.dtype.size()) as f64 / ratio;
    // Each step has two coordinates, and they shrink to about half.
    let coordinates = plan.appends.len() * layout.sky_coordinates.map_or(0, |dtype| dtype.size());
    ((pixels + coordinates as f64) * (l * m) as f64) as u64
}

fn estimated_requests(plan: &Plan) -> usize {
    let (layout, steps) = (&plan.basis.start.layout, plan.steps().count());
    if steps == 0 {
        return 0;
    }
    let extent = plan.basis.axes.extent(steps);
    let objects =
        |array: Array| -> usize { layout.tiling(array).object_counts(extent).iter().product() };
    layout.arrays().map(|array| objects(array) + 2).sum()
}

impl PlanReport {
    pub(super) fn add(&mut self, plan: Plan) {
        self.steps_to_write = plan.steps().count();
        self.planes_to_write = plan.planes();
        self.steps_stored = plan.basis.start.committed.steps;
        self.planes_stored = plan.coverage.iter().map(|step| step.stored).sum();
        self.estimated_bytes = estimated_bytes(&plan);
        self.estimated_requests = estimated_requests(&plan);
        self.layout = Some(plan.basis.start.layout);
        self.problems.extend(plan.problems);
        self.problems.extend(plan.late.iter().map(late_error));
        self.notices.merge(plan.notices);
        (self.axes, self.coverage) = (plan.basis.axes, plan.coverage);
    }

    /// Why `convert` would fail, if it would.
    pub fn failure(&self) -> Option<Error> {
        Error::any_of(self.problems.clone()).err()
    }

    /// The axes, the layout, and how much there is to write.
    fn write_outline(&self, f: &mut fmt::Formatter<'_>, layout: &Layout) -> fmt::Result {
        let Self { axes, coverage, .. } = self;
        let steps = count(coverage.len(), "step");
        let (first, last) = (coverage[0].time, coverage[coverage.len() - 1].time);
        writeln!(f, "time         {steps}, {first} to {last} UTC")?;

        let labels = &axes.frequencies;
        let channels = count(labels.len(), "channel");
        let (first, last) = (labels[0], labels[labels.len() - 1]);
        writeln!(f, "frequency    {channels}, {first} to {last}")?;
        writeln!(f, "polarization {}", axes.polarizations.iter().format(" "))?;
        writeln!(f, "grid         {}", Printable(&layout.grid.outline()))?;

        let Layout { dtype, codec, .. } = layout;
        let chunks = layout.chunks.iter().format(" x ");
        let shards = layout.shards.map_or(String::new(), |shape| {
            format!(" in shards of {}", shape.iter().format(" x "))
        });
        writeln!(f, "chunks       {chunks}{shards}, {dtype}, {codec}")?;

        let planes = count(self.planes_to_write, "plane");
        let size = ByteSize(self.estimated_bytes);
        let requests = count(self.estimated_requests, "request");
        writeln!(f, "to write     {planes}, about {size} in {requests}")?;
        writeln!(f, "stored       {}", count(self.planes_stored, "plane"))
    }

    /// A row for each run of steps that look alike, with a mark for each channel or group of channels.
    fn write_map(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let frequencies = self.axes.frequencies.len();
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
            let steps = count(self.steps_stored, "step");
            writeln!(f, "store        {}, with {steps}", Printable(store))?;
        }
        writeln!(f, "inputs       {}", count(self.files, "file"))?;
        if let Some(layout) = &self.layout
            && !self.coverage.is_empty()
        {
            self.write_outline(f, layout)?;
            self.write_map(f)?;
        }
        write!(f, "{}", self.notices)
    }
}
