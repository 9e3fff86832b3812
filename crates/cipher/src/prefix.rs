//! The `{name:value}` pairs that may stand before a text, and `{plain}`, which ends them.

const PLAIN: &str = "{plain}";

/// Splits a text into its prefixes, `{plain}` included, and the rest.
///
/// A name is a word, so a JSON object is text. Spring would take `{"a":"secret"}` for a prefix and echo it.
pub fn split_prefixes(text: &str) -> (&str, &str) {
    let mut rest = text;
    while let Some((_, _, after)) = first_pair(rest) {
        rest = after;
    }
    let rest = rest.strip_prefix(PLAIN).unwrap_or(rest);
    text.split_at(text.len() - rest.len())
}

/// The names and values at the start of a text.
pub(crate) fn pairs(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (name, value, rest) = first_pair(text)?;
        text = rest;
        Some((name, value))
    })
}

/// The last value given for a name.
pub(crate) fn value_of<'a>(prefixes: &'a str, wanted: &str) -> Option<&'a str> {
    pairs(prefixes).filter(|(name, _)| *name == wanted).last().map(|(_, value)| value)
}

fn first_pair(text: &str) -> Option<(&str, &str, &str)> {
    let (pair, rest) = text.strip_prefix('{')?.split_once('}')?;
    let (name, value) = pair.split_once(':')?;
    let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_word.then_some((name, value, rest))
}
