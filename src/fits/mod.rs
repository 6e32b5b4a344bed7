//! A header becomes a typed image description; byte ranges become pixels.

mod axis_key;
mod cache;
mod card;
mod celestial;
mod checksum;
mod columns;
mod data;
mod encoding;
mod gzip;
mod hdu;
mod header;
mod image;
pub mod limits;
mod pixels;
mod stream;
mod strides;
mod tiles;
mod units;

pub use celestial::{HEADER_GROWTH, header_on_grid, read_grid, wcs_header};
pub use encoding::{Encoding, Sample};
pub use hdu::{Hdu, Scanner};
pub use header::Header;
pub use image::{
    Image, Note, Options, Plane, Product, TimeFrom, describe, grid_of, has_fits_suffix, product_of,
    time_of,
};
pub use pixels::{Reader, Rows};
pub use units::same_units;
