//! Reads and writes through `object_store`, for S3 and for a caller's own store alike.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, GetRange, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, PutPayload, UpdateVersion,
};

use super::collect;
use super::failure::{Failure, storage_error};
use super::retry::Retry;
use super::s3::S3;
use crate::Result;
use crate::storage::backend::{Span, Stat};
use crate::storage::blocking::Blocking;
use crate::storage::location::{BucketId, Place};
use crate::storage::requests::Meter;
use crate::storage::{Access, Content, Expect, Location, Object, Put, Version};

/// A body that takes longer to hash than to hand to another thread.
const LARGE: usize = 512 << 10;

/// Keys in one request to delete: few enough that a slow server answers before that looks like a stall.
const DELETE_BATCH: usize = 250;
const DELETES_AT_ONCE: usize = 16;

/// One bucket. Keys are whole, from its root.
pub struct Bucket {
    id: BucketId,
    pub(super) store: Arc<dyn ObjectStore>,
    s3: Option<S3>,
    /// Ceph refuses a quoted `If-Match`, and every S3 server takes a bare one. Other stores want their tags back as they gave them.
    bare_tags: bool,
    takes_attributes: AtomicBool,
    retry: Arc<Retry>,
    hashers: Blocking,
}

impl Bucket {
    pub(in crate::storage) async fn open(
        id: &BucketId,
        access: &Access,
        meter: &Meter,
    ) -> Result<Arc<Self>> {
        let (store, s3): (Arc<dyn ObjectStore>, _) = match id {
            BucketId::S3(name) => {
                let s3 = Box::pin(S3::open(name, access)).await?;
                (Arc::new(s3.client.clone()), Some(s3))
            }
            BucketId::Custom(custom) => (custom.0.clone(), None),
        };
        Ok(Arc::new(Self {
            id: id.clone(),
            bare_tags: store.to_string().contains("AmazonS3"),
            store,
            s3,
            takes_attributes: AtomicBool::new(true),
            retry: Retry::new(meter),
            hashers: Blocking::default(),
        }))
    }

    pub fn s3(&self) -> Option<&S3> {
        self.s3.as_ref()
    }

    pub fn locate(&self, key: &str) -> Location {
        Location(Place::Bucket(
            self.id.clone(),
            key.trim_end_matches('/').into(),
        ))
    }

    /// `None` if there is no such object, or it is not the `pinned` version.
    pub(in crate::storage) async fn get(
        self: &Arc<Self>,
        key: &str,
        span: Span,
        pinned: Option<&Version>,
    ) -> Result<Option<Object>> {
        let pinned = pinned.cloned();
        self.run(key, move |this, path| {
            let (span, pinned) = (span.clone(), pinned.clone());
            async move {
                match this.get_once(&path, span, pinned).await {
                    Err(Failure::Missing | Failure::Unmet) => Ok(None),
                    object => object.map(Some),
                }
            }
        })
        .await
    }

    async fn get_once(
        &self,
        path: &Path,
        span: Span,
        pinned: Option<Version>,
    ) -> Result<Object, Failure> {
        let range = match &span {
            Span::All => None,
            Span::Range(range) => Some(GetRange::Bounded(range.clone())),
            Span::Suffix(length) => Some(GetRange::Suffix(*length)),
        };
        let ranged = range.is_some();
        let if_match = pinned.as_ref().and_then(|version| split(version).e_tag);
        let options = GetOptions {
            range,
            if_match,
            ..GetOptions::default()
        };
        let reply = match self
            .store
            .get_opts(path, options)
            .await
            .map_err(Failure::from)
        {
            // Stores have no common error for a range that an object lacks.
            Err(failure @ (Failure::PastEnd | Failure::Unknown(_))) if ranged => {
                let stat = self.stat_of(&self.store.head(path).await?);
                let empty = Object {
                    bytes: Bytes::new(),
                    version: stat.version,
                };
                return if span.within(stat.size).is_empty() {
                    Ok(empty)
                } else {
                    Err(failure)
                };
            }
            reply => reply?,
        };
        let version = self.stat_of(&reply.meta).version;
        // Not every server heeds `If-Match`.
        if pinned.is_some_and(|pinned| tag(&pinned) != tag(&version)) {
            return Err(Failure::Unmet);
        }
        let length = reply.range.end - reply.range.start;
        Ok(Object {
            bytes: collect(reply.into_stream().map_err(Failure::from), length).await?,
            version,
        })
    }

    pub(in crate::storage) async fn stat(self: &Arc<Self>, key: &str) -> Result<Option<Stat>> {
        self.run(key, |this, path| async move {
            match this.store.head(&path).await.map_err(Failure::from) {
                Err(Failure::Missing) => Ok(None),
                meta => Ok(Some(this.stat_of(&meta?))),
            }
        })
        .await
    }

    /// A write whose reply was lost is sent again, and then meets its own object: `Refused`.
    pub(super) async fn put(
        self: &Arc<Self>,
        key: &str,
        parts: Vec<Bytes>,
        expect: Expect,
        content: Content,
    ) -> Result<Put> {
        let payload = PutPayload::from_iter(parts);
        let mode = match expect {
            Expect::Absent => PutMode::Create,
            Expect::Version(version) => PutMode::Update(split(&version)),
            Expect::Anything => PutMode::Overwrite,
        };
        self.run(key, move |this, path| {
            let (payload, mode) = (payload.clone(), mode.clone());
            async move {
                let put =
                    this.clone()
                        .put_once(path.clone(), payload.clone(), mode.clone(), content);
                let mut put = put.boxed();
                if this.s3.is_some() && payload.content_length() >= LARGE {
                    // The first poll hashes the body for its signature, which would hold up an I/O thread.
                    let first_poll = move || {
                        (&mut put)
                            .now_or_never()
                            .map_or(put, |done| async { done }.boxed())
                    };
                    put = this.hashers.run(first_poll).await;
                }
                match put.await.map_err(Failure::from) {
                    Ok(()) => Ok(Put::Written),
                    Err(Failure::Unmet) => Ok(Put::Refused),
                    Err(Failure::Missing) if matches!(mode, PutMode::Update(_)) => Ok(Put::Refused),
                    // A server may refuse a large body by hanging up on it, and would do so every time.
                    Err(Failure::Passing(_)) if this.rules_out(&path, &mode).await => {
                        Ok(Put::Refused)
                    }
                    Err(failure) => Err(failure),
                }
            }
        })
        .await
    }

    /// Whether the object that is there shows that a write in `mode` cannot succeed.
    async fn rules_out(&self, path: &Path, mode: &PutMode) -> bool {
        let current = async || {
            self.store
                .head(path)
                .await
                .map(|meta| split(&self.stat_of(&meta).version))
        };
        match mode {
            PutMode::Overwrite => false,
            PutMode::Create => current().await.is_ok(),
            PutMode::Update(expected) => current().await.is_ok_and(|current| current != *expected),
        }
    }

    async fn put_once(
        self: Arc<Self>,
        path: Path,
        payload: PutPayload,
        mode: PutMode,
        content: Content,
    ) -> object_store::Result<()> {
        if self.takes_attributes.load(Relaxed) {
            let attributes = Attributes::from_iter(match content {
                Content::Chunk => vec![(Attribute::ContentType, "application/octet-stream")],
                Content::Metadata => vec![
                    (Attribute::ContentType, "application/json"),
                    (Attribute::CacheControl, "no-cache"),
                ],
            });
            let options = PutOptions {
                mode: mode.clone(),
                attributes,
                ..PutOptions::default()
            };
            match self.store.put_opts(&path, payload.clone(), options).await {
                // As `object_store`'s own file system answers.
                Err(object_store::Error::NotImplemented { .. }) => {
                    self.takes_attributes.store(false, Relaxed)
                }
                put => return put.map(drop),
            }
        }
        self.store
            .put_opts(&path, payload, mode.into())
            .await
            .map(drop)
    }

    pub(super) async fn delete(self: &Arc<Self>, keys: &[String]) -> Result<()> {
        let batches: Vec<Arc<[String]>> = keys.chunks(DELETE_BATCH).map(Arc::from).collect();
        let delete = |keys: Arc<[String]>| async move {
            self.run(&keys[0].clone(), move |this, _| {
                this.delete_once(keys.clone())
            })
            .await
        };
        stream::iter(batches)
            .map(Ok)
            .try_for_each_concurrent(DELETES_AT_ONCE, delete)
            .await
    }

    async fn delete_once(self: Arc<Self>, keys: Arc<[String]>) -> Result<(), Failure> {
        let paths: Vec<_> = keys.iter().map(|key| Ok(Path::parse(key)?)).collect();
        let mut replies = self.store.delete_stream(stream::iter(paths).boxed());
        while let Some(reply) = replies.next().await {
            match reply.map_err(Failure::from) {
                Ok(_) | Err(Failure::Missing) => {}
                // A batch reports each key's refusal inside a successful reply.
                Err(Failure::Unknown(why)) if why.contains("AccessDenied") => {
                    return Err(Failure::Denied(storage_error(
                        "access denied: cannot delete",
                        "allow s3:DeleteObject",
                    )));
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    /// Makes attempts at `key` under the retry policy.
    pub(super) async fn run<T, F>(
        self: &Arc<Self>,
        key: &str,
        attempt: impl Fn(Arc<Self>, Path) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send,
    {
        let subject = self.locate(key);
        // `Path::from` would percent-encode, and so name another object.
        let path = Path::parse(key).map_err(|error| {
            Failure::from(object_store::Error::from(error))
                .into_error()
                .about(&subject)
        })?;
        let this = self.clone();
        let attempt = move || {
            let (this, attempt) = (this.clone(), attempt(this.clone(), path.clone()));
            async move {
                match attempt.await {
                    Ok(value) => Ok(value),
                    Err(failure) => Err(this.reconsider(failure).await),
                }
            }
        };
        self.retry.run(subject, attempt).await
    }

    async fn reconsider(&self, failure: Failure) -> Failure {
        let Some(s3) = &self.s3 else { return failure };
        match (failure, &s3.credentials) {
            (Failure::Denied(error), Some(credentials)) if credentials.refused().await => {
                Failure::Doubtful(error)
            }
            // The transport saw no fault, so it is the reply that makes no sense.
            (Failure::Unknown(why), _) => Failure::Doubtful(storage_error(
                format!(
                    "{} did not answer as an S3 server does: {why}",
                    s3.server.endpoint
                ),
                "check --endpoint-url",
            )),
            (failure, _) => failure,
        }
    }

    /// The version is the ETag, then on a second line the generation by which some stores swap.
    pub(super) fn stat_of(&self, meta: &ObjectMeta) -> Stat {
        let version = match (&meta.e_tag, &meta.version) {
            (Some(tag), _) if self.bare_tags => tag.trim_matches('"').into(),
            (Some(tag), Some(generation)) => format!("{tag}\n{generation}"),
            (Some(tag), None) => tag.clone(),
            (None, _) => format!("{UNTAGGED}{}-{}", meta.size, meta.last_modified.timestamp()),
        };
        Stat {
            size: meta.size,
            version: Version(version.into()),
            modified: meta.last_modified.into(),
        }
    }
}

/// Starts the version of an object that has no ETag.
const UNTAGGED: &str = "untagged ";

fn tag(version: &Version) -> &str {
    version.0.lines().next().unwrap_or_default()
}

fn split(version: &Version) -> UpdateVersion {
    UpdateVersion {
        e_tag: Some(tag(version))
            .filter(|tag| !tag.starts_with(UNTAGGED))
            .map(Into::into),
        version: version.0.lines().nth(1).map(Into::into),
    }
}
