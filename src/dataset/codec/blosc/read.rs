//! Reads a frame, or some of its blocks. Nothing in it is trusted.

use std::ops::Range;

use super::header::{HEADER_LEN, Header, WORD, damaged, word_at};
use crate::Result;
use crate::dataset::codec::{allocate, expect_length, scratch::Scratch};

/// The smallest block that c-blosc chooses by itself when it compresses.
const SMALLEST_BLOCK: usize = 16 << 10;

/// Enough bytes for the header and offsets of a usual frame of `length` raw bytes.
pub fn head_len(length: usize) -> usize {
    HEADER_LEN + WORD * (length / SMALLEST_BLOCK + 2)
}

/// The raw bytes `wanted` of a whole frame that holds `length`.
pub fn decode(frame: &[u8], length: usize, wanted: Range<usize>) -> Result<Vec<u8>> {
    expect_length("a Blosc chunk", frame.len(), Header::read(frame)?.frame_len)?;
    let blocks = Blocks::locate(frame, length, wanted)?;
    let blocks = blocks.ok_or_else(|| damaged("it ends before its blocks begin"))?;
    blocks.decode(&frame[blocks.stored()])
}

/// The blocks of a frame that hold a range of raw bytes.
#[derive(Clone, Debug)]
pub struct Blocks {
    header: Header,
    wanted: Range<usize>,
    stored: Range<usize>,
    /// Of each block, within the frame.
    offsets: Vec<usize>,
}

impl Blocks {
    /// `None` if `head` is too short to tell.
    pub fn locate(head: &[u8], length: usize, wanted: Range<usize>) -> Result<Option<Self>> {
        let header = Header::read(head)?;
        expect_length("a decoded chunk", header.raw_len, length)?;
        let (stored, offsets) = if header.verbatim || wanted.is_empty() {
            if header.verbatim {
                expect_length("a Blosc chunk", header.frame_len, HEADER_LEN + length)?;
            }
            let start = HEADER_LEN + if header.verbatim { wanted.start } else { 0 };
            (start..start + wanted.len(), Vec::new())
        } else {
            let Some(all) = header.offsets(head) else {
                return Ok(None);
            };
            let body = header.blocks_start()..header.frame_len;
            if !all.iter().all(|offset| body.contains(offset)) {
                return Err(damaged("a block lies outside it"));
            }
            // Blocks that were compressed by several threads are in any order.
            let ours = &all[wanted.start / header.block_len..wanted.end.div_ceil(header.block_len)];
            let first = ours.iter().copied().fold(body.end, usize::min);
            let last = ours.iter().copied().fold(body.start, usize::max);
            let later = all.iter().copied().filter(|&offset| offset > last);
            (first..later.fold(body.end, usize::min), ours.to_vec())
        };
        Ok(Some(Self {
            header,
            wanted,
            stored,
            offsets,
        }))
    }

    /// Where they lie in the frame.
    pub fn stored(&self) -> Range<usize> {
        self.stored.clone()
    }

    /// The wanted bytes, from the bytes that [`Self::stored`] names.
    pub fn decode(&self, stored: &[u8]) -> Result<Vec<u8>> {
        let Self { header, wanted, .. } = self;
        if header.verbatim {
            return Ok(stored.to_vec());
        }
        let mut raw = allocate(wanted.len())?;
        for (index, offset) in (wanted.start / header.block_len..).zip(&self.offsets) {
            let stored = &stored[offset - self.stored.start..];
            let block = header.block(index);
            let from = wanted.start.saturating_sub(block.start);
            let to = wanted.end.min(block.end) - block.start;
            let decoded = if to - from == block.len() {
                let start = raw.len();
                raw.resize(start + block.len(), 0);
                decode_block(header, stored, &mut raw[start..])
            } else {
                let mut scratch = Scratch::take();
                let whole = scratch.bytes(block.len());
                decode_block(header, stored, whole).map(|()| raw.extend(&whole[from..to]))
            };
            decoded.ok_or_else(|| damaged(format!("block {index} does not decode")))?;
        }
        Ok(raw)
    }
}

/// Takes one stream's bytes off the front of `stored`.
pub fn next_stream<'a>(stored: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = word_at(stored, 0)?;
    let stream;
    (stream, *stored) = stored[WORD..].split_at_checked(length)?;
    Some(stream)
}

fn decode_block(header: &Header, mut stored: &[u8], block: &mut [u8]) -> Option<()> {
    let count = header.stream_count(block.len());
    if !block.len().is_multiple_of(count) {
        return None;
    }
    let mut scratch = Scratch::take();
    let mut streams = Vec::with_capacity(count);
    for room in scratch.bytes(block.len()).chunks_mut(block.len() / count) {
        let stream = next_stream(&mut stored)?;
        if stream.len() == room.len() {
            streams.push(stream);
        } else if header.compressor.decompress(stream, room)? == room.len() {
            streams.push(room);
        } else {
            return None;
        }
    }

    let shuffle = header.shuffle.for_block(header.item, block.len());
    let plane_len = block.len() / header.item;
    let (items, odd) = block.split_at_mut(plane_len * header.item);
    if plane_len > 0 {
        let planes = streams.iter().flat_map(|stream| stream.chunks(plane_len));
        shuffle.undo(&planes.take(header.item).collect::<Vec<_>>(), items);
    }
    let last = streams.last()?;
    odd.copy_from_slice(&last[last.len() - odd.len()..]);
    Some(())
}
