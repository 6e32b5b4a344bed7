//! How a report names a plane.

use std::fmt;

use serde::Serialize;

use crate::dataset::{Cell, Journal};
use crate::report::Printable;
use crate::sky::{Hertz, Mjd, Stokes};

/// One plane of a store.
#[derive(Clone, Debug, Serialize)]
pub struct PlaneName {
    /// Its place on the time, frequency and polarization axes.
    pub index: [usize; 3],
    /// Its step's time in ISO 8601, unless that is unreadable.
    pub utc: Option<String>,
    /// Its channel.
    pub frequency: Hertz,
    /// Its polarization.
    pub polarization: Stokes,
    /// Empty for a gap, and where the name is unreadable.
    pub source_file: String,
}

impl PlaneName {
    pub(crate) fn new(journal: &Journal, cell: Cell, time: Option<Mjd>, source_file: &str) -> Self {
        Self {
            index: cell.into(),
            utc: time.map(|time| time.to_string()),
            frequency: journal.axes.frequencies[cell.frequency],
            polarization: journal.axes.polarizations[cell.polarization],
            source_file: source_file.to_owned(),
        }
    }
}

impl fmt::Display for PlaneName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}", self.index[0])?;
        if let Some(utc) = &self.utc {
            write!(f, " ({utc})")?;
        }
        write!(f, ", {}, {}", self.frequency, self.polarization)?;
        match self.source_file.as_str() {
            "" => Ok(()),
            name => write!(f, ", from {}", Printable(name)),
        }
    }
}
