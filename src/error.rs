//! The one error type, grouped by what the caller should do about it.

use std::fmt::{self, Display};

use itertools::Itertools;
use serde::Serialize;

use crate::report::Printable;

/// How many of an error's problems a terminal gets.
const PROBLEMS_SHOWN: usize = 20;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// Change the arguments.
    Usage,
    /// Mend or leave out an input file.
    Input,
    /// The request disagrees with what the store holds, or with another writer.
    Conflict,
    /// Mend the location, the credentials or the disk.
    Storage,
    /// The store is damaged.
    Damaged,
    /// Run again: the network failed, or another writer is in the way.
    Retryable,
    /// Run again: a signal or the caller stopped the run.
    Interrupted,
}

impl ErrorKind {
    /// The command's exit status: 2 wrong usage, 75 worth retrying, 1 will fail again.
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Usage => 2,
            Self::Retryable | Self::Interrupted => 75,
            Self::Input | Self::Conflict | Self::Storage | Self::Damaged => 1,
        }
    }
}

/// What went wrong, and the remedy where there is one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    problems: Vec<Error>,
    #[serde(skip)]
    cause: Option<Cause>,
}

/// What this crate must know of an error besides its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Stale,
    NoImages,
}

impl Error {
    /// An error of `kind`. The message starts in lower case and names the thing at fault.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            help: None,
            problems: Vec::new(),
            cause: None,
        }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn damaged(message: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    /// The store changed under a plan, which must be made again.
    pub(crate) fn stale(message: impl Display) -> Self {
        Self {
            cause: Some(Cause::Stale),
            ..Self::new(ErrorKind::Retryable, message)
        }
    }

    /// Stale, where nothing more is known than that the journal has moved on.
    pub(crate) fn store_changed() -> Self {
        Self::stale("another run changed the store")
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.cause == Some(Cause::Stale)
    }

    /// The inputs hold no FITS image, which Python raises as a `FileNotFoundError`.
    pub(crate) fn no_images(message: impl Display) -> Self {
        Self {
            cause: Some(Cause::NoImages),
            ..Self::input(message)
        }
    }

    #[cfg(feature = "python")]
    pub(crate) fn is_no_images(&self) -> bool {
        self.cause == Some(Cause::NoImages)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
            .with_help("run the same command again to finish")
    }

    /// Whether the arguments are right, and yet a second run would end the same way.
    pub(crate) fn will_fail_again(&self) -> bool {
        self.kind.exit_status() == 1
    }

    /// Fails if there are `problems`: with the only one, or with all of them under their count.
    pub(crate) fn any_of(mut problems: Vec<Self>) -> Result<()> {
        match problems.len() {
            0 => Ok(()),
            1 => Err(problems.remove(0)),
            count => {
                // One that will fail again makes a retry pointless.
                let kinds = problems.iter().map(Self::kind);
                let kind = kinds.min_by_key(|kind| kind.exit_status());
                let summary = format!("found {count} problems");
                Err(Self::new(kind.unwrap_or(ErrorKind::Input), summary).with_problems(problems))
            }
        }
    }

    /// Sets the faults that this error sums up.
    #[must_use]
    pub fn with_problems(mut self, problems: Vec<Self>) -> Self {
        self.problems = problems;
        self
    }

    /// Sets the remedy.
    #[must_use]
    pub fn with_help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// Puts the name of the file or object at fault before the message.
    #[must_use]
    pub fn about(mut self, subject: impl Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// What the caller should do.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The remedy.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The faults that this error sums up, if it stands for several.
    pub fn problems(&self) -> &[Self] {
        &self.problems
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Printable(&self.message))?;
        let shown = &self.problems[..self.problems.len().min(PROBLEMS_SHOWN)];
        for problem in shown {
            write!(f, "\n  - {}", Printable(&problem.message))?;
        }
        if let more @ 1.. = self.problems.len() - shown.len() {
            write!(f, "\n  ... and {more} more, which --json lists")?;
        }
        let helps = self.problems.iter().chain([self]).filter_map(Self::help);
        let mut helps = helps.unique().take(PROBLEMS_SHOWN);
        helps.try_for_each(|help| write!(f, "\n  help: {}", Printable(help)))
    }
}

impl std::error::Error for Error {}
