//! Runs the real commands against one another on a faulty bucket, in simulated time.
//!
//! A seed fixes a whole schedule. `SIMULATION_SCHEDULES` sets how many are run and
//! `SIMULATION_FIRST_SEED` where they start. `SIMULATION_TRACE=1` prints every request.

mod bucket;
mod client;
mod files;
mod promises;
mod reader;
mod run;
mod schedule;
mod start;
mod transitions;

use std::panic::catch_unwind;

use rayon::prelude::*;

use bucket::Plant;
use promises::Breach;
use run::simulate;

#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SCHEDULES: u64 = if cfg!(debug_assertions) { 100 } else { 10_000 };
/// Schedules between two reports of progress.
const ROUND: u64 = 1000;

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(format!("SIMULATION_{name}")).ok()?;
    Some(text.parse().expect("a setting is a whole number"))
}

#[test]
fn every_schedule_keeps_the_promises() {
    let first = setting("FIRST_SEED").unwrap_or(0);
    let end = first + setting("SCHEDULES").unwrap_or(SCHEDULES);
    let failure = |seed| match catch_unwind(|| simulate(seed, None)) {
        Ok(outcome) => Some(format!("seed {seed}: {:?}", outcome.breach?)),
        Err(_) => Some(format!("seed {seed}: a panic")),
    };
    let mut failures = 0;
    for start in (first..end).step_by(ROUND as usize) {
        let stop = end.min(start + ROUND);
        failures += (start..stop)
            .into_par_iter()
            .filter_map(failure)
            .inspect(|failure| println!("{failure}"))
            .count();
        println!("{} schedules run, {failures} failed", stop - first);
    }
    assert_eq!(failures, 0);
}

#[test]
fn rare_schedules_keep_the_promises() {
    // A new store's first claim is given back, and another run begins it again under a paused one.
    let begun_again = [10486, 14026, 19174];
    // A task with an empty share ends, and then the slots of its job move.
    let moved = [24937];
    for seed in itertools::chain!(begun_again, moved) {
        assert_eq!(simulate(seed, None).breach, None, "seed {seed}");
    }
}

#[test]
fn a_seed_replays() {
    let trace = |seed| simulate(seed, None).trace;
    for seed in 0..SCHEDULES / 20 {
        assert_eq!(trace(seed), trace(seed), "seed {seed}");
    }
    assert_ne!(trace(0), trace(1));
}

/// Readers must come to harm by `plant`, in a schedule that is sound without it.
fn assert_caught(plant: Plant) {
    let harms = |seed: &u64| matches!(simulate(*seed, Some(plant)).breach, Some(Breach::View(_)));
    let seed = (0..2000u32)
        .into_par_iter()
        .by_exponential_blocks()
        .map(u64::from)
        .find_first(harms)
        .expect("the fault is caught");
    println!("seed {seed}: {:?}", simulate(seed, Some(plant)).breach);
    assert_eq!(simulate(seed, None).breach, None);
}

#[test]
fn metadata_written_first_is_caught() {
    assert_caught(Plant::MetadataFirst);
}

#[test]
fn an_unconditional_publish_is_caught() {
    assert_caught(Plant::UnconditionalPublish);
}

#[test]
fn a_skipped_read_back_is_caught() {
    assert_caught(Plant::SkippedReadBack);
}

#[test]
fn an_unfenced_tile_is_caught() {
    assert_caught(Plant::UnfencedTiles);
}
