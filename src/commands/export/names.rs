//! File names for planes: safe whatever the store says, unique, and the same whatever is selected.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::commands::Selection;
use crate::dataset::{Array, Cell, Dataset, text_of};
use crate::sky::Stokes;

/// Leaves room for the labels in the 255 bytes that file systems allow.
const LONGEST_STEM: usize = 200;

static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(\.(fits|fit|fts))?(\.(fz|fs))?(\.gz)?$").expect("the pattern is valid")
});
static LABELLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)-t\d+-f\d+-[a-z]{1,2}$").expect("the pattern is valid"));

/// For the hash of each stem in the store, whether several planes have it.
#[derive(Debug, Default)]
pub struct Names(HashMap<u64, bool>);

impl Names {
    /// Reads all of `source_file`. The planes of a damaged chunk cannot be exported, and do not count.
    pub async fn read(dataset: &Dataset) -> Result<Self> {
        let mut names = Self::default();
        for cells in Selection::default().apply(dataset).await?.batches(dataset) {
            let found = dataset.cells(Array::SourceFile, &cells, |cell| Ok(text_of(cell)));
            (found.await?.iter().flatten()).for_each(|name| names.add(name));
        }
        Ok(names)
    }

    fn add(&mut self, source_file: &str) {
        let seen = self.0.entry(hash(&stem(source_file)));
        seen.and_modify(|shared| *shared = true).or_default();
    }

    /// The source's name, with the plane's place added if that name alone would not do.
    pub fn of(&self, source_file: &str, cell: Cell, stokes: Stokes) -> String {
        let stem = stem(source_file);
        match self.0.get(&hash(&stem)) {
            Some(false) if !LABELLED.is_match(&stem) => format!("{stem}.fits"),
            _ => format!(
                "{stem}-t{:04}-f{:04}-{stokes}.fits",
                cell.slot, cell.frequency
            ),
        }
    }
}

/// Some file systems ignore case.
fn hash(stem: &str) -> u64 {
    xxh3_64(stem.to_lowercase().as_bytes())
}

fn stem(source_file: &str) -> String {
    let is_plain = |at, letter: char| {
        letter.is_alphanumeric() || (at > 0 && matches!(letter, '.' | '-' | '+' | ' '))
    };
    let mut stem: String = (SUFFIX.replace(source_file, "").char_indices())
        .map(|(at, letter)| if is_plain(at, letter) { letter } else { '_' })
        .collect();
    stem.truncate(stem.floor_char_boundary(LONGEST_STEM));
    if stem.is_empty() {
        "plane".into()
    } else {
        stem
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_for(sources: &[&str]) -> Vec<String> {
        let mut names = Names::default();
        sources.iter().for_each(|source| names.add(source));
        let name = |(slot, source): (_, &&str)| names.of(source, Cell::of_step(slot), Stokes::I);
        sources.iter().enumerate().map(name).collect()
    }

    #[test]
    fn a_name_stays_in_its_folder() {
        let long = "é".repeat(300);
        assert_eq!(
            names_for(&["a b+1.FITS.fz", "../../x.fits", "-rf\n", "", "..", &long]),
            ["a b+1", "_._.._x", "_rf_", "plane", "_.", &long[..200]]
                .map(|it| format!("{it}.fits"))
        );
    }

    #[test]
    fn names_that_would_meet_are_kept_apart() {
        assert_eq!(
            names_for(&["a.fits", "A.fits.gz", "a-t0000-f0000-I.fits"]),
            [
                "a-t0000-f0000-I.fits",
                "A-t0001-f0000-I.fits",
                "a-t0000-f0000-I-t0002-f0000-I.fits"
            ]
        );
    }
}
