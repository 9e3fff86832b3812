//! `confluo compare`: what clients would get from the old server and from the new one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use confluo_core::views::Inventory;
use confluo_spring::INVENTORY;
use indicatif::ProgressBar;
use reqwest::blocking::Client;
use reqwest::header::ACCEPT;
use reqwest::{StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{Cause, CliError};
use super::{client, output};

/// Few, because the old server is still serving the fleet.
const PARALLEL: usize = 4;

/// Compare the values that two servers give; exits with 1 if any differ
#[derive(clap::Args)]
#[command(after_help = "A user and password go in the URL.

Examples:
  confluo compare http://old:8888 http://user:password@new:8888
  confluo compare http://old:8888 http://new:8888 catalog/prod orders/prod,eu/main")]
pub(super) struct Compare {
    /// The old server, as clients are given it
    old: String,
    /// The new server
    new: String,
    /// What to ask for [default: every application and profile that Confluo's files suggest]
    #[arg(value_name = "APP/PROFILES[/LABEL]")]
    requests: Vec<String>,
    /// Print the values that differ, secrets included
    #[arg(long)]
    show_values: bool,
    /// Trust the certificate authorities in this PEM file instead of the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Difference {
    request: String,
    /// A key, or `None` if the answers differ as a whole.
    key: Option<String>,
    old: String,
    new: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Environment {
    property_sources: Vec<PropertySource>,
}

#[derive(Deserialize)]
struct PropertySource {
    source: BTreeMap<String, Value>,
}

impl Environment {
    fn effective(self) -> BTreeMap<String, Value> {
        self.property_sources.into_iter().rev().flat_map(|source| source.source).collect()
    }
}

struct Server {
    client: Client,
    url: Url,
}

impl Compare {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let server = |url| Server::new(url, self.ca_file.as_deref());
        let (old, new) = (server(&self.old)?, server(&self.new)?);
        let requests = if self.requests.is_empty() { inventory(&old, &new)? } else { self.requests.clone() };
        let progress = ProgressBar::new(requests.len() as u64);
        let queue = Mutex::new(requests.iter());
        let next = || queue.lock().ok()?.next().inspect(|_| progress.inc(1));
        let work = || std::iter::from_fn(next).map(|request| self.compare(&old, &new, request)).collect();
        let shares: Vec<Result<Vec<_>, CliError>> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..PARALLEL).map(|_| scope.spawn(work)).collect();
            workers.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        progress.finish_and_clear();
        let mut differences = Vec::new();
        for share in shares {
            differences.extend(share?.into_iter().flatten());
        }
        differences.sort_by(|a, b| a.request.cmp(&b.request));
        self.show(requests.len(), &differences)?;
        Ok(if differences.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn compare(&self, old: &Server, new: &Server, request: &str) -> Result<Vec<Difference>, CliError> {
        let difference = |key, old, new| Difference { request: request.to_owned(), key, old, new };
        let (old, new) = match (old.get::<Environment>(request)?, new.get::<Environment>(request)?) {
            (Ok(old), Ok(new)) => (old.effective(), new.effective()),
            (Err(StatusCode::NOT_FOUND), Err(StatusCode::NOT_FOUND)) => return Ok(Vec::new()),
            // Two failures compare nothing, so they are not a match.
            (old, new) => {
                let [old, new] = [old, new].map(|answer| answer.err().unwrap_or(StatusCode::OK).to_string());
                return Ok(vec![difference(None, old, new)]);
            }
        };
        let show = |value: Option<&Value>, hidden: &str| match value {
            None => "(not set)".to_owned(),
            Some(value) if self.show_values => value.to_string(),
            Some(_) => hidden.to_owned(),
        };
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
        let describe = |key: &String| {
            let changed = if old.contains_key(key) { "(another value)" } else { "(a value)" };
            difference(Some(key.clone()), show(old.get(key), "(a value)"), show(new.get(key), changed))
        };
        Ok(keys.into_iter().map(describe).collect())
    }

    fn show(&self, compared: usize, differences: &[Difference]) -> Result<(), CliError> {
        if self.json {
            return output::json(&serde_json::json!({ "compared": compared, "differences": differences }));
        }
        if !differences.is_empty() {
            let rows = differences.iter().map(|Difference { request, key, old, new }| {
                [request.clone(), key.clone().unwrap_or_default(), old.clone(), new.clone()]
            });
            output::table(["REQUEST", "KEY", "OLD", "NEW"], rows)?;
        }
        let differing: BTreeSet<_> = differences.iter().map(|difference| &difference.request).collect();
        output::text(&format!("{} of {compared} answers are the same.\n", compared.saturating_sub(differing.len())))
    }
}

/// Either server may be the Confluo. Spring takes the path for an application's, and its answer does not parse.
fn inventory(old: &Server, new: &Server) -> Result<Vec<String>, CliError> {
    let from_new = new.get::<Inventory>(INVENTORY);
    let found = match from_new {
        Ok(Ok(inventory)) => inventory,
        _ => match old.get::<Inventory>(INVENTORY) {
            Ok(Ok(inventory)) => inventory,
            _ => from_new?.unwrap_or_default(),
        },
    };
    let requests = found.iter().flat_map(|(name, profiles)| profiles.iter().map(move |it| format!("{name}/{it}")));
    let requests: Vec<_> = requests.collect();
    if requests.is_empty() {
        return Err(CliError::new("neither server lists its applications; name them, as in `catalog/prod`"));
    }
    Ok(requests)
}

impl Server {
    fn new(text: &str, ca_file: Option<&Path>) -> Result<Self, CliError> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| CliError::new("a server is given as http://HOST:PORT or https://HOST:PORT"))?;
        Ok(Self { client: client::http_client(&url, ca_file)?, url })
    }

    /// The inner error is the status of an answer other than 200.
    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Result<T, StatusCode>, CliError> {
        let mut name = self.url.clone();
        _ = (name.set_username(""), name.set_password(None));
        let request = self.client.get(client::join(&self.url, path.trim_start_matches('/').split('/')));
        let response = request.header(ACCEPT, "application/json").send();
        let response = response.map_err(|error| client::unreachable(&name, &error.without_url()))?;
        match response.status() {
            StatusCode::OK => response.json().map(Ok).map_err(|_| {
                CliError::because(
                    Cause::Unavailable,
                    format!("{name} does not answer {path} as a configuration server"),
                )
            }),
            StatusCode::UNAUTHORIZED => {
                Err(CliError::because(Cause::Denied, format!("{name} wants a user and password: put them in its URL")))
            }
            status => Ok(Err(status)),
        }
    }
}
