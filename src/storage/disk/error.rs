//! File system errors, with their remedies.

use std::io::{self, ErrorKind as Io};
use std::path::Path;

use crate::{Error, ErrorKind};

/// As in a bucket, a folder is no object.
pub(super) fn absent_is_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), Io::NotFound | Io::IsADirectory) => Ok(None),
        result => result.map(Some),
    }
}

pub(super) fn store_error(action: &str, path: &Path, cause: &io::Error) -> Error {
    explain(ErrorKind::Storage, action, path, cause)
}

pub fn input_error(path: &Path, cause: &io::Error) -> Error {
    let kind = match cause.kind() {
        Io::NotFound | Io::NotADirectory | Io::PermissionDenied => ErrorKind::Input,
        // A failing disk or a lack of file handles is no fault of the file's.
        _ if cause.raw_os_error() != Some(libc::ELOOP) => ErrorKind::Storage,
        _ => ErrorKind::Input,
    };
    explain(kind, "read", path, cause)
}

fn explain(kind: ErrorKind, action: &str, path: &Path, cause: &io::Error) -> Error {
    let error = Error::new(kind, format!("cannot {action} {}: {cause}", path.display()));
    error.with_help(match cause.kind() {
        Io::StorageFull => "the disk is full: free some space and run again, or write elsewhere",
        Io::QuotaExceeded => "free some space or raise the quota, and run again",
        Io::FileTooLarge => "raise the limit on file size (ulimit -f), or choose smaller chunks",
        Io::PermissionDenied => "check the permissions of that path and of the folders above it",
        Io::ReadOnlyFilesystem => "choose a location on a file system that can be written",
        Io::NotADirectory | Io::AlreadyExists => {
            "part of that path is a file, where a folder is needed"
        }
        Io::NotFound => "check the path, and any link in it",
        _ if cause.raw_os_error() == Some(libc::EMFILE) => {
            "raise the limit on open files (ulimit -n)"
        }
        _ => "check the path and its file system, and run again",
    })
}
