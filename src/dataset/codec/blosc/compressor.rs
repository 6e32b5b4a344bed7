//! The compressors of a frame's streams.

use std::ffi::{c_int, c_void};

// Links the library that holds BloscLZ.
use blosc_src as _;
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use crate::dataset::codec::zstd;

unsafe extern "C" {
    fn blosclz_compress(
        level: c_int,
        input: *const c_void,
        length: c_int,
        output: *mut c_void,
        room: c_int,
        split: c_int,
    ) -> c_int;
    fn blosclz_decompress(
        input: *const c_void,
        length: c_int,
        output: *mut c_void,
        room: c_int,
    ) -> c_int;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compressor {
    BloscLz,
    Lz4,
    Lz4Hc,
    Zlib,
    Zstd,
}

impl Compressor {
    /// The number of its format in a header.
    pub(super) fn format(self) -> u8 {
        match self {
            Self::BloscLz => 0,
            Self::Lz4 | Self::Lz4Hc => 1,
            Self::Zlib => 3,
            Self::Zstd => 4,
        }
    }

    pub(super) fn from_format(format: u8) -> Option<Self> {
        let all = [Self::BloscLz, Self::Lz4, Self::Zlib, Self::Zstd];
        all.into_iter().find(|known| known.format() == format)
    }

    /// The compressed length, if it fits in `target`. Levels from 1 to 9 mean what they do in c-blosc.
    pub(super) fn compress(self, level: u8, raw: &[u8], target: &mut [u8]) -> Option<usize> {
        let (length, room) = (raw.len().try_into().ok()?, target.len().try_into().ok()?);
        let (from, to, effort) = (raw.as_ptr(), target.as_mut_ptr(), c_int::from(level));
        let written = match self {
            // SAFETY: it reads `length` bytes of `raw` and writes at most `room` bytes of `target`.
            Self::BloscLz => unsafe {
                blosclz_compress(effort, from.cast(), length, to.cast(), room, 1)
            },
            // SAFETY: as above.
            Self::Lz4 => unsafe {
                lz4_sys::LZ4_compress_fast(from.cast(), to.cast(), length, room, 10 - effort)
            },
            // SAFETY: as above.
            Self::Lz4Hc => unsafe {
                lz4_sys::LZ4_compress_HC(from.cast(), to.cast(), length, room, effort)
            },
            Self::Zlib => {
                let mut zlib = Compress::new(Compression::new(level.into()), true);
                let status = zlib.compress(raw, target, FlushCompress::Finish).ok()?;
                return (status == Status::StreamEnd).then_some(zlib.total_out() as usize);
            }
            Self::Zstd => return zstd::compress(zstd_level(level), raw, target),
        };
        (written > 0).then_some(written as usize)
    }

    /// The number of bytes written, or `None` if `stored` is damaged or holds too many.
    pub(super) fn decompress(self, stored: &[u8], target: &mut [u8]) -> Option<usize> {
        let (length, room) = (stored.len().try_into().ok()?, target.len().try_into().ok()?);
        let (from, to) = (stored.as_ptr(), target.as_mut_ptr());
        let written = match self {
            // SAFETY: whatever the input, it reads at most `length` bytes and writes at most `room`.
            Self::BloscLz => unsafe { blosclz_decompress(from.cast(), length, to.cast(), room) },
            // SAFETY: as above.
            Self::Lz4 | Self::Lz4Hc => unsafe {
                lz4_sys::LZ4_decompress_safe(from.cast(), to.cast(), length, room)
            },
            Self::Zlib => {
                let mut zlib = Decompress::new(true);
                let status = zlib.decompress(stored, target, FlushDecompress::Finish);
                return (status.ok()? == Status::StreamEnd).then_some(zlib.total_out() as usize);
            }
            Self::Zstd => return zstd::decompress(stored, target).ok(),
        };
        written.try_into().ok()
    }

    /// A bound on its working memory for a stream of `length` bytes.
    pub(super) fn scratch(self, level: u8, length: usize) -> usize {
        match self {
            Self::Zstd => zstd::scratch(zstd_level(level), length),
            Self::Lz4Hc | Self::Zlib => 512 << 10,
            Self::BloscLz | Self::Lz4 => 0,
        }
    }
}

fn zstd_level(level: u8) -> u8 {
    match level {
        0..=8 => (2 * level).saturating_sub(1),
        _ => 22,
    }
}
