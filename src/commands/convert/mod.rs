//! `convert` and `plan`: FITS files into a store.

mod dry_run;
mod output;
mod plan_report;
mod saved;
mod task;
mod watch;

use std::time::SystemTime;

use clap::Args;

pub use self::dry_run::{PlanOptions, plan};
use self::output::{name_help, store_location};
pub use self::plan_report::PlanReport;
use self::saved::SavedPlan;
pub use self::task::Task;
use super::gather::{Gathered, Gatherer, InputOptions, skippable};
use super::repair::repair;
use super::writing::{Leftover, Session, Strictness, WriteReport, gracefully, open_target};
use super::{Connection, Resources};
use crate::plan::{Policy, Request, Rules, Seconds};
use crate::report::Notices;
use crate::storage::{File, Finder, Location};
use crate::{Error, Monitor, Result};

/// The options of [`convert`].
#[derive(Args, Clone, Debug, Default)]
pub struct ConvertOptions {
    /// The store's name, if the output is a folder.
    #[arg(long, value_name = "NAME", help = name_help())]
    pub zarr_name: Option<String>,
    /// How files are found and read.
    #[command(flatten)]
    pub input: InputOptions,
    /// Where planes go and how they are stored.
    #[command(flatten)]
    pub rules: Rules,
    /// Verify the store and write what is damaged again, instead of appending
    #[arg(long, help_heading = "Running")]
    pub repair: bool,
    /// Convert one share of an array job: I/N with I from 0, or auto or auto/N to ask the scheduler
    #[arg(long, value_name = "I/N", help_heading = "Running")]
    pub task: Option<Task>,
    /// Keep polling the inputs, and append each step when it is whole
    #[arg(long, help_heading = "Running")]
    pub watch: bool,
    /// Leave an incomplete step until its newest file is this old [default: 60s with --watch, else none]
    #[arg(long, value_name = "SECONDS", help_heading = "Running")]
    pub settle: Option<Seconds>,
    /// Promise that no other run writes to the store, for servers that ignore conditional writes
    #[arg(long, help_heading = "Running")]
    pub single_writer: bool,
    /// How to reach buckets.
    #[command(flatten)]
    pub connection: Connection,
    /// What may be used of the machine.
    #[command(flatten)]
    pub resources: Resources,
}

impl ConvertOptions {
    fn check(&self) -> Result<()> {
        let Policy {
            rebuild, fill_gaps, ..
        } = self.rules.policy;
        if self.repair && (rebuild || fill_gaps || self.watch || self.task.is_some()) {
            return Err(Error::usage(
                "--repair cannot be used with --rebuild, --fill-gaps, --watch or --task",
            ));
        }
        let Some(Task(share)) = self.task else {
            return Ok(());
        };
        let others = [
            ("--rebuild", rebuild),
            ("--watch", self.watch),
            ("--settle", self.settle.is_some()),
            ("--single-writer", self.single_writer && share.count > 1),
        ];
        match others.iter().find(|(_, is_set)| *is_set) {
            Some((flag, _)) => Err(Error::usage(format!(
                "{flag} cannot be used with --task, since the tasks would disagree"
            ))),
            None => Ok(()),
        }
    }

    async fn session(&self, store: &Location, monitor: &Monitor) -> Result<Session> {
        self.check()?;
        let strictness = match self.watch {
            true => Strictness::Watch,
            false => Strictness::of(self.input.skip_bad),
        };
        let store = monitor
            .unless_cancelled(open_target(store, &self.connection, self.single_writer))
            .await?;
        Session::new(store, &self.resources, strictness, self.repair, monitor)
    }

    fn request(&self) -> Request {
        Request {
            rules: self.rules.clone(),
            share: self.task.map(|task| task.0),
            ..Request::default()
        }
    }
}

/// Converts the FITS images in `inputs` into the store at `output`, or appends them to it.
///
/// An `output` that does not end in `.zarr` is a folder for the store.
pub async fn convert(
    inputs: &[Location],
    output: &Location,
    options: &ConvertOptions,
    monitor: &Monitor,
) -> Result<WriteReport> {
    let run = async {
        let location = store_location(output, options.zarr_name.as_deref());
        let session = options.session(&location, monitor).await?;
        let mut gatherer = Gatherer::new(inputs, &options.input, options.connection.source());
        if options.watch {
            return watch::watch(session, gatherer, options, monitor).await;
        }
        let gathered = monitor.unless_cancelled(gatherer.gather()).await?;
        store(session, gathered, &gatherer.finder, options, monitor).await
    };
    gracefully(monitor, Box::pin(run)).await
}

/// Runs the plan that [`plan`] saved at `file`, into `output` if the plan names no store.
pub async fn convert_saved(
    file: &Location,
    output: Option<&Location>,
    options: &ConvertOptions,
    monitor: &Monitor,
) -> Result<WriteReport> {
    let run = async {
        let saved = monitor
            .unless_cancelled(SavedPlan::load(file, &options.connection))
            .await?;
        let output = output.map(|output| store_location(output, options.zarr_name.as_deref()));
        let (location, options) = saved.apply(output, options)?;
        let session = options.session(&location, monitor).await?;
        let finder = Finder::new(options.connection.source());
        let gathered = saved.restore(&finder).await?;
        store(session, gathered, &finder, &options, monitor).await
    };
    gracefully(monitor, Box::pin(run)).await
}

async fn store(
    mut session: Session,
    gathered: Gathered,
    finder: &Finder,
    options: &ConvertOptions,
    monitor: &Monitor,
) -> Result<WriteReport> {
    let leftover = if options.repair {
        session.notify(unused_in_repair(&gathered));
        let request = Request::new(options.rules.clone(), gathered.sources);
        repair(&mut session, request, options.resources.memory()?, monitor).await?;
        Leftover::default()
    } else {
        append(&mut session, gathered, options).await?
    };
    session.finish(leftover, options.task.is_some(), finder.requests())
}

/// A repair fails on no input: a file that is wanted and cannot be had shows in the damage that is left.
fn unused_in_repair(gathered: &Gathered) -> Notices {
    let mut notices = gathered.notices.clone();
    let bad = gathered.bad.iter().map(|(_, error)| error);
    for problem in gathered.problems.iter().chain(bad) {
        notices.add("of no use for the repair", problem.message());
    }
    notices
}

async fn append(
    session: &mut Session,
    gathered: Gathered,
    options: &ConvertOptions,
) -> Result<Leftover> {
    let Gathered {
        sources,
        bad,
        mut notices,
        mut problems,
    } = gathered;
    let now = SystemTime::now();
    let is_young = |file: &File| {
        let age = now.duration_since(file.modified()).unwrap_or_default();
        options.settle.is_some_and(|settle| age < settle.0)
    };
    let (arriving, bad): (Vec<_>, Vec<_>) = bad.into_iter().partition(|(file, _)| is_young(file));
    for (file, _) in &arriving {
        notices.add(
            "left for the next run, since they may still be being written",
            file,
        );
    }
    session.notify(notices);
    let bad = bad.into_iter().map(|(_, error)| skippable(error));
    problems.extend(session.triage(bad.collect()));
    if sources.is_empty() && problems.is_empty() && !arriving.is_empty() {
        return Ok(Leftover::default());
    }

    let mut request = options.request();
    for source in sources {
        request.add(is_young(&source.file), source);
    }
    session.store(&mut request, problems).await
}
