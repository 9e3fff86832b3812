//! Writes `key: value` lines, escaping only what a reader would otherwise get wrong.

use confluo_env::Value;

/// With `keep_placeholder_escapes`, `\${` stays as it is written, as upstream gives it for a later resolver.
pub(super) fn write<'a>(pairs: impl Iterator<Item = (&'a str, &'a Value)>, keep_placeholder_escapes: bool) -> String {
    let mut text = String::new();
    for (key, value) in pairs {
        if !text.is_empty() {
            text.push('\n');
        }
        for (index, c) in key.char_indices() {
            push(&mut text, c, matches!(c, '\\' | ' ' | ':' | '=') || (index == 0 && matches!(c, '#' | '!')));
        }
        text.push_str(": ");
        let value = value.to_text();
        for (index, c) in value.char_indices() {
            let is_kept = keep_placeholder_escapes && value[index..].starts_with(r"\${");
            push(&mut text, c, (c == '\\' && !is_kept) || (index == 0 && c == ' '));
        }
    }
    text
}

fn push(text: &mut String, c: char, escape: bool) {
    match c {
        '\n' => text.push_str(r"\n"),
        '\r' => text.push_str(r"\r"),
        '\t' => text.push_str(r"\t"),
        '\x0c' => text.push_str(r"\f"),
        _ if escape => text.extend(['\\', c]),
        _ => text.push(c),
    }
}

#[cfg(test)]
mod tests {
    use confluo_env::{Charset, Format};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn output_parses_back(key in r"[a#!:=\\é][a #!:=\\.]{0,4}[a:\\]", text in "[a #:=\\\\\n\r\t\x0c${}密]{0,8}") {
            let value = Value::from(text.as_str());
            let written = write([(key.as_str(), &value), ("z", &Value::Int(1))].into_iter(), false);
            let parsed = confluo_env::parse(Format::Properties, written.as_bytes(), Charset::default()).unwrap();
            let pairs: Vec<_> = parsed.documents()[0].iter().map(|(key, it)| (key, it.value.to_string())).collect();
            prop_assert_eq!(pairs, [(key.as_str(), text), ("z", "1".to_owned())]);
        }
    }
}
