//! An image's header as it would be alone in its file: uncompressed, and with what it inherits.

use std::collections::HashSet;

use crate::fits::Header;

/// The bytes of one card.
pub const CARD: usize = 80;

/// Each of these dates an observation.
const DATES: &[&str] = &[
    "DATE-OBS", "DATE_OBS", "MJD-OBS", "DATE-BEG", "MJD-BEG", "DATE-AVG", "MJD-AVG",
];
/// These mean something only beside the date of their own header.
const DATE_PARTS: &[&str] = &["TIME-OBS", "TIMESYS"];
/// These describe one unit alone, as do the structural cards.
const NOT_INHERITED: &[&str] = &[
    "", "COMMENT", "HISTORY", "EXTEND", "BLOCKED", "NEXTEND", "EXTNAME", "EXTVER", "BSCALE",
    "BZERO", "BLANK",
];
const STRUCTURAL: &[&str] = &[
    "SIMPLE", "XTENSION", "BITPIX", "NAXIS", "PCOUNT", "GCOUNT", "CHECKSUM", "DATASUM",
];
/// The cards of the tile table and of its compression, without their index.
const COMPRESSION: &[&str] = &[
    "TFIELDS", "THEAP", "TTYPE", "TFORM", "TUNIT", "TNULL", "TSCAL", "TZERO", "TDISP", "TDIM",
    "ZIMAGE", "ZCMPTYPE", "ZMASKCMP", "ZQUANTIZ", "ZDITHER", "ZBLANK", "ZSCALE", "ZZERO", "ZTILE",
    "ZNAME", "ZVAL", "ZSIMPLE", "ZTENSION", "ZBITPIX", "ZNAXIS", "ZEXTEND", "ZBLOCKED", "ZPCOUNT",
    "ZGCOUNT", "ZHECKSUM", "ZDATASUM",
];

/// The cards before END, if `bytes` hold an END card.
pub fn before_end(bytes: &[u8]) -> Option<&[u8]> {
    let end = bytes.chunks_exact(CARD).position(|card| {
        card.starts_with(b"END") && card[3..8].iter().all(|byte| matches!(byte, b' ' | 0))
    })?;
    Some(&bytes[..end * CARD])
}

/// The cards of the image that a table of compressed tiles holds.
pub fn uncompressed(cards: &[u8], table: &Header) -> Vec<u8> {
    let renamed = |from: &str, to: &str| {
        let card = cards.chunks_exact(CARD).find(|card| key(card) == from);
        card.map_or_else(Vec::new, |card| {
            [format!("{to:8}").as_bytes(), &card[8..]].concat()
        })
    };
    let mut image = renamed("ZSIMPLE", "SIMPLE");
    let is_extension = image.is_empty();
    if is_extension {
        image.extend(format!("{:80}", "XTENSION= 'IMAGE   '").bytes());
    }
    image.extend(renamed("ZBITPIX", "BITPIX"));
    image.extend(renamed("ZNAXIS", "NAXIS"));
    for axis in 1..=table.integer("ZNAXIS").unwrap_or(0) {
        image.extend(renamed(&format!("ZNAXIS{axis}"), &format!("NAXIS{axis}")));
    }
    if is_extension {
        image.extend(integer_card("PCOUNT", 0));
        image.extend(integer_card("GCOUNT", 1));
    }
    image.extend(renamed("ZEXTEND", "EXTEND"));
    image.extend(renamed("ZBLOCKED", "BLOCKED"));
    let has_default_name = table.text("EXTNAME").as_deref() == Some("COMPRESSED_IMAGE");
    image.extend(select(cards, |key| {
        !(STRUCTURAL.contains(&stem(key))
            || COMPRESSION.contains(&stem(key))
            || (key == "EXTNAME" && has_default_name))
    }));
    image.extend(renamed("ZHECKSUM", "CHECKSUM"));
    image.extend(renamed("ZDATASUM", "DATASUM"));
    if let Some(blank) = missing_blank(table) {
        image.extend(integer_card("BLANK", blank));
    }
    image
}

/// The BLANK of an integer image whose nulls are marked only by ZBLANK.
fn missing_blank(table: &Header) -> Option<i64> {
    let bits = table
        .integer("ZBITPIX")
        .filter(|bits| (8..=64).contains(bits))?;
    if table.contains("BLANK") {
        return None;
    }
    table.integer("ZBLANK").or_else(|| {
        (1..1000)
            .map_while(|column| table.text(&format!("TTYPE{column}")))
            .any(|name| name == "ZBLANK")
            .then_some(if bits == 8 { 128 } else { -1 << (bits - 1) })
    })
}

/// The cards of `primary` that apply to an extension: the date if it has none of its own, and
/// with `INHERIT = T` all else that it lacks.
pub fn inherited(primary: &[u8], extension: &Header) -> Vec<u8> {
    let own: HashSet<&str> = extension.keys().collect();
    let is_dated = DATES.iter().any(|key| own.contains(key));
    // A primary unit with data of its own has cards, such as a WCS, that describe only that data.
    let inherits = extension.logical("INHERIT") == Some(true)
        && Header::from_cards(primary).integer("NAXIS") == Some(0);
    select(primary, |key| match key {
        _ if own.contains(key) => false,
        "TIMESYS" if inherits => true,
        _ if DATES.contains(&key) || DATE_PARTS.contains(&key) => !is_dated,
        _ => inherits && !STRUCTURAL.contains(&stem(key)) && !NOT_INHERITED.contains(&key),
    })
}

/// The cards whose key passes `keep`, each with its CONTINUE cards.
fn select(cards: &[u8], keep: impl Fn(&str) -> bool) -> Vec<u8> {
    let mut selected = Vec::new();
    let mut keeping = false;
    for card in cards.chunks_exact(CARD) {
        if key(card) != "CONTINUE" {
            keeping = keep(key(card));
        }
        if keeping {
            selected.extend_from_slice(card);
        }
    }
    selected
}

fn key(card: &[u8]) -> &str {
    str::from_utf8(&card[..8]).unwrap_or_default().trim_end()
}

fn stem(key: &str) -> &str {
    key.trim_end_matches(|letter: char| letter.is_ascii_digit())
}

fn integer_card(key: &str, value: i64) -> Vec<u8> {
    format!("{key:8}= {value:20}{:50}", "").into_bytes()
}
