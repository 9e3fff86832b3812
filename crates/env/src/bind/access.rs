//! Hands a place's children to serde, one after another.

use std::rc::Rc;
use std::vec::IntoIter;

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::BindError;
use super::error::Cause;
use super::faults::Remedy;
use super::group::{self, Group, Keys, Reach};
use super::node::Node;
use super::path::{Path, Step};
use super::scalar::Scalar;
use super::shape::Shape;
use crate::environment::Key;

/// The fields of a struct or the entries of a map.
pub(super) struct Members<'a, 'e> {
    parent: Node<'a, 'e>,
    groups: IntoIter<Group<'e>>,
    current: Option<(Group<'e>, Rc<Shape>)>,
    /// How the keys were split, if this is a map.
    reach: Option<Reach>,
}

impl<'a, 'e> Members<'a, 'e> {
    pub(super) fn of_struct(parent: Node<'a, 'e>, fields: &[&str]) -> Self {
        let mut groups = group::fields(parent.keys, fields);
        if parent.binder.faults.any() {
            let has_failed = |name| parent.binder.faults.remedy(&parent.path.child(Step::Field(name))).is_some();
            for (slot, &name) in fields.iter().enumerate().filter(|(_, name)| has_failed(name)) {
                if groups.iter().all(|group| group.slot != slot) {
                    groups.push(Group { name: name.into(), slot, keys: Keys::new() });
                }
            }
        }
        Self { parent, groups: groups.into_iter(), current: None, reach: None }
    }

    pub(super) fn of_map(parent: Node<'a, 'e>) -> Self {
        let reach = Reach::for_values(parent.shape.child(0).kind());
        Self { parent, groups: group::entries(parent.keys, reach).into_iter(), current: None, reach: Some(reach) }
    }

    fn path<'p>(&'p self, group: &'p Group<'e>) -> Path<'p> {
        self.parent.path.child(if self.reach.is_some() { Step::Entry(&group.name) } else { Step::Field(&group.name) })
    }

    /// Whether the type of a map's values, now that it is known, would have split the keys in another way.
    fn was_split_wrongly(&self, values: &Shape) -> bool {
        let is_dotted = |key: &Key<'_>| key.rest.steps().nth(1).is_some();
        self.reach.is_some_and(|reach| reach != Reach::for_values(values.kind()))
            && self.parent.keys.iter().any(is_dotted)
    }
}

impl<'de> MapAccess<'de> for Members<'_, '_> {
    type Error = BindError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, BindError> {
        while let Some(group) = self.groups.next() {
            let (shape, path) = (self.parent.shape.child(group.slot), self.path(&group));
            let node = Node { keys: &group.keys, shape: &shape, path: &path, ..self.parent };
            if node.remedy().map_or_else(|| node.is_set(), |remedy| remedy != Remedy::LeaveOut) {
                let key = seed.deserialize(Scalar::untyped(&group.name)).map_err(|error| node.place(error))?;
                self.current = Some((group, shape));
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, BindError> {
        let (group, shape) = self.current.take().ok_or(Cause::NotSet)?;
        let was_unknown = shape.kind().is_none();
        let value =
            Node { keys: &group.keys, shape: &shape, path: &self.path(&group), ..self.parent }.bind_on_trial(seed);
        if was_unknown && self.was_split_wrongly(&shape) {
            return Err(self.parent.start_again());
        }
        value
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.groups.len())
    }
}

/// The items of an indexed list or tuple.
pub(super) struct Items<'a, 'e> {
    pub(super) parent: Node<'a, 'e>,
    pub(super) items: std::iter::Enumerate<IntoIter<Keys<'e>>>,
    /// Each item of a tuple has a type of its own.
    pub(super) is_tuple: bool,
}

impl<'de> SeqAccess<'de> for Items<'_, '_> {
    type Error = BindError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, BindError> {
        let parent = self.parent;
        let remedy = |index| parent.binder.faults.remedy(&parent.path.child(Step::Item(index)));
        let Some((index, keys)) = self.items.find(|(index, _)| remedy(*index) != Some(Remedy::LeaveOut)) else {
            return Ok(None);
        };
        let shape = self.parent.shape.child(if self.is_tuple { index } else { 0 });
        let path = self.parent.path.child(Step::Item(index));
        Node { keys: &keys, shape: &shape, path: &path, ..self.parent }.bind(seed).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

/// An enum's variant with data, which stands beneath the variant's name.
pub(super) struct Variant<'a, 'e> {
    pub(super) name: &'a str,
    pub(super) data: Node<'a, 'e>,
}

impl<'de> EnumAccess<'de> for Variant<'_, '_> {
    type Error = BindError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), BindError> {
        Ok((seed.deserialize(Scalar::untyped(self.name))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, '_> {
    type Error = BindError;

    fn unit_variant(self) -> Result<(), BindError> {
        self.data.expect_section()
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, BindError> {
        self.data.bind(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, BindError> {
        self.data.deserialize_tuple(length, visitor).map_err(|error| self.data.place(error))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BindError> {
        self.data.deserialize_struct("", fields, visitor).map_err(|error| self.data.place(error))
    }
}
