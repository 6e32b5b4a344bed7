//! A store in a bucket.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};

use super::Bucket;
use crate::Result;
use crate::storage::backend::{Backend, Span, Stat};
use crate::storage::{Content, Entry, Expect, Object, Put};

pub struct Prefix {
    bucket: Arc<Bucket>,
    root: String,
}

/// What the keys inside the folder `key` start with.
pub fn as_folder(key: &str) -> String {
    if key.is_empty() {
        String::new()
    } else {
        format!("{key}/")
    }
}

impl Prefix {
    pub fn new(bucket: Arc<Bucket>, root: &str) -> Self {
        Self {
            bucket,
            root: as_folder(root),
        }
    }

    fn whole(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }
}

#[async_trait]
impl Backend for Prefix {
    async fn get(&self, key: &str, span: Span) -> Result<Option<Object>> {
        self.bucket.get(&self.whole(key), span, None).await
    }

    async fn stat(&self, key: &str) -> Result<Option<Stat>> {
        self.bucket.stat(&self.whole(key)).await
    }

    async fn put(
        &self,
        key: &str,
        parts: Vec<Bytes>,
        expect: Expect,
        content: Content,
    ) -> Result<Put> {
        self.bucket
            .put(&self.whole(key), parts, expect, content)
            .await
    }

    async fn try_checksums(&self, scratch: &str) {
        self.bucket.try_checksums(&self.whole(scratch)).await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Vec<Entry>>> {
        let root = self.root.len();
        let entry = move |(key, stat): (String, Stat)| Entry {
            key: key[root..].into(),
            size: stat.size,
        };
        let pages = self.bucket.list(&self.whole(&as_folder(prefix)), |_| None);
        pages
            .map_ok(move |page| page.into_iter().map(entry).collect())
            .boxed()
    }

    async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let keys: Vec<_> = keys.into_iter().map(|key| self.whole(&key)).collect();
        self.bucket.delete(&keys).await
    }
}
