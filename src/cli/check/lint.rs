//! What the gate lets through and a person may not have meant. It also reads the files that no application does.

use std::collections::HashSet;

use confluo_cipher::MARKER;
use confluo_core::rules::{POLICY_FILE, Policies, SCHEMA_SUFFIX, Schema};
use confluo_env::{Charset, Document, Format, Property};
use confluo_sources::RULES;

use super::finding::Finding;
use super::tree::Tree;
use crate::cli::error::CliError;

const SECRET_WORDS: [&str; 7] = ["password", "passwd", "secret", "token", "apikey", "privatekey", "secretkey"];

/// Which documents count for someone, and which of their keys win for someone.
struct Reach<'a> {
    documents: HashSet<&'a (String, usize)>,
    winners: HashSet<(&'a (String, usize), &'a str)>,
    /// What a broken file would let through cannot be known.
    is_known: bool,
}

pub(super) fn run(tree: &Tree, charset: Charset) -> Result<Vec<Finding>, CliError> {
    let values = tree.views.values().flat_map(|view| &view.values);
    let reach = Reach {
        documents: tree.views.values().flat_map(|view| &view.documents).collect(),
        winners: values.map(|(key, value)| (&value.document, key.as_str())).collect(),
        is_known: tree.views.values().all(|view| view.problems.is_empty()),
    };
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || entry.file_name() == RULES || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut findings = Vec::new();
    for entry in walkdir::WalkDir::new(&tree.root).into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(CliError::new)?;
        let path = entry.path().strip_prefix(&tree.root).map_err(CliError::new)?;
        let (file, is_rule) = (path.to_string_lossy(), path.parent().is_some_and(|folder| folder.ends_with(RULES)));
        let read = || std::fs::read(entry.path()).map_err(CliError::file(entry.path()));
        let fault = match Format::from_path(&file) {
            _ if !entry.file_type().is_file() => None,
            _ if is_rule && entry.file_name() == POLICY_FILE => Policies::parse(&read()?).err(),
            _ if is_rule && file.ends_with(SCHEMA_SUFFIX) => Schema::parse(&read()?).err(),
            _ if is_rule => {
                let message = format!("the server reads only {POLICY_FILE} and NAME{SCHEMA_SUFFIX} here");
                findings.push(Finding::warning(&file, None, message));
                None
            }
            // Other XML is served as a plain file, and a broken file that is read has its error from the gate.
            Some(format) if let Ok(parsed) = confluo_env::parse(format, &read()?, charset) => {
                for (index, document) in parsed.documents().iter().enumerate() {
                    findings.extend(document.iter().filter_map(|(key, property)| of_value(&file, key, property)));
                    findings.extend(reach.unseen(&file, &(format!("{}{file}", tree.prefix()), index), document));
                }
                None
            }
            _ => None,
        };
        findings.extend(fault.map(|fault| Finding::of_problem(&fault.in_file(&file))));
    }
    Ok(findings)
}

fn of_value(file: &str, key: &str, Property { value, position, written }: &Property) -> Option<Finding> {
    let text = value.to_text();
    let message = match written.as_deref() {
        _ if is_sensitive(key, &text) && !text.starts_with(MARKER) && !text.contains("${") && !text.is_empty() => {
            format!("`{key}` looks like a secret in clear: use `confluo encrypt`")
        }
        Some(written) if value.as_str().is_none() && !written.eq_ignore_ascii_case(&text) => {
            format!("YAML reads `{written}` as `{text}`: quote it if `{key}` is text")
        }
        _ => return None,
    };
    Some(Finding::warning(file, *position, message))
}

/// Whether the key is named as secrets are, or the value is a URL with a password.
pub(super) fn is_sensitive(key: &str, value: &str) -> bool {
    let key = confluo_env::uniform(key.trim());
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    SECRET_WORDS.iter().any(|word| key.trim_end_matches('.').ends_with(word)) && !matches!(value, "true" | "false")
        || authority.is_some_and(|(user, _)| user.contains(':'))
        || value.to_ascii_lowercase().contains("password=")
}

impl Reach<'_> {
    fn unseen(&self, file: &str, id: &(String, usize), document: &Document) -> Vec<Finding> {
        let warn = |property: &Property, message| Finding::warning(file, property.position, message);
        if !self.is_known {
            Vec::new()
        } else if self.documents.contains(id) {
            let losers = document
                .iter()
                .filter(|(key, _)| !self.winners.contains(&(id, key)) && !key.starts_with("spring.config."));
            losers
                .map(|(key, it)| warn(it, format!("nothing can see this `{key}`: another value always wins")))
                .collect()
        } else if document.iter().any(|(key, _)| key.starts_with("spring.config.activate.")) {
            // It may be for a combination of profiles, or for a platform.
            Vec::new()
        } else {
            let message = "no application reads this file: is its folder a --search-path?";
            document.iter().take(1).map(|_| Finding::warning(file, None, message.to_owned())).collect()
        }
    }
}
