//! Files that list locations.

use std::io::Read;
use std::path::Path;

use crate::storage::Location;
use crate::storage::disk::input_error;
use crate::{Error, Result};

/// Room for a million long URLs.
pub(super) const LIMIT: u64 = 256 << 20;

pub(super) fn read_local(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes));
    read.map_err(|error| input_error(path, &error))?;
    Ok(bytes)
}

/// Blank lines, and lines that start with `#`, are passed over. Space and quotes around a location are dropped.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Location>> {
    if bytes.len() as u64 > LIMIT {
        return Err(Error::input(format!(
            "a list may have at most {} MiB",
            LIMIT >> 20
        )));
    }
    let text = std::str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| {
            Error::input("is not UTF-8 text")
                .with_help("save the list as UTF-8, with one location a line")
        })?;
    let lines = text
        .lines()
        .zip(1..)
        .flat_map(|(line, number)| line.split('\r').map(move |line| (line, number)));
    lines
        // Lists that were joined together have byte-order marks in the middle too.
        .map(|(line, number)| (line.trim_start_matches('\u{feff}').trim(), number))
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| {
            let unquoted = line
                .strip_prefix('"')
                .and_then(|line| line.strip_suffix('"'));
            unquoted
                .unwrap_or(line)
                .parse()
                .map_err(|error: Error| error.about(format!("line {number}")))
        })
        .collect()
}
