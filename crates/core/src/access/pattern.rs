//! Lists of names in which `*` stands for any text.

use std::fmt;

/// One or more patterns. A text matches if any of them does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Patterns(Vec<String>);

impl Patterns {
    /// Reads a comma list. Gives `None` if an entry is empty or holds a space or a control character.
    pub(super) fn parse(list: &str) -> Option<Self> {
        let mut entries: Vec<String> = list.split(',').map(str::to_owned).collect();
        entries.sort();
        entries.dedup();
        let is_sound =
            |entry: &String| !entry.is_empty() && !entry.contains(|c: char| c.is_whitespace() || c.is_control());
        entries.iter().all(is_sound).then_some(Self(entries))
    }

    pub(super) fn any() -> Self {
        Self(vec!["*".into()])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(super) fn is_any(&self) -> bool {
        self.iter().any(|pattern| pattern == "*")
    }

    /// Whether `text` is spelled out, with no wildcard.
    pub(super) fn spells(&self, text: &str) -> bool {
        self.iter().any(|pattern| pattern == text) && !text.contains('*')
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        self.iter().any(|pattern| matches(pattern, text))
    }
}

impl fmt::Display for Patterns {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join(","))
    }
}

/// Takes each piece between stars at its first occurrence, which never needs to backtrack.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    text.strip_prefix(head)
        .and_then(|text| text.strip_suffix(tail))
        .and_then(|text| middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, text) in [("*", ""), ("pay*", "pay"), ("*.yml", "a.yml"), ("a*b*c", "a-c-b-c"), ("支*", "支付")]
        {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("pay", "payroll"), ("ab*ba", "aba"), ("a*b*c", "acb"), ("a.b", "a-b")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
