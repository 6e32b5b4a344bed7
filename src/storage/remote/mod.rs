//! Buckets and web servers.
//!
//! `bucket`, `writing`, `listing` and `web` make single attempts, `transport` carries them and spots stalls, `failure` sorts out what
//! went wrong, and `retry` and `throttle` decide when to try again.

mod bucket;
mod checksum;
mod credentials;
mod download;
mod failure;
mod listing;
mod prefix;
mod reply;
mod retry;
mod s3;
mod settings;
mod throttle;
mod transport;
mod web;
mod writing;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use tokio_util::task::AbortOnDropHandle;

pub(super) use failure::Failure;
#[cfg(test)]
pub(super) use retry::Retry;

pub(super) use bucket::Bucket;
pub(super) use download::Download;
pub(super) use prefix::{Prefix, as_folder};
pub(super) use web::{Site, Web};

/// Runs `work` as a task that ends with this future. It then moves on, and gives back what it holds,
/// even while its owner is busy with something else.
pub(super) async fn in_task<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> T {
    match AbortOnDropHandle::new(tokio::spawn(work)).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}

/// Gathers a body of `length` bytes, copying each once.
async fn collect(
    mut body: impl Stream<Item = Result<Bytes, Failure>> + Unpin,
    length: u64,
) -> Result<Bytes, Failure> {
    // The length is the server's word, so a huge one gets its memory only as the bytes come.
    let mut bytes = Vec::with_capacity(length.min(256 << 20) as usize);
    while bytes.len() as u64 <= length
        && let Some(piece) = body.try_next().await?
    {
        bytes.extend_from_slice(&piece);
    }
    if bytes.len() as u64 != length {
        return Err(Failure::Passing(format!(
            "got {} bytes, expected {length}",
            bytes.len()
        )));
    }
    Ok(bytes.into())
}
