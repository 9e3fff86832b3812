//! The order of names, profiles and labels that most services share.

use confluo_env::Document;
use indexmap::IndexSet;

use super::Address;
use crate::{ContentId, Coordinates, Record};

/// The name whose documents every application gets.
pub(crate) const SHARED: &str = "application";
pub(crate) const DEFAULT_PROFILE: &str = "default";

/// One document that a request looks for.
pub(crate) struct Wanted {
    pub(crate) address: Address,
    /// What clients call it.
    pub(crate) name: String,
    pub(crate) chosen_by: Option<(String, Option<String>)>,
}

impl Wanted {
    pub(crate) fn record(&self, document: Document, is_secret: bool) -> Record {
        let pairs: Vec<_> = document.iter().map(|(key, property)| (key, &property.value)).collect();
        let id = ContentId::of(&[&[0, u8::from(is_secret)], &serde_json::to_vec(&pairs).unwrap_or_default()]);
        Record { name: self.name.clone(), chosen_by: self.chosen_by.clone(), id, document, is_secret, version: None }
    }
}

/// An application, with or without a profile, on a label.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) application: &'a str,
    pub(crate) profile: Option<&'a str>,
    pub(crate) label: Option<&'a str>,
}

impl Place<'_> {
    /// `application`, then the profile if there is one.
    pub(crate) fn joined(&self, separator: &str) -> String {
        self.profile.iter().fold(self.application.to_owned(), |name, profile| [&name, separator, profile].concat())
    }

    /// For a service that stores the three apart.
    pub(crate) fn address(&self) -> Address {
        let (profile, label) = (self.profile.map(Into::into), self.label.map(Into::into));
        Address { key: self.application.to_owned(), profile, label }
    }

    /// For a service with flat keys, where a document is named `origin` and its key.
    pub(crate) fn keyed(&self, key: String, origin: &str) -> Wanted {
        let name = [origin, &key].concat();
        self.wanted(Address::key(key), name)
    }

    pub(crate) fn wanted(&self, address: Address, name: String) -> Wanted {
        Wanted { address, name, chosen_by: Some((self.application.to_owned(), self.profile.map(Into::into))) }
    }
}

/// The lists of a request, strongest first and with no repeats. A service changes those that it orders otherwise.
pub(crate) struct Order<'a> {
    pub(crate) labels: Vec<Option<&'a str>>,
    /// `None` stands for the documents that have no profile.
    pub(crate) profiles: Vec<Option<&'a str>>,
    pub(crate) names: Vec<&'a str>,
}

impl<'a> Order<'a> {
    /// Later entries win, `application` comes after the names, and no profile after the profiles.
    pub(crate) fn standard(at: &'a Coordinates) -> Self {
        let labels = strongest_first(at.labels().map(Some));
        Self {
            labels: if labels.is_empty() { vec![None] } else { labels },
            profiles: strongest_first([None].into_iter().chain(at.profile_list().map(Some))),
            names: strongest_first([SHARED].into_iter().chain(at.names())),
        }
    }

    /// Makes `default` the weakest profile, whether or not the request lists it.
    pub(crate) fn with_default_profile(mut self) -> Self {
        self.profiles.retain(|profile| profile.is_some_and(|profile| profile != DEFAULT_PROFILE));
        self.profiles.extend([Some(DEFAULT_PROFILE), None]);
        self
    }

    pub(crate) fn only_with_profiles(mut self) -> Self {
        self.profiles.retain(Option::is_some);
        self
    }

    pub(crate) fn on_label(self, label: Option<&'a str>) -> Self {
        Self { labels: vec![label], ..self }
    }

    /// By label, then by profile, then by name.
    pub(crate) fn places(&self) -> impl Iterator<Item = Place<'a>> {
        let pairs = self.labels.iter().flat_map(|&label| self.profiles.iter().map(move |&profile| (label, profile)));
        pairs.flat_map(|(label, profile)| {
            self.names.iter().map(move |&application| Place { application, profile, label })
        })
    }
}

fn strongest_first<T: Eq + std::hash::Hash>(weakest_first: impl Iterator<Item = T>) -> Vec<T> {
    weakest_first.collect::<IndexSet<_>>().into_iter().rev().collect()
}
