//! The journal's transitions. Each can be applied twice, because a reply can be lost.

use super::Hold;
use crate::dataset::{Axes, Extent, Flight, Job, Journal, PlaneClaim, StepClaim};
use crate::plan::{Basis, Step};
use crate::{Error, Result};

/// The next revision of `current`, with the plan's axes, provided that the plan still applies.
pub fn adopt(current: Option<&Journal>, basis: &Basis) -> Result<Journal> {
    let start = &basis.start;
    let mut journal = match current {
        _ if current.map(|journal| journal.revision) == basis.seen => start.next(),
        Some(current) => {
            let rebuild = |journal: &Journal| journal.rebuild.as_ref().map(|rebuild| rebuild.plan);
            let applies = (current.epoch, current.generation) == (start.epoch, start.generation)
                && current.layout == start.layout
                && rebuild(start).is_none_or(|plan| rebuild(current) == Some(plan));
            applies
                .then(|| current.next())
                .ok_or_else(Error::store_changed)?
        }
        None => return Err(Error::store_changed()),
    };
    grow(&mut journal, &basis.axes)?;
    Ok(journal)
}

/// Binds new labels, unless the last growth is still being filled in.
fn grow(journal: &mut Journal, axes: &Axes) -> Result<()> {
    let merged = journal.axes.merged(axes).ok_or_else(Error::store_changed)?;
    if merged != journal.axes && journal.backfill.is_none() {
        journal.backfill = Some(journal.claimed()).filter(|before| before.steps > 0);
        journal.axes = merged;
    }
    Ok(())
}

/// Claims `steps`, and the whole array job if one of them is part of it.
pub fn claim(journal: &mut Journal, basis: &Basis, steps: &[Step]) -> Result<Vec<Hold>> {
    if journal.backfill.is_some() || journal.to_clear().is_some() {
        return Err(Error::store_changed());
    }
    journal.sorted &= basis.sorted;
    journal.mirror = journal
        .mirror
        .filter(|mirror| Some(*mirror) == basis.mirror);
    let hold = |step: &Step| match &basis.job {
        Some(job) if job.slots.contains(&step.slot) && !step.amends => {
            Ok(Hold::of_job(claim_job(journal, job)?, step.slot))
        }
        _ => claim_step(journal, step),
    };
    steps.iter().map(hold).collect()
}

/// Claims `wanted`, unless another of its tasks has.
pub fn claim_job<'a>(journal: &'a mut Journal, wanted: &Job) -> Result<&'a Job> {
    if wanted.slots.start == journal.claimed().steps {
        let salt = journal
            .is_contested(wanted.slots.start)
            .then_some(journal.revision);
        journal.flights.push(Flight::Job(Job {
            salt,
            ..wanted.clone()
        }));
    }
    let is_wanted = |job: &&Job| {
        (job.plan, &job.slots, &job.members) == (wanted.plan, &wanted.slots, &wanted.members)
    };
    journal
        .jobs()
        .find(is_wanted)
        .ok_or_else(Error::store_changed)
}

fn claim_step(journal: &mut Journal, step: &Step) -> Result<Hold> {
    let revision = journal.revision;
    let mut salt = (step.amends || journal.is_contested(step.slot)).then_some(revision);
    let empty = || StepClaim {
        slot: step.slot,
        time: step.time,
        grid: step.grid.clone(),
        salt,
        planes: Vec::new(),
    };
    if step.amends != (step.slot < journal.committed.steps) {
        return Err(Error::store_changed());
    } else if !step.amends && step.slot == journal.claimed().steps {
        journal.flights.push(Flight::Step(Box::new(empty())));
    } else if step.amends
        && let Err(at) = journal
            .amendments
            .binary_search_by_key(&step.slot, |claim| claim.slot)
    {
        journal.amendments.insert(at, empty());
    }
    let claim = step_claim_mut(journal, step.slot)
        .filter(|claim| claim.time == step.time)
        .ok_or_else(Error::store_changed)?;

    if claim.grid != step.grid {
        let is_mine = |plane: &PlaneClaim| !plane.done && step.plane(claim.cell(plane)).is_some();
        if !claim.planes.iter().all(is_mine) {
            return Err(Error::store_changed());
        }
        salt = Some(revision);
        (claim.grid, claim.salt, claim.planes) = (step.grid.clone(), salt, Vec::new());
    }
    let mut mine = StepClaim {
        planes: Vec::new(),
        ..claim.clone()
    };
    for plane in &step.planes {
        let wanted = PlaneClaim {
            frequency: plane.cell.frequency,
            polarization: plane.cell.polarization,
            source: Some(plane.identity),
            offset: plane.offset,
            salt,
            done: false,
        };
        let at = claim.position(plane.cell).unwrap_or_else(|at| {
            claim.planes.insert(at, wanted);
            at
        });
        let held = &mut claim.planes[at];
        if held.source != wanted.source {
            if held.done && held.source.is_some() {
                return Err(Error::store_changed());
            }
            *held = PlaneClaim {
                salt: Some(revision),
                ..wanted
            };
        }
        mine.planes.push(*held);
    }
    Ok(if step.amends {
        Hold::Amendment(mine)
    } else {
        Hold::Step(mine)
    })
}

pub(super) fn step_claim_mut(journal: &mut Journal, slot: usize) -> Option<&mut StepClaim> {
    let at = journal
        .flights
        .partition_point(|flight| flight.slots().end <= slot);
    match journal
        .flights
        .get_mut(at)
        .filter(|_| slot >= journal.committed.steps)
    {
        Some(Flight::Step(step)) => Some(step),
        Some(Flight::Job(_)) => None,
        None => {
            let at = journal
                .amendments
                .binary_search_by_key(&slot, |step| step.slot);
            at.ok().map(|at| &mut journal.amendments[at])
        }
    }
}

/// Marks `holds` complete and commits all that can be. Tells whether anything was committed.
pub fn mark(journal: &mut Journal, holds: &[Hold]) -> Result<bool> {
    for hold in holds {
        hold.confirm(journal)?;
        hold.mark(journal);
    }
    let (mut steps, amendments) = (journal.committed.steps, journal.amendments.len());
    for flight in &journal.flights {
        let (end, time) = match flight {
            Flight::Step(step) => (step.is_done().then_some(step.slot + 1), step.time),
            Flight::Job(job) => (job.done.get(&steps).map(|done| done.end), job.span[1]),
        };
        let Some(end) = end else { break };
        steps = end;
        journal.latest = journal
            .latest
            .filter(|latest| *latest > time)
            .or(Some(time));
        if end < flight.slots().end {
            break;
        }
    }
    journal.flights.retain(|flight| flight.slots().end > steps);
    journal.amendments.retain(|step| !step.is_done());
    journal.generation += u64::from(journal.amendments.len() < amendments);
    // A plane in a new column is shown even while another writer is still filling its step.
    let amends = holds.iter().any(|hold| matches!(hold, Hold::Amendment(_)));
    let commits = amends || steps > journal.committed.steps;
    if commits {
        // New columns stay hidden until the earlier steps have blanks in them.
        journal.committed = journal.backfill.unwrap_or(journal.claimed());
        journal.committed.steps = steps;
    }
    Ok(commits)
}

/// Drops the steps at the end that nobody has begun but the writer of `holds`, which are in order.
pub fn withdraw(journal: &mut Journal, holds: &[Hold]) {
    let is_mine = |flight: &&Flight| {
        let at = holds.binary_search_by_key(&flight.slots().start, Hold::slot);
        matches!((flight, at.map(|at| &holds[at])), (Flight::Step(step), Ok(Hold::Step(mine)))
            if **step == *mine && mine.planes.iter().all(|plane| !plane.done))
    };
    let count = journal.flights.iter().rev().take_while(is_mine).count();
    if count > 0 {
        release(journal, journal.flights.len() - count);
    }
}

/// Drops all flights but the first `kept`.
pub fn release(journal: &mut Journal, kept: usize) {
    journal.contested = journal.all_contested();
    journal.generation += 1;
    journal.flights.truncate(kept);
    let claimed = journal.claimed().steps;
    journal.backfill = journal
        .backfill
        .filter(|_| claimed > 0)
        .map(|before| Extent {
            steps: claimed,
            ..before
        });
    if journal.flights.is_empty() && journal.amendments.is_empty() {
        journal.axes = journal.axes.within(journal.committed);
        journal.backfill = None;
    }
}

/// Takes over all that is unfinished, to be written as gaps. The holds are in order.
pub fn abandon(journal: &mut Journal) -> Vec<Hold> {
    let revision = Some(journal.revision);
    journal.contested = journal.all_contested();
    journal.generation += 1;
    let give_up = |step: &mut StepClaim| {
        for plane in step.planes.iter_mut().filter(|plane| !plane.done) {
            (plane.source, plane.salt) = (None, revision);
        }
        let planes: Vec<_> = step
            .planes
            .iter()
            .filter(|plane| !plane.done)
            .copied()
            .collect();
        (!planes.is_empty()).then(|| StepClaim {
            planes,
            ..step.clone()
        })
    };
    let mut holds: Vec<_> = journal
        .amendments
        .iter_mut()
        .filter_map(give_up)
        .map(Hold::Amendment)
        .collect();
    for flight in &mut journal.flights {
        match flight {
            Flight::Step(step) => holds.extend(give_up(step).map(Hold::Step)),
            Flight::Job(job) => {
                (job.plan, job.salt) = (None, revision);
                holds.extend(
                    job.done
                        .gaps(&job.slots)
                        .flatten()
                        .map(|slot| Hold::of_job(job, slot)),
                );
            }
        }
    }
    holds
}
