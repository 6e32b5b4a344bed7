//! DATASUM, added up from reads that come in any order and may overlap.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use multiversion::multiversion;
use rangemap::RangeSet;

/// The ones' complement sum of the bytes of a data unit seen so far, each counted once.
#[derive(Debug, Default)]
pub struct Checksum(Mutex<Seen>);

#[derive(Debug, Default)]
struct Seen {
    ranges: RangeSet<u64>,
    sum: u32,
}

impl Checksum {
    /// Counts those of `bytes`, which lie at `start` in the data unit, that are new.
    pub fn add(&self, start: u64, bytes: &[u8]) {
        let range = start..start + bytes.len() as u64;
        // Summing happens outside the lock, and again if another thread counted some of it meanwhile.
        while let Some(gap) = self.first_gap(&range) {
            let part = &bytes[(gap.start - start) as usize..(gap.end - start) as usize];
            // Modulo 2^32 - 1, moving every byte one place on is a rotation of the sum.
            let sum = sum_words(part).rotate_right(8 * (gap.start % 4) as u32);
            let mut seen = self.lock();
            if !seen.ranges.overlaps(&gap) {
                seen.sum = fold(u64::from(seen.sum) + u64::from(sum));
                seen.ranges.insert(gap);
            }
        }
    }

    /// The first stretch of `range` that is not counted yet.
    pub fn first_gap(&self, range: &Range<u64>) -> Option<Range<u64>> {
        self.lock().ranges.gaps(range).next()
    }

    pub fn sum(&self) -> u32 {
        self.lock().sum
    }

    fn lock(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The ones' complement sum of big-endian words, the last one filled with zeros.
#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn sum_words(bytes: &[u8]) -> u32 {
    let (words, rest) = bytes.as_chunks::<4>();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    let mut total = u32::from_be_bytes(last);
    for words in words.chunks(1 << 30) {
        let mut sum = u64::from(total);
        for word in words {
            sum = sum.wrapping_add(u32::from_be_bytes(*word).into());
        }
        total = fold(sum);
    }
    total
}

fn fold(sum: u64) -> u32 {
    let (low, carry) = (sum as u32).overflowing_add((sum >> 32) as u32);
    low + u32::from(carry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_reads_in_any_order_give_the_sum_of_the_whole() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let mut bytes = vec![0; 2880];
            let length = rng.usize(1..=2880);
            rng.fill(&mut bytes[..length]);
            let checksum = Checksum::default();
            std::thread::scope(|scope| {
                for mut rng in [rng.fork(), rng.fork()] {
                    let (checksum, bytes) = (&checksum, &bytes);
                    scope.spawn(move || {
                        for _ in 0..8 {
                            let start = rng.usize(..length);
                            checksum.add(start as u64, &bytes[start..rng.usize(start..=length)]);
                        }
                    });
                }
            });
            checksum.add(0, &bytes[..length]);
            assert_eq!(
                checksum.sum(),
                fitsio_pure::checksum::checksum_blocks(&bytes)
            );
        }
    }

    #[test]
    fn all_ones_is_not_zero() {
        assert_eq!(sum_words(&[0xff; 4000]), u32::MAX);
        assert_eq!(sum_words(&[0; 4000]), 0);
    }
}
