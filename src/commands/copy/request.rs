//! What a copy asks of the planner.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;

use super::CopyOptions;
use super::input::{Chosen, Input};
use crate::commit::Ledger;
use crate::dataset::{Dataset, Journal, Layout};
use crate::plan::{Request, Seconds};
use crate::report::Notices;
use crate::{Error, Result};

/// The request to store what `options` choose of `inputs` in the store of `ledger`.
pub async fn of(
    inputs: &[Input],
    ledger: &Ledger,
    options: &CopyOptions,
    notices: &mut Notices,
) -> Result<Request> {
    let found = Dataset::find(&ledger.store, &ledger.cpu).await?;
    let (mut chosen, memory) = (Vec::new(), options.resources.memory()?);
    for input in inputs {
        input.refuse_itself(&ledger.store, found.as_ref()).await?;
        chosen.push((
            input,
            input.choose(&options.selection, memory, notices).await?,
        ));
    }
    chosen.retain(|(_, chosen)| !chosen.steps.is_empty());
    let layouts = chosen
        .iter()
        .map(|(input, _)| &input.dataset().journal.layout);
    let Some(copied) = inherited(layouts) else {
        let all = inputs
            .iter()
            .map(|it| it.dataset().store.location())
            .join(", ");
        return Err(Error::input(format!("found no plane to copy in {all}")).with_help(
            "`fits2zarr inspect` shows what a store holds; check --time-range, --frequency-range and --polarization",
        ));
    };
    for (input, _) in &chosen {
        let (dataset, asked) = (input.dataset(), options.rules.layout.quantize);
        if let Some(q) = dataset
            .journal
            .layout
            .quantize
            .filter(|&q| asked.is_some_and(|it| it != q))
        {
            let reason = format!("planes that are quantised with Q = {q} are not rounded again");
            notices.add(reason, dataset.store.location());
        }
    }

    let mut request = Request {
        rules: options.rules.clone(),
        copied: Some(copied),
        // A part of a store does not follow its rebuild: it may be all that is left of the old one.
        mirror: match inputs {
            [Input::Own(origin)] if options.selection.is_everything() => Some(origin.mark()),
            _ => None,
        },
        ..Request::default()
    };
    let target = found.as_ref().map(|found| &*found.journal);
    let marks = target.and_then(|target| target.mirror).zip(request.mirror);
    let is_mirror = marks.is_some_and(|(had, now)| had.id == now.id);
    request.rules.policy.fill_gaps |= is_mirror;
    if options.repair {
        request.mirror = marks.filter(|(had, now)| had == now).map(|marks| marks.0);
    }
    let is_new = target.is_none_or(Journal::is_vacant) || options.rules.policy.rebuild;
    if let [(_, only)] = &chosen[..]
        && (is_new || is_mirror)
    {
        keep_axes(&mut request, only);
    }
    request.sources = chosen
        .into_iter()
        .flat_map(|(_, chosen)| chosen.steps)
        .collect();
    Ok(request)
}

/// The layout of the store with the largest planes. It quantises only if all the stores do so alike.
fn inherited<'a>(layouts: impl Iterator<Item = &'a Layout> + Clone) -> Option<Layout> {
    let area = |layout: &&Layout| Reverse(layout.grid.shape().iter().product::<usize>());
    let largest = layouts.clone().min_by_key(area)?;
    Some(Layout {
        quantize: layouts
            .clone()
            .map(|it| it.quantize)
            .all_equal_value()
            .ok()
            .flatten(),
        header_width: layouts.map(|it| it.header_width).max()?,
        ..largest.clone()
    })
}

/// Keeps steps and channels from being grouped anew, and empty channels from being dropped.
fn keep_axes(request: &mut Request, chosen: &Chosen) {
    let grouping = &mut request.rules.grouping;
    grouping
        .time_tolerance
        .get_or_insert(Seconds(Duration::ZERO));
    if grouping.frequencies.is_empty() && grouping.frequency_tolerance.is_none() {
        grouping.frequencies.clone_from(&chosen.axes.frequencies);
    }
    request.polarizations.clone_from(&chosen.axes.polarizations);
}
