//! The subcommands, and the library function behind each.

use clap::Subcommand;

use super::{Cli, Outcome};
use crate::{Monitor, Result};

/// One run of the program.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Try listing, reading and writing at a location, and say how it is reached
    Check(crate::commands::CheckOptions),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

impl Command {
    /// Runs the command to its end, or until `monitor` cancels it.
    pub async fn run(self, monitor: &Monitor) -> Result<Outcome> {
        Ok(match self {
            Self::Check(options) => {
                let report = crate::commands::check(&options, monitor).await?;
                Outcome::of(&report).failing(report.failure())
            }
            Self::Completions { shell } => printed(|text| {
                clap_complete::generate(shell, &mut Cli::definition(), "fits2zarr", text);
                Ok(())
            }),
            Self::Man => printed(man_page),
        })
    }
}

fn printed(print: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Outcome {
    let mut text = Vec::new();
    print(&mut text).expect("a vector takes every write");
    Outcome::text(String::from_utf8_lossy(&text).into_owned())
}

/// One page, with a section for each subcommand.
fn man_page(text: &mut Vec<u8>) -> std::io::Result<()> {
    let mut definition = Cli::definition().disable_help_subcommand(true);
    definition.build();
    clap_mangen::Man::new(definition.clone()).render(text)?;
    definition.get_subcommands().try_for_each(|command| {
        let page = clap_mangen::Man::new(command.clone());
        page.render_name_section(text)?;
        page.render_synopsis_section(text)?;
        page.render_options_section(text)
    })
}
