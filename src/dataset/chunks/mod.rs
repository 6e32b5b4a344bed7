//! Chunk specifications, with the meaning of `xarray_beam.normalize_chunks`.

mod fit;
mod spec;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use itertools::Itertools;

use self::fit::Axis;
pub use self::spec::{ChunkSpec, Extent};
use crate::{Error, Result};

/// The dimensions of a dataset, in order, and the item size of each of its variables.
#[derive(Clone, Debug)]
pub struct Template {
    pub dimensions: Vec<(String, usize)>,
    pub item_sizes: Vec<usize>,
}

/// The chunk length for each dimension of `template`, in its order.
///
/// An element's size is the sum of the item sizes, or with `split_vars` the largest. A dimension
/// that `spec` leaves out takes its length in `previous`, or else its whole size. Byte sizes aim
/// at multiples of `previous`. An empty dimension gets a length of 1.
pub fn normalize_chunks(
    spec: &ChunkSpec,
    template: &Template,
    split_vars: bool,
    previous: Option<&BTreeMap<String, usize>>,
) -> Result<Vec<usize>> {
    let previous = previous.filter(|previous| !previous.is_empty());
    let names = || template.dimensions.iter().map(|(name, _)| name);
    let mut given = spec
        .names()
        .chain(previous.into_iter().flat_map(|p| p.keys()));
    if let Some(unknown) = given.find(|name| !names().contains(name)) {
        return Err(Error::usage(format!(
            "got chunks for the dimension {unknown:?}, expected one of: {}",
            names().join(", ")
        )));
    }
    if let Some((name, _)) = previous.into_iter().flatten().find(|(_, n)| **n == 0) {
        return Err(Error::usage(format!(
            "got previous chunks of 0 along {name}, expected 1 or more"
        )));
    }

    let axis = |(name, size): &(String, usize)| {
        let size = (*size).max(1);
        let previous = previous.and_then(|p| p.get(name)).map_or(size, |n| *n);
        let length = match spec.get(name) {
            Some(Extent::Bytes(_)) => None,
            Some(Extent::Length(length)) => Some(length),
            Some(Extent::Whole) => Some(size),
            None => Some(previous),
        };
        Axis {
            size,
            previous: previous.min(size),
            length,
        }
    };
    let mut axes: Vec<_> = template.dimensions.iter().map(axis).collect();
    if let Some(bytes) = spec.bytes()? {
        let sizes = template.item_sizes.iter().map(|&size| size as f64);
        let element = if split_vars {
            sizes.fold(0.0, f64::max)
        } else {
            sizes.sum()
        };
        let elements = bytes as f64 / element.max(1.0);
        match previous {
            Some(_) => fit::scale_previous(&mut axes, elements),
            None => fit::share_evenly(&mut axes, elements),
        }
    }
    let clipped = |axis: &Axis| axis.length.unwrap_or(axis.size).clamp(1, axis.size);
    Ok(axes.iter().map(clipped).collect())
}
