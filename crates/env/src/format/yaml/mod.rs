//! YAML as SnakeYAML reads it for Spring: events become a tree, and the tree becomes flat keys.

mod events;
mod flatten;
mod scalar;
mod tree;

use super::{Output, ParseError};
use crate::Position;

/// The deepest nesting of lists and maps, which is also Spring's.
const MAX_DEPTH: usize = 50;

pub(super) fn read(text: &str, output: &mut Output) -> Result<(), ParseError> {
    if let Some(at) = find_control_character(text.as_bytes()) {
        let cause = "a control character, which YAML allows only as an escape in double quotes";
        return Err(ParseError::at(Position::after(&text[..at]), cause));
    }
    let mut composer = tree::Composer::new(text);
    while let Some(root) = composer.next_document()? {
        flatten::document(&root, output)?;
    }
    Ok(())
}

fn find_control_character(bytes: &[u8]) -> Option<usize> {
    (0..bytes.len()).find(|&at| match bytes[at] {
        b' '..=b'~' | b'\t' | b'\n' | b'\r' => false,
        ..0x20 | 0x7f => true,
        _ => matches!(bytes[at..], [0xc2, 0x80..=0x84 | 0x86..=0x9f, ..] | [0xef, 0xbf, 0xbe | 0xbf, ..]),
    })
}

fn too_deep(position: Position) -> ParseError {
    ParseError::at(position, format!("lists and maps are nested more than {MAX_DEPTH} deep"))
}
