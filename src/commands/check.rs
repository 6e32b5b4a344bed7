//! `check`: tries at a location everything that a run will need there.

use std::fmt;
use std::path::Path;

use clap::Args;
use futures::TryStreamExt;
use itertools::Itertools;
use serde::Serialize;

use super::Connection;
use crate::dataset::JOURNAL_KEY;
use crate::storage::{self, Access, Content, Expect, Finder, Location, Server, Store};
use crate::{Error, Monitor, Result};

/// What to check.
#[derive(Args, Clone, Debug)]
pub struct CheckOptions {
    /// A store, a prefix or a folder, which need not exist yet
    pub location: Location,
    /// Check it as a source: write nothing, and follow the --src-* flags
    #[arg(long)]
    pub read_only: bool,
    /// How to reach it.
    #[command(flatten)]
    pub connection: Connection,
}

/// What works at a location. A trial is `None` where it does not apply, or an earlier failure rules it out.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckReport {
    /// The location, without secrets.
    pub location: String,
    /// For a bucket, the endpoint, region and profile in use.
    #[serde(flatten)]
    pub server: Option<Server>,
    /// For a bucket, where the credentials come from.
    pub credentials: Option<String>,
    /// Listing what is there.
    pub listing: Option<Trial>,
    /// Reading an object.
    pub reading: Option<Trial>,
    /// Writing an object.
    pub writing: Option<Trial>,
    /// Whether the server lets only one of two racing writers win.
    pub conditional_writes: Option<Trial>,
    /// Deleting that object again.
    pub deleting: Option<Trial>,
    /// Reading with no credentials. A private bucket is no failure of the check.
    pub anonymous_reading: Option<Trial>,
}

/// How one attempt ended.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    /// Whether it succeeded.
    pub works: bool,
    /// Why not, and the remedy.
    pub error: Option<Error>,
}

impl Trial {
    fn of<T>(result: &Result<T>) -> Option<Self> {
        Some(Self {
            works: result.is_ok(),
            error: result.as_ref().err().cloned(),
        })
    }
}

/// Says how a location is reached and what can be done there. Leaves nothing behind.
pub async fn check(options: &CheckOptions, monitor: &Monitor) -> Result<CheckReport> {
    let CheckOptions {
        location,
        read_only,
        connection,
    } = options;
    let access = if *read_only {
        connection.source()
    } else {
        connection.target()
    };
    // On disk, trials get a folder of their own, so that neither new folders nor a lock file stay.
    let existing = |path: &Path| {
        path.ancestors()
            .find(|path| path.exists())
            .unwrap_or(Path::new("."))
            .to_owned()
    };
    let folder = location
        .as_path()
        .map(|path| existing(path).join(storage::scratch_name()));
    let scratch = folder
        .clone()
        .map_or_else(|| location.clone(), Location::from);
    let trials = try_all(location, (!read_only).then_some(&scratch), &access);
    let report = monitor.unless_cancelled(trials).await;
    drop(folder.map(std::fs::remove_dir_all));
    report
}

async fn try_all(
    location: &Location,
    scratch: Option<&Location>,
    access: &Access,
) -> Result<CheckReport> {
    let store = Store::open(location, access).await?;
    let mut report = CheckReport {
        location: location.to_string(),
        server: store.server().cloned(),
        credentials: store.credential_source().await?,
        ..CheckReport::default()
    };
    if location.is_web() {
        report.reading = Trial::of(&read_url(location).await);
        return Ok(report);
    }

    let first = store.list("").try_next().await;
    report.listing = Trial::of(&first);
    let mut sample = first.ok().flatten().map(|entry| (store, entry.key));

    let key = storage::scratch_name();
    let mut written = None;
    if let Some(scratch) = scratch {
        let store = Store::open(scratch, access).await?;
        let put = store
            .put(&key, vec!["{}".into()], Expect::Anything, Content::Metadata)
            .await;
        report.writing = Trial::of(&put);
        if put.is_ok() {
            report.conditional_writes = Trial::of(&storage::test_conditions(&store, &key).await);
            sample.get_or_insert((store.clone(), key.clone()));
            written = Some(store);
        }
    }
    if let Some((store, key)) = sample {
        report.reading = Trial::of(&read(&store, &key).await);
        if report.server.is_some() {
            let public = Store::open(
                location,
                &Access {
                    anonymous: true,
                    ..access.clone()
                },
            )
            .await?;
            let help = "to publish, allow s3:GetObject to everyone in the bucket's policy";
            report.anonymous_reading = Trial::of(
                &read(&public, &key)
                    .await
                    .map_err(|error| error.with_help(help)),
            );
        }
    }
    if let Some(store) = written {
        let help = format!(
            "allow s3:DeleteObject, and delete {}",
            store.location().join(&key)
        );
        report.deleting = Trial::of(
            &store
                .delete(vec![key])
                .await
                .map_err(|error| error.with_help(help)),
        );
    }
    Ok(report)
}

async fn read(store: &Store, key: &str) -> Result<()> {
    // `None` can only be a folder's marker or an object deleted since, and the server was willing to say so.
    store.get_suffix(key, 1).await.map(drop)
}

/// A web server lists nothing, so the URL must be a store's or a file's.
async fn read_url(url: &Location) -> Result<()> {
    let finder = Finder::new(Access::default());
    let find = async |url: Location| Error::any_of(finder.find(&[url], |_| false).await?.1);
    match find(url.join(JOURNAL_KEY)).await {
        Ok(()) => Ok(()),
        Err(_) => find(url.clone()).await,
    }
}

impl CheckReport {
    fn needed(&self) -> [(&'static str, &Option<Trial>); 5] {
        [
            ("listing", &self.listing),
            ("reading", &self.reading),
            ("writing", &self.writing),
            ("conditional writes", &self.conditional_writes),
            ("deleting", &self.deleting),
        ]
    }

    /// Why a run would fail here, if it would.
    pub fn failure(&self) -> Option<Error> {
        let failed = self
            .needed()
            .map(|(name, trial)| Some((name, trial.as_ref()?.error.as_ref()?)));
        let (_, worst) = failed
            .iter()
            .flatten()
            .min_by_key(|(_, error)| error.kind().exit_status())?;
        let names = failed.iter().flatten().map(|(name, _)| name).join(", ");
        Some(Error::new(worst.kind(), format!("{names} failed")).about(&self.location))
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |name: &str, value: &str| {
            writeln!(f, "{name:20}{}", value.replace(char::is_control, " "))
        };
        row("location", &self.location)?;
        if let Some(Server {
            endpoint,
            region,
            profile,
        }) = &self.server
        {
            row("endpoint", endpoint)?;
            row("region", region)?;
            profile
                .iter()
                .try_for_each(|profile| row("profile", profile))?;
        }
        self.credentials
            .iter()
            .try_for_each(|source| row("credentials", source))?;
        let public = self
            .server
            .as_ref()
            .map(|_| ("anonymous reading", &self.anonymous_reading));
        for (name, trial) in self.needed().into_iter().chain(public) {
            match trial.as_ref().map(|trial| &trial.error) {
                None => row(name, "not tried")?,
                Some(None) => row(name, "yes")?,
                Some(Some(error)) => {
                    row(name, &format!("no: {}", error.message()))?;
                    error
                        .help()
                        .iter()
                        .try_for_each(|help| row("", &format!("help: {help}")))?;
                }
            }
        }
        Ok(())
    }
}
