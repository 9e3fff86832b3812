//! The one write to a repository: a commit that takes files back to an earlier version.

use std::cell::RefCell;
use std::path::Path;

use git2::build::{CheckoutBuilder, TreeUpdateBuilder};
use git2::{Error, ErrorCode, FileMode, Oid, PushOptions, Repository, Signature};

use super::labels::{BRANCHES, REMOTE_BRANCHES};
use super::repo::Repo;
use super::transport::Transport;
use crate::Restoration;

impl Repo {
    /// It is never forced: if the branch has moved, nothing is changed.
    pub(super) fn restore(&self, restoration: &Restoration<'_>) -> Result<String, String> {
        let plain = |error: Error| error.message().to_owned();
        let repository = super::objects::open(self.objects.path()).map_err(plain)?;
        let (label, branch) = (restoration.label, format!("{BRANCHES}{}", restoration.label));
        let known = if self.mirror.is_some() { format!("{REMOTE_BRANCHES}{label}") } else { branch.clone() };
        let head = repository.refname_to_id(&known).map_err(|_| format!("`{label}` is not a branch"))?;
        if head.to_string() != restoration.head {
            return Err(format!("`{label}` has moved meanwhile"));
        }
        let commit = commit(&repository, head, restoration).map_err(plain)?;
        match self.mirror {
            Some(_) => self.push(&repository, commit, &branch)?,
            None => advance(&repository, head, commit, &branch).map_err(plain)?,
        }
        Ok(commit.to_string())
    }

    fn push(&self, repository: &Repository, commit: Oid, branch: &str) -> Result<(), String> {
        let transport = Transport::new(&self.context.settings, &self.uri, &self.context.ssh_home)?;
        // libgit2 reports a refusal only here.
        let refusal = RefCell::new(None);
        let (mut callbacks, mut options) = (transport.callbacks(), PushOptions::new());
        callbacks.push_update_reference(|_, status| {
            refusal.replace(status.map(str::to_owned));
            Ok(())
        });
        let pushed = transport.proxy().and_then(|proxy| {
            options.remote_callbacks(callbacks).proxy_options(proxy);
            repository.remote_anonymous(&self.uri.name())?.push(&[format!("{commit}:{branch}")], Some(&mut options))
        });
        pushed.map_err(|error| transport.explain(&error))?;
        refusal.take().map_or(Ok(()), |refusal| Err(format!("the push was refused: {refusal}")))
    }
}

fn commit(repository: &Repository, head: Oid, restoration: &Restoration<'_>) -> Result<Oid, Error> {
    let head = repository.find_commit(head)?;
    let from = repository.find_commit(restoration.from.parse()?)?.tree()?;
    let mut update = TreeUpdateBuilder::new();
    for path in restoration.paths {
        match from.get_path(Path::new(path)) {
            Ok(entry) if entry.filemode() == i32::from(FileMode::Link) => {
                return Err(Error::from_str(&format!("{path} is a link, and its target must be changed by hand")));
            }
            Ok(entry) => update.upsert(path, entry.id(), FileMode::Blob)?,
            Err(error) if error.code() == ErrorCode::NotFound => update.remove(path)?,
            Err(error) => return Err(error),
        };
    }
    let tree = repository.find_tree(update.create_updated(repository, &head.tree()?)?)?;
    let [author, committer] = [restoration.author, "Confluo"].map(|name| Signature::now(name, "confluo@localhost"));
    repository.commit(None, &author?, &committer?, restoration.message, &tree, &[&head])
}

/// A work tree follows its branch, unless that would overwrite somebody's edits.
fn advance(repository: &Repository, from: Oid, to: Oid, branch: &str) -> Result<(), Error> {
    if !repository.is_bare() && repository.head().is_ok_and(|head| head.name_bytes() == branch.as_bytes()) {
        repository.checkout_tree(&repository.find_object(to, None)?, Some(CheckoutBuilder::new().safe()))?;
    }
    repository.reference_matching(branch, to, true, from, "confluo rollback").map(drop)
}
