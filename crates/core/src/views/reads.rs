//! The files that went into an answer, so that rights can follow the content.

use compact_str::CompactString;
use confluo_sources::{Coordinates, Shape};

use crate::access::{FileRead, Reading, Selected};
use crate::gate::{Choice, Documents, Release, SHARED};

pub(super) struct Reads {
    names: Vec<CompactString>,
    /// The requested ones, and those that groups and includes added.
    profiles: Vec<CompactString>,
    labels: Vec<CompactString>,
    files: Vec<File>,
    /// The labels are namespaces of the built-in store.
    stored: bool,
}

struct File {
    path: CompactString,
    label: CompactString,
    /// The name and profile that chose it, unless it was imported or asked for by path.
    chosen_by: Option<(CompactString, Option<CompactString>)>,
}

impl Reads {
    pub(super) fn new(at: &Coordinates, releases: &[Release], stored: bool) -> Self {
        Self {
            names: at.names().map(Into::into).collect(),
            profiles: at.profile_list().map(Into::into).collect(),
            labels: releases.iter().flat_map(labels).flat_map(|label| label.split(',')).map(Into::into).collect(),
            files: Vec::new(),
            stored,
        }
    }

    pub(super) fn add_documents(&mut self, documents: &Documents) {
        for profile in &documents.profiles {
            if !self.profiles.contains(profile) {
                self.profiles.push(profile.clone());
            }
        }
        for source in &documents.sources {
            let chosen_by = match &source.choice {
                Choice::Stem(stem) => self.chooser(stem),
                Choice::Named(name, profile) => Some((name.clone(), profile.clone())),
                Choice::Path => None,
            };
            self.files.push(File { path: source.path.clone(), label: source.label.clone(), chosen_by });
        }
    }

    pub(super) fn add_file(&mut self, label: &str, path: &str) {
        self.files.push(File { path: path.into(), label: label.into(), chosen_by: None });
    }

    fn chooser(&self, stem: &str) -> Option<(CompactString, Option<CompactString>)> {
        self.names.iter().map(CompactString::as_str).chain([SHARED]).find_map(|name| match stem.strip_prefix(name)? {
            "" => Some((name.into(), None)),
            rest => {
                let profile = self.profiles.iter().find(|profile| rest.strip_prefix('-') == Some(profile.as_str()))?;
                Some((name.into(), Some(profile.clone())))
            }
        })
    }

    /// Puts a question about these reads to the access rules.
    pub(super) fn ask<T>(&self, question: impl FnOnce(&Reading<'_>) -> T) -> T {
        fn borrowed(list: &[CompactString]) -> Vec<&str> {
            list.iter().map(CompactString::as_str).collect()
        }
        let files = self.files.iter().map(|file| FileRead {
            path: &file.path,
            namespace: self.stored.then_some(&file.label),
            selected: match &file.chosen_by {
                Some((name, profile)) => Selected::ByName { name, profile: profile.as_deref() },
                None => Selected::ByPath,
            },
        });
        question(&Reading {
            names: &borrowed(&self.names),
            profiles: &borrowed(&self.profiles),
            labels: &borrowed(&self.labels),
            files: &files.collect::<Vec<_>>(),
        })
    }

    pub(super) fn weight(&self) -> usize {
        self.files.iter().map(|file| size_of::<File>() + file.path.len()).sum()
    }
}

/// Each member of a composite has a default of its own.
fn labels(release: &Release) -> Vec<&str> {
    match release.snapshot.shape() {
        Shape::Members(members) => members.present.iter().map(|member| member.head.label.as_str()).collect(),
        _ => vec![&release.label],
    }
}
