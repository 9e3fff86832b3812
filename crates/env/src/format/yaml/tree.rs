//! One document as a tree, with aliases shared, merge keys applied and duplicate keys refused.

use std::fmt::{self, Write};
use std::rc::Rc;

use compact_str::CompactString;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::events::{Kind, Token, Tokens, unknown_tag};
use super::map::MapBuilder;
use super::{MAX_DEPTH, scalar, too_deep};
use crate::format::{MAX_KEYS, too_many_keys};
use crate::{ParseError, Position, Property};

/// The most keys that the aliases of one file may stand for.
const MAX_ALIASED_KEYS: usize = 250_000;
/// The longest key in one map.
const MAX_KEY_BYTES: usize = 4096;

#[derive(Clone)]
pub(super) enum Node {
    Scalar(Property),
    Collection(Rc<Collection>),
    /// A scalar with an anchor, which aliases must not copy.
    Shared(Rc<Property>),
}

pub(super) struct Collection {
    pub(super) content: Content,
    pub(super) position: Position,
    /// The flat keys that this will become.
    keys: usize,
    /// The levels of collections, this one included.
    height: usize,
}

pub(super) enum Content {
    List(Vec<Node>),
    Map(Members),
}

pub(super) type Members = IndexMap<Key, Member, foldhash::fast::RandomState>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) text: CompactString,
    /// Anything else is written in brackets, and `1` is another key than `'1'`.
    pub(super) is_string: bool,
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) node: Node,
    pub(super) key_position: Position,
}

impl Node {
    pub(super) fn view(&self) -> View<'_> {
        match self {
            Self::Scalar(property) => View::Scalar(property),
            Self::Shared(property) => View::Scalar(property),
            Self::Collection(collection) => View::Collection(collection),
        }
    }

    /// The flat keys and the levels of collections.
    fn size(&self) -> (usize, usize) {
        if let Self::Collection(collection) = self { (collection.keys, collection.height) } else { (1, 0) }
    }

    pub(super) fn content(&self) -> Option<&Content> {
        if let Self::Collection(collection) = self { Some(&collection.content) } else { None }
    }
}

/// A node, whether it is shared or not.
pub(super) enum View<'n> {
    Scalar(&'n Property),
    Collection(&'n Collection),
}

pub(super) struct Composer<'t> {
    tokens: Tokens<'t>,
    anchors: HashMap<usize, Node>,
    written_values: usize,
    aliased_keys: usize,
}

impl<'t> Composer<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { tokens: Tokens::new(text), anchors: HashMap::default(), written_values: 0, aliased_keys: 0 }
    }

    pub(super) fn next_document(&mut self) -> Result<Option<Node>, ParseError> {
        self.anchors.clear();
        self.next_child()?.map(|token| self.node(token, 0)).transpose()
    }

    /// The start of the next node, or nothing at the end of its parent.
    fn next_child(&mut self) -> Result<Option<Token<'t>>, ParseError> {
        Ok(self.tokens.next()?.filter(|token| !matches!(token.kind, Kind::End)))
    }

    fn node(&mut self, token: Token<'t>, depth: usize) -> Result<Node, ParseError> {
        let Token { kind, position, anchor, tag } = token;
        // Lists and maps count too, so twice the keys leaves room for them.
        self.written_values += 1;
        if self.written_values > 2 * MAX_KEYS {
            return Err(too_many_keys(Some(position)));
        }
        let node = match (kind, tag.as_deref()) {
            (Kind::Scalar { text, typed }, tag) => {
                let property = scalar::property(scalar_tag(&text, typed, tag), &text, position)?;
                if anchor == 0 { Node::Scalar(property) } else { Node::Shared(property.into()) }
            }
            (Kind::Alias(anchor), _) => self.alias(anchor, position, depth)?,
            _ if depth == MAX_DEPTH => return Err(too_deep(position)),
            (Kind::List, None | Some("seq")) => collection(Content::List(self.list(depth + 1)?), position),
            (Kind::List, Some("omap")) => collection(ordered_map(&self.list(depth + 1)?, position)?, position),
            (Kind::Map, None | Some("map")) => collection(Content::Map(self.map(position, depth + 1)?), position),
            (Kind::Map, Some("set")) => collection(set(self.map(position, depth + 1)?), position),
            _ => return Err(unknown_tag(position)),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, position: Position, depth: usize) -> Result<Node, ParseError> {
        let node =
            self.anchors.get(&anchor).ok_or_else(|| ParseError::at(position, "an alias inside its own anchor"))?;
        let (keys, height) = node.size();
        self.aliased_keys += keys;
        if self.aliased_keys > MAX_ALIASED_KEYS {
            return Err(ParseError::at(position, format!("aliases expand to more than {MAX_ALIASED_KEYS} keys")));
        }
        if depth + height > MAX_DEPTH { Err(too_deep(position)) } else { Ok(node.clone()) }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, ParseError> {
        let mut items = Vec::new();
        while let Some(token) = self.next_child()? {
            items.push(self.node(token, depth)?);
        }
        Ok(items)
    }

    fn map(&mut self, position: Position, depth: usize) -> Result<Members, ParseError> {
        let mut builder = MapBuilder::new(position);
        while let Some(token) = self.next_child()? {
            let key_position = token.position;
            let key = self.key(token, depth)?;
            let Some(token) = self.next_child()? else { break };
            let node = self.node(token, depth)?;
            match key {
                Some(key) => builder.set(key, Member { node, key_position })?,
                None => builder.merge(&node, key_position)?,
            }
        }
        Ok(builder.finish())
    }

    /// A map's key, or nothing for `<<`.
    fn key(&mut self, token: Token<'t>, depth: usize) -> Result<Option<Key>, ParseError> {
        let position = token.position;
        if let Kind::Scalar { text, typed } = &token.kind {
            match scalar_tag(text, *typed, token.tag.as_deref()) {
                "merge" => return Ok(None),
                "null" => return Ok(Some(Key { text: "null".into(), is_string: false })),
                "str" if token.anchor == 0 && text.len() <= MAX_KEY_BYTES => {
                    return Ok(Some(Key { text: text.as_ref().into(), is_string: true }));
                }
                _ => {}
            }
        }
        let node = self.node(token, depth)?;
        let mut text = KeyText::default();
        text.node(&node).map_err(|_| ParseError::at(position, format!("a key of more than {MAX_KEY_BYTES} bytes")))?;
        let is_string = matches!(node.view(), View::Scalar(property) if property.value.as_str().is_some());
        Ok(Some(Key { text: text.0, is_string }))
    }
}

fn scalar_tag<'a>(text: &str, typed: bool, tag: Option<&'a str>) -> &'a str {
    tag.unwrap_or_else(|| if typed { scalar::implied_tag(text) } else { "str" })
}

fn collection(content: Content, position: Position) -> Node {
    let add = |(keys, height): (usize, usize), node: &Node| (keys + node.size().0, height.max(node.size().1));
    let (keys, height) = match &content {
        Content::List(items) => items.iter().fold((0, 0), add),
        Content::Map(members) => members.values().map(|member| &member.node).fold((0, 0), add),
    };
    Node::Collection(Rc::new(Collection { content, position, keys: keys.max(1), height: height + 1 }))
}

fn ordered_map(items: &[Node], position: Position) -> Result<Content, ParseError> {
    let pairs = items.iter().map(|item| match item.content() {
        Some(Content::Map(pair)) if pair.len() == 1 => pair.first().map(|(key, member)| (key.clone(), member.clone())),
        _ => None,
    });
    let members = pairs.collect::<Option<_>>();
    members.map(Content::Map).ok_or_else(|| ParseError::at(position, "!!omap takes a list of maps with one key each"))
}

/// A set is a list of its keys, which have no origin.
fn set(members: Members) -> Content {
    Content::List(members.into_keys().map(|key| Node::Scalar(Property::new(key.text.as_str(), None))).collect())
}

/// A key as Java prints it. Even a map can be one, as in the template slip `name: {{ name }}`.
#[derive(Default)]
struct KeyText(CompactString);

impl KeyText {
    fn node(&mut self, node: &Node) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match node.view() {
            View::Scalar(property) => write!(self, "{}", property.value),
            View::Collection(Collection { content: Content::List(items), .. }) => {
                self.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    self.write_str(separator(index))?;
                    self.node(item)?;
                }
                self.write_char(']')
            }
            View::Collection(Collection { content: Content::Map(members), .. }) => {
                self.write_char('{')?;
                for (index, (key, member)) in members.iter().enumerate() {
                    write!(self, "{}{}=", separator(index), key.text)?;
                    self.node(&member.node)?;
                }
                self.write_char('}')
            }
        }
    }
}

impl Write for KeyText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_KEY_BYTES { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}
