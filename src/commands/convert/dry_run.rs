//! `plan`: what `convert` would do.

use std::collections::HashSet;
use std::sync::Arc;

use clap::Args;
use itertools::Itertools;
use object_store::memory::InMemory;

use super::PlanReport;
use super::output::{name_help, store_location};
use super::saved::SavedPlan;
use crate::commands::gather::{Gatherer, InputOptions, skippable};
use crate::commands::writing::{Session, Strictness, nothing_readable};
use crate::commands::{Connection, Resources};
use crate::plan::{Request, Rules};
use crate::source::{FitsSource, source_key};
use crate::storage::{Location, Store};
use crate::{Monitor, Result};

/// The options of [`plan`].
#[derive(Args, Clone, Debug, Default)]
pub struct PlanOptions {
    /// Write the inputs and options to this file or object, for `convert --plan`
    #[arg(long, value_name = "FILE")]
    pub save: Option<Location>,
    /// The store's name, if the output is a folder.
    #[arg(long, value_name = "NAME", help = name_help())]
    pub zarr_name: Option<String>,
    /// How files are found and read.
    #[command(flatten)]
    pub input: InputOptions,
    /// Where planes go and how they are stored.
    #[command(flatten)]
    pub rules: Rules,
    /// How to reach buckets.
    #[command(flatten)]
    pub connection: Connection,
    /// What `convert` would be allowed to use of the machine.
    #[command(flatten)]
    pub resources: Resources,
}

/// Works out what `convert` would do with `inputs`, and writes nothing to the store.
pub async fn plan(
    inputs: &[Location],
    output: Option<&Location>,
    options: &PlanOptions,
    monitor: &Monitor,
) -> Result<PlanReport> {
    let PlanOptions {
        input,
        rules,
        connection,
        ..
    } = options;
    let run = async {
        let location = output.map(|output| store_location(output, options.zarr_name.as_deref()));
        let nowhere = Location::in_store(Arc::new(InMemory::new()), "");
        let store =
            Store::open(location.as_ref().unwrap_or(&nowhere), &connection.target()).await?;
        let strictness = Strictness::of(input.skip_bad);
        let mut session = Session::new(store, &options.resources, strictness, false, monitor)?;
        let mut gatherer = Gatherer::new(inputs, input, connection.source());
        let gathered = gatherer.gather().await?;

        let mut report = PlanReport {
            store: location.as_ref().map(Location::to_string),
            problems: gathered.problems,
            notices: gathered.notices,
            ..PlanReport::default()
        };
        let bad = gathered.bad.into_iter().map(|(_, error)| skippable(error));
        let fatal = strictness.triage(bad.collect(), &mut report.notices);
        report.problems.extend(fatal);
        let mut sources = gathered.sources;
        rehearse(&mut session, rules, &mut sources, &mut report).await?;
        report.files = sources.len();

        if let Some(file) = &options.save
            && report.problems.is_empty()
        {
            let saved = SavedPlan::new(&sources, location.as_ref(), rules, connection)?;
            saved.save(file, connection).await?;
        }
        Ok(report)
    };
    monitor.unless_cancelled(Box::pin(run)).await
}

/// Adds to `report` the plan for `sources`, and all that would stop it. Those that would be skipped leave `sources`.
async fn rehearse(
    session: &mut Session,
    rules: &Rules,
    sources: &mut Vec<FitsSource>,
    report: &mut PlanReport,
) -> Result<()> {
    let (strictness, problems) = (session.strictness, &mut report.problems);
    let (plan, refused) = loop {
        if sources.is_empty() && problems.is_empty() {
            problems.push(nothing_readable());
        }
        let request = Request::new(rules.clone(), sources.iter().cloned());
        let mut plan = match session.plan(&request).await {
            Ok(plan) => plan,
            Err(_) if sources.is_empty() => return Ok(()),
            Err(error) if error.will_fail_again() => {
                problems.push(error);
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let found = session.disagreements(&mut plan, &request).await?;
        let (skipped, refused): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|(_, error)| strictness.skips(error));
        if skipped.is_empty() {
            break (plan, refused);
        }
        let bad: HashSet<_> = skipped.iter().map(|(it, _)| source_key(it)).collect();
        let mut keys = request.sources.iter().map(source_key);
        sources.retain(|_| keys.next().is_some_and(|key| !bad.contains(&key)));
        let errors = skipped.into_iter().map(|(_, error)| error);
        strictness.triage(errors.collect(), &mut report.notices);
    };
    problems.extend(refused.into_iter().map(|(_, error)| error).dedup());
    let (intake, layout) = (&session.writer.intake, &plan.basis.start.layout);
    problems.extend(intake.check(layout, &plan.appends).err());
    report.add(plan);
    Ok(())
}
