//! Turns FITS rows into the store's rows, a block at a time.
//!
//! Image widths are often powers of two, so that a column of the source, or of the canvas, falls
//! into a single set of the cache. Each block therefore passes through a small buffer, and
//! both sides are touched in runs of several cache lines.

use multiversion::multiversion;

use crate::sky::{Canvas, Pixel};

/// A block's extent along `l`.
const WIDTH: usize = 64;
/// A block's extent along `m`. With one cache line for each row of the canvas, it takes three times as long.
const HEIGHT: usize = 128;
/// The length of a block's rows, which is no power of two so that its columns spread over the cache.
const PITCH: usize = WIDTH + 16;

/// Pixels in FITS order.
#[repr(align(64))]
struct Block<T>([[T; PITCH]; HEIGHT]);

/// Fills `canvas` from `source`, which starts at its first pixel and has rows `stride` values apart.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn transpose<const N: usize, T: Pixel, F: Fn([u8; N]) -> T>(
    source: &[u8],
    stride: usize,
    canvas: &mut Canvas,
    convert: F,
) {
    let values = source.as_chunks::<N>().0;
    let (columns, rows) = (canvas.window.l.len(), canvas.window.m.len());
    let pixels = bytemuck::cast_slice_mut::<u8, T>(canvas.bytes);
    let mut block = Block([[T::NAN; PITCH]; HEIGHT]);
    for m in (0..rows).step_by(HEIGHT) {
        let height = HEIGHT.min(rows - m);
        for l in (0..columns).step_by(WIDTH) {
            let width = WIDTH.min(columns - l);
            for (row, line) in block.0[..height].iter_mut().enumerate() {
                let values = &values[(m + row) * stride + l..][..width];
                for (pixel, value) in line.iter_mut().zip(values) {
                    *pixel = convert(*value);
                }
            }
            let target = &mut pixels[l * canvas.stride + m..];
            block.write(width, height, target, canvas.stride);
        }
    }
}

impl<T: Pixel> Block<T> {
    /// Writes the first `width` columns, `height` long, as rows of `target`.
    #[inline(always)]
    fn write(&self, width: usize, height: usize, target: &mut [T], stride: usize) {
        let [columns, rows] = cfg_select! {
            target_arch = "x86_64" => {
                if is_x86_feature_detected!("avx2") {
                    // SAFETY: the processor has AVX2.
                    unsafe { avx2::write(self, width, height, target, stride) }
                } else {
                    [0, 0]
                }
            }
            _ => { [0, 0] }
        };
        for l in if rows == height { columns } else { 0 }..width {
            let rest = if l < columns { rows } else { 0 }..height;
            for (pixel, line) in (target[l * stride..][rest.clone()].iter_mut()).zip(&self.0[rest])
            {
                *pixel = line[l];
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

    use super::{Block, HEIGHT, Pixel, WIDTH};

    /// Writes whole squares, and returns how many columns and rows they cover.
    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn write<T: Pixel>(
        block: &Block<T>,
        width: usize,
        height: usize,
        target: &mut [T],
        stride: usize,
    ) -> [usize; 2] {
        // Half a vector holds a side of a square. Loads pair two squares, so no shuffle crosses halves.
        let side = 16 / size_of::<T>();
        // The bounds spare the loops their checks.
        let (width, height) = (width.min(WIDTH), height.min(HEIGHT));
        let done = [width - width % side, height - height % (2 * side)];
        for l in (0..done[0]).step_by(side) {
            for m in (0..done[1]).step_by(2 * side) {
                let half = |m: usize| pod_read_unaligned(cast_slice(&block.0[m][l..l + side]));
                let load = |row: usize| _mm256_set_m128i(half(m + side + row), half(m + row));
                let mut store = |column: usize, vector: __m256i| {
                    let pixels = &mut target[(l + column) * stride + m..][..2 * side];
                    cast_slice_mut(pixels).copy_from_slice(bytes_of(&vector));
                };
                let mut store_pair = |column: usize, a, b| {
                    store(column, _mm256_unpacklo_epi64(a, b));
                    store(column + 1, _mm256_unpackhi_epi64(a, b));
                };
                let (a, b) = (load(0), load(1));
                if side == 2 {
                    store_pair(0, a, b);
                } else {
                    let (c, d) = (load(2), load(3));
                    store_pair(0, _mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
                    store_pair(2, _mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
                }
            }
        }
        done
    }
}
