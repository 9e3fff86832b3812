//! Relaxed names: `first-name`, `firstName`, `first_name` and the variable `FIRST_NAME` are one name.

use compact_str::CompactString;

/// How a source writes its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// `a.b-c[0].d`
    Dotted,
    /// `A_BC_0_D` or `A_B_C_0_D`: an underscore parts elements and words alike.
    Variable,
}

/// One step of a key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element<'a> {
    pub(crate) text: &'a str,
    pub(crate) bracketed: bool,
}

impl Element<'_> {
    /// The list index that this is. One too large to count saturates.
    pub(crate) fn index(self) -> Option<usize> {
        let is_number = !self.text.is_empty() && self.text.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| self.text.parse().unwrap_or(usize::MAX))
    }
}

/// The elements of a key that are still to be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'a> {
    rest: &'a str,
    syntax: Syntax,
}

impl<'a> Name<'a> {
    pub(crate) fn new(key: &'a str, syntax: Syntax) -> Self {
        let separators = key.bytes().take_while(|byte| is_separator(*byte, syntax)).count();
        Self { rest: &key[separators..], syntax }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.rest.is_empty()
    }

    /// The length of what is left, by which the longest of several matches is told.
    pub(crate) fn len(self) -> usize {
        self.rest.len()
    }

    pub(crate) fn is_variable(self) -> bool {
        self.syntax == Syntax::Variable
    }

    pub(crate) fn split_first(self) -> Option<(Element<'a>, Self)> {
        if self.is_empty() {
            return None;
        }
        let (element, rest) = if let Some((text, rest)) = split_brackets(self.rest) {
            (Element { text, bracketed: true }, rest)
        } else {
            let ends = |byte| byte == b'[' || is_separator(byte, self.syntax);
            let end = self.rest.bytes().skip(1).position(ends).map_or(self.rest.len(), |end| end + 1);
            (Element { text: &self.rest[..end], bracketed: false }, &self.rest[end..])
        };
        Some((element, Self::new(rest, self.syntax)))
    }

    /// Each element with what follows it.
    pub(crate) fn steps(self) -> impl Iterator<Item = (Element<'a>, Self)> {
        std::iter::successors(self.split_first(), |(_, rest)| rest.split_first())
    }

    pub(crate) fn elements(self) -> impl Iterator<Item = Element<'a>> {
        self.steps().map(|(element, _)| element)
    }

    /// What follows a word, if the name starts with it. A variable may spread the word over several elements.
    pub(crate) fn strip_word(self, word: &str) -> Option<Self> {
        // Most words are ruled out by their first letter, and most of the rest are spelled alike.
        if let (Some(own), Some(wanted)) = (self.rest.bytes().next(), word.bytes().next())
            && own.is_ascii_alphanumeric()
            && wanted.is_ascii_alphanumeric()
            && !own.eq_ignore_ascii_case(&wanted)
        {
            return None;
        }
        if let Some(rest) = self.strip_exactly(word).filter(|_| !word.bytes().any(|byte| byte == b'.' || byte == b'['))
        {
            return Some(rest);
        }
        let mut wanted = letters(word).peekable();
        let mut name = self;
        loop {
            let (element, rest) = name.split_first()?;
            if !letters(element.text).all(|letter| wanted.next() == Some(letter)) {
                return None;
            }
            match wanted.peek() {
                None => return Some(rest),
                Some(_) if self.is_variable() => name = rest,
                Some(_) => return None,
            }
        }
    }

    /// What follows `text`, if a dotted name starts with just these bytes and an element ends there.
    pub(crate) fn strip_exactly(self, text: &str) -> Option<Self> {
        let rest = self.rest.strip_prefix(text).filter(|_| !self.is_variable() && !text.is_empty())?;
        matches!(rest.bytes().next(), None | Some(b'.' | b'[')).then(|| Self::new(rest, self.syntax))
    }

    /// What follows the elements of a prefix, if the name starts with them.
    pub(crate) fn strip_prefix(self, prefix: &[Element<'_>]) -> Option<Self> {
        prefix.iter().try_fold(self, |name, element| name.strip_word(element.text))
    }
}

/// A text that is equal for all spellings of a dotted key.
pub fn uniform(key: &str) -> CompactString {
    let mut uniform = CompactString::default();
    for (element, _) in Name::new(key, Syntax::Dotted).steps() {
        if element.bracketed {
            uniform.push_str(element.text);
        } else {
            uniform.extend(letters(element.text));
        }
        uniform.push('.');
    }
    uniform
}

/// Whether two dotted keys have the same [`uniform`] text.
pub(crate) fn same(left: &str, right: &str) -> bool {
    // Most differ in their letters, which is told without allocating.
    letters(left).eq(letters(right)) && uniform(left) == uniform(right)
}

/// What counts in a name: its letters and digits, in lower case where they are ASCII.
pub(crate) fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}

fn is_separator(byte: u8, syntax: Syntax) -> bool {
    byte == b'.' || (byte == b'_' && syntax == Syntax::Variable)
}

/// What stands within leading brackets, which may nest, and what follows them. Unclosed ones hold all the rest.
fn split_brackets(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('[')?;
    let mut depth = 1;
    let close = inner.bytes().position(|byte| {
        depth += i64::from(byte == b'[') - i64::from(byte == b']');
        depth == 0
    });
    Some(close.map_or((inner, ""), |close| (&inner[..close], &inner[close + 1..])))
}
