//! Which profiles are in effect: the active ones, includes, groups and the default.

use compact_str::CompactString;

use super::settings::Reader;
use super::tree::{IN_CONDITIONAL_DOCUMENT, Node};
use super::{Invalid, Place};
use crate::ParsedFile;
use crate::directives::{Directive, GROUPS, Item};
use crate::profile::{MAX_PROFILES, is_valid_name};

/// Whether the files have no say about profiles. A client that asks for `default` works them out for itself, and
/// then asks again.
pub(super) fn are_fixed(requested: Option<&[&str]>) -> bool {
    requested.is_some_and(|profiles| profiles.first().is_none_or(|first| first.eq_ignore_ascii_case("default")))
}

/// The profiles in effect, weakest first.
pub(super) fn in_effect<T: AsRef<ParsedFile>>(reader: &Reader<'_, T>) -> Result<Vec<CompactString>, Invalid> {
    let requested = reader.settings.requested;
    let order = if are_fixed(requested) { Vec::new() } else { reader.tree.order() };
    let nodes: Vec<_> = order.into_iter().map(|id| &reader.tree.nodes[id]).collect();
    let validate = reader.strongest(Directive::Validate, &nodes)?.is_none_or(|(items, _)| {
        !items.iter().any(|item| ["false", "off", "no", "0"].iter().any(|word| item.text.eq_ignore_ascii_case(word)))
    });
    let mut profiles = Profiles { reader, nodes: &nodes, validate, names: Vec::new() };
    profiles.check_groups()?;

    for name in requested.into_iter().flatten() {
        profiles.add(name, Place::default())?;
    }
    profiles.add_all(reader.outside(Directive::Include.key())?.unwrap_or_default(), Place::default())?;
    for &node in &nodes {
        profiles.refuse_if_conditional(node, Directive::Include)?;
        profiles.add_all(reader.list(node, Directive::Include)?, node.place())?;
    }
    if let Some((items, place)) = reader.by_default(Directive::Include.key())? {
        profiles.add_all(items, place)?;
    }
    if requested.is_none() {
        nodes.iter().try_for_each(|node| profiles.refuse_if_conditional(node, Directive::Active))?;
        if let Some((items, place)) = reader.strongest(Directive::Active, &nodes)? {
            profiles.add_all(items, place)?;
        }
    }
    match reader.strongest(Directive::Default, &nodes)? {
        Some((items, place)) if profiles.names.is_empty() => profiles.add_all(items, place)?,
        Some((items, place)) => profiles.check(&items, place)?,
        None if profiles.names.is_empty() => profiles.add("default", Place::default())?,
        None => {}
    }
    Ok(profiles.names)
}

struct Profiles<'p, T> {
    reader: &'p Reader<'p, T>,
    /// Strongest first.
    nodes: &'p [&'p Node<T>],
    validate: bool,
    names: Vec<CompactString>,
}

impl<'p, T: AsRef<ParsedFile>> Profiles<'p, T> {
    fn add_all(&mut self, items: Vec<Item>, place: Place<'_>) -> Result<(), Invalid> {
        self.check(&items, place)?;
        items.iter().try_for_each(|item| self.add(&item.text, place.at(item.position)))
    }

    /// Adds a profile and, right after it, the members of its group.
    fn add(&mut self, name: &str, place: Place<'_>) -> Result<(), Invalid> {
        if self.names.iter().any(|known| known == name) {
            return Ok(());
        }
        if self.names.len() == MAX_PROFILES {
            return Err(place.invalid(format!("more than {MAX_PROFILES} profiles are in effect")));
        }
        self.names.push(name.into());
        self.group(name)?.map_or(Ok(()), |(members, place)| self.add_all(members, place))
    }

    fn group(&self, name: &str) -> Result<Option<(Vec<Item>, Place<'p>)>, Invalid> {
        if self.reader.settings.requested.is_none()
            && let Some(members) = self.reader.outside(&format!("{GROUPS}.{name}"))?
        {
            return Ok(Some((members, Place::default())));
        }
        let found = self.nodes.iter().find_map(|&node| Some((node, node.directives()?.groups.get(name)?)));
        let Some((node, members)) = found else { return self.reader.by_default(&format!("{GROUPS}.{name}")) };
        Ok(Some((self.reader.items(members, Some(node))?, node.place())))
    }

    /// Spring refuses a bad member even in a group that is not used, unless a stronger source replaces the group.
    fn check_groups(&self) -> Result<(), Invalid> {
        let mut seen = foldhash::HashSet::default();
        for &node in self.nodes {
            for (name, members) in node.directives().into_iter().flat_map(|directives| &directives.groups) {
                if seen.insert(name) {
                    self.check(&self.reader.items(members, Some(node))?, node.place())?;
                }
            }
        }
        Ok(())
    }

    fn check(&self, items: &[Item], place: Place<'_>) -> Result<(), Invalid> {
        let cause = "a profile's name must be letters and digits, with any of - _ . + @ between them";
        let bad = items.iter().find(|item| self.validate && !is_valid_name(&item.text));
        bad.map_or(Ok(()), |item| Err(place.at(item.position).invalid(cause)))
    }

    fn refuse_if_conditional(&self, node: &Node<T>, directive: Directive) -> Result<(), Invalid> {
        if self.reader.tree.is_active(node)? { Ok(()) } else { node.refuse(directive, IN_CONDITIONAL_DOCUMENT) }
    }
}
