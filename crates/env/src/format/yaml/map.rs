//! Who wins when a map gets one key twice, by `<<` or by mistake.

use foldhash::HashMap;
use indexmap::map::Entry;

use super::tree::{Content, Key, Member, Members, Node};
use crate::{ParseError, Position};

/// Collects the members of one map. Its own keys beat merged ones, and an earlier merged one beats a later.
///
/// Spring has one exception. It does not see that a key merged from *inside* this very map, as in `<<: {a: 1}`, is
/// the same as any other, so between those two sides the later wins.
pub(super) struct MapBuilder {
    start: Position,
    members: Members,
    /// For the members that a merge has touched, by their index.
    merged: HashMap<usize, Claims>,
}

/// Who has offered a value for one key.
#[derive(Default)]
struct Claims {
    own: Option<Position>,
    /// The map itself, or one defined before it.
    outside: bool,
    inside: bool,
    inside_wins: bool,
}

impl Claims {
    /// Notes an offer, and says whether it is the first of its side, which makes that side the winner.
    fn is_first(&mut self, inside: bool) -> bool {
        let is_first = !std::mem::replace(if inside { &mut self.inside } else { &mut self.outside }, true);
        if is_first {
            self.inside_wins = inside;
        }
        is_first
    }
}

impl MapBuilder {
    pub(super) fn new(start: Position) -> Self {
        Self { start, members: Members::default(), merged: HashMap::default() }
    }

    pub(super) fn set(&mut self, key: Key, member: Member) -> Result<(), ParseError> {
        let mut earlier = match self.members.entry(key) {
            Entry::Occupied(earlier) => earlier,
            Entry::Vacant(vacant) => {
                vacant.insert(member);
                return Ok(());
            }
        };
        match self.merged.get_mut(&earlier.index()) {
            Some(claims) if claims.own.is_none() => {
                claims.own = Some(member.key_position);
                if claims.is_first(false) || !claims.inside_wins {
                    earlier.insert(member);
                }
                Ok(())
            }
            claims => {
                let line = claims.and_then(|claims| claims.own).unwrap_or(earlier.get().key_position).line;
                let cause = format!("duplicate key `{}`, first set on line {line}", earlier.key().text);
                Err(ParseError::at(member.key_position, cause))
            }
        }
    }

    /// Takes the value of `<<`.
    pub(super) fn merge(&mut self, node: &Node, position: Position) -> Result<(), ParseError> {
        let maps = if let Some(Content::List(items)) = node.content() { items } else { std::slice::from_ref(node) };
        for map in maps {
            let Some(Content::Map(members)) = map.content() else {
                return Err(ParseError::at(position, "<< takes a map or a list of maps"));
            };
            for (key, member) in members {
                let entry = self.members.entry(key.clone());
                let claims = self.merged.entry(entry.index()).or_insert_with(|| match &entry {
                    Entry::Occupied(own) => {
                        Claims { own: Some(own.get().key_position), outside: true, ..Claims::default() }
                    }
                    Entry::Vacant(_) => Claims::default(),
                });
                if claims.is_first(member.key_position > self.start) {
                    entry.insert_entry(member.clone());
                }
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Members {
        self.members
    }
}
