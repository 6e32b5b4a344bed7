//! What the header of a tile-compressed image says about its tiles.

use serde::{Deserialize, Serialize};

use super::table::{Table, bad};
use crate::fits::limits::{self, MAX_EXPANSION, MAX_SPARSE_EXPANSION, MAX_TILE_PIXELS};
use crate::fits::{Encoding, Header};
use crate::{Error, Result};

/// ZCMPTYPE and its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Rice { block: usize, bytes: usize },
    Gzip,
    ShuffledGzip,
    Hcompress { smooth: bool },
    Plio,
    None,
}

/// How floats became integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Quantization {
    Plain,
    /// `seed` is ZDITHER0. The second method keeps zeros exact.
    Dithered {
        seed: i64,
        keeps_zero: bool,
    },
}

/// How an image is cut into tiles and how they are coded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tiling {
    /// ZTILEn, clipped to the image.
    pub shape: Box<[usize]>,
    pub codec: Codec,
    pub quantization: Option<Quantization>,
    pub table: Table,
}

impl Tiling {
    /// From the table's header, for an image of `lengths` in `stored` bytes.
    pub fn new(
        header: &Header,
        lengths: &[usize],
        encoding: Encoding,
        stored: u64,
    ) -> Result<Self> {
        let table = Table::new(header, stored)?;
        let shape = shape(header, lengths)?;
        let codec = codec(header)?;
        let tiles = limits::product(
            lengths
                .iter()
                .zip(&shape)
                .map(|(all, one)| all.div_ceil(*one)),
        );
        if tiles != table.rows as u64 {
            return Err(bad(format!("got {} rows, expected {tiles}", table.rows)));
        }
        let tile_pixels = limits::product(shape.iter().copied());
        limits::check(tile_pixels, MAX_TILE_PIXELS, "pixels in a compressed tile")?;
        let bytes = limits::product(lengths.iter().copied().chain([encoding.sample.size()]));
        let limit = match codec {
            Codec::Hcompress { .. } | Codec::Plio => MAX_SPARSE_EXPANSION,
            _ => MAX_EXPANSION,
        };
        limits::check(
            bytes / stored,
            limit,
            "image bytes for each compressed byte",
        )?;
        Ok(Self {
            quantization: quantization(header, &table, codec, encoding)?,
            shape,
            codec,
            table,
        })
    }
}

fn shape(header: &Header, lengths: &[usize]) -> Result<Box<[usize]>> {
    let side = |(axis, &length): (usize, &usize)| {
        let key = format!("ZTILE{}", axis + 1);
        match header.try_integer(&key)? {
            None if axis == 0 => Ok(length),
            None => Ok(1),
            Some(side @ 1..) => Ok(length.min(side as usize)),
            Some(side) => Err(bad(format!("got {key} = {side}, expected 1 or more"))),
        }
    };
    lengths.iter().enumerate().map(side).collect()
}

fn codec(header: &Header) -> Result<Codec> {
    match header.text("ZCMPTYPE").unwrap_or_default().as_str() {
        "RICE_1" | "RICE_ONE" => {
            let block = parameter(header, "BLOCKSIZE").unwrap_or(32);
            let bytes = parameter(header, "BYTEPIX").unwrap_or(4);
            if block < 1 || ![1, 2, 4].contains(&bytes) {
                return Err(bad(format!(
                    "got BLOCKSIZE = {block} and BYTEPIX = {bytes}, expected 1 or more and 1, 2 or 4"
                )));
            }
            Ok(Codec::Rice {
                block: block as usize,
                bytes: bytes as usize,
            })
        }
        "GZIP_1" => Ok(Codec::Gzip),
        "GZIP_2" => Ok(Codec::ShuffledGzip),
        "HCOMPRESS_1" => Ok(Codec::Hcompress {
            smooth: parameter(header, "SMOOTH").unwrap_or(0) != 0,
        }),
        "PLIO_1" => Ok(Codec::Plio),
        "NOCOMPRESS" => Ok(Codec::None),
        other => Err(Error::input(format!(
            "unknown tile compression: got ZCMPTYPE = {other:?}, \
             expected RICE_1, GZIP_1, GZIP_2, HCOMPRESS_1, PLIO_1 or NOCOMPRESS"
        ))
        .with_help("decompress the file with the program that wrote it")),
    }
}

/// The ZVALn whose ZNAMEn is `name`. Some writers give a flag as a logical.
fn parameter(header: &Header, name: &str) -> Option<i64> {
    let index = (1..1000)
        .map_while(|number| header.text(&format!("ZNAME{number}")))
        .position(|own| own.eq_ignore_ascii_case(name))?;
    let key = format!("ZVAL{}", index + 1);
    (header.float(&key).map(|value| value as i64)).or(header.logical(&key).map(i64::from))
}

fn quantization(
    header: &Header,
    table: &Table,
    codec: Codec,
    encoding: Encoding,
) -> Result<Option<Quantization>> {
    if !encoding.sample.is_float() {
        return match table.changes_values() {
            true => Err(bad("an integer image has ZSCALE or ZZERO")),
            false => Ok(None),
        };
    }
    let method = header.text("ZQUANTIZ");
    if !table.is_scaled() || method.as_deref() == Some("NONE") {
        return match codec {
            Codec::Gzip | Codec::ShuffledGzip | Codec::None => Ok(None),
            _ => Err(bad("floats are coded as integers, but there is no ZSCALE")),
        };
    }
    let seed = header.try_integer("ZDITHER0")?.unwrap_or(1);
    let dithered = |keeps_zero| Ok(Some(Quantization::Dithered { seed, keeps_zero }));
    match method.as_deref() {
        None | Some("NO_DITHER") => Ok(Some(Quantization::Plain)),
        Some("SUBTRACTIVE_DITHER_1") => dithered(false),
        Some("SUBTRACTIVE_DITHER_2") => dithered(true),
        Some(other) => Err(bad(format!(
            "got ZQUANTIZ = {other:?}, expected NO_DITHER, SUBTRACTIVE_DITHER_1 or SUBTRACTIVE_DITHER_2"
        ))),
    }
}
