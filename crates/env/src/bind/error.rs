//! Why a value does not fit its type, told without the value.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use crate::Origin;
use crate::placeholder::PlaceholderError;

/// A key that is missing or does not fit. It prints as `server.port (application.yml:2:9): expected a whole number`.
#[derive(Debug, thiserror::Error)]
pub struct BindError(Box<Details>);

#[derive(Debug)]
struct Details {
    place: Option<Place>,
    cause: Cause,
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
        if self.0.place.is_none() {
            self.0.place = Some(place(&mut self.0.cause));
        }
        self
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
        Self(Box::new(Details { place: None, cause }))
    }
}

impl fmt::Display for BindError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            Some(Place::Set(origin)) => write!(f, "{origin}: ")?,
            Some(Place::Unset(key)) if !key.is_empty() => write!(f, "{key}: ")?,
            _ => {}
        }
        self.0.cause.fmt(f)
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
