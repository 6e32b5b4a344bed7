//! A plane's checksum and statistics, gathered tile by tile.
#![allow(unused_variables, dead_code)]

use crate::sky::Canvas;

/// The pixels of a plane that its noise is measured on. They depend on its shape alone.
#[derive(Clone, Copy, Debug)]
pub struct Lattice(());

impl Lattice {
    /// Sparse enough to cost little beside encoding.
    pub fn for_statistics(shape: [usize; 2]) -> Self {
        todo!()
    }
    /// Dense enough to choose a quantisation step, on few enough rows to read them first.
    pub fn for_quantizing(shape: [usize; 2]) -> Self {
        todo!()
    }
    /// The `m` of the FITS rows that hold its pixels, ascending.
    pub fn rows(&self) -> Vec<usize> {
        todo!()
    }
}

/// What a plane's pixels add up to. The same whatever the tiling and the order.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub checksum: u64,
    /// Of the finite pixels; NaN if there are none.
    pub min: f64,
    pub max: f64,
    /// 1.4826 times the median absolute deviation on the lattice.
    pub rms: f64,
    pub nan_count: u64,
}

/// Sums over the parts of one plane seen so far.
#[derive(Clone, Debug)]
pub struct Tally(());

impl Tally {
    /// Allocates nothing.
    pub fn new(lattice: Lattice) -> Self {
        todo!()
    }
    /// Each pixel of the plane must be added once.
    pub fn add(&mut self, canvas: &Canvas) {
        todo!()
    }
    pub fn merge(&mut self, other: Self) {
        todo!()
    }
    pub fn finish(self) -> Statistics {
        todo!()
    }
}
