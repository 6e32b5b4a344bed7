//! Pixels held in memory in whatever form they came, ready to be drawn in the store's.

use std::sync::Arc;

use bytes::Bytes;

use super::transpose::transpose;
use crate::fits::{Encoding, Rows, Sample};
use crate::sky::{Canvas, Dtype, Pixel, Window};

/// The BZERO that marks 64-bit integers as unsigned.
const UNSIGNED_ZERO: f64 = (1u64 << 63) as f64;

/// A part of one plane.
pub trait Patch: Send + Sync {
    /// Draws the pixels that this patch has of the canvas's window, and leaves the others alone.
    fn draw(&self, canvas: &mut Canvas);
}

/// Swaps, scales and transposes.
impl Patch for Rows {
    fn draw(&self, canvas: &mut Canvas) {
        let Some(canvas) = &mut canvas.part(&self.window) else {
            return;
        };
        let Encoding { sample, .. } = self.encoding;
        let stride = self.window.l.len();
        let first = (canvas.window.m.start - self.window.m.start) * stride
            + (canvas.window.l.start - self.window.l.start);
        let source = &self.bytes[first * sample.size()..];
        let unscaled = self.encoding.scale == 1.0 && self.encoding.zero == 0.0;
        // Unscaled floats meet no arithmetic, which would change -0 and the payloads of NaNs.
        match (sample, canvas.dtype) {
            (Sample::F32, Dtype::Float32) if unscaled => {
                transpose(source, stride, canvas, f32::from_be_bytes);
            }
            (Sample::F32, Dtype::Float64) if unscaled => {
                transpose(source, stride, canvas, |v| f64::from(f32::from_be_bytes(v)));
            }
            (Sample::F64, Dtype::Float32) if unscaled => {
                transpose(source, stride, canvas, |v| f64::from_be_bytes(v) as f32);
            }
            (Sample::F64, Dtype::Float64) if unscaled => {
                transpose(source, stride, canvas, f64::from_be_bytes);
            }
            (_, Dtype::Float32) => draw_scaled::<f32>(source, stride, canvas, self.encoding),
            (_, Dtype::Float64) => draw_scaled::<f64>(source, stride, canvas, self.encoding),
        }
    }
}

fn draw_scaled<T: Pixel>(source: &[u8], stride: usize, canvas: &mut Canvas, encoding: Encoding) {
    let Encoding { scale, zero, .. } = encoding;
    let physical = move |value: f64| T::from_f64(zero + scale * value);
    macro_rules! integers {
        ($type:ty, $physical:expr) => {{
            let blank = encoding.blank.and_then(|v| <$type>::try_from(v).ok());
            let (has_blank, blank) = (blank.is_some(), blank.unwrap_or(0));
            transpose(source, stride, canvas, move |bytes| {
                let value = <$type>::from_be_bytes(bytes);
                let pixel = $physical(value);
                if has_blank & (value == blank) {
                    T::NAN
                } else {
                    pixel
                }
            })
        }};
    }
    match encoding.sample {
        Sample::U8 => integers!(u8, |v| physical(f64::from(v))),
        Sample::I16 => integers!(i16, |v| physical(f64::from(v))),
        Sample::I32 => integers!(i32, |v| physical(f64::from(v))),
        // Adding the offset as a float would round small values to multiples of 1024.
        Sample::I64 if scale == 1.0 && zero == UNSIGNED_ZERO => {
            integers!(i64, |v| T::from_f64((v ^ i64::MIN) as u64 as f64));
        }
        Sample::I64 => integers!(i64, |v| physical(v as f64)),
        Sample::F32 => transpose(source, stride, canvas, move |v| {
            physical(f32::from_be_bytes(v).into())
        }),
        Sample::F64 => transpose(source, stride, canvas, move |v| {
            physical(f64::from_be_bytes(v))
        }),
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

/// Copies, or converts to the canvas's type.
impl Patch for Tile {
    fn draw(&self, canvas: &mut Canvas) {
        let Some(canvas) = &mut canvas.part(&self.window) else {
            return;
        };
        match (self.dtype, canvas.dtype) {
            (Dtype::Float32, Dtype::Float32) => self.copy(canvas, f32::from_ne_bytes),
            (Dtype::Float32, Dtype::Float64) => {
                self.copy(canvas, |v| f64::from(f32::from_ne_bytes(v)));
            }
            (Dtype::Float64, Dtype::Float32) => self.copy(canvas, |v| f64::from_ne_bytes(v) as f32),
            (Dtype::Float64, Dtype::Float64) => self.copy(canvas, f64::from_ne_bytes),
        }
    }
}

impl Tile {
    /// What `draw` makes of a new canvas for `window`.
    pub fn drawn(window: Window, dtype: Dtype, draw: impl FnOnce(&mut Canvas)) -> Self {
        struct Aligned(Vec<u64>);
        impl AsRef<[u8]> for Aligned {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        let (stride, length) = (window.m.len(), window.area() * dtype.size());
        let mut words = vec![0; length.div_ceil(8)];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..length];
        draw(&mut Canvas {
            window: window.clone(),
            dtype,
            stride,
            bytes,
        });
        Self {
            window,
            dtype,
            stride,
            bytes: Bytes::from_owner(Aligned(words)).slice(..length),
        }
    }

    fn copy<const N: usize, T: Pixel>(&self, canvas: &mut Canvas, convert: impl Fn([u8; N]) -> T) {
        let values = self.bytes.as_chunks().0;
        let skipped = canvas.window.m.start - self.window.m.start;
        for (l, row) in canvas.rows::<T>() {
            let first = (l - self.window.l.start) * self.stride + skipped;
            let values = &values[first..][..row.len()];
            for (pixel, value) in row.iter_mut().zip(values) {
                *pixel = convert(*value);
            }
        }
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
