//! Uncompressed images whose rows are not contiguous: the sky axes are swapped or do not come first.

use std::ops::Range;

use bytes::Bytes;
use tokio::sync::OnceCell;

use crate::Result;
use crate::fits::Hdu;
use crate::fits::cache::{self, CACHE_BYTES, Cache};
use crate::fits::data::{Data, GAP, PIECE};
use crate::fits::strides::{Rectangle, index, strides};

/// Gathers rows from lines along the sky axis that comes first in the file. That reads many more
/// bytes than it wants, so planes that fit the cache are gathered whole, interleaved ones together.
#[derive(Debug)]
pub struct Strided {
    /// The planes gathered together, or 0 if one is too large to keep.
    group: usize,
    /// The planes that are interleaved in the file.
    depth: usize,
    plane_bytes: usize,
    cache: Cache<OnceCell<Bytes>>,
}

impl Strided {
    pub fn new(hdu: &Hdu) -> Self {
        let last_sky_axis = hdu.sky[0].max(hdu.sky[1]);
        let depth: usize = (hdu.other_axes().filter(|&axis| axis < last_sky_axis))
            .map(|axis| hdu.lengths()[axis])
            .product();
        let [l, m] = hdu.shape();
        let plane_bytes = l * m * hdu.encoding().sample.size();
        let group = match plane_bytes <= CACHE_BYTES {
            // Room for two groups, since reads straddle the change from one to the next.
            true => (CACHE_BYTES * 15 / 32 / plane_bytes).clamp(1, depth),
            false => 0,
        };
        Self {
            group,
            depth,
            plane_bytes,
            cache: Cache::new(group * plane_bytes),
        }
    }

    pub fn memory_when_open(&self, hdu: &Hdu) -> usize {
        let groups = hdu.planes() as usize / self.depth * self.depth.div_ceil(self.group.max(1));
        cache::memory(self.group * self.plane_bytes, groups)
    }

    /// A band keeps its whole group alive, even after the cache has let it go.
    pub fn memory_for(&self, hdu: &Hdu, band_bytes: usize) -> usize {
        let read = ((hdu.data.end - hdu.data.start) as usize).min(2 * PIECE);
        band_bytes.max(self.group * self.plane_bytes) + read
    }

    pub async fn rows(
        &self,
        hdu: &Hdu,
        data: &Data,
        plane: usize,
        m: Range<usize>,
    ) -> Result<Bytes> {
        if self.group == 0 {
            return gather(hdu, data, plane..plane + 1, m).await;
        }
        let first = plane - plane % self.depth % self.group;
        let planes = first..(first + self.group).min((first + 1).next_multiple_of(self.depth));
        let rows = hdu.shape()[1];
        let cell = self.cache.cell(first);
        let group = cell
            .get_or_try_init(|| gather(hdu, data, planes, 0..rows))
            .await?;
        let offset = |row| ((plane - first) * rows + row) * (self.plane_bytes / rows);
        Ok(group.slice(offset(m.start)..offset(m.end)))
    }
}

/// The rows `m` of each of `planes`, one plane after another.
async fn gather(hdu: &Hdu, data: &Data, planes: Range<usize>, m: Range<usize>) -> Result<Bytes> {
    let size = hdu.encoding().sample.size();
    let all_strides = strides(hdu.lengths());
    let strides = hdu.sky.map(|axis| all_strides[axis]);
    let shape = [hdu.shape()[0], m.len()];
    let starts: Vec<usize> = planes
        .map(|plane| index(&hdu.origin(plane), &all_strides) + m.start * strides[1])
        .collect();
    let spread = starts[starts.len() - 1] - starts[0];
    let span =
        |shape: [usize; 2]| spread + (shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1] + 1;

    // A block is what one request covers: part of a line, or several lines that lie close together.
    let (inner, outer) = if strides[0] <= strides[1] {
        (0, 1)
    } else {
        (1, 0)
    };
    let mut block = [1, 1];
    block[inner] = (PIECE / size / strides[inner]).clamp(1, shape[inner]);
    if strides[outer].saturating_sub(span(block)) * size <= GAP {
        block[outer] = (PIECE / size / strides[outer]).clamp(1, shape[outer]);
    }

    let band_bytes = shape[0] * shape[1] * size;
    let mut out = vec![0; starts.len() * band_bytes];
    for line in (0..shape[outer]).step_by(block[outer]) {
        for along in (0..shape[inner]).step_by(block[inner]) {
            let corner = if inner == 0 {
                [along, line]
            } else {
                [line, along]
            };
            let rectangle = Rectangle {
                shape: [0, 1].map(|axis| block[axis].min(shape[axis] - corner[axis])),
                strides,
                width: shape[0],
                size,
            };
            let start = (starts[0] + index(&corner, &strides)) * size;
            let end = start + span(rectangle.shape) * size;
            let bytes = data.read(start as u64..end as u64).await?;
            let starts = starts.clone();
            let copy = move || {
                for (start, band) in starts.iter().zip(out.chunks_mut(band_bytes)) {
                    let target = &mut band[(corner[1] * shape[0] + corner[0]) * size..];
                    rectangle.copy(&bytes[(start - starts[0]) * size..], target);
                }
                out
            };
            out = data.cpu.run(copy).await;
        }
    }
    Ok(out.into())
}
