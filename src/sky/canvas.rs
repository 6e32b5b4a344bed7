//! Rectangles of pixels, and the buffers that they are drawn into.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A rectangle of a plane. `l` is the longitude axis and `m` the latitude axis, counted from 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub l: Range<usize>,
    pub m: Range<usize>,
}

impl Window {
    /// A whole plane of `[l, m]` pixels.
    pub fn whole([l, m]: [usize; 2]) -> Self {
        Self { l: 0..l, m: 0..m }
    }

    /// The number of pixels.
    pub fn area(&self) -> usize {
        self.l.len() * self.m.len()
    }

    /// The pixels in both, if there are any.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let common = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        let both = Self {
            l: common(&self.l, &other.l),
            m: common(&self.m, &other.m),
        };
        (both.area() > 0).then_some(both)
    }
}

/// The type of stored pixels.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    /// 32-bit floats.
    #[value(alias = "f4")]
    Float32,
    /// 64-bit floats.
    #[value(alias = "f8")]
    Float64,
}

impl std::fmt::Display for Dtype {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "float{}", 8 * self.size())
    }
}

impl Dtype {
    /// Its BITPIX in a FITS header.
    pub fn bitpix(self) -> i64 {
        -8 * self.size() as i64
    }

    /// Bytes per pixel.
    pub fn size(self) -> usize {
        match self {
            Self::Float32 => 4,
            Self::Float64 => 8,
        }
    }
}

/// `f32` or `f64`, for kernels that are written once for both.
pub trait Pixel: bytemuck::Pod + PartialOrd + Into<f64> + Send + Sync {
    /// The missing value.
    const NAN: Self;
    /// The nearest value.
    fn from_f64(value: f64) -> Self;
}

impl Pixel for f32 {
    const NAN: Self = f32::NAN;
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Pixel for f64 {
    const NAN: Self = f64::NAN;
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// The pixels of `window` in the store's order: pixel (l, m) is element
/// `(l - window.l.start) * stride + (m - window.m.start)` of `bytes`.
#[derive(Debug)]
pub struct Canvas<'a> {
    pub window: Window,
    pub dtype: Dtype,
    /// Elements from one row to the next, at least `window.m.len()`. What lies between rows is left alone.
    pub stride: usize,
    /// Aligned for `dtype`. The last row may end with its last pixel.
    pub bytes: &'a mut [u8],
}

impl Canvas<'_> {
    /// Each `l` with its pixels. `T` must match `dtype`.
    pub fn rows<T: Pixel>(&mut self) -> impl Iterator<Item = (usize, &mut [T])> {
        let width = self.window.m.len();
        let rows = bytemuck::cast_slice_mut::<u8, T>(self.bytes).chunks_mut(self.stride);
        self.window
            .l
            .clone()
            .zip(rows.map(move |row| &mut row[..width]))
    }

    /// The part of this canvas that lies in `window`.
    pub fn part(&mut self, window: &Window) -> Option<Canvas<'_>> {
        let window = self.window.intersect(window)?;
        let first = (window.l.start - self.window.l.start) * self.stride
            + (window.m.start - self.window.m.start);
        Some(Canvas {
            window,
            dtype: self.dtype,
            stride: self.stride,
            bytes: &mut self.bytes[first * self.dtype.size()..],
        })
    }

    /// Sets every pixel to NaN.
    pub fn clear(&mut self) {
        match self.dtype {
            Dtype::Float32 => self.rows().for_each(|(_, row)| row.fill(f32::NAN)),
            Dtype::Float64 => self.rows().for_each(|(_, row)| row.fill(f64::NAN)),
        }
    }
}
