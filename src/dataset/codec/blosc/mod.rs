//! Frames of c-blosc 1, written and read here so that a block never leaves the cache.
//!
//! A frame is a header, the offset of each block, and the blocks. A block is shuffled, then stored
//! as one stream or as one for each byte of an item. A stream is its stored length and its bytes,
//! which are compressed unless that length is the raw one.

mod compressor;
mod header;
mod read;
mod salt;
mod shuffle;
mod write;

pub(super) use self::compressor::Compressor;
pub(super) use self::read::{Blocks, decode, head_len};
pub(super) use self::salt::salt_of;
pub(super) use self::shuffle::Shuffle;

/// How frames are written. Reading needs no settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Blosc {
    pub compressor: Compressor,
    /// From 0, which compresses nothing, to 9.
    pub level: u8,
    pub shuffle: Shuffle,
}

/// The item size that a frame records. Items too large for its one byte count as single bytes.
pub(super) fn type_size(item: usize) -> usize {
    if (1..=255).contains(&item) { item } else { 1 }
}
