//! Draws who runs what, and what befalls them.

use std::time::Duration;

use fastrand::{bool as coin, choice, usize as among};
use fits2zarr::dataset::{Format, JOURNAL_KEY};
use fits2zarr::plan::Policy;
use itertools::{Itertools, iproduct};

use crate::files::{FREQUENCIES, File, POLARIZATIONS};
use crate::reader::ROOTS;
use crate::start::{Shape, Start};

/// The inputs have steps before this one.
pub const STEPS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Convert(Convert),
    Publish,
    Release { discards: bool },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Convert {
    pub files: Vec<File>,
    pub policy: Policy,
    /// The index and the count.
    pub task: Option<(usize, usize)>,
    pub shape: Option<Shape>,
    /// One for the whole schedule: a rebuild into the other format is not fenced.
    pub format: Format,
}

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Kill,
    Terminate,
    /// No request leaves and no reply is read for this long.
    Pause(Duration),
    /// A tile is refused for good, so that the run gives its claims back.
    Deny,
}

/// The requests that count towards a mishap. The rare kinds would seldom be hit by chance.
#[derive(Clone, Copy, Debug)]
enum Trigger {
    Any,
    Journal,
    Root,
    Tile,
    Write,
}

#[derive(Clone, Debug, Default)]
pub struct Fate {
    pub delay: Duration,
    /// The share of requests that fail, repeat or linger.
    pub fault_rate: f64,
    /// Each with the number of moments still to come before it.
    mishaps: Vec<(Trigger, usize, Mishap)>,
}

#[derive(Debug)]
pub struct Schedule {
    pub start: Start,
    pub matches_missing: bool,
    /// Whether the runs have no quarrel, so that all of them must succeed in the end.
    pub is_peaceful: bool,
    pub runs: Vec<(Command, Fate)>,
}

fn one_in(count: usize) -> bool {
    among(..count) == 0
}

/// From a moment to long after every other run has ended.
pub fn delay() -> Duration {
    let limit = choice([100, 500, 3000, 30_000, 3_600_000]).unwrap();
    Duration::from_millis(fastrand::u64(..limit))
}

impl Fate {
    /// Dies as soon as its first claim is made.
    pub fn dies_claiming() -> Self {
        Self {
            mishaps: vec![(Trigger::Tile, 1, Mishap::Kill)],
            ..Self::default()
        }
    }

    fn draw() -> Self {
        let mishap = |_| {
            let (trigger, limit) = choice([
                (Trigger::Any, 200),
                (Trigger::Journal, 24),
                (Trigger::Root, 2),
                (Trigger::Tile, 8),
                (Trigger::Tile, 24),
                (Trigger::Write, 80),
            ])
            .unwrap();
            let mishap = match among(..12) {
                0..4 => Mishap::Kill,
                4 => Mishap::Terminate,
                5 => Mishap::Deny,
                _ => Mishap::Pause(delay()),
            };
            (trigger, among(1..=limit), mishap)
        };
        Self {
            delay: Duration::from_millis(fastrand::u64(..choice([20, 300, 1500, 15_000]).unwrap())),
            fault_rate: choice([0.0, 0.0, 0.02, 0.15]).unwrap(),
            mishaps: (0..choice([0, 1, 1, 2]).unwrap()).map(mishap).collect(),
        }
    }

    /// Counts one moment of a request, and returns what strikes at it.
    pub fn due(&mut self, key: &str, writes: bool) -> Vec<Mishap> {
        let is_due = |(trigger, left, _): &mut (Trigger, usize, Mishap)| {
            *left -= usize::from(match trigger {
                Trigger::Any => true,
                Trigger::Journal => key == JOURNAL_KEY,
                Trigger::Root => writes && ROOTS.contains(&key),
                Trigger::Tile => writes && key.starts_with("SKY/"),
                Trigger::Write => writes,
            });
            *left == 0
        };
        self.mishaps.extract_if(.., is_due).map(|it| it.2).collect()
    }
}

/// Some subbands of some steps, now and then with a hole.
fn files(steps: std::ops::Range<usize>, version: usize) -> Vec<File> {
    let first = among(steps.clone());
    let steps = first..steps.end.min(first + among(1..=3));
    let lowest = choice([0, 0, 1, 2]).unwrap();
    let frequencies = lowest..FREQUENCIES.len().min(lowest + among(1..=2));
    let polarizations = 0..if one_in(6) { POLARIZATIONS.len() } else { 1 };
    let file = |(step, frequency, polarization)| File {
        step,
        frequency,
        polarization,
        version,
    };
    let mut files = iproduct!(steps, frequencies, polarizations)
        .map(file)
        .collect_vec();
    if files.len() > 1 && one_in(3) {
        files.remove(among(..files.len()));
    }
    files
}

fn tasks(job: &Convert, count: usize) -> impl Iterator<Item = Convert> {
    (0..count).map(move |index| Convert {
        task: Some((index, count)),
        ..job.clone()
    })
}

impl Schedule {
    pub fn draw() -> Self {
        let start = Start::draw();
        let plain = |files| Convert {
            files,
            ..start.creator()
        };
        let lenient = Policy {
            fill_gaps: true,
            allow_unsorted: true,
            ..Policy::default()
        };
        let kind = among(..8);
        let converts = match kind {
            // One command, run several times at once.
            0 => vec![plain(files(1..STEPS, 0)); among(1..=3)],
            // An array job, with tasks that run twice and maybe the whole beside them.
            1 => {
                let job = plain([files(1..2, 0), files(4..STEPS, 0)].concat());
                let mut runs = tasks(&job, among(2..=3)).collect_vec();
                runs.extend(runs.iter().find(|_| one_in(3)).cloned());
                runs.extend(one_in(4).then_some(job));
                runs
            }
            // Subbands and steps from several writers, in any order.
            2 | 3 => (0..among(2..=3))
                .map(|_| Convert {
                    policy: lenient.clone(),
                    ..plain(files(0..3, 0))
                })
                .collect(),
            _ => quarrel(&start),
        };
        let mut commands = converts.into_iter().map(Command::Convert).collect_vec();
        let is_peaceful = kind < 4;
        while !is_peaceful && one_in(2) && commands.len() < 6 {
            let release = Command::Release {
                discards: !one_in(3),
            };
            commands.push(if coin() { Command::Publish } else { release });
        }
        if start.is_claimed() && (is_peaceful || coin()) {
            // If it gives its claim back, others may take the start of the axes.
            let mut creator = start.creator();
            creator.policy = if is_peaceful {
                lenient
            } else {
                Policy::default()
            };
            commands.push(Command::Convert(creator));
        }
        Self {
            start,
            matches_missing: one_in(3),
            is_peaceful,
            runs: commands.into_iter().map(|it| (it, Fate::draw())).collect(),
        }
    }

    pub fn converts(&self) -> impl Iterator<Item = &Convert> {
        self.runs.iter().filter_map(|(command, _)| match command {
            Command::Convert(convert) => Some(convert),
            _ => None,
        })
    }
}

/// Writers that want the same places for different things.
fn quarrel(start: &Start) -> Vec<Convert> {
    let steps = choice([0..2, 1..2, 1..3, 0..STEPS]).unwrap();
    let (fills, sorts) = (coin(), coin());
    let convert = || Convert {
        files: files(steps.clone(), choice([0, 0, 1, 2]).unwrap()),
        policy: Policy {
            fill_gaps: fills && !one_in(4),
            allow_unsorted: !sorts,
            ..Policy::default()
        },
        ..start.creator()
    };
    let mut runs = (0..among(2..=3)).map(|_| convert()).collect_vec();
    if one_in(4) {
        runs.extend(tasks(&convert(), 2).filter(|_| !one_in(4)));
    }
    if one_in(4) {
        // Only the files of the steps in flight can rebuild a store over them.
        let mut rebuild = runs[0].clone();
        rebuild.policy.rebuild = true;
        rebuild.shape = Some(start.shape.of_same_format());
        runs.extend(vec![rebuild; if one_in(4) { 2 } else { 1 }]);
    }
    runs
}
