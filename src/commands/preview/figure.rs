//! The picture: its panels side by side, and what they share.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Noise, Sky, noise_panel, sky_panel};
use crate::report::Printable;
use crate::{Error, Result};

pub type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub type Chart<'a, 'b> =
    ChartContext<'a, BitMapBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
pub type Drawn<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A name of its own, so that a program that plots too keeps its fonts.
const FAMILY: &str = "fits2zarr";
pub const FONT: (&str, u32) = (FAMILY, 19);
/// Where there are no data.
pub const GREY: RGBColor = RGBColor(128, 128, 128);

/// The side of the square that a panel plots in, and the room around it.
const PLOT: u32 = 720;
const LEFT: u32 = 110;
const RIGHT: u32 = 150;
const TOP: u32 = 70;
const BOTTOM: u32 = 70;
/// The part of that room that stays empty.
const EDGE: u32 = 16;
const WIDTH: u32 = LEFT + PLOT + RIGHT;
const HEIGHT: u32 = TOP + PLOT + BOTTOM;

/// The PNG file.
pub fn draw(sky: Option<Sky>, noise: Option<Noise>) -> Result<Vec<u8>> {
    let draw = || -> Drawn<Vec<u8>> {
        let font = epaint_default_fonts::UBUNTU_LIGHT;
        plotters::style::register_font(FAMILY, FontStyle::Normal, font).or(Err("a bad font"))?;
        let panels = usize::from(sky.is_some()) + usize::from(noise.is_some());
        let width = WIDTH * panels as u32;
        let mut pixels = vec![255; (3 * width * HEIGHT) as usize];
        {
            let root = BitMapBackend::with_buffer(&mut pixels, (width, HEIGHT)).into_drawing_area();
            let areas = root.split_evenly((1, panels));
            if let Some(sky) = &sky {
                sky_panel::draw(&areas[0], sky)?;
            }
            if let Some(noise) = &noise {
                let shown = sky.as_ref().map(|sky| sky.name.index);
                noise_panel::draw(&areas[panels - 1], noise, shown)?;
            }
        }
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, HEIGHT);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    };
    draw().map_err(|error| Error::input(format!("cannot draw the picture: {error}")))
}

/// Writes the two lines of a title, and sets up the axes below them.
pub fn chart<'a, 'b>(
    area: &'a Area<'b>,
    title: [&str; 2],
    x: Range<f64>,
    y: Range<f64>,
) -> Drawn<Chart<'a, 'b>> {
    let middle = (LEFT + PLOT / 2) as i32;
    for ((line, size), top) in title.into_iter().zip([24, 18]).zip([12, 42]) {
        let style = TextStyle::from((FAMILY, size)).pos(Pos::new(HPos::Center, VPos::Top));
        let line = Printable(line).to_string();
        area.draw_text(&format!("{line:.110}"), &style, (middle, top))?;
    }
    let chart = ChartBuilder::on(area)
        .margin_top(TOP)
        .margin_right(RIGHT)
        .margin_bottom(EDGE)
        .x_label_area_size(BOTTOM - EDGE)
        .margin_left(EDGE)
        .y_label_area_size(LEFT - EDGE)
        .build_cartesian_2d(x, y)?;
    Ok(chart)
}

/// Colours each pixel of the plot by where its middle lies, from 0 to 1 rightwards and upwards.
pub fn paint(chart: &Chart, colour: impl Fn(f64, f64) -> RGBColor) -> Drawn {
    let area = chart.plotting_area().strip_coord_spec();
    let (width, height) = area.dim_in_pixel();
    let share = |at: u32, length: u32| (f64::from(at) + 0.5) / f64::from(length);
    for (y, x) in itertools::iproduct!(0..height, 0..width) {
        let colour = colour(share(x, width), 1.0 - share(y, height));
        area.draw_pixel((x as i32, y as i32), &colour)?;
    }
    Ok(())
}

/// Draws a bar right of the plot. `colour` takes a share of the way up `values`.
pub fn colour_bar(
    area: &Area,
    values: Range<f64>,
    description: &str,
    label: &dyn Fn(&f64) -> String,
    colour: impl Fn(f64) -> RGBColor,
) -> Drawn {
    let mut bar = ChartBuilder::on(area)
        .margin_top(TOP)
        .margin_bottom(BOTTOM)
        .margin_left(LEFT + PLOT + EDGE)
        .margin_right(EDGE)
        .right_y_label_area_size(RIGHT - 3 * EDGE - 6)
        .build_cartesian_2d(0.0..1.0, values)?;
    paint(&bar, |_, up| colour(up))?;
    bar.configure_mesh()
        .disable_mesh()
        .disable_x_axis()
        .y_labels(7)
        .y_label_formatter(&|value| format!("  {}", label(value)))
        .y_desc(Printable(description).to_string())
        .label_style(FONT)
        .axis_desc_style(FONT)
        .draw()?;
    Ok(())
}

/// A tick's value, without the noise of binary fractions.
pub fn number(value: &f64) -> String {
    let rounded = format!("{value:.4e}").parse().unwrap_or(*value) + 0.0;
    match rounded.abs() {
        0.0 | 1e-3..1e6 => format!("{rounded}"),
        _ => format!("{rounded:e}"),
    }
}
