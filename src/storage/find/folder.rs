//! Finds files on a file system.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::pattern::{Glob, Pattern};
use super::{Findings, Found, FoundBy};
use crate::storage::File;
use crate::storage::blocking::Blocking;
use crate::storage::disk::{input_error, input_stat};
use crate::storage::file::Reader;
use crate::storage::requests::Meter;
use crate::{Error, Result};

/// A path that exists is taken literally, whatever characters it has.
pub(super) fn find(
    path: &Path,
    prune: fn(&str) -> bool,
    blocking: &Blocking,
    meter: &Meter,
) -> Result<Findings> {
    let found = |path: PathBuf, metadata: &Metadata, by| Found {
        file: File::new(
            path.into(),
            input_stat(metadata),
            Reader::Disk(blocking.clone()),
            meter.clone(),
        ),
        by,
        inode: Some((metadata.dev(), metadata.ino())),
    };
    let (base, pattern) = match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => (path, Pattern::default()),
        Ok(metadata) if metadata.is_file() => {
            return Ok(Findings {
                files: vec![found(path.into(), &metadata, FoundBy::Name)],
                problems: Vec::new(),
            });
        }
        Ok(_) => {
            return Err(
                Error::input("is a pipe or a device, which cannot be read by range")
                    .about(path.display())
                    .with_help("save it to a file first"),
            );
        }
        Err(error) => match Glob::parse(path.to_str().unwrap_or_default())? {
            Some(glob) if glob.base.is_empty() => (Path::new("."), glob.pattern),
            Some(glob) => (Path::new(glob.base), glob.pattern),
            None => return Err(input_error(path, &error)),
        },
    };
    meter.count(|requests| requests.lists += 1);

    let below = |path: &Path| {
        path.strip_prefix(base)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    let walk = WalkDir::new(base)
        .min_depth(1)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| {
            !entry.file_type().is_dir()
                || !prune(&entry.file_name().to_string_lossy())
                    && pattern.enters(&below(entry.path()))
        });
    let mut findings = Findings::default();
    for entry in walk {
        let file = entry.and_then(|entry| {
            let by = entry
                .file_type()
                .is_file()
                .then(|| pattern.takes(&below(entry.path())))
                .flatten();
            let Some(by) = by else { return Ok(None) };
            let metadata = entry.metadata()?;
            Ok(Some(found(entry.into_path(), &metadata, by)))
        });
        match file {
            Ok(file) => findings.files.extend(file),
            Err(error) => {
                let path = error.path().unwrap_or(base);
                // An error with no cause is a loop of links, whose files are reached anyway. A path
                // that is gone was renamed during the walk, as files that are arriving are.
                let wanted = path == base || pattern.enters(&below(path)) && !is_gone(path);
                let cause = error.io_error().filter(|_| wanted);
                findings
                    .problems
                    .extend(cause.map(|cause| input_error(path, cause)));
            }
        }
    }
    Ok(findings)
}

fn is_gone(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}
