//! A place in a gzip stream that can be copied and resumed.

use flate2::bufread::GzDecoder;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};

use super::MAGIC;
use crate::{Error, Result};

/// More than the longest member header: three fields of 64 KiB.
pub const LONGEST_HEADER: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Header,
    Body,
    Trailer,
    End,
}

/// The inflater's whole state at one offset, with the running CRC of its member.
#[derive(Clone)]
pub struct Cursor {
    /// Compressed bytes consumed.
    pub input: u64,
    /// Bytes produced.
    pub output: u64,
    part: Part,
    member_start: u64,
    crc: crc32fast::Hasher,
    state: Box<InflateState>,
}

impl Cursor {
    /// At the start of a file.
    pub fn new() -> Self {
        Self {
            input: 0,
            output: 0,
            part: Part::Header,
            member_start: 0,
            crc: crc32fast::Hasher::new(),
            state: InflateState::new_boxed(DataFormat::Raw),
        }
    }

    /// Whether the last member has ended and was found sound.
    pub fn ended(&self) -> bool {
        self.part == Part::End
    }

    /// Moves on, given the bytes from `self.input` on and whether the file ends with them.
    /// Returns how much of `out` it filled, or `None` if it needs more input.
    pub fn step(&mut self, input: &[u8], last: bool, out: &mut [u8]) -> Result<Option<usize>> {
        let written = match self.part {
            Part::Header => self.header(input, last)?.then_some(0),
            Part::Body => self.body(input, out)?,
            Part::Trailer => self.trailer(input)?.then_some(0),
            Part::End => Some(0),
        };
        match written {
            None if last => Err(damaged("is truncated")),
            written => Ok(written),
        }
    }

    fn header(&mut self, input: &[u8], last: bool) -> Result<bool> {
        // Like gzip itself, pass over padding after the last member.
        if !input.starts_with(&MAGIC) && (last || input.len() >= MAGIC.len()) {
            self.part = Part::End;
            return Ok(true);
        }
        let decoder = GzDecoder::new(input);
        if decoder.header().is_none() {
            return match input.len() < LONGEST_HEADER {
                true => Ok(false),
                false => Err(damaged("has a bad header")),
            };
        }
        self.input += (input.len() - decoder.into_inner().len()) as u64;
        self.member_start = self.output;
        self.state.reset(DataFormat::Raw);
        self.part = Part::Body;
        Ok(true)
    }

    fn body(&mut self, input: &[u8], out: &mut [u8]) -> Result<Option<usize>> {
        let result = inflate(&mut self.state, input, out, MZFlush::None);
        self.input += result.bytes_consumed as u64;
        self.output += result.bytes_written as u64;
        self.crc.update(&out[..result.bytes_written]);
        match result.status {
            Ok(MZStatus::StreamEnd) => self.part = Part::Trailer,
            Ok(_) | Err(MZError::Buf) if result.bytes_consumed + result.bytes_written > 0 => {}
            Ok(_) | Err(MZError::Buf) if input.is_empty() => return Ok(None),
            _ => return Err(damaged("is corrupt")),
        }
        Ok(Some(result.bytes_written))
    }

    fn trailer(&mut self, input: &[u8]) -> Result<bool> {
        let &[crc, length, ..] = input.as_chunks().0 else {
            return Ok(false);
        };
        if u32::from_le_bytes(crc) != self.crc.clone().finalize()
            || u32::from_le_bytes(length) != (self.output - self.member_start) as u32
        {
            return Err(damaged("fails its CRC check"));
        }
        self.crc.reset();
        self.input += 8;
        self.part = Part::Header;
        Ok(true)
    }
}

fn damaged(how: &str) -> Error {
    Error::input(format!("the gzip stream {how}")).with_help("copy or compress the file again")
}
