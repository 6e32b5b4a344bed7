//! The options that choose some of a store's planes.

use std::str::FromStr;

use clap::Args;
use itertools::{Itertools, iproduct};

use crate::dataset::{Axes, Cell, Dataset};
use crate::sky::{Hertz, Mjd, Stokes};
use crate::{Error, Result};

/// Times are shown to the millisecond and frequencies to the millihertz, and a range that ends
/// at a label as shown must take it in.
const ROUNDING: f64 = 0.000_51;

/// The values from `start` to `end`, both included. Written `START..END`, `START..` or `..END`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval<T> {
    /// `None` is no limit.
    pub start: Option<T>,
    /// `None` is no limit.
    pub end: Option<T>,
}

impl<T: FromStr<Err = Error> + PartialOrd> FromStr for Interval<T> {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let wrong = |expected| Error::usage(format!("got {text:?}, expected {expected}"));
        let (start, end) = text
            .split_once("..")
            .ok_or_else(|| wrong("START..END, START.. or ..END"))?;
        let limit = |text: &str| (!text.trim().is_empty()).then(|| text.parse()).transpose();
        match (limit(start)?, limit(end)?) {
            (Some(start), Some(end)) if start > end => Err(wrong("the lower end first")),
            (start, end) => Ok(Self { start, end }),
        }
    }
}

impl<T: Copy> Interval<T> {
    /// `beyond` says by how much a value lies above a limit.
    fn has(&self, beyond: impl Fn(T) -> f64) -> bool {
        self.start.is_none_or(|start| beyond(start) >= -ROUNDING)
            && self.end.is_none_or(|end| beyond(end) <= ROUNDING)
    }
}

/// Which planes a command works on. The default is all.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Only these times, in UTC or as MJD, as in 2024-05-24T05:00..2024-05-24T06:00. Both ends
    /// are included, and either may be left out
    #[arg(long, value_name = "START..END")]
    pub time_range: Option<Interval<Mjd>>,
    /// Only these frequencies, as in 40MHz..60MHz. Both ends are included, and either may be left out
    #[arg(long, value_name = "LOW..HIGH")]
    pub frequency_range: Option<Interval<Hertz>>,
    /// Only these polarizations, as in I,V
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub polarization: Vec<Stokes>,
}

impl Selection {
    pub(crate) fn is_everything(&self) -> bool {
        self.time_range.is_none() && self.frequency_range.is_none() && self.polarization.is_empty()
    }

    pub(crate) fn has_time(&self, time: Mjd) -> bool {
        self.time_range
            .is_none_or(|range| range.has(|limit| time.seconds_since(limit)))
    }

    pub(crate) fn has_frequency(&self, frequency: Hertz) -> bool {
        self.frequency_range
            .is_none_or(|range| range.has(|limit| frequency.0 - limit.0))
    }

    pub(crate) fn has_polarization(&self, stokes: Stokes) -> bool {
        self.polarization.is_empty() || self.polarization.contains(&stokes)
    }

    /// The indices of the labels that are chosen.
    pub(crate) fn among(&self, times: &[Mjd], axes: &Axes) -> Selected {
        let (frequencies, products) = (axes.frequencies.iter(), axes.polarizations.iter());
        Selected {
            slots: times.iter().positions(|it| self.has_time(*it)).collect(),
            frequencies: frequencies
                .positions(|it| self.has_frequency(*it))
                .collect(),
            polarizations: products
                .positions(|it| self.has_polarization(*it))
                .collect(),
        }
    }

    /// The committed cells of `dataset` that are chosen. Choosing none is an error.
    pub(crate) async fn apply(&self, dataset: &Dataset) -> Result<Selected> {
        let committed = dataset.journal.committed;
        let axes = dataset.journal.axes.within(committed);
        let slots = match self.time_range {
            None => (0..committed.steps).collect(),
            Some(_) => (dataset.times(0..committed.steps).await?.into_iter())
                .positions(|time| self.has_time(time))
                .collect(),
        };
        let selected = Selected {
            slots,
            ..self.among(&[], &axes)
        };
        let flag = match &selected {
            _ if self.is_everything() || selected.count() > 0 => return Ok(selected),
            Selected { slots, .. } if slots.is_empty() => "--time-range",
            Selected { frequencies, .. } if frequencies.is_empty() => "--frequency-range",
            _ => "--polarization",
        };
        let location = dataset.store.location();
        Err(
            Error::input(format!("nothing in {location} matches {flag}"))
                .with_help("`fits2zarr inspect` shows what the store holds"),
        )
    }
}

/// The chosen indices on each axis, ascending.
#[derive(Clone, Debug)]
pub(crate) struct Selected {
    pub slots: Vec<usize>,
    pub frequencies: Vec<usize>,
    pub polarizations: Vec<usize>,
}

impl Selected {
    /// About how many cells are worked on at a time.
    pub const BATCH: usize = 8192;

    /// Whether `cell` is chosen.
    pub fn contains(&self, cell: Cell) -> bool {
        let axes = [&self.slots, &self.frequencies, &self.polarizations];
        let mut indices = axes.into_iter().zip(<[usize; 3]>::from(cell));
        indices.all(|(axis, index)| axis.binary_search(&index).is_ok())
    }

    /// How many cells there are.
    pub fn count(&self) -> usize {
        self.slots.len() * self.frequencies.len() * self.polarizations.len()
    }

    /// The cells in order, a few thousand at a time. Steps that share an image object stay together.
    pub fn batches(&self, dataset: &Dataset) -> impl Iterator<Item = Vec<Cell>> + Send {
        let together = dataset.journal.layout.time_object();
        let per_object = together * self.frequencies.len() * self.polarizations.len();
        // A power of two rarely ends within a chunk of a table.
        let steps = together << (Self::BATCH / per_object.max(1)).max(1).ilog2();
        let runs = self.slots.chunk_by(move |a, b| a / steps == b / steps);
        runs.map(|slots| {
            iproduct!(slots, &self.frequencies, &self.polarizations)
                .map(|(&slot, &frequency, &stokes)| Cell::from([slot, frequency, stokes]))
                .collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_takes_in_the_labels_shown_as_its_ends() {
        let (time, frequency) = (Mjd(60_454.208_441_234), Hertz(20_277_099.609_375));
        let selection = Selection {
            time_range: Some(format!("{time}..{time}").parse().unwrap()),
            frequency_range: Some(format!("..{frequency}").parse().unwrap()),
            polarization: vec![Stokes::V],
        };
        assert!(selection.has_time(time) && selection.has_frequency(frequency));
        assert!(!selection.has_time(Mjd(time.0 + 0.002 / Mjd::DAY)));
        assert!(!selection.has_time(Mjd(time.0 - 0.002 / Mjd::DAY)));
        assert!(selection.has_frequency(Hertz(1.0)));
        assert!(!selection.has_frequency(Hertz(frequency.0 + 0.002)));
        assert!(selection.has_polarization(Stokes::V) && !selection.has_polarization(Stokes::I));
    }

    #[test]
    fn what_is_no_range_is_refused() {
        for text in ["40MHz", "60MHz..40MHz", "a..b", "1..2..3"] {
            assert!(text.parse::<Interval<Hertz>>().is_err(), "{text}");
        }
    }
}
