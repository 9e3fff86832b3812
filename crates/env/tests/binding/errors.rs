//! Errors name the key, its origin and the expected type, and never the value.

#![expect(dead_code, reason = "these bindings fail, so their fields are never read")]

use std::time::Duration;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::load;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Info,
    Debug,
}

#[derive(Debug, Deserialize)]
struct Inner {
    user_name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct App {
    port: u16,
    flag: bool,
    level: Option<Level>,
    wait: Duration,
    password: String,
    items: Vec<Inner>,
    inner: Option<Inner>,
    #[serde(deserialize_with = "talkative")]
    url: (),
}

fn talkative<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    let text = String::deserialize(deserializer)?;
    Err(D::Error::custom(format!("bad URL {text} or {text:?}")))
}

fn error<T: DeserializeOwned + std::fmt::Debug>(yaml: &str, settings: &[&str]) -> String {
    let error = load(yaml, settings).bind::<T>("app").expect_err("a failed binding");
    assert!(!format!("{error} {error:?}").contains("hunter"), "{error:?}");
    error.to_string()
}

#[test]
fn each_error_says_where_and_what() {
    for (yaml, expected) in [
        ("app.port: hunter2", "app.port (application.yml:1:11): expected a whole number from 0 to 65535"),
        ("app.flag: hunter2", "app.flag (application.yml:1:11): expected true or false"),
        ("app.level: hunter2", "app.level (application.yml:1:12): expected one of info, debug"),
        ("app.wait: hunter2", "app.wait (application.yml:1:11): expected a duration such as"),
        ("app.password: [hunter2]", "app.password[0] (application.yml:1:16): expected a single value"),
        ("app.inner: hunter2", "app.inner (application.yml:1:12): expected keys beneath it"),
        ("app.items: hunter2", "app.items (application.yml:1:12): expected indexed items"),
        ("app.items: [{other: hunter2}]", "app.items[0].user-name: not set"),
        ("app.url: ${x}\nx: a\"hunter2", "app.url (application.yml:1:10): bad URL *** or \"***\""),
    ] {
        let error = error::<App>(yaml, &[]);
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(error::<App>("app.port: 1", &["APP_PORT=70000"]).starts_with("APP_PORT (environment variable): expected"));
    assert_eq!(error::<String>("", &[]), "app: not set");
}

#[test]
fn an_unresolved_placeholder_is_an_error() {
    for key in ["password", "port", "items"] {
        let error = error::<App>("", &[&format!("--app.{key}=hunter2${{DB_PASSWORD}}")]);
        assert!(error.starts_with(&format!("app.{key} (command line): ")) && error.contains("DB_PASSWORD"), "{error}");
    }
}

#[test]
fn gaps_huge_indexes_and_deep_keys_are_refused() {
    for index in ["2", "4000000000", "99999999999999999999999"] {
        let error = error::<Vec<String>>("app: [a, b]", &["--app[0]=a", &format!("--app[{index}]=b")]);
        assert!(error.starts_with(&format!("app[{index}] (command line): the list lacks item 1")), "{error}");
    }
    let error = error::<serde_json::Value>("", &[&format!("--app{}=1", ".a".repeat(5000))]);
    assert!(error.ends_with("nested more than 100 deep"));
}

#[test]
fn all_problems_are_reported_together() {
    #[derive(Debug, Deserialize)]
    #[serde(try_from = "Inner")]
    struct Picky;

    impl TryFrom<Inner> for Picky {
        type Error = &'static str;

        fn try_from(_: Inner) -> Result<Self, Self::Error> {
            Err("never")
        }
    }

    #[derive(Debug, Deserialize)]
    struct Whole {
        listen: std::net::SocketAddr,
        level: Level,
        wait: Duration,
        section: Inner,
        items: Vec<Inner>,
        ports: std::collections::BTreeMap<String, std::num::NonZeroU16>,
        picky: Picky,
        fine: u8,
    }
    let yaml =
        "app:\n  wait: hunter2\n  items: [{a: 1}, {user-name: b}, {c: 1}]\n  ports: {a: 0, b: 1, c: x}\n  fine: 1";
    let error = load(yaml, &["APP_LEVEL=hunter2"]).bind::<Whole>("app").unwrap_err();
    let mut found: Vec<_> =
        error.problems().map(|it| (it.key(), it.origin().map(|origin| origin.key.as_str()))).collect();
    found.sort();
    let wanted = [
        ("app.items[0].user-name", None),
        ("app.items[2].user-name", None),
        ("app.level", Some("APP_LEVEL")),
        ("app.listen", None),
        ("app.picky.user-name", None),
        ("app.ports.a", Some("app.ports.a")),
        ("app.ports.c", Some("app.ports.c")),
        ("app.section.user-name", None),
        ("app.wait", Some("app.wait")),
    ];
    assert_eq!(found, wanted);

    let many: String = (0..500).map(|number| format!("app.k{number}: x\n")).collect();
    let error = load(&many, &[]).bind::<std::collections::BTreeMap<String, u8>>("app").unwrap_err();
    assert_eq!(error.problems().count(), 100);
}
