//! The journal: the one object that says what a store holds and who is writing what.
//!
//! This is the document and what can be read from it. The `commit` module changes it.

use std::ops::Range;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::{Array, Axes, Cell, Digest, Extent, Layout};
use crate::sky::{Grid, Mjd};
use crate::{Error, Result};

/// The journal's key in the store's root.
pub const JOURNAL_KEY: &str = "fits2zarr.json";
/// The newest store format that this program reads and writes.
pub const FORMAT_VERSION: u32 = 1;

/// A store's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    pub format_version: u32,
    /// Tells this store from others, whatever its location. A rebuild keeps it.
    pub id: Digest,
    /// Counts the times that the store was started afresh.
    pub epoch: u64,
    /// Counts every change, so that the journal's ETag never recurs.
    pub revision: u64,
    /// Counts the changes other than appending, after which a plan must be made again.
    pub generation: u64,
    pub layout: Layout,
    /// Every label bound so far, visible or not.
    pub axes: Axes,
    /// Whether the time axis ascends.
    pub sorted: bool,
    /// What is complete, and permanent.
    pub committed: Extent,
    /// No committed step is later than this.
    pub latest: Option<Mjd>,
    /// What the metadata is known to show.
    pub published: Option<Extent>,
    /// The claims on the slots from `committed.steps` on, in order and without holes.
    pub flights: Vec<Flight>,
    /// The claims on planes of committed steps, in order.
    pub amendments: Vec<StepClaim>,
    /// How many image objects along time a writer who has lost its claim may yet create.
    pub contested: usize,
    /// What was claimed before an axis grew, until those steps have blanks in the new columns.
    pub backfill: Option<Extent>,
    pub rebuild: Option<Rebuild>,
    /// The store that this one is a copy of, as long as nothing else has been written to it.
    pub mirror: Option<Mirror>,
}

/// A claim on time slots that are not committed yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flight {
    Step(Box<StepClaim>),
    Job(Job),
}

/// The claimed planes of one time step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepClaim {
    pub slot: usize,
    pub time: Mjd,
    pub grid: Grid,
    /// The revision that bound the grid, if the slot may have had another writer.
    pub salt: Option<u64>,
    /// In the order of their cells.
    pub planes: Vec<PlaneClaim>,
}

/// One plane, bound to its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlaneClaim {
    pub frequency: usize,
    pub polarization: usize,
    /// `None` for a plane that was given up, and becomes NaN.
    pub source: Option<Digest>,
    /// Microseconds from the step's time to the plane's own.
    pub offset: i64,
    /// The revision that bound the source, if the plane may have had another writer.
    pub salt: Option<u64>,
    pub done: bool,
}

/// The slots of an array job, claimed as one range. Their times are in the `time` array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The digest of the plan; `None` once the job was given up.
    pub plan: Option<Digest>,
    pub slots: Range<usize>,
    /// Which of the plan's steps fill the slots: those that the store did not hold already.
    pub members: RangeSet<usize>,
    /// The earliest and the latest time.
    pub span: [Mjd; 2],
    pub salt: Option<u64>,
    /// Whether the times have been written.
    pub labelled: bool,
    pub done: RangeSet<usize>,
}

/// A rebuild that has begun and not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rebuild {
    pub plan: Digest,
    /// The arrays of the old store, until they have been deleted.
    pub to_clear: Option<Vec<String>>,
}

/// One epoch of another store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mirror {
    pub id: Digest,
    pub epoch: u64,
}

impl StepClaim {
    /// The claim on a plane of this step.
    pub fn plane(&self, cell: Cell) -> Option<&PlaneClaim> {
        self.position(cell).ok().map(|at| &self.planes[at])
    }

    /// Where the claim on `cell` is in `planes`, or where it would go.
    pub fn position(&self, cell: Cell) -> Result<usize, usize> {
        let key = (cell.frequency, cell.polarization);
        self.planes
            .binary_search_by_key(&key, |plane| (plane.frequency, plane.polarization))
    }

    /// The place of one of `planes`.
    pub fn cell(&self, plane: &PlaneClaim) -> Cell {
        Cell::from([self.slot, plane.frequency, plane.polarization])
    }

    /// Whether every claimed plane has been written.
    pub fn is_done(&self) -> bool {
        self.planes.iter().all(|plane| plane.done)
    }
}

impl Flight {
    /// The slots that it claims. A job keeps those that are committed until all are.
    pub fn slots(&self) -> Range<usize> {
        match self {
            Self::Step(step) => step.slot..step.slot + 1,
            Self::Job(job) => job.slots.clone(),
        }
    }

    /// Whether one of its slots has been written in full.
    pub fn is_done(&self, slot: usize) -> bool {
        match self {
            Self::Step(step) => step.is_done(),
            Self::Job(job) => job.done.contains(&slot),
        }
    }
}

impl Journal {
    /// The journal of a store that is about to be created.
    pub fn new(layout: Layout) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            id: Digest(fastrand::u64(..)),
            epoch: 0,
            revision: 0,
            generation: 0,
            layout,
            axes: Axes::default(),
            sorted: true,
            committed: Extent::default(),
            latest: None,
            published: None,
            flights: Vec::new(),
            amendments: Vec::new(),
            contested: 0,
            backfill: None,
            rebuild: None,
            mirror: None,
        }
    }

    /// The next revision, as yet unchanged.
    #[must_use]
    pub fn next(&self) -> Self {
        Self {
            revision: self.revision + 1,
            ..self.clone()
        }
    }

    /// This store emptied, in a new epoch with `layout`.
    #[must_use]
    pub fn restarted(&self, layout: Layout) -> Self {
        Self {
            id: self.id,
            epoch: self.epoch + 1,
            revision: self.revision,
            generation: self.generation + 1,
            contested: self.all_contested(),
            ..Self::new(layout)
        }
    }

    /// `contested`, grown to take in every slot claimed so far.
    pub fn all_contested(&self) -> usize {
        let claimed = self.layout.tiling(Array::Sky).object_counts(self.claimed());
        self.contested.max(claimed[0])
    }

    /// Whether a writer who has lost its claim may yet create image objects at `slot`.
    pub fn is_contested(&self, slot: usize) -> bool {
        slot / self.layout.time_object() < self.contested
    }

    /// Reads the document.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let unreadable = |error| Error::damaged(format!("{JOURNAL_KEY} is unreadable: {error}"));
        let Versioned { format_version } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if format_version > FORMAT_VERSION {
            return Err(Error::conflict(format!(
                "the store has format version {format_version}, and this program knows up to {FORMAT_VERSION}"
            ))
            .with_help("upgrade fits2zarr"));
        }
        let journal: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
        match journal.is_sound() {
            true => Ok(journal),
            false => Err(Error::damaged(format!("{JOURNAL_KEY} contradicts itself"))),
        }
    }

    fn is_sound(&self) -> bool {
        let claimed = self.claimed();
        let mut slots = self.flights.iter().map(Flight::slots);
        let first = slots.next().map_or(Some(self.committed.steps), |slots| {
            slots.contains(&self.committed.steps).then_some(slots.end)
        });
        let end = first.and_then(|end| {
            slots.try_fold(end, |end, slots| (slots.start == end).then_some(slots.end))
        });
        let inside = |step: &StepClaim| {
            step.planes
                .iter()
                .all(|plane| claimed.contains(step.cell(plane)))
        };
        self.layout.is_sound()
            && end.is_some()
            && claimed
                .union(self.committed)
                .union(self.backfill.unwrap_or_default())
                == claimed
            && self.step_claims().all(inside)
    }

    /// The document.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a journal has a JSON form")
    }

    /// What is committed or claimed.
    pub fn claimed(&self) -> Extent {
        self.axes.extent(
            self.flights
                .last()
                .map_or(self.committed.steps, |flight| flight.slots().end),
        )
    }

    /// Whether nothing is left of whoever created the store, so that the next run may choose its layout.
    pub fn is_vacant(&self) -> bool {
        self.claimed().steps == 0 && self.rebuild.is_none()
    }

    /// The arrays that a rebuild has yet to delete.
    pub fn to_clear(&self) -> Option<&[String]> {
        self.rebuild.as_ref()?.to_clear.as_deref()
    }

    /// The flight that claims `slot`, unless the slot is committed.
    pub fn flight(&self, slot: usize) -> Option<&Flight> {
        let at = self
            .flights
            .partition_point(|flight| flight.slots().end <= slot);
        self.flights
            .get(at)
            .filter(|_| slot >= self.committed.steps)
    }

    /// The step in flight or the amendment at `slot`.
    pub fn step_claim(&self, slot: usize) -> Option<&StepClaim> {
        match self.flight(slot) {
            Some(Flight::Step(step)) => Some(step),
            Some(Flight::Job(_)) => None,
            None => {
                let at = self
                    .amendments
                    .binary_search_by_key(&slot, |step| step.slot);
                at.ok().map(|at| &self.amendments[at])
            }
        }
    }

    /// Every step in flight and every amendment.
    pub fn step_claims(&self) -> impl Iterator<Item = &StepClaim> {
        let steps = self.flights.iter().filter_map(|flight| match flight {
            Flight::Step(step) => Some(&**step),
            Flight::Job(_) => None,
        });
        steps.chain(&self.amendments)
    }

    /// Every array job in flight.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.flights.iter().filter_map(|flight| match flight {
            Flight::Job(job) => Some(job),
            Flight::Step(_) => None,
        })
    }

    /// Whether what the store holds at `cell` is final, be it a plane or a gap.
    pub fn is_settled(&self, cell: Cell) -> bool {
        let claim = self.step_claim(cell.slot).and_then(|step| step.plane(cell));
        match (claim, self.flight(cell.slot)) {
            (Some(plane), _) => plane.done,
            (None, Some(Flight::Job(job))) => {
                job.done.contains(&cell.slot)
                    && self.backfill.unwrap_or(self.claimed()).contains(cell)
            }
            (None, _) => self.committed.contains(cell),
        }
    }
}
