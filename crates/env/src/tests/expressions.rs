//! Placeholders and profile expressions.

use std::borrow::Cow;

use crate::placeholder::{Mode, PlaceholderError, resolve};
use crate::profile::{ExpressionError, is_valid_name, matches};

fn lookup(key: &str) -> Option<Cow<'static, str>> {
    let values =
        [("host", "db"), ("url", "//${host}"), ("which", "host"), ("a:b", "colon"), ("x", "${y}"), ("y", "${x}")];
    values.iter().find(|(known, _)| *known == key).map(|(_, value)| (*value).into())
}

#[test]
fn placeholders_nest_default_and_escape() {
    let table = [
        ("${url}/${url}", "//db///db"),
        ("${none:}", ""),
        ("${none:a:b}", "a:b"),
        ("${none:${host}}", "db"),
        ("${host:${x}}", "db"),
        ("${${which}}", "db"),
        ("${none:{json}}", "{json}"),
        ("${a:b}", "colon"),
        (r"${a\:b:other}", "colon"),
        (r"\${host} ${host}", "${host} db"),
        ("${open ${host}", "${open db"),
        ("${none} ${none.${host}}", "${none} ${none.db}"),
    ];
    for (text, expected) in table {
        assert_eq!(resolve(text, lookup, Mode::Lenient).as_deref(), Ok(expected), "{text}");
    }
    assert!(matches!(resolve("$5 {x} ${", lookup, Mode::Strict), Ok(Cow::Borrowed(_))));
    assert_eq!(resolve("${none}", lookup, Mode::Strict), Err(PlaceholderError::Unresolved { key: "none".into() }));
    assert_eq!(resolve("${x}", lookup, Mode::Lenient), Err(PlaceholderError::Cycle { key: "x".into() }));
}

#[test]
fn placeholders_cannot_explode() {
    for leaf in [String::new(), "x".repeat(1000)] {
        let doubling =
            |key: &str| Some(if key.len() < 40 { format!("${{{key}.}}").repeat(2) } else { leaf.clone() }.into());
        assert_eq!(resolve("${.}", doubling, Mode::Lenient), Err(PlaceholderError::TooLarge));
    }
    let nested = "${".repeat(100_000) + &"}".repeat(100_000);
    assert_eq!(resolve(&nested, lookup, Mode::Lenient), Err(PlaceholderError::TooDeep));
}

#[test]
fn profile_expressions() {
    let table = [
        ("on", Ok(true)),
        (" ! on ", Ok(false)),
        ("!!on", Ok(true)),
        ("on & off", Ok(false)),
        ("off || off | on", Ok(true)),
        ("on & !(off | off)", Ok(true)),
        ("on | off & on", Err(ExpressionError::MixedOperators)),
        (&"(".repeat(100_000), Err(ExpressionError::TooDeep)),
    ];
    for (expression, expected) in table {
        assert_eq!(matches(expression, |name| name == "on"), expected, "{expression}");
    }
    for expression in ["", "on off", "on |", "& on", "(on", "on)", "()", "on !off"] {
        assert_eq!(matches(expression, |_| true), Err(ExpressionError::Malformed), "{expression}");
    }
}

#[test]
fn profile_names() {
    for name in ["a", "eu-west_1.b+c@d", "生产"] {
        assert!(is_valid_name(name), "{name}");
    }
    for name in ["", "-a", "a.", "a..b", "a/b", "a b", "a*"] {
        assert!(!is_valid_name(name), "{name}");
    }
}
