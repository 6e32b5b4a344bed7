//! Makes chunks durable in batches.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::error::store_error;
use crate::{Error, Result};

/// Flushes that overlap share a journal commit and a flush of the device's cache.
const FLUSHERS: usize = 16;

/// The fewest flushes that are worth a thread.
const SHARE: usize = 32;

/// The chunks written since the last sync.
///
/// They are flushed one by one: `syncfs` would also wait for whatever anyone else has written to the disk.
#[derive(Default)]
pub(super) struct Unsynced {
    paths: Mutex<Vec<PathBuf>>,
    /// Held during a sync, which may have taken another caller's chunks. A failure stays,
    /// because the kernel reports lost data only once.
    failure: Mutex<Option<Error>>,
}

impl Unsynced {
    pub fn add(&self, path: PathBuf) {
        self.paths
            .lock()
            .expect("pushing does not panic")
            .push(path);
    }

    pub fn sync(&self, root: &Path) -> Result<()> {
        let mut failure = self.failure.lock().expect("flushing does not panic");
        if failure.is_none() {
            let files = std::mem::take(&mut *self.paths.lock().expect("pushing does not panic"));
            let folders: BTreeSet<_> = files.iter().flat_map(|file| folders(root, file)).collect();
            let paths: Vec<_> = files.iter().map(PathBuf::as_path).chain(folders).collect();
            *failure = flush_all(&paths).err();
        }
        failure.clone().map_or(Ok(()), Err)
    }
}

fn flush_all(paths: &[&Path]) -> Result<()> {
    let flush_each = |paths: &[&Path]| paths.iter().try_for_each(|path| flush(path));
    let mut shares = paths.chunks(paths.len().div_ceil(FLUSHERS).max(SHARE));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(move || flush_each(share)))
            .collect();
        flush_each(own)?;
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("flushing does not panic"))
    })
}

/// The folders from `path`'s up to `root`.
pub(super) fn folders<'a>(root: &'a Path, path: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors()
        .skip(1)
        .take_while(move |folder| folder.starts_with(root))
}

/// Makes a file or a folder durable, unless it is gone or its file system cannot sync such a thing.
pub(super) fn flush(path: &Path) -> Result<()> {
    use io::ErrorKind::{InvalidInput, NotFound, Unsupported};
    match File::open(path).and_then(|file| file.sync_all()) {
        Err(error) if !matches!(error.kind(), NotFound | InvalidInput | Unsupported) => {
            Err(store_error("sync", path, &error))
        }
        _ => Ok(()),
    }
}

/// Lets the disk work while the next chunks are encoded. A failure shows in the flush.
#[cfg(target_os = "linux")]
pub(super) fn start_writeback(file: &File) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and the call touches none of this process's memory.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn start_writeback(_: &File) {}
