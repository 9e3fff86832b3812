//! Who imported whom. Read children first, the tree is the order of precedence.

use std::ops::Range;

use compact_str::CompactString;

use super::location::Import;
use super::{Invalid, Place, Platform, Source};
use crate::directives::{Directive, Directives, Item, Setting};
use crate::{ParsedFile, profile};

pub(super) type NodeId = usize;

pub(super) const IN_CONDITIONAL_DOCUMENT: &str = "is not allowed in a document with spring.config.activate";

/// A document, or a starting point that has only imports.
pub(super) struct Node<T> {
    pub(super) source: Option<Source<T>>,
    /// Where relative imports start, if not in the file's folder.
    pub(super) base: Option<CompactString>,
    /// Whether the file was found by a profile's suffix.
    pub(super) profile_specific: bool,
    /// How many levels it may still move up.
    pub(super) rises: u8,
    /// Set for the node that stands for an import of a scheme. What that loads are its children.
    pub(super) remote: Option<Box<Remote>>,
    /// A server must not make its clients read their own files.
    pub(super) ignores_imports: bool,
    /// Whether `condition` and `unparsed_imports` have been read, with their placeholders resolved.
    pub(super) bound: bool,
    pub(super) condition: Option<Condition>,
    /// Parsed only once the document is active: until then their faults do not count.
    pub(super) unparsed_imports: Vec<Item>,
    pub(super) imports: Vec<Import>,
    /// What was imported before the profiles were known, strongest first. `None` until that was tried.
    pub(super) early: Option<Range<NodeId>>,
    /// What was imported after that, which is stronger.
    pub(super) late: Vec<NodeId>,
}

pub(super) struct Remote {
    pub(super) scheme: CompactString,
    pub(super) location: CompactString,
    pub(super) optional: bool,
}

/// What `spring.config.activate` asks for.
pub(super) struct Condition {
    pub(super) platform: Option<Platform>,
    pub(super) expressions: Vec<Item>,
}

/// What is known so far. Each of the three passes knows more.
#[derive(Default)]
pub(super) struct Context {
    pub(super) platform: Option<Platform>,
    pub(super) profiles: Option<Vec<CompactString>>,
}

impl Context {
    pub(super) fn meets(&self, condition: Option<&Condition>, place: Place<'_>) -> Result<bool, Invalid> {
        let Some(condition) = condition else { return Ok(true) };
        if self.platform.is_none() || condition.platform.is_some_and(|wanted| Some(wanted) != self.platform) {
            return Ok(false);
        }
        let Some(profiles) = &self.profiles else { return Ok(condition.expressions.is_empty()) };
        condition.expressions.iter().try_fold(condition.expressions.is_empty(), |any, expression| {
            let matches = profile::matches(&expression.text, |name| profiles.iter().any(|active| active == name));
            Ok(matches.map_err(|error| place.at(expression.position).invalid(error))? || any)
        })
    }
}

impl<T: AsRef<ParsedFile>> Node<T> {
    pub(super) fn new(source: Option<Source<T>>) -> Self {
        Self {
            bound: source.is_none(),
            source,
            base: None,
            profile_specific: false,
            rises: 0,
            remote: None,
            ignores_imports: false,
            condition: None,
            unparsed_imports: Vec::new(),
            imports: Vec::new(),
            early: None,
            late: Vec::new(),
        }
    }

    pub(super) fn place(&self) -> Place<'_> {
        Place { path: self.source.as_ref().map(|source| source.path.as_str()), position: None }
    }

    pub(super) fn directives(&self) -> Option<&Directives> {
        self.source.as_ref().map(|source| source.file.as_ref().directives(source.index))
    }

    pub(super) fn setting(&self, directive: Directive) -> Option<&Setting> {
        self.directives()?.get(directive)
    }

    /// Fails if the document has this setting.
    pub(super) fn refuse(&self, directive: Directive, reason: &str) -> Result<(), Invalid> {
        let Some(setting) = self.setting(directive) else { return Ok(()) };
        Err(self.place().at(setting.position()).invalid(format!("{} {reason}", directive.key())))
    }

    /// The folder in which relative imports start.
    pub(super) fn base(&self) -> &str {
        let path = self.place().path.unwrap_or_default();
        self.base.as_deref().unwrap_or_else(|| &path[..path.rfind('/').map_or(0, |at| at + 1)])
    }

    /// The children, strongest first.
    pub(super) fn children(&self) -> impl Iterator<Item = NodeId> {
        self.late.iter().copied().chain(self.early.clone().unwrap_or_default())
    }
}

pub(super) struct Tree<T> {
    pub(super) nodes: Vec<Node<T>>,
    /// The starting points, strongest first.
    pub(super) roots: Vec<NodeId>,
    pub(super) context: Context,
}

impl<T: AsRef<ParsedFile>> Tree<T> {
    pub(super) fn new() -> Self {
        Self { nodes: Vec::new(), roots: Vec::new(), context: Context::default() }
    }

    /// Every node, strongest first.
    pub(super) fn order(&self) -> Vec<NodeId> {
        let mut order = Vec::with_capacity(self.nodes.len());
        self.roots.iter().for_each(|&root| self.collect(root, &mut order));
        order
    }

    fn collect(&self, id: NodeId, order: &mut Vec<NodeId>) {
        self.nodes[id].children().for_each(|child| self.collect(child, order));
        order.push(id);
    }

    pub(super) fn is_active(&self, node: &Node<T>) -> Result<bool, Invalid> {
        self.context.meets(node.condition.as_ref(), node.place())
    }

    /// Adds what the last pass imported. The profile files of what was imported earlier move up, above these.
    pub(super) fn adopt_late(&mut self, id: NodeId, children: Range<NodeId>) {
        let mut late = Vec::new();
        for child in self.nodes[id].early.clone().unwrap_or_default() {
            let mut staying = std::mem::take(&mut self.nodes[child].late);
            late.extend(staying.extract_if(.., |grandchild| {
                let rises = &mut self.nodes[*grandchild].rises;
                rises.checked_sub(1).map(|left| *rises = left).is_some()
            }));
            self.nodes[child].late = staying;
        }
        late.extend(children);
        self.nodes[id].late = late;
    }
}
