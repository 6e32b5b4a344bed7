//! Tells the inputs from the output in a list of locations.

use clap::Args;

use crate::commands::{self, ConvertOptions, PlanOptions, PlanReport, WriteReport};
use crate::storage::Location;
use crate::{Error, Monitor, Result, fits};

/// The arguments of `convert`.
#[derive(Args, Debug)]
#[command(
    override_usage = "fits2zarr convert [OPTIONS] INPUT... OUTPUT\n       fits2zarr convert [OPTIONS] --plan FILE"
)]
pub struct ConvertArguments {
    /// Folders, prefixes, files, globs or URLs, and last the store (*.zarr) or a folder to put it in
    #[arg(value_name = "INPUT... OUTPUT", required_unless_present = "plan")]
    locations: Vec<Location>,
    /// Run a plan that `fits2zarr plan --save` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = ["watch", "settle", "from_list"])]
    plan: Option<Location>,
    #[command(flatten)]
    options: ConvertOptions,
}

/// The arguments of `plan`.
#[derive(Args, Debug)]
#[command(override_usage = "fits2zarr plan [OPTIONS] INPUT... [OUTPUT]")]
pub struct PlanArguments {
    /// As for convert; the last of several is the output, unless it is a FITS file or a glob
    #[arg(
        value_name = "INPUT... [OUTPUT]",
        required_unless_present = "from_list"
    )]
    locations: Vec<Location>,
    /// Take the last location as an input too
    #[arg(long)]
    no_output: bool,
    #[command(flatten)]
    options: PlanOptions,
}

/// The inputs and the output, if the last location can be one. There must be an input unless `has_inputs`.
fn split(locations: &[Location], has_inputs: bool) -> (&[Location], Option<&Location>) {
    let is_input = |name: String| fits::has_fits_suffix(&name) || name.contains(['*', '?']);
    match locations.split_last() {
        Some((last, inputs)) if (has_inputs || !inputs.is_empty()) && !is_input(last.name()) => {
            (inputs, Some(last))
        }
        _ => (locations, None),
    }
}

impl ConvertArguments {
    pub(super) async fn run(&self, monitor: &Monitor) -> Result<WriteReport> {
        let has_inputs = self.plan.is_some() || self.options.input.from_list.is_some();
        match (&self.plan, split(&self.locations, has_inputs)) {
            (Some(plan), ([], output)) => {
                commands::convert_saved(plan, output, &self.options, monitor).await
            }
            (Some(_), _) => Err(
                Error::usage("got inputs beside --plan, which has fixed them")
                    .with_help("leave out the inputs"),
            ),
            (None, (inputs, Some(output))) => {
                commands::convert(inputs, output, &self.options, monitor).await
            }
            (None, (_, None)) => Err(Error::usage("got no output after the inputs")
                .with_help("end with a store, such as night.zarr")),
        }
    }
}

impl PlanArguments {
    pub(super) async fn run(&self, monitor: &Monitor) -> Result<PlanReport> {
        let (inputs, output) = match self.no_output {
            true => (&self.locations[..], None),
            false => split(&self.locations, self.options.input.from_list.is_some()),
        };
        commands::plan(inputs, output, &self.options, monitor).await
    }
}
