//! `inspect`: says what a store holds, and how.

mod advice;
mod arrays;
mod contents;
mod documents;
mod sizes;
mod text;

use clap::Args;
use serde::Serialize;

pub use self::arrays::ArrayInfo;
pub use self::contents::{Contents, Coverage, Pause};
pub use self::sizes::Sizes;
use super::{Connection, Resources};
use crate::dataset::{Dataset, Format};
use crate::report::Notices;
use crate::storage::{Location, Store};
use crate::{Monitor, Result};

/// How closely `inspect` looks.
#[derive(Args, Clone, Debug, Default)]
pub struct InspectOptions {
    /// List the store, and show how many bytes each array takes
    #[arg(long)]
    pub sizes: bool,
    /// Look for gaps in every step of a long store, and not in a sample
    #[arg(long)]
    pub all_steps: bool,
    /// How to reach the store.
    #[command(flatten)]
    pub connection: Connection,
    /// Memory and threads.
    #[command(flatten)]
    pub resources: Resources,
}

/// A store's description.
#[derive(Clone, Debug, Serialize)]
pub struct InspectReport {
    /// Its location.
    pub store: String,
    /// The version of the Zarr specification.
    pub zarr_format: u8,
    /// Whether one document describes all arrays.
    pub consolidated: bool,
    /// Each named dimension with its length, the largest array's first. An object in JSON.
    #[serde(serialize_with = "as_object")]
    pub dimensions: Vec<(String, u64)>,
    /// `None` for a store that another program wrote.
    pub contents: Option<Contents>,
    /// The largest first.
    pub arrays: Vec<ArrayInfo>,
    /// What makes the layout poor for a bucket, and the remedy.
    pub advice: Vec<String>,
    /// What else there is to know.
    pub notices: Notices,
}

fn as_object<S: serde::Serializer>(pairs: &[(String, u64)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().map(|(name, length)| (name, length)))
}

/// Describes the Zarr store at `store`, whichever program wrote it.
pub async fn inspect(
    store: &Location,
    options: &InspectOptions,
    monitor: &Monitor,
) -> Result<InspectReport> {
    let run = async {
        let store = Store::open(store, &options.connection.target()).await?;
        let mut notices = Notices::default();
        let (found, contents) = match Dataset::find(&store, &options.resources.cpu()?).await? {
            Some(dataset) => (
                documents::of_journal(&dataset.journal)?,
                Some(Contents::read(&dataset, options.all_steps, &mut notices).await?),
            ),
            None => (documents::find(&store).await?, None),
        };
        let mut arrays = arrays::describe(found.arrays, &mut notices);
        if options.sizes {
            sizes::measure(&store, &mut arrays).await?;
        }
        Ok(InspectReport {
            store: store.location().to_string(),
            zarr_format: match found.format {
                Format::V2 => 2,
                Format::V3 => 3,
            },
            consolidated: found.consolidated,
            dimensions: arrays::dimensions(&arrays),
            advice: advice::on(&arrays, found.consolidated),
            contents,
            arrays,
            notices,
        })
    };
    monitor.unless_cancelled(run).await
}
