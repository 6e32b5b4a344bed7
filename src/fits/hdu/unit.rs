//! One header and data unit of any kind.

use std::ops::Range;

use bytes::Bytes;

use super::cards;
use crate::fits::encoding::{count, integer};
use crate::fits::limits::{self, MAX_AXES, MAX_HEADER_BYTES};
use crate::fits::stream::{Stream, truncated};
use crate::fits::{Header, Sample};
use crate::{Error, Result};

/// Headers and data are padded to a multiple of this many bytes.
pub const BLOCK: u64 = 2880;
/// The first request for a header: 396 cards, which hold an ordinary primary header and an extension's.
pub const FIRST_READ: u64 = 11 * BLOCK;

/// What a unit holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Image,
    CompressedImage,
    /// An array of fewer than two axes.
    Line,
    Empty,
    RandomGroups,
    BinaryTable,
    OtherExtension,
}

impl Kind {
    /// For messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Image | Self::CompressedImage => "an image",
            Self::Line => "an array of one axis",
            Self::Empty => "a header without data",
            Self::RandomGroups => "random groups (UVFITS visibilities)",
            Self::BinaryTable => "a binary table",
            Self::OtherExtension => "an ASCII table or other extension",
        }
    }
}

/// A header as the file has it, and where its data lie.
#[derive(Debug)]
pub struct Unit {
    pub kind: Kind,
    pub start: u64,
    /// Without END.
    pub cards: Bytes,
    pub header: Header,
    /// Without padding.
    pub data: Range<u64>,
}

impl Unit {
    /// The unit at `start`, or `None` if the units end there. Anything may follow the last one.
    pub async fn read(stream: &mut Stream, start: u64) -> Result<Option<Self>> {
        let mut bytes = stream.held_from(start);
        if bytes.len() < cards::CARD {
            bytes = stream.hold(start..start + FIRST_READ).await?;
        }
        if start > 0 && !bytes.starts_with(b"XTENSION") {
            return Ok(None);
        }
        loop {
            if let Some(cards) = cards::before_end(&bytes) {
                return Self::parse(start, bytes.slice_ref(cards)).map(Some);
            }
            let searched = bytes.len() as u64;
            if searched >= MAX_HEADER_BYTES {
                return Err(Error::input(format!(
                    "the header has no END card within the limit of {MAX_HEADER_BYTES} bytes"
                )));
            }
            let length = (8 * searched).clamp(FIRST_READ, MAX_HEADER_BYTES);
            bytes = stream.hold(start..start + length).await?;
            if bytes.len() as u64 <= searched {
                return Err(truncated("it ends inside a header, before the END card"));
            }
        }
    }

    /// The unit that has `cards` at `start`.
    pub fn parse(start: u64, cards: Bytes) -> Result<Self> {
        let header = Header::from_cards(&cards);
        let lengths = lengths(&header, "NAXIS")?;
        let kind = kind(&header, &lengths, start == 0)?;
        let mut values = match (kind, &lengths[..]) {
            (_, []) => 0,
            (Kind::RandomGroups, [_, group @ ..]) => limits::product(group.iter().copied()),
            _ => limits::product(lengths.iter().copied()),
        };
        if start > 0 || kind == Kind::RandomGroups {
            let number = |key| {
                header
                    .try_integer(key)
                    .map(|value| value.map(|value| value as u64))
            };
            values = values
                .saturating_add(number("PCOUNT")?.unwrap_or(0))
                .saturating_mul(number("GCOUNT")?.unwrap_or(1).max(1));
        }
        let size = Sample::from_bitpix(integer(&header, "BITPIX")?)?.size();
        let data_start = start + ((cards.len() + cards::CARD) as u64).next_multiple_of(BLOCK);
        Ok(Self {
            kind,
            start,
            cards,
            header,
            data: data_start..data_start.saturating_add(values.saturating_mul(size as u64)),
        })
    }

    /// Where the next unit would start, once this one is known to fit in the file.
    pub fn end(&self, stream: &Stream) -> Result<u64> {
        if !self.data.is_empty() {
            stream.check_reaches(self.data.end)?;
        }
        Ok(self.data.end.next_multiple_of(BLOCK))
    }

    pub fn is_named(&self, name: &str) -> bool {
        (self.start == 0 && name.eq_ignore_ascii_case("PRIMARY"))
            || (self.header.text("EXTNAME")).is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// The header of this unit's image, and whether any of it comes from the cards `primary`.
    pub fn image_header(&self, primary: &[u8]) -> (Header, bool) {
        let inherited = match self.start {
            0 => Vec::new(),
            _ => cards::inherited(primary, &self.header),
        };
        let mut image = match self.kind {
            Kind::CompressedImage => cards::uncompressed(&self.cards, &self.header),
            _ if inherited.is_empty() => return (self.header.clone(), false),
            _ => self.cards.to_vec(),
        };
        image.extend(&inherited);
        (Header::from_cards(&image), !inherited.is_empty())
    }
}

/// The lengths of the axes that the card `key` (NAXIS or ZNAXIS) counts.
pub fn lengths(header: &Header, key: &str) -> Result<Vec<usize>> {
    let axes = count(header, key)?;
    limits::check(axes as u64, MAX_AXES, "axes")?;
    (1..=axes)
        .map(|axis| count(header, &format!("{key}{axis}")))
        .collect()
}

fn kind(header: &Header, own_lengths: &[usize], is_primary: bool) -> Result<Kind> {
    let array = |lengths: &[usize], image| match lengths.len() {
        _ if lengths.contains(&0) => Kind::Empty,
        0 => Kind::Empty,
        1 => Kind::Line,
        _ => image,
    };
    let is_set = |key| header.logical(key) == Some(true);
    Ok(match header.text("XTENSION").as_deref() {
        _ if is_primary && own_lengths.first() == Some(&0) && is_set("GROUPS") => {
            Kind::RandomGroups
        }
        _ if is_primary => array(own_lengths, Kind::Image),
        Some("IMAGE" | "IUEIMAGE") => array(own_lengths, Kind::Image),
        Some("BINTABLE") if is_set("ZIMAGE") => {
            array(&lengths(header, "ZNAXIS")?, Kind::CompressedImage)
        }
        Some("BINTABLE" | "A3DTABLE") => Kind::BinaryTable,
        _ => Kind::OtherExtension,
    })
}
