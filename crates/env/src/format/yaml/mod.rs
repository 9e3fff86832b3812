//! YAML as SnakeYAML reads it for Spring: events become a tree, and the tree becomes flat keys.

mod events;
mod flatten;
mod map;
mod scalar;
mod tree;

use super::{MAX_DEPTH, Output, ParseError, too_deep};
use crate::Position;

/// Checks the syntax of YAML that may not be meant for Spring: any tag and any key is fine, and no alias is expanded.
pub fn check_yaml(text: &str) -> Result<(), ParseError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    refuse_control_characters(text)?;
    events::Tokens::new(text).skip_all()
}

pub(super) fn read(text: &str, output: &mut Output) -> Result<(), ParseError> {
    refuse_control_characters(text)?;
    let mut composer = tree::Composer::new(text);
    while let Some(root) = composer.next_document()? {
        flatten::document(&root, output)?;
    }
    Ok(())
}

fn refuse_control_characters(text: &str) -> Result<(), ParseError> {
    let bytes = text.as_bytes();
    let found = (0..bytes.len()).find(|&at| match bytes[at] {
        b' '..=b'~' | b'\t' | b'\n' | b'\r' => false,
        ..0x20 | 0x7f => true,
        _ => matches!(bytes[at..], [0xc2, 0x80..=0x84 | 0x86..=0x9f, ..] | [0xef, 0xbf, 0xbe | 0xbf, ..]),
    });
    let cause = "a control character, which YAML allows only as an escape in double quotes";
    found.map_or(Ok(()), |at| Err(ParseError::at(Position::after(&text[..at]), cause)))
}
