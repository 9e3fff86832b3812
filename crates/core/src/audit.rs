//! The audit trail: who changed what, when and from where.
//!
//! An entry is the note of the commit that made the change, so neither can exist without the other.

use std::net::IpAddr;

use bytes::Bytes;
use confluo_store::{Proposal, Revision, Store, StoreError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most bytes of detail in one entry.
pub const MAX_DETAIL: usize = 4096;
/// The most commits that one page looks at, so that a filter which matches little still answers quickly.
pub const MAX_SCANNED: usize = 10_000;

/// Who makes a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    /// The user's name.
    pub user: String,
    /// Where the request came from.
    pub address: Option<IpAddr>,
}

impl Actor {
    /// The server, acting on its settings. No user can have this name.
    pub fn server() -> Self {
        Self { user: "(server)".into(), address: None }
    }

    /// The note for a commit. `detail` names what is changed and must hold no content or secret.
    pub fn note(&self, action: &str, detail: &str) -> Bytes {
        let kept = &detail[..detail.floor_char_boundary(MAX_DETAIL)];
        let detail = if kept.len() < detail.len() { format!("{kept}…") } else { kept.to_owned() };
        let note = Note { user: self.user.clone(), address: self.address, action: action.to_owned(), detail };
        serde_json::to_vec(&note).expect("strings always serialise").into()
    }
}

/// What a commit says about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    /// Who made it.
    pub user: String,
    /// From where.
    pub address: Option<IpAddr>,
    /// What kind of change it is, such as `config.publish`.
    pub action: String,
    /// What it touched.
    pub detail: String,
}

impl Note {
    /// Reads a commit's note. The server's own housekeeping has none.
    pub fn parse(note: &[u8]) -> Option<Self> {
        serde_json::from_slice(note).ok()
    }
}

/// One line of the trail.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AuditEntry")]
pub struct Entry {
    /// The commit.
    pub revision: Revision,
    /// When, in milliseconds since 1970.
    pub time_ms: u64,
    /// Who and what.
    #[serde(flatten)]
    pub note: Note,
}

/// Which entries to list.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Only those older than this commit.
    pub before: Option<Revision>,
    /// At most so many.
    pub limit: usize,
    /// Only this user's.
    pub user: Option<String>,
    /// Only actions that start with this.
    pub action: Option<String>,
}

impl Query {
    fn matches(&self, note: &Note) -> bool {
        self.user.as_ref().is_none_or(|user| *user == note.user)
            && self.action.as_ref().is_none_or(|action| note.action.starts_with(action))
    }
}

/// Entries, newest first. A page may be short, even empty, and still have a next one.
#[derive(Clone, Debug)]
pub struct Page {
    /// The entries.
    pub entries: Vec<Entry>,
    /// The `before` of the next page.
    pub next: Option<Revision>,
}

/// Lists the trail.
pub async fn page(store: &Store, query: &Query) -> Result<Page, StoreError> {
    let mut entries = Vec::new();
    let mut before = query.before.unwrap_or(Revision::MAX);
    let mut scanned = 0;
    while scanned < MAX_SCANNED {
        let commits = store.commits_before(before, query.limit + 1).await?;
        if commits.is_empty() {
            return Ok(Page { entries, next: None });
        }
        scanned += commits.len();
        for commit in commits {
            if let Some(note) = Note::parse(&commit.note).filter(|note| query.matches(note)) {
                if entries.len() == query.limit {
                    return Ok(Page { entries, next: Some(before) });
                }
                entries.push(Entry { revision: commit.revision, time_ms: commit.time_ms, note });
            }
            before = commit.revision;
        }
    }
    Ok(Page { entries, next: Some(before) })
}

/// Records something that changes nothing, such as a backup.
pub async fn record(store: &Store, actor: &Actor, action: &str, detail: &str) -> Result<(), StoreError> {
    store.commit(Proposal::new().note(actor.note(action, detail))).await.map(drop)
}
