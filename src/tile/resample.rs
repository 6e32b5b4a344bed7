//! Moves a plane from one grid onto another.
#![allow(unused_variables, dead_code)]

use std::sync::Arc;

use super::Patch;
use crate::sky::{Grid, Window};

/// The mapping between two grids whose relation is `Resample`. Cheap to make and to clone.
#[derive(Clone, Debug)]
pub struct Resampler(());

impl Resampler {
    pub fn new(source: &Grid, target: &Grid) -> Self {
        todo!()
    }
    /// The source pixels that the target's `window` depends on; `None` if it lies outside the source.
    pub fn source_window(&self, window: &Window) -> Option<Window> {
        todo!()
    }
    /// A patch on the target grid, NaN outside the source. `source` covers the `source_window` of all
    /// that will be drawn. The work happens in `draw`, and a pixel's bits do not depend on the canvas's window.
    pub fn apply(&self, source: Arc<dyn Patch>) -> Arc<dyn Patch> {
        todo!()
    }
}
