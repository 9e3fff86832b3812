//! Java's XML properties: `<properties><entry key="a">1</entry></properties>`.

use roxmltree::{Document, Error, Node, ParsingOptions};

use super::{Charset, MAX_KEYS, Output, ParseError, UnknownCharset};
use crate::{Position, Property};

/// The encoding that the XML declaration names, if it can be read as ASCII.
pub(super) fn declared_charset(bytes: &[u8]) -> Result<Option<Charset>, ParseError> {
    let label = || {
        let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
        str::from_utf8(declaration).ok()?.split_once("encoding")?.1.split(['"', '\'']).nth(1)
    };
    let unknown = |error: UnknownCharset| ParseError::at(Position::new(1, 1), error.to_string());
    label().map(str::parse).transpose().map_err(unknown)
}

pub(super) fn read(text: &str, output: &mut Output) -> Result<(), ParseError> {
    // Java refuses these too. Without them nothing expands, and nothing points outside the file.
    if let Some(at) = text.find("<!ENTITY") {
        return Err(ParseError::at(Position::after(&text[..at]), "entities may not be defined"));
    }
    // An entry makes three nodes: itself, its text and the white space before it. No DTD is ever fetched.
    let options = ParsingOptions { allow_dtd: true, nodes_limit: 3 * MAX_KEYS as u32, ..ParsingOptions::default() };
    let xml = Document::parse_with_options(text, options).map_err(malformed)?;
    let refuse = |node: Node<'_, '_>, cause| ParseError::at(Position::after(&text[..node.range().start]), cause);
    let root = xml.root_element();
    if root.tag_name().name() != "properties" {
        return Err(refuse(root, "the root element must be <properties>"));
    }
    for element in root.children().filter(Node::is_element) {
        if let Some(nested) = element.first_element_child() {
            return Err(refuse(nested, "an element where text belongs; write < as &lt;"));
        }
        match (element.tag_name().name(), element.attribute("key")) {
            ("entry", Some(key)) => {
                let value: String = element.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
                output.insert(key, Property::new(value, None))?;
            }
            ("entry", None) => return Err(refuse(element, "an <entry> needs the attribute `key`")),
            ("comment", _) => {}
            _ => return Err(refuse(element, "only <entry> and <comment> may stand in <properties>")),
        }
    }
    output.finish_document()
}

/// The parser's own messages quote the text, so they are not passed on.
fn malformed(error: Error) -> ParseError {
    let position = Position { line: error.pos().row, column: error.pos().col };
    match error {
        Error::NodesLimitReached => super::too_many_keys(None),
        Error::NoRootNode => ParseError::at(None, "there is no <properties> element"),
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => ParseError::at(None, "the XML ends too early"),
        Error::UnknownEntityReference(..) | Error::MalformedEntityReference(_) => {
            ParseError::at(position, "an unknown entity; write & as &amp;")
        }
        Error::UnexpectedCloseTag(..) => ParseError::at(position, "an end tag that does not match its start tag"),
        Error::UnexpectedDeclaration(_) => ParseError::at(position, "nothing may come before the XML declaration"),
        _ => ParseError::at(position, "not well-formed XML"),
    }
}
