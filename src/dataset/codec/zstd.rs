//! Zstandard, as a codec of its own and inside Blosc. A chunk is one frame that states its length.

use std::cell::Cell;
use std::io::{self, Write};

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, ResetDirective, WriteBuf};

use super::{Sink, allocate, expect_length};
use crate::{Error, Result};

const MAGIC: [u8; 4] = 0xfd2f_b528_u32.to_le_bytes();
/// The header of a block that repeats the byte after it no times. A salt is eight such blocks.
const EMPTY_RUN: [u8; 3] = [2, 0, 0];
pub(super) const SALT_LEN: usize = 32;

thread_local! {
    static ENCODER: Cell<Option<CCtx<'static>>> = const { Cell::new(None) };
    static DECODER: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

/// Lends the thread's context, which is costly to set up.
fn with_encoder<T>(work: impl FnOnce(&mut CCtx<'static>) -> T) -> T {
    let mut context = ENCODER.take().unwrap_or_default();
    let result = work(&mut context);
    ENCODER.set(Some(context));
    result
}

/// The frame's length, if it fits in `target`.
pub(super) fn compress(level: u8, raw: &[u8], target: &mut [u8]) -> Option<usize> {
    with_encoder(|context| context.compress(target, raw, level.into()).ok())
}

/// The number of bytes written, or the library's reason.
pub(super) fn decompress<T: WriteBuf + ?Sized>(
    frame: &[u8],
    target: &mut T,
) -> Result<usize, &'static str> {
    let mut context = DECODER.take().unwrap_or_default();
    let result = context.decompress(target, frame);
    DECODER.set(Some(context));
    result.map_err(zstd_safe::get_error_name)
}

pub(super) fn encode(level: u8, length: usize, source: &mut dyn FnMut(Sink)) -> Result<Vec<u8>> {
    let frame = allocate(length.saturating_add(length / 256 + 64 + SALT_LEN))?;
    let encoded = with_encoder(|context| {
        (context.reset(ResetDirective::SessionAndParameters))
            .and_then(|_| context.set_parameter(CParameter::CompressionLevel(level.into())))
            .and_then(|_| context.set_pledged_src_size(Some(length as u64)))
            .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
        let mut encoder = zstd::Encoder::with_context(frame, context);
        let mut written = Ok(());
        source(&mut |bytes| {
            if written.is_ok() {
                written = encoder.write_all(bytes);
            }
        });
        written.and_then(|()| encoder.finish())
    });
    encoded.map_err(|error| Error::usage(format!("zstd:{level} cannot encode a chunk: {error}")))
}

/// A bound on a context's size. Its window and tables grow with the level, and with the input up to that.
pub(super) fn scratch(level: u8, raw: usize) -> usize {
    let mebibytes = match level {
        0..=3 => 4,
        4..=8 => 8,
        9..=12 => 48,
        13..=19 => 96,
        _ => 900,
    };
    raw.saturating_mul(36).min(mebibytes << 20) + (1 << 20)
}

pub(super) fn decode(frame: &[u8], length: usize) -> Result<Vec<u8>> {
    let mut raw = allocate(length)?;
    decompress(frame, &mut raw).map_err(|reason| {
        Error::damaged(format!(
            "a zstd chunk does not decode to {length} bytes: {reason}"
        ))
    })?;
    expect_length("a decoded chunk", raw.len(), length)?;
    Ok(raw)
}

/// Where the frame's first block starts (RFC 8878, section 3.1.1.1).
fn header_len(frame: &[u8]) -> Option<usize> {
    let descriptor = usize::from(*frame.strip_prefix(&MAGIC)?.first()?);
    let single_segment = (descriptor >> 5) & 1;
    let window = 1 - single_segment;
    let dictionary = [0, 1, 2, 4][descriptor & 3];
    let content_size = [single_segment, 2, 4, 8][descriptor >> 6];
    Some(MAGIC.len() + 1 + window + dictionary + content_size).filter(|&end| end < frame.len())
}

pub(super) fn salt(frame: &mut Vec<u8>, salt: u64) {
    if let Some(start) = header_len(frame) {
        let old = salt_of(frame).map_or(0, |_| SALT_LEN);
        let [a, b, c] = EMPTY_RUN;
        let blocks = salt.to_le_bytes().map(|byte| [a, b, c, byte]);
        frame.reserve_exact(SALT_LEN - old);
        frame.splice(start..start + old, blocks.as_flattened().iter().copied());
    }
}

pub(super) fn salt_of(frame: &[u8]) -> Option<u64> {
    let blocks: &[[u8; 4]; 8] = frame[header_len(frame)?..].as_chunks().0.first_chunk()?;
    let salted = blocks.iter().all(|block| block.starts_with(&EMPTY_RUN));
    salted.then(|| u64::from_le_bytes(blocks.map(|block| block[3])))
}
