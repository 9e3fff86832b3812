//! The three passes over the imports: knowing nothing, knowing the platform, and knowing the profiles.

use std::ops::Range;

use super::location::Import;
use super::search::{Found, FoundFile, Search};
use super::settings::{Reader, Settings};
use super::tree::{IN_CONDITIONAL_DOCUMENT, Node, NodeId, Tree};
use super::{Fetched, Files, ImportError, Invalid, Place, Platform, Resolved, SchemeCall, Source, profiles};
use crate::directives::Directive;

/// The most imports that the files of one run may make.
const MAX_IMPORTS: usize = 1000;
/// The longest chain of files that import one another.
const MAX_IMPORT_DEPTH: usize = 64;
/// The most documents in one run, active or not.
const MAX_DOCUMENTS: usize = 50_000;

pub(super) struct Engine<'a, F: Files> {
    search: Search<'a, F>,
    settings: Settings<'a>,
    tree: Tree<F::File>,
    imports: usize,
}

impl<'a, F: Files> Engine<'a, F> {
    pub(super) fn new(search: Search<'a, F>, settings: Settings<'a>) -> Self {
        Self { search, settings, tree: Tree::new(), imports: 0 }
    }

    /// Adds a starting point, weaker than those before it.
    pub(super) fn start_at(&mut self, imports: Vec<Import>) {
        self.tree.roots.push(self.tree.nodes.len());
        self.tree.nodes.push(Node { imports, ..Node::new(None) });
    }

    pub(super) fn run(mut self, detected: Platform) -> Result<Resolved<F::File>, ImportError<F::Error>> {
        self.pass()?;
        self.tree.context.platform = Some(self.forced_platform()?.unwrap_or(detected));
        self.pass()?;
        self.tree.context.profiles = Some(profiles::in_effect(&self.reader())?);
        self.pass()?;

        let order = self.tree.order();
        let mut sources = Vec::with_capacity(order.len());
        for id in order {
            self.refuse_misplaced_keys(&self.tree.nodes[id])?;
            if self.tree.is_active(&self.tree.nodes[id])? {
                sources.extend(self.tree.nodes[id].source.take());
            }
        }
        Ok(Resolved { sources, profiles: self.tree.context.profiles.unwrap_or_default() })
    }

    fn reader(&self) -> Reader<'_, F::File> {
        Reader::new(&self.settings, &self.tree)
    }

    fn pass(&mut self) -> Result<(), ImportError<F::Error>> {
        (0..self.tree.roots.len()).try_for_each(|index| self.visit(self.tree.roots[index], 0))
    }

    /// Works from the strongest node down, which decides who gets a file that several import.
    fn visit(&mut self, id: NodeId, depth: usize) -> Result<(), ImportError<F::Error>> {
        if self.tree.nodes[id].remote.is_some() {
            return self.fetch(id);
        }
        // Late children come into being only below, in the last pass.
        for child in self.tree.nodes[id].early.clone().unwrap_or_default() {
            self.visit(child, depth + 1)?;
        }
        self.bind(id)?;
        let node = &self.tree.nodes[id];
        let is_last_pass = self.tree.context.profiles.is_some();
        let has_imports = !node.imports.is_empty() || !node.unparsed_imports.is_empty();
        if !has_imports || node.early.is_some() && !is_last_pass || !self.tree.is_active(node)? {
            return Ok(());
        }
        let mut children = self.import(id, depth)?;
        if is_last_pass {
            self.tree.adopt_late(id, children.clone());
        } else {
            self.tree.nodes[id].early = Some(children.clone());
        }
        children.try_for_each(|child| self.visit(child, depth + 1))
    }

    /// Loads a scheme's location, in place of what it gave before the profiles were known.
    fn fetch(&mut self, id: NodeId) -> Result<(), ImportError<F::Error>> {
        let (node, profiles) = (&self.tree.nodes[id], self.tree.context.profiles.as_deref());
        let Some(remote) = node.remote.as_ref().filter(|_| node.early.is_none() || profiles.is_some()) else {
            return Ok(());
        };
        let nodes = self.tree.order().into_iter().map(|id| &self.tree.nodes[id]);
        let active = nodes.filter(|node| {
            let is_unconditional =
                || [Directive::OnProfile, Directive::OnPlatform].map(|it| node.setting(it).is_none());
            if node.bound { self.tree.is_active(node).unwrap_or(false) } else { is_unconditional() == [true; 2] }
        });
        // What a server sends has no say in where the next request goes, or with which password.
        let local = active.filter(|node| !node.ignores_imports);
        let known: Vec<_> = local.filter_map(|node| node.source.as_ref()).collect();
        let (scheme, location, optional) = (&remote.scheme, &remote.location, remote.optional);
        let call = SchemeCall { scheme, location, optional, profiles, known: &known };
        let (fetched, location) = (self.search.files.load_scheme(&call).map_err(ImportError::Files)?, scheme.clone());

        let first = self.tree.nodes.len();
        for Fetched { name, file, for_profile } in fetched {
            let start = self.tree.nodes.len();
            let location = location.clone();
            self.add_documents(FoundFile { path: name, file, location, base: None, profile_specific: false })?;
            for node in &mut self.tree.nodes[start..] {
                // One level to the importer, and one to beside the importer's profile files.
                (node.rises, node.ignores_imports) = (if for_profile { 2 } else { 0 }, true);
            }
        }
        let (mut children, is_last_pass) = (first..self.tree.nodes.len(), self.tree.context.profiles.is_some());
        let node = &mut self.tree.nodes[id];
        (node.early, node.late) =
            if is_last_pass { (None, children.clone().collect()) } else { (Some(children.clone()), Vec::new()) };
        children.try_for_each(|child| Ok(self.bind(child)?))
    }

    fn bind(&mut self, id: NodeId) -> Result<(), Invalid> {
        let node = &self.tree.nodes[id];
        if !node.bound {
            let imports =
                if node.ignores_imports { Vec::new() } else { self.reader().list(node, Directive::Import)? };
            let condition = self.reader().condition(node)?;
            let node = &mut self.tree.nodes[id];
            (node.unparsed_imports, node.condition, node.bound) = (imports, condition, true);
        }
        Ok(())
    }

    /// Loads what a node imports in this pass, and gives the new nodes, strongest first.
    fn import(&mut self, id: NodeId, depth: usize) -> Result<Range<NodeId>, ImportError<F::Error>> {
        let node = &mut self.tree.nodes[id];
        for item in std::mem::take(&mut node.unparsed_imports) {
            let place = node.place().at(item.position);
            self.imports += 1;
            if self.imports > MAX_IMPORTS {
                return Err(place.invalid(format!("more than {MAX_IMPORTS} imports")).into());
            }
            if depth > MAX_IMPORT_DEPTH {
                return Err(place.invalid(format!("imports are nested more than {MAX_IMPORT_DEPTH} deep")).into());
            }
            let import = Import::parse(&item, node.base(), self.search.rules(), place)?;
            node.imports.push(import);
        }
        let profiles = self.tree.context.profiles.as_deref().unwrap_or_default();
        let files = self.search.find(&node.imports, node.early.is_none(), profiles, node.place())?;
        let first = self.tree.nodes.len();
        for found in files {
            match found {
                Found::File(file) => self.add_documents(file)?,
                Found::Remote(remote) => self.tree.nodes.push(Node { remote: Some(remote.into()), ..Node::new(None) }),
            }
        }
        Ok(first..self.tree.nodes.len())
    }

    fn add_documents(&mut self, found: FoundFile<F::File>) -> Result<(), Invalid> {
        let FoundFile { path, file, location, base, profile_specific } = found;
        let count = file.as_ref().documents().len();
        if self.tree.nodes.len() + count > MAX_DOCUMENTS {
            let place = Place { path: Some(&path), position: None };
            return Err(place.invalid(format!("with this file there are more than {MAX_DOCUMENTS} documents")));
        }
        self.tree.nodes.extend((0..count).rev().map(|index| {
            let source = Source { path: path.clone(), file: file.clone(), index, location: location.clone() };
            Node { base: base.clone(), profile_specific, rises: profile_specific.into(), ..Node::new(Some(source)) }
        }));
        Ok(())
    }

    /// What `spring.main.cloud-platform` says.
    fn forced_platform(&self) -> Result<Option<Platform>, Invalid> {
        let nodes = self.tree.order().into_iter().map(|id| &self.tree.nodes[id]);
        let nodes: Vec<_> = nodes.filter(|node| node.setting(Directive::Platform).is_some()).collect();
        if let Some(node) = nodes.iter().find(|node| node.condition.is_some()) {
            node.refuse(Directive::Platform, IN_CONDITIONAL_DOCUMENT)?;
        }
        let forced = self.reader().strongest(Directive::Platform, &nodes)?;
        Ok(forced.and_then(|(names, _)| Platform::from_name(&names.first()?.text)))
    }

    fn refuse_misplaced_keys(&self, node: &Node<F::File>) -> Result<(), Invalid> {
        node.refuse(Directive::Legacy, "is no longer read; use spring.config.activate.on-profile")?;
        if node.profile_specific && !profiles::are_fixed(self.settings.requested) {
            for directive in [Directive::Include, Directive::Active, Directive::Default] {
                node.refuse(directive, "is not allowed in a file that belongs to a profile")?;
            }
        }
        Ok(())
    }
}
