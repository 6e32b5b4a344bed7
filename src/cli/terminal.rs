//! Logs and progress, on standard error.

use std::convert::Infallible;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::time::Instant;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::{Error, Monitor, Progress};

const BAR: &str =
    "{wide_bar} {binary_bytes}/{binary_total_bytes} {binary_bytes_per_sec}, {eta} left";
const BAR_INTERVAL: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogLevel {
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
    Trace,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Output")]
pub(super) struct Terminal {
    /// Print the report as one JSON object
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    /// How much to log
    #[arg(
        long,
        global = true,
        display_order = 900,
        value_name = "LEVEL",
        default_value = "info",
        ignore_case = true
    )]
    log_level: LogLevel,
    /// The form of log lines
    #[arg(
        long,
        global = true,
        display_order = 900,
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
}

/// Standard error, with the progress bar out of the way.
struct Log(ProgressBar);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Terminal {
    /// Starts logging. The future shows progress until it is dropped.
    pub fn start(&self, monitor: &Monitor) -> impl Future<Output = Infallible> {
        let style = ProgressStyle::with_template(BAR).expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style);
        self.start_logging(bar.clone());
        let draws = io::stderr().is_terminal() && self.log_format == LogFormat::Text;
        show_progress(bar, monitor, draws)
    }

    fn start_logging(&self, bar: ProgressBar) {
        let level = match self.log_level {
            LogLevel::Error => LevelFilter::ERROR,
            LogLevel::Warn => LevelFilter::WARN,
            LogLevel::Info => LevelFilter::INFO,
            LogLevel::Debug => LevelFilter::DEBUG,
            LogLevel::Trace => LevelFilter::TRACE,
        };
        let layer = tracing_subscriber::fmt::layer()
            .with_target(false)
            .log_internal_errors(false)
            .with_writer(move || Log(bar.clone()));
        let layer = match self.log_format {
            LogFormat::Text => layer.boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        // Libraries log signed requests and credentials at their verbose levels.
        let ours = Targets::new().with_target("fits2zarr", level);
        tracing_subscriber::registry().with(layer).with(ours).init();
    }

    pub fn show_error(&self, error: &Error) {
        match self.log_format {
            LogFormat::Text => drop(writeln!(io::stderr(), "error: {error}")),
            LogFormat::Json => tracing::error!(kind = ?error.kind(), "{error}"),
        }
    }
}

async fn show_progress(bar: ProgressBar, monitor: &Monitor, draws: bool) -> Infallible {
    struct Clear(ProgressBar);
    impl Drop for Clear {
        fn drop(&mut self) {
            self.0.finish_and_clear();
        }
    }
    let Clear(bar) = &Clear(bar);
    let mut logged = Instant::now();
    loop {
        tokio::time::sleep(BAR_INTERVAL).await;
        let Progress { done, total } = monitor.progress();
        bar.set_length(total);
        bar.set_position(done);
        if done >= total {
            continue;
        }
        if draws && bar.is_hidden() {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        } else if !draws && logged.elapsed() >= LOG_INTERVAL {
            logged = Instant::now();
            let [done, total, rate] = [done, total, bar.per_sec() as u64].map(ByteSize);
            tracing::info!(
                "{done} of {total}, {rate}/s, {} left",
                HumanDuration(bar.eta())
            );
        }
    }
}
