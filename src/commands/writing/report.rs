//! What a run that writes has done.

use std::fmt::{self, Display};

use bytesize::ByteSize;
use serde::Serialize;

use crate::report::{Notices, Printable, count};
use crate::storage::Requests;

/// What `convert` or `copy` has done.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct WriteReport {
    /// The store's location.
    pub store: String,
    /// The shape of the chunks of `SKY`.
    pub chunks: Option<[usize; 5]>,
    /// The steps that got planes.
    pub steps_written: usize,
    /// The planes written.
    pub planes_written: usize,
    /// The planes that the store held already.
    pub planes_skipped: usize,
    /// The length of the time axis that readers see.
    pub steps_visible: usize,
    /// From the source.
    pub bytes_read: u64,
    /// To the target.
    pub bytes_written: u64,
    /// From start to end.
    pub seconds: f64,
    /// The compare-and-swaps that had to be tried again.
    pub swap_retries: u64,
    /// What was left out, changed or missing.
    pub notices: Notices,
    /// What was asked of each side.
    pub requests: Traffic,
}

/// The requests to each side.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Traffic {
    pub source: Requests,
    pub target: Requests,
}

impl Display for WriteReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (planes, steps) = (
            count(self.planes_written, "plane"),
            count(self.steps_written, "step"),
        );
        write!(f, "Wrote {planes} in {steps}")?;
        if self.planes_skipped > 0 {
            write!(f, " and skipped {} already stored", self.planes_skipped)?;
        }
        let [read, written] = [self.bytes_read, self.bytes_written].map(ByteSize);
        writeln!(f, ": {read} read, {written} written, {:.2} s", self.seconds)?;
        writeln!(
            f,
            "{} shows {}",
            Printable(&self.store),
            count(self.steps_visible, "step")
        )
    }
}
