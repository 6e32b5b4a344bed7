//! The objects under one location.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::Mutex;

use super::backend::{Backend, Span, Stat};
use super::disk::Disk;
use super::location::Place;
use super::remote::{self, Bucket, Prefix, Site, Web};
use super::requests::Meter;
use super::{Access, Content, Entry, Expect, Location, Object, Put, Requests, Server, probe};
use crate::{Error, Result};

/// The objects under one location. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    location: Arc<Location>,
    backend: Arc<dyn Backend>,
    bucket: Option<Arc<Bucket>>,
    meter: Meter,
    /// For a single writer: locks, chosen by the key's hash, that order this process's own writes.
    turns: Option<Arc<[Mutex<()>]>>,
}

impl Store {
    /// Makes no request and creates nothing.
    pub async fn open(location: &Location, access: &Access) -> Result<Self> {
        let meter = Meter::default();
        let (backend, bucket): (Arc<dyn Backend>, _) = match &location.0 {
            Place::Disk(root) => (Arc::new(Disk::new(root)), None),
            Place::Bucket(id, key) => {
                let bucket = Bucket::open(id, access, &meter).await?;
                (Arc::new(Prefix::new(bucket.clone(), key)), Some(bucket))
            }
            Place::Web(_) => (
                Arc::new(Site::new(Web::open(&meter)?, location.clone())),
                None,
            ),
        };
        Ok(Self {
            location: location.clone().into(),
            backend,
            bucket,
            meter,
            turns: None,
        })
    }

    /// Checks conditions itself by reading first, for servers that ignore them.
    pub fn single_writer(self) -> Self {
        let turns = Some((0..4096).map(|_| Mutex::new(())).collect());
        Self { turns, ..self }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The server in use, for an `s3://` location.
    pub fn server(&self) -> Option<&Server> {
        Some(&self.bucket.as_ref()?.s3()?.server)
    }

    /// Where the credentials come from, for an `s3://` location. Fetches them.
    pub async fn credential_source(&self) -> Result<Option<String>> {
        match self.bucket.as_ref().and_then(|bucket| bucket.s3()) {
            Some(s3) => s3.credential_source().await.map(Some),
            None => Ok(None),
        }
    }

    /// What this store and its clones have asked for so far.
    pub fn requests(&self) -> Requests {
        self.meter.total()
    }

    /// `None` if there is no such object. The version can go into [`Expect::Version`].
    pub async fn get(&self, key: &str) -> Result<Option<Object>> {
        self.read(key, Span::All).await
    }

    /// Exactly `range`, or `None` if there is no such object; an object too short is `ErrorKind::Damaged`.
    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        if range.is_empty() {
            return Ok(self.size(key).await?.map(|_| Bytes::new()));
        }
        match self.read(key, Span::Range(range.clone())).await? {
            Some(object) if object.bytes.len() as u64 != range.end - range.start => {
                let problem = format!("is shorter than the {} bytes expected", range.end);
                Err(Error::damaged(problem).about(self.location.join(key)))
            }
            object => Ok(object.map(|object| object.bytes)),
        }
    }

    /// The last `length` bytes (all, if the object is shorter).
    pub async fn get_suffix(&self, key: &str, length: u64) -> Result<Option<Bytes>> {
        if length == 0 {
            return self.get_range(key, 0..0).await;
        }
        Ok(self
            .read(key, Span::Suffix(length))
            .await?
            .map(|object| object.bytes))
    }

    /// The object's size.
    pub async fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(self.stat(key).await?.map(|stat| stat.size))
    }

    /// Writes the concatenation of `parts`, atomically.
    pub async fn put(
        &self,
        key: &str,
        parts: Vec<Bytes>,
        expect: Expect,
        content: Content,
    ) -> Result<Put> {
        self.check(key)?;
        let Some(turns) = self.turns.clone() else {
            return self.write(key, parts, expect, content).await;
        };
        let (this, key) = (self.clone(), key.to_owned());
        remote::in_task(async move {
            let hash = xxhash_rust::xxh3::xxh3_64(key.as_bytes());
            let _turn = turns[hash as usize % turns.len()].lock().await;
            let holds = match expect {
                Expect::Absent => this.stat(&key).await?.is_none(),
                Expect::Version(version) => this
                    .stat(&key)
                    .await?
                    .is_some_and(|stat| stat.version == version),
                Expect::Anything => true,
            };
            match holds {
                true => this.write(&key, parts, Expect::Anything, content).await,
                false => Ok(Put::Refused),
            }
        })
        .await
    }

    /// Makes every chunk written through this store so far durable.
    pub async fn sync(&self) -> Result<()> {
        self.backend.sync().await
    }

    /// Everything under the folder `prefix` ("" is the root), recursively, in no order.
    pub fn list(&self, prefix: &str) -> BoxStream<'static, Result<Entry>> {
        let prefix = prefix.trim_matches('/');
        if let Err(error) = self.check(prefix) {
            return stream::iter([Err(error)]).boxed();
        }
        let meter = self.meter.clone();
        let pages = self.backend.list(prefix).map_ok(move |page| {
            meter.count(|requests| requests.lists += 1);
            stream::iter(page).map(Ok)
        });
        pages.try_flatten().boxed()
    }

    /// Absent keys are no error. Folders left empty go too.
    pub async fn delete(&self, keys: Vec<String>) -> Result<()> {
        keys.iter().try_for_each(|key| self.check(key))?;
        self.meter
            .count(|requests| requests.deletes += keys.len() as u64);
        self.backend.delete(keys).await
    }

    /// Refuses a server that ignores conditional writes. Leaves nothing behind.
    pub async fn probe(&self) -> Result<()> {
        if self.turns.is_some() || self.location.as_path().is_some() {
            return Ok(());
        }
        probe::run(self).await
    }

    pub(super) async fn try_checksums(&self, scratch: &str) {
        self.backend.try_checksums(scratch).await
    }

    async fn read(&self, key: &str, span: Span) -> Result<Option<Object>> {
        self.check(key)?;
        let object = self.backend.get(key, span).await?;
        self.meter
            .count_get(object.as_ref().map_or(0, |object| object.bytes.len()));
        Ok(object)
    }

    async fn stat(&self, key: &str) -> Result<Option<Stat>> {
        self.check(key)?;
        self.meter.count_get(0);
        self.backend.stat(key).await
    }

    async fn write(
        &self,
        key: &str,
        parts: Vec<Bytes>,
        expect: Expect,
        content: Content,
    ) -> Result<Put> {
        let length: usize = parts.iter().map(Bytes::len).sum();
        let put = self.backend.put(key, parts, expect, content).await?;
        self.meter.count(|requests| {
            requests.puts += 1;
            requests.bytes_written += if put == Put::Written {
                length as u64
            } else {
                0
            };
        });
        Ok(put)
    }

    /// Keys can come from a store's metadata, which anyone may have written.
    fn check(&self, key: &str) -> Result<()> {
        if key.starts_with('/') || key.split('/').any(|segment| segment == "..") {
            return Err(
                Error::damaged(format!("the key {key:?} leads out of the store"))
                    .about(&self.location),
            );
        }
        Ok(())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.location).finish()
    }
}
