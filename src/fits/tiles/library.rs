//! HCOMPRESS and PLIO, by `fitsio-pure`. It decodes whole images only, so each tile is dressed as one.

use fitsio_pure::hdu::{Hdu, HduInfo};
use fitsio_pure::header::Card;
use fitsio_pure::image::ImageData;
use fitsio_pure::tiled::read_tiled_image;
use fitsio_pure::value::Value;

use super::Fault;
use crate::fits::{Encoding, Sample};

/// The bytes of a Q descriptor.
const DESCRIPTOR: usize = 16;

/// The pixels of an HCOMPRESS_1 tile.
pub fn hcompress(
    tile: &[u8],
    pixels: usize,
    smooth: bool,
    sample: Sample,
) -> Result<Vec<i32>, Fault> {
    let mut values =
        decode("HCOMPRESS_1", tile, pixels, smooth).ok_or("its HCOMPRESS data are corrupt")?;
    // Lossy coding can overshoot the type's range. CFITSIO clips too; wrapping would turn white to black.
    let (least, most) = match sample {
        Sample::U8 => (0, 255),
        Sample::I16 => (i16::MIN.into(), i16::MAX.into()),
        _ => return Ok(values),
    };
    values
        .iter_mut()
        .for_each(|value| *value = (*value).clamp(least, most));
    Ok(values)
}

/// The pixels of a PLIO_1 tile.
pub fn plio(tile: &[u8], pixels: usize, encoding: Encoding) -> Result<Vec<i32>, Fault> {
    let mut values = decode("PLIO_1", tile, pixels, false).ok_or("its PLIO data are corrupt")?;
    // PLIO holds no negative numbers, so unsigned pixels are written without their offset.
    if encoding.sample == Sample::I16 && encoding.zero == 32768.0 {
        values
            .iter_mut()
            .for_each(|value| *value = value.wrapping_sub(32768));
    }
    Ok(values)
}

fn decode(codec: &str, tile: &[u8], pixels: usize, smooth: bool) -> Option<Vec<i32>> {
    let data = [&(tile.len() as u64).to_be_bytes(), &[0; 8], tile].concat();
    let text = |text: &str| Value::String(text.to_owned());
    let cards = [
        (b"TTYPE1  ", text("COMPRESSED_DATA")),
        (b"TFORM1  ", text("1QB")),
        (b"ZNAME1  ", text("SMOOTH")),
        (b"ZVAL1   ", Value::Logical(smooth)),
    ];
    let hdu = Hdu {
        info: HduInfo::CompressedImage {
            zbitpix: 32,
            znaxes: vec![pixels],
            zcmptype: codec.to_owned(),
            ztile: vec![pixels],
            blocksize: 0,
            rice_bytepix: 0,
            naxis1: DESCRIPTOR,
            naxis2: 1,
            pcount: tile.len(),
            tfields: 1,
        },
        header_start: 0,
        data_start: 0,
        data_len: data.len(),
        cards: Vec::from(cards.map(|(keyword, value)| Card {
            keyword: *keyword,
            value: Some(value),
            comment: None,
        })),
    };
    match read_tiled_image(&data, &hdu) {
        Ok(ImageData::I32(values)) => Some(values),
        _ => None,
    }
}
