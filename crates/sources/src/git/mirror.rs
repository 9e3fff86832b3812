//! The private copy of a remote repository.
//!
//! Objects arrive as whole packs, and all refs are then replaced by one rename, so the copy is consistent wherever a
//! crash stops it. A damaged copy is rebuilt beside itself, and kept until the new one is whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use arc_swap::ArcSwapOption;
use git2::{
    AutotagOption, Direction, ErrorClass, FetchOptions, Oid, RemoteRedirect, Repository, RepositoryInitOptions,
};
use parking_lot::Mutex;

use super::labels::{BRANCHES, REMOTE_BRANCHES, TAGS};
use super::objects::{self, Objects};
use super::packs::{self, Packs};
use super::transport::{Transport, says_missing};
use super::uri::Uri;
use super::{Context, files};
use crate::SourceError;

const REFS_FILE: &str = "packed-refs";
const PACKS: &str = "objects/pack";

/// By full name, with the remote's branches under `refs/remotes/origin/` as in any clone.
pub(super) type Refs = BTreeMap<String, Oid>;

pub(super) struct Mirror {
    context: Arc<Context>,
    uri: Uri,
    folder: PathBuf,
    refs: ArcSwapOption<Refs>,
    /// The packs as the last fetch left them.
    packs: ArcSwapOption<Packs>,
    /// Held during a fetch. True while the copy is known to be damaged.
    damaged: Mutex<bool>,
}

enum Failure {
    Missing,
    /// The copy is at fault, not the remote.
    Damaged(String),
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(format!("cannot write its cache: {error}"))
    }
}

impl Mirror {
    pub(super) fn new(context: Arc<Context>, uri: Uri, folder: PathBuf) -> Self {
        Self { context, uri, folder, refs: None.into(), packs: None.into(), damaged: Mutex::new(false) }
    }

    /// As of the last fetch. A new `Arc` means that they differ.
    pub(super) fn refs(&self) -> Option<Arc<Refs>> {
        self.refs.load_full()
    }

    /// Whether something else has changed or removed a pack.
    pub(super) fn was_tampered_with(&self) -> bool {
        self.packs.load().as_ref().is_some_and(|packs| !Packs::of(&self.folder.join(PACKS)).extends(packs))
    }

    /// Makes the next fetch rebuild the copy.
    pub(super) fn condemn(&self) {
        *self.damaged.lock() = true;
    }

    /// Catches up with the remote, in one connection. Also asks for `commit`, which no ref may lead to.
    pub(super) fn fetch(&self, objects: &Objects, commit: Option<Oid>) -> Result<(), SourceError> {
        let mut damaged = self.damaged.lock();
        if self.refs.load().is_none() {
            self.refs.store(read_refs(&self.folder).map(Arc::new));
        }
        let is_usable = !*damaged && self.refs.load().is_some() && !self.was_tampered_with();
        let outcome = match is_usable.then(|| self.update(commit)) {
            Some(Err(Failure::Damaged(cause))) => {
                tracing::warn!(source = self.uri.name(), cause, "the cache is damaged and will be rebuilt");
                *damaged = true;
                self.rebuild(objects, commit)
            }
            Some(outcome) => outcome,
            None => self.rebuild(objects, commit),
        };
        outcome.map_err(|failure| match failure {
            Failure::Missing => SourceError::NoSuchRepository(self.uri.name()),
            Failure::Damaged(cause) | Failure::Other(cause) => SourceError::unavailable(&self.uri.name(), cause),
        })?;
        *damaged = false;
        Ok(())
    }

    fn update(&self, commit: Option<Oid>) -> Result<(), Failure> {
        let repository = objects::open(&self.folder).map_err(|error| Failure::Damaged(error.message().to_owned()))?;
        let folder = self.folder.join(PACKS);
        // After a start, the refs on disk do not prove that their objects are there.
        let verified = self.refs().filter(|_| self.packs.load().is_some() && commit.is_none());
        let Some(refs) = self.download(&repository, verified.as_deref(), commit)? else { return Ok(()) };
        let packs = Packs::of(&folder);
        packs.sync(&folder, &self.packs.load_full().unwrap_or_default())?;
        write_refs(&self.folder, &refs)?;
        // Readers must not take the packs that a merge removes for damage.
        self.packs.store(None);
        if let Err(error) = packs.merge(&repository, &folder) {
            tracing::warn!(source = self.uri.name(), %error, "cannot merge the cache's packs");
        }
        self.publish(refs);
        Ok(())
    }

    fn rebuild(&self, objects: &Objects, commit: Option<Oid>) -> Result<(), Failure> {
        let draft = self.folder.with_extension("new");
        let filled = self.fill(&draft, commit);
        if filled.is_err() {
            files::remove_folder(&draft)?;
        }
        let refs = filled?;
        objects.replace(|| {
            // Gone in one step, so that a crash cannot leave half of it.
            let discarded = self.folder.with_extension("old");
            files::remove_folder(&discarded)?;
            if self.folder.exists() {
                fs::rename(&self.folder, &discarded)?;
            }
            fs::rename(&draft, &self.folder)?;
            files::remove_folder(&discarded)
        })?;
        self.publish(refs);
        Ok(())
    }

    fn fill(&self, folder: &Path, commit: Option<Oid>) -> Result<Refs, Failure> {
        files::remove_folder(folder)?;
        files::create_private(folder)?;
        let mut options = RepositoryInitOptions::new();
        let repository = Repository::init_opts(folder, options.bare(true).external_template(false))
            // This still allows redirects within the host.
            .and_then(|created| created.config()?.set_bool("http.followRedirects", false).map(|()| created))
            .map_err(io::Error::other)?;
        let refs = self.download(&repository, None, commit)?.unwrap_or_default();
        Packs::of(&folder.join(PACKS)).sync(&folder.join(PACKS), &Packs::default())?;
        write_refs(folder, &refs)?;
        Ok(refs)
    }

    fn publish(&self, refs: Refs) {
        self.packs.store(Some(Arc::new(Packs::of(&self.folder.join(PACKS)))));
        if self.refs.load().as_deref() != Some(&refs) {
            self.refs.store(Some(Arc::new(refs)));
        }
    }

    /// Stores the remote's objects and gives its refs, or `None` if those are the `known` ones.
    fn download(&self, into: &Repository, known: Option<&Refs>, commit: Option<Oid>) -> Result<Option<Refs>, Failure> {
        let transport =
            Transport::new(&self.context.settings, &self.uri, &self.context.ssh_home).map_err(Failure::Other)?;
        let failed = |error: git2::Error| match error.class() {
            ErrorClass::Odb | ErrorClass::Zlib | ErrorClass::Object | ErrorClass::Reference | ErrorClass::Indexer => {
                Failure::Damaged(transport.explain(&error))
            }
            _ => Failure::Other(transport.explain(&error)),
        };
        let mut remote = into.remote_anonymous(&self.uri.name()).map_err(failed)?;
        let proxy = transport.proxy().map_err(failed)?;
        let mut connection = remote
            .connect_auth(Direction::Fetch, Some(transport.callbacks()), Some(proxy))
            .map_err(|error| if says_missing(&error) { Failure::Missing } else { failed(error) })?;
        let advertised = connection.list().map_err(failed)?.iter();
        let refs: Refs = advertised.filter_map(|head| Some((local_name(head.name())?, head.oid()))).collect();
        if known == Some(&refs) {
            return Ok(None);
        }

        packs::remove_leftovers(&into.path().join(PACKS));
        let mut wanted = vec![format!("+{BRANCHES}*:{REMOTE_BRANCHES}*"), format!("+{TAGS}*:{TAGS}*")];
        wanted.extend(commit.map(|commit| commit.to_string()));
        let mut options = FetchOptions::new();
        options.remote_callbacks(transport.callbacks()).proxy_options(transport.proxy().map_err(failed)?);
        options.download_tags(AutotagOption::None).follow_redirects(RemoteRedirect::None);
        connection.remote().download(&wanted, Some(&mut options)).map_err(failed)?;
        // The connection refers to the options' callbacks until it ends.
        drop(connection);

        let stored = into.odb().map_err(failed)?;
        match refs.iter().find(|(_, id)| !stored.exists(**id)) {
            Some((name, _)) => Err(Failure::Damaged(format!("{name} did not arrive"))),
            None => Ok(Some(refs)),
        }
    }
}

/// What an advertised branch or tag is called here.
fn local_name(advertised: &str) -> Option<String> {
    let name = match advertised.strip_prefix(BRANCHES) {
        Some(branch) => format!("{REMOTE_BRANCHES}{branch}"),
        None => advertised.starts_with(TAGS).then(|| advertised.to_owned())?,
    };
    git2::Reference::is_valid_name(&name).then_some(name)
}

/// In Git's own format, so that libgit2 tells the remote what need not be sent again.
fn write_refs(folder: &Path, refs: &Refs) -> io::Result<()> {
    let lines: String = refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
    files::replace(&folder.join(REFS_FILE), &format!("{}{lines}", header(&lines)))
}

/// A damaged file could otherwise pass for one with fewer branches.
fn header(lines: &str) -> String {
    format!("# pack-refs with: sorted digest={} \n", files::folder_name(lines))
}

fn read_refs(folder: &Path) -> Option<Refs> {
    let text = fs::read_to_string(folder.join(REFS_FILE)).ok()?;
    let (_, lines) = text.split_once('\n').filter(|(_, lines)| text.starts_with(&header(lines)))?;
    let parse = |line: &str| line.split_once(' ').and_then(|(id, name)| Some((name.to_owned(), id.parse().ok()?)));
    lines.lines().map(parse).collect()
}
