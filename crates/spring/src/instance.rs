//! What a request says about the instance that makes it.

use std::net::IpAddr;

use confluo_core::fleet::{Arrival, MAX_NAME};
use confluo_protocol::watch::{INSTANCE_HEADER, NO_INSTANCE};
use http::{HeaderMap, HeaderName};

/// Each header has two names, as one that is set by a variable arrives with dots.
static INSTANCE: [HeaderName; 2] =
    [HeaderName::from_static(INSTANCE_HEADER), HeaderName::from_static("x.confluo.instance")];
static ACTUATOR: [HeaderName; 2] =
    [HeaderName::from_static("x-confluo-actuator"), HeaderName::from_static("x.confluo.actuator")];
static LABELS: [HeaderName; 2] =
    [HeaderName::from_static("x-confluo-labels"), HeaderName::from_static("x.confluo.labels")];

#[derive(Clone, Copy)]
pub(crate) enum Reader<'a> {
    /// Known by its address.
    Nameless,
    /// A tool, or an instance that watches.
    Untracked,
    Named(&'a str),
}

impl<'a> Reader<'a> {
    pub(crate) fn of(headers: &'a HeaderMap) -> Self {
        match header(headers, &INSTANCE) {
            Some(NO_INSTANCE) => Self::Untracked,
            Some(id) => Self::Named(id),
            None => Self::Nameless,
        }
    }
}

pub(crate) fn arrival(headers: &HeaderMap, address: IpAddr) -> Arrival {
    let labels = header(headers, &LABELS).unwrap_or_default().split(',').filter_map(|label| label.split_once('='));
    Arrival {
        address: address.to_string().into(),
        labels: labels.map(|(name, value)| (name.trim().into(), value.trim().into())).collect(),
        actuator: header(headers, &ACTUATOR).map(Into::into),
    }
}

/// A placeholder that the client could not resolve is the same text on every instance, and so says nothing.
fn header<'a>(headers: &'a HeaderMap, names: &[HeaderName; 2]) -> Option<&'a str> {
    let text = names.iter().find_map(|name| headers.get(name))?.to_str().ok()?;
    Some(text).filter(|text| (1..=MAX_NAME).contains(&text.len()) && !text.contains("${"))
}
