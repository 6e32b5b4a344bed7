//! Draws a plane as the sky is seen: north up, and east to the left.

use itertools::{Itertools, iproduct};
use plotters::prelude::*;

use super::Sky;
use super::figure::{self, Area, Drawn, FONT, GREY};
use crate::report::Printable;
use crate::sky::Grid;

/// From pixels to offsets to the right and upwards, and back.
struct View {
    origin: [f64; 2],
    matrix: [[f64; 2]; 2],
    /// What grows to the right: -1 where that is the opposite of `l`.
    sign: f64,
    unit: &'static str,
    captions: [&'static str; 2],
}

impl View {
    fn of(grid: &Grid) -> Self {
        let wcs = grid.wcs();
        let (name, projection) = wcs.kind(0);
        if projection.is_empty() || !wcs.determinant().is_normal() {
            return Self {
                origin: [0.0; 2],
                matrix: [[1.0, 0.0], [0.0, 1.0]],
                sign: 1.0,
                unit: "pixels",
                captions: ["along l", "along m"],
            };
        }
        // LONPOLE turns a zenithal projection about its centre.
        let turn = wcs
            .lonpole
            .filter(|_| !["CAR", "AIT"].contains(&projection));
        let (sin, cos) = (turn.unwrap_or(180.0) - 180.0).to_radians().sin_cos();
        let [[a, b], [c, d]] = wcs.cd();
        let turned = [
            [cos * a + sin * c, cos * b + sin * d],
            [cos * c - sin * a, cos * d - sin * b],
        ];
        let field = grid.pixel_size().to_degrees() * grid.shape()[0].max(grid.shape()[1]) as f64;
        let units = [
            (1.0, "deg"),
            (60.0, "arcmin"),
            (3600.0, "arcsec"),
            (3.6e6, "mas"),
        ];
        let fitting = units
            .into_iter()
            .find(|(per_degree, _)| field * per_degree >= 2.0);
        let (per_degree, unit) = fitting.unwrap_or(units[3]);
        let (sign, captions) = match name {
            "RA" => (-1.0, ["east is left", "north is up"]),
            // Solar longitude grows westwards.
            "HPLN" => (1.0, ["east is left", "north is up"]),
            _ => (
                -1.0,
                ["longitude grows to the left", "latitude grows upwards"],
            ),
        };
        Self {
            origin: wcs.crpix.map(|crpix| crpix - 1.0),
            matrix: [(turned[0], sign), (turned[1], 1.0)]
                .map(|(row, sign)| row.map(|term| term * sign * per_degree)),
            sign,
            unit,
            captions,
        }
    }

    fn offsets(&self, [l, m]: [f64; 2]) -> [f64; 2] {
        (self.matrix).map(|row| row[0] * (l - self.origin[0]) + row[1] * (m - self.origin[1]))
    }

    fn pixel(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [[a, b], [c, d]] = self.matrix;
        let area = a * d - b * c;
        [
            self.origin[0] + (d * x - b * y) / area,
            self.origin[1] + (a * y - c * x) / area,
        ]
    }
}

/// Fills `area` with the plane, its axes and its colour bar.
pub fn draw(area: &Area, sky: &Sky) -> Drawn {
    let view = View::of(&sky.grid);
    let [l, m] = sky.grid.shape().map(|length| [-0.5, length as f64 - 0.5]);
    let corners = iproduct!(l, m)
        .map(|(l, m)| view.offsets([l, m]))
        .collect_vec();
    let ends = [0, 1].map(|axis| {
        let ends = corners.iter().map(|corner| corner[axis]).minmax();
        ends.into_option().unwrap_or_default()
    });
    let side = ends
        .iter()
        .fold(0.0, |side, (low, high)| f64::max(side, high - low));
    let [left, bottom] = ends.map(|(low, high)| low.midpoint(high) - side / 2.0);
    if !(left < left + side && bottom < bottom + side && side.is_finite()) {
        return Err("the header gives the plane no size".into());
    }

    let name = &sky.name;
    let utc = name.utc.as_deref().unwrap_or_default();
    let title = format!("{utc} UTC, {}, {}", name.frequency, name.polarization);
    let title = [&*title, &name.source_file];
    let mut chart = figure::chart(area, title, left..left + side, bottom..bottom + side)?;
    let [low, high] = sky.scale;
    let colour = |share: f64| ViridisRGB::get_color(share.clamp(0.0, 1.0));
    figure::paint(&chart, |x, y| {
        match sky.at(view.pixel([left + x * side, bottom + y * side])) {
            None => WHITE,
            Some(value) if value.is_nan() => GREY,
            Some(value) => colour((value - low) / (high - low)),
        }
    })?;
    let [across, up] = view
        .captions
        .map(|caption| format!("{}, {caption}", view.unit));
    chart
        .configure_mesh()
        .disable_mesh()
        .x_label_formatter(&|x| figure::number(&(x * view.sign)))
        .y_label_formatter(&figure::number)
        .x_desc(format!("{across} ({})", Printable(&sky.grid.outline())))
        .y_desc(up)
        .label_style(FONT)
        .axis_desc_style(FONT)
        .draw()?;
    figure::colour_bar(area, low..high, &sky.units, &figure::number, colour)
}
