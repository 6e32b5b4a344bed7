//! A bucket behind `object_store`, S3 or a caller's own, and reads from it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStore, ObjectStoreExt, UpdateVersion};

use super::collect;
use super::failure::{Failure, storage_error};
use super::retry::Retry;
use super::s3::S3;
use crate::Result;
use crate::storage::backend::{Span, Stat};
use crate::storage::blocking::Blocking;
use crate::storage::location::{BucketId, Place};
use crate::storage::requests::Meter;
use crate::storage::{Access, Location, Object, Version};

/// One bucket. Keys are whole, from its root.
pub struct Bucket {
    id: BucketId,
    pub(super) store: Arc<dyn ObjectStore>,
    s3: Option<S3>,
    /// Ceph refuses a quoted `If-Match`, and every S3 server takes a bare one. Other stores want their tags back as they gave them.
    bare_tags: bool,
    pub(super) takes_attributes: AtomicBool,
    retry: Arc<Retry>,
    pub(super) hashers: Blocking,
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

pub(super) fn split(version: &Version) -> UpdateVersion {
    UpdateVersion {
        e_tag: Some(tag(version))
            .filter(|tag| !tag.starts_with(UNTAGGED))
            .map(Into::into),
        version: version.0.lines().nth(1).map(Into::into),
    }
}
