//! When two answers count as the same, and every way in which Confluo's may differ from Spring's.
//!
//! Statuses, media types, values, their types, origins and the order of sources and keys must match. Error bodies and
//! the layout of JSON and YAML need not. Two differences apply wherever they occur: [`stable_name`] and
//! [`unescaped`]. Each of the others is a [`Rule`], which a request has to ask for and then must show. All of them are
//! listed in `docs/spring.md`.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::pair::Pair;
use super::scenario::Request;
use crate::support::net::Reply;

pub(super) enum Rule {
    /// Spring answers 500, or 404 on label `main`. Confluo answers 500 and names the file.
    BrokenFile(String),
    /// Spring drops the key, so a weaker value takes over. Confluo answers 500 and names the file.
    Undecryptable(String),
    /// Spring answers from the default repository when the matching one fails. Confluo answers 5xx.
    FallThrough,
    /// Spring reads UTF-8 properties as Latin-1. Confluo's answer is Spring's with that undone.
    Utf8Properties,
    /// Spring reads any bytes as Latin-1. Confluo answers 500 and names the file and the setting.
    OtherCharset(String),
    /// Spring's JSON view loses this key. Confluo's is Spring's with the key added.
    Keeps(String),
    /// One refuses and the other answers, or they refuse differently: Spring's status, and Confluo's.
    Statuses(u16, u16),
}

impl FromStr for Rule {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.split_once(' ').unwrap_or((text, "")) {
            ("broken-file", file) => Self::BrokenFile(file.to_owned()),
            ("undecryptable", file) => Self::Undecryptable(file.to_owned()),
            ("fall-through", "") => Self::FallThrough,
            ("utf-8-properties", "") => Self::Utf8Properties,
            ("other-charset", file) => Self::OtherCharset(file.to_owned()),
            ("keeps", key) => Self::Keeps(key.to_owned()),
            ("statuses", both) => {
                let (spring, ours) = both.split_once(' ').context("expected two statuses")?;
                Self::Statuses(spring.parse()?, ours.parse()?)
            }
            _ => bail!("unknown rule `{text}`"),
        })
    }
}

pub(super) fn compare(pair: &Pair, request: &Request, spring: &Reply, ours: &Reply) -> Result<()> {
    let refuses = |cause: &str| ours.status == 500 && ours.text().contains(cause);
    let shown = match &request.rule {
        None => return identical(pair, request, spring, ours),
        Some(Rule::BrokenFile(file)) => matches!(spring.status, 404 | 500) && refuses(file),
        Some(Rule::Undecryptable(file)) => spring.text().contains("\"invalid.") && refuses(file),
        Some(Rule::FallThrough) => spring.status == 200 && ours.status >= 500,
        Some(Rule::OtherCharset(file)) => spring.status == 200 && refuses(file) && refuses("confluo.charset"),
        Some(Rule::Statuses(theirs, wanted)) => (spring.status, ours.status) == (*theirs, *wanted),
        Some(Rule::Keeps(key)) => {
            let mut view = ours.json()?;
            view.as_object_mut().and_then(|map| map.shift_remove(key)).is_some() && view == spring.json()?
        }
        Some(Rule::Utf8Properties) => {
            let repaired = spring.text().chars().map(u8::try_from).collect::<Result<Vec<_>, _>>()?;
            return same_json(&serde_json::from_slice(&repaired)?, &ours.json()?);
        }
    };
    ensure!(shown, "not the deliberate difference\n{}", both(&summary(spring), &summary(ours)));
    Ok(())
}

fn identical(pair: &Pair, request: &Request, spring: &Reply, ours: &Reply) -> Result<()> {
    ensure!(spring.status == ours.status, "status\n{}", both(&summary(spring), &summary(ours)));
    if spring.status != 200 {
        return Ok(());
    }
    let (theirs, our_type) = (media_type(spring)?, media_type(ours)?);
    ensure!(theirs == our_type, "media type\n{}", both(theirs, our_type));
    match Form::of(&request.path, spring) {
        Form::Environment => same_json(&renamed(spring, stable_name)?, &renamed(ours, without_label)?)
            .and_then(|()| unique_names(&ours.json()?)),
        _ if spring.body == ours.body => Ok(()),
        Form::Json => same_json(&spring.json()?, &ours.json()?),
        Form::Yaml => same_json(&pair.read_back("yaml", spring.text())?, &pair.read_back("yaml", ours.text())?),
        Form::Properties => same_text(&spring.text(), &unescaped(&pair.read_back("properties", ours.text())?)?),
        Form::File => bail!("content\n{}", both(&summary(spring), &summary(ours))),
    }
}

enum Form {
    Environment,
    Json,
    Yaml,
    Properties,
    File,
}

impl Form {
    fn of(path: &str, spring: &Reply) -> Self {
        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let is_file = route.trim_start_matches("/config").matches('/').count() > 2 || query.contains("useDefaultLabel");
        match route.rsplit('.').next() {
            _ if spring.text().contains("\"propertySources\":") => Self::Environment,
            _ if is_file => Self::File,
            Some("yml" | "yaml") => Self::Yaml,
            Some("properties") => Self::Properties,
            _ if spring.body.starts_with(b"{") => Self::Json,
            _ => Self::File,
        }
    }
}

/// Spring names a document of a multi-document file after its place on the server's disk. Confluo names it like any
/// other file, with the number from the second document on.
fn stable_name(name: &str) -> String {
    let parts = name.split_once("Config resource 'file [").and_then(|(uri, rest)| {
        let path = rest.split_once("' via location '")?.0.trim_end_matches(']');
        Some((if uri.is_empty() { "file:" } else { "file://" }, path, &rest[rest.rfind(" (document #")?..]))
    });
    parts.map_or(name.to_owned(), |(scheme, path, number)| {
        format!("{scheme}{path}{}", number.replace(" (document #0)", ""))
    })
}

/// Spring repeats a name for each label of a list, and its client then keeps only one. Confluo numbers the repeats.
fn without_label(name: &str) -> String {
    match name.split_once(" (label #").and_then(|(before, rest)| Some((before, rest.split_once(')')?.1))) {
        Some((before, after)) => format!("{before}{after}"),
        None => name.to_owned(),
    }
}

/// Spring writes properties with no escapes. What Java reads from Confluo's view, written that way, must be Spring's.
fn unescaped(properties: &Value) -> Result<String> {
    let entries = properties.as_object().context("not a map")?.iter();
    Ok(entries
        .map(|(key, value)| format!("{key}: {}", value.as_str().unwrap_or_default()))
        .collect::<Vec<_>>()
        .join("\n"))
}

fn renamed(reply: &Reply, rename: fn(&str) -> String) -> Result<Value> {
    let mut environment = reply.json()?;
    for source in environment["propertySources"].as_array_mut().context("no sources")? {
        source["name"] = rename(source["name"].as_str().context("a source has no name")?).into();
    }
    Ok(environment)
}

fn unique_names(environment: &Value) -> Result<()> {
    let mut seen = HashSet::new();
    for source in environment["propertySources"].as_array().into_iter().flatten() {
        ensure!(seen.insert(source["name"].as_str()), "two sources are named {}", source["name"]);
    }
    Ok(())
}

fn media_type(reply: &Reply) -> Result<&str> {
    let header = reply.headers.get(CONTENT_TYPE).context("no Content-Type")?.to_str()?;
    Ok(header.split_once(';').map_or(header, |(essence, _)| essence))
}

/// Compared as text, because maps that differ in order are equal as values.
fn same_json(spring: &Value, ours: &Value) -> Result<()> {
    same_text(&spring.to_string(), &ours.to_string())
}

fn same_text(spring: &str, ours: &str) -> Result<()> {
    let shared = spring.chars().zip(ours.chars()).take_while(|(theirs, ours)| theirs == ours).count();
    let excerpt = |text: &str| text.chars().skip(shared.saturating_sub(100)).take(220).collect::<String>();
    ensure!(spring == ours, "content, near character {shared}\n{}", both(&excerpt(spring), &excerpt(ours)));
    Ok(())
}

fn summary(reply: &Reply) -> String {
    format!("{} {:.220}", reply.status, reply.text())
}

fn both(spring: &str, ours: &str) -> String {
    format!("  Spring:  {}\n  Confluo: {}", spring.replace('\n', "\\n"), ours.replace('\n', "\\n"))
}
