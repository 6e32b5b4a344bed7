//! Random access to a gzipped file, in bounded memory.

mod checkpoints;
mod cursor;

use std::{fmt, ops::Range, sync::Arc};

use bytes::Bytes;
use tokio::sync::Mutex;

use self::checkpoints::{Checkpoints, SPACING};
use self::cursor::{Cursor, LONGEST_HEADER};
use crate::{Result, cpu::Cpu, storage::File};

/// The first bytes of a gzip member.
pub const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Deflate cannot expand by more than this.
pub const BEST_RATIO: u64 = 1032;
/// The most compressed bytes fetched at once.
const LARGEST_FETCH: usize = 8 << 20;
/// The most bytes inflated in one turn on a worker.
const LONGEST_TURN: u64 = 16 << 20;

/// The most memory that a [`Gzip`] holds for a file that inflates to `length` bytes.
pub fn memory(length: usize) -> usize {
    length.min(LARGEST_FETCH) + length.saturating_add(4 * SPACING).min(checkpoints::MEMORY)
}

/// A gzipped file of one or more members. Reads take turns, each resuming from the nearest checkpoint.
pub struct Gzip {
    file: File,
    cpu: Cpu,
    state: Arc<Mutex<State>>,
}

struct State {
    checkpoints: Checkpoints,
    /// The compressed bytes fetched last, and their offset.
    input: Bytes,
    input_start: u64,
    inflated: u64,
}

/// One read under way.
struct Read {
    cursor: Cursor,
    range: Range<u64>,
    out: Vec<u8>,
}

impl Read {
    fn done(&self) -> bool {
        self.cursor.ended() || self.cursor.output >= self.range.end
    }
}

impl Gzip {
    /// `head` is as much of the start of the file as the caller already has.
    pub fn new(file: &File, head: Bytes, cpu: &Cpu) -> Self {
        Self {
            file: file.clone(),
            cpu: cpu.clone(),
            state: Arc::new(Mutex::new(State {
                checkpoints: Checkpoints::new(),
                input: head,
                input_start: 0,
                inflated: 0,
            })),
        }
    }

    /// The inflated bytes in `range`, clipped to the end of the stream.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let size = self.file.size();
        let mut state = Arc::clone(&self.state).lock_owned().await;
        let mut read = Read {
            cursor: state.checkpoints.before(range.start),
            out: Vec::with_capacity((range.end - range.start) as usize),
            range,
        };
        while !read.done() {
            let hungry;
            (hungry, state, read) = (self.cpu)
                .run(move || (state.advance(&mut read, size), state, read))
                .await;
            if hungry? {
                let start = read.cursor.input;
                let length = state.fetch_length(&read);
                state.input = Bytes::new();
                state.input = self.file.read(start..start + length).await?;
                state.input_start = start;
            }
        }
        state.checkpoints.stop(read.cursor);
        Ok(read.out.into())
    }

    /// Inflates whatever lies past the furthest read, which checks every member's CRC.
    pub async fn finish(&self) -> Result<()> {
        self.read(u64::MAX..u64::MAX).await.map(drop)
    }

    /// The inflated length of the last member, modulo 2^32, as its trailer states it.
    pub async fn stated_length(&self) -> Result<Option<u32>> {
        let size = self.file.size();
        let state = self.state.lock().await;
        let tail = match state.input_start + state.input.len() as u64 == size {
            true => state.input.clone(),
            false => self.file.read(size.saturating_sub(4)..size).await?,
        };
        Ok(tail.last_chunk().copied().map(u32::from_le_bytes))
    }
}

impl State {
    /// Inflates for one turn. Returns whether it stopped for lack of input.
    fn advance(&mut self, read: &mut Read, file_size: u64) -> Result<bool> {
        let held = self.input_start..=self.input_start + self.input.len() as u64;
        if !held.contains(&read.cursor.input) {
            return Ok(true);
        }
        let last = *held.end() >= file_size;
        let mut scratch =
            vec![0; (read.range.end - read.cursor.output).min(SPACING as u64) as usize];
        let turn_end = self.inflated + LONGEST_TURN;
        while !read.done() && self.inflated < turn_end {
            let at = read.cursor.output;
            let room = (read.range.end - at).min(scratch.len() as u64) as usize;
            let input = &self.input[(read.cursor.input - self.input_start) as usize..];
            let Some(written) = read.cursor.step(input, last, &mut scratch[..room])? else {
                return Ok(true);
            };
            let skipped = read.range.start.saturating_sub(at).min(written as u64) as usize;
            read.out.extend_from_slice(&scratch[skipped..written]);
            self.inflated += written as u64;
            self.checkpoints.pass(&read.cursor);
        }
        Ok(false)
    }

    /// Enough for the rest of `read` if nothing compresses, and ever more while reads run on in order.
    fn fetch_length(&self, read: &Read) -> u64 {
        let mut length =
            (read.range.end - read.cursor.output).saturating_add(LONGEST_HEADER as u64);
        if read.cursor.input == self.input_start + self.input.len() as u64 {
            length = length.max(2 * self.input.len() as u64);
        }
        length.min(LARGEST_FETCH as u64)
    }
}

impl fmt::Debug for Gzip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gzip").finish_non_exhaustive()
    }
}
