//! Pixels held in memory in whatever form they came, ready to be drawn in the store's.
#![allow(unused_variables)]

use std::sync::Arc;

use bytes::Bytes;

use crate::fits::Rows;
use crate::sky::{Canvas, Dtype, Window};

/// A part of one plane.
pub trait Patch: Send + Sync {
    /// Draws the pixels that this patch has of the canvas's window, and leaves the others alone.
    fn draw(&self, canvas: &mut Canvas);
}

/// Swaps, scales and transposes.
impl Patch for Rows {
    fn draw(&self, canvas: &mut Canvas) {
        todo!()
    }
}

/// Pixels already in the store's order, laid out like a [`Canvas`] but with no alignment.
#[derive(Clone, Debug)]
pub struct Tile {
    pub window: Window,
    pub dtype: Dtype,
    pub stride: usize,
    pub bytes: Bytes,
}

impl Patch for Tile {
    fn draw(&self, canvas: &mut Canvas) {
        todo!()
    }
}

/// Patches side by side.
pub struct Mosaic<P>(pub Vec<P>);

impl<P: Patch> Patch for Mosaic<P> {
    fn draw(&self, canvas: &mut Canvas) {
        self.0.iter().for_each(|patch| patch.draw(canvas));
    }
}

impl<P: Patch + ?Sized> Patch for Arc<P> {
    fn draw(&self, canvas: &mut Canvas) {
        (**self).draw(canvas);
    }
}
