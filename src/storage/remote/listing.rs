//! Listings, retried a page at a time.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::ObjectMeta;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;

use super::Bucket;
use super::failure::Failure;
use crate::Result;
use crate::storage::backend::Stat;

impl Bucket {
    /// The keys that start with `prefix`, which need not end at a slash.
    /// For a key in a folder to pass over, `pruned` gives the length of that folder's key.
    pub(in crate::storage) fn list(
        self: &Arc<Self>,
        prefix: &str,
        pruned: impl Fn(&str) -> Option<usize> + Copy + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<Vec<(String, Stat)>>> {
        let (this, prefix) = (self.clone(), Arc::<str>::from(prefix));
        stream::try_unfold(Some(PaginatedListOptions::default()), move |options| {
            let (this, prefix) = (this.clone(), prefix.clone());
            async move {
                let Some(options) = options else {
                    return Ok(None);
                };
                let folder = prefix.rsplit_once('/').map_or("", |(folder, _)| folder);
                let wanted = prefix.clone();
                let attempt = move |this: Arc<Self>, folder| {
                    this.page(folder, wanted.clone(), options.clone())
                };
                let (mut objects, token) = this.run(folder, attempt).await?;
                // This drops the folder's own marker too, which comes without its slash.
                objects.retain(|meta| meta.location.as_ref().starts_with(&*prefix));

                let last = objects.last().map(|meta| meta.location.as_ref());
                let next =
                    token.map(
                        |token| match last.and_then(|key| Some(&key[..pruned(key)?])) {
                            // A store among the inputs can have millions of keys.
                            Some(folder) if last.is_some_and(|key| !key.contains(char::MAX)) => {
                                PaginatedListOptions {
                                    offset: Some(format!("{folder}{}", char::MAX)),
                                    ..Default::default()
                                }
                            }
                            _ => PaginatedListOptions {
                                page_token: Some(token),
                                ..Default::default()
                            },
                        },
                    );
                let kept = objects
                    .iter()
                    .filter(|meta| pruned(meta.location.as_ref()).is_none());
                Ok(Some((
                    kept.map(|meta| (meta.location.to_string(), this.stat_of(meta)))
                        .collect(),
                    next,
                )))
            }
        })
        .boxed()
    }

    /// One page and the token of the next. A caller's store promises no order to resume by, so it has one page.
    async fn page(
        self: Arc<Self>,
        folder: Path,
        prefix: Arc<str>,
        options: PaginatedListOptions,
    ) -> Result<(Vec<ObjectMeta>, Option<String>), Failure> {
        let Some(s3) = self.s3() else {
            return Ok((self.store.list(Some(&folder)).try_collect().await?, None));
        };
        let page = s3
            .client
            .list_paginated(Some(&*prefix).filter(|prefix| !prefix.is_empty()), options)
            .await?;
        Ok((
            page.result.objects,
            page.page_token.filter(|token| !token.is_empty()),
        ))
    }
}
