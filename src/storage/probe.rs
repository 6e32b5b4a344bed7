//! Finds out whether a server honours conditional writes and checksums.

use bytes::Bytes;

use super::{Content, Expect, Put, Store, scratch_name};
use crate::{Error, ErrorKind, Result};

pub(super) async fn run(store: &Store) -> Result<()> {
    let key = scratch_name();
    // A refusal here is a lost reply: nobody else knows the key.
    let _ = put(store, &key, "first", Expect::Absent).await?;
    let verdict = test_conditions(store, &key).await;
    store.try_checksums(&key).await;
    // Appending needs no right to delete, and the object is harmless.
    if let Err(error) = store.delete(vec![key]).await {
        tracing::warn!("a probe object was left behind: {}", error.message());
    }
    verdict
}

/// Tries valid and invalid conditional writes on the scratch object `key`, which exists.
pub(crate) async fn test_conditions(store: &Store, key: &str) -> Result<()> {
    match find_fault(store, key).await? {
        None => Ok(()),
        Some(fault) => Err(Error::new(
            ErrorKind::Storage,
            format!("the server {fault}, so two writers could corrupt a store"),
        )
        .about(store.location())
        .with_help(
            "give --single-writer if no other run will write to this store at the same time",
        )),
    }
}

async fn find_fault(store: &Store, key: &str) -> Result<Option<&'static str>> {
    let Some(first) = store.get(key).await? else {
        return Ok(Some("does not show an object just written"));
    };
    let swap = Expect::Version(first.version);
    if put(store, key, "second", swap.clone()).await? == Put::Refused
        && store
            .get(key)
            .await?
            .is_none_or(|object| object.bytes != "second")
    {
        return Ok(Some("refuses valid conditional writes (If-Match)"));
    }
    let replies = futures::future::join(
        put(store, key, "not absent", Expect::Absent),
        put(store, key, "stale", swap),
    );
    let (create, stale) = replies.await;
    Ok(match (create?, stale?) {
        (Put::Refused, Put::Refused) => None,
        (Put::Written, _) => Some("ignores conditional writes (If-None-Match)"),
        (_, Put::Written) => Some("ignores conditional writes (If-Match)"),
    })
}

async fn put(store: &Store, key: &str, text: &'static str, expect: Expect) -> Result<Put> {
    store
        .put(key, vec![Bytes::from(text)], expect, Content::Chunk)
        .await
}
