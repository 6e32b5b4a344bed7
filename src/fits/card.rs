//! One 80-column card: its keyword, its value, and how values are written.

use std::fmt;

use fitsrs::card::{Card as Parsed, Value as ParsedValue};

/// Columns in a card.
pub(super) const WIDTH: usize = 80;
/// Columns in a standard keyword.
const KEY_WIDTH: usize = 8;
const HIERARCH: &str = "HIERARCH ";

/// What stands after the `=`.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Integer(i64),
    /// Finite.
    Float(f64),
    Logical(bool),
    Text(String),
    /// Left blank, which the standard allows.
    Undefined,
    Malformed,
}

impl Value {
    /// Reads the columns after the `=`, which must be printable ASCII.
    pub fn parse(field: &str) -> Self {
        let field = field.trim_ascii();
        let quoted = field.starts_with('\'');
        let token = match field.split_once('/') {
            Some((token, _)) if !quoted => token.trim_ascii_end(),
            _ => field,
        };
        // fitsrs panics on a lone quote, and takes any word that starts with T or F for a logical.
        if token == "'" || (token.len() > 1 && token.starts_with(['T', 'F', 't', 'f'])) {
            return Self::Malformed;
        }
        let mut card = [b' '; WIDTH];
        card[0] = b'V';
        card[KEY_WIDTH] = b'=';
        let Some(columns) = card[KEY_WIDTH + 2..].get_mut(..token.len()) else {
            return Self::Malformed;
        };
        columns.copy_from_slice(token.as_bytes());
        if !quoted {
            // fitsrs knows the exponent `D` but not `d`.
            columns.make_ascii_uppercase();
        }
        let Ok(Parsed::Value { value, .. }) = Parsed::try_from(&card) else {
            return Self::Malformed;
        };
        match value {
            ParsedValue::Integer { value, .. } => Self::Integer(value),
            ParsedValue::Float { value, .. } if value.is_finite() => Self::Float(value),
            ParsedValue::Logical { value, .. } => Self::Logical(value),
            ParsedValue::String { value, .. } => Self::Text(value),
            ParsedValue::Undefined => Self::Undefined,
            ParsedValue::Float { .. } | ParsedValue::Invalid(_) => Self::Malformed,
        }
    }

    /// The number, even where the writer put it in quotes.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::Text(text) if !text.contains(['\'', '/']) => Self::parse(text).number(),
            _ => None,
        }
    }
}

/// Printable ASCII, with the keyword in upper case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Card {
    columns: [u8; WIDTH],
    key: [u8; 2],
    /// Where the value starts; 0 if the card has none.
    value_at: u8,
}

impl Card {
    /// Pads or cuts to 80 columns. Control characters become spaces, and non-ASCII bytes `?`.
    pub fn new(bytes: &[u8]) -> Self {
        let mut columns = [b' '; WIDTH];
        for (column, &byte) in columns.iter_mut().zip(bytes) {
            *column = if byte > b'~' { b'?' } else { byte.max(b' ') };
        }
        columns[..KEY_WIDTH].make_ascii_uppercase();
        let equals = |end: usize| columns[..end].iter().position(|&byte| byte == b'=');
        let (start, equals) = match &columns[..=KEY_WIDTH] {
            [b'C', b'O', b'M', b'M', b'E', b'N', b'T', b' ', _]
            | [b'H', b'I', b'S', b'T', b'O', b'R', b'Y', b' ', _]
            | [b' ', b' ', b' ', b' ', b' ', b' ', b' ', b' ', _] => (0, None),
            start if start == HIERARCH.as_bytes() => {
                equals(WIDTH).map_or((0, None), |at| (HIERARCH.len(), Some(at)))
            }
            _ => (0, equals(KEY_WIDTH + 1)),
        };
        let key = columns[start..equals.unwrap_or(KEY_WIDTH)].trim_ascii_end();
        let end = start + key.len();
        Self {
            key: [end - key.trim_ascii_start().len(), end].map(|at| at as u8),
            value_at: equals.map_or(0, |at| at as u8 + 1),
            columns,
        }
    }

    /// A card whose value is `token`, right-aligned as the fixed format has it.
    pub fn with_token(key: &str, token: impl fmt::Display) -> Self {
        Self::new(format!("{}{token:>20}", lead(key)).as_bytes())
    }

    /// A text card, and as many CONTINUE cards as it needs.
    pub fn with_text(key: &str, text: &str) -> Vec<Self> {
        let mut cards = Vec::new();
        let mut line = lead(key) + "'";
        let shortest = line.len() + KEY_WIDTH;
        for character in text.chars() {
            // Room for a doubled quote, then the `&'` that closes the line.
            if line.len() + 4 > WIDTH {
                cards.push(Self::new((line + "&'").as_bytes()));
                line = "CONTINUE  '".to_owned();
            }
            match character {
                '\'' => line.push_str("''"),
                other => line.push(if other.is_ascii() { other } else { '?' }),
            }
        }
        cards.push(Self::new(format!("{line:<shortest$}'").as_bytes()));
        cards
    }

    pub fn as_bytes(&self) -> &[u8; WIDTH] {
        &self.columns
    }

    pub fn key_bytes(&self) -> &[u8] {
        &self.columns[self.key[0].into()..self.key[1].into()]
    }

    /// The keyword; of a HIERARCH card, the words between that and the `=`.
    pub fn key(&self) -> &str {
        ascii(self.key_bytes())
    }

    /// All that follows the keyword and its `=`.
    pub fn field(&self) -> &str {
        ascii(self.columns[self.field_start()..].trim_ascii())
    }

    fn field_start(&self) -> usize {
        match self.value_at {
            0 => KEY_WIDTH,
            at => at.into(),
        }
    }

    pub fn value(&self) -> Value {
        Value::parse(self.field())
    }

    /// Whether this is a HISTORY, COMMENT or blank card.
    pub fn is_commentary(&self) -> bool {
        matches!(self.key_bytes(), b"" | b"HISTORY" | b"COMMENT")
    }

    pub fn is_continuation(&self) -> bool {
        self.key_bytes() == b"CONTINUE"
    }

    /// The same value under another standard keyword.
    pub fn renamed(&self, key: &str) -> Self {
        let rest = &self.columns[self.field_start()..];
        Self::new(&[format!("{key:<KEY_WIDTH$}=").as_bytes(), rest].concat())
    }
}

impl fmt::Debug for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ascii(self.columns.trim_ascii_end()).fmt(f)
    }
}

/// The columns before the value.
fn lead(key: &str) -> String {
    if key.len() > KEY_WIDTH || key.contains(' ') {
        format!("{HIERARCH}{key} = ")
    } else {
        format!("{key:<KEY_WIDTH$}= ")
    }
}

fn ascii(columns: &[u8]) -> &str {
    std::str::from_utf8(columns).expect("`Card::new` keeps only ASCII")
}
