//! Keeps the trees of the search locations up to date.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::changes::Changes;
use super::hidden::Hidden;
use super::location::Location;
use super::scan::{Scan, check_limits};
use super::tree::{Folder, Node, Root};
use crate::ContentId;
use crate::watch::{Listener, Watch};

/// A scan is not atomic, so one that found changes is repeated until it finds no more, or this often.
const MAX_PASSES: usize = 4;

pub(super) struct Roots {
    watch: Watch,
    changes: Arc<Changes>,
    hidden: Hidden,
    scanned: Vec<Root>,
    /// The locations that have existed, whose absence is an outage from then on.
    seen: BTreeSet<PathBuf>,
    postponed: BTreeSet<PathBuf>,
    /// The trees cannot be brought up to date by events alone.
    incomplete: bool,
}

impl Roots {
    pub(super) fn new(changes: Changes, hidden: Hidden, watch: bool) -> Self {
        let changes = Arc::new(changes);
        Self {
            watch: Watch::new(changes.clone() as Arc<dyn Listener>, watch),
            changes,
            hidden,
            scanned: Vec::new(),
            seen: BTreeSet::new(),
            postponed: BTreeSet::new(),
            incomplete: true,
        }
    }

    pub(super) fn update(&mut self, locations: &[Location]) -> io::Result<()> {
        for pass in 0..MAX_PASSES {
            let before = self.digest();
            let reported = self.changes.take().filter(|_| !self.incomplete && self.watch.is_exact());
            if pass > 0 && reported.as_ref().is_some_and(BTreeSet::is_empty) {
                break;
            }
            let hidden_moved = self.hidden.update();
            self.incomplete = true;
            match reported.filter(|_| !hidden_moved) {
                Some(paths) => self.scan_some(paths)?,
                None => self.scan_all(locations)?,
            }
            let totals = self.scanned.iter().map(|root| root.folder.totals());
            check_limits(totals.clone().map(|each| each.entries).sum(), totals.map(|each| each.bytes).sum())?;
            self.incomplete = false;
            if !self.watch.is_exact() && self.digest() == before {
                break;
            }
        }
        Ok(())
    }

    /// Whether the trees hold until the next event.
    pub(super) fn is_settled(&self) -> bool {
        self.watch.is_exact() && (self.incomplete || self.postponed.is_empty())
    }

    fn scan_some(&mut self, mut paths: BTreeSet<PathBuf>) -> io::Result<()> {
        paths.append(&mut self.postponed);
        let mut scan = Scan::new(&mut self.watch, &self.changes, &self.hidden);
        for root in &mut self.scanned {
            root.folder = scan.some(&root.folder, &paths).map_err(|error| naming(&root.configured, &error))?;
        }
        self.postponed = scan.postponed;
        Ok(())
    }

    fn scan_all(&mut self, locations: &[Location]) -> io::Result<()> {
        self.watch.restart();
        locations.iter().for_each(|location| self.watch.route(&location.root));
        let mut roots = self.find(locations)?;
        let mut scan = Scan::new(&mut self.watch, &self.changes, &self.hidden);
        for root in &mut roots {
            root.folder = scan.all(&root.folder).map_err(|error| naming(&root.configured, &error))?;
        }
        self.postponed = scan.postponed;
        self.scanned = roots;
        self.watch.forget_previous();
        Ok(())
    }

    /// The directories to scan, each with its last tree: the outermost locations, and others that link elsewhere.
    fn find(&mut self, locations: &[Location]) -> io::Result<Vec<Root>> {
        let mut roots: Vec<Root> = Vec::new();
        let (outer, inner): (Vec<_>, Vec<_>) = locations.iter().partition(|location| location.outermost);
        for location in outer.into_iter().chain(inner) {
            let may_be_missing =
                location.optional || (location.rest.has_placeholder() && !self.seen.contains(&location.root));
            let real = match location.root.canonicalize() {
                Ok(real) if self.hidden.covers(&real) => Err(io::Error::other("it lies within the server's own files")),
                Err(error) if error.kind() == io::ErrorKind::NotFound && may_be_missing => continue,
                real => real,
            };
            let real = real.map_err(|error| naming(&location.root, &error))?;
            self.seen.insert(location.root.clone());
            if location.outermost || !roots.iter().any(|root| real.starts_with(root.folder.path())) {
                let last = self.scanned.iter().find(|root| root.folder.path() == real);
                let folder = last.map_or_else(|| Folder::new(&real), |root| root.folder.clone());
                roots.push(Root { configured: location.root.clone(), folder });
            }
        }
        if roots.is_empty() && !self.seen.is_empty() {
            return Err(io::Error::other("every search location has vanished"));
        }
        Ok(roots)
    }

    /// Names the content, whichever directory it is read from.
    pub(super) fn digest(&self) -> ContentId {
        self.scanned.iter().fold(ContentId([0; 20]), |sum, root| ContentId::of(&[&sum.0, &root.folder.totals().digest]))
    }

    pub(super) fn scanned(&self) -> &[Root] {
        &self.scanned
    }

    /// Where a snapshot's paths start: the one outermost location, or a folder of numbered links to all of them.
    pub(super) fn top(&self, locations: &[Location]) -> Folder {
        let outermost: Vec<_> = locations.iter().filter(|location| location.outermost).collect();
        let mut top = Folder::new(Path::new("/"));
        for (number, location) in outermost.iter().enumerate() {
            let Some(root) = self.scanned.iter().find(|root| root.configured == location.root) else { continue };
            if outermost.len() == 1 {
                return root.folder.clone();
            }
            top.set(&number.to_string(), Some(Node::Link(root.folder.path().to_string_lossy().into())));
        }
        top
    }
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("{}: {error}", path.display()))
}
