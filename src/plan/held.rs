//! What a store holds near the times of the inputs.

use super::channels::Column;
use crate::Error;
use crate::dataset::{Digest, Record};
use crate::sky::{Grid, Mjd};

/// The part of a store that a plan depends on.
#[derive(Clone, Debug, Default)]
pub struct Held {
    /// The committed and claimed steps near those of the inputs, in order of time.
    pub steps: Vec<HeldStep>,
    /// The times of those steps and of their neighbours, ascending.
    pub times: Vec<Mjd>,
    /// No committed or claimed step is later. Exact if any step of the inputs is earlier.
    pub latest: Option<Mjd>,
}

/// One committed or claimed step.
#[derive(Clone, Debug)]
pub struct HeldStep {
    pub slot: usize,
    pub time: Mjd,
    /// Where planes may be added to it, and it has one to tell the grid by.
    pub grid: Option<Grid>,
    /// By column.
    pub planes: Vec<(Column, HeldPlane)>,
}

/// What is at one cell that is not a gap.
#[derive(Clone, Debug)]
pub enum HeldPlane {
    /// A complete plane.
    Stored(Record),
    /// A plane that a run has claimed and not finished.
    Claimed { source: Option<Digest>, offset: i64 },
    /// The record cannot be read.
    Damaged(Box<Error>),
}

impl HeldStep {
    /// What is at `column`.
    pub fn plane(&self, column: Column) -> Option<&HeldPlane> {
        let at = self
            .planes
            .binary_search_by_key(&column, |(column, _)| *column);
        at.ok().map(|at| &self.planes[at].1)
    }

    /// Microseconds from the step's time to that of the plane at `column`, if that is known.
    pub(super) fn offset(&self, column: Column) -> Option<i64> {
        match self.plane(column)? {
            HeldPlane::Stored(record) => Some(record.offset),
            HeldPlane::Claimed { source, offset } => source.map(|_| *offset),
            HeldPlane::Damaged(_) => None,
        }
    }
}

impl HeldPlane {
    /// The identity of its source, if that is known.
    pub(super) fn source(&self) -> Option<Digest> {
        match self {
            Self::Stored(record) => Some(record.source),
            Self::Claimed { source, .. } => *source,
            Self::Damaged(_) => None,
        }
    }
}
