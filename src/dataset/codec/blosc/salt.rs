//! A salt is a trailer after the last block. The header's length counts it, and readers never reach it.

use super::Blosc;
use super::header::{HEADER_LEN, Header, MAX_FRAME_LEN};
use super::read::next_stream;

const MAGIC: [u8; 4] = *b"salt";
pub const TRAILER_LEN: usize = MAGIC.len() + size_of::<u64>();

/// What follows the last block. Pixels may look like a salt, so this walks the streams.
fn trailer(frame: &[u8]) -> Option<&[u8]> {
    let header = Header::read(frame).ok()?;
    if header.verbatim || header.frame_len != frame.len() {
        return None;
    }
    let offsets = header.offsets(frame)?.into_iter().enumerate();
    let Some((last, offset)) = offsets.max_by_key(|&(_, offset)| offset) else {
        return Some(&frame[HEADER_LEN..]);
    };
    let mut rest = frame.get(offset.max(HEADER_LEN)..)?;
    for _ in 0..header.stream_count(header.block(last).len()) {
        next_stream(&mut rest)?;
    }
    Some(rest)
}

pub fn salt_of(frame: &[u8]) -> Option<u64> {
    let salt = trailer(frame)?.strip_prefix(&MAGIC)?;
    salt.try_into().ok().map(u64::from_le_bytes)
}

impl Blosc {
    pub fn salt(self, frame: &mut Vec<u8>, salt: u64) {
        // Readers allow nothing after the bytes of a verbatim frame, so it first becomes blocks.
        if let Ok(header) = Header::read(frame)
            && header.verbatim
            && let raw = &frame[HEADER_LEN..]
            && raw.len() == header.raw_len
            && let Ok(blocks) = self.encode(raw.len(), header.item, &mut |sink| sink(raw))
        {
            *frame = blocks;
        }
        if let (Ok(mut header), Some(old)) = (Header::read(frame), trailer(frame))
            && let end = frame.len() - old.len()
            && end + TRAILER_LEN <= MAX_FRAME_LEN
        {
            frame.truncate(end);
            frame.reserve_exact(TRAILER_LEN);
            frame.extend(MAGIC.into_iter().chain(salt.to_le_bytes()));
            header.frame_len = frame.len();
            header.write(frame);
        }
    }
}
