//! The first 16 bytes of a frame, and the layout that follows from them.

use std::ops::Range;

use super::{Compressor, Shuffle};
use crate::{Error, Result};

pub const HEADER_LEN: usize = 16;
/// The size of a block's offset, and of a stream's length.
pub const WORD: usize = 4;
/// Lengths are signed 32-bit integers.
pub const MAX_FRAME_LEN: usize = i32::MAX as usize;

const VERSION: u8 = 2;
const COMPRESSOR_VERSION: u8 = 1;
const BYTE_SHUFFLE: u8 = 1;
const VERBATIM: u8 = 2;
const BIT_SHUFFLE: u8 = 4;
const RESERVED: u8 = 8;
const UNSPLIT: u8 = 16;
const COMPRESSOR_SHIFT: u8 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub compressor: Compressor,
    pub shuffle: Shuffle,
    /// The raw bytes follow the header, with no blocks.
    pub verbatim: bool,
    /// Whole blocks have a stream for each byte of an item.
    pub split: bool,
    pub item: usize,
    pub raw_len: usize,
    pub block_len: usize,
    pub frame_len: usize,
}

/// Readers take smaller blocks and larger items as one stream, whatever the header says.
pub fn can_split(item: usize, block_len: usize) -> bool {
    item <= 16 && block_len / item >= 128
}

/// The little-endian word at `offset`, if `bytes` reach that far.
pub fn word_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

pub fn put_word(bytes: &mut [u8], offset: usize, value: usize) {
    bytes[offset..][..WORD].copy_from_slice(&(value as u32).to_le_bytes());
}

pub fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::damaged(format!("not a valid Blosc chunk: {fault}"))
}

impl Header {
    pub fn read(frame: &[u8]) -> Result<Self> {
        let (&[version, _, flags, item, ..], Some(raw_len), Some(block_len), Some(frame_len)) = (
            frame,
            word_at(frame, 4),
            word_at(frame, 8),
            word_at(frame, 12),
        ) else {
            let length = frame.len();
            return Err(damaged(format!("it ends after {length} bytes")));
        };
        if version != VERSION || flags & RESERVED != 0 {
            return Err(damaged(format!(
                "got version {version} with flags {flags:#04x}, expected the format of c-blosc 1"
            )));
        }
        let item = usize::from(item);
        if item == 0 || (raw_len > 0 && !(1..=raw_len).contains(&block_len)) {
            return Err(damaged(format!(
                "it has {raw_len} bytes in blocks of {block_len} and items of {item}"
            )));
        }
        let compressor = Compressor::from_format(flags >> COMPRESSOR_SHIFT).ok_or_else(|| {
            damaged("its compressor is none of lz4, lz4hc, zstd, blosclz and zlib")
        })?;
        let shuffle = match flags {
            _ if flags & BYTE_SHUFFLE != 0 && item > 1 => Shuffle::Byte,
            _ if flags & BIT_SHUFFLE != 0 => Shuffle::Bit,
            _ => Shuffle::None,
        };
        Ok(Self {
            compressor,
            shuffle,
            verbatim: flags & VERBATIM != 0,
            split: flags & UNSPLIT == 0 && can_split(item, block_len),
            item,
            raw_len,
            block_len: block_len.max(1),
            frame_len,
        })
    }

    pub fn write(&self, frame: &mut [u8]) {
        let shuffle = match self.shuffle {
            Shuffle::None => 0,
            Shuffle::Byte => BYTE_SHUFFLE,
            Shuffle::Bit => BIT_SHUFFLE,
        };
        let flags = shuffle
            | (u8::from(self.verbatim) * VERBATIM)
            | (u8::from(!self.split) * UNSPLIT)
            | (self.compressor.format() << COMPRESSOR_SHIFT);
        frame[..4].copy_from_slice(&[VERSION, COMPRESSOR_VERSION, flags, self.item as u8]);
        put_word(frame, 4, self.raw_len);
        put_word(frame, 8, self.block_len);
        put_word(frame, 12, self.frame_len);
    }

    pub fn block_count(&self) -> usize {
        self.raw_len.div_ceil(self.block_len)
    }

    /// Where the offsets end and the blocks begin.
    pub fn blocks_start(&self) -> usize {
        HEADER_LEN + WORD * self.block_count()
    }

    /// The offset of each block, if `head` holds them all.
    pub fn offsets(&self, head: &[u8]) -> Option<Vec<usize>> {
        let words = head.get(HEADER_LEN..self.blocks_start())?.as_chunks().0;
        let offset = |word: &[u8; WORD]| u32::from_le_bytes(*word) as usize;
        Some(words.iter().map(offset).collect())
    }

    /// The raw bytes in block `index`.
    pub fn block(&self, index: usize) -> Range<usize> {
        index * self.block_len..self.raw_len.min((index + 1) * self.block_len)
    }

    /// The number of streams in a block of `length` raw bytes. A short last block is never split.
    pub fn stream_count(&self, length: usize) -> usize {
        if self.split && length == self.block_len {
            self.item
        } else {
            1
        }
    }
}
