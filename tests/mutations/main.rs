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
fn mutated_files_break_no_promise() {
    const CASES: u64 = 300;
    for (name, seed_bytes) in files("seeds") {
        let mut read = 0;
        for case in 0..CASES {
            let (mut bytes, mut rng) = (seed_bytes.clone(), Rng::with_seed(case));
            for _ in 0..rng.u8(1..4) {
                let length = mutate::mutate(&mut bytes, &mut rng);
                bytes.truncate(length);
            }
            let outcome = catch_unwind(|| exercise(&bytes));
            read += u64::from(outcome.unwrap_or_else(|_| panic!("case {case} of {name}")));
        }
        assert!(
            (1..CASES).contains(&read),
            "{read} cases of {name} were read"
        );
    }
}
