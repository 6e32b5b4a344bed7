//! Reads some of a chunk's bytes without fetching all of it.

use std::ops::Range;

use super::{Codec, Kind, blosc, expect_length};
use crate::Result;

/// The stored bytes that hold a range of a chunk's raw bytes.
#[derive(Clone, Debug)]
pub struct Part {
    stored: Range<usize>,
    /// `None` where the bytes are stored as they are.
    blocks: Option<blosc::Blocks>,
}

impl Codec {
    /// Whether a part of a chunk can be fetched and decoded without the rest.
    pub fn has_parts(&self) -> bool {
        !matches!(self.0, Kind::Zstd { .. })
    }

    /// Fails for a chunk that is cut short or does not hold `length` bytes, where that shows without decoding.
    pub fn check_length(&self, encoded: &[u8], length: usize) -> Result<()> {
        match self.has_parts() {
            true => self.decode_range(encoded, length, 0..0).map(drop),
            false => Ok(()),
        }
    }

    /// How many of its first bytes [`Self::locate`] needs of a chunk that decodes to `length` bytes.
    /// The stored chunk may be shorter than that. Zero means that there is nothing to fetch.
    pub fn head_len(&self, length: usize) -> usize {
        match self.0 {
            Kind::Blosc(_) => blosc::head_len(length),
            Kind::Zstd { .. } | Kind::None => 0,
        }
    }

    /// Where the raw bytes `wanted`, within `0..length`, are stored in the chunk that starts with `head`.
    /// `None` means that it takes the whole chunk, and [`Self::decode_range`].
    pub fn locate(&self, head: &[u8], length: usize, wanted: Range<usize>) -> Result<Option<Part>> {
        Ok(match self.0 {
            Kind::Blosc(_) => blosc::Blocks::locate(head, length, wanted)?.map(|blocks| Part {
                stored: blocks.stored(),
                blocks: Some(blocks),
            }),
            Kind::Zstd { .. } => None,
            Kind::None => Some(Part {
                stored: wanted,
                blocks: None,
            }),
        })
    }
}

impl Part {
    /// The bytes to fetch, counted from the chunk's start.
    pub fn stored(&self) -> Range<u64> {
        self.stored.start as u64..self.stored.end as u64
    }

    /// Exactly the raw bytes that were wanted, from the bytes that [`Self::stored`] names.
    pub fn decode(&self, stored: &[u8]) -> Result<Vec<u8>> {
        expect_length("a part of a chunk", stored.len(), self.stored.len())?;
        match &self.blocks {
            Some(blocks) => blocks.decode(stored),
            None => Ok(stored.to_vec()),
        }
    }
}
