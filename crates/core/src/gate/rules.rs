//! Applies the rules of one version: its schemas and its policies.

use std::sync::Arc;

use confluo_sources::{Coordinates, RULES};

use super::files::{Rule, Rules};
use super::{Documents, Folders, Part, Reader};
use crate::rules::{POLICY_FILE, Policy, SCHEMA_SUFFIX, Violation};
use crate::views::ViewError;

impl Reader<'_> {
    /// The rule of this name in the strongest part that has one.
    fn rule<T>(&self, rules: &Rules<T>, folders: &Folders, name: &str) -> Result<Option<Arc<Rule<T>>>, ViewError> {
        let find = |Part { reader, folders, .. }| reader.own_rule(rules, folders, name).transpose();
        self.parts(folders).into_iter().find_map(find).transpose()
    }

    /// The rule in the strongest folder that has one, or else in the root. A broken one is an error.
    fn own_rule<T>(&self, rules: &Rules<T>, folders: &[String], name: &str) -> Result<Option<Arc<Rule<T>>>, ViewError> {
        let root = (!folders.iter().any(String::is_empty)).then_some("");
        for folder in folders.iter().rev().map(String::as_str).chain(root) {
            let Some(rule) = rules.get(self.snapshot, folder, name).map_err(|error| self.failure(error))? else {
                continue;
            };
            let broken =
                rule.0.as_ref().err().map(|it| it.in_file(&self.source.describe(&format!("{folder}{RULES}/{name}"))));
            return broken.map_or(Ok(Some(rule)), |problem| Err(ViewError::Broken(problem)));
        }
        Ok(None)
    }

    /// The policy of a comma list of applications.
    pub(crate) fn policy(&self, names: &str, folders: &Folders) -> Result<Option<Policy>, ViewError> {
        let policies = self.rule(&self.gate.files.policies, folders, POLICY_FILE)?;
        Ok(policies.and_then(|rule| rule.0.as_ref().ok()?.of(names.rsplit(',')).cloned()))
    }

    pub(crate) fn has_schema(&self, names: &str, folders: &Folders) -> bool {
        let has =
            |name| !matches!(self.rule(&self.gate.files.schemas, folders, &format!("{name}{SCHEMA_SUFFIX}")), Ok(None));
        names.split(',').any(has)
    }

    /// Whether a schema or a policy is for this very name. A pattern would fit any number of invented ones.
    pub(crate) fn has_rules(&self, name: &str, folders: &Folders) -> bool {
        let policies = self.rule(&self.gate.files.policies, folders, POLICY_FILE).ok().flatten();
        self.has_schema(name, folders) || policies.is_some_and(|rule| rule.0.as_ref().is_ok_and(|all| all.names(name)))
    }

    /// How a request's documents fail the schemas of its names.
    pub(crate) fn violations(
        &self,
        at: &Coordinates,
        folders: &Folders,
        documents: &Documents,
    ) -> Result<Vec<Violation>, ViewError> {
        let mut violations = Vec::new();
        for name in at.names() {
            let rule = self.rule(&self.gate.files.schemas, folders, &format!("{name}{SCHEMA_SUFFIX}"))?;
            let Some(Ok(schema)) = rule.as_deref().map(|rule| &rule.0) else { continue };
            let overrides = self.gate.overrides.iter().map(|it| ("overrides".to_owned(), &it.as_ref().documents()[0]));
            let files = documents.sources.iter().map(|source| (source.name.clone(), source.document()));
            violations.extend(schema.check(overrides.chain(files)));
        }
        Ok(violations)
    }

    /// The documents that a request gets, if they pass every rule. Those for `default` may be only the first half of a
    /// load, so they may lack required keys.
    pub(crate) fn passed(&self, at: &Coordinates, folders: &Folders) -> Result<Documents, ViewError> {
        let documents = self.documents(at, folders)?;
        self.policy(&at.name, folders)?;
        let violations = self.violations(at, folders, &documents)?;
        match violations.iter().find(|violation| !violation.is_absence || at.profiles != "default") {
            Some(violation) => Err(ViewError::Broken(describe(violation, at))),
            None => Ok(documents),
        }
    }
}

pub(crate) fn describe(violation: &Violation, at: &Coordinates) -> String {
    format!("{violation} (the schema of {}, with profile {})", at.name, at.profiles)
}
