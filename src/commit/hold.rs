//! One writer's part of the claim on one time step.

use crate::dataset::{Array, Cell, Digest, Flight, Job, Journal, PlaneClaim, StepClaim};
use crate::{Error, Result};

/// What a writer may write of one step, for as long as the journal agrees.
#[derive(Clone, Debug)]
pub enum Hold {
    /// These planes of a step in flight.
    Step(StepClaim),
    /// These planes of a committed step.
    Amendment(StepClaim),
    /// The whole of one step of an array job.
    Job {
        slot: usize,
        plan: Option<Digest>,
        salt: Option<u64>,
    },
}

impl Hold {
    /// The hold on one of the slots of `job`.
    pub fn of_job(job: &Job, slot: usize) -> Self {
        Self::Job {
            slot,
            plan: job.plan,
            salt: job.salt,
        }
    }

    /// The step's index on the time axis.
    pub fn slot(&self) -> usize {
        match self {
            Self::Step(step) | Self::Amendment(step) => step.slot,
            Self::Job { slot, .. } => *slot,
        }
    }

    /// What tells this writer's objects from those of any earlier one.
    pub(super) fn salt(&self) -> Option<u64> {
        match self {
            Self::Step(step) | Self::Amendment(step) => step
                .planes
                .iter()
                .map(|plane| plane.salt)
                .fold(step.salt, Option::max),
            Self::Job { salt, .. } => *salt,
        }
    }

    /// Fails unless the hold still stands in `journal`, finished or not.
    pub(super) fn confirm(&self, journal: &Journal) -> Result<()> {
        let gone = || {
            Error::stale(format!(
                "another run finished or released step {}",
                self.slot()
            ))
        };
        let taken = |what: String| {
            Error::conflict(format!(
                "{what} was taken over by another run, or given up by `fits2zarr recover`"
            ))
            .with_help("check that no two runs have different files for one plane")
        };
        match self {
            Self::Step(mine) | Self::Amendment(mine) => {
                let amends = mine.slot < journal.committed.steps;
                let step = journal
                    .step_claim(mine.slot)
                    .filter(|step| step.time == mine.time);
                let step = step
                    .filter(|_| amends == matches!(self, Self::Amendment(_)))
                    .ok_or_else(gone)?;
                for plane in &mine.planes {
                    let now = step.plane(mine.cell(plane)).ok_or_else(gone)?;
                    if now.source != plane.source {
                        return Err(taken(format!("a plane of the step at {}", mine.time)));
                    } else if now.salt != plane.salt {
                        return Err(gone());
                    }
                }
                (step.salt == mine.salt).then_some(()).ok_or_else(gone)
            }
            Self::Job { slot, plan, salt } => {
                match journal.jobs().find(|job| job.slots.contains(slot)) {
                    Some(job) if (job.plan, job.salt) == (*plan, *salt) => Ok(()),
                    Some(job) if job.plan.is_none() => Err(taken("the array job".into())),
                    _ => Err(gone()),
                }
            }
        }
    }

    /// Whether it is for this writer to say what `array` holds at `cell` of its step, be it a
    /// plane or a blank. `journal` has confirmed the hold.
    pub fn takes(&self, journal: &Journal, array: Array, cell: Cell) -> bool {
        let mine = match self {
            Self::Step(mine) | Self::Amendment(mine) => mine,
            Self::Job { slot, .. } => {
                return journal.flight(*slot).is_some_and(|job| !job.is_done(*slot));
            }
        };
        let claim = |cell| {
            journal
                .step_claim(mine.slot)
                .and_then(|step| step.plane(cell))
        };
        let is_open = |plane: &PlaneClaim| claim(mine.cell(plane)).is_some_and(|now| !now.done);
        match mine.plane(cell) {
            _ if !array.has(1) => mine.planes.iter().any(is_open),
            Some(plane) => is_open(plane),
            None => {
                matches!(self, Self::Step(_))
                    && claim(cell).is_none()
                    && mine.planes.iter().any(is_open)
            }
        }
    }

    /// Records that all of it has been written. `journal` has confirmed the hold.
    pub(super) fn mark(&self, journal: &mut Journal) {
        match self {
            Self::Step(mine) | Self::Amendment(mine) => {
                let step =
                    super::state::step_claim_mut(journal, mine.slot).expect("the hold stands");
                for plane in &mine.planes {
                    let at = step.position(mine.cell(plane)).expect("the hold stands");
                    step.planes[at].done = true;
                }
            }
            Self::Job { slot, .. } => {
                for flight in &mut journal.flights {
                    match flight {
                        Flight::Job(job) if job.slots.contains(slot) => {
                            job.done.insert(*slot..slot + 1)
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}
