//! A plan's inputs and options in a file, so that the tasks of an array job need read no headers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ConvertOptions;
use crate::commands::Connection;
use crate::commands::gather::Gathered;
use crate::fits::Image;
use crate::plan::Rules;
use crate::source::FitsSource;
use crate::storage::{Access, Content, Expect, Finder, Location, SavedFile, Store};
use crate::{Error, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    /// The release that wrote it.
    fits2zarr_plan: String,
    store: Option<String>,
    source: Access,
    target: Access,
    rules: Rules,
    files: Vec<(SavedFile, Arc<Image>)>,
}

impl SavedPlan {
    pub fn new(
        sources: &[FitsSource],
        store: Option<&Location>,
        rules: &Rules,
        connection: &Connection,
    ) -> Result<Self> {
        Ok(Self {
            fits2zarr_plan: VERSION.into(),
            store: store.map(Location::save).transpose()?,
            source: connection.source(),
            target: connection.target(),
            rules: rules.clone(),
            files: sources
                .iter()
                .map(|source| Ok((source.file.save()?, source.image.clone())))
                .collect::<Result<_>>()?,
        })
    }

    pub async fn save(&self, file: &Location, connection: &Connection) -> Result<()> {
        let json = serde_json::to_vec(self).expect("a plan has a JSON form");
        let folder = Store::open(&file.parent(), &connection.target()).await?;
        folder
            .put(
                &file.name(),
                vec![json.into()],
                Expect::Anything,
                Content::Metadata,
            )
            .await
            .map(drop)
    }

    pub async fn load(file: &Location, connection: &Connection) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            fits2zarr_plan: String,
        }
        let refuse = |why: String| {
            Error::input(why)
                .about(file)
                .with_help("write the plan with `fits2zarr plan --save`")
        };
        let object = Store::open(&file.parent(), &connection.target())
            .await?
            .get(&file.name())
            .await?;
        let bytes = object.ok_or_else(|| refuse("no such file".into()))?.bytes;
        let unreadable = |error| refuse(format!("not a saved plan: {error}"));
        match serde_json::from_slice(&bytes).map_err(unreadable)? {
            Versioned { fits2zarr_plan } if fits2zarr_plan == VERSION => {
                serde_json::from_slice(&bytes).map_err(unreadable)
            }
            Versioned { fits2zarr_plan } => Err(refuse(format!(
                "got a plan of release {fits2zarr_plan}, expected {VERSION}"
            ))),
        }
    }

    /// The store and the options to run with: the plan's, completed by the command line's.
    pub fn apply(
        &self,
        output: Option<Location>,
        given: &ConvertOptions,
    ) -> Result<(Location, ConvertOptions)> {
        let store = output.map(Ok).or(self.store.as_deref().map(str::parse));
        let store = store
            .ok_or_else(|| Error::usage("the plan names no store").with_help("give an OUTPUT"))??;
        fn pick<T: Default + PartialEq + Clone>(saved: &T, given: &T) -> Result<T> {
            match [saved, given].map(|value| *value != T::default()) {
                [true, true] if saved != given => Err(Error::usage(
                    "got other options than the plan was saved with",
                )
                .with_help("leave them out, or save the plan again")),
                [_, is_given] => Ok(if is_given { given } else { saved }.clone()),
            }
        }
        let rules = Rules {
            layout: pick(&self.rules.layout, &given.rules.layout)?,
            grouping: pick(&self.rules.grouping, &given.rules.grouping)?,
            policy: pick(&self.rules.policy, &given.rules.policy)?,
        };
        let source = given.connection.source().or(self.source.clone());
        let target = given.connection.target().or(self.target.clone());
        Ok((
            store,
            ConvertOptions {
                rules,
                connection: Connection::between(source, target),
                ..given.clone()
            },
        ))
    }

    pub async fn restore(self, finder: &Finder) -> Result<Gathered> {
        let mut sources = Vec::with_capacity(self.files.len());
        for (file, image) in self.files {
            sources.push(FitsSource {
                file: finder.restore(file).await?,
                image,
            });
        }
        Ok(Gathered {
            sources,
            ..Gathered::default()
        })
    }
}
