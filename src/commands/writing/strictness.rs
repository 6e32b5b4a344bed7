//! What a run does about a bad input.

use crate::report::Notices;
use crate::{Error, ErrorKind};

/// Which faults in the inputs stop a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    Any,
    /// Files that cannot be read are reported and left out.
    SkipBad,
    /// All are logged, and the run goes on.
    Watch,
}

impl Strictness {
    /// Of a run that has an end.
    pub fn of(skip_bad: bool) -> Self {
        if skip_bad { Self::SkipBad } else { Self::Any }
    }

    /// Returns those of `bad` that must stop the run, and adds the others to `notices`.
    pub fn triage(self, bad: Vec<Error>, notices: &mut Notices) -> Vec<Error> {
        if self == Self::Any {
            return bad;
        }
        for error in bad {
            notices.add("skipped as bad", error.message());
        }
        Vec::new()
    }

    /// Whether the run goes on without a source that has `error`.
    pub fn skips(self, error: &Error) -> bool {
        match self {
            Self::Any => false,
            Self::SkipBad => error.kind() == ErrorKind::Input,
            Self::Watch => matches!(error.kind(), ErrorKind::Input | ErrorKind::Conflict),
        }
    }
}

/// Skipping has left no file.
pub fn nothing_readable() -> Error {
    Error::input("none of the files can be read")
}
