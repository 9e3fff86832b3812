//! The order of sources, placeholders, and keys that nothing read.

use confluo_env::SourceKind;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{bind, load, try_load, unused};

#[test]
fn the_strongest_source_wins() {
    let settings = ["--fallback=argument", r#"SPRING_APPLICATION_JSON={"fallback":"json"}"#, "FALLBACK=variable"];
    for (skipped, expected) in ["argument", "json", "variable", "file"].into_iter().enumerate() {
        assert_eq!(load("fallback: file", &settings[skipped..]).bind::<String>("fallback").unwrap(), expected);
    }
    assert_eq!(load("", &[]).bind::<String>("fallback").unwrap(), "default");
    assert_eq!(load("fallback: file", &["FALLBACK="]).bind::<String>("fallback").unwrap(), "");
}

#[test]
fn variables_choose_profiles_and_files() {
    let files = [
        ("application.yml", "app: plain\nspring.config.import: configtree:secrets/"),
        ("config/application-prod.properties", "app=${db.password}"),
        ("application-dev.yml", "app: dev"),
        ("secrets/db/password", "hunter2\n"),
    ];
    let environment = try_load(&files, &["SPRING_PROFILES_ACTIVE=prod"]).unwrap();
    assert_eq!(environment.bind::<String>("app").unwrap(), "hunter2");
    assert_eq!(environment.profiles(), ["prod"]);
    assert_eq!(environment.origin("app").unwrap().to_string(), "app (config/application-prod.properties:1:5)");
    assert!(!format!("{environment:?}").contains("hunter2"));

    let environment = try_load(&files, &["SPRING_CONFIG_ADDITIONAL_LOCATION=file:application-dev.yml"]).unwrap();
    assert_eq!(environment.bind::<String>("app").unwrap(), "dev");
}

#[test]
fn a_source_that_cannot_be_read_is_named() {
    for (file, setting, expected) in [
        ("a: 1\nb: [", "A=1", "application.yml:"),
        ("", "--spring.config.location=file:missing.yml", "missing.yml"),
        ("", r#"SPRING_APPLICATION_JSON={"a": hunter2}"#, "SPRING_APPLICATION_JSON:1:7: expected value"),
        ("", r#"SPRING_APPLICATION_JSON="hunter2""#, "SPRING_APPLICATION_JSON:1:1: expected an object"),
    ] {
        let error = try_load(&[("application.yml", file)], &[setting]).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn arguments_repeat_and_json_nests() {
    assert_eq!(bind::<Vec<String>>("", &["--app=a=b", "--app=c", "--", "--app=d"]), ["a=b", "c"]);
    let json = serde_json::json!({ "list": [{ "a": 1 }, { "b": true }], "c": { "d": 1.5, "e": "f" } });
    assert_eq!(bind::<serde_json::Value>("", &[&format!(r#"SPRING_APPLICATION_JSON={{"app":{json}}}"#)]), json);
}

#[test]
fn placeholders_find_what_boot_finds() {
    let yaml =
        "port: ${PORT:80}\nmaxConns: 1.10\napp: ${port} ${max-conns} ${db.user-name} ${db.pass-word} ${db.list[0]}";
    assert_eq!(bind::<String>(yaml, &["DB_USERNAME=a", "DB_PASS_WORD=b", "DB_LIST_0=c"]), "80 1.10 a b c");
}

#[test]
fn lenient_binding_keeps_what_it_cannot_resolve() {
    let environment = load("x: 1\napp:\n  a: ${missing} ${x}\n  b: \\${x}", &[]);
    let overrides: IndexMap<String, String> = environment.bind_lenient("app").unwrap();
    assert_eq!(overrides.into_values().collect::<Vec<_>>(), ["${missing} 1", "${x}"]);
}

#[test]
fn random_values_keep_their_shape() {
    let environment =
        load("app: ['${random.int[-3,-1]}', '${random.long(1)}', '${random.uuid}', '${random.value}']", &[]);
    let [first, second]: [[String; 4]; 2] = [(); 2].map(|()| environment.bind("app").unwrap());
    assert!(["-3", "-2"].contains(&first[0].as_str()));
    assert_eq!((first[1].as_str(), first[2].len(), &first[2][13..15], first[3].len()), ("0", 36, "-4", 32));
    assert_ne!(first[3], second[3]);
    assert!(load("app: ${random.int(0)}", &[]).bind::<String>("app").is_err());
}

#[test]
fn unused_keys_are_those_that_no_binding_took() {
    #[derive(Deserialize)]
    struct First {
        host: String,
        port: Option<u16>,
        list: Vec<String>,
    }
    #[derive(Deserialize)]
    struct Second {
        ignored: Option<IgnoredAny>,
    }
    let yaml = "app:\n  host: weak\n  hots: x\n  port:\n  list: [a, b]\n  ignored: {a: [1]}\napplication: 1";
    let environment = load(yaml, &["APP_HOST=${APP_OWN}", "APP_OWN=strong", "APP_LIST_0=c", "APP_PORT_80_TCP=tcp://"]);
    let first: First = environment.bind("app").unwrap();
    assert_eq!((first.host.as_str(), first.port, first.list), ("strong", None, vec!["c".to_owned()]));
    assert!(environment.bind::<Second>("app").unwrap().ignored.is_some());
    assert_eq!(unused(&environment), ["APP_PORT_80_TCP (environment variable)", "app.hots (application.yml:3:9)"]);
    assert_eq!(environment.unused("app")[0].kind, SourceKind::Variables);
}
