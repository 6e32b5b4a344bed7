//! The observations in a store of this program's: times, channels, gaps and work in flight.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use crate::commands::InFlight;
use crate::dataset::{Array, Cell, Dataset, indices};
use crate::report::Notices;
use crate::sky::{Hertz, Mjd, Stokes};
use crate::{ErrorKind, Result};

/// The chunks of records that make a sample.
const SAMPLE: usize = 32;
/// A pause is a wait between steps of more than this many times the usual one.
const PAUSE: f64 = 1.5;

/// What a store of this program's holds.
#[derive(Clone, Debug, Serialize)]
pub struct Contents {
    /// The time steps that are complete.
    pub steps: usize,
    /// Those that readers are known to see.
    pub steps_visible: usize,
    /// The earliest time, in ISO 8601.
    pub first_utc: Option<String>,
    /// The latest time.
    pub last_utc: Option<String>,
    /// Whether the time axis ascends.
    pub sorted: bool,
    /// The median wait between steps.
    pub cadence_seconds: Option<f64>,
    /// The waits that are clearly longer, in order of time.
    pub pauses: Vec<Pause>,
    /// The frequency axis.
    pub frequencies: Vec<Hertz>,
    /// The polarization axis.
    pub polarizations: Vec<Stokes>,
    /// The first step's size, resolution and pointing.
    pub grid: String,
    /// The celestial frame.
    pub frame: String,
    /// The pixels' unit.
    pub units: Option<String>,
    /// Planes are rounded to at most their noise divided by this.
    pub quantize: Option<f64>,
    /// Which cells hold a plane.
    pub coverage: Coverage,
    /// What writers have claimed and not finished.
    pub in_flight: Vec<InFlight>,
    /// Whether a rebuild has begun and not ended.
    pub rebuilding: bool,
}

/// A stretch of time without steps.
#[derive(Clone, Debug, Serialize)]
pub struct Pause {
    /// The time of the step before it.
    pub after_utc: String,
    /// From that step to the next.
    pub seconds: f64,
}

/// Planes and gaps, in the steps that were examined.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// Less than all for a sample.
    pub steps_examined: usize,
    /// The cells that hold a plane.
    pub planes: usize,
    /// The cells that do not, as `[time, frequency, polarization]` indices.
    pub gaps: Vec<[usize; 3]>,
}

impl Contents {
    pub(super) async fn read(dataset: &Dataset, all: bool, notices: &mut Notices) -> Result<Self> {
        let journal = &dataset.journal;
        let steps = journal.committed.steps;
        let (times, coverage) = futures::join!(dataset.times(0..steps), coverage(dataset, all));
        let mut times = or_noted(times, notices)?;
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        let waits = times.iter().tuple_windows();
        // An MJD resolves about a microsecond.
        let waits = waits.map(|(&a, &b): (&Mjd, _)| (a, (b.seconds_since(a) * 1e4).round() / 1e4));
        let sorted_waits = waits
            .clone()
            .map(|(_, wait)| wait)
            .sorted_by(f64::total_cmp);
        let cadence = sorted_waits
            .as_slice()
            .get(times.len().saturating_sub(2) / 2)
            .copied();
        let pauses = waits.filter(|(_, wait)| cadence.is_some_and(|usual| *wait > PAUSE * usual));
        let axes = journal.axes.within(journal.committed);
        Ok(Self {
            steps,
            steps_visible: journal.published.map_or(0, |shown| shown.steps),
            first_utc: times.first().map(Mjd::to_string),
            last_utc: times.last().map(Mjd::to_string),
            sorted: journal.sorted,
            cadence_seconds: cadence,
            pauses: pauses
                .map(|(after, seconds)| Pause {
                    after_utc: after.to_string(),
                    seconds,
                })
                .collect(),
            frequencies: axes.frequencies,
            polarizations: axes.polarizations,
            grid: journal.layout.grid.outline(),
            frame: journal.layout.grid.frame().to_string(),
            units: journal.layout.units.clone(),
            quantize: journal.layout.quantize,
            coverage: or_noted(coverage, notices)?,
            in_flight: InFlight::all(journal),
            rebuilding: journal.rebuild.is_some(),
        })
    }
}

/// A damaged store is described as far as it can be.
fn or_noted<T: Default>(result: Result<T>, notices: &mut Notices) -> Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::Damaged => {
            notices.add(
                "there is damage, which `fits2zarr verify` lists",
                error.message(),
            );
            Ok(T::default())
        }
        result => result,
    }
}

/// Reads the records of all steps, or of runs of them spread evenly from the first to the last.
async fn coverage(dataset: &Dataset, all: bool) -> Result<Coverage> {
    let (tiling, extent) = (dataset.tiling(Array::Record), dataset.journal.committed);
    let [runs, frequencies, polarizations, ..] = tiling.object_counts(extent);
    let taken = match all {
        true => runs,
        false => runs.min((SAMPLE / (frequencies * polarizations).max(1)).max(2)),
    };
    let read = |rank: usize| async move {
        let first = rank * (runs - 1) / (taken - 1).max(1) * tiling.chunk[0];
        let slots = first..extent.steps.min(first + tiling.chunk[0]);
        let cells = indices([
            slots.clone(),
            0..extent.frequencies,
            0..extent.polarizations,
        ]);
        let cells = cells.map(Cell::from).collect_vec();
        let empty = dataset.sound_cells(Array::Record, &cells, |cell| Ok(cell[0] == 0));
        let gaps = empty.await?.into_iter().positions(|is_empty| is_empty);
        Result::Ok((slots.len(), gaps.map(|at| cells[at].into()).collect_vec()))
    };
    let mut runs = stream::iter(0..taken).map(read).buffered(SAMPLE).boxed();
    let mut coverage = Coverage::default();
    while let Some((steps, gaps)) = runs.try_next().await? {
        coverage.steps_examined += steps;
        coverage.planes += steps * extent.frequencies * extent.polarizations - gaps.len();
        coverage.gaps.extend::<Vec<[usize; 3]>>(gaps);
    }
    Ok(coverage)
}
