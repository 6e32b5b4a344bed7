//! Turns the store's rows back into FITS rows.

use super::transpose::transpose;
use crate::sky::{Canvas, Dtype, Window};

/// Writes `tile` into its place in `rows`: its own rows `m` of a FITS plane, big-endian and packed.
/// `rows` is aligned like a canvas.
pub fn untranspose(tile: &Canvas, rows: &mut [u8]) {
    let Window { l, m } = &tile.window;
    let canvas = &mut Canvas {
        window: Window {
            l: m.clone(),
            m: l.clone(),
        },
        dtype: tile.dtype,
        stride: rows.len() / m.len() / tile.dtype.size(),
        bytes: &mut rows[l.start * tile.dtype.size()..],
    };
    // Swapping bytes and transposing each undo themselves.
    match tile.dtype {
        Dtype::Float32 => transpose(tile.bytes, tile.stride, canvas, f32::from_be_bytes),
        Dtype::Float64 => transpose(tile.bytes, tile.stride, canvas, f64::from_be_bytes),
    }
}
