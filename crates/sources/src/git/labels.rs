//! Which commit a label names. A label is a name or an id, never an expression such as `main~1`.

use git2::Reference;

use super::repo::{Commit, Repo};
use crate::SourceError;

pub(super) const MAIN: &str = "main";
pub(super) const MASTER: &str = "master";

pub(super) const BRANCHES: &str = "refs/heads/";
pub(super) const REMOTE_BRANCHES: &str = "refs/remotes/origin/";
pub(super) const TAGS: &str = "refs/tags/";

const MAX_LABEL: usize = 250;
const MIN_ID_DIGITS: usize = 4;
const ID_DIGITS: usize = 40;

pub(super) fn is_full_id(text: &str) -> bool {
    text.len() == ID_DIGITS && is_id(text)
}

fn is_id(text: &str) -> bool {
    (MIN_ID_DIGITS..=ID_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The commit, and whether the label is its id.
pub(super) fn resolve(repo: &Repo, label: &str) -> Result<Option<(Commit, bool)>, SourceError> {
    let is_name = label.len() <= MAX_LABEL && Reference::is_valid_name(&format!("{BRANCHES}{label}"));
    // As in Git, a name outranks a short id but never a full one.
    if is_name
        && !is_full_id(label)
        && let Some(commit) = by_name(repo, label)?
    {
        return Ok(Some((commit, false)));
    }
    Ok(if is_id(label) { repo.commit(label)?.map(|commit| (commit, true)) } else { None })
}

fn by_name(repo: &Repo, label: &str) -> Result<Option<Commit>, SourceError> {
    let find = |prefix: &str, name: &str| match repo.reference(&format!("{prefix}{name}"))? {
        Some(id) => repo.peel(id),
        None => Ok(None),
    };
    let branch = |name| find(BRANCHES, name)?.map_or_else(|| find(REMOTE_BRANCHES, name), |commit| Ok(Some(commit)));

    // Spring checks the tag out, and then merges the remote's branch of that name into it.
    if let Some(tag) = find(TAGS, label)? {
        return Ok(Some(match find(REMOTE_BRANCHES, label)? {
            Some(branch) if !repo.descends(tag.id, branch.id)? => branch,
            _ => tag,
        }));
    }
    if let Some(commit) = branch(label)? {
        return Ok(Some(commit));
    }
    match label.strip_prefix("refs/").unwrap_or(label).split_once('/') {
        Some(("tags", name)) => find(TAGS, name),
        Some(("heads", name)) => branch(name),
        Some(("origin", name)) => find(REMOTE_BRANCHES, name),
        None if label == "HEAD" => find("", label),
        _ => Ok(None),
    }
}
