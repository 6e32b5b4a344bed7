//! What a [`Store`](super::Store) needs of the place that holds its objects.

use std::ops::Range;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use super::{Content, Entry, Expect, Object, Put, Version};
use crate::Result;

/// The part of an object to read.
#[derive(Clone, Debug)]
pub(super) enum Span {
    All,
    /// Never empty.
    Range(Range<u64>),
    /// Never 0.
    Suffix(u64),
}

impl Span {
    /// The bytes that an object of `size` has of this span.
    pub fn within(&self, size: u64) -> Range<u64> {
        match self {
            Self::All => 0..size,
            Self::Range(range) => range.start.min(size)..range.end.min(size),
            Self::Suffix(length) => size.saturating_sub(*length)..size,
        }
    }
}

/// What is known of an object without reading it.
#[derive(Clone, Debug)]
pub(super) struct Stat {
    pub size: u64,
    pub version: Version,
    pub modified: SystemTime,
}

/// Keys are relative to the store's root. `None` means that there is no such object.
#[async_trait]
pub(super) trait Backend: Send + Sync {
    async fn get(&self, key: &str, span: Span) -> Result<Option<Object>>;
    async fn stat(&self, key: &str) -> Result<Option<Stat>>;
    async fn put(
        &self,
        key: &str,
        parts: Vec<Bytes>,
        expect: Expect,
        content: Content,
    ) -> Result<Put>;
    async fn sync(&self) -> Result<()> {
        Ok(())
    }
    /// Learns how cheaply uploads can be guarded, by writing to `scratch`.
    async fn try_checksums(&self, _scratch: &str) {}
    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Vec<Entry>>>;
    async fn delete(&self, keys: Vec<String>) -> Result<()>;
}
