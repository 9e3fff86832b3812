//! Namespaces. Declaring one only gives it a name: configurations can be written to any.

use std::collections::BTreeSet;

use confluo_store::Proposal;

use super::error::check_length;
use super::key::namespace_id;
use super::{ConfigError, Configs, DEFAULT_NAMESPACE, MountStatus, record};
use crate::audit::Actor;

const MAX_NAME: usize = 128;
const MAX_DESCRIPTION: usize = 1024;

/// A namespace, for listings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    /// What clients address it by.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Free text.
    pub description: String,
    /// How many configurations it has.
    pub count: usize,
    /// False if it exists only because something was written to it.
    pub declared: bool,
    /// How its source is doing, if it is mounted.
    pub mount: Option<MountStatus>,
}

impl Configs {
    /// The default namespace, then by id those that are declared, mounted or not empty.
    pub fn namespaces(&self) -> Vec<Namespace> {
        let state = self.0.catalog.state();
        let ids = state.spaces.keys().map(|id| id.as_str()).chain(self.0.mounts.keys().map(String::as_str));
        let others: BTreeSet<&str> = ids.filter(|id| *id != DEFAULT_NAMESPACE).collect();
        [DEFAULT_NAMESPACE].into_iter().chain(others).filter_map(|id| self.namespace(id)).collect()
    }

    /// One of [`Self::namespaces`].
    pub fn namespace(&self, id: &str) -> Option<Namespace> {
        let id = namespace_id(id).ok()?;
        let declaration = self.0.catalog.state().spaces.get(id).and_then(|space| space.declaration.clone());
        let mount = self.0.mounts.get(id).map(|mounted| mounted.status());
        let count = self.all_in(id).map_or(0, |configs| configs.len());
        let declared = declaration.is_some() || mount.is_some() || id == DEFAULT_NAMESPACE;
        let (name, description) = declaration.as_ref().map_or((id, ""), |it| (&it.name, &it.description));
        let (id, name, description) = (id.to_owned(), name.to_owned(), description.to_owned());
        (declared || count > 0).then_some(Namespace { id, name, description, count, declared, mount })
    }

    /// Declares a namespace.
    pub async fn create_namespace(
        &self,
        id: &str,
        name: &str,
        description: &str,
        actor: &Actor,
    ) -> Result<(), ConfigError> {
        if namespace_id(id)? == DEFAULT_NAMESPACE || self.0.mounts.contains_key(id) {
            return Err(ConfigError::NamespaceExists(namespace_id(id)?.to_owned()));
        }
        self.declare(id, false, Some((name, description)), actor.note("namespace.create", id)).await
    }

    /// Changes a declared namespace's name and description.
    pub async fn rename_namespace(
        &self,
        id: &str,
        name: &str,
        description: &str,
        actor: &Actor,
    ) -> Result<(), ConfigError> {
        self.declare(id, true, Some((name, description)), actor.note("namespace.rename", id)).await
    }

    /// Withdraws a namespace's declaration. Its configurations stay, since clients may still depend on them.
    pub async fn delete_namespace(&self, id: &str, actor: &Actor) -> Result<(), ConfigError> {
        self.declare(id, true, None, actor.note("namespace.delete", id)).await
    }

    async fn declare(
        &self,
        id: &str,
        exists: bool,
        names: Option<(&str, &str)>,
        note: bytes::Bytes,
    ) -> Result<(), ConfigError> {
        if namespace_id(id)? == DEFAULT_NAMESPACE {
            return Err(ConfigError::Invalid(format!("the namespace `{DEFAULT_NAMESPACE}` cannot be changed")));
        }
        self.check_writable(id)?;
        if let Some((name, description)) = names {
            check_length("namespace's name", name, MAX_NAME)?;
            check_length("namespace's description", description, MAX_DESCRIPTION)?;
        }
        let key = record::declaration_key(id);
        let plan = || {
            let revision =
                self.0.catalog.state().spaces.get(id).and_then(|space| Some(space.declaration.as_ref()?.revision));
            let proposal = Proposal::new().expect(&key, revision).note(note.clone());
            match (revision, names) {
                (Some(_), _) if !exists => Err(ConfigError::NamespaceExists(id.to_owned())),
                (None, _) if exists => Err(ConfigError::NoSuchNamespace(id.to_owned())),
                (_, Some((name, description))) => Ok(proposal.put(&key, record::encode_declaration(name, description))),
                (_, None) => Ok(proposal.delete(&key)),
            }
        };
        self.commit(plan).await.map(drop)
    }
}
