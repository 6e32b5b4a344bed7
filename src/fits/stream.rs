//! The bytes of a FITS file, whether or not it is gzipped.

use std::ops::Range;

use bytes::Bytes;

use super::gzip::{self, Gzip};
use crate::{Error, Result, cpu::Cpu, storage::File};

/// A file's FITS bytes, of which one stretch is held in memory.
#[derive(Debug)]
pub struct Stream {
    file: File,
    gzip: Option<Gzip>,
    held: Bytes,
    held_start: u64,
}

impl Stream {
    /// Makes no request.
    pub fn new(file: &File, gzipped: bool, cpu: &Cpu) -> Self {
        Self {
            file: file.clone(),
            gzip: gzipped.then(|| Gzip::new(file, Bytes::new(), cpu)),
            held: Bytes::new(),
            held_start: 0,
        }
    }

    /// Holds the first `length` bytes, having learnt from them whether the file is gzipped.
    pub async fn detect(&mut self, length: u64, cpu: &Cpu) -> Result<Bytes> {
        let head = self.hold(0..length).await?;
        if self.gzip.is_some() || !head.starts_with(&gzip::MAGIC) {
            return Ok(head);
        }
        self.gzip = Some(Gzip::new(&self.file, head, cpu));
        self.held = Bytes::new();
        self.hold(0..length).await
    }

    pub fn is_gzipped(&self) -> bool {
        self.gzip.is_some()
    }

    /// The bytes in `range`, clipped to the end of the stream.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let (held, length) = (self.held_from(range.start), range.end - range.start);
        match &self.gzip {
            _ if length <= held.len() as u64 => Ok(held.slice(..length as usize)),
            Some(gzip) => gzip.read(range).await,
            None if range.start + held.len() as u64 >= self.file.size() => Ok(held),
            None => self.file.read(range).await,
        }
    }

    /// Exactly the bytes in `range`.
    pub async fn read_exact(&self, range: Range<u64>) -> Result<Bytes> {
        let bytes = self.read(range.clone()).await?;
        if bytes.len() as u64 != range.end - range.start {
            return Err(truncated(format!("it ends before byte {}", range.end)));
        }
        Ok(bytes)
    }

    /// Reads `range` and keeps it, so that reads inside it cost no request.
    pub async fn hold(&mut self, range: Range<u64>) -> Result<Bytes> {
        self.held = self.read(range.clone()).await?;
        self.held_start = range.start;
        Ok(self.held.clone())
    }

    /// What is in memory from `start` on.
    pub fn held_from(&self, start: u64) -> Bytes {
        match start.checked_sub(self.held_start) {
            Some(skip) if skip < self.held.len() as u64 => self.held.slice(skip as usize..),
            _ => Bytes::new(),
        }
    }

    /// Refuses a file whose size shows that it cannot reach the offset `end`.
    pub fn check_reaches(&self, end: u64) -> Result<()> {
        let size = self.file.size();
        match self.gzip {
            None if end > size => Err(truncated(format!(
                "got {size} bytes, expected at least {end}"
            ))),
            Some(_) if end / gzip::BEST_RATIO > size => Err(truncated(format!(
                "{size} bytes of gzip cannot hold the {end} that the header describes"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether the stream is known, without inflating it, to end at `end`.
    pub async fn ends_at(&self, end: u64) -> Result<bool> {
        match &self.gzip {
            Some(gzip) => Ok(gzip.stated_length().await? == Some(end as u32)),
            None => Ok(self.file.size() <= end),
        }
    }

    /// Checks what protects the whole file: gzip's CRC.
    pub async fn verify(&self) -> Result<()> {
        match &self.gzip {
            Some(gzip) => gzip.finish().await,
            None => Ok(()),
        }
    }
}

/// The error for a file that ends too soon.
pub fn truncated(detail: impl std::fmt::Display) -> Error {
    Error::input(format!("the file is truncated: {detail}"))
        .with_help("copy it again, or wait until it is fully written")
}
