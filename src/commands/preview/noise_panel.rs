//! Draws noise and gaps by time and frequency.

use std::ops::Range;

use itertools::{Itertools, iproduct};
use plotters::prelude::*;

use super::Noise;
use super::figure::{self, Area, Drawn, FONT, GREY};

/// The colour bar runs from a quarter of the usual noise to four times it.
const LIMIT: f64 = 2.0;
/// The most blocks along a side, so that each is a few pixels wide.
const MOST_BLOCKS: usize = 240;
const COLOURS: [RGBColor; 3] = [
    RGBColor(33, 102, 172),
    RGBColor(240, 240, 232),
    RGBColor(178, 24, 43),
];

/// The cells in one block of the picture.
#[derive(Clone, Copy)]
struct Block {
    /// The most unusual of them, so that one bad snapshot shows among thousands.
    excess: f64,
    /// The share of the block to draw as a gap.
    gaps: f64,
}

fn block(noise: &Noise, rows: Range<usize>, columns: Range<usize>) -> Block {
    let cells = noise.excess[rows]
        .iter()
        .flat_map(|row| &row[columns.clone()]);
    let held = cells.clone().filter(|excess| !excess.is_nan());
    let worst = held.clone().max_by(|a, b| a.abs().total_cmp(&b.abs()));
    Block {
        excess: worst.map_or(0.0, |&excess| excess.into()),
        gaps: match 1.0 - held.count() as f64 / cells.count() as f64 {
            share @ (0.0 | 1.0) => share,
            share => share.clamp(0.25, 0.75),
        },
    }
}

/// The cells along an axis, shared out among its blocks.
fn parts(length: usize) -> Vec<Range<usize>> {
    let count = length.min(MOST_BLOCKS);
    (0..=count)
        .map(|at| at * length / count)
        .tuple_windows()
        .map(|(a, b)| a..b)
        .collect()
}

/// Fills `area`, and rings the plane whose index is `shown`.
pub fn draw(area: &Area, noise: &Noise, shown: Option<[usize; 3]>) -> Drawn {
    let Noise {
        steps, channels, ..
    } = noise;
    let (rows, columns) = (parts(channels.len()), parts(steps.len()));
    let blocks = iproduct!(&rows, &columns)
        .map(|(rows, columns)| block(noise, rows.clone(), columns.clone()))
        .collect_vec();
    let title = format!("Noise in {}, with gaps in grey", noise.stokes);
    let span = format!("{} to {} UTC", steps[0].1, steps[steps.len() - 1].1);
    let axis = |length: usize| -0.5..length as f64 - 0.5;
    let mut chart = figure::chart(
        area,
        [&title, &span],
        axis(steps.len()),
        axis(channels.len()),
    )?;
    let map = DerivedColorMap::new(&COLOURS);
    let colour = |share: f64| map.get_color(share.clamp(0.0, 1.0));
    figure::paint(&chart, |x, y| {
        let (x, y) = (x * columns.len() as f64, y * rows.len() as f64);
        let block = blocks[y as usize * columns.len() + x as usize];
        match y.fract() < block.gaps {
            true => GREY,
            false => colour(0.5 + block.excess / LIMIT / 2.0),
        }
    })?;

    // Only whole numbers are places on these axes.
    let whole = |at: f64| ((at - at.round()).abs() < 1e-6).then_some(at.round() as usize);
    let is_brief = steps[steps.len() - 1].1.0 - steps[0].1.0 < 1.0;
    let time = |at: &f64| {
        let moment = whole(*at).and_then(|at| steps.get(at)?.1.to_calendar(1000));
        let form = if is_brief { "%H:%M:%S" } else { "%Y-%m-%d" };
        moment.map_or(String::new(), |moment| moment.format(form).to_string())
    };
    let megahertz = channels
        .iter()
        .map(|channel| channel.1.0 / 1e6)
        .collect_vec();
    let spacing = (megahertz[megahertz.len() - 1] - megahertz[0]) / megahertz.len() as f64;
    let decimals = if spacing > 0.0 {
        (1.0 - spacing.log10()).clamp(1.0, 5.0)
    } else {
        3.0
    } as usize;
    let frequency = |at: &f64| {
        let value = whole(*at).and_then(|at| megahertz.get(at));
        value.map_or(String::new(), |value| format!("{value:.decimals$}"))
    };
    chart
        .configure_mesh()
        .disable_mesh()
        .x_labels(steps.len().min(7))
        .y_labels(channels.len().min(16))
        .x_label_formatter(&time)
        .y_label_formatter(&frequency)
        .x_desc("time of each step (UTC)")
        .y_desc("frequency of each channel (MHz)")
        .label_style(FONT)
        .axis_desc_style(FONT)
        .draw()?;
    let place = shown.and_then(|[slot, channel, _]| {
        let x = steps.iter().position(|step| step.0 == slot)?;
        Some((
            x as f64,
            channels.iter().position(|it| it.0 == channel)? as f64,
        ))
    });
    chart.draw_series(place.map(|place| Circle::new(place, 7, BLACK.stroke_width(2))))?;
    let description = match steps.len() {
        1 => "RMS over the median of all channels",
        _ => "RMS over the median of its channel",
    };
    let ratio = |excess: &f64| format!("{:.2}", excess.exp2());
    figure::colour_bar(area, -LIMIT..LIMIT, description, &ratio, colour)
}
