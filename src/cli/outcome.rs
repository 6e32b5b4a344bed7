//! A command's result in both of its forms.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Value, json};

use crate::Error;

/// What a command has to say. It may have a report and still have failed.
#[derive(Debug)]
pub struct Outcome {
    /// The report for scripts: an object.
    pub report: Value,
    /// The report for people, in whole lines.
    pub text: String,
    /// Why the command failed.
    pub failure: Option<Error>,
}

impl Outcome {
    pub(super) fn of(report: &(impl Serialize + Display)) -> Self {
        Self {
            report: json!(report),
            text: report.to_string(),
            failure: None,
        }
    }

    pub(super) fn text(text: String) -> Self {
        Self {
            report: json!({"text": text}),
            text,
            failure: None,
        }
    }

    pub(super) fn failing(self, failure: Option<Error>) -> Self {
        Self { failure, ..self }
    }

    /// The report, with the failure under `error`.
    pub fn to_json(&self) -> Value {
        let mut object = self.report.clone();
        if let Some(error) = &self.failure {
            object["error"] = json!(error);
        }
        object
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self {
            report: json!({}),
            text: String::new(),
            failure: Some(error),
        }
    }
}
