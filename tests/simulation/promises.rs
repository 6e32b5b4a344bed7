//! What readers are promised. The journal is consulted only for what was claimed.

use std::collections::{BTreeMap, BTreeSet};

use fits2zarr::dataset::{Cell, Digest, Flight, JOURNAL_KEY, Journal, StepClaim};
use itertools::{Itertools, iproduct};
use serde_json::Value;

use crate::bucket::Objects;
use crate::files::{FREQUENCIES, File, POLARIZATIONS, SIDE};
use crate::reader::{View, lengths};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breach {
    /// A reader saw what it must not.
    View(String),
    /// A run ended as it must not.
    Run(String),
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

#[derive(Default)]
pub struct Promises {
    /// The inputs of the schedule's array job.
    pub job: Vec<File>,
    pub may_be_unsorted: bool,
    pub journal: Option<Journal>,
    /// How often a rebuild has hidden the store.
    pub hidings: usize,
    view: View,
    /// The source that was last claimed for each plane outside array jobs.
    claims: BTreeMap<Cell, Option<Digest>>,
    /// The slots that an array job claimed, each with whether the claim was kept up.
    job_slots: BTreeMap<usize, bool>,
    /// The planes of visible steps that are being filled, and may be seen half done.
    filling: BTreeSet<Cell>,
    /// What readers have seen since the store was last hidden.
    planes: BTreeMap<Cell, Option<File>>,
    labels: Labels,
}

#[derive(Debug, Default)]
struct Labels {
    times: Vec<f64>,
    frequencies: Vec<f64>,
    polarizations: Vec<String>,
}

impl Promises {
    pub fn epoch(&self) -> Option<u64> {
        self.journal.as_ref().map(|journal| journal.epoch)
    }

    /// Whether the deleting that a rebuild into `epoch` called for is over.
    pub fn has_cleared(&self, epoch: Option<u64>) -> bool {
        self.epoch() != epoch || !self.is_clearing()
    }

    pub fn is_clearing(&self) -> bool {
        self.journal.as_ref().and_then(Journal::to_clear).is_some()
    }

    pub fn steps(&self) -> usize {
        self.labels.times.len()
    }

    pub fn shows(&self, file: File) -> bool {
        self.planes.values().contains(&Some(file))
    }

    pub fn after_change(&mut self, objects: &Objects, key: &str) -> Result<(), Breach> {
        let mut check = || {
            if key == JOURNAL_KEY {
                let journal = objects.get(key).ok_or("the journal is gone")?;
                self.note(Journal::parse(journal).map_err(|error| error.to_string())?);
            } else if !self.view.update(objects, key)? {
                return self.check_loose(objects, key);
            }
            self.check_view()
        };
        check().map_err(|why| Breach::View(format!("after {key}: {why}")))
    }

    fn note(&mut self, journal: Journal) {
        let sources = |step: &StepClaim| {
            let planes = step.planes.iter();
            planes
                .map(|plane| (step.cell(plane), plane.source))
                .collect_vec()
        };
        for flight in &journal.flights {
            let slots = flight.slots().start.max(journal.committed.steps)..flight.slots().end;
            self.claims.retain(|cell, _| !slots.contains(&cell.slot));
            match flight {
                Flight::Step(step) => {
                    self.job_slots.remove(&step.slot);
                    self.claims.extend(sources(step));
                }
                Flight::Job(job) => {
                    for slot in slots.filter(|slot| !job.done.contains(slot)) {
                        self.job_slots.insert(slot, job.plan.is_some());
                    }
                }
            }
        }
        self.claims
            .extend(journal.amendments.iter().flat_map(sources));
        // Until a rebuild has hidden the old store, its planes stay as they were left.
        if journal.to_clear().is_none() {
            self.filling.clear();
            for step in &journal.amendments {
                let open = step.planes.iter().filter(|plane| !plane.done);
                self.filling.extend(open.map(|plane| step.cell(plane)));
            }
        }
        self.journal = Some(journal);
    }

    /// A reader without consolidated metadata must not be shown an unfinished step either.
    fn check_loose(&self, objects: &Objects, key: &str) -> Result<(), String> {
        let is_loose = ["SKY/.zarray", "SKY/zarr.json"].contains(&key);
        if let Some(journal) = self.journal.as_ref().filter(|it| is_loose && it.epoch == 0) {
            let steps = lengths(&loose(objects, "SKY")?["shape"])[0];
            ensure!(
                (self.steps()..=journal.committed.steps).contains(&steps),
                "the loose metadata shows {steps} steps"
            );
        }
        Ok(())
    }

    /// At rest, both kinds of metadata say the same.
    pub fn check_rest(&self, objects: &Objects) -> Result<(), Breach> {
        let differs =
            |name: &&String| loose(objects, name).as_ref() != Ok(&self.view.0[*name].metadata);
        match self.view.0.keys().find(differs) {
            Some(name) => Err(Breach::View(format!(
                "the loose metadata of {name} is stale"
            ))),
            None => Ok(()),
        }
    }

    fn check_view(&mut self) -> Result<(), String> {
        if self.view.0.is_empty() {
            if self.steps() > 0 {
                ensure!(self.is_clearing(), "the store has vanished");
                self.hidings += 1;
                (self.labels, self.planes) = Default::default();
            }
            return Ok(());
        }
        let now = Labels {
            times: self.view.0["time"].numbers.clone(),
            frequencies: self.view.0["frequency"].numbers.clone(),
            polarizations: self.view.0["polarization"].texts.clone(),
        };
        let old = &self.labels;
        ensure!(
            now.times.starts_with(&old.times)
                && now.frequencies.starts_with(&old.frequencies)
                && now.polarizations.starts_with(&old.polarizations),
            "the axes went from {old:?} to {now:?}"
        );
        let is_distinct = |labels: &[f64]| {
            labels.iter().all(|label| label.is_finite())
                && labels
                    .iter()
                    .tuple_combinations()
                    .all(|(a, b)| (a - b).abs() > 1e-6)
                && (self.may_be_unsorted || labels.is_sorted())
        };
        ensure!(
            is_distinct(&now.times) && is_distinct(&now.frequencies),
            "the axes are {now:?}"
        );
        let (frequencies, polarizations) = (now.frequencies.len(), now.polarizations.len());
        self.labels = now;

        let cells = iproduct!(0..self.steps(), 0..frequencies, 0..polarizations);
        for (rank, cell) in cells.map(|(t, f, p)| Cell::from([t, f, p])).enumerate() {
            if self.filling.contains(&cell) {
                let seen = self.planes.remove(&cell).flatten();
                ensure!(seen.is_none(), "{cell:?} is claimed, though it was no gap");
                continue;
            }
            let file = self
                .plane(cell, rank)
                .map_err(|why| format!("{cell:?} {why}"))?;
            let seen = self.planes.insert(cell, file).unwrap_or(file);
            ensure!(seen == file, "{cell:?} went from {seen:?} to {file:?}");
        }
        for (slot, _) in self.job_slots.range(..self.steps()).filter(|it| *it.1) {
            let is_due = |file: &&File| is_near(file.mjd(), self.labels.times[*slot]);
            let missing = self
                .job
                .iter()
                .filter(is_due)
                .find(|file| !self.shows(**file));
            ensure!(missing.is_none(), "step {slot} lacks {missing:?}");
        }
        Ok(())
    }

    /// The one file that every array agrees on for the `rank`th plane, or none if it is a gap in all.
    fn plane(&self, cell: Cell, rank: usize) -> Result<Option<File>, String> {
        let arrays = &self.view.0;
        let text = |name: &str| arrays[name].texts[rank].as_str();
        let numbers = |name: &str, count: usize| &arrays[name].numbers[rank * count..][..count];
        let (pixels, beam) = (numbers("SKY", SIDE * SIDE), numbers("BEAM", 3)[0]);
        let (least, header) = (numbers("plane_stats", 5)[0], text("fits_header_str"));
        let (name, record) = (text("source_file"), text("plane_record"));
        let claimed = self.claims.get(&cell).copied().flatten();

        let Some(file) = File::named(name) else {
            ensure!(claimed.is_none(), "was claimed, and is missing");
            ensure!(
                pixels
                    .iter()
                    .chain([&beam, &least])
                    .all(|value| value.is_nan())
                    && [name, header, record] == [""; 3],
                "is a gap with pixels {pixels:?}, beam {beam} and record {record:?}"
            );
            return Ok(None);
        };
        let is_claimed = match claimed {
            Some(source) => record.contains(&source.to_string()),
            None => self.job_slots.get(&cell.slot) == Some(&true) && self.job.contains(&file),
        };
        ensure!(is_claimed, "holds {file}, which was not claimed for it");
        ensure!(
            is_near(self.labels.times[cell.slot], file.mjd())
                && self.labels.frequencies[cell.frequency] == FREQUENCIES[file.frequency]
                && self.labels.polarizations[cell.polarization] == POLARIZATIONS[file.polarization],
            "holds {file} under the wrong labels"
        );
        let expected = iproduct!(0..SIDE, 0..SIDE).map(|(l, m)| f64::from(file.pixel(l, m)));
        ensure!(
            expected.eq(pixels.iter().copied()),
            "of {file} has pixels {pixels:?}"
        );
        ensure!(
            is_near(beam.to_degrees(), file.beam_degrees())
                && least == pixels[0]
                && header.contains(name),
            "of {file} has another file's beam, statistics or header"
        );
        if let Some(array) = arrays.get("right_ascension") {
            let degrees = array.numbers[cell.slot * SIDE * SIDE];
            ensure!(
                is_near(degrees, file.right_ascension()),
                "of {file} is at RA {degrees}"
            );
        }
        Ok(Some(file))
    }
}

fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() < 1e-4
}

fn loose(objects: &Objects, array: &str) -> Result<Value, String> {
    let mut keys = [".zarray", "zarr.json"].into_iter();
    let document = keys.find_map(|file| objects.get(&format!("{array}/{file}")));
    serde_json::from_slice(document.ok_or("a document is missing")?)
        .map_err(|error| error.to_string())
}
