//! Seeded random applications: files in a jar and beside it, imports, profiles, variables and arguments.
//!
//! Each value names the place where it is written, so that a wrong winner shows.

use std::collections::BTreeMap;

use fastrand::Rng;

pub(super) const KEYS: &[&str] = &["a", "b", "c", "pool.max-size", "pool.idle", "link"];
const PROFILES: &[&str] = &["dev", "db", "eu", "default"];
const EXPRESSIONS: &[&str] = &["dev", "db,eu", "!eu", "dev & db", "eu | dev", "!(dev | db)", "default"];
const FOLDERS: &[&str] =
    &["jar/", "jar/config/", "run/", "run/", "run/config/", "run/config/x/", "run/config/y/", "run/extra/"];
const IMPORTS: &[&str] = &[
    "optional:one.yml",
    "optional:file:parts/one.yml",
    "file:parts/two.properties",
    "optional:file:parts/three[.yaml]",
    "optional:classpath:one.yml",
    "optional:file:extra/",
    "optional:file:teams/*/",
    "optional:configtree:${run}/secrets/",
    "optional:configtree:${run}/teams/*/",
    "optional:file:parts/${c:one}.yml",
];
const IMPORTED: &[&str] = &[
    "run/one.yml",
    "run/one-dev.yml",
    "run/config/one.yml",
    "jar/one.yml",
    "jar/one-db.yml",
    "run/parts/one.yml",
    "run/parts/one-eu.yml",
    "run/parts/two-dev.properties",
    "run/parts/three",
    "run/teams/red/application.yml",
    "run/teams/blue/application-dev.yml",
];

pub(super) struct Case {
    random: Rng,
    pub(super) files: BTreeMap<String, String>,
    pub(super) arguments: Vec<String>,
    pub(super) variables: BTreeMap<String, String>,
}

impl Case {
    /// Boot resolves a `configtree:` against the JVM's one working directory, so those start from `run`.
    pub(super) fn new(random: Rng, directory: &std::path::Path) -> Self {
        let mut case = Self { random, files: BTreeMap::new(), arguments: Vec::new(), variables: BTreeMap::new() };
        for _ in 0..case.random.usize(4..16) {
            let suffix = if case.random.bool() { format!("-{}", case.one_of(PROFILES)) } else { String::new() };
            let name = case.one_of(&["application", "application", "application", "shop"]);
            let (folder, extension) = (case.one_of(FOLDERS), case.one_of(&["yml", "yaml", "properties"]));
            case.file(&format!("{folder}{name}{suffix}.{extension}"));
        }
        case.file("run/parts/two.properties");
        IMPORTED.iter().for_each(|path| _ = case.random.bool().then(|| case.file(path)));
        for path in ["run/secrets/a", "run/secrets/pool/idle", "run/teams/red/b"] {
            case.files.extend(case.random.bool().then(|| (path.to_owned(), format!("{path}\n"))));
        }
        case.variables.insert("RUN".into(), directory.join("run").display().to_string());
        case.outside();
        case
    }

    fn outside(&mut self) {
        let (profiles, import) = (self.some_of(PROFILES), self.one_of(&IMPORTS[1..]));
        for (one_in, key, value) in [
            (2, "spring.profiles.active", profiles.as_str()),
            (8, "spring.profiles.include", "db"),
            (8, "spring.profiles.default", "eu"),
            (8, "spring.profiles.group.dev", "eu,db"),
            (6, "spring.config.name", "application,shop"),
            (6, "spring.config.additional-location", "optional:file:extra/,optional:file:parts/one.yml"),
            (12, "spring.config.location", "optional:file:config/*/;optional:classpath:/,optional:file:./"),
            (6, "spring.config.import", import),
            (10, "spring.main.cloud-platform", "kubernetes"),
            (8, "a", ""),
            (8, "pool.max-size", "outside"),
            (10, "hosts", "p, q"),
            (10, "hosts[0]", "first"),
            (6, "seen.outside", "1"),
        ] {
            match self.random.u8(..3 * one_in) {
                0 => self.arguments.push(format!("--{key}={value}")),
                1 | 2 => {
                    let name = key.replace(['.', '['], "_").replace(['-', ']'], "").to_uppercase();
                    self.variables.insert(name, value.to_owned());
                }
                _ => {}
            }
        }
        for (name, value) in [
            ("SPRING_APPLICATION_JSON", r#"{"b": "json", "pool": {"maxSize": 3}, "c": null}"#),
            ("KUBERNETES_SERVICE_HOST", "10.0.0.1"),
        ] {
            if self.chance(5) {
                self.variables.insert(name.to_owned(), value.to_owned());
            }
        }
        self.variables.insert("KUBERNETES_SERVICE_PORT".into(), "443".into());
    }

    fn file(&mut self, path: &str) {
        let (is_properties, mut documents) = (path.ends_with("properties"), Vec::new());
        for document in 0..self.random.usize(..5).saturating_sub(1).max(1) {
            let place: String =
                path.chars().filter(char::is_ascii_alphabetic).chain([(b'a' + document as u8).into()]).collect();
            let mut entries = vec![(format!("seen.{place}"), "1".to_owned())];
            let mut maybe = |case: &mut Self, one_in, key: &str, value: String| {
                entries.extend(case.chance(one_in).then(|| (key.to_owned(), value)));
            };
            let max_size = self.one_of(&["pool.max-size", "pool.maxSize", "pool.max_size"]);
            ["a", "b", "pool.idle", max_size].into_iter().for_each(|key| maybe(self, 3, key, place.clone()));
            maybe(self, 30, "c", "two".into());
            let link = self.one_of(&["${a:none}", "${pool.max-size:0}-${b:${c:x}}", "${absent:}"]);
            maybe(self, 4, "link", link.into());
            let list = self.one_of(&["hosts", "hosts[0]"]);
            maybe(self, 4, list, format!("{place},other"));
            let imports = self.some_of(IMPORTS);
            // Boot cannot follow a relative import from a file that a wildcard has found.
            let is_matched = ["/x/", "/y/", "/teams/"].iter().any(|folder| path.contains(folder));
            maybe(
                self,
                3,
                "spring.config.import",
                imports.replace("optional:one.yml", if is_matched { "" } else { "optional:one.yml" }),
            );
            let profiles = self.some_of(PROFILES);
            let key = self.one_of(&["active", "include", "default", "group.dev", "group.eu"]);
            // In these places it is an error, which is compared too.
            maybe(
                self,
                if document > 0 || path.contains('-') { 200 } else { 5 },
                &format!("spring.profiles.{key}"),
                profiles,
            );
            if document > 0 {
                let expression = self.one_of(EXPRESSIONS);
                maybe(self, 2, "spring.config.activate.on-profile", expression.into());
                maybe(self, 5, "spring.config.activate.on-cloud-platform", "kubernetes".into());
            }
            let line = |(key, value): &(String, String)| match is_properties {
                true => format!("{key}={value}\n"),
                false => format!("'{key}': '{value}'\n"),
            };
            documents.push(entries.iter().map(line).collect::<String>());
        }
        self.files.insert(path.to_owned(), documents.join(if is_properties { "#---\n" } else { "---\n" }));
    }

    fn chance(&mut self, one_in: u8) -> bool {
        self.random.u8(..one_in) == 0
    }

    fn one_of<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// One or two different choices, with a comma between.
    fn some_of(&mut self, choices: &[&str]) -> String {
        let mut chosen = choices.to_vec();
        self.random.shuffle(&mut chosen);
        chosen[..self.random.usize(1..=2)].join(",")
    }
}
