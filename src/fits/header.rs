//! The cards of one header.
#![allow(unused_variables, dead_code)]

/// The cards of one header, without END.
#[derive(Clone, Debug, Default)]
pub struct Header(());

impl Header {
    /// From 80-byte cards, up to END or the end of the bytes.
    pub fn from_cards(bytes: &[u8]) -> Self {
        todo!()
    }
    /// From cards separated by newlines, as the store holds them.
    pub fn from_text(text: &str) -> Self {
        todo!()
    }
    pub fn float(&self, key: &str) -> Option<f64> {
        todo!()
    }
    pub fn integer(&self, key: &str) -> Option<i64> {
        todo!()
    }
    pub fn logical(&self, key: &str) -> Option<bool> {
        todo!()
    }
    /// Trimmed, with CONTINUE joined.
    pub fn text(&self, key: &str) -> Option<String> {
        todo!()
    }
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }
    /// Replaces in place or appends; the value reads back exactly.
    pub fn set_float(&mut self, key: &str, value: f64) {
        todo!()
    }
    pub fn set_integer(&mut self, key: &str, value: i64) {
        todo!()
    }
    pub fn set_text(&mut self, key: &str, value: &str) {
        todo!()
    }
    pub fn add_history(&mut self, text: &str) {
        todo!()
    }
    pub fn retain(&mut self, keep: impl FnMut(&str) -> bool) {
        todo!()
    }
    /// ASCII 80-column cards separated by newlines, in at most `width` bytes.
    /// HISTORY and COMMENT cards go first; `None` if the value cards alone are too long.
    pub fn to_text(&self, width: usize) -> Option<String> {
        todo!()
    }
}
