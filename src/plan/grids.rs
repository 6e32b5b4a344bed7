//! Chooses the grid that planes are stored on, and refuses planes that a store cannot hold faithfully.

use std::cmp::Ordering;

use itertools::Itertools;

use super::Rules;
use crate::dataset::Layout;
use crate::fits::{self, HEADER_GROWTH};
use crate::sky::{Grid, Relation};
use crate::source::Offer;
use crate::{Error, Result};

/// Pixel sizes within this fraction of each other are one resolution.
const SAME_SIZE: f64 = 1e-3;

fn grid(offer: &Offer) -> &Grid {
    offer.facts().grid
}

fn is_finer(a: &Grid, b: &Grid) -> bool {
    a.pixel_size() < b.pixel_size() * (1.0 - SAME_SIZE)
}

/// Finer grids come first, and of two alike the larger.
fn fineness(a: &Grid, b: &Grid) -> Ordering {
    let area = |grid: &Grid| grid.shape().iter().product::<usize>();
    is_finer(b, a)
        .cmp(&is_finer(a, b))
        .then(area(b).cmp(&area(a)))
}

/// The grid that loses the least of `offers`.
pub fn finest<'a>(offers: impl Iterator<Item = &'a Offer>) -> Option<&'a Grid> {
    offers.map(grid).min_by(|a, b| fineness(a, b))
}

/// The plane whose pointing a step takes, in a store with the axes of `store`: one that needs no
/// resampling, or else the finest, and among those the majority's.
pub fn reference<'a>(offers: impl Iterator<Item = &'a Offer>, store: &Grid) -> Option<&'a Offer> {
    let best = offers
        .dedup_by(|a, b| a.source_key() == b.source_key())
        .min_set_by(|a, b| {
            let (a, b) = (grid(a), grid(b));
            b.same_axes(store)
                .cmp(&a.same_axes(store))
                .then(fineness(a, b))
        });
    // Boyer and Moore's vote, from the end so that the first wins a tie.
    let vote = |(leader, lead): (Option<&'a Offer>, usize), offer: &'a Offer| match leader {
        Some(other) if grid(other) == grid(offer) => (Some(offer), lead + 1),
        _ if lead <= 1 => (Some(offer), 1),
        _ => (leader, lead - 1),
    };
    best.into_iter().rev().fold((None, 0), vote).0
}

/// Whether `offer` must be resampled onto `step`, whose pointing is that of `pointing`.
pub fn check(
    offer: &Offer,
    step: &Grid,
    pointing: &dyn std::fmt::Display,
    layout: &Layout,
    rules: &Rules,
) -> Result<bool> {
    let (facts, own) = (offer.facts(), grid(offer));
    let refuse = |what: String, help: &str| {
        Err(Error::conflict(format!("{}: {what}", offer.source)).with_help(help))
    };
    if !fits::same_units(facts.units, layout.units.as_deref()) {
        let [own, store] =
            [facts.units, layout.units.as_deref()].map(|units| units.unwrap_or("none"));
        return refuse(
            format!("its units are {own}, but the store's are {store}"),
            "write these files to a store of their own",
        );
    }
    if own.frame() != layout.grid.frame() && !own.is_unpointed() && !layout.grid.is_unpointed() {
        let what = format!(
            "its celestial frame is {}, but the store's is {}",
            own.frame(),
            layout.grid.frame()
        );
        return refuse(what, "write these files to a store of their own");
    }
    if facts.dtype > layout.dtype && rules.layout.dtype.is_none() {
        return refuse(
            "its pixels need 64-bit floats, but the store's have 32 bits".into(),
            "round them with --dtype float32, or widen the store with `fits2zarr copy --dtype float64`",
        );
    }
    let grids = || {
        format!(
            "its grid is {}, and that of {pointing} is {}",
            own.outline(),
            step.outline()
        )
    };
    let resampled = match own.relation_to(step) {
        Relation::Same => false,
        Relation::OtherField => {
            return refuse(
                format!("it shows another field than its step: {}", grids()),
                "write each field to a store of its own",
            );
        }
        Relation::Resample if rules.policy.no_regrid => {
            return refuse(grids(), "leave out --no-regrid to resample it");
        }
        Relation::Resample
            if !rules.policy.allow_downsample && (is_finer(own, step) || !step.covers(own)) =>
        {
            return refuse(
                format!("it is finer or wider than the store: {}", grids()),
                "accept the loss with --allow-downsample, or write a new store",
            );
        }
        Relation::Resample => true,
    };
    let needed = facts.value_bytes + if resampled { HEADER_GROWTH } else { 0 };
    if needed > layout.header_width || offer.name().len() > layout.name_width {
        let room = format!(
            "{} bytes of header values and {} of name",
            layout.header_width, layout.name_width
        );
        return refuse(
            format!("the store has room for only {room}"),
            "write it to a new store, and merge the two with `fits2zarr copy`",
        );
    }
    Ok(resampled)
}
