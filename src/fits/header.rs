//! The cards of one header.

use super::card::{Card, Value, WIDTH};
use crate::{Error, Result};

/// Bytes in a FITS block.
const BLOCK: usize = 2880;

/// The cards of one header, without END.
///
/// Values are parsed when asked for. Of cards with one keyword the first counts, as in astropy.
/// The `try_` accessors tell a malformed card from an absent one: use them wherever a default
/// would change pixels or labels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    cards: Vec<Card>,
    /// The [`tag`] of each card, so that a look-up scans integers.
    tags: Vec<u64>,
}

/// The first eight bytes of a keyword, in either case.
fn tag(key: &[u8]) -> u64 {
    let bytes = key.iter().take(8);
    bytes.fold(0, |tag, &byte| tag << 8 | u64::from(byte | 0x20))
}

impl Header {
    /// From 80-byte cards, up to END or the end of the bytes.
    pub fn from_cards(bytes: &[u8]) -> Self {
        Self::until_end(bytes.chunks(WIDTH))
    }

    /// From cards separated by newlines, as the store holds them.
    pub fn from_text(text: &str) -> Self {
        Self::until_end(text.lines().map(str::as_bytes))
    }

    fn until_end<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut cards = Vec::with_capacity(lines.size_hint().0.min(1024));
        let is_end = |card: &Card| card.as_bytes().starts_with(b"END     ");
        cards.extend(lines.map(Card::new).take_while(|card| !is_end(card)));
        Self::of(cards)
    }

    pub(super) fn of(cards: Vec<Card>) -> Self {
        let tags = cards.iter().map(|card| tag(card.key_bytes())).collect();
        Self { cards, tags }
    }

    fn find(&self, key: &str, from: usize) -> Option<usize> {
        let key = key.as_bytes();
        let wanted = tag(key);
        let mut tags = self.tags[from..].iter().zip(&self.cards[from..]);
        tags.position(|(&tag, card)| tag == wanted && card.key_bytes().eq_ignore_ascii_case(key))
            .map(|at| from + at)
    }

    /// Whether a card has this keyword, whatever its value.
    pub fn contains(&self, key: &str) -> bool {
        self.find(key, 0).is_some()
    }

    fn read<T>(
        &self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(Value, usize) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(at) = self.find(key, 0) else {
            return Ok(None);
        };
        match self.cards[at].value() {
            Value::Undefined => Ok(None),
            value => convert(value, at).map(Some).ok_or_else(|| {
                let got = self.cards[at].field();
                Error::input(format!("card {key}: got `{got}`, expected {expected}"))
                    .with_help("mend the card, or leave the file out")
            }),
        }
    }

    /// A finite number; `None` if the card is absent or blank.
    pub fn try_float(&self, key: &str) -> Result<Option<f64>> {
        self.read(key, "a number", |value, _| value.number())
    }

    /// A whole number, which may be written as `3.0`; `None` if the card is absent or blank.
    pub fn try_integer(&self, key: &str) -> Result<Option<i64>> {
        self.read(key, "a whole number", |value, _| match value {
            Value::Integer(value) => Some(value),
            other => other
                .number()
                .filter(|number| number.fract() == 0.0 && number.abs() < 2f64.powi(53))
                .map(|number| number as i64),
        })
    }

    /// `T` or `F`; `None` if the card is absent or blank.
    pub fn try_logical(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, "T or F", |value, _| match value {
            Value::Logical(value) => Some(value),
            _ => None,
        })
    }

    /// Trimmed, with CONTINUE joined; `None` if the card is absent or blank. A number gives its digits.
    pub fn try_text(&self, key: &str) -> Result<Option<String>> {
        self.read(key, "text in quotes", |value, at| match value {
            Value::Text(text) => Some(self.joined(text, at)),
            Value::Integer(number) => Some(number.to_string()),
            Value::Float(number) => Some(number.to_string()),
            _ => None,
        })
    }

    fn joined(&self, mut text: String, at: usize) -> String {
        for card in &self.cards[at + 1..self.end_of(at)] {
            if let (true, Value::Text(more)) = (text.ends_with('&'), card.value()) {
                text.pop();
                text.push_str(&more);
            }
        }
        text.trim_ascii().to_owned()
    }

    /// The index after the card `at` and its CONTINUE cards.
    fn end_of(&self, at: usize) -> usize {
        let rest = self.cards[at + 1..].iter();
        at + 1 + rest.take_while(|card| card.is_continuation()).count()
    }

    /// As [`Self::try_float`], with a malformed card taken as absent.
    pub fn float(&self, key: &str) -> Option<f64> {
        self.try_float(key).ok()?
    }

    /// As [`Self::try_integer`], with a malformed card taken as absent.
    pub fn integer(&self, key: &str) -> Option<i64> {
        self.try_integer(key).ok()?
    }

    /// As [`Self::try_logical`], with a malformed card taken as absent.
    pub fn logical(&self, key: &str) -> Option<bool> {
        self.try_logical(key).ok()?
    }

    /// As [`Self::try_text`], with a malformed card taken as absent.
    pub fn text(&self, key: &str) -> Option<String> {
        self.try_text(key).ok()?
    }

    /// The keywords of the value cards, in order.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let cards = self.cards.iter();
        cards
            .filter(|card| !card.is_commentary() && !card.is_continuation())
            .map(Card::key)
    }

    /// The text of the HISTORY cards, in order.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &str> {
        let cards = self.cards.iter();
        cards
            .filter(|card| card.key_bytes() == b"HISTORY")
            .map(Card::field)
    }

    fn splice(&mut self, range: std::ops::Range<usize>, cards: &[Card]) {
        let tags = cards.iter().map(|card| tag(card.key_bytes()));
        self.tags.splice(range.clone(), tags);
        self.cards.splice(range, cards.iter().copied());
    }

    /// Duplicates go too, since wcslib would read the last of them.
    fn set(&mut self, key: &str, cards: &[Card]) {
        let end = self.cards.len();
        let place = self.find(key, 0).map_or(end..end, |at| at..self.end_of(at));
        let after = place.start + cards.len();
        self.splice(place, cards);
        if self.find(key, after).is_some() {
            let mut seen = 0;
            self.retain(|other| {
                let same = other.eq_ignore_ascii_case(key);
                seen += usize::from(same);
                !same || seen == 1
            });
        }
    }

    /// Replaces in place or appends; the value reads back exactly. One that is not finite is left blank.
    pub fn set_float(&mut self, key: &str, value: f64) {
        let mut token = format!("{value:?}").to_ascii_uppercase();
        if !value.is_finite() {
            token.clear();
        } else if !token.contains('.') {
            token = token.replace('E', ".0E");
        }
        self.set(key, &[Card::with_token(key, token)]);
    }

    /// Replaces in place or appends.
    pub fn set_integer(&mut self, key: &str, value: i64) {
        self.set(key, &[Card::with_token(key, value)]);
    }

    /// Replaces in place or appends.
    pub fn set_logical(&mut self, key: &str, value: bool) {
        self.set(key, &[Card::with_token(key, if value { 'T' } else { 'F' })]);
    }

    /// Replaces in place or appends, with CONTINUE cards if the text is long.
    pub fn set_text(&mut self, key: &str, value: &str) {
        self.set(key, &Card::with_text(key, value));
    }

    /// Appends as many HISTORY cards as the text needs.
    pub fn add_history(&mut self, text: &str) {
        const LEAD: &[u8] = b"HISTORY ";
        for line in text.as_bytes().chunks(WIDTH - LEAD.len()) {
            let end = self.cards.len();
            self.splice(end..end, &[Card::new(&[LEAD, line].concat())]);
        }
    }

    /// Appends all cards of `other`.
    pub fn append(&mut self, other: &Self) {
        self.cards.extend(&other.cards);
        self.tags.extend(&other.tags);
    }

    /// Keeps the cards whose keyword passes, commentary included. CONTINUE cards go with the card before.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let mut cards = std::mem::take(&mut self.cards);
        let mut kept = true;
        cards.retain(|card| {
            if !card.is_continuation() {
                kept = keep(card.key());
            }
            kept
        });
        *self = Self::of(cards);
    }

    /// Gives each card the keyword, of at most eight characters, that `new_key` returns for its own.
    pub fn rename(&mut self, mut new_key: impl FnMut(&str) -> Option<String>) {
        for (card, old_tag) in self.cards.iter_mut().zip(&mut self.tags) {
            if let Some(key) = new_key(card.key()) {
                *card = card.renamed(&key);
                *old_tag = tag(card.key_bytes());
            }
        }
    }

    /// ASCII 80-column cards separated by newlines, in at most `width` bytes.
    /// HISTORY and COMMENT cards go first, from the end; `None` if the value cards alone are too long.
    pub fn to_text(&self, width: usize) -> Option<String> {
        let room = width.saturating_add(1) / (WIDTH + 1);
        let values = self.cards.iter().filter(|card| !card.is_commentary());
        let mut spare = room.checked_sub(values.count())?;
        let mut text = Vec::with_capacity(room.min(self.cards.len()) * (WIDTH + 1));
        for card in &self.cards {
            if card.is_commentary() {
                let Some(left) = spare.checked_sub(1) else {
                    continue;
                };
                spare = left;
            }
            text.extend(card.as_bytes());
            text.push(b'\n');
        }
        text.pop();
        Some(String::from_utf8(text).expect("cards hold only ASCII"))
    }

    /// Whether [`Self::to_text`] keeps every card at this `width`.
    pub fn fits_whole(&self, width: usize) -> bool {
        self.cards.len() * (WIDTH + 1) <= width.saturating_add(1)
    }

    /// The room that [`Self::to_text`] needs for the value cards and for all, once `dropped` of the
    /// value cards have gone and `added` have come.
    pub(super) fn text_lengths(&self, dropped: usize, added: usize) -> [usize; 2] {
        let values = self.cards.iter().filter(|card| !card.is_commentary());
        [values.count(), self.cards.len()].map(|cards| (cards - dropped + added) * (WIDTH + 1))
    }

    /// The cards as a FITS file holds them: with END, and padded to whole blocks.
    pub fn to_blocks(&self) -> Vec<u8> {
        let cards = self.cards.iter();
        let mut bytes: Vec<u8> = cards.flat_map(Card::as_bytes).copied().collect();
        bytes.extend(b"END");
        bytes.resize(bytes.len().next_multiple_of(BLOCK), b' ');
        bytes
    }
}
