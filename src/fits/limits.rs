//! What a FITS file may ask of us. Each limit lies above any real image.

use std::fmt::Display;

use crate::{Error, Result};

/// The bytes of one header: about 400,000 cards.
pub const MAX_HEADER_BYTES: u64 = 32 << 20;
/// The header and data units searched for an image or a table.
pub const MAX_HDUS: u64 = 4096;
/// The axes of an image.
pub const MAX_AXES: u64 = 16;
/// The pixels along one sky axis.
pub const MAX_SIDE_PIXELS: u64 = 1 << 20;
/// The pixels of one plane: 262,144 squared.
pub const MAX_PLANE_PIXELS: u64 = 1 << 36;
/// The planes of one image.
pub const MAX_PLANES: u64 = 1 << 20;
/// The bytes of a table that is read whole, such as `BEAMS`.
pub const MAX_TABLE_BYTES: u64 = 64 << 20;
/// The pixels of one compression tile: 16,384 squared.
pub const MAX_TILE_PIXELS: u64 = 1 << 28;
/// Image bytes per stored byte with Rice and gzip tiles, several times what an all-zero image reaches.
pub const MAX_EXPANSION: u64 = 1 << 14;
/// The same with HCOMPRESS and PLIO, which store an all-zero tile of any size in a few bytes.
pub const MAX_SPARSE_EXPANSION: u64 = 1 << 22;

/// Refuses a count of `things` above `limit`.
pub(super) fn check(count: u64, limit: u64, things: impl Display) -> Result<()> {
    if count > limit {
        return Err(Error::input(format!(
            "too many {things}: got {count}, expected at most {limit}"
        )));
    }
    Ok(())
}

/// The product of `lengths`, or `u64::MAX`, which is past every limit.
pub(super) fn product(lengths: impl IntoIterator<Item = usize>) -> u64 {
    lengths
        .into_iter()
        .fold(1, |product, length| product.saturating_mul(length as u64))
}
