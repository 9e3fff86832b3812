//! The only module that knows the YAML parser. It gives each node the position that SnakeYAML gives it.

use std::borrow::Cow;

use compact_str::CompactString;
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput, Tag};

use super::too_deep;
use crate::document::{last_line, line_breaks};
use crate::{ParseError, Position};

/// The start of a node, or the end of a list or map.
pub(super) struct Token<'t> {
    pub(super) kind: Kind<'t>,
    pub(super) position: Position,
    /// The number by which aliases name this node, or 0.
    pub(super) anchor: usize,
    /// The name of a standard tag, such as `str`.
    pub(super) tag: Option<CompactString>,
}

pub(super) enum Kind<'t> {
    /// `typed` says that the text decides the type, as it does without quotes.
    Scalar {
        text: Cow<'t, str>,
        typed: bool,
    },
    Alias(usize),
    List,
    Map,
    End,
}

pub(super) struct Tokens<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
}

impl<'t> Tokens<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let options = granit_parser::options! {
            block_scalar_eof_without_line_feed: true,
            block_scalar_indent_at_least_one: true,
            emit_anchor_events: true,
            emit_comments: false,
        };
        Self { text, parser: Parser::new_from_str_with_options(text, options) }
    }

    /// The next token. Documents need none: each is one node.
    pub(super) fn next(&mut self) -> Result<Option<Token<'t>>, ParseError> {
        while let Some((event, span)) = self.event()? {
            let mut position = position_of(span.start);
            let (kind, anchor, tag) = match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    position = self.scalar_position(&style, &span);
                    let text =
                        if matches!(style, ScalarStyle::Plain { implicit: true, .. }) { "".into() } else { value };
                    let typed = matches!(style, ScalarStyle::Plain { .. }) || tag.is_some();
                    (Kind::Scalar { text, typed }, anchor_id, tag)
                }
                Event::SequenceStart { anchor_id, tag, .. } => (Kind::List, anchor_id, tag),
                Event::MappingStart { anchor_id, tag, .. } => (Kind::Map, anchor_id, tag),
                Event::Alias { anchor_id, .. } => (Kind::Alias(anchor_id), 0, None),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => (Kind::End, 0, None),
                _ => continue,
            };
            if anchor != 0 || tag.is_some() {
                // A node starts at its anchor or tag. The anchor comes as an event of its own, right after the node.
                let anchor_start = if anchor == 0 { None } else { self.event()?.map(|(_, span)| span.start) };
                let first = anchor_start.into_iter().chain(span.tag_start()).min_by_key(Marker::index);
                position = first.map_or(position, position_of);
            }
            let tag = tag.map_or(Ok(None), |tag| standard_tag(&tag, position))?;
            return Ok(Some(Token { kind, position, anchor, tag }));
        }
        Ok(None)
    }

    /// Reads to the end for the syntax alone.
    pub(super) fn skip_all(mut self) -> Result<(), ParseError> {
        while self.event()?.is_some() {}
        Ok(())
    }

    fn event(&mut self) -> Result<Option<(Event<'t>, Span)>, ParseError> {
        self.parser.next().transpose().map_err(|error| self.explain(&error))
    }

    fn scalar_position(&self, style: &ScalarStyle, span: &Span) -> Position {
        let start = position_of(span.start);
        let offset = span.start.byte_offset().unwrap_or_default();
        if matches!(style, ScalarStyle::Plain { implicit: true, .. }) {
            return self.missing_value_position(start, offset);
        }
        // A block of text starts at its `|` or `>`, not at its content.
        let header = || {
            let header = style.block_syntax()?.header_byte_range(span)?.start;
            let line = span.start.line() - line_breaks(self.text.get(header..offset)?);
            Some(Position::new(line, last_line(self.split_at(header).0).chars().count() + 1))
        };
        header().unwrap_or(start)
    }

    /// A missing value stands right after its `:` or `-`. The parser puts it on the colon, or past spaces and comments.
    fn missing_value_position(&self, reported: Position, offset: usize) -> Position {
        let (before, after) = self.split_at(offset);
        let kept = match after.bytes().next() {
            Some(b':') => return Position { column: reported.column + 1, ..reported },
            None | Some(b'\n' | b'\r') => {
                let line = last_line(before);
                &before[..before.len() - line.len() + line.find('#').unwrap_or(line.len())]
            }
            Some(_) => before,
        };
        let kept = kept.trim_end_matches([' ', '\t']);
        let skipped = if kept.ends_with(['-', ':']) { before[kept.len()..].chars().count() } else { 0 };
        Position::new(reported.line as usize, (reported.column as usize).saturating_sub(skipped))
    }

    fn split_at(&self, offset: usize) -> (&'t str, &'t str) {
        self.text.split_at_checked(offset).unwrap_or((self.text, ""))
    }

    fn explain(&self, error: &ScanError) -> ParseError {
        let position = position_of(*error.marker());
        let offset = error.marker().byte_offset().unwrap_or_default();
        let (before, after) = self.split_at(offset);
        let line = last_line(&self.text[..before.len() + after.find(['\n', '\r']).unwrap_or(after.len())]);
        let cause = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return too_deep(position),
            _ if has_bare_cipher(line) => "a {cipher} value must be in quotes in YAML: '{cipher}...'",
            _ if line.starts_with("```") => "a Markdown code fence, which is not YAML",
            ErrorKind::MappingValueNotAllowed => {
                "a colon out of place; check the indent, that a plain space follows each key, or quote the value"
            }
            ErrorKind::UnexpectedCharacter { character: '@', .. } => {
                "a value that starts with @ must be in quotes; Maven's @name@ tokens are not filled in here"
            }
            ErrorKind::UnexpectedCharacter { .. } => "a value that starts with this character must be in quotes",
            ErrorKind::UnknownAnchor => "an alias without an anchor; a value that starts with * must be in quotes",
            ErrorKind::UnknownQuotedScalarEscape => {
                r"an unknown escape in double quotes; write a backslash as \\, or use single quotes"
            }
            _ if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) => {
                "a marker left by a merge conflict"
            }
            _ => return ParseError::at(position, error.info()),
        };
        ParseError::at(position, cause)
    }
}

fn position_of(marker: Marker) -> Position {
    Position::new(marker.line(), marker.col() + 1)
}

fn has_bare_cipher(line: &str) -> bool {
    line.match_indices("{cipher}").any(|(at, _)| !line[..at].ends_with(['\'', '"']))
}

/// The name of a `!!` tag, or nothing for the bare `!`. The error omits the tag, which is often a password.
fn standard_tag(tag: &Tag, position: Position) -> Result<Option<CompactString>, ParseError> {
    match tag.suffix_in_namespace("tag:yaml.org,2002:") {
        Some(name) => Ok(Some(name.into())),
        None if tag.original() == "!" => Ok(None),
        None => Err(unknown_tag(position)),
    }
}

pub(super) fn unknown_tag(position: Position) -> ParseError {
    ParseError::at(position, "a tag that is unknown or does not fit here; a value that starts with ! must be in quotes")
}
