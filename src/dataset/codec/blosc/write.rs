//! Writes a frame block by block.

use super::header::{HEADER_LEN, Header, MAX_FRAME_LEN, WORD, can_split, put_word};
use super::{Blosc, Compressor, Shuffle, salt, type_size};
use crate::dataset::codec::{Sink, allocate, scratch::Scratch};
use crate::{Error, Result};

/// As in c-blosc. LZ4 finds shorter matches in streams of 64 KiB or less, which costs 2% on noise.
const BLOCK_LEN: usize = 512 << 10;

impl Blosc {
    /// The frame of the `length` bytes that `source` supplies.
    pub fn encode(
        self,
        length: usize,
        item: usize,
        source: &mut dyn FnMut(Sink),
    ) -> Result<Vec<u8>> {
        let header = self.header(length, type_size(item));
        let words = header.block_count() * (1 + header.stream_count(header.block_len));
        let bound = length.saturating_add(HEADER_LEN + WORD * words + salt::TRAILER_LEN);
        if bound > MAX_FRAME_LEN {
            return Err(Error::usage(format!(
                "got a chunk of {length} bytes, expected less than the 2 GiB that Blosc can hold"
            ))
            .with_help("choose smaller chunks"));
        }
        let mut writer = Writer {
            level: self.level,
            header,
            frame: allocate(bound)?,
            blocks: 0,
            packed: Scratch::take(),
        };
        writer.frame.resize(header.blocks_start(), 0);

        // Blocks are taken from where they lie, unless they straddle two calls.
        let (mut pending, mut held) = (Scratch::take(), 0);
        source(&mut |mut bytes| {
            while !bytes.is_empty() {
                let needed = header.block(writer.blocks).len();
                let (piece, rest) = bytes.split_at(bytes.len().min(needed - held));
                bytes = rest;
                if piece.len() == needed {
                    writer.push(piece);
                    continue;
                }
                let block = pending.bytes(needed);
                block[held..][..piece.len()].copy_from_slice(piece);
                held = (held + piece.len()) % needed;
                if held == 0 {
                    writer.push(block);
                }
            }
        });
        writer.header.frame_len = writer.frame.len();
        writer.header.write(&mut writer.frame);
        Ok(writer.frame)
    }

    fn header(self, raw_len: usize, item: usize) -> Header {
        // The bit shuffle takes items in eights.
        let unit = if self.shuffle == Shuffle::Bit { 8 } else { 1 } * item;
        let block_len = match raw_len.min(BLOCK_LEN) {
            length if length < unit => length.max(1),
            length => length - length % unit,
        };
        Header {
            compressor: self.compressor,
            shuffle: self.shuffle,
            verbatim: false,
            split: self.shuffle != Shuffle::None
                && self.compressor != Compressor::Zstd
                && can_split(item, block_len),
            item,
            raw_len,
            block_len,
            frame_len: 0,
        }
    }

    /// A bound on the working memory for a chunk of `raw` bytes.
    pub fn scratch(self, raw: usize) -> usize {
        let block = raw.min(BLOCK_LEN);
        3 * block + self.compressor.scratch(self.level, block)
    }
}

struct Writer {
    level: u8,
    header: Header,
    frame: Vec<u8>,
    /// How many are written.
    blocks: usize,
    packed: Scratch,
}

impl Writer {
    /// Shuffles a block straight into the frame as if no stream compressed, which is true of most
    /// bytes of noise. Those that do are then replaced.
    fn push(&mut self, block: &[u8]) {
        let Self { header, frame, .. } = self;
        let start = frame.len();
        put_word(frame, HEADER_LEN + WORD * self.blocks, start);
        self.blocks += 1;

        let streams = header.stream_count(block.len());
        let length = block.len() / streams;
        frame.resize(start + streams * (WORD + length), 0);
        let (items, odd) = block.split_at(block.len() - block.len() % header.item);
        if !items.is_empty() {
            let plane_len = items.len() / header.item;
            let mut planes: Vec<_> = (frame[start..].chunks_mut(WORD + length))
                .flat_map(|stream| stream[WORD..].chunks_mut(plane_len))
                .take(header.item)
                .collect();
            let shuffle = header.shuffle.for_block(header.item, block.len());
            shuffle.apply(items, &mut planes);
        }
        let odd_start = frame.len() - odd.len();
        frame[odd_start..].copy_from_slice(odd);

        let mut end = start;
        for at in (start + WORD..frame.len()).step_by(WORD + length) {
            // A stored length equal to the raw one would mean raw bytes.
            let packed = self.packed.bytes(length - 1);
            let compressed = match self.level {
                0 => None,
                level => header
                    .compressor
                    .compress(level, &frame[at..][..length], packed),
            };
            let stored = compressed.unwrap_or(length);
            put_word(frame, end, stored);
            end += WORD;
            match compressed {
                Some(_) => frame[end..][..stored].copy_from_slice(&packed[..stored]),
                None if end < at => frame.copy_within(at..at + length, end),
                None => {}
            }
            end += stored;
        }
        frame.truncate(end);
    }
}
