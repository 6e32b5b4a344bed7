//! Runs a command on threads of its own, while the calling thread listens to Python.

use std::ffi::OsString;
use std::panic::resume_unwind;
use std::time::Duration;

use clap::FromArgMatches;
use pyo3::prelude::*;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::logs;
use crate::cli::{Cli, Command, Outcome};
use crate::{Error, Monitor, Progress, Result};

/// How often signals are checked and news is passed on.
const INTERVAL: Duration = Duration::from_millis(100);
/// A read that hangs on a dead file server must not hold up the return for longer.
const SHUTDOWN: Duration = Duration::from_secs(1);

/// Runs a command line, and returns the report as JSON, and the report and any failure as text.
///
/// The switches in `off` ignore their variables. `observe` gets the new log lines and the progress.
/// What it or a signal handler raises cancels the command, and is raised once that has stopped.
#[pyfunction]
pub(super) fn run(
    arguments: Vec<OsString>,
    off: Vec<String>,
    observe: &Bound<'_, PyAny>,
) -> PyResult<(String, String, Option<String>)> {
    let outcome = match parse(arguments, &off) {
        Ok(command) => supervise(command, observe)?,
        Err(error) => error.into(),
    };
    let failure = outcome.failure.as_ref().map(Error::to_string);
    let mut report = outcome.report;
    if let Some(error) = &outcome.failure {
        report["error"] = describe(error);
    }
    Ok((report.to_string(), outcome.text, failure))
}

/// The error as `--json` prints it, and what else decides the class of its exception.
fn describe(error: &Error) -> Value {
    let mut object = json!(error);
    object["no_images"] = error.is_no_images().into();
    object["problems"] = error.problems().iter().map(describe).collect();
    object
}

fn parse(arguments: Vec<OsString>, off: &[String]) -> Result<Command> {
    let settle = |arg: clap::Arg| match off.iter().any(|name| arg.get_long() == Some(name)) {
        true => arg.env(None),
        false => arg,
    };
    Cli::definition()
        .mut_subcommands(|command| command.mut_args(settle))
        .try_get_matches_from(arguments)
        .and_then(|matches| Cli::from_arg_matches(&matches))
        .map(|cli| cli.command)
        .map_err(|error| {
            // The later paragraphs are about using a shell.
            let text = error.to_string();
            let first = text.split("\n\n").next().unwrap_or_default();
            let lines = first.trim_start_matches("error: ").lines().map(str::trim);
            Error::usage(lines.collect::<Vec<_>>().join(" "))
        })
}

fn supervise(command: Command, observe: &Bound<'_, PyAny>) -> PyResult<Outcome> {
    let py = observe.py();
    let (dispatch, lines) = logs::queue();
    // A runtime that outlived the call would have no threads in a forked child.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .on_thread_start(move || std::mem::forget(tracing::dispatcher::set_default(&dispatch)))
        .build()?;
    let monitor = Monitor::default();
    let watched = monitor.clone();
    let mut task = runtime.spawn(async move { command.run(&watched).await });
    let mut wait = || {
        py.detach(|| runtime.block_on(async { timeout(INTERVAL, &mut task).await }))
            .ok()
    };

    let result = loop {
        let ended = wait();
        let Progress { done, total } = monitor.progress();
        let heard = py
            .check_signals()
            .and_then(|()| observe.call1((Vec::from_iter(lines.try_iter()), done, total)));
        match (heard, ended) {
            (Ok(_), None) => {}
            (Ok(_), Some(ended)) => break Ok(ended),
            (Err(raised), ended) => {
                monitor.cancel();
                // A second Ctrl-C does not wait for what is complete to be published.
                while ended.is_none() && wait().is_none() && py.check_signals().is_ok() {}
                break Err(raised);
            }
        }
    };
    py.detach(|| runtime.shutdown_timeout(SHUTDOWN));
    let outcome = result?.unwrap_or_else(|error| resume_unwind(error.into_panic()));
    Ok(outcome.unwrap_or_else(Outcome::from))
}
