//! What `export` did.

use std::fmt;

use bytesize::ByteSize;
use serde::Serialize;

use crate::Error;
use crate::commands::PlaneName;
use crate::dataset::Dataset;
use crate::report::{Notices, Printable, count};

/// The files, and the planes that could not become one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ExportReport {
    /// Where the files are.
    pub folder: String,
    /// The files written by this run.
    pub files_written: usize,
    /// The files that were there already, with the same content.
    pub files_skipped: usize,
    /// The size of the files written.
    pub bytes_written: u64,
    /// Every file of both kinds, in the order of the store.
    pub files: Vec<ExportedFile>,
    /// What else there is to know.
    pub notices: Notices,
    #[serde(skip)]
    pub(super) problems: Vec<Error>,
}

/// One plane, as a file.
#[derive(Clone, Debug, Serialize)]
pub struct ExportedFile {
    /// Its name in the folder.
    pub name: String,
    /// The plane that it holds.
    #[serde(flatten)]
    pub plane: PlaneName,
}

impl ExportReport {
    /// The error that the command ends with, if a plane could not be written.
    pub fn failure(&self) -> Option<Error> {
        Error::any_of(self.problems.clone()).err()
    }

    pub(super) fn damaged(&mut self, plane: &PlaneName, error: Error) {
        self.problems
            .push(error.about(plane).with_help(Dataset::MEND));
    }
}

impl fmt::Display for ExportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (files, size) = (
            count(self.files_written, "file"),
            ByteSize(self.bytes_written),
        );
        write!(f, "{}", self.notices)?;
        write!(f, "{}: wrote {files} ({size})", Printable(&self.folder))?;
        match self.files_skipped {
            0 => writeln!(f),
            skipped => writeln!(f, ", and found {skipped} there already"),
        }
    }
}
