//! How a report names the steps that writers have claimed.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::dataset::{Flight, Journal, StepClaim};
use crate::report::count;
use crate::sky::Mjd;

/// A step that is claimed and not finished or not visible, or all such steps of an array job.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InFlight {
    /// Its index on the time axis; for a job, that of the first step that is not visible.
    pub slot: usize,
    /// Its time; for a job, that of its first step.
    pub time: Mjd,
    /// Whether it is an array job, and so counted in steps and not in planes.
    pub job: bool,
    /// Whether it is a visible step that is being filled or repaired.
    pub amends: bool,
    /// The planes or steps claimed.
    pub claimed: usize,
    /// Those of them that are complete.
    pub complete: usize,
}

impl InFlight {
    pub(super) fn all(journal: &Journal) -> Vec<Self> {
        let visible = journal.committed.steps;
        let of_step = |step: &StepClaim| Self {
            slot: step.slot,
            time: step.time,
            job: false,
            amends: step.slot < visible,
            claimed: step.planes.len(),
            complete: step.planes.iter().filter(|plane| plane.done).count(),
        };
        let flights = journal.flights.iter().map(|flight| match flight {
            Flight::Step(step) => of_step(step),
            Flight::Job(job) => {
                let slots = job.slots.start.max(visible)..job.slots.end;
                let complete =
                    slots.len() - job.done.gaps(&slots).map(|gap| gap.len()).sum::<usize>();
                Self {
                    slot: slots.start,
                    time: job.span[0],
                    job: true,
                    amends: false,
                    claimed: slots.len(),
                    complete,
                }
            }
        });
        journal
            .amendments
            .iter()
            .map(of_step)
            .chain(flights)
            .collect()
    }
}

impl Display for InFlight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            slot,
            time,
            complete,
            ..
        } = self;
        match self.job {
            true => write!(
                f,
                "step {slot} on, of the array job from {time} ({complete} of {} complete)",
                count(self.claimed, "step")
            ),
            false => write!(
                f,
                "step {slot} at {time} ({complete} of {} complete)",
                count(self.claimed, "plane")
            ),
        }
    }
}
