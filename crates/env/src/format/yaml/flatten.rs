//! From a tree to flat keys: `a.b`, `a[0]` and `a[404]`.

use super::tree::{Collection, Content, Node, View};
use crate::format::{Output, push_index, push_key};
use crate::{ParseError, Property};

pub(super) fn document(root: &Node, output: &mut Output) -> Result<(), ParseError> {
    let path = match root.view() {
        View::Scalar(property) if property.value.as_str() == Some("") => return Ok(()),
        View::Collection(Collection { content: Content::List(items), .. }) if items.is_empty() => return Ok(()),
        // Spring counts and serves a document of just `{}`.
        View::Collection(Collection { content: Content::Map(members), .. }) if members.is_empty() => {
            return output.finish_document();
        }
        View::Collection(Collection { content: Content::Map(_), .. }) => "",
        _ => "document",
    };
    flatten(root, &mut path.to_owned(), false, output)?;
    output.finish_document()
}

fn flatten(node: &Node, path: &mut String, in_list: bool, output: &mut Output) -> Result<(), ParseError> {
    let collection = match node.view() {
        View::Scalar(property) => return output.insert(path.as_str(), property.clone()),
        View::Collection(collection) => collection,
    };
    match &collection.content {
        Content::List(items) if items.is_empty() => {
            output.insert(path.as_str(), Property::new("", Some(collection.position)))
        }
        Content::Map(members) if members.is_empty() => output.insert(path.as_str(), Property::new("", None)),
        // A blank key lends nothing to the keys beneath it.
        _ if !path.is_empty() && path.trim_start().is_empty() => flatten(node, &mut String::new(), in_list, output),
        Content::List(items) => {
            let length = path.len();
            items.iter().enumerate().try_for_each(|(index, item)| {
                path.truncate(length);
                push_index(path, index);
                flatten(item, path, true, output)
            })
        }
        Content::Map(members) => {
            let length = path.len();
            members.iter().try_for_each(|(key, member)| {
                path.truncate(length);
                if key.is_string {
                    push_key(path, &key.text);
                } else if in_list {
                    let cause = "inside a list, Spring reads only keys that are text; put this key in quotes";
                    return Err(ParseError::at(member.key_position, cause));
                } else {
                    path.extend(["[", &key.text, "]"]);
                }
                flatten(&member.node, path, in_list, output)
            })
        }
    }
}
