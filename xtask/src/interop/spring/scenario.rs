//! A scenario: files, settings and requests, written as sections of one text. Text before the first is a comment.
//!
//! | Section | Its lines |
//! |---|---|
//! | `=== settings` | `name=value`; a leading dot stands for `spring.cloud.config.server.` |
//! | `=== file PATH` | The file, without blank lines at its end |
//! | `=== bytes PATH` | The file, percent-encoded on one line |
//! | `=== commit FOLDER` | None. Commits the folder, making it a repository first |
//! | `=== git FOLDER ARGUMENTS` | None |
//! | `=== ask TITLE` | `name/profiles[/label]` for every form of that environment, or one request: `/path [\| Accept: type] [-> rule]` |
//!
//! `$ROOT` is the folder of the files, and `$COMMIT` the id of the first commit.

use std::path::Path;

use anyhow::{Result, bail};
use percent_encoding::percent_decode_str;

use super::differences::Rule;
use crate::support::git::Repository;
use crate::support::spring::{V2, setting};
use crate::support::write;

pub(super) struct Request {
    pub(super) path: String,
    pub(super) accept: String,
    /// The deliberate difference that this request must show.
    pub(super) rule: Option<Rule>,
}

#[derive(Default)]
pub(super) struct Scenario {
    pub(super) arguments: Vec<String>,
    pub(super) topics: Vec<(String, Vec<Request>)>,
}

impl Scenario {
    /// Reads the text, creating its files and repositories under `root`.
    pub(super) fn lay_out(text: &str, root: &Path) -> Result<Self> {
        let text = format!("\n{}", text.replace("$ROOT", &root.to_string_lossy()));
        let mut scenario = Self::default();
        let mut first_commit = None;
        for section in text.split("\n=== ").skip(1) {
            let (heading, body) = section.split_once('\n').unwrap_or((section, ""));
            let body = body.trim_end_matches('\n');
            match heading.split(' ').collect::<Vec<_>>()[..] {
                ["settings"] => scenario.arguments.extend(body.lines().map(argument)),
                ["file", path] => write(&root.join(path), format!("{body}\n"))?,
                ["bytes", path] => write(&root.join(path), percent_decode_str(body).collect::<Vec<_>>())?,
                ["commit", folder] => {
                    let id = Repository::create(&root.join(folder))?.commit(&[] as &[(&str, &str)])?;
                    first_commit.get_or_insert(id);
                }
                ["git", folder, ref arguments @ ..] => drop(Repository { path: root.join(folder) }.git(arguments)?),
                ["ask", ref title @ ..] => {
                    let body = body.replace("$COMMIT", first_commit.as_deref().unwrap_or_default());
                    let requests = body.lines().map(|line| scenario.requests(line)).collect::<Result<Vec<_>>>()?;
                    scenario.topics.push((title.join(" "), requests.into_iter().flatten().collect()));
                }
                _ => bail!("unknown section `{heading}`"),
            }
        }
        Ok(scenario)
    }

    fn requests(&self, line: &str) -> Result<Vec<Request>> {
        if !line.starts_with('/') {
            let prefix = self.arguments.iter().find_map(|argument| argument.strip_prefix(&setting("prefix", "")));
            return every_form(prefix.unwrap_or_default(), line);
        }
        let (line, rule) = match line.split_once(" -> ") {
            Some((line, rule)) => (line, Some(rule.parse()?)),
            None => (line, None),
        };
        let (path, accept) = line.split_once(" | Accept: ").unwrap_or((line, "*/*"));
        Ok(vec![Request { path: path.to_owned(), accept: accept.to_owned(), rule }])
    }
}

fn argument(line: &str) -> String {
    match line.strip_prefix('.').and_then(|line| line.split_once('=')) {
        Some((name, value)) => setting(name, value),
        None => format!("--{line}"),
    }
}

/// The requests for both versions of an environment and for its merged views.
pub(super) fn every_form(prefix: &str, coordinates: &str) -> Result<Vec<Request>> {
    let view = match coordinates.split('/').collect::<Vec<_>>()[..] {
        [name, profiles] => format!("{name}-{profiles}"),
        [name, profiles, label] => format!("{label}/{name}-{profiles}"),
        _ => bail!("`{coordinates}` is not name/profiles[/label]"),
    };
    let request =
        |path: &str, accept: &str| Request { path: format!("{prefix}/{path}"), accept: accept.to_owned(), rule: None };
    let views = ["properties", "yml", "json", "json?resolvePlaceholders=false"];
    let views = views.map(|form| request(&format!("{view}.{form}"), "*/*"));
    Ok([request(coordinates, "*/*"), request(coordinates, V2)].into_iter().chain(views).collect())
}
