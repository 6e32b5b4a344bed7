//! Reads arbitrary bytes as a FITS file, and panics if the reader breaks a promise.

use std::sync::{Arc, LazyLock};

use fits2zarr::cpu::Cpu;
use fits2zarr::fits::{Image, Options, Reader, describe, grid_of};
use fits2zarr::sky::{Hertz, Mjd};
use fits2zarr::storage::{Access, File, Finder, Location};
use fits2zarr::{ErrorKind, Result};
use object_store::{ObjectStoreExt, memory::InMemory};
use tokio::runtime::{Builder, Runtime};

/// Images that say they need more memory than this are described but not read.
const MEMORY: usize = 80 << 20;
/// Nor are those with more pixels than this, which are legal but slow.
const PIXELS: usize = 1 << 20;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// Whether the file was read to its end. Every failure must be blamed on the input.
pub fn exercise(bytes: &[u8]) -> bool {
    let outcome = RUNTIME.block_on(read(bytes));
    let check = |error: &fits2zarr::Error| assert_eq!(error.kind(), ErrorKind::Input, "{error}");
    outcome.inspect_err(check).unwrap_or(false)
}

async fn file_of(bytes: Vec<u8>) -> File {
    let store = Arc::new(InMemory::new());
    store.put(&"in.fits".into(), bytes.into()).await.unwrap();
    let (finder, inputs) = (
        Finder::new(Access::default()),
        [Location::in_store(store, "in.fits")],
    );
    let (mut found, _) = finder.find(&inputs, |_| false).await.unwrap();
    found.remove(0).0
}

async fn read(bytes: &[u8]) -> Result<bool> {
    let file = file_of(bytes.to_vec()).await;
    let options = Options {
        frequency: Some(Hertz(1e8)),
        time: Some(Mjd(6e4)),
        ..Options::default()
    };
    let image = describe(&file, &options).await?;
    let [width, height] = image.grid.shape();
    if image.hdu.memory_when_open() + image.hdu.memory_for(height) > MEMORY
        || width * height * image.planes.len() > PIXELS
    {
        return Ok(false);
    }
    let reader = Reader::open(&file, &image.hdu, &Cpu::inline()).await?;
    let last = image.planes.len() - 1;
    check_plane_header(&image, &reader, last).await;
    let size = image.hdu.encoding().sample.size();
    for plane in [last, 0] {
        for m in [height / 2..height, 0..height / 2] {
            let pieces = reader.rows(plane, m.clone()).await?;
            let length: usize = pieces.iter().map(|rows| rows.bytes.len()).sum();
            assert_eq!(length, m.len() * width * size);
        }
    }
    reader.verify().await?;
    Ok(true)
}

/// A plane's header and pixels must be a file with the same labels.
async fn check_plane_header(image: &Image, reader: &Reader, plane: usize) {
    let header = image.plane_header(reader.header(), plane, image.dtype);
    assert!(header.to_text(usize::MAX).unwrap().len() <= image.header_bytes);
    assert!(header.to_text(image.value_bytes).is_some());
    let [width, height] = grid_of(&header).unwrap().shape();
    let mut bytes = header.to_blocks();
    bytes.resize(bytes.len() + width * height * image.dtype.size(), 0);
    let alone = describe(&file_of(bytes).await, &Options::default())
        .await
        .unwrap();
    let (got, expected) = (&alone.planes[0], &image.planes[plane]);
    assert_eq!((got.time, got.stokes), (expected.time, expected.stokes));
    assert!((got.frequency.0 / expected.frequency.0 - 1.0).abs() < 1e-9);
    assert_eq!(got.beam.is_some(), expected.beam.is_some());
    assert_eq!(alone.grid.shape(), image.grid.shape());
}
