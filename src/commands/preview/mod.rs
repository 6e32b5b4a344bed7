//! `preview`: a picture of one plane, and of every plane's noise.

mod figure;
mod noise;
mod noise_panel;
mod sky;
mod sky_panel;

use std::fmt;

use clap::{Args, ValueEnum};
use serde::Serialize;

use self::noise::Noise;
use self::sky::Sky;
use super::selection::Selected;
use super::{Connection, PlaneName, Resources, Selection};
use crate::dataset::{Array, Cell, Dataset};
use crate::report::Printable;
use crate::sky::{Hertz, Mjd};
use crate::storage::{Content, Expect, Location, Store};
use crate::{Error, Monitor, Result};

/// What the picture shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Show {
    /// The plane, and the noise beside it.
    #[default]
    Both,
    /// One plane of the sky.
    Plane,
    /// Noise and gaps by time and frequency.
    Noise,
}

/// What `preview` draws.
#[derive(Args, Clone, Debug, Default)]
pub struct PreviewOptions {
    /// What to draw
    #[arg(long, value_name = "WHAT", default_value = "both")]
    pub show: Show,
    /// Draw the step nearest to this time, in UTC or as MJD [default: the first]
    #[arg(long, value_name = "TIME", conflicts_with = "step")]
    pub time: Option<Mjd>,
    /// Draw this step, counted from 0
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Draw the channel nearest to this frequency, as in 43MHz [default: the first]
    #[arg(long, value_name = "FREQUENCY")]
    pub frequency: Option<Hertz>,
    /// The planes to consider. Of the polarizations, the first is drawn.
    #[command(flatten)]
    pub selection: Selection,
    /// The store is the source, and the picture the target.
    #[command(flatten)]
    pub connection: Connection,
    /// Memory and threads.
    #[command(flatten)]
    pub resources: Resources,
}

/// What `preview` drew.
#[derive(Clone, Debug, Serialize)]
pub struct PreviewReport {
    /// Where the picture is.
    pub picture: String,
    /// The plane, if one was drawn.
    pub plane: Option<PlaneName>,
    /// The values at the two ends of its colour bar.
    pub scale: Option<[f64; 2]>,
}

impl fmt::Display for PreviewReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let picture = Printable(&self.picture);
        match &self.plane {
            Some(plane) => writeln!(f, "{picture}: drew {plane}"),
            None => writeln!(f, "{picture}: drew the noise by time and frequency"),
        }
    }
}

/// Draws the store at `store` as the PNG file `picture`, which it replaces.
pub async fn preview(
    store: &Location,
    picture: &Location,
    options: &PreviewOptions,
    monitor: &Monitor,
) -> Result<PreviewReport> {
    if !picture.name().to_ascii_lowercase().ends_with(".png") {
        return Err(Error::usage(format!(
            "got {picture}, expected a name that ends in .png"
        )));
    }
    let run = async {
        let store = Store::open(store, &options.connection.source()).await?;
        let dataset = &Dataset::open(&store, &options.resources.cpu()?).await?;
        let mut selected = options.selection.apply(dataset).await?;
        selected.polarizations.truncate(1);
        if selected.count() == 0 {
            return Err(Error::input(format!(
                "{} has no steps yet",
                store.location()
            )));
        }
        let times = dataset.times(0..dataset.journal.committed.steps).await?;
        let (mut sky, mut noise) = (None, None);
        if options.show != Show::Noise {
            let cell = options.choose(dataset, selected.clone(), &times).await?;
            let memory = options.resources.memory()?;
            sky = Some(Sky::read(dataset, cell, times[cell.slot], memory, monitor).await?);
        }
        if options.show != Show::Plane {
            noise = Some(Noise::read(dataset, &selected, &times).await?);
        }
        let report = PreviewReport {
            picture: picture.to_string(),
            plane: sky.as_ref().map(|sky| sky.name.clone()),
            scale: sky.as_ref().map(|sky| sky.scale),
        };
        let png = dataset.cpu.run(move || figure::draw(sky, noise)).await?;
        let folder = Store::open(&picture.parent(), &options.connection.target()).await?;
        let (name, parts) = (picture.name(), vec![png.into()]);
        let _written = folder
            .put(&name, parts, Expect::Anything, Content::Chunk)
            .await?;
        folder.sync().await?;
        Ok(report)
    };
    monitor.unless_cancelled(run).await
}

impl PreviewOptions {
    /// The first plane among those of `selected` that the options leave.
    async fn choose(
        &self,
        dataset: &Dataset,
        mut selected: Selected,
        times: &[Mjd],
    ) -> Result<Cell> {
        let keep_nearest = |indices: &mut Vec<usize>, distance: &dyn Fn(usize) -> f64| {
            indices.sort_by(|&a, &b| distance(a).abs().total_cmp(&distance(b).abs()));
            indices.truncate(1);
        };
        if let Some(time) = self.time {
            keep_nearest(&mut selected.slots, &|slot| times[slot].seconds_since(time));
        }
        if let Some(step) = self.step {
            selected.slots.retain(|&slot| slot == step);
        }
        if let Some(frequency) = self.frequency {
            let axis = &dataset.journal.axes.frequencies;
            keep_nearest(&mut selected.frequencies, &|at| axis[at].0 - frequency.0);
        }
        for cells in selected.batches(dataset) {
            let held = dataset.sound_cells(Array::Record, &cells, |cell| Ok(cell[0] != 0));
            if let Some(at) = held.await?.iter().position(|&is_held| is_held) {
                return Ok(cells[at]);
            }
        }
        let location = dataset.store.location();
        Err(Error::input(format!(
            "{location} has no plane at that step, frequency and polarization"
        ))
        .with_help("`fits2zarr inspect` shows its steps and gaps, and so does --show noise"))
    }
}
