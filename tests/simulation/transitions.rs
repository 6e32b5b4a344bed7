//! States of the journal that take too many coincidences for a short run of schedules to reach.

use fits2zarr::commit::{Hold, state};
use fits2zarr::dataset::{Cell, Digest, Flight, Job, Journal, PlaneClaim, StepClaim};
use fits2zarr::sky::{Hertz, Mjd};

use crate::bucket::Shared;
use crate::start::Start;

/// Of a store with one visible plane.
fn journal() -> Journal {
    let bucket = Shared::default();
    Start::PLAIN.fill(&bucket);
    bucket.lock().unwrap().promises.journal.clone().unwrap()
}

fn step(journal: &Journal, slot: usize, frequencies: &[usize]) -> StepClaim {
    let plane = |&frequency: &usize| PlaneClaim {
        frequency,
        polarization: 0,
        source: Some(Digest(1)),
        offset: 0,
        salt: None,
        done: false,
    };
    StepClaim {
        slot,
        time: Mjd(60000.0 + slot as f64),
        grid: journal.layout.grid.clone(),
        salt: None,
        planes: frequencies.iter().map(plane).collect(),
    }
}

fn begin_growth(journal: &mut Journal) {
    journal.backfill = Some(journal.claimed());
    journal.axes.frequencies.push(Hertz(50e6));
}

#[test]
fn a_release_during_growth_leaves_a_readable_journal() {
    let mut journal = journal();
    journal.flights = [1, 2]
        .map(|slot| Flight::Step(step(&journal, slot, &[0]).into()))
        .into();
    begin_growth(&mut journal);
    state::release(&mut journal, 1);
    assert_eq!(journal.backfill.unwrap().steps, 2);
    assert_eq!(Journal::parse(&journal.to_bytes()), Ok(journal));
}

#[test]
fn a_filled_plane_does_not_wait_for_another_writer_of_its_step() {
    let mut journal = journal();
    journal.axes.frequencies.extend([Hertz(50e6), Hertz(60e6)]);
    journal.amendments.push(step(&journal, 0, &[1, 2]));
    let mine = Hold::Amendment(step(&journal, 0, &[1]));
    assert_eq!(state::mark(&mut journal, &[mine]), Ok(true));
    assert!(journal.committed.contains(Cell::from([0, 1, 0])));
}

#[test]
fn a_new_column_of_a_finished_task_is_not_settled_before_it_has_blanks() {
    let mut journal = journal();
    journal.flights.push(Flight::Job(Job {
        plan: Some(Digest(1)),
        slots: 1..3,
        members: std::iter::once(0..2).collect(),
        span: [Mjd(60001.0), Mjd(60002.0)],
        salt: None,
        labelled: true,
        done: std::iter::once(2..3).collect(),
    }));
    begin_growth(&mut journal);
    assert!(journal.is_settled(Cell::from([2, 0, 0])));
    assert!(!journal.is_settled(Cell::from([2, 1, 0])));
}
