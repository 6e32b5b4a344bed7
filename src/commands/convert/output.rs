//! An OUTPUT is a store, or a folder to put one in.

use crate::storage::Location;

/// The name that `ovro-ingest` gives its store.
const DEFAULT_NAME: &str = "ovro_lwa_full_lm_only.zarr";

/// The help of `--zarr-name`.
pub fn name_help() -> String {
    format!(
        "The store's name inside an OUTPUT that does not end in .zarr [default: {DEFAULT_NAME}]"
    )
}

/// The store that an OUTPUT stands for.
pub fn store_location(output: &Location, name: Option<&str>) -> Location {
    match output.name().ends_with(".zarr") {
        true => output.clone(),
        false => output.join(name.unwrap_or(DEFAULT_NAME)),
    }
}
