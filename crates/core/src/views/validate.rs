//! What a request may name. Names, profiles and labels end up in paths, so none of them may climb out of a source.

use confluo_env::profile::{self, MAX_PROFILES};
use confluo_sources::{Coordinates, SourceError};
use percent_encoding::percent_decode_str;

use super::ViewError;

const MAX_NAMES: usize = 32;
const MAX_LABELS: usize = 16;

/// Refuses coordinates that no source should be asked for.
pub fn validate(at: &Coordinates) -> Result<(), ViewError> {
    for (what, count, limit) in [
        ("names", at.names().count(), MAX_NAMES),
        ("profiles", at.profiles.split(',').count(), MAX_PROFILES),
        ("labels", at.labels().count(), MAX_LABELS),
    ] {
        if count > limit {
            return Err(refusal(format!("a request may list at most {limit} {what}")));
        }
    }
    if !at.profiles.split(',').all(|name| profile::is_valid_name(name) && !name.contains("..")) {
        let rule = "a profile is letters, digits and -_.+@, starts and ends with a letter or digit, and has no `..`";
        return Err(refusal(rule.to_owned()));
    }
    at.names().try_for_each(|name| validate_path("name", name))?;
    at.labels().try_for_each(|label| validate_path("label", label))
}

/// Refuses a relative path that could lead somewhere else, even if something decoded it once more.
pub fn validate_path(what: &str, path: &str) -> Result<(), ViewError> {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let fault = if decoded.contains("..") {
        "contain `..`"
    } else if decoded.starts_with('/') {
        "start with a slash"
    } else if decoded.contains(|c: char| c.is_control() || c == '#' || c == '\\') {
        "contain `#`, a backslash or a control character"
    } else {
        return Ok(());
    };
    Err(refusal(format!("a {what} must not {fault}")))
}

fn refusal(cause: String) -> ViewError {
    SourceError::BadRequest(cause).into()
}
