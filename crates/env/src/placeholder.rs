//! `${key}` and `${key:default}`, as Spring Framework resolves them.

use std::borrow::Cow;
use std::ops::Range;

/// The deepest chain of placeholders, whether one stands inside another or in its value.
const MAX_DEPTH: usize = 64;
/// The most text that the values of one call may bring in.
const MAX_EXPANSION_BYTES: usize = 16 << 20;
/// What a look-up is charged besides its value, so that empty values cannot multiply for free.
const LOOKUP_BYTES: usize = 16;

/// What becomes of a placeholder that has neither a value nor a default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It stays in the text.
    Lenient,
    /// It is an error.
    Strict,
}

/// Why a text cannot be resolved.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlaceholderError {
    /// In strict mode, a key has neither a value nor a default.
    #[error("placeholder `{key}` has no value")]
    Unresolved {
        /// The key that was looked for.
        key: String,
    },
    /// A value needs itself.
    #[error("placeholder `{key}` refers to itself")]
    Cycle {
        /// The first key that came up twice.
        key: String,
    },
    /// The chain of placeholders is too long.
    #[error("placeholders are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    /// The values are too many or too long.
    #[error("placeholders expand to more than {} MiB", MAX_EXPANSION_BYTES >> 20)]
    TooLarge,
}

/// Replaces every placeholder in `text`. `lookup` gives a key's raw value, which is resolved in turn.
///
/// ```
/// use confluo_env::placeholder::{Mode, resolve};
///
/// let lookup = |key: &str| (key == "host").then_some("db.test".into());
/// assert_eq!(resolve("${host}:${port:5432}/${name}", lookup, Mode::Lenient)?, "db.test:5432/${name}");
/// # Ok::<(), confluo_env::placeholder::PlaceholderError>(())
/// ```
pub fn resolve<'t, 'v>(
    text: &'t str,
    mut lookup: impl FnMut(&str) -> Option<Cow<'v, str>>,
    mode: Mode,
) -> Result<Cow<'t, str>, PlaceholderError> {
    let Some(template) = Template::new(text) else { return Ok(text.into()) };
    // The look-ups that the text itself asks for are free, however long it is.
    let budget = MAX_EXPANSION_BYTES + text.len().saturating_mul(LOOKUP_BYTES / 2);
    let mut resolver = Resolver { lookup: &mut lookup, mode, open_keys: Vec::new(), depth: 0, budget };
    let mut output = String::with_capacity(text.len());
    resolver.expand(&template, 0..text.len(), false, &mut output)?;
    Ok(output.into())
}

/// A text with at least one placeholder.
struct Template<'t> {
    text: &'t str,
    /// Every balanced `${...}`, in the order of their starts. Found in one pass, so that unclosed ones cost no search.
    placeholders: Vec<Range<usize>>,
}

impl<'t> Template<'t> {
    fn new(text: &'t str) -> Option<Self> {
        let bytes = text.as_bytes();
        let first = memchr::memchr_iter(b'$', bytes).find(|&at| bytes.get(at + 1) == Some(&b'{'))?;
        let (mut placeholders, mut open) = (Vec::new(), Vec::new());
        for at in memchr::memchr2_iter(b'{', b'}', &bytes[first..]).map(|at| at + first) {
            if bytes[at] == b'{' {
                open.push(at - 1);
            } else if let Some(start) = open.pop().filter(|&start| bytes[start] == b'$') {
                placeholders.push(start..at + 1);
            }
        }
        placeholders.sort_unstable_by_key(|placeholder| placeholder.start);
        (!placeholders.is_empty()).then_some(Self { text, placeholders })
    }

    fn first_in(&self, range: Range<usize>) -> Option<Range<usize>> {
        let index = self.placeholders.partition_point(|placeholder| placeholder.start < range.start);
        self.placeholders.get(index).filter(|placeholder| placeholder.start < range.end).cloned()
    }

    fn is_escaped(&self, at: usize) -> bool {
        self.text[..at].ends_with('\\')
    }

    /// The first colon that is neither escaped nor inside a nested placeholder.
    fn separator(&self, Range { mut start, end }: Range<usize>) -> Option<usize> {
        loop {
            let nested = self.first_in(start..end);
            let plain = &self.text[start..nested.as_ref().map_or(end, |nested| nested.start)];
            let colon = plain.match_indices(':').map(|(at, _)| start + at).find(|&at| !self.is_escaped(at));
            if colon.is_some() {
                return colon;
            }
            start = nested.map(|nested| if self.is_escaped(nested.start) { nested.start + 2 } else { nested.end })?;
        }
    }
}

struct Resolver<'l, 'v> {
    lookup: &'l mut dyn FnMut(&str) -> Option<Cow<'v, str>>,
    mode: Mode,
    /// The keys whose values are being resolved.
    open_keys: Vec<String>,
    depth: usize,
    budget: usize,
}

impl Resolver<'_, '_> {
    fn expand(
        &mut self,
        template: &Template<'_>,
        Range { mut start, end }: Range<usize>,
        is_key: bool,
        output: &mut String,
    ) -> Result<(), PlaceholderError> {
        let copy = |range: Range<usize>, output: &mut String| match &template.text[range] {
            text if is_key && text.contains("\\:") => output.push_str(&text.replace("\\:", ":")),
            text => output.push_str(text),
        };
        while let Some(placeholder) = template.first_in(start..end) {
            if template.is_escaped(placeholder.start) {
                copy(start..placeholder.start - 1, output);
                output.push_str("${");
                start = placeholder.start + 2;
                continue;
            }
            copy(start..placeholder.start, output);
            self.depth += 1;
            if self.depth > MAX_DEPTH {
                return Err(PlaceholderError::TooDeep);
            }
            self.substitute(template, placeholder.start + 2..placeholder.end - 1, output)?;
            self.depth -= 1;
            start = placeholder.end;
        }
        copy(start..end, output);
        Ok(())
    }

    fn substitute(
        &mut self,
        template: &Template<'_>,
        body: Range<usize>,
        output: &mut String,
    ) -> Result<(), PlaceholderError> {
        let whole = &template.text[body.clone()];
        let separator = template.separator(body.clone());
        let mut key = String::new();
        self.expand(template, body.start..separator.unwrap_or(body.end), true, &mut key)?;
        // A key may itself hold a colon, so the whole text is tried first.
        let try_whole = whole != key && template.first_in(body.clone()).is_none();
        if try_whole && self.append_value(whole, output)? || self.append_value(&key, output)? {
            return Ok(());
        }
        match (separator, self.mode) {
            (Some(separator), _) => self.expand(template, separator + 1..body.end, false, output)?,
            (None, Mode::Lenient) => output.extend(["${", &key, "}"]),
            (None, Mode::Strict) => return Err(PlaceholderError::Unresolved { key }),
        }
        Ok(())
    }

    /// Appends the resolved value of `key`, if it has one.
    fn append_value(&mut self, key: &str, output: &mut String) -> Result<bool, PlaceholderError> {
        let value = (self.lookup)(key);
        let cost = LOOKUP_BYTES + value.as_deref().map_or(0, str::len);
        self.budget = self.budget.checked_sub(cost).ok_or(PlaceholderError::TooLarge)?;
        let Some(value) = value else { return Ok(false) };
        match Template::new(&value) {
            None => output.push_str(&value),
            Some(_) if self.open_keys.iter().any(|open| open == key) => {
                return Err(PlaceholderError::Cycle { key: key.into() });
            }
            Some(template) => {
                self.open_keys.push(key.into());
                self.expand(&template, 0..value.len(), false, output)?;
                self.open_keys.pop();
            }
        }
        Ok(true)
    }
}
