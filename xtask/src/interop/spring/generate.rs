//! Seeded random configuration, as scenario text. A key has one shape everywhere, so that merged views are defined.

use fastrand::Rng;

const REPOSITORIES: usize = 8;
const FILES_IN_A_TREE: usize = 40;
const QUESTIONS_FOR_A_TREE: usize = 14;
const SCALAR_FILES: usize = 120;

const PROFILES: &[&str] = &["dev", "db", "eu", "live", "default"];
const EXPRESSIONS: &[&str] =
    &["dev", "db,eu", "!live", "dev & db", "eu | live", "!(dev | db)", "(dev & !eu) | live", "default"];
const SEARCH_PATHS: &[&str] = &["common", "{application}", "env/{profile}", "te*"];
const KEYS: &[&str] = &["a", "b", "c", "pool.size", "pool.idle-time", "log.level.root"];
const YAML_VALUES: &[&str] = &[
    "text",
    "two words",
    "yes",
    "Off",
    "y",
    "010",
    "08",
    "0x1F",
    "1_000",
    "-7",
    "12:30",
    "8080:80",
    "1.10",
    "1e3",
    ".5",
    "1e7",
    "1.2.3",
    "2024-01-02",
    "~",
    "null",
    "''",
    "'no'",
    "\"007\"",
    "\"a\\nb\"",
    "'a: b'",
    "'#x'",
    "é値",
    "a\\b",
    "!!str 5",
    "http://h:1/p?q=1",
];
const PROPERTY_VALUES: &[&str] =
    &["text", "", "010", "true", "a,b", "a=b:c", "\\u00e9", "x\\ty", "one \\\n  two", "#x"];
const PLACEHOLDERS: &[&str] = &["${a}", "${b:none}", "${pool.size}-${c}", "${absent}", "${absent:${a:x}}", "\\${a}"];

pub(super) struct Generator {
    random: Rng,
    lines: Vec<String>,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), lines: Vec::new() }
    }

    /// Repositories chosen by pattern, each with search paths of its own and a second branch.
    pub(super) fn repositories(&mut self) -> String {
        for repository in (0..REPOSITORIES).map(|number| format!("gen{number}")) {
            let names = ["x", "y"].map(|suffix| format!("{repository}{suffix}"));
            let search_paths = self.some_of(SEARCH_PATHS, 4).join(",");
            self.add("=== settings");
            self.add(format!(".git.repos.{repository}.pattern={repository}*"));
            self.add(format!(".git.repos.{repository}.uri=file://$ROOT/{repository}"));
            self.add(format!(".git.repos.{repository}.search-paths={search_paths}"));
            let folders = ["", "", "common/", &format!("{}/", names[0]), "env/dev/", "env/eu/", "team/"];
            let folders = folders.map(|folder| format!("{repository}/{folder}"));
            self.tree(&folders, &[&names[0], &names[1], "application"], FILES_IN_A_TREE);
            self.add(format!("=== commit {repository}\n=== git {repository} switch --create next"));
            self.tree(&folders, &[&names[0], "application"], FILES_IN_A_TREE / 4);
            self.add(format!("=== commit {repository}"));
            self.questions(
                &repository,
                &[&names[0], &names[1]],
                &["", "", "/main", "/next", "/main,next", "/next,main"],
            );
        }
        self.finish()
    }

    /// Files for the locations of the native corpus: trees, and scalars that look more or less like numbers.
    pub(super) fn directories(&mut self) -> String {
        for tree in ["dir0", "dir1"] {
            let names = ["x", "y"].map(|suffix| format!("{tree}{suffix}"));
            let folders =
                ["base/", "base/v2/", "more/", "more/v3/", &format!("by-name/{}/", names[0]), "by-profile/eu/"];
            self.tree(&folders.map(str::to_owned), &[&names[0], &names[1]], FILES_IN_A_TREE);
            self.questions(tree, &[&names[0], &names[1]], &["", "/v2", "/v3", "/v2,v3"]);
        }
        // Few to a file, as one that Spring refuses hides the others.
        for file in 0..SCALAR_FILES {
            self.add(format!("=== file base/scalars{file}.yml"));
            for key in 0..6 {
                let pieces = ["0", "0", "1", "7", "9", "30", "60", "_", ".", ":", "-", "+", "e", "E", "0x", "0b", "F"];
                let scalar: String = (0..self.random.usize(1..5)).map(|_| self.one_of(&pieces)).collect();
                let end = if scalar.ends_with(':') || scalar == "-" { "5" } else { "" };
                self.add(format!("k{key}: {scalar}{end}"));
            }
        }
        self.add("=== ask generated scalars");
        self.lines.extend((0..SCALAR_FILES).map(|file| format!("/config/scalars{file}/default")));
        self.finish()
    }

    fn questions(&mut self, title: &str, names: &[&str], labels: &[&str]) {
        self.add(format!("=== ask generated {title}"));
        for _ in 0..QUESTIONS_FOR_A_TREE {
            let (names, profiles) = (self.some_of(names, 2).join(","), self.some_of(PROFILES, 3).join(","));
            let label = self.one_of(labels);
            self.add(format!("{names}/{profiles}{label}"));
        }
    }

    fn tree(&mut self, folders: &[String], names: &[&str], files: usize) {
        for _ in 0..files {
            let folder = &folders[self.random.usize(..folders.len())];
            let name = self.one_of(names);
            let suffix = if self.random.bool() { format!("-{}", self.one_of(PROFILES)) } else { String::new() };
            let import = self.chance(6).then(|| format!("parts/{}{}", names[0], self.random.u8(..3)));
            let mut first = Vec::new();
            if let Some(import) = &import {
                first.push(("spring.config.import", format!("{import}.yml")));
                for variant in self.some_of(&["", "-dev", "-eu"], 3) {
                    self.file(&format!("{folder}{import}{variant}"), "yml", Vec::new());
                }
            }
            if suffix.is_empty() && self.chance(5) {
                let key =
                    self.one_of(&["spring.profiles.include", "spring.profiles.group.live", "spring.profiles.group.eu"]);
                first.push((key, self.some_of(&["dev", "db"], 2).join(",")));
            }
            let extension = self.one_of(&["yml", "yml", "yml", "yaml", "properties", "properties", "xml"]);
            self.file(&format!("{folder}{name}{suffix}"), extension, first);
        }
    }

    /// A file whose first document starts with the given entries.
    fn file(&mut self, stem: &str, extension: &str, mut entries: Vec<(&'static str, String)>) {
        self.add(format!("=== file {stem}.{extension}"));
        if extension == "xml" {
            // One entry only: Spring gives those of an XML file in hash order.
            let (key, value) = (self.one_of(KEYS), self.random.u8(..));
            self.add("<!DOCTYPE properties SYSTEM \"http://java.sun.com/dtd/properties.dtd\">");
            return self.add(format!("<properties><entry key=\"{key}\">{value}</entry></properties>"));
        }
        for document in 0..self.random.usize(..5).saturating_sub(1).max(1) {
            if document > 0 {
                self.add(if extension == "properties" { "#---" } else { "---" });
                if !self.chance(4) {
                    entries.push(("spring.config.activate.on-profile", self.one_of(EXPRESSIONS).to_owned()));
                }
            }
            if self.chance(3) {
                entries.push((self.one_of(&["link", "links.other"]), self.one_of(PLACEHOLDERS).to_owned()));
            }
            let entries = std::mem::take(&mut entries);
            if extension == "properties" { self.properties(entries) } else { self.yaml(entries) }
        }
    }

    fn yaml(&mut self, entries: Vec<(&str, String)>) {
        self.lines.extend(entries.into_iter().map(|(key, value)| format!("{key}: '{value}'")));
        let mut parents = Vec::new();
        for key in self.some_of(KEYS, 4) {
            let value = self.one_of(YAML_VALUES);
            match key.split_once('.') {
                Some((parent, rest)) if !parents.contains(&parent) && self.random.bool() => {
                    parents.push(parent);
                    self.add(format!("{parent}:\n  {rest}:   {value} # nested"));
                }
                _ => self.add(format!("{key}: {value}")),
            }
        }
        for (list, lead) in [("hosts", ""), ("routes", "id: r\n    to: ")] {
            if self.chance(4) {
                self.add(format!("{list}:"));
                let items = self.some_of(YAML_VALUES, 3);
                self.lines.extend(items.into_iter().map(|item| format!("  - {lead}{item}")));
            }
        }
    }

    fn properties(&mut self, entries: Vec<(&str, String)>) {
        self.lines.extend(entries.into_iter().map(|(key, value)| format!("{key}={}", value.replace('\\', "\\\\"))));
        for key in self.some_of(KEYS, 4) {
            let (separator, value) = (self.one_of(&["=", " = ", ":", " "]), self.one_of(PROPERTY_VALUES));
            self.add(format!("{key}{separator}{value}"));
        }
        if self.chance(4) {
            let list = self.one_of(&["hosts[0]=p\nhosts[1]=q", "hosts[]=p,q,r", "routes[0].id=p"]);
            self.add(list);
        }
    }

    fn chance(&mut self, one_in: u8) -> bool {
        self.random.u8(..one_in) == 0
    }

    fn one_of<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// From one to `most` different choices, in any order.
    fn some_of<'a>(&mut self, choices: &[&'a str], most: usize) -> Vec<&'a str> {
        let mut chosen = choices.to_vec();
        self.random.shuffle(&mut chosen);
        chosen.truncate(self.random.usize(1..=most));
        chosen
    }

    fn add(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn finish(&mut self) -> String {
        std::mem::take(&mut self.lines).join("\n") + "\n"
    }
}
