//! `.properties` files, with Spring's `#---` documents and `key[]` lists.

use std::str::Chars;

use compact_str::format_compact;

use super::{Output, ParseError};
use crate::{Position, Property};

pub(super) fn read(text: &str, output: &mut Output) -> Result<(), ParseError> {
    let mut cursor = Cursor::new(text);
    let (mut key, mut value) = (String::new(), String::new());
    // The `#` or `!` of the comment on the line before, which turns a separator into one more comment.
    let mut comment_before = None;
    loop {
        cursor.advance()?;
        match cursor.symbol {
            Symbol::End => break,
            Symbol::Plain(prefix @ ('#' | '!')) => {
                let may_separate = cursor.column == 1 && comment_before != Some(prefix);
                if cursor.rest_of_line().trim_end_matches(is_blank) == "---" && may_separate {
                    finish_document(output)?;
                } else {
                    // A comment before a document's first key cancels the separator.
                    if output.current.is_empty() {
                        output.current = output.finished.pop().unwrap_or_default();
                    }
                    comment_before = Some(prefix);
                }
            }
            _ => {
                comment_before = None;
                cursor.read_key(&mut key)?;
                read_values(&mut cursor, key.trim_matches(|c| c <= ' '), &mut value, output)?;
            }
        }
    }
    finish_document(output)
}

fn finish_document(output: &mut Output) -> Result<(), ParseError> {
    if output.current.is_empty() { Ok(()) } else { output.finish_document() }
}

fn read_values(cursor: &mut Cursor<'_>, key: &str, buffer: &mut String, output: &mut Output) -> Result<(), ParseError> {
    let Some(list) = key.strip_suffix("[]") else {
        let property = cursor.read_value(buffer, false)?;
        return if key.is_empty() { Ok(()) } else { output.insert(key, property) };
    };
    for index in 0.. {
        output.insert(format_compact!("{list}[{index}]"), cursor.read_value(buffer, true)?)?;
        if cursor.symbol == Symbol::Plain(',') {
            cursor.advance()?;
        }
        if cursor.character().is_none() {
            break;
        }
    }
    Ok(())
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\x0c')
}

#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Plain(char),
    /// Written with a backslash, and so without a meaning of its own.
    Escaped(char),
    LineEnd,
    End,
}

/// Walks the logical lines: escapes are decoded, indents dropped and continued lines joined.
///
/// Positions are Spring's, oddities included: an escape is one column wide, and the end of a line is column 0 of
/// the next.
struct Cursor<'t> {
    rest: Chars<'t>,
    symbol: Symbol,
    line: usize,
    column: usize,
    /// What the current symbol takes beyond one column: a surrogate pair takes two.
    extra_columns: usize,
    /// Whether the text ends without a line break, and the end has not been read yet.
    last_line_open: bool,
}

impl<'t> Cursor<'t> {
    fn new(text: &'t str) -> Self {
        let last_line_open = !text.ends_with(['\n', '\r']);
        Self { rest: text.chars(), symbol: Symbol::LineEnd, line: 1, column: 0, extra_columns: 0, last_line_open }
    }

    fn read_key(&mut self, key: &mut String) -> Result<(), ParseError> {
        key.clear();
        let mut after_blank = false;
        while let Some(character) = self.character() {
            if matches!(self.symbol, Symbol::Plain('=' | ':')) {
                return self.advance();
            }
            if after_blank && !self.at_blank() {
                break;
            }
            after_blank = self.at_blank();
            key.push(character);
            self.advance()?;
        }
        Ok(())
    }

    fn read_value(&mut self, value: &mut String, in_list: bool) -> Result<Property, ParseError> {
        value.clear();
        while self.at_blank() {
            self.advance()?;
        }
        let position = self.position();
        while let Some(character) = self.character() {
            if in_list && self.symbol == Symbol::Plain(',') {
                break;
            }
            value.push(character);
            if !in_list {
                // No later column on this line is needed, so ordinary text is copied in one go.
                value.push_str(self.take_until(|bytes| memchr::memchr3(b'\\', b'\n', b'\r', bytes)));
            }
            self.advance()?;
        }
        Ok(Property::new(value.as_str(), Some(position)))
    }

    /// Consumes a comment, in which a backslash means nothing.
    fn rest_of_line(&mut self) -> &'t str {
        let text = self.take_until(|bytes| memchr::memchr2(b'\n', b'\r', bytes));
        self.next_raw();
        self.column = 0;
        text
    }

    fn take_until(&mut self, find: impl Fn(&[u8]) -> Option<usize>) -> &'t str {
        let text = self.rest.as_str();
        let (taken, rest) = text.split_at(find(text.as_bytes()).unwrap_or(text.len()));
        self.rest = rest.chars();
        taken
    }

    fn character(&self) -> Option<char> {
        match self.symbol {
            Symbol::Plain(character) | Symbol::Escaped(character) => Some(character),
            Symbol::LineEnd | Symbol::End => None,
        }
    }

    fn at_blank(&self) -> bool {
        matches!(self.symbol, Symbol::Plain(character) if is_blank(character))
    }

    fn position(&self) -> Position {
        Position::new(self.line, self.column)
    }

    fn advance(&mut self) -> Result<(), ParseError> {
        self.column += std::mem::take(&mut self.extra_columns);
        self.symbol = loop {
            let in_indent = self.column == 0;
            let mut next = self.next_raw();
            self.column += 1;
            while in_indent && next.is_some_and(is_blank) {
                next = self.next_raw();
                self.column += 1;
            }
            match next {
                None => break Symbol::End,
                Some('\n') => {
                    self.column = 0;
                    break Symbol::LineEnd;
                }
                Some('\\') => match self.next_raw() {
                    None => break Symbol::End,
                    Some('\n') => self.column = 0,
                    Some(letter) => break Symbol::Escaped(self.unescape(letter)?),
                },
                Some(character) => break Symbol::Plain(character),
            }
        };
        Ok(())
    }

    fn unescape(&mut self, letter: char) -> Result<char, ParseError> {
        Ok(match letter {
            't' => '\t',
            'r' => '\r',
            'n' => '\n',
            'f' => '\x0c',
            'u' => self.unicode().ok_or_else(|| {
                let cause = r"\u needs four hex digits, and a surrogate its other half; write a backslash as \\";
                ParseError::at(Position::new(self.line, 1), cause)
            })?,
            other => other,
        })
    }

    fn unicode(&mut self) -> Option<char> {
        let first = self.code_unit()?;
        char::from_u32(first.into()).or_else(|| {
            let mut rest = self.rest.as_str();
            if rest.starts_with("\\\n") || rest.starts_with("\\\r") {
                self.rest.next();
                self.next_raw();
                rest = self.rest.as_str().trim_start_matches(is_blank);
            }
            self.rest = rest.strip_prefix("\\u")?.chars();
            self.extra_columns = 1;
            char::decode_utf16([first, self.code_unit()?]).next()?.ok()
        })
    }

    fn code_unit(&mut self) -> Option<u16> {
        (0..4).try_fold(0, |unit, _| Some(unit << 4 | self.rest.next()?.to_digit(16)? as u16))
    }

    /// The next character, with every kind of line break as `\n`.
    fn next_raw(&mut self) -> Option<char> {
        match self.rest.next() {
            Some(character @ ('\n' | '\r')) => {
                if character == '\r' && self.rest.as_str().starts_with('\n') {
                    self.rest.next();
                }
                self.line += 1;
                Some('\n')
            }
            None => {
                self.line += usize::from(std::mem::take(&mut self.last_line_open));
                None
            }
            character => character,
        }
    }
}
