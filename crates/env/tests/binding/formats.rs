//! TOML and JSON, which applications read besides Spring's formats.

use confluo_env::{Charset, Format, parse};
use serde_json::{Value, json};

use crate::try_load;

const YAML: &str = "app:\n  name: é \"x\"\n  version: 1.10\n  pools:\n    - {size: 4, fair: true}\n    - {size: -1}\n";
const TOML: &str =
    "[app]\nname = 'é \"x\"'\nversion = 1.10\n[[app.pools]]\nsize = 0x4\nfair = true\n[[app.pools]]\nsize = -1\n";
const JSON: &str = r#"{"app": {"n\u0061me": "é \"x\"",
    "version": 1.10, "pools": [{"size": 4, "fair": true}, {"size": -1}]}}"#;

#[test]
fn the_same_data_gives_the_same_values_and_says_where_they_stand() {
    let wanted = json!({"name": "é \"x\"", "version": 1.1, "pools": [{"size": 4, "fair": true}, {"size": -1}]});
    for (name, text, place) in [("yml", YAML, "6:14"), ("toml", TOML, "8:8"), ("json", JSON, "2:68")] {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let name = format!("application.{name}");
            let environment = try_load(&[(&name, &text)], &[]).unwrap();
            assert_eq!(environment.bind::<Value>("app").unwrap(), wanted, "{name}");
            assert_eq!(environment.bind::<String>("app.version").unwrap(), "1.10");
            let origin = environment.origin("app.pools[1].size").unwrap().to_string();
            assert_eq!(origin, format!("app.pools[1].size ({name}:{place})"));
        }
    }
}

#[test]
fn a_broken_file_is_refused_by_line_and_without_its_values() {
    for (format, text, wanted) in [
        (Format::Toml, "a = 1\nb = hunter2", "line 2, column 5"),
        (Format::Toml, "a = 1\na = 'hunter2'", "duplicate key"),
        (Format::Toml, "a = 99999999999999999999", "out of range"),
        (Format::Toml, &format!("a{} = 1", ".a".repeat(60)), "nested more than 50"),
        (Format::Json, "{\"a\": 1,\n\"b\": hunter2}", "line 2, column 6"),
        (Format::Json, "{\"a\": 1, \"a\": \"hunter2\"}", "duplicate key `a`"),
        (Format::Json, "{\"a\": 1,}", "trailing comma"),
        (Format::Json, "{} \"hunter2\"", "trailing characters"),
        (Format::Json, "[\"hunter2\"]", "expected an object"),
        (Format::Json, &format!("{{\"a\":{}", "[".repeat(9999)), "nested more than 50"),
    ] {
        let error = parse(format, text.as_bytes(), Charset::default()).unwrap_err().to_string();
        assert!(error.contains(wanted) && !error.contains("hunter2"), "{error}");
    }
}
