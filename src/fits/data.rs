//! The bytes of one data unit, checked against DATASUM as they are read.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::checksum::Checksum;
use super::stream::Stream;
use crate::{Error, Result, cpu::Cpu};

/// The most that one request fetches when the caller does not set its size.
pub const PIECE: usize = 4 << 20;
/// Ranges at most this far apart share a request.
pub const GAP: usize = 64 << 10;
/// The requests that one call makes at once.
const REQUESTS: usize = 8;

/// A data unit. Offsets count from its start.
#[derive(Debug)]
pub struct Data {
    stream: Stream,
    start: u64,
    length: u64,
    /// DATASUM, and the sum so far.
    checksum: Option<(u32, Arc<Checksum>)>,
    pub cpu: Cpu,
}

impl Data {
    /// The unit that lies at `range` of `stream`, without its padding.
    pub fn new(stream: Stream, range: &Range<u64>, datasum: Option<u32>, cpu: &Cpu) -> Self {
        Self {
            stream,
            start: range.start,
            length: range.end - range.start,
            checksum: datasum.map(|datasum| (datasum, Arc::default())),
            cpu: cpu.clone(),
        }
    }

    /// Exactly `range`, in at most one request and with no copy.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let in_stream = self.start + range.start..self.start + range.end;
        let bytes = self.stream.read_exact(in_stream).await?;
        self.count(range.start, &bytes).await;
        Ok(bytes)
    }

    /// Each of `ranges`. Neighbours share a request, until [`PIECE`] bytes between them are fetched in vain.
    pub async fn read_each(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let requests = merge(ranges);
        let replies: Vec<Bytes> = stream::iter(requests.clone())
            .map(|request| self.read(request))
            .buffered(REQUESTS)
            .try_collect()
            .await?;
        let cut = |range: &Range<u64>| {
            let index = requests.partition_point(|request| request.start <= range.start) - 1;
            let start = requests[index].start;
            replies[index].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(cut).collect())
    }

    /// Checks DATASUM and gzip's CRC, reading what was not read yet. `padding` follows the data.
    pub async fn verify(&self, padding: u64) -> Result<()> {
        let Some((expected, checksum)) = &self.checksum else {
            return self.stream.verify().await;
        };
        while let Some(gap) = checksum.first_gap(&(0..self.length)) {
            self.read(gap.start..gap.end.min(gap.start + PIECE as u64))
                .await?;
        }
        self.stream.verify().await?;
        if checksum.sum() != *expected {
            // The sum covers the padding too, but that is nearly always zeros and not worth a request.
            let end = self.start + self.length;
            checksum.add(self.length, &self.stream.read(end..end + padding).await?);
        }
        match checksum.sum() {
            sum if sum == *expected => Ok(()),
            sum => Err(Error::input(format!(
                "the data do not match their DATASUM: got {sum}, expected {expected}"
            ))
            .with_help(
                "copy the file again; if it was edited without updating DATASUM, pass --ignore-checksum",
            )),
        }
    }

    async fn count(&self, start: u64, bytes: &Bytes) {
        if let Some((_, checksum)) = &self.checksum {
            if bytes.len() <= GAP {
                // Quicker than the trip to a worker.
                return checksum.add(start, bytes);
            }
            let (checksum, bytes) = (Arc::clone(checksum), bytes.clone());
            self.cpu.run(move || checksum.add(start, &bytes)).await;
        }
    }
}

/// Ascending requests that cover `ranges`.
fn merge(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut sorted = ranges.to_vec();
    sorted.sort_unstable_by_key(|range| range.start);
    let mut spare = PIECE as u64;
    sorted.dedup_by(|next, request| {
        let gap = next.start.saturating_sub(request.end);
        let joins = gap <= spare.min(GAP as u64);
        if joins {
            spare -= gap;
            request.end = request.end.max(next.end);
        }
        joins
    });
    sorted
}
