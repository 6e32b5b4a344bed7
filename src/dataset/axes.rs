//! The three axes that grow, and places on them.

use serde::{Deserialize, Serialize};

use crate::sky::{Hertz, Stokes};

/// The place of one plane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Cell {
    /// The index on the time axis.
    pub slot: usize,
    pub frequency: usize,
    pub polarization: usize,
}

impl Cell {
    /// The place in arrays that have one value or one image per time step.
    pub fn of_step(slot: usize) -> Self {
        Self {
            slot,
            ..Self::default()
        }
    }
}

impl From<[usize; 3]> for Cell {
    fn from([slot, frequency, polarization]: [usize; 3]) -> Self {
        Self {
            slot,
            frequency,
            polarization,
        }
    }
}

impl From<Cell> for [usize; 3] {
    fn from(cell: Cell) -> Self {
        [cell.slot, cell.frequency, cell.polarization]
    }
}

/// The lengths of the three axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub steps: usize,
    pub frequencies: usize,
    pub polarizations: usize,
}

impl Extent {
    /// The longer of each axis.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self {
            steps: self.steps.max(other.steps),
            frequencies: self.frequencies.max(other.frequencies),
            polarizations: self.polarizations.max(other.polarizations),
        }
    }

    /// Whether `cell` lies inside.
    pub fn contains(self, cell: Cell) -> bool {
        cell.slot < self.steps
            && cell.frequency < self.frequencies
            && cell.polarization < self.polarizations
    }

    /// The cells of one time step.
    pub fn cells_of(self, slot: usize) -> impl Iterator<Item = Cell> {
        super::indices([slot..slot + 1, 0..self.frequencies, 0..self.polarizations]).map(Cell::from)
    }
}

/// The labels of the frequency and polarization axes. Labels are only ever added at the end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Axes {
    pub frequencies: Vec<Hertz>,
    pub polarizations: Vec<Stokes>,
}

impl Axes {
    /// These axes beside a time axis of `steps`.
    pub fn extent(&self, steps: usize) -> Extent {
        Extent {
            steps,
            frequencies: self.frequencies.len(),
            polarizations: self.polarizations.len(),
        }
    }

    /// The longer of each axis, provided that the shorter is its beginning.
    pub fn merged(&self, other: &Self) -> Option<Self> {
        fn longer<T: Clone + PartialEq>(a: &[T], b: &[T]) -> Option<Vec<T>> {
            let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
            long.starts_with(short).then(|| long.to_vec())
        }
        Some(Self {
            frequencies: longer(&self.frequencies, &other.frequencies)?,
            polarizations: longer(&self.polarizations, &other.polarizations)?,
        })
    }

    /// The labels within `extent`.
    #[must_use]
    pub fn within(&self, extent: Extent) -> Self {
        Self {
            frequencies: self.frequencies[..extent.frequencies].to_vec(),
            polarizations: self.polarizations[..extent.polarizations].to_vec(),
        }
    }
}
