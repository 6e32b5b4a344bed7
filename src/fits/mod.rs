//! A header becomes a typed image description; byte ranges become pixels.

mod card;
mod celestial;
mod hdu;
mod header;
mod image;
mod pixels;

pub use celestial::{header_on_grid, read_grid, wcs_header};
pub use hdu::Hdu;
pub use header::Header;
pub use image::{
    Image, Note, Options, Plane, Product, TimeFrom, describe, has_fits_suffix, product_of,
};
pub use pixels::{Encoding, Reader, Rows, Sample};
