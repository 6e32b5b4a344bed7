//! Cuts a stack into jobs that fit the memory budget.

use bytesize::ByteSize;

use super::feed::Feed;
use crate::dataset::Tiling;
use crate::sky::Window;
use crate::{Error, Result};

/// Bands grow to this size, so that small tiles do not make small reads.
const MIN_BAND_BYTES: usize = 4 << 20;
const MAX_READS: usize = 32;
const MAX_UPLOADS: usize = 64;

/// `window` cut into windows of at most `[l, m]`, with `l` changing fastest as in a FITS file.
pub fn windows(window: &Window, [l, m]: [usize; 2]) -> impl Iterator<Item = Window> + Send + use<> {
    let cut = |range: std::ops::Range<usize>, step| {
        range
            .clone()
            .step_by(step)
            .map(move |start| start..range.end.min(start + step))
    };
    itertools::iproduct!(cut(window.m.clone(), m), cut(window.l.clone(), l))
        .map(|(m, l)| Window { l, m })
}

/// How one stack is worked through.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The `[l, m]` size of a job: whole objects.
    pub job: [usize; 2],
    /// The size of what a job holds at once of each plane: whole chunks.
    pub band: [usize; 2],
    /// If set, planes are read this many rows at a time, and cropped to the band.
    pub rows: Option<usize>,
    /// Planes read at once.
    pub reads: usize,
    /// Objects encoded and uploaded at once.
    pub uploads: usize,
    /// Bytes for a band's pixels.
    pub input: usize,
    /// Bytes for encoded objects.
    pub output: usize,
}

impl Shape {
    /// The largest bands up to the sources' grain that `budget` has room for.
    pub fn choose(tiling: &Tiling, feeds: &[&Feed], budget: usize) -> Result<Self> {
        let chunk = [tiling.chunk[3], tiling.chunk[4]];
        let grain = feeds
            .iter()
            .map(|feed| feed.grain())
            .fold([1, 1], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
        let mut band = [0, 1].map(|i| grain[i].next_multiple_of(chunk[i]));
        for side in [0, 1] {
            while band[side] < tiling.plane[side]
                && band[0] * band[1] * tiling.element.size() * feeds.len().max(1) < MIN_BAND_BYTES
            {
                band[side] *= 2;
            }
        }
        loop {
            let shapes = [false, true]
                .map(|crops| Self::of(tiling, feeds, band, crops || feeds.len() > 1, budget));
            if let Some(shape) = shapes
                .iter()
                .find(|shape| shape.input + shape.output <= budget)
            {
                return Ok(*shape);
            }
            // Below the grain, pixels are read more than once.
            let beyond_grain = (0..2).find(|&i| band[i] > grain[i].next_multiple_of(chunk[i]));
            let Some(side) = beyond_grain.or((0..2).find(|&i| band[i] > chunk[i])) else {
                let needed = shapes
                    .iter()
                    .map(|shape| shape.input + shape.output)
                    .min()
                    .unwrap_or(0);
                let needed = ByteSize::mib((needed as u64 * 3 / 2).div_ceil(1 << 20)).as_mib();
                let shape = tiling.own(tiling.object);
                return Err(Error::usage(format!(
                    "the memory budget is too small to read these inputs and write objects of shape {shape:?}"
                ))
                .with_help(format!(
                    "give --memory {needed}MiB, or choose smaller chunks or shards"
                )));
            };
            band[side] = (band[side] / chunk[side]).div_ceil(2) * chunk[side];
        }
    }

    /// For a stack whose chunks are moved as they are.
    pub fn relayed(tiling: &Tiling, budget: usize) -> Result<Self> {
        let shape = Self::choose(tiling, &[], budget)?;
        Ok(Self {
            band: shape.job,
            reads: MAX_READS,
            ..shape
        })
    }

    fn of(tiling: &Tiling, feeds: &[&Feed], band: [usize; 2], crops: bool, budget: usize) -> Self {
        let object = [tiling.object[3], tiling.object[4]];
        let job = [0, 1].map(|i| band[i].next_multiple_of(object[i]));
        let band = [0, 1].map(|i| {
            if band[i] >= object[i] {
                job[i]
            } else {
                band[i]
            }
        });
        let [l, m] = [0, 1].map(|i| band[i].min(tiling.plane[i]));
        let reading = |rows| {
            feeds
                .iter()
                .map(|feed| feed.memory_for([l, rows]) + feed.offer.source.memory_when_open())
                .max()
                .unwrap_or(0)
        };
        let rows = feeds
            .iter()
            .filter(|_| crops)
            .map(|feed| feed.rows_within([l, m], budget / 16))
            .min();
        let each = reading(rows.unwrap_or(m));
        let reads = (budget / 8 / each.max(1))
            .min(feeds.len())
            .clamp(1, MAX_READS);
        let input = reads * each + rows.map_or(0, |_| feeds.len() * l * m * tiling.element.size());

        let objects: usize = (0..2)
            .map(|i| job[i].min(tiling.plane[i]).div_ceil(object[i]))
            .product();
        let is_one_band = (0..2).all(|i| band[i] >= job[i].min(tiling.plane[i]));
        let room = budget.saturating_sub(input) / tiling.object_bytes();
        let uploads = if is_one_band {
            room.min(objects).clamp(1, MAX_UPLOADS)
        } else {
            objects
        };
        Self {
            job,
            band,
            rows,
            reads,
            uploads,
            input,
            output: uploads * tiling.object_bytes(),
        }
    }
}
