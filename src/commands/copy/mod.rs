//! `copy`: stores into a store.

mod input;
mod request;

use std::ops::Add;

use clap::Args;

use self::input::Input;
use super::repair::repair;
use super::writing::{Leftover, Session, Strictness, WriteReport, gracefully, open_target};
use super::{Connection, Resources, Selection};
use crate::plan::Rules;
use crate::report::Notices;
use crate::storage::{Location, Requests, Store};
use crate::{Error, ErrorKind, Monitor, Result};

/// The options of [`copy`].
#[derive(Args, Clone, Debug, Default)]
pub struct CopyOptions {
    /// The planes to copy.
    #[command(flatten)]
    pub selection: Selection,
    /// Where planes go and how they are stored. A new store's layout is the source's unless it is set.
    #[command(flatten)]
    pub rules: Rules,
    /// Verify the target and write what is damaged again, instead of appending
    #[arg(long, help_heading = "Running")]
    pub repair: bool,
    /// Promise that no other run writes to the target, for servers that ignore conditional writes
    #[arg(long, help_heading = "Running")]
    pub single_writer: bool,
    /// How to reach buckets.
    #[command(flatten)]
    pub connection: Connection,
    /// What may be used of the machine.
    #[command(flatten)]
    pub resources: Resources,
}

/// Copies the planes of the stores `sources` into the store `target`, or appends them to it.
pub async fn copy(
    sources: &[Location],
    target: &Location,
    options: &CopyOptions,
    monitor: &Monitor,
) -> Result<WriteReport> {
    if options.repair && (options.rules.policy.rebuild || options.rules.policy.fill_gaps) {
        return Err(Error::usage(
            "--repair cannot be used with --rebuild or --fill-gaps",
        ));
    }
    let run = async {
        let target = open_target(target, &options.connection, options.single_writer);
        let target = monitor.unless_cancelled(target).await?;
        let (resources, access) = (&options.resources, options.connection.source());
        let mut session =
            Session::new(target, resources, Strictness::Any, options.repair, monitor)?;
        let mut inputs = Vec::new();
        for location in sources {
            let cpu = &session.writer.intake.cpu;
            let open = async { Input::open(&Store::open(location, &access).await?, cpu).await };
            inputs.push(monitor.unless_cancelled(open).await?);
        }
        let leftover = match store(&mut session, &inputs, options, monitor).await {
            Ok(leftover) => leftover,
            Err(error) => return Err(explain(error, &inputs).await),
        };
        let requests = inputs.iter().map(|it| it.dataset().store.requests());
        session.finish(
            leftover,
            false,
            requests.fold(Requests::default(), Add::add),
        )
    };
    gracefully(monitor, Box::pin(run)).await
}

async fn store(
    session: &mut Session,
    inputs: &[Input],
    options: &CopyOptions,
    monitor: &Monitor,
) -> Result<Leftover> {
    let mut notices = Notices::default();
    let request = request::of(inputs, &session.writer.ledger, options, &mut notices);
    let mut request = monitor.unless_cancelled(request).await?;
    session.notify(notices);
    if !options.repair {
        return session.store(&mut request, Vec::new()).await;
    }
    repair(session, request, options.resources.memory()?, monitor).await?;
    Ok(Leftover::default())
}

/// A source that another run is changing looks damaged.
async fn explain(error: Error, inputs: &[Input]) -> Error {
    for input in inputs {
        if let (ErrorKind::Damaged, Input::Own(origin)) = (error.kind(), input)
            && let Some(disturbance) = origin.disturbance().await
        {
            return disturbance;
        }
    }
    error
}
