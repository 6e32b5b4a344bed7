//! The subcommands, and the library function behind each.

use clap::Subcommand;

use super::locations::{ConvertArguments, PlanArguments};
use super::{Cli, Outcome};
use crate::storage::Location;
use crate::{Monitor, Result, commands};

/// One run of the program.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Convert FITS images into a Zarr store, or append them to one
    Convert(Box<ConvertArguments>),
    /// Show what convert would do, and every problem, without writing to the store
    Plan(Box<PlanArguments>),
    /// Mirror, rechunk, recompress, merge or cut stores, or import one of ovro-ingest
    #[command(override_usage = "fits2zarr copy [OPTIONS] SOURCE... TARGET")]
    Copy {
        /// The stores to read
        #[arg(value_name = "SOURCE", required = true)]
        sources: Vec<Location>,
        /// The store to create or append to. What is not set of a new store's layout is the source's
        target: Location,
        /// What to copy, and how to store it.
        #[command(flatten)]
        options: Box<commands::CopyOptions>,
    },
    /// Show the steps that are in flight, and get past those of a dead writer
    Recover {
        /// The store
        store: Location,
        #[command(flatten)]
        options: commands::RecoverOptions,
    },
    /// Show a store's times, channels, gaps and arrays
    Inspect {
        /// Any Zarr store
        store: Location,
        /// How closely to look.
        #[command(flatten)]
        options: commands::InspectOptions,
    },
    /// Draw one plane, and the noise and gaps by time and frequency
    Preview {
        /// The store
        store: Location,
        /// The picture to write
        #[arg(value_name = "OUT.png")]
        picture: Location,
        /// What to draw.
        #[command(flatten)]
        options: commands::PreviewOptions,
    },
    /// Check that a store is whole, and holds what its FITS files hold
    Verify {
        /// The store
        store: Location,
        /// What to check.
        #[command(flatten)]
        options: commands::VerifyOptions,
    },
    /// Write planes back to FITS files
    Export {
        /// The store
        store: Location,
        /// The folder or prefix for the files
        #[arg(value_name = "DIR")]
        folder: Location,
        /// What to write.
        #[command(flatten)]
        options: commands::ExportOptions,
    },
    /// Try listing, reading and writing at a location, and say how it is reached
    Check(commands::CheckOptions),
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
            Self::Convert(arguments) => Outcome::of(&arguments.run(monitor).await?),
            Self::Plan(arguments) => {
                let report = arguments.run(monitor).await?;
                Outcome::of(&report).failing(report.failure())
            }
            Self::Copy {
                sources,
                target,
                options,
            } => Outcome::of(&commands::copy(&sources, &target, &options, monitor).await?),
            Self::Recover { store, options } => {
                Outcome::of(&commands::recover(&store, &options, monitor).await?)
            }
            Self::Inspect { store, options } => {
                Outcome::of(&commands::inspect(&store, &options, monitor).await?)
            }
            Self::Preview {
                store,
                picture,
                options,
            } => Outcome::of(&commands::preview(&store, &picture, &options, monitor).await?),
            Self::Verify { store, options } => {
                let report = commands::verify(&store, &options, monitor).await?;
                Outcome::of(&report).failing(report.failure())
            }
            Self::Export {
                store,
                folder,
                options,
            } => {
                let report = commands::export(&store, &folder, &options, monitor).await?;
                Outcome::of(&report).failing(report.failure())
            }
            Self::Check(options) => {
                let report = commands::check(&options, monitor).await?;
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
