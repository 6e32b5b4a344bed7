//! Damaged files give an error or pixels, and never a panic.

mod exercise;
mod mutate;

use std::{fs, panic::catch_unwind, path::Path};

use exercise::exercise;
use fastrand::Rng;

fn files(folder: &str) -> Vec<(String, Vec<u8>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/mutations")
        .join(folder);
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| (path.display().to_string(), fs::read(path).unwrap());
    let files: Vec<_> = paths.map(read).collect();
    assert!(!files.is_empty());
    files
}

#[test]
fn the_seeds_are_sound() {
    for (name, bytes) in files("seeds") {
        assert!(exercise(&bytes), "{name}");
    }
}

#[test]
fn what_the_fuzzer_found_stays_mended() {
    for (name, bytes) in files("found") {
        assert!(catch_unwind(|| exercise(&bytes)).is_ok(), "{name}");
    }
}

#[test]
fn mutated_files_break_no_promise() {
    const CASES: u64 = 300;
    let (mut read, mut refused) = (0, 0);
    for (name, seed_bytes) in files("seeds") {
        for case in 0..CASES {
            let (mut bytes, mut rng) = (seed_bytes.clone(), Rng::with_seed(case));
            for _ in 0..rng.u8(1..4) {
                let length = mutate::mutate(&mut bytes, &mut rng);
                bytes.truncate(length);
            }
            let outcome = catch_unwind(|| exercise(&bytes));
            match outcome.unwrap_or_else(|_| panic!("case {case} of {name}")) {
                true => read += 1,
                false => refused += 1,
            }
        }
    }
    assert!(read.min(refused) > CASES, "{read} read, {refused} refused");
}
