//! Finds cipher text in a file's bytes, through the escapes and folds of YAML, properties and JSON.

use memchr::memmem;

use crate::MARKER;

/// What follows one `{cipher}`.
pub(super) struct Candidate {
    pub(super) line: usize,
    /// The offset just after the marker.
    pub(super) start: usize,
    /// The prefixes, then the digits of every word, with escapes undone.
    text: Vec<u8>,
    /// For each word, the length of `text` and the offset in the file where it ends.
    words: Vec<(usize, usize)>,
}

impl Candidate {
    /// Each text that the value could be, shortest first, with the offset where it would end.
    pub(super) fn readings(&self) -> impl Iterator<Item = (&[u8], usize)> {
        self.words.iter().map(|&(length, end)| (&self.text[..length], end))
    }
}

/// Every marker in order. None reads past the next, so the whole scan is linear.
pub(super) fn candidates(bytes: &[u8]) -> impl Iterator<Item = Candidate> {
    let mut markers = memmem::find_iter(bytes, MARKER).peekable();
    let (mut line, mut counted) = (1, 0);
    std::iter::from_fn(move || {
        let marker = markers.next()?;
        line += memchr::memchr_iter(b'\n', &bytes[counted..marker]).count();
        counted = marker;
        let limit = markers.peek().copied().unwrap_or(bytes.len());
        Some(read(&bytes[..limit], marker + MARKER.len(), line))
    })
}

fn read(bytes: &[u8], start: usize, line: usize) -> Candidate {
    let mut rest = Unescaped { bytes, offset: start }.peekable();
    let mut text = Vec::new();
    while rest.peek().is_some_and(|(byte, _)| *byte == b'{') {
        text.extend(rest.by_ref().map(|(byte, _)| byte).take_while(|byte| *byte != b'}'));
        text.push(b'}');
    }
    let mut words = Vec::new();
    let mut word = None;
    for (byte, end) in rest {
        if byte.is_ascii_alphanumeric() || b"+/=".contains(&byte) {
            text.push(byte);
            word = Some((text.len(), end));
        } else if byte.is_ascii_whitespace() {
            words.extend(word.take());
        } else {
            break;
        }
    }
    words.extend(word);
    Candidate { line, start, text, words }
}

/// Bytes with backslash escapes undone, each with the offset after it.
struct Unescaped<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl Iterator for Unescaped<'_> {
    type Item = (u8, usize);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (byte, width) = match &self.bytes[self.offset..] {
                [] => return None,
                [b'\\', rest @ ..] if matches!(rest, [b'\r' | b'\n', ..]) => {
                    self.offset = self.bytes.len() - rest.trim_ascii_start().len();
                    continue;
                }
                [b'\\', b'u', b'0', b'0', high, low, ..] => (*hex::decode([*high, *low]).ok()?.first()?, 6),
                [b'\\', b'n' | b'r' | b't', ..] => (b' ', 2),
                [b'\\', byte, ..] => (*byte, 2),
                [byte, ..] => (*byte, 1),
            };
            self.offset += width;
            return Some((byte, self.offset));
        }
    }
}
