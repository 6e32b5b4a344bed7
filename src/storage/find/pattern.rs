//! Globs, matched a segment at a time as a shell does.

use globset::{GlobBuilder, GlobMatcher};

use super::FoundBy;
use crate::{Error, Result};

const WILD: [char; 4] = ['*', '?', '[', '{'];

/// What paths below a base folder must look like. The default takes everything.
#[derive(Default)]
pub(super) struct Pattern(Vec<Segment>);

enum Segment {
    /// `**`
    AnyDepth,
    Name {
        matcher: GlobMatcher,
        hidden: bool,
    },
}

/// A glob taken apart.
pub(super) struct Glob<'a> {
    /// The folder before the first wildcard, with its trailing slash.
    pub base: &'a str,
    /// Everything before the first wildcard.
    pub literal: &'a str,
    pub pattern: Pattern,
}

impl<'a> Glob<'a> {
    /// `None` if `text` has no wildcard.
    pub fn parse(text: &'a str) -> Result<Option<Self>> {
        let Some(wild) = text.find(WILD) else {
            return Ok(None);
        };
        let literal = &text[..wild];
        let (base, rest) = text.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
        let segments = rest
            .split('/')
            .filter(|text| !matches!(*text, "" | "."))
            .map(|text| {
                if text == "**" {
                    return Ok(Segment::AnyDepth);
                }
                let glob = GlobBuilder::new(text)
                    .backslash_escape(false)
                    .empty_alternates(true)
                    .build()?;
                Ok(Segment::Name {
                    matcher: glob.compile_matcher(),
                    hidden: text.starts_with('.'),
                })
            });
        let pattern = segments
            .collect::<Result<_, globset::Error>>()
            .map(Pattern)
            .map_err(|error| {
                Error::input(format!(
                    "{text}: no such file, and not a valid glob: {}",
                    error.kind()
                ))
            })?;
        Ok(Some(Self {
            base,
            literal,
            pattern,
        }))
    }
}

impl Pattern {
    /// How the file at `path`, below the base, is taken: it matches, or a folder above it does.
    pub fn takes(&self, path: &str) -> Option<FoundBy> {
        let mut states = self.closure(vec![0]);
        let mut inside = false;
        for name in path.split('/') {
            inside |= states.contains(&self.0.len());
            states = self.step(&states, name);
        }
        match states.contains(&self.0.len()) {
            true => Some(FoundBy::Glob),
            false => inside.then_some(FoundBy::Folder),
        }
    }

    /// Whether anything in the folder at `path` can be taken.
    pub fn enters(&self, path: &str) -> bool {
        let start = self.closure(vec![0]);
        self.takes(path).is_some()
            || !path
                .split('/')
                .fold(start, |states, name| self.step(&states, name))
                .is_empty()
    }

    /// A state is the number of segments matched so far.
    fn step(&self, states: &[usize], name: &str) -> Vec<usize> {
        let dot = name.starts_with('.');
        let next = states.iter().filter_map(|&state| match self.0.get(state)? {
            Segment::AnyDepth => (!dot).then_some(state),
            Segment::Name { matcher, hidden } => {
                ((*hidden || !dot) && matcher.is_match(name)).then_some(state + 1)
            }
        });
        self.closure(next.collect())
    }

    /// Adds the states in which a `**` matches nothing.
    fn closure(&self, mut states: Vec<usize>) -> Vec<usize> {
        for (state, segment) in self.0.iter().enumerate() {
            if matches!(segment, Segment::AnyDepth) && states.contains(&state) {
                states.push(state + 1);
            }
        }
        states.sort_unstable();
        states.dedup();
        states
    }
}
