//! The one error type, grouped by what the caller should do about it.

use std::fmt::{self, Display};

use serde::Serialize;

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
}

impl Error {
    /// An error of `kind`. The message starts in lower case and names the thing at fault.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            help: None,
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
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.help {
            Some(help) => write!(f, "\n  help: {help}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
