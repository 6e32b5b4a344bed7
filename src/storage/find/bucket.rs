//! Finds files in a bucket.

use std::sync::Arc;

use futures::TryStreamExt;

use super::pattern::{Glob, Pattern};
use super::{Findings, Found, FoundBy};
use crate::storage::File;
use crate::storage::file::Reader;
use crate::storage::remote::{Bucket, as_folder};
use crate::storage::requests::Meter;
use crate::{ErrorKind, Result};

/// Tries `key` as an object, then as a folder, then as a glob.
pub(super) async fn find(
    bucket: &Arc<Bucket>,
    key: &str,
    prune: fn(&str) -> bool,
    meter: &Meter,
) -> Result<Findings> {
    let found = |key: &str, stat, by| Found {
        file: File::new(
            bucket.locate(key),
            stat,
            Reader::Bucket(bucket.clone()),
            meter.clone(),
        ),
        by,
        inode: None,
    };
    let list = async |base: &str, literal: &str, pattern: Pattern| {
        let skip = base.len();
        let mut pages = bucket.list(literal, move |key| pruned(key, skip, prune));
        let mut files = Vec::new();
        while let Some(page) = pages.try_next().await? {
            meter.count(|requests| requests.lists += 1);
            let taken = page
                .into_iter()
                .filter_map(|(key, stat)| Some(found(&key, stat, pattern.takes(&key[skip..])?)));
            files.extend(taken);
        }
        Result::<_>::Ok(files)
    };

    let object = match key {
        "" => Ok(None),
        key => {
            meter.count_get(0);
            bucket.stat(key).await
        }
    };
    // An empty object may only mark a folder. A policy may deny a look at the folder's own name and yet allow its listing.
    let maybe_folder = match &object {
        Ok(stat) => stat.as_ref().is_none_or(|stat| stat.size == 0),
        Err(error) => error.kind() == ErrorKind::Storage,
    };
    let mut files = Vec::new();
    if maybe_folder {
        let folder = as_folder(key);
        files = list(&folder, &folder, Pattern::default()).await?;
        if files.is_empty()
            && !matches!(object, Ok(Some(_)))
            && let Some(glob) = Glob::parse(key)?
        {
            files = list(glob.base, glob.literal, glob.pattern).await?;
        }
    }
    if files.is_empty() {
        files.extend(object?.map(|stat| found(key, stat, FoundBy::Name)));
    }
    Ok(Findings {
        files,
        problems: Vec::new(),
    })
}

/// Where the first folder to pass over ends in `key`, looking only after `skip` bytes.
fn pruned(key: &str, skip: usize, prune: fn(&str) -> bool) -> Option<usize> {
    let mut end = skip;
    key[skip..].split_inclusive('/').find_map(|segment| {
        end += segment.len();
        segment.strip_suffix('/').is_some_and(prune).then_some(end)
    })
}
