//! Fuzzes headers, tables, gzip and every tile codec. `fuzz/run` builds and starts it.
#![no_main]

#[path = "../tests/mutations/exercise.rs"]
mod exercise;
#[path = "../tests/mutations/mutate.rs"]
mod mutate;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| {
    exercise::exercise(bytes);
});

// libFuzzer's own changes mostly shift the cards out of line, so two in three are ours.
fuzz_mutator!(|bytes: &mut [u8], length: usize, most: usize, seed: u32| {
    match seed % 3 {
        0 => fuzzer_mutate(bytes, length, most),
        _ => mutate::mutate(
            &mut bytes[..length.min(most)],
            &mut fastrand::Rng::with_seed(seed.into()),
        ),
    }
});
