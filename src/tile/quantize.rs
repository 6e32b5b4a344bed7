//! Rounds pixels to a power-of-two step, so that they compress.
#![allow(unused_variables)]

use crate::sky::Canvas;

/// The largest power of two of at most `noise / q`; `None` if there is no measurable noise.
pub fn step_for(noise: f64, q: f64) -> Option<f64> {
    todo!()
}

/// Rounds to the nearest multiple of `step`, without bias. NaN and infinities stay.
pub fn quantize(canvas: &mut Canvas, step: f64) {
    todo!()
}
