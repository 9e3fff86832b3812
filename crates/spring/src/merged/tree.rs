//! Flat keys back into nested maps and lists.
//!
//! Flat keys can say what a tree cannot: `a` may be a value while `a.b` is another. Whatever has no place under a
//! name is then spelled out beside it (`a: 1`, `a.b: 2`), which flattens to the same keys again.

use std::collections::HashSet;
use std::ops::Range;

use confluo_env::{Value, split_list_key};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

const MAX_DEPTH: usize = 100;
/// Lists are padded with nulls up to their highest index. This bounds the indexes, beyond the items really there.
const MAX_PADDING: usize = 100_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum KeyError {
    #[error("a nested view cannot hold a key with an empty part or text straight after an index")]
    Malformed,
    #[error("a nested view holds at most {MAX_DEPTH} levels")]
    TooDeep,
    #[error("this list index would need more than {MAX_PADDING} empty items before it")]
    TooSparse,
}

pub(super) enum Tree<'a> {
    Null,
    Leaf(&'a Value),
    List(Vec<Tree<'a>>),
    Map(IndexMap<&'a str, Tree<'a>>),
}

pub(super) struct Builder<'a> {
    root: Tree<'a>,
    /// Every key, and every start of a key that an index follows.
    values: HashSet<&'a str>,
    lists: HashSet<&'a str>,
    padding: usize,
}

impl<'a> Builder<'a> {
    /// Takes all the keys that will be inserted, so that their order does not decide what nests.
    pub(super) fn new(keys: impl Iterator<Item = &'a str>) -> Self {
        let values: HashSet<_> = keys.collect();
        let lists = values.iter().flat_map(|&key| {
            let opens = key.match_indices('[').take(MAX_DEPTH).filter(|(at, _)| index(&key[*at..]).is_some());
            opens.map(|(at, _)| &key[..at])
        });
        Self { root: Tree::Map(IndexMap::new()), lists: lists.collect(), values, padding: 0 }
    }

    pub(super) fn insert(&mut self, key: &'a str, value: &'a Value) -> Result<(), KeyError> {
        if key.bytes().filter(|byte| matches!(byte, b'.' | b'[')).count() >= MAX_DEPTH {
            return Err(KeyError::TooDeep);
        }
        let spelled_out = self.spelled_out(key);
        let (mut node, mut start) = (&mut self.root, 0);
        while start <= key.len() {
            let (name, mut indexes) = match &spelled_out {
                Some(range) if range.start == start => (&key[range.clone()], ""),
                _ => split_list_key(key[start..].split('.').next().unwrap_or_default()),
            };
            start += name.len() + indexes.len() + 1;
            node = node.field(name)?;
            while !indexes.is_empty() {
                let (digits, rest) = index(indexes).ok_or(KeyError::Malformed)?;
                (node, indexes) = (node.item(digits, &mut self.padding)?, rest);
            }
        }
        *node = Tree::Leaf(value);
        Ok(())
    }

    pub(super) fn finish(self) -> Tree<'a> {
        self.root
    }

    /// The stretch of `key` that has to be one name, because something of another shape holds its place.
    fn spelled_out(&self, key: &str) -> Option<Range<usize>> {
        let mut clashes = key.match_indices(['.', '[']).filter(|&(at, mark)| {
            at > 0 && (self.values.contains(&key[..at]) || (mark == "." && self.lists.contains(&key[..at])))
        });
        let (at, mark) = clashes.next()?;
        let start = key[..at].rfind('.').map_or(0, |dot| dot + 1);
        // An item's fields can still nest, under the name `a[0]`.
        let is_item = mark == "." && !split_list_key(&key[start..at]).1.is_empty() && clashes.next().is_none();
        Some(start..if is_item { at } else { key.len() })
    }
}

/// The digits of a leading `[12]`, and what follows it.
fn index(text: &str) -> Option<(&str, &str)> {
    let (digits, rest) = text.strip_prefix('[')?.split_once(']')?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some((digits, rest))
}

impl<'a> Tree<'a> {
    fn field(&mut self, name: &'a str) -> Result<&mut Self, KeyError> {
        if matches!(self, Self::Null) {
            *self = Self::Map(IndexMap::new());
        }
        match self {
            Self::Map(map) if !name.is_empty() => Ok(map.entry(name).or_insert(Self::Null)),
            _ => Err(KeyError::Malformed),
        }
    }

    fn item(&mut self, digits: &str, padding: &mut usize) -> Result<&mut Self, KeyError> {
        if matches!(self, Self::Null) {
            *self = Self::List(Vec::new());
        }
        let Self::List(list) = self else { return Err(KeyError::Malformed) };
        let index: usize = digits.parse().map_err(|_| KeyError::TooSparse)?;
        *padding = padding.saturating_add(index.saturating_sub(list.len()));
        if *padding > MAX_PADDING {
            return Err(KeyError::TooSparse);
        }
        list.resize_with(list.len().max(index + 1), || Self::Null);
        Ok(&mut list[index])
    }
}

impl Tree<'_> {
    /// With `strip_document`, a file that was only a scalar or a list comes back as one.
    pub(super) fn to_yaml(&self, strip_document: bool) -> Result<String, impl std::error::Error + use<>> {
        let tree = match self {
            Self::Map(map) if strip_document && map.len() == 1 => map.get("document").unwrap_or(self),
            _ => self,
        };
        let mut options = serde_saphyr::SerializerOptions::default();
        options.prefer_block_scalars = false;
        serde_saphyr::to_string_with_options(&Encode { tree, yaml: true }, options)
    }
}

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Encode { tree: self, yaml: false }.serialize(serializer)
    }
}

/// [`Value`] serialises itself for JSON only: YAML has its own spelling of floats.
struct Encode<'a> {
    tree: &'a Tree<'a>,
    yaml: bool,
}

impl Serialize for Encode<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nested = |tree| Encode { tree, yaml: self.yaml };
        match self.tree {
            Tree::Null => serializer.serialize_unit(),
            Tree::List(list) => serializer.collect_seq(list.iter().map(nested)),
            Tree::Map(map) => serializer.collect_map(map.iter().map(|(name, tree)| (name, nested(tree)))),
            Tree::Leaf(Value::Float(number)) if self.yaml => serializer.serialize_f64(*number),
            Tree::Leaf(Value::BigInt(digits)) if self.yaml => match digits.parse() {
                Ok(number) => serializer.serialize_i128(number),
                Err(_) => serializer.serialize_str(digits),
            },
            Tree::Leaf(value) => value.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use confluo_env::{Charset, Format};
    use proptest::collection::btree_map;
    use proptest::prelude::*;

    use super::*;

    fn json(keys: &[&str]) -> Result<String, KeyError> {
        let mut builder = Builder::new(keys.iter().copied());
        keys.iter().try_for_each(|key| builder.insert(key, &Value::Int(1)))?;
        Ok(serde_json::to_string(&builder.finish()).unwrap())
    }

    #[test]
    fn keys_nest_and_none_is_lost() {
        for (keys, wanted) in [
            (&["a.b", "a.c[1].d"][..], r#"{"a":{"b":1,"c":[null,{"d":1}]}}"#),
            (&["a", "a.b.c"], r#"{"a":1,"a.b.c":1}"#),
            (&["a.b", "a"], r#"{"a.b":1,"a":1}"#),
            (&["a", "a[0]"], r#"{"a":1,"a[0]":1}"#),
            (&["a[0]", "a[0].b"], r#"{"a":[1],"a[0]":{"b":1}}"#),
            (&["m[x.y][0]"], r#"{"m[x":{"y]":[1]}}"#),
        ] {
            assert_eq!(json(keys).unwrap(), wanted);
        }
    }

    #[test]
    fn keys_that_would_not_fit_are_refused() {
        assert_eq!(json(&["a..b"]), Err(KeyError::Malformed));
        assert_eq!(json(&["a[0]b"]), Err(KeyError::Malformed));
        assert_eq!(json(&["a[2000000000]"]), Err(KeyError::TooSparse));
        assert_eq!(json(&["a[99999999999999999999999]"]), Err(KeyError::TooSparse));
        assert_eq!(json(&["a[60000]", "b[60000]"]), Err(KeyError::TooSparse));
        assert_eq!(json(&[&"a.".repeat(5000)]), Err(KeyError::TooDeep));
    }

    fn value() -> impl Strategy<Value = Value> {
        prop_oneof![
            r"(on|No|010|1:30|1_0|0x1F|0b1|\.inf|~|null|1e3|\.|2024-01-02|=|<<|[-+a #:'\x22\\\n\t{}\[\],&*!|>%@é]){0,3}"
                .prop_map(Value::from),
            any::<bool>().prop_map(Value::Bool),
            any::<i64>().prop_map(Value::Int),
            prop_oneof![Just(f64::INFINITY), Just(1e-7), Just(1e21), -1e9..1e9].prop_map(Value::Float),
            Just(Value::BigInt("123456789012345678901234567890".into())),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn yaml_parses_back(pairs in btree_map(r"(a|b|on|404|<<|x y)(\.(a|b|on|404)|\[0\]){0,3}", value(), 1..12)) {
            let mut builder = Builder::new(pairs.keys().map(String::as_str));
            pairs.iter().for_each(|(key, value)| builder.insert(key, value).unwrap());
            let yaml = builder.finish().to_yaml(false).unwrap();
            let parsed = confluo_env::parse(Format::Yaml, yaml.as_bytes(), Charset::default()).unwrap();
            let back = parsed.documents()[0].iter().map(|(key, it)| (key.to_owned(), it.value.clone()));
            prop_assert_eq!(back.collect::<BTreeMap<_, _>>(), pairs, "{}", yaml);
        }
    }
}
