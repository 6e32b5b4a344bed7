//! Images and a store's state become steps to write, or a refusal. No I/O.
//!
//! A [`Draft`] groups the planes into channels and steps. Given what the store holds near those
//! steps, it becomes a [`Plan`].

mod channels;
mod cluster;
mod decide;
mod draft;
mod grids;
mod held;
mod job;
mod layout;
mod planes;
mod request;
mod rules;
mod shapes;
mod steps;
mod target;

use serde::Serialize;

pub use self::draft::Draft;
pub use self::held::{Held, HeldPlane, HeldStep};
pub use self::job::Share;
pub use self::request::Request;
pub use self::rules::{Grouping, LayoutOptions, Policy, Rules, Seconds, Shards};
pub use self::target::Found;
use crate::Error;
use crate::dataset::{Axes, Cell, Digest, Job, Journal, Mirror, Record};
use crate::report::Notices;
use crate::sky::{Grid, Mjd};
use crate::source::Offer;

/// What a run is to do.
#[derive(Debug)]
pub struct Plan {
    pub basis: Basis,
    /// The steps to write that are not committed yet, by slot.
    pub appends: Vec<Step>,
    /// The committed steps to write planes of, by slot.
    pub amendments: Vec<Step>,
    /// The times of the slots of `basis.job`.
    pub job_times: Vec<Mjd>,
    /// The planes whose cells are filled. Where the identities differ, the pixels must not.
    pub matched: Vec<(Placed, Record)>,
    /// The planes whose cells another of the inputs has too, and must agree with.
    pub twins: Vec<(Offer, Offer)>,
    /// The planes whose steps became visible without them.
    pub late: Vec<Offer>,
    /// The planes whose steps are left until their files have settled.
    pub deferred: Vec<Offer>,
    /// Every step of the inputs, in order of time.
    pub coverage: Vec<Coverage>,
    /// The last slot that holds or will hold a plane of this run.
    pub last_slot: Option<usize>,
    /// Why some planes cannot be stored. The rest of the plan leaves them out.
    pub problems: Vec<Error>,
    pub notices: Notices,
}

/// The state of the store that a plan was made for.
#[derive(Clone, Debug)]
pub struct Basis {
    /// The journal that the plan builds on: the one that was read, or a fresh one.
    pub start: Journal,
    /// The revision that was read, if there was a journal.
    pub seen: Option<u64>,
    /// The axes with the plan's new labels.
    pub axes: Axes,
    /// Whether the new steps keep the time axis ascending.
    pub sorted: bool,
    /// The store that all the planes come from, if the run mirrors one.
    pub mirror: Option<Mirror>,
    /// The array job that the run is a task of.
    pub job: Option<Job>,
}

/// The planes to write at one time.
#[derive(Clone, Debug)]
pub struct Step {
    pub slot: usize,
    pub time: Mjd,
    pub grid: Grid,
    /// Whether the step is committed already.
    pub amends: bool,
    /// Whether its RA and Dec are to be written.
    pub needs_coordinates: bool,
    /// By cell.
    pub planes: Vec<Placed>,
}

/// A plane and its place.
#[derive(Clone, Debug)]
pub struct Placed {
    pub offer: Offer,
    pub cell: Cell,
    pub identity: Digest,
    /// Microseconds from the step's time to the plane's own.
    pub offset: i64,
}

/// What the inputs have of one step.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    pub time: Mjd,
    /// The planes to write.
    pub new: usize,
    /// The planes that the store has.
    pub stored: usize,
    /// The `[frequency, polarization]` indices that neither the inputs nor the store have.
    pub gaps: Vec<[usize; 2]>,
}

impl Plan {
    /// All steps to write.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.appends.iter().chain(&self.amendments)
    }

    /// Whether the run is a task that has no step of its job, which nobody has claimed yet.
    ///
    /// Shares follow the job's slots. Unless it fixes them, they could move and give it steps after it has ended.
    pub fn only_claims_job(&self) -> bool {
        self.basis.job.as_ref().is_some_and(|job| {
            self.basis.start.jobs().all(|other| other.plan != job.plan)
                && !self.appends.iter().any(|it| job.slots.contains(&it.slot))
        })
    }

    /// How many planes there are to write.
    pub fn planes(&self) -> usize {
        self.steps().map(|step| step.planes.len()).sum()
    }
}

impl Step {
    /// The plane to write at `cell`.
    pub fn plane(&self, cell: Cell) -> Option<&Placed> {
        let at = self.planes.binary_search_by_key(&cell, |plane| plane.cell);
        at.ok().map(|at| &self.planes[at])
    }
}
