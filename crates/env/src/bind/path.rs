//! The way from the prefix to the place being bound, kept for errors about keys that no source has.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Field(&'a str),
    /// A map's key, or the prefix.
    Entry(&'a str),
    Item(usize),
}

pub(super) struct Path<'a> {
    parent: Option<&'a Path<'a>>,
    step: Step<'a>,
    pub(super) depth: usize,
}

impl<'a> Path<'a> {
    pub(super) fn root(prefix: &'a str) -> Self {
        Self { parent: None, step: Step::Entry(prefix), depth: 0 }
    }

    pub(super) fn child(&'a self, step: Step<'a>) -> Self {
        Self { parent: Some(self), step, depth: self.depth + 1 }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = self.parent.map(Path::to_string).unwrap_or_default();
        let dot = if before.is_empty() { "" } else { "." };
        match self.step {
            Step::Field(name) => write!(f, "{before}{dot}{}", name.replace('_', "-")),
            Step::Entry(name) => write!(f, "{before}{dot}{name}"),
            Step::Item(index) => write!(f, "{before}[{index}]"),
        }
    }
}
