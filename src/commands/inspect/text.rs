//! The description, for people.

use std::fmt::{self, Display, Formatter};

use bytesize::ByteSize;
use itertools::Itertools;

use super::{ArrayInfo, Contents, InspectReport};
use crate::report::{Printable, count};
use crate::sky::Hertz;

/// How many items of a list a terminal gets.
const SHOWN: usize = 4;

impl Display for InspectReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let writer = if self.contents.is_some() {
            "fits2zarr"
        } else {
            "another program"
        };
        let store = Printable(&self.store);
        writeln!(
            f,
            "{store}: Zarr v{}, written by {writer}\n",
            self.zarr_format
        )?;
        let dimensions = self.dimensions.iter();
        let dimensions = dimensions
            .map(|(name, length)| format!("{name} {length}"))
            .join(", ");
        let mut facts = vec![("dimensions", dimensions)];
        facts.extend(self.contents.iter().flat_map(facts_of));
        facts.retain(|(_, fact)| !fact.is_empty());
        table(
            f,
            facts
                .into_iter()
                .map(|(name, fact)| vec![name.into(), fact]),
        )?;

        let sizes = self.arrays.iter().filter_map(|array| array.sizes.as_ref());
        let stored = sizes.map(|sizes| sizes.stored_bytes).sum1::<u64>();
        let mut heading = vec!["array", "shape", "chunk", "chunks", "type", "codec"];
        if stored.is_some() {
            heading.extend(["stored", "ratio", "object size: min, median, max"]);
        }
        writeln!(f)?;
        let heading = heading.into_iter().map(String::from).collect();
        table(
            f,
            [heading].into_iter().chain(self.arrays.iter().map(row_of)),
        )?;
        if let Some(stored) = stored {
            writeln!(f, "\n{} stored in all", ByteSize(stored))?;
        }
        for advice in &self.advice {
            writeln!(f, "advice: {}", Printable(advice))?;
        }
        self.notices.fmt(f)
    }
}

fn table(f: &mut Formatter<'_>, rows: impl Iterator<Item = Vec<String>>) -> fmt::Result {
    let printable = |row: Vec<String>| row.iter().map(|it| Printable(it).to_string()).collect();
    let rows: Vec<Vec<String>> = rows.map(printable).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = (0..rows.first().map_or(0, Vec::len))
        .filter_map(width)
        .collect_vec();
    rows.iter().try_for_each(|row| {
        let pad = |(cell, width): (&String, &usize)| {
            cell.clone() + &" ".repeat(width - cell.chars().count())
        };
        writeln!(
            f,
            "{}",
            row.iter().zip(&widths).map(pad).join("  ").trim_end()
        )
    })
}

fn row_of(array: &ArrayInfo) -> Vec<String> {
    let shape = |lengths: &[u64]| format!("({})", lengths.iter().format(", "));
    let (mut chunk, mut chunks) = (shape(&array.chunks), array.chunk_count.to_string());
    if let Some(shards) = &array.shards {
        chunk += &format!(" in {}", shape(shards));
        chunks += &format!(" in {}", count(array.object_count as usize, "shard"));
    }
    let (name, dtype, codec) = (array.name.clone(), array.dtype.clone(), array.codec.clone());
    let mut row = vec![name, shape(&array.shape), chunk, chunks, dtype, codec];
    if let Some(sizes) = &array.sizes {
        row.extend([
            ByteSize(sizes.stored_bytes).to_string(),
            sizes
                .ratio
                .map_or("-".into(), |ratio| format!("{ratio:.2}")),
            [sizes.min, sizes.median, sizes.max]
                .map(ByteSize)
                .iter()
                .join(", "),
        ]);
    }
    row
}

/// The first few of `items`.
fn some(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    let more = if items.len() > SHOWN {
        "; ... (--json has all)"
    } else {
        ""
    };
    items.take(SHOWN).join("; ") + more
}

fn facts_of(contents: &Contents) -> Vec<(&'static str, String)> {
    let Contents { grid, frame, .. } = contents;
    let pauses = contents.pauses.iter();
    let pauses = pauses.map(|pause| format!("{} s after {}", pause.seconds, pause.after_utc));
    vec![
        ("time", time(contents)),
        ("pauses", some(pauses)),
        ("frequency", channels(&contents.frequencies)),
        ("polarization", contents.polarizations.iter().join(", ")),
        ("grid", format!("{grid}, frame {frame}")),
        ("pixels", pixels(contents)),
        ("coverage", coverage(contents)),
        ("gaps", gaps(contents)),
        ("in flight", some(contents.in_flight.iter())),
        ("state", state(contents)),
    ]
}

fn time(contents: &Contents) -> String {
    let (first, last) = (&contents.first_utc, &contents.last_utc);
    let span = match (first, last, contents.cadence_seconds) {
        (Some(first), Some(last), Some(usual)) => format!("{first} to {last} UTC, every {usual} s"),
        (Some(only), ..) => format!("{only} UTC"),
        _ => String::new(),
    };
    match contents.sorted {
        true => span,
        false => span + ", not in order",
    }
}

fn channels(frequencies: &[Hertz]) -> String {
    match frequencies {
        [first, .., last] if frequencies.len() > SHOWN => {
            let channels = count(frequencies.len(), "channel");
            format!("{channels} from {first} to {last}")
        }
        all => all.iter().join(", "),
    }
}

fn pixels(contents: &Contents) -> String {
    let units = contents.units.as_deref().unwrap_or("no unit");
    match contents.quantize {
        Some(q) => format!("{units}, quantised to at most 1/{q} of the noise"),
        None => units.to_owned(),
    }
}

fn coverage(contents: &Contents) -> String {
    let planes = count(contents.coverage.planes, "plane");
    let gaps = count(contents.coverage.gaps.len(), "gap");
    match contents.coverage.steps_examined {
        0 => String::new(),
        all if all == contents.steps => format!("{planes}, {gaps}"),
        some => format!("{planes}, {gaps} in a sample of {some} steps (--all-steps reads all)"),
    }
}

/// By frequency and polarization.
fn gaps(contents: &Contents) -> String {
    let gaps = contents.coverage.gaps.iter();
    let columns = gaps.map(|&[slot, f, p]| ((f, p), slot)).into_group_map();
    some(columns.into_iter().sorted().map(|((f, p), slots)| {
        let (frequency, stokes) = (contents.frequencies[f], contents.polarizations[p]);
        let place = match slots[..] {
            [slot] => format!("step {slot}"),
            _ => format!("{} steps from step {}", slots.len(), slots[0]),
        };
        format!("{frequency} {stokes} in {place}")
    }))
}

fn state(contents: &Contents) -> String {
    match contents.steps.saturating_sub(contents.steps_visible) {
        _ if contents.rebuilding => "a rebuild has begun and not ended".to_owned(),
        0 => String::new(),
        waiting => {
            let steps = count(waiting, "complete step");
            format!("{steps} may not be visible to readers yet")
        }
    }
}
