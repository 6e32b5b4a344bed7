//! A store in a folder.

mod error;
mod read;
mod sync;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use walkdir::WalkDir;

use super::backend::{Backend, Span, Stat};
use super::blocking::Blocking;
use super::{Content, Entry, Expect, Object, Put};
use crate::Result;
use error::{absent_is_none, store_error};

pub(super) use error::input_error;
pub(super) use read::{input_stat, read_input};
pub(super) use write::LOCK;

/// Files listed, or deleted, by one blocking job.
const PAGE: usize = 1000;

pub(super) struct Disk {
    root: Arc<Path>,
    blocking: Blocking,
    unsynced: Arc<sync::Unsynced>,
}

impl Disk {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            blocking: Blocking::default(),
            unsynced: Arc::default(),
        }
    }

    async fn read<T: Send + 'static>(
        &self,
        key: &str,
        read: impl Fn(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let path = self.root.join(key);
        let job = move || {
            // On NFS, a file that another host replaces goes stale under its readers.
            let stale = |error: &io::Error| error.kind() == io::ErrorKind::StaleNetworkFileHandle;
            let fresh = (0..8)
                .map(|_| read(&path))
                .find(|result| !result.as_ref().is_err_and(stale));
            absent_is_none(fresh.unwrap_or_else(|| read(&path)))
                .map_err(|error| store_error("read", &path, &error))
        };
        self.blocking.run(job).await
    }
}

#[async_trait]
impl Backend for Disk {
    async fn get(&self, key: &str, span: Span) -> Result<Option<Object>> {
        self.read(key, move |path| read::object(path, &span)).await
    }

    async fn stat(&self, key: &str) -> Result<Option<Stat>> {
        self.read(key, read::object_stat).await
    }

    async fn put(
        &self,
        key: &str,
        parts: Vec<Bytes>,
        expect: Expect,
        content: Content,
    ) -> Result<Put> {
        let (root, path, unsynced) = (
            self.root.clone(),
            self.root.join(key),
            self.unsynced.clone(),
        );
        let job = move || {
            let put = write::put(&root, &path, parts, &expect, content)?;
            // Also when refused: the caller may adopt the chunk of a writer that died before its sync.
            if content == Content::Chunk {
                unsynced.add(path);
            }
            Ok(put)
        };
        self.blocking.run(job).await
    }

    async fn sync(&self) -> Result<()> {
        let (root, unsynced) = (self.root.clone(), self.unsynced.clone());
        self.blocking.run(move || unsynced.sync(&root)).await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Vec<Entry>>> {
        let walk = WalkDir::new(self.root.join(prefix))
            .min_depth(1)
            .follow_links(true);
        let (root, blocking) = (self.root.clone(), self.blocking.clone());
        stream::try_unfold(Some(walk.into_iter()), move |walk| {
            let (root, blocking) = (root.clone(), blocking.clone());
            async move {
                let Some(mut walk) = walk else {
                    return Ok(None);
                };
                let job = move || {
                    let entries = walk
                        .by_ref()
                        .filter_map(|found| entry(&root, found).transpose());
                    let page: Vec<_> = entries.take(PAGE).collect::<Result<_>>()?;
                    let rest = (page.len() == PAGE).then_some(walk);
                    Ok(Some((page, rest)))
                };
                blocking.run(job).await
            }
        })
        .boxed()
    }

    async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let jobs = keys.chunks(PAGE).map(|keys| {
            let paths: Vec<_> = keys.iter().map(|key| self.root.join(key)).collect();
            let root = self.root.clone();
            self.blocking.run(move || delete(&root, &paths))
        });
        futures::future::try_join_all(jobs).await.map(drop)
    }
}

fn entry(root: &Path, found: walkdir::Result<walkdir::DirEntry>) -> Result<Option<Entry>> {
    let entry = found.and_then(|found| {
        // The lock is hidden so that no clean-up deletes it from under another writer.
        if found.file_type().is_dir() || found.file_name() == LOCK {
            return Ok(None);
        }
        let key = found
            .path()
            .strip_prefix(root)
            .expect("the walk starts inside the root");
        Ok(Some(Entry {
            key: key.to_string_lossy().into(),
            size: found.metadata()?.len(),
        }))
    });
    entry.or_else(|error| match error.io_error() {
        Some(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(store_error("list", error.path().unwrap_or(root), cause))
        }
        // A loop of links, or a file that went away.
        _ => Ok(None),
    })
}

fn delete(root: &Path, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        absent_is_none(fs::remove_file(path))
            .map_err(|error| store_error("delete", path, &error))?;
    }
    let folders: BTreeSet<_> = paths
        .iter()
        .flat_map(|path| sync::folders(root, path))
        .collect();
    for folder in folders.into_iter().rev() {
        if folder == root || fs::remove_dir(folder).is_err() {
            sync::flush(folder)?;
        }
    }
    Ok(())
}
