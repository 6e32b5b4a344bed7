//! The layouts, and the stores that schedules begin with.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::choice;
use fits2zarr::dataset::{Format, JOURNAL_KEY, Journal};
use fits2zarr::plan::{LayoutOptions, Shards};

use crate::bucket::{Objects, Shared};
use crate::files::{File, SIDE};
use crate::run::{execute, in_simulated_time};
use crate::schedule::{Command, Convert, Fate};

/// An index into [`SHAPES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape(usize);

/// A chunk's or a shard's length along time, frequency, polarization and `l`.
type Lengths = [usize; 4];

/// Format, codec, chunks, shards and whether there are RA and Dec. The codec `none` comes only
/// with shards, because it is not fenced without them.
const SHAPES: [(Format, &str, Lengths, Option<Lengths>, bool); 7] = [
    (Format::V2, "blosc-lz4", [1, 1, 1, 1], None, false),
    (Format::V2, "blosc-lz4", [1, 1, 1, 2], None, true),
    (Format::V2, "blosc-lz4", [2, 2, 1, 2], None, true),
    (Format::V2, "zstd", [3, 1, 2, 2], None, false),
    (
        Format::V3,
        "blosc-lz4",
        [1, 1, 1, 1],
        Some([1, 1, 1, 2]),
        true,
    ),
    (Format::V3, "none", [1, 1, 1, 2], Some([2, 2, 1, 2]), true),
    (
        Format::V3,
        "blosc-lz4",
        [2, 1, 1, 2],
        Some([4, 3, 2, 2]),
        false,
    ),
];

impl Shape {
    pub fn of_same_format(self) -> Self {
        let others = (0..SHAPES.len()).filter(|at| SHAPES[*at].0 == self.format());
        Self(choice(others.collect::<Vec<_>>()).unwrap())
    }

    pub fn format(self) -> Format {
        SHAPES[self.0].0
    }

    /// Options cannot make a chunk wider than the first run's axes, so those lengths are left out.
    pub fn options(self) -> LayoutOptions {
        let (format, codec, chunks, shards, has_coordinates) = SHAPES[self.0];
        let spec = |[time, _, _, l]: Lengths| format!("time={time},l={l}").parse().unwrap();
        LayoutOptions {
            zarr_format: Some(format),
            codec: Some(codec.parse().unwrap()),
            chunks: Some(spec(chunks)),
            shards: shards.map(|shards| Shards::Shape(spec(shards))),
            no_sky_coords: !has_coordinates,
            ..LayoutOptions::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Empty,
    /// The creator died after claiming the first step.
    Claimed,
    /// The first step is visible.
    Visible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Start {
    pub shape: Shape,
    stage: Stage,
}

impl Start {
    pub const PLAIN: Self = Self {
        shape: Shape(0),
        stage: Stage::Visible,
    };

    pub fn draw() -> Self {
        let stage = match fastrand::u8(..10) {
            0 => Stage::Empty,
            1..3 => Stage::Claimed,
            _ => Stage::Visible,
        };
        let shape = Shape(fastrand::usize(..SHAPES.len()));
        Self { shape, stage }
    }

    pub fn is_claimed(self) -> bool {
        self.stage == Stage::Claimed
    }

    /// The command that writes the first step.
    pub fn creator(self) -> Convert {
        Convert {
            files: vec![File::default()],
            shape: (self.stage == Stage::Empty).then_some(self.shape),
            format: self.shape.format(),
            ..Convert::default()
        }
    }

    /// Puts the store into `bucket`. Each is made once.
    pub fn fill(self, bucket: &Shared) {
        static MADE: Mutex<BTreeMap<Start, Vec<Objects>>> = Mutex::new(BTreeMap::new());
        let mut made = MADE.lock().unwrap();
        let stages = made.entry(self).or_insert_with(|| self.make()).clone();
        drop(made);
        let mut bucket = bucket.lock().unwrap();
        for objects in stages {
            bucket.objects.clone_from(&objects);
            for key in [JOURNAL_KEY].into_iter().chain(crate::reader::ROOTS) {
                objects
                    .get(key)
                    .inspect(|bytes| bucket.set(key, Some((*bytes).clone())));
            }
        }
    }

    /// The objects after each stage. The tables get tiny chunks, which are quick, and whose edges
    /// a few steps and subbands cross.
    fn make(self) -> Vec<Objects> {
        if self.stage == Stage::Empty {
            return Vec::new();
        }
        let bucket = Shared::default();
        let run = |shape, fate| {
            let command = Command::Convert(Convert {
                shape,
                ..self.creator()
            });
            in_simulated_time(0, execute(0, &bucket, &command, fate));
            bucket.lock().unwrap().objects.clone()
        };
        let objects = run(Some(self.shape), Fate::dies_claiming());
        let mut journal = Journal::parse(&objects[JOURNAL_KEY]).unwrap();
        let (layout, (_, _, chunks, shards, _)) = (&mut journal.layout, SHAPES[self.shape.0]);
        let whole =
            |[time, frequency, polarization, l]: Lengths| [time, frequency, polarization, l, SIDE];
        (layout.chunks, layout.shards) = (whole(chunks), shards.map(whole));
        (layout.table_chunks, layout.header_chunks) = ([3, 2, 1], [2, 2, 1]);
        layout.name_width = 16;
        let claimed = Objects::from([(JOURNAL_KEY.into(), journal.to_bytes().into())]);
        bucket.lock().unwrap().objects.clone_from(&claimed);
        match self.stage {
            Stage::Visible => vec![claimed, run(None, Fate::default())],
            _ => vec![claimed],
        }
    }
}
