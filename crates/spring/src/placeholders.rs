//! Placeholders in merged views and text files. They see the answer's own values, never the server's environment.

use std::borrow::Cow;

use confluo_core::views::Layer;
use confluo_env::placeholder::{self, Mode, PlaceholderError};

/// Each value's expansion has its own limit; this bounds all of one answer together.
const MAX_ADDED_BYTES: usize = 64 << 20;

pub(crate) struct Resolver<'a> {
    layers: &'a [Layer<'a>],
    added: usize,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(layers: &'a [Layer<'a>]) -> Self {
        Self { layers, added: 0 }
    }

    /// Unknown placeholders stay as they are, for the client to resolve.
    pub(crate) fn resolve<'t>(&mut self, text: &'t str) -> Result<Cow<'t, str>, PlaceholderError> {
        let lookup = |key: &str| Some(self.layers.iter().find_map(|it| it.document().get(key.trim()))?.value.to_text());
        // JSON has to write the escape with two backslashes.
        let resolved = match text.contains(r"\\${") {
            true => placeholder::resolve(&text.replace(r"\\${", r"\${"), lookup, Mode::Lenient)?.into_owned().into(),
            false => placeholder::resolve(text, lookup, Mode::Lenient)?,
        };
        self.added += resolved.len().saturating_sub(text.len());
        if self.added > MAX_ADDED_BYTES { Err(PlaceholderError::TooLarge) } else { Ok(resolved) }
    }
}
