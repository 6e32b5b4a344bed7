//! What a run tells its user besides errors.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};

use itertools::Itertools;
use serde::{Serialize, Serializer};

/// How many items of a notice a terminal gets.
const EXAMPLES: usize = 3;

/// Text from a file or a server, shown with its control characters escaped.
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .chars()
            .try_for_each(|letter| match letter.is_control() {
                true => write!(f, "{}", letter.escape_default()),
                false => f.write_char(letter),
            })
    }
}

/// A number with its noun, such as `1 step` or `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The files or steps that a user should know about, by reason.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notices(BTreeMap<String, BTreeSet<String>>);

/// One reason, and all that it applies to. Displays as a count and a few examples.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Notice<'a> {
    /// What happened.
    pub reason: &'a str,
    /// The files or steps that it happened to.
    pub items: &'a BTreeSet<String>,
}

impl Notices {
    pub(crate) fn add(&mut self, reason: impl Display, item: impl Display) {
        let items = self.0.entry(reason.to_string()).or_default();
        items.insert(item.to_string());
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (reason, items) in other.0 {
            self.0.entry(reason).or_default().extend(items);
        }
    }

    /// Those that `known` does not have.
    pub(crate) fn without(mut self, known: &Self) -> Self {
        self.0.retain(|reason, items| {
            items.retain(|item| {
                known
                    .0
                    .get(reason)
                    .is_none_or(|known| !known.contains(item))
            });
            !items.is_empty()
        });
        self
    }

    /// Each reason with its items.
    pub fn iter(&self) -> impl Iterator<Item = Notice<'_>> {
        self.0
            .iter()
            .map(|(reason, items)| Notice { reason, items })
    }
}

impl Serialize for Notices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl Display for Notice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let examples = self.items.iter().take(EXAMPLES).map(|item| Printable(item));
        write!(f, "{}: {}", Printable(self.reason), examples.format(", "))?;
        match self.items.len() {
            0..=EXAMPLES => Ok(()),
            all => write!(f, ", ... ({all} in all)"),
        }
    }
}

/// A line for each notice.
impl Display for Notices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter()
            .try_for_each(|notice| writeln!(f, "note: {notice}"))
    }
}
