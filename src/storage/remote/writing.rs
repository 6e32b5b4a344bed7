//! Writes and deletes in a bucket.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, ObjectStore, ObjectStoreExt, PutMode, PutOptions, PutPayload,
};

use super::bucket::{Bucket, split};
use super::checksum::Checksummed;
use super::failure::{Failure, storage_error};
use crate::Result;
use crate::storage::{Content, Expect, Put};

/// A body that takes longer to hash than to hand to another thread.
const LARGE: usize = 512 << 10;

/// Keys in one request to delete: few enough that a slow server answers before that looks like a stall.
const DELETE_BATCH: usize = 250;
const DELETES_AT_ONCE: usize = 16;

impl Bucket {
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
                let is_signed = this.s3().is_some() && this.unsigned().is_none();
                if is_signed && payload.content_length() >= LARGE {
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

    /// Learns how cheaply uploads can be guarded, by writing to the key `scratch`.
    pub(super) async fn try_checksums(&self, scratch: &str) {
        if let Some((checksummed, path)) = self.checksummed().zip(Path::parse(scratch).ok()) {
            checksummed.prove(&path).await;
        }
    }

    fn checksummed(&self) -> Option<&Checksummed> {
        self.s3()?.checksummed.as_ref()
    }

    /// A client for uploads that need no signed hash.
    fn unsigned(&self) -> Option<&dyn ObjectStore> {
        Some(self.checksummed()?.proven()?)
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
        let store = self.unsigned().unwrap_or(&*self.store);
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
            match store.put_opts(&path, payload.clone(), options).await {
                // As `object_store`'s own file system answers.
                Err(object_store::Error::NotImplemented { .. }) => {
                    self.takes_attributes.store(false, Relaxed)
                }
                put => return put.map(drop),
            }
        }
        store.put_opts(&path, payload, mode.into()).await.map(drop)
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
                        "allow s3:DeleteObject; Ceph wants it on the bucket as well as on its objects",
                    )));
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }
}
