//! Which documents are read, and in what order.

use std::sync::Arc;

use crate::import::{Entry, Files, ImportError, Platform, Request, Resolved, for_application, for_request};
use crate::{Charset, Format, ParsedFile, parse};

/// Paths and their text.
pub(super) struct Memory<'a>(pub(super) &'a [(&'a str, &'a str)]);

impl Files for Memory<'_> {
    type File = Arc<ParsedFile>;
    type Error = String;

    fn load(&self, path: &str, format: Format) -> Result<Option<Self::File>, String> {
        let parsed = self.read(path)?.map(|text| parse(format, text.as_bytes(), Charset::default()).map(Arc::new));
        parsed.transpose().map_err(|error| error.in_file(path))
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>, String> {
        let entry = |rest: &str| match rest.split_once('/') {
            Some((name, _)) => Entry { name: name.into(), is_folder: true },
            None => Entry { name: rest.into(), is_folder: false },
        };
        let mut entries: Vec<_> = self.0.iter().filter_map(|(path, _)| path.strip_prefix(folder)).map(entry).collect();
        entries.dedup();
        Ok((!entries.is_empty()).then_some(entries))
    }

    fn read(&self, path: &str) -> Result<Option<String>, String> {
        Ok(self.0.iter().find(|(known, _)| *known == path).map(|(_, text)| (*text).into()))
    }
}

const ANY: &str = "k: v";

/// The sources, strongest first, or the error.
fn show(outcome: Result<Resolved<Arc<ParsedFile>>, ImportError<String>>) -> String {
    let name = |path: &str, index| if index == 0 { path.to_owned() } else { format!("{path}#{index}") };
    match outcome {
        Ok(resolved) => {
            resolved.sources.iter().map(|source| name(&source.path, source.index)).collect::<Vec<_>>().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

fn serve_from(folders: &[&str], files: &[(&str, &str)], names: &str, profiles: &str) -> String {
    let [names, profiles] = [names, profiles].map(|list| list.split(',').collect::<Vec<_>>());
    show(for_request(&Memory(files), &Request { names: &names, profiles: &profiles, folders, ..Request::default() }))
}

fn serve(files: &[(&str, &str)], profiles: &str) -> String {
    serve_from(&[""], files, "app", profiles)
}

fn start(files: &[(&str, &str)], outside: &[(&str, &str)]) -> String {
    show(for_application(&Memory(files), &|key| Memory(outside).read(key).ok()?, &|_| None, false))
}

#[track_caller]
fn assert_error(actual: &str, place: &str, cause: &str) {
    assert!(actual.starts_with(place) && actual.contains(cause), "expected {place} and {cause:?}, got {actual:?}");
}

#[test]
fn rank_is_by_profile_folder_name_extension_and_document() {
    let files = [
        (
            "application.yml",
            "k: 1\n---\nspring.config.activate.onProfile: [x, 'a & b']\n\
             ---\nspring.config.activate.on-profile: x",
        ),
        ("app.yaml", ANY),
        ("app.yml", ANY),
        ("app.xml", "<properties/>"),
        ("app.properties", ANY),
        ("sub/application.yml", ANY),
        ("sub/app-a.yml", ANY),
        ("application-b.yml", ANY),
        ("app-x.yml", ANY),
    ];
    assert_eq!(
        serve_from(&["", "sub/"], &files, "app,application", "a,b"),
        "application-b.yml sub/app-a.yml sub/application.yml \
         app.properties app.xml app.yml app.yaml application.yml#1 application.yml"
    );
}

#[test]
fn groups_and_includes_follow_the_request_unless_it_is_for_default() {
    let text =
        "spring.profiles: {include: extra, active: lost, group: {live: [db, web], db: 'pool, live', default: db}}";
    let profiles = |requested| {
        let request = Request { names: &["app"], profiles: &[requested], folders: &[""], ..Request::default() };
        for_request(&Memory(&[("app.yml", text)]), &request).unwrap().profiles
    };
    assert_eq!(profiles("live"), ["live", "db", "pool", "web", "extra"]);
    assert_eq!(profiles("default"), ["default"]);
}

#[test]
fn an_import_beats_its_importer_and_its_profile_files_rise() {
    let files = [
        ("app.yml", "spring.config.import: lib/one.yml, absent.yml, classpath:x.yml, two[.yml]"),
        ("app-dev.yml", ANY),
        ("lib/one.yml", "spring.config.import: [deep.properties, ../app.yml]"),
        ("lib/one-dev.yml", ANY),
        ("lib/deep.properties", ANY),
        ("lib/deep-dev.properties", ANY),
        ("two", ANY),
    ];
    assert_eq!(
        serve(&files, "dev"),
        "lib/one-dev.yml app-dev.yml lib/deep-dev.properties two lib/deep.properties lib/one.yml app.yml"
    );
}

#[test]
fn only_active_documents_import_and_placeholders_see_files_and_request() {
    let files = [
        ("application.yml", "kind: sql"),
        (
            "app.yml",
            "spring.config.activate.on-profile: dev\n\
             spring.config.import: ${kind}/${spring.profiles.active}${PATH:}.yml",
        ),
        ("sql/dev.yml", ANY),
        ("sql/live.yml", "broken: ["),
    ];
    assert_eq!(serve(&files, "dev"), "sql/dev.yml app.yml application.yml");
    assert_eq!(serve(&files, "live"), "application.yml");
}

#[test]
fn imports_outside_the_search_folders_are_dropped_but_their_errors_are_not() {
    let importer = ("sub/app.yml", "spring.config.import: ../other.yml");
    let other = ("other.yml", "spring.config.import: sub/back.yml");
    assert_eq!(
        serve_from(&["sub/"], &[importer, other, ("sub/back.yml", ANY)], "app", "a"),
        "sub/back.yml sub/app.yml"
    );
    assert_error(
        &serve_from(&["sub/"], &[importer, ("other.yml", "a: 1\na: 2")], "app", "a"),
        "other.yml:2:1",
        "duplicate",
    );
}

#[test]
fn a_server_never_leaves_its_root() {
    let locations = [
        "../x.yml",
        "optional:a/../../x.yml",
        r"..\x.yml",
        "/etc/x.yml",
        "resource:/x.yml",
        "file:x.yml",
        "configtree:secrets/",
        "https://user:hunter2@config.invalid/x.yml",
        "in.yml;../",
        "../*/x.yml",
        "${up:..}/x.yml",
    ];
    for location in locations {
        let error = serve(&[("app.yml", &format!("k: v\nspring.config.import: '{location}'"))], "a");
        assert_error(&error, "app.yml:2:23", "leaves the repository");
        assert!(!error.contains("hunter2"));
    }
    assert_error(&serve_from(&[""], &[], "../app", "a"), "", "leads out");
    assert_error(&serve_from(&[""], &[], "/app", "a"), "", "leads out");
    assert_error(&serve(&[], "a/../../b"), "", "leads out");
    assert_eq!(serve_from(&[""], &[("team/app.yml", ANY)], "team/app", "a"), "team/app.yml");
}

#[test]
fn broken_rules_name_file_and_line() {
    let conditional = "spring.config.activate.on-profile: other\n";
    let table = [
        ("app.yml", format!("{conditional}spring.profiles: [dev]"), 2, "no longer read"),
        ("app.yml", format!("{conditional}spring.profiles.include: x"), 2, "not allowed in a document"),
        ("app-dev.yml", "spring.profiles.Active: x".into(), 1, "belongs to a profile"),
        ("app.yml", "spring.profiles.group.unused: a/b".into(), 1, "profile's name"),
        ("app.yml", "spring.config.activate.on-profile: a & b | c".into(), 1, "parentheses"),
        ("app.yml", "spring.config.activate.on-cloud-platform: moon".into(), 1, "known platform"),
        ("app.yml", "spring.config.import: notes.txt".into(), 1, "unknown file extension"),
        ("app.yml", "spring.config.import: vault://secret".into(), 1, "kind of location"),
        ("app.yml", "spring.config.import: '*.yml'".into(), 1, "one *"),
        ("app.yml", "spring.config.import[4000000000]: x.yml".into(), 1, "no item 0"),
        ("app.yml", "a: ${a}\nspring.config.import: ${a}".into(), 2, "refers to itself"),
        ("app.yml", format!("spring.config.import: ${{a}}.yml\n---\n{conditional}a: x"), 4, "not active"),
        ("app.yml", format!("spring.config.import: {}", "x.yml,".repeat(1001)), 1, "more than 1000 imports"),
        ("app.yml", format!("spring.profiles.include: {:?}", Vec::from_iter(0..100)), 1, "more than 100 profiles"),
    ];
    for (path, text, line, cause) in table {
        assert_error(&serve(&[(path, &text)], "dev"), &format!("{path}:{line}:"), cause);
    }
}

#[test]
fn a_chain_of_imports_has_a_limit() {
    let chain: Vec<_> =
        (0..100).map(|link| (format!("{link}.yml"), format!("spring.config.import: {}.yml", link + 1))).collect();
    let files: Vec<_> = chain.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    assert_error(&serve_from(&[""], &files, "0", "a"), "64.yml:1:23", "nested more than 64");
}

#[test]
fn the_platform_is_detected_or_forced() {
    let files = [("application.yml", "k: v\n---\nspring.config.activate.on-cloud-platform: Kubernetes")];
    let both = "application.yml#1 application.yml";
    let pod =
        [("KUBERNETES_SERVICE_HOST", "x"), ("KUBERNETES_SERVICE_PORT", "1"), ("spring.main.cloud-platform", "none")];
    assert_eq!(start(&files, &pod[..1]), "application.yml");
    assert_eq!(start(&files, &pod[..2]), both);
    assert_eq!(start(&files, &pod), "application.yml");
    let request = Request { folders: &[""], platform: Platform::Kubernetes, ..Request::default() };
    assert_eq!(show(for_request(&Memory(&files), &request)), both);
}

#[test]
fn an_application_reads_default_and_given_locations() {
    let files = [
        ("application.yml", ANY),
        ("application-default.yml", ANY),
        ("config/application.yml", ANY),
        ("config/b/application.yml", ANY),
        ("config/a/application.yml", ANY),
        ("config/..data/application.yml", ANY),
        ("/etc/app/own.yml", ANY),
        ("../up.yml", ANY),
    ];
    let usual = "application-default.yml config/b/application.yml config/a/application.yml \
                 config/application.yml application.yml";
    assert_eq!(start(&files, &[]), usual);
    let added =
        [("spring.config.additional-location", "file:///etc/app/own.yml"), ("spring.config.import[0]", "../up.yml")];
    assert_eq!(start(&files, &added), format!("../up.yml /etc/app/own.yml {usual}"));
    let location = |value| start(&files, &[("spring.config.location", value)]);
    assert_eq!(location("./,config/"), "config/application.yml application-default.yml application.yml");
    assert_eq!(location("./;config/"), "application-default.yml config/application.yml application.yml");
    let named = [("spring.config.name", "own"), ("spring.config.location", "${ETC}/app/"), ("ETC", "/etc")];
    assert_eq!(start(&files, &named), "/etc/app/own.yml");
}

#[test]
fn an_application_needs_what_is_not_optional() {
    for location in ["gone.yml", "gone/", "gone/*/", "configtree:gone/", "classpath:/x.yml"] {
        let [required, optional] = ["", "optional:"].map(|prefix| format!("spring.config.import: {prefix}{location}"));
        assert_error(&start(&[("application.yml", &required)], &[]), "application.yml:1:23", "does not exist");
        assert_eq!(start(&[("application.yml", &optional)], &[]), "application.yml");
        assert_eq!(
            start(&[("application.yml", &required)], &[("spring.config.on-not-found", "IGNORE")]),
            "application.yml"
        );
    }
    assert_eq!(start(&[("empty/notes.txt", "")], &[("spring.config.location", "empty/")]), "");
}

#[test]
fn an_application_puts_includes_before_the_active_profiles() {
    let profiles = |text, outside: &[(&str, &str)]| {
        let files = [("application.yml", text)];
        for_application(&Memory(&files), &|key| Memory(outside).read(key).unwrap(), &|_| None, false).unwrap().profiles
    };
    let text = "spring.profiles: {active: file, include: base, default: idle}";
    assert_eq!(profiles(text, &[]), ["base", "file"]);
    assert_eq!(
        profiles(text, &[("spring.profiles.active", "a, b"), ("spring.profiles.group.a", "c")]),
        ["base", "a", "c", "b"]
    );
    assert_eq!(profiles("spring.profiles.default: idle", &[]), ["idle"]);
    let conditional = [("application.yml", "spring.config.activate.on-profile: a\nspring.profiles.active: b")];
    assert_error(&start(&conditional, &[]), "application.yml:2:25", "not allowed");
}

#[test]
fn a_config_tree_makes_a_key_of_each_file() {
    let files =
        Memory(&[("run/a/db/user", "sa\r\n"), ("run/a/..data/x", ""), ("run/a/pem", "1\n2\n"), ("run/b/k", "v")]);
    let resolved = for_application(
        &files,
        &|key| (key == "spring.config.import").then(|| "configtree:run/*/".into()),
        &|_| None,
        false,
    )
    .unwrap();
    let values: Vec<_> =
        resolved.sources[1].document().iter().map(|(key, property)| format!("{key}={}", property.value)).collect();
    assert_eq!(values, ["db.user=sa", "pem=1\n2\n"]);
    assert_eq!(show(Ok(resolved)), "run/b/ run/a/");
}
