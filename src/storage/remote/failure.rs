//! Why an attempt failed, sorted by what to do next.

use std::error::Error as StdError;
use std::fmt;

use itertools::Itertools;

use crate::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub enum Failure {
    /// There is no such object.
    Missing,
    /// A condition did not hold.
    Unmet,
    /// The range starts beyond the object's end.
    PastEnd,
    /// Worth trying again.
    Passing(String),
    /// The upload does not match its checksum.
    Mangled(String),
    /// Worth trying again, with fewer requests at once.
    Overloaded(String),
    /// No connection was made.
    Unreachable(String),
    /// An error of `object_store`'s that says nothing of its cause.
    Unknown(String),
    /// The server does not accept the credentials.
    Denied(Error),
    /// Probably final, but worth a few quick tries.
    Doubtful(Error),
    Final(Error),
}

pub(super) fn storage_error(message: impl fmt::Display, help: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Storage, message).with_help(help)
}

pub(super) fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Another party's words, made fit to show: short, on one line, and with no query string.
pub(super) fn quote(text: &str) -> String {
    let mut words = text
        .split_whitespace()
        .map(|word| word.split('?').next().unwrap_or(word));
    words
        .join(" ")
        .chars()
        .filter(|c| !c.is_control())
        .take(400)
        .collect()
}

impl Failure {
    /// The error to report if there is to be no other attempt.
    pub fn into_error(self) -> Error {
        match self {
            Self::Denied(error) | Self::Doubtful(error) | Self::Final(error) => error,
            Self::Missing | Self::Unmet | Self::PastEnd => {
                storage_error(&self, "check the bucket's name, and that the endpoint is an S3 server")
            }
            Self::Unreachable(_) => Error::new(ErrorKind::Retryable, &self)
                .with_help("check the address (for a bucket, --endpoint-url or the profile's endpoint_url) and the network"),
            Self::Passing(_) | Self::Mangled(_) | Self::Overloaded(_) | Self::Unknown(_) => Error::new(ErrorKind::Retryable, &self)
                .with_help("run the same command again when the server is back; finished work is kept"),
        }
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error as E;
        // Our own transport and credentials have sorted it already.
        if let Some(failure) = causes(&error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return failure.clone();
        }
        let text = quote(&error.to_string());
        match error {
            E::NotFound { .. } => Self::Missing,
            E::AlreadyExists { .. } | E::Precondition { .. } | E::NotModified { .. } => Self::Unmet,
            E::PermissionDenied { .. } | E::Unauthenticated { .. } => Self::Denied(storage_error(
                text,
                "check the credentials and what they allow",
            )),
            E::NotImplemented { .. } | E::NotSupported { .. } => Self::Final(storage_error(
                text,
                "for a store without conditional writes, give --single-writer",
            )),
            E::InvalidPath { .. } => Self::Final(storage_error(
                text,
                "a key cannot have control characters, or a segment that is empty, `.` or `..`",
            )),
            _ => Self::Unknown(text),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "the server answered 404 Not Found",
            Self::Unmet => "the server answered 412 Precondition Failed",
            Self::PastEnd => "the server answered 416 Range Not Satisfiable",
            Self::Passing(why)
            | Self::Mangled(why)
            | Self::Overloaded(why)
            | Self::Unreachable(why)
            | Self::Unknown(why) => why,
            Self::Denied(error) | Self::Doubtful(error) | Self::Final(error) => error.message(),
        })
    }
}

impl StdError for Failure {}
