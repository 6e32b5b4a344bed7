//! The `FITS2ZARR_*` variable of each option.

use clap::builder::{BoolishValueParser, StyledStr, TypedValueParser};
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, Command};

/// Gives an option its variable.
pub(super) fn attach(arg: Arg) -> Arg {
    let Some(long) = arg.get_long() else {
        return arg;
    };
    let name = format!("FITS2ZARR_{}", long.to_uppercase().replace('-', "_"));
    let is_switch = matches!(arg.get_action(), ArgAction::SetTrue);
    // Job templates leave what they do not need empty or false. To clap, such an option is given, and conflicts.
    let is_off = std::env::var_os(&name).is_some_and(|value| {
        let truth = || BoolishValueParser::new().parse_ref(&Command::default(), None, &value);
        value.is_empty() || is_switch && matches!(truth(), Ok(false))
    });
    match (is_off, is_switch) {
        (true, _) => arg,
        // A misspelt "false" must not turn on --rebuild.
        (_, true) => arg.env(name).value_parser(BoolishValueParser::new()),
        (_, false) => arg.env(name),
    }
    .hide_env_values(true)
}

/// Names the variables behind the options in `error`, since the user may never have typed those.
pub(super) fn explain(mut error: clap::Error, definition: &Command) -> clap::Error {
    let blamed = [ContextKind::InvalidArg, ContextKind::PriorArg]
        .map(|kind| error.get(kind).map(ToString::to_string).unwrap_or_default())
        .join(" ");
    let tip = |word: &str| {
        let long = word.strip_prefix("--")?;
        let commands = definition.get_subcommands().chain([definition]);
        let mut options = commands.flat_map(Command::get_arguments);
        let name = options
            .find(|arg| arg.get_long() == Some(long))?
            .get_env()?;
        std::env::var_os(name).map(|_| StyledStr::from(format!("{} is set", name.display())))
    };
    let tips: Vec<_> = blamed.split([' ', ',']).filter_map(tip).collect();
    if !tips.is_empty() {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
    }
    error
}
