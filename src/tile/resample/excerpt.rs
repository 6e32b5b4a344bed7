//! The source pixels under the kernel, in one buffer.

use std::ops::Range;

use crate::sky::{Canvas, Dtype, Real, Window};
use crate::tile::Patch;

/// Pixels along `l` and `m` that may reach past the source's edges.
pub type Extent = [Range<isize>; 2];

/// The part of an extent that lies on a plane of this shape.
pub fn clip(extent: &Extent, shape: [usize; 2]) -> Option<Window> {
    let [l, m] = extent
        .clone()
        .map(|range| range.start.max(0) as usize..range.end.max(0) as usize);
    Window { l, m }.intersect(&Window::whole(shape))
}

/// The pixels of an extent. Past an edge, the outermost pixel repeats.
pub struct Excerpt<T> {
    extent: Extent,
    pixels: Vec<T>,
}

impl<T: Real> Excerpt<T> {
    /// `T` must match `dtype`. `None` if the extent misses the source.
    pub fn new(
        source: &dyn Patch,
        shape: [usize; 2],
        extent: Extent,
        dtype: Dtype,
    ) -> Option<Self> {
        let window = clip(&extent, shape)?;
        let (start, stride) = ([extent[0].start, extent[1].start], extent[1].len());
        let top = (window.l.start as isize - start[0]) as usize;
        let left = (window.m.start as isize - start[1]) as usize;
        let (bottom, right) = (top + window.l.len(), left + window.m.len());
        let mut pixels = vec![T::NAN; extent[0].len() * stride];
        let bytes = bytemuck::cast_slice_mut(&mut pixels[top * stride + left..]);
        source.draw(&mut Canvas {
            window,
            dtype,
            stride,
            bytes,
        });
        for row in pixels[top * stride..bottom * stride].chunks_mut(stride) {
            let (first, last) = (row[left], row[right - 1]);
            row[..left].fill(first);
            row[right..].fill(last);
        }
        for row in (0..top).chain(bottom..extent[0].len()) {
            let nearest = row.clamp(top, bottom - 1) * stride;
            pixels.copy_within(nearest..nearest + stride, row * stride);
        }
        Some(Self { extent, pixels })
    }

    /// The values of `l`.
    #[inline(always)]
    pub fn rows(&self) -> Range<isize> {
        self.extent[0].clone()
    }

    /// Pixels in a row.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.extent[1].len()
    }

    /// Everything from a pixel of the source on.
    #[inline(always)]
    pub fn onwards(&self, l: isize, m: isize) -> &[T] {
        let (row, column) = (l - self.extent[0].start, m - self.extent[1].start);
        &self.pixels[row as usize * self.stride() + column as usize..]
    }
}
