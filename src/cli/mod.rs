//! Arguments in, reports out.

mod command;
mod locations;
mod outcome;
mod terminal;
mod variables;

use std::ffi::OsString;
use std::io::Write;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::signal::unix::{SignalKind, signal};

pub use self::command::Command;
pub use self::outcome::Outcome;
use self::terminal::Terminal;
use crate::{Error, ErrorKind, Monitor, Result};

/// Streams radio-astronomy FITS images from S3, HTTP or disk into one growing Zarr store
#[derive(Debug, Parser)]
#[command(name = "fits2zarr", version, max_term_width = 110)]
#[command(after_help = "Exit status: 0 done, 1 will fail again, 2 wrong usage, 75 worth retrying.")]
pub struct Cli {
    /// What to do.
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    terminal: Terminal,
}

impl Cli {
    /// The command line, with a `FITS2ZARR_*` variable for every option.
    pub fn definition() -> clap::Command {
        Self::command()
            .mut_args(variables::attach)
            .mut_subcommands(|command| command.mut_args(variables::attach))
    }

    /// Parses `arguments`, of which the first is the program's name.
    pub fn from_arguments(
        arguments: impl IntoIterator<Item = OsString>,
    ) -> Result<Self, clap::Error> {
        let mut definition = Self::definition();
        let matches = definition
            .try_get_matches_from_mut(arguments)
            .map_err(without_urls);
        Self::from_arg_matches(&matches.map_err(|error| variables::explain(error, &definition))?)
    }
}

/// clap repeats what it cannot parse, and a URL may hold a password or a signature.
fn without_urls(mut error: clap::Error) -> clap::Error {
    for kind in [
        ContextKind::InvalidValue,
        ContextKind::InvalidArg,
        ContextKind::InvalidSubcommand,
    ] {
        let text = error.get(kind).map(ToString::to_string).unwrap_or_default();
        if let Some((scheme, _)) = text.split_once(":/") {
            error.insert(kind, ContextValue::String(format!("{scheme}://...")));
        }
    }
    error
}

/// Runs the program and returns its exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let Cli { command, terminal } =
        Cli::from_arguments(arguments).unwrap_or_else(|error| error.exit());
    let run = || {
        let runtime = tokio::runtime::Runtime::new().map_err(cannot_start)?;
        let outcome = runtime.block_on(supervise(command, &terminal));
        // A read that hangs on a dead file server must not hold up the exit.
        runtime.shutdown_background();
        outcome
    };
    let outcome = run().unwrap_or_else(Outcome::from);
    let text = match terminal.json {
        true => format!("{}\n", outcome.to_json()),
        false => outcome.text,
    };
    // A closed pipe is no reason to fail work that is done.
    drop(std::io::stdout().write_all(text.as_bytes()));
    outcome.failure.map_or(0, |error| {
        terminal.show_error(&error);
        error.kind().exit_status()
    })
}

/// Runs `command`, shows its progress, and passes it SIGTERM and Ctrl-C.
async fn supervise(command: Command, terminal: &Terminal) -> Result<Outcome> {
    let monitor = Monitor::default();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, monitor) = (signal(kind).map_err(cannot_start)?, monitor.clone());
        tokio::spawn(async move {
            signal.recv().await;
            monitor.cancel();
        });
    }
    let progress = terminal.start(&monitor);
    tokio::select! {
        outcome = command.run(&monitor) => outcome,
        never = progress => match never {},
    }
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Retryable, format!("cannot start: {error}"))
}
