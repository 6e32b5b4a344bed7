//! Puts planes together as FITS files.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use itertools::{Itertools, izip};

use crate::dataset::{Array, Cell, Dataset, Decoded, Entry, Layout, Record};
use crate::fits::Header;
use crate::sky::Window;
use crate::tile::{Tally, untranspose};
use crate::{Error, Monitor, Result};

const FITS_BLOCK: usize = 2880;
/// The standard has no keywords for more.
const MOST_WCS_AXES: i64 = 99;

/// The FITS rows that one row of tiles holds.
struct Band {
    rows: Vec<u8>,
    tally: Tally,
}

/// The parts of a FITS file for each of `planes`, or why the store cannot give it.
pub async fn assemble(
    dataset: &Dataset,
    planes: &[(Cell, Entry)],
    memory: usize,
    monitor: &Monitor,
) -> Result<Vec<Result<Vec<Bytes>>>> {
    let layout = &dataset.journal.layout;
    let ([width, height], band_height) = (layout.grid.shape(), layout.chunks[4]);
    let band = || {
        Mutex::new(Band {
            rows: Vec::new(),
            tally: Tally::without_noise(),
        })
    };
    let bands = |_| {
        (0..height.div_ceil(band_height))
            .map(|_| band())
            .collect_vec()
    };
    let images = Arc::new(planes.iter().map(bands).collect_vec());
    let (shared, monitor) = (images.clone(), monitor.clone());
    let place = move |chunk: Decoded| {
        chunk.for_each(|at, tile| {
            let band = &shared[at][tile.window.m.start / band_height];
            let band = &mut *band.lock().expect("no holder panics");
            if band.rows.is_empty() {
                band.rows = vec![0; tile.window.m.len() * width * tile.dtype.size()];
            }
            band.tally.add(tile);
            untranspose(tile, &mut band.rows);
            monitor.advance((tile.window.area() * tile.dtype.size()) as u64);
        });
    };
    let cells = planes.iter().map(|(cell, _)| *cell).collect_vec();
    let whole = Window::whole([width, height]);
    let flaws = dataset
        .scan(Array::Sky, &cells, &whole, memory, place)
        .await?;

    let files = izip!(planes, flaws, images.iter()).map(|((_, entry), flaw, bands)| {
        if let Some(flaw) = flaw {
            return Err(Error::damaged(flaw.message));
        }
        let mut parts = vec![header(layout, entry)?.to_blocks().into()];
        let mut tally = Tally::without_noise();
        for band in bands {
            let band = &mut *band.lock().expect("no holder panics");
            tally.merge(band.tally.clone());
            parts.push(Bytes::from(std::mem::take(&mut band.rows)));
        }
        if tally.finish().checksum != entry.record.checksum.0 {
            return Err(Error::damaged(Record::WRONG_PIXELS));
        }
        let length = width * height * layout.dtype.size();
        parts.push(vec![0; length.next_multiple_of(FITS_BLOCK) - length].into());
        Ok(parts)
    });
    Ok(files.collect())
}

/// The stored header, which already describes the plane alone, with a word on what was lost.
fn header(layout: &Layout, entry: &Entry) -> Result<Header> {
    let mut header = Header::from_text(&entry.header);
    let lengths = ["NAXIS1", "NAXIS2"].map(|key| header.integer(key));
    if header.keys().next() != Some("SIMPLE")
        || lengths != layout.grid.shape().map(|length| Some(length as i64))
    {
        return Err(Error::damaged("its header does not describe its pixels"));
    }
    let bitpix = layout.dtype.bitpix();
    if header.integer("BITPIX") != Some(bitpix) {
        header.set_integer("BITPIX", bitpix);
    }
    // Validators want every axis described if one is, and a frequency axis may have been added.
    let axes = header.integer("WCSAXES").max(header.integer("NAXIS"));
    for axis in 1..=axes.unwrap_or(0).min(MOST_WCS_AXES) {
        let [kind, value, pixel] = ["CTYPE", "CRVAL", "CRPIX"].map(|stem| format!("{stem}{axis}"));
        if !header.contains(&kind) {
            header.set_text(&kind, "");
        }
        for key in [value, pixel] {
            if !header.contains(&key) {
                header.set_float(&key, 0.0);
            }
        }
    }
    let changes = entry.record.changes;
    if changes.narrowed {
        header.add_history("fits2zarr rounded the pixels to 32-bit floats");
    }
    if changes.quantized {
        let step = entry.summary.quantization_step;
        header.add_history(&format!(
            "fits2zarr rounded the pixels to steps of {step:e}"
        ));
    }
    Ok(header)
}
