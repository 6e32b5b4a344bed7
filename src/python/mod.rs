//! The extension module behind the Python package in `fits2zarr/`.

mod logs;
mod run;

use std::collections::BTreeMap;
use std::ffi::OsString;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::cli::{self, Cli};
use crate::dataset::chunks::{self, ChunkSpec, Template};
use crate::{Error, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(program, module)?)?;
    module.add_function(wrap_pyfunction!(options, module)?)?;
    module.add_function(wrap_pyfunction!(normalize_chunks, module)?)?;
    module.add_function(wrap_pyfunction!(run::run, module)?)
}

/// Runs the program and returns its exit status.
#[pyfunction]
fn program(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| cli::main(arguments))
}

/// The long name of each option of `command`, whether it takes a value, and its help.
#[pyfunction]
fn options(command: &str) -> Vec<(String, bool, String)> {
    let describe = |arg: &clap::Arg| {
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        let takes_value = arg.get_action().takes_values();
        Some((arg.get_long()?.to_owned(), takes_value, help))
    };
    let definition = Cli::definition();
    let command = definition.find_subcommand(command).into_iter();
    let arguments = command.flat_map(clap::Command::get_arguments);
    let shown = arguments.filter(|arg| !arg.is_hide_set());
    shown.filter_map(describe).collect()
}

/// The chunk length along each of `dimensions`. Extents are spelled as on the command line.
#[pyfunction]
fn normalize_chunks(
    extents: Vec<(String, String)>,
    dimensions: Vec<(String, usize)>,
    item_sizes: Vec<usize>,
    split_vars: bool,
    previous: BTreeMap<String, usize>,
) -> PyResult<Vec<usize>> {
    let template = Template {
        dimensions,
        item_sizes,
    };
    let pairs = extents
        .into_iter()
        .map(|(name, extent)| Ok((name, extent.parse()?)));
    pairs
        .collect::<Result<Vec<_>>>()
        .and_then(ChunkSpec::from_pairs)
        .and_then(|spec| chunks::normalize_chunks(&spec, &template, split_vars, Some(&previous)))
        .map_err(|error: Error| PyValueError::new_err(error.to_string()))
}
