//! Reading the settings that steer a run, from files and from outside them, with their placeholders.

use std::borrow::Cow;
use std::cell::Cell;

use compact_str::ToCompactString;

use super::tree::{Condition, Node, Tree};
use super::{Invalid, Place, Platform};
use crate::ParsedFile;
use crate::directives::{Directive, Item, Setting};
use crate::placeholder::{self, Mode};

/// The most times that one run may search a document for the key of a placeholder.
const MAX_PLACEHOLDER_SEARCHES: usize = 1_000_000;
/// The longest value of a setting, with its placeholders resolved.
const MAX_SETTING_BYTES: usize = 64 << 10;

pub(super) struct Settings<'a> {
    outside: &'a dyn Fn(&str) -> Option<String>,
    defaults: &'a dyn Fn(&str) -> Option<String>,
    /// The profiles of a request. A config server takes no other setting from outside.
    pub(super) requested: Option<&'a [&'a str]>,
    searches: Cell<usize>,
}

/// Reads settings against the documents loaded so far.
pub(super) struct Reader<'r, T> {
    pub(super) settings: &'r Settings<'r>,
    pub(super) tree: &'r Tree<T>,
    refuse_inactive: bool,
}

impl<'a> Settings<'a> {
    pub(super) fn for_request(outside: &'a dyn Fn(&str) -> Option<String>, profiles: &'a [&'a str]) -> Self {
        Self { requested: Some(profiles), ..Self::for_application(outside, &|_| None) }
    }

    pub(super) fn for_application(
        outside: &'a dyn Fn(&str) -> Option<String>,
        defaults: &'a dyn Fn(&str) -> Option<String>,
    ) -> Self {
        Self { outside, defaults, requested: None, searches: Cell::new(0) }
    }

    /// A list that no file can set, read before any file.
    pub(super) fn outside_list(&self, key: &str) -> Result<Option<Vec<Item>>, Invalid> {
        let tree = Tree::new();
        let reader = Reader::<ParsedFile>::new(self, &tree);
        reader.outside(key)?.map_or_else(|| reader.list_of(self.defaults, key), |items| Ok(Some(items)))
    }
}

impl<'r, T: AsRef<ParsedFile>> Reader<'r, T> {
    pub(super) fn new(settings: &'r Settings<'r>, tree: &'r Tree<T>) -> Self {
        Self { settings, tree, refuse_inactive: true }
    }

    /// A list as arguments and variables give it.
    pub(super) fn outside(&self, key: &str) -> Result<Option<Vec<Item>>, Invalid> {
        self.list_of(self.settings.outside, key)
    }

    /// A list as the program's defaults give it.
    pub(super) fn by_default(&self, key: &str) -> Result<Option<(Vec<Item>, Place<'r>)>, Invalid> {
        Ok(self.list_of(self.settings.defaults, key)?.map(|items| (items, Place::default())))
    }

    fn list_of(&self, source: &dyn Fn(&str) -> Option<String>, key: &str) -> Result<Option<Vec<Item>>, Invalid> {
        if self.settings.requested.is_some() {
            return Ok(None);
        }
        let item = |key: &str| source(key).map(|text| Item { text: text.into(), position: None });
        let indexed = (0_usize..)
            .map_while(|index| Some((index, item(&[key, "[", &index.to_compact_string(), "]"].concat())?)))
            .collect();
        let setting = Setting { whole: item(key), indexed };
        let is_set = setting.whole.is_some() || !setting.indexed.is_empty();
        is_set.then(|| self.items(&setting, None)).transpose()
    }

    /// A list as the strongest source that has it gives it, and that source's place.
    pub(super) fn strongest(
        &self,
        directive: Directive,
        nodes: &[&'r Node<T>],
    ) -> Result<Option<(Vec<Item>, Place<'r>)>, Invalid> {
        if let Some(items) = self.outside(directive.key())? {
            return Ok(Some((items, Place::default())));
        }
        let found = nodes.iter().find_map(|&node| Some((node, node.setting(directive)?)));
        let Some((node, setting)) = found else { return self.by_default(directive.key()) };
        Ok(Some((self.items(setting, Some(node))?, node.place())))
    }

    /// One document's list, which is empty if it has none.
    pub(super) fn list(&self, node: &Node<T>, directive: Directive) -> Result<Vec<Item>, Invalid> {
        node.setting(directive).map_or(Ok(Vec::new()), |setting| self.items(setting, Some(node)))
    }

    pub(super) fn condition(&self, node: &Node<T>) -> Result<Option<Condition>, Invalid> {
        let platform = match self.list(node, Directive::OnPlatform)?.as_slice() {
            [] => None,
            [name, others @ ..] => {
                let platform = Platform::from_name(&name.text).filter(|_| others.is_empty());
                let unknown =
                    || node.place().at(name.position).invalid("on-cloud-platform must name one known platform");
                Some(platform.ok_or_else(unknown)?)
            }
        };
        let expressions = self.list(node, Directive::OnProfile)?;
        let is_set = platform.is_some() || node.setting(Directive::OnProfile).is_some();
        Ok(is_set.then_some(Condition { platform, expressions }))
    }

    pub(super) fn items(&self, setting: &Setting, owner: Option<&Node<T>>) -> Result<Vec<Item>, Invalid> {
        let place = owner.map(Node::place).unwrap_or_default();
        split(setting, place, |item| self.resolve(item, owner, place.at(item.position)))
    }

    fn resolve<'i>(&self, item: &'i Item, owner: Option<&Node<T>>, place: Place<'_>) -> Result<Cow<'i, str>, Invalid> {
        let mut failure = None;
        let lookup = |key: &str| {
            let value = if failure.is_none() { self.lookup(key, owner, place) } else { Ok(None) };
            value.map_err(|error| failure = Some(error)).ok()?
        };
        let resolved = placeholder::resolve(&item.text, lookup, Mode::Lenient);
        match (failure, resolved) {
            (Some(failure), _) => Err(failure),
            (None, Ok(text)) if text.len() > MAX_SETTING_BYTES => {
                Err(place.invalid(format!("this setting is longer than {MAX_SETTING_BYTES} bytes")))
            }
            (None, resolved) => resolved.map_err(|error| place.invalid(error)),
        }
    }

    /// The strongest value of a key. Any inactive document that has the key is an error, since it might have won.
    fn lookup(&self, key: &str, owner: Option<&Node<T>>, place: Place<'_>) -> Result<Option<Cow<'r, str>>, Invalid> {
        let searches = &self.settings.searches;
        searches.set(searches.get() + self.tree.nodes.len());
        if searches.get() > MAX_PLACEHOLDER_SEARCHES {
            return Err(place.invalid("too many placeholders in imports and profiles for this many documents"));
        }
        let mut value = (self.settings.outside)(key).map(Cow::Owned);
        for node in self.tree.order().into_iter().map(|id| &self.tree.nodes[id]) {
            let Some(property) = node.source.as_ref().and_then(|source| source.document().get(key)) else { continue };
            let is_being_bound = !node.bound && owner.is_some_and(|owner| std::ptr::eq(owner, node));
            if self.refuse_inactive && !is_being_bound && !self.is_active(node)? {
                let cause =
                    format!("`{key}` steers an import or a profile, but this document is not active at that point");
                return Err(node.place().at(property.position).invalid(cause));
            }
            value = value.or_else(|| Some(property.value.to_text()));
        }
        Ok(value.or_else(|| (self.settings.defaults)(key).map(Cow::Owned)))
    }

    fn is_active(&self, node: &Node<T>) -> Result<bool, Invalid> {
        if node.bound {
            return self.tree.is_active(node);
        }
        // Its own placeholders may come from any document, or two documents could wait for each other.
        let condition = Reader { refuse_inactive: false, ..*self }.condition(node)?;
        self.tree.context.meets(condition.as_ref(), node.place())
    }
}

/// The items of a list. Placeholders are resolved first, so one may stand for several items.
fn split<'s>(
    setting: &'s Setting,
    place: Place<'_>,
    resolve: impl Fn(&'s Item) -> Result<Cow<'s, str>, Invalid>,
) -> Result<Vec<Item>, Invalid> {
    if let Some(whole) = &setting.whole {
        let text = resolve(whole)?;
        let parts = text.split(',').filter(|_| !text.is_empty());
        return Ok(parts.map(|part| Item { text: part.trim().into(), position: whole.position }).collect());
    }
    let items = setting.indexed.iter().enumerate().map(|(expected, (&index, item))| {
        if index != expected {
            return Err(place
                .at(item.position)
                .invalid(format!("this list has an item {index} but no item {expected}")));
        }
        Ok(Item { text: resolve(item)?.into(), position: item.position })
    });
    items.collect()
}
