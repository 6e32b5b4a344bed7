//! What a store of `ovro-ingest` holds, and how much of it can be believed.

use std::sync::Arc;

use itertools::{Itertools, iproduct};
use serde_json::Value;

use super::array::Array;
use crate::cpu::Cpu;
use crate::dataset::{self, Axes, Cell, Dataset, Digest, Entry, Format, Journal, Layout};
use crate::fits::{self, Header};
use crate::sky::{Beam, Dtype, Grid, Hertz, Mjd, Window};
use crate::storage::Store;
use crate::tile::{Patch, Tally, Tile};
use crate::{Error, Result};

/// A WCS is a step's own if its time is within this many seconds of the step's.
const SAME_MOMENT: f64 = 1.0;
/// Room for the headers of the FITS files that will be appended.
const HEADER_WIDTH: usize = 16 << 10;

/// A store that `ovro-ingest` wrote.
#[derive(Debug)]
pub struct Ingested {
    /// Reads `SKY`, whose chunks are named and encoded as ours are. Its journal is made up.
    pub dataset: Dataset,
    pub axes: Axes,
    pub times: Vec<Mjd>,
    /// Of each step. They have no pointing, unless the store has a WCS for every step.
    pub grids: Vec<Grid>,
    /// Nothing tells whether the pixels are those of an earlier run, so each run has identities of its own.
    pub(super) run: Digest,
    /// In the order of the cells, or none at all.
    beams: Vec<f64>,
}

impl Ingested {
    /// `None` if the store has no `SKY` in Zarr 2.
    pub async fn find(store: &Store, cpu: &Cpu) -> Result<Option<Arc<Self>>> {
        let Some(sky) = Array::find(store, "SKY").await? else {
            return Ok(None);
        };
        let dtype = dtype_of(&sky)?;
        let (times, axes, grid) = labels(store, &sky).await?;
        let grids = pointings(store, &grid, &times).await?;
        let grids = grids.unwrap_or_else(|| vec![grid; times.len()]);
        let beams = beams(store, &sky).await?;
        let layout = layout(&sky, dtype, &grids[0]);
        if !layout.is_sound() {
            return Err(sky.refuse("its chunks are too large"));
        }
        let dataset = Dataset {
            store: store.clone(),
            journal: Journal::new(layout).into(),
            cpu: cpu.clone(),
        };
        Ok(Some(Arc::new(Self {
            run: Digest(fastrand::u64(..)),
            dataset,
            axes,
            times,
            grids,
            beams,
        })))
    }

    pub(super) fn beam(&self, cell: Cell) -> Option<Beam> {
        let extent = self.axes.extent(0);
        let at = (cell.slot * extent.frequencies + cell.frequency) * extent.polarizations;
        let beam = self.beams.chunks(3).nth(at + cell.polarization)?;
        Entry::parse_beam(bytemuck::cast_slice(beam))
    }

    /// The tiles that cover `window`. NaN stands in for the chunks that Zarr left out.
    pub(super) async fn read(&self, cell: Cell, window: &Window) -> Result<Vec<Tile>> {
        let (mut tiles, flaw) = self.dataset.window(cell, window).await?;
        match flaw {
            Some(flaw) if flaw.absent => {
                let dtype = self.dataset.journal.layout.dtype;
                tiles.insert(
                    0,
                    Tile::drawn(window.clone(), dtype, |canvas| canvas.clear()),
                );
            }
            Some(flaw) => return Err(Error::input(flaw.message)),
            None => {}
        }
        Ok(tiles)
    }

    /// A subband that a step lacks is stored as NaN, with no beam.
    pub(super) async fn is_gap(&self, cell: Cell) -> Result<bool> {
        if self.beam(cell).is_some() {
            return Ok(false);
        }
        let layout = &self.dataset.journal.layout;
        let (tiling, dtype) = (layout.tiling(dataset::Array::Sky), layout.dtype);
        let [.., across, down] = tiling.object_counts(self.axes.extent(1));
        for (l, m) in iproduct!(0..across, 0..down) {
            let window = tiling.window_of([0, 0, 0, l, m]);
            let tiles = self.read(cell, &window).await;
            let tiles = tiles.map_err(|error| error.about(self.dataset.store.location()))?;
            let has_values = move || {
                let (mut tally, area) = (Tally::without_noise(), window.area() as u64);
                Tile::drawn(window, dtype, |canvas| {
                    tiles.iter().for_each(|tile| tile.draw(canvas));
                    tally.add(canvas);
                });
                tally.finish().nan_count < area
            };
            if self.dataset.cpu.run(has_values).await {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The type of the pixels, provided that `sky` has the dimensions and the fill value of ours.
fn dtype_of(sky: &Array) -> Result<Dtype> {
    let names = dataset::Array::Sky.dimensions().iter().map(|it| it.1);
    if !sky.dimensions.iter().eq(names.clone()) {
        let (got, expected) = (sky.dimensions.join(", "), names.format(", "));
        return Err(sky.refuse(format!("got the dimensions {got}, expected {expected}")));
    }
    match sky.dtype.as_str() {
        "<f4" if sky.fills_nan => Ok(Dtype::Float32),
        "<f8" if sky.fills_nan => Ok(Dtype::Float64),
        _ => Err(sky.refuse("expected little-endian floats with NaN as fill value")),
    }
}

/// The labels of the five dimensions of `sky`. The grid has no pointing.
async fn labels(store: &Store, sky: &Array) -> Result<(Vec<Mjd>, Axes, Grid)> {
    let axis = async |at: usize, name: &'static str| {
        let array = Array::find(store, name).await?;
        let array = array.filter(|it| it.shape == [sky.shape[at]] && sky.shape[at] > 0);
        array.ok_or_else(|| {
            sky.refuse(format!("its length along {name} is not that of the labels"))
                .with_help("if an append was interrupted, mend the store with `ovro-ingest repair`")
        })
    };
    let numbers = async |at, name, is_sound: fn(f64) -> bool| {
        let array = axis(at, name).await?;
        let values = array.floats().await?;
        match values.iter().find(|value| !is_sound(**value)) {
            Some(value) => Err(array.refuse(format!("{value} is no {name} label"))),
            None => Ok(values),
        }
    };
    let times = numbers(0, "time", |mjd| Mjd(mjd).is_plausible()).await?;
    let times = times.into_iter().map(Mjd).collect_vec();
    let hertz = numbers(1, "frequency", |it| it.is_finite() && it > 0.0).await?;
    let products = axis(2, "polarization").await?;
    let parse = |text: &String| {
        text.parse()
            .map_err(|it: Error| products.refuse(it.message()))
    };
    let axes = Axes {
        frequencies: hertz.into_iter().map(Hertz).collect(),
        polarizations: products.texts().await?.iter().map(parse).try_collect()?,
    };
    let l = numbers(3, "l", f64::is_finite).await?;
    let grid = Grid::unpointed([&l, &numbers(4, "m", f64::is_finite).await?]);
    let grid = grid.ok_or_else(|| sky.refuse("l and m are not evenly spaced"))?;
    Ok((times, axes, grid))
}

/// The beam of each plane of `sky`, or none at all if `BEAM` has another shape or unit.
async fn beams(store: &Store, sky: &Array) -> Result<Vec<f64>> {
    let beams = Array::find(store, "BEAM").await?.filter(|it| {
        it.shape == [&sky.shape[..3], &[3]].concat()
            && it.dimensions[..3] == sky.dimensions[..3]
            && it.attributes["units"] == "rad"
    });
    match beams {
        Some(beams) => beams.floats().await,
        None => Ok(Vec::new()),
    }
}

/// The grid of each step, if the store has for each a WCS of that step's own time.
async fn pointings(store: &Store, axes: &Grid, times: &[Mjd]) -> Result<Option<Vec<Grid>>> {
    let Some(array) = Array::find(store, "wcs_header_str").await? else {
        return Ok(None);
    };
    let texts = array.texts().await?;
    let per_step = match array.dimensions.first() {
        Some(name) if name == "time" && array.shape[0] == times.len() => texts.len() / times.len(),
        _ if times.len() == 1 => texts.len(),
        _ => return Ok(None),
    };
    let own = |(at, time): (usize, &Mjd)| {
        let headers = texts[at * per_step..][..per_step].iter();
        headers
            .map(|text| Header::from_text(text))
            .find_map(|header| {
                let seconds = Mjd(header.float("MJD-OBS")?).seconds_since(*time);
                let grid = fits::read_grid(&header, [1, 2], axes.shape()).ok()?;
                (seconds.abs() <= SAME_MOMENT && grid.same_axes(axes)).then_some(grid)
            })
    };
    Ok(times.iter().enumerate().map(own).collect())
}

fn layout(sky: &Array, dtype: Dtype, grid: &Grid) -> Layout {
    let text = |value: &Value| value.as_str().map(String::from);
    let telescope = &sky.attributes["telescope"];
    Layout {
        zarr_format: Format::V2,
        grid: grid.clone(),
        dtype,
        chunks: std::array::from_fn(|i| sky.chunks[i]),
        shards: None,
        codec: sky.codec,
        quantize: None,
        sky_coordinates: grid.coordinate_dtype().ok(),
        table_chunks: [1; 3],
        header_chunks: [1; 3],
        header_width: HEADER_WIDTH,
        name_width: 1,
        units: text(&sky.attributes["units"]),
        telescope: text(&telescope["name"]).or(text(telescope)),
        object_name: text(&sky.attributes["object_name"]),
        observer: text(&sky.attributes["observer"]),
    }
}
