//! Relaxed names and single values.

use std::time::Duration;

use confluo_env::{DataSize, Seconds};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{bind, load, unused};

fn value<T: DeserializeOwned>(text: &str) -> Option<T> {
    load(&format!("app: {text}"), &[]).bind("app").ok()
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Db {
    max_conns: u32,
    host_key: Option<String>,
    host_key_algorithm: Option<String>,
    pool: Option<Box<Db>>,
}

#[test]
fn every_spelling_finds_the_field() {
    for setting in
        ["APP_DB_MAX_CONNS", "APP_DB_MAXCONNS", "app.db.max-conns", "--app.db.maxConns", "--APP.db.max_conns"]
    {
        let environment = load("app.db.max-conns: 1", &[&format!("{setting}=7")]);
        assert_eq!(environment.bind::<Db>("app.db").unwrap().max_conns, 7, "{setting}");
        assert_eq!(environment.bind::<u32>("app.db.max-conns").unwrap(), 7, "{setting}");
        assert!(unused(&environment).is_empty());
    }
    assert_eq!(bind::<Db>("app.max.conns: 1", &[]), Db::default());
}

#[test]
fn a_variable_beneath_a_single_value_does_not_set_it() {
    let environment =
        load("", &["APP_HOST_KEY_ALGORITHM=rsa", "APP_POOL_HOST_KEY_TYPO=x", "APP_MAX_CONNS_2=1", "APP=x"]);
    let expected = Db { host_key_algorithm: Some("rsa".into()), pool: Some(Box::default()), ..Db::default() };
    assert_eq!(environment.bind::<Db>("app").unwrap(), expected);
    assert_eq!(environment.bind::<Option<String>>("app.host-key").unwrap(), None);
    assert_eq!(unused(&environment).len(), 3);
}

#[test]
fn empty_is_a_value_for_text_alone() {
    let environment = load("app:\n  max-conns: ${CONNS:}\n  host-key:\n  pool:", &[]);
    assert_eq!(environment.bind::<Db>("app").unwrap(), Db { host_key: Some(String::new()), ..Db::default() });
    assert!(unused(&environment).is_empty());
    assert_eq!(value::<Option<bool>>(""), Some(None));
}

#[test]
fn text_stays_as_written_and_numbers_as_spring_types_them() {
    for text in ["0123", "1.10", "no", "1_000", "0x1F", "1e3", "密码"] {
        assert_eq!(value::<String>(text).unwrap(), text);
    }
    assert_eq!(value::<String>("null").unwrap(), "");
    for (text, number) in [("010", 8), ("'010'", 10), ("1_000", 1000), ("'0x1f'", 31), ("' -5 '", -5)] {
        assert_eq!(value::<i32>(text), Some(number));
    }
    assert_eq!(value::<u64>("18446744073709551615"), Some(u64::MAX));
    assert_eq!((value::<f64>("2"), value::<f32>("'0.5'"), value::<u8>("1.5")), (Some(2.0), Some(0.5), None));
    for (text, flag) in [("'ON'", Some(true)), ("yes", Some(true)), ("1", Some(true)), ("0", Some(false)), ("2", None)]
    {
        assert_eq!(value(text), flag);
    }
}

#[test]
fn enums_match_in_any_spelling() {
    #[derive(Debug, Deserialize, PartialEq)]
    enum Mode {
        Off,
        ReadOnly,
        Limited { max_conns: u32 },
    }
    assert_eq!(["off", "READ_ONLY", "read-only"].map(value), [Mode::Off, Mode::ReadOnly, Mode::ReadOnly].map(Some));
    assert_eq!(bind::<Mode>("app: off", &["APP_LIMITED_MAX_CONNS=3"]), Mode::Limited { max_conns: 3 });
}

#[test]
fn durations_and_sizes_read_as_in_spring() {
    for (text, millis) in
        [("250", 250), ("10S", 10_000), ("2d", 172_800_000), ("3000us", 3), ("P1DT1M0.5S", 86_460_500)]
    {
        assert_eq!(value(text), Some(Duration::from_millis(millis)), "{text}");
    }
    for text in ["1.5s", "1h30m", "-1s", "s", "P", "PT", "PT1S1M", "P1", "PT1.5M", "PT1dS", "18446744073709551615d"] {
        assert_eq!(value::<Duration>(text), None, "{text}");
    }
    assert_eq!(["5", "5000ms"].map(value), [Some(Seconds(Duration::from_secs(5))); 2]);
    assert_eq!(["2048", "2KB", "2 kb"].map(value), [Some(DataSize(2048)); 3]);
    assert_eq!(["1.5MB", "99999999TB", "1XB"].map(value::<DataSize>), [None; 3]);
    assert_eq!(value::<Vec<Duration>>("1s, 5"), Some(vec![Duration::from_secs(1), Duration::from_millis(5)]));
    assert_eq!(serde_json::from_str::<DataSize>("7").unwrap(), DataSize(7));
}
