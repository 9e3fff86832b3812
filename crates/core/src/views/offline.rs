//! The gate with no server and no memory: every application and profile of one version, judged on its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use confluo_sources::{Coordinates, Head, Source};

use super::reads::Reads;
use super::{Inventory, Settings, View, ViewError, shared_coordinates};
use crate::gate::{Gate, Ledger, Reader, SHARED};
use crate::release::Pin;

/// Reads one label of a source as the server would. Its methods block.
pub struct Inspector {
    gate: Gate,
    source: Arc<dyn Source>,
    head: Head,
}

/// One application with one profile.
#[derive(Default)]
pub struct Inspected {
    /// Why the gate would not let it through.
    pub problems: Vec<String>,
    /// The values in effect.
    pub values: BTreeMap<String, Effective>,
    /// The name, and the index in its file, of each document that counts.
    pub documents: BTreeSet<(String, usize)>,
}

/// A value in effect.
#[derive(Clone)]
pub struct Effective {
    /// With a secret opened, if there is a key.
    pub text: String,
    /// It is written as cipher text.
    pub is_secret: bool,
    /// The name of its file, and the index of its document.
    pub document: (String, usize),
}

impl Inspector {
    /// The source must have been checked. `label` is `None` for its default.
    pub fn new(source: Arc<dyn Source>, label: Option<String>, settings: Settings) -> Result<Self, ViewError> {
        let head = source.heads(&Coordinates { label, ..shared_coordinates() })?.pop().ok_or(ViewError::Interrupted)?;
        Ok(Self { gate: settings.gate(Ledger::default()), source, head: Head { exact: true, ..head } })
    }

    /// The names and profiles that between them read every file.
    pub fn inventory(&self) -> Result<Inventory, ViewError> {
        let at = shared_coordinates();
        let releases = [self.gate.release(&*self.source, &self.head, &at, &Pin::default(), Default::default())?];
        let reads = Reads::new(&at, &releases, false);
        super::inventory::inventory(&View {
            at: &at,
            source: &*self.source,
            releases: &releases,
            overrides: None,
            gate: &self.gate,
            reads,
        })
    }

    /// `is_whole` says that an instance may run with this profile alone, so that it must have every required key.
    pub fn inspect(&self, name: &str, profile: &str, is_whole: bool) -> Result<Inspected, ViewError> {
        let at = Coordinates::new(name, profile, None);
        let Self { gate, source, head } = self;
        let reader = Reader { gate, source: &**source, snapshot: &*head.snapshot, label: &head.label };
        let mut inspected = Inspected::default();
        let read = reader.folders(&at).and_then(|folders| {
            let documents = reader.documents(&at, &folders)?;
            for source in &documents.sources {
                let document = (source.name.clone(), source.index);
                for (key, property) in source.document().iter() {
                    let text = property.value.to_text().into_owned();
                    let is_secret =
                        source.file.0.secrets(source.index).keys.contains(key) || text.starts_with("{cipher}");
                    inspected.values.entry(key.to_owned()).or_insert(Effective {
                        text,
                        is_secret,
                        document: document.clone(),
                    });
                }
                inspected.documents.insert(document);
            }
            reader.policy(name, &folders)?;
            if name == SHARED { Ok(Vec::new()) } else { reader.violations(&at, &folders, &documents) }
        });
        inspected.problems = match read {
            Ok(violations) => {
                let counted = violations.iter().filter(|violation| is_whole || !violation.is_absence);
                counted
                    .map(|it| if it.is_absence { format!("{it} by the schema of {name}") } else { it.to_string() })
                    .collect()
            }
            Err(ViewError::Broken(problem)) => vec![problem],
            Err(other) => return Err(other),
        };
        Ok(inspected)
    }
}
