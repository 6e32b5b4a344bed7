//! Chunk specifications, with the meaning of `xarray_beam.normalize_chunks`.
#![allow(unused_variables, dead_code)]

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What a specification asks of one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Length(usize),
    Bytes(u64),
}

/// Such as `time=-1,...=100MB`; a string in JSON too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkSpec(());

impl ChunkSpec {
    /// What `dimension` gets by its own name.
    pub fn named(&self, dimension: &str) -> Option<Extent> {
        todo!()
    }
    /// What `dimension` gets by name, by `...` or by a bare value.
    pub fn get(&self, dimension: &str) -> Option<Extent> {
        todo!()
    }
    /// Names `dimension`, replacing what it had.
    pub fn set(&mut self, dimension: &str, extent: Extent) {
        todo!()
    }
}
impl FromStr for ChunkSpec {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}
impl fmt::Display for ChunkSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}

/// The dimensions of a dataset, in order, and the item size of each of its variables.
#[derive(Clone, Debug)]
pub struct Template {
    pub dimensions: Vec<(String, usize)>,
    pub item_sizes: Vec<usize>,
}

/// The chunk length for each dimension of `template`, in its order.
pub fn normalize_chunks(
    spec: &ChunkSpec,
    template: &Template,
    split_vars: bool,
    previous: Option<&BTreeMap<String, usize>>,
) -> Result<Vec<usize>> {
    todo!()
}
