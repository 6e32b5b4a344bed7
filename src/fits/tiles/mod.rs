//! Tile-compressed images, as section 10 of the FITS standard defines them.

mod table;
mod tiling;

pub use self::tiling::Tiling;
