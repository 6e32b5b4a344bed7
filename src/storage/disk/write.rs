//! Atomic and conditional writes: a temporary file, then a rename.

use std::fs::{self, File, TryLockError};
use std::io::{self, IoSlice, Write};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::error::{absent_is_none, store_error};
use super::{read, sync};
use crate::storage::{Content, Expect, Put, scratch_name};
use crate::{Error, ErrorKind, Result};

/// An empty file in the store's root, whose kernel lock orders swaps.
///
/// The object itself will not do: NFS renames over an open file in two steps, between which it is absent.
pub const LOCK: &str = ".fits2zarr-lock";

/// The lock is held only for a `stat` and a `rename`, so a holder this slow has been paused.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn put(
    root: &Path,
    path: &Path,
    parts: Vec<Bytes>,
    expect: &Expect,
    content: Content,
) -> Result<Put> {
    let failed = |error| store_error("write", path, &error);
    let folder = path.parent().unwrap_or(root);
    let replaced = match expect {
        Expect::Version(version) => read::time_of(version),
        _ => None,
    };
    let (mut temporary, file) = Temporary::create(root, folder).map_err(failed)?;
    fill(file, parts, replaced, content).map_err(failed)?;
    let written = match expect {
        Expect::Anything => temporary.replace(path).map(|()| true),
        Expect::Absent => temporary.create_as(path),
        Expect::Version(version) => {
            let _lock = lock(&root.join(LOCK))?;
            // Opening the folder makes NFS check which file the name now stands for.
            let current = File::open(folder).and_then(|_| absent_is_none(read::object_stat(path)));
            match current.map_err(failed)? {
                Some(current) if current.version == *version => {
                    temporary.replace(path).map(|()| true)
                }
                _ => Ok(false),
            }
        }
    };
    if !written.map_err(failed)? {
        return Ok(Put::Refused);
    }
    if content == Content::Metadata {
        sync::folders(root, path).try_for_each(sync::flush)?;
    }
    Ok(Put::Written)
}

/// A file that is removed unless it was renamed.
struct Temporary {
    path: PathBuf,
    renamed: bool,
}

impl Temporary {
    /// It lies beside its target, since a rename between folders locks the whole file system.
    fn create(root: &Path, folder: &Path) -> io::Result<(Self, File)> {
        let mut tries = 0;
        loop {
            tries += 1;
            let path = folder.join(scratch_name());
            match File::create_new(&path) {
                Ok(file) => {
                    return Ok((
                        Self {
                            path,
                            renamed: false,
                        },
                        file,
                    ));
                }
                // More than once, since a delete may remove the folder while it is empty.
                Err(error) if error.kind() == io::ErrorKind::NotFound && tries < 8 => {
                    absent_is_none(create_folders(root, folder))?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn replace(&mut self, target: &Path) -> io::Result<()> {
        fs::rename(&self.path, target)?;
        self.renamed = true;
        Ok(())
    }

    /// False if `target` exists.
    fn create_as(&mut self, target: &Path) -> io::Result<bool> {
        let created = match renameat_with(CWD, &self.path, CWD, target, RenameFlags::NOREPLACE) {
            // NFS and Lustre lack that flag; a link is as exclusive.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => fs::hard_link(&self.path, target),
            renamed => {
                self.renamed = renamed.is_ok();
                renamed.map_err(io::Error::from)
            }
        };
        match created {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            created => created.map(|()| true),
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.renamed {
            drop(fs::remove_file(&self.path));
        }
    }
}

/// Folders inside the root are synced with their files; those that lead to a new root are synced here.
fn create_folders(root: &Path, folder: &Path) -> io::Result<()> {
    let root = std::path::absolute(root)?;
    let new = root
        .ancestors()
        .take_while(|folder| !folder.exists())
        .count();
    fs::create_dir_all(folder)?;
    for parent in root.ancestors().skip(1).take(new) {
        // The right to write to a folder does not bring the right to open it.
        drop(sync::flush(parent));
    }
    Ok(())
}

fn fill(
    mut file: File,
    parts: Vec<Bytes>,
    replaced: Option<SystemTime>,
    content: Content,
) -> io::Result<()> {
    let mut slices: Vec<_> = parts
        .iter()
        .filter(|part| !part.is_empty())
        .map(|part| IoSlice::new(part))
        .collect();
    let mut rest = slices.as_mut_slice();
    while !rest.is_empty() {
        match file.write_vectored(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut rest, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    drop(parts);
    stamp(&file, replaced)?;
    match content {
        Content::Metadata => file.sync_all()?,
        Content::Chunk => sync::start_writeback(&file),
    }
    // NFS reports a full disk only on closing, and dropping a `File` would hide that.
    // SAFETY: `into_raw_fd` gave up the descriptor, so nothing else uses or closes it.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Sets an mtime, and so a version, that the key has not had: the kernel's own stamps move only every few milliseconds.
fn stamp(file: &File, replaced: Option<SystemTime>) -> io::Result<()> {
    let Some(replaced) = replaced else {
        // Only a swap depends on it, and some mounts do not let a time be set.
        drop(file.set_modified(SystemTime::now()));
        return Ok(());
    };
    file.set_modified(SystemTime::now().max(replaced + Duration::from_micros(1)))?;
    // Lustre keeps whole seconds, and FAT even ones.
    if file.metadata()?.modified()? <= replaced {
        file.set_modified(replaced + Duration::from_secs(2))?;
    }
    Ok(())
}

/// Holds the lock until the file is closed or the process dies.
fn lock(path: &Path) -> Result<File> {
    // NFS grants an exclusive lock only on a file that is open for writing.
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path);
    let file = file.map_err(|error| store_error("write", path, &error))?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => {
                return Err(store_error("lock", path, &error).with_help(
                    "mount the file system with locks (Lustre: -o flock), or give --single-writer",
                ));
            }
            Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_PATIENCE => {
                return Err(Error::new(
                    ErrorKind::Retryable,
                    "another writer has held this lock for a minute",
                )
                .about(path.display())
                .with_help("resume or end that process, and run again"));
            }
            Err(TryLockError::WouldBlock) => {
                std::thread::sleep(start.elapsed().min(Duration::from_millis(20)))
            }
        }
    }
}
