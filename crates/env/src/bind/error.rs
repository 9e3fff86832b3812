//! Why a value does not fit its type, told without the value.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use crate::Origin;
use crate::placeholder::PlaceholderError;

/// The keys that are missing or do not fit. Each prints on a line of its own, as
/// `server.port (application.yml:2:9): expected a whole number`.
#[derive(Debug, thiserror::Error)]
pub struct BindError(Box<Details>);

#[derive(Debug)]
struct Details {
    first: Problem,
    more: Vec<Problem>,
}

/// One key that is missing or does not fit.
#[derive(Debug)]
pub struct Problem {
    /// The way to it in the target type, once that is known.
    pub(super) key: Option<String>,
    place: Option<Place>,
    pub(super) cause: Cause,
}

#[derive(Debug)]
pub(super) enum Place {
    Set(Origin),
    /// A key that has no value of its own.
    Unset(String),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("not set")]
    NotSet,
    #[error("not set")]
    MissingField(&'static str),
    #[error("expected {0}")]
    Expected(String),
    #[error("the list lacks item {0}; a list comes whole from one source, numbered from 0")]
    Gap(usize),
    #[error("nested more than {0} deep")]
    TooDeep(usize),
    #[error(transparent)]
    Placeholder(PlaceholderError),
    /// The target type's own words, which may quote the value.
    #[error("{0}")]
    Custom(String),
    /// Never seen by a caller.
    #[error("binding starts again")]
    StartAgain,
}

impl BindError {
    pub(super) fn expected(what: impl fmt::Display) -> Self {
        Cause::Expected(what.to_string()).into()
    }

    /// Gives the error its place, unless a deeper step has done so.
    pub(super) fn or_at(mut self, place: impl FnOnce(&mut Cause) -> Place) -> Self {
        let Problem { place: known, cause, .. } = &mut self.0.first;
        known.get_or_insert_with(|| place(cause));
        self
    }

    pub(super) fn first(&mut self) -> &mut Problem {
        &mut self.0.first
    }

    /// A problem in the caller's own words, which are shown as they are.
    pub fn invalid(key: &str, origin: Option<Origin>, cause: impl fmt::Display) -> Self {
        let place = Some(origin.map_or_else(|| Place::Unset(key.to_owned()), Place::Set));
        let first = Problem { key: Some(key.to_owned()), place, cause: Cause::Custom(cause.to_string()) };
        Self(Box::new(Details { first, more: Vec::new() }))
    }

    /// One error for the problems of all, if there are any.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let mut problems = errors.into_iter().flat_map(|error| std::iter::once(error.0.first).chain(error.0.more));
        problems.next().map_or(Ok(()), |first| Err(Self(Box::new(Details { first, more: problems.collect() }))))
    }

    /// At least one.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        std::iter::once(&self.0.first).chain(&self.0.more)
    }
}

impl Problem {
    /// The key, spelled with dots and hyphens.
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or_default()
    }

    /// What is wrong, without the key and its origin.
    pub fn cause(&self) -> String {
        self.cause.to_string()
    }

    /// Where the value is written, unless it is missing.
    pub fn origin(&self) -> Option<&Origin> {
        if let Some(Place::Set(origin)) = &self.place { Some(origin) } else { None }
    }
}

/// Blanks a value wherever a message has it as a whole word, plainly or as `Debug` prints it.
pub(super) fn redact(message: &mut String, value: &str) {
    if value.is_empty() {
        return;
    }
    let quoted = format!("{value:?}");
    for spelling in [value, &quoted[1..quoted.len() - 1]] {
        let (mut redacted, mut copied) = (String::new(), 0);
        for (start, _) in message.match_indices(spelling) {
            let end = start + spelling.len();
            if !message[..start].ends_with(char::is_alphanumeric) && !message[end..].starts_with(char::is_alphanumeric)
            {
                redacted.extend([&message[copied..start], "***"]);
                copied = end;
            }
        }
        *message = redacted + &message[copied..];
    }
}

impl From<Cause> for BindError {
    fn from(cause: Cause) -> Self {
        Self(Box::new(Details { first: Problem { key: None, place: None, cause }, more: Vec::new() }))
    }
}

impl fmt::Display for BindError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.first.fmt(f)?;
        self.0.more.iter().try_for_each(|problem| write!(f, "\n{problem}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(Place::Set(origin)) => write!(f, "{origin}: ")?,
            Some(Place::Unset(key)) if !key.is_empty() => write!(f, "{key}: ")?,
            _ => {}
        }
        self.cause.fmt(f)
    }
}

/// Serde's own messages would quote what they found.
impl de::Error for BindError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Cause::Custom(message.to_string()).into()
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::expected(expected)
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::expected(expected)
    }

    fn unknown_variant(_: &str, variants: &'static [&'static str]) -> Self {
        Self::expected(format_args!("one of {}", variants.join(", ")))
    }

    fn missing_field(field: &'static str) -> Self {
        Cause::MissingField(field).into()
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::expected(format_args!("{} under only one of its names", field.replace('_', "-")))
    }
}
