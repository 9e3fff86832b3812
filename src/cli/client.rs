//! Talking to a server's admin port. Everything here blocks, so it must not run on an async runtime.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use confluo_admin::MAX_PAGE;
use confluo_admin::wire::{Failure, Page};
use confluo_core::access::{ADMIN, PASSWORD_FILE};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Certificate, Method, StatusCode, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Cause, CliError};
use super::saved::Saved;
use crate::server::innermost;

const DEFAULT_SERVER: &str = "http://127.0.0.1:8800";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may stay silent.
const TIMEOUT: Duration = Duration::from_secs(120);

/// The options of every command that talks to a server.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The server's admin port [default: that of the last `login`, or http://127.0.0.1:8800]
    #[arg(long, global = true, env = "CONFLUO_SERVER", value_name = "URL")]
    server: Option<String>,
    /// Who to sign in as, with CONFLUO_PASSWORD; CONFLUO_TOKEN takes the place of both [default: admin]
    #[arg(long, global = true, env = "CONFLUO_USER", value_name = "NAME")]
    user: Option<String>,
    /// Where a local server keeps admin-password, which is used if no password is given
    #[arg(long, global = true, env = "CONFLUO_DATA_DIR", default_value = "./confluo-data", value_name = "DIR")]
    data_dir: PathBuf,
    /// Trust the certificate authorities in this PEM file instead of the system's
    #[arg(long, global = true, env = "CONFLUO_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

impl Connection {
    pub(super) fn user(&self) -> &str {
        self.user.as_deref().unwrap_or(ADMIN)
    }

    pub(super) fn server(&self, saved: &Saved) -> Result<Url, CliError> {
        parse_url(self.server.as_deref().or(saved.current.as_deref()).unwrap_or(DEFAULT_SERVER))
    }

    /// Signs in with the first of: a token or a password in the environment, a login, a local server's password file.
    pub(crate) fn client(&self) -> Result<Client, CliError> {
        let (saved, user, file) = (Saved::read()?, self.user(), self.data_dir.join(PASSWORD_FILE));
        let server = self.server(&saved)?;
        let login =
            saved.servers.get(server.as_str()).filter(|it| self.user.as_ref().is_none_or(|user| *user == it.user));
        let password = |text: &str| Proof::Password(user.to_owned(), text.into());
        let (proof, hint) = match (env::var("CONFLUO_TOKEN"), env::var("CONFLUO_PASSWORD"), login) {
            (Ok(token), ..) if !token.is_empty() => {
                (Proof::Token(token.trim().into()), "Check CONFLUO_TOKEN.".to_owned())
            }
            (_, Ok(text), _) => (password(&text), format!("Check CONFLUO_PASSWORD, and that the user is {user}.")),
            (.., Some(login)) => (Proof::Token(login.token.as_str().into()), "Run `confluo login` again.".to_owned()),
            _ if user == ADMIN && is_loopback(&server) => match (fs::read_to_string(&file), file.display()) {
                (Ok(text), file) => (
                    password(text.trim()),
                    format!("{file} is not this server's: give its --data-dir, or set CONFLUO_PASSWORD."),
                ),
                (Err(error), file) => (
                    Proof::None,
                    format!(
                        "Run `confluo login`, set CONFLUO_PASSWORD, or give the server's --data-dir ({file}: {error})."
                    ),
                ),
            },
            _ => (Proof::None, format!("Run `confluo login`, or set CONFLUO_PASSWORD to the password of {user}.")),
        };
        self.client_with(&saved, proof, &hint)
    }

    pub(super) fn client_with(&self, saved: &Saved, proof: Proof, sign_in_hint: &str) -> Result<Client, CliError> {
        Client::new(self.server(saved)?, self.ca_file.as_deref(), proof, sign_in_hint)
    }
}

/// What a client signs in with.
pub(super) enum Proof {
    None,
    Password(String, SecretString),
    Token(SecretString),
}

/// A client of `/api/v1/`. A path is a list of segments, which it encodes.
pub(crate) struct Client {
    http: reqwest::blocking::Client,
    server: Url,
    proof: Proof,
    sign_in_hint: String,
}

impl Client {
    pub(super) fn new(server: Url, ca_file: Option<&Path>, proof: Proof, sign_in_hint: &str) -> Result<Self, CliError> {
        Ok(Self { http: http_client(&server, ca_file)?, server, proof, sign_in_hint: sign_in_hint.to_owned() })
    }

    pub(super) fn server(&self) -> &Url {
        &self.server
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &[&str], query: &impl Serialize) -> Result<T, CliError> {
        self.read(self.request(Method::GET, path).query(query))
    }

    pub(crate) fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T, CliError> {
        self.read(self.request(method, path).json(body))
    }

    /// The first `most` items of a paged list.
    pub(crate) fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl Serialize,
        most: usize,
    ) -> Result<Vec<T>, CliError> {
        let (mut items, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next.filter(|_| items.len() < most) {
            let paging = [("offset", offset), ("limit", MAX_PAGE.min(most - items.len()) as u64)];
            let page: Page<T> = self.read(self.request(Method::GET, path).query(query).query(&paging))?;
            items.extend(page.items);
            next = page.next;
        }
        Ok(items)
    }

    pub(crate) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let request = self.http.request(method, join(&self.server, ["api", "v1"].iter().chain(path)));
        match &self.proof {
            Proof::Password(user, password) => request.basic_auth(user, Some(password.expose_secret())),
            Proof::Token(token) => request.bearer_auth(token.expose_secret()),
            Proof::None => request,
        }
    }

    /// Sends a request and reads its JSON answer.
    pub(crate) fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, CliError> {
        self.parse(self.run(request)?)
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, response: Response) -> Result<T, CliError> {
        response.json().map_err(|error| self.stranger(innermost(&error).to_string()))
    }

    /// Sends a request. Any answer but a success is an error.
    pub(crate) fn run(&self, request: RequestBuilder) -> Result<Response, CliError> {
        let response = request.send().map_err(|error| match unreachable(&self.server, &error) {
            failure if error.is_connect() => {
                failure.hint("Start it with `confluo serve`, or check --server and --ca-file.")
            }
            failure => failure.hint("A change may or may not have been made: check before trying again."),
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let Failure { message, .. } = response.json().map_err(|_| self.stranger(format!("status {status}")))?;
        Err(match status {
            StatusCode::UNAUTHORIZED => CliError::because(Cause::Denied, message).hint(&self.sign_in_hint),
            StatusCode::FORBIDDEN => CliError::because(Cause::Denied, message)
                .hint("An administrator can give a right with `confluo user grant`. `confluo login` changes the user."),
            _ if status.is_server_error() => CliError::because(Cause::Unavailable, message)
                .hint("`confluo status` and the server's log may say more."),
            _ => CliError::because(cause_of(status), message),
        })
    }

    fn stranger(&self, what: String) -> CliError {
        CliError::because(Cause::Unavailable, format_args!("{} does not answer as Confluo's API: {what}", self.server))
            .hint("--server takes the admin port, which is 8800 by default.")
    }
}

/// Reads the address of a server. The error does not repeat it, since it may hold a password.
pub(crate) fn parse_url(text: &str) -> Result<Url, CliError> {
    match Url::parse(text) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => {
            Err(CliError::new("give the user as an option and the password in the environment, not in the URL"))
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(CliError::new("a server's address is a URL such as http://127.0.0.1:8800")),
    }
}

/// A client that sends its credentials to `server` alone.
pub(crate) fn http_client(server: &Url, ca_file: Option<&Path>) -> Result<reqwest::blocking::Client, CliError> {
    let mut builder = reqwest::blocking::Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(TIMEOUT);
    if is_loopback(server) {
        builder = builder.no_proxy();
    }
    if let Some(path) = ca_file {
        let authorities =
            Certificate::from_pem_bundle(&fs::read(path).map_err(CliError::file(path))?).unwrap_or_default();
        if authorities.is_empty() {
            return Err(CliError::new(format_args!("{} holds no PEM certificate", path.display())));
        }
        builder = builder.tls_certs_only(authorities);
    } else if server.scheme() == "http" {
        // The system's authorities take time to load, and a small container has none.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| CliError::new(format_args!("cannot set up TLS: {}", innermost(&error))))
}

pub(crate) fn join(base: &Url, segments: impl IntoIterator<Item: AsRef<str>>) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
    url
}

pub(crate) fn unreachable(server: &Url, error: &reqwest::Error) -> CliError {
    CliError::because(Cause::Unavailable, format_args!("no answer from {server}: {}", innermost(error)))
}

pub(crate) fn cause_of(status: StatusCode) -> Cause {
    match status.as_u16() {
        401 | 403 | 429 => Cause::Denied,
        404 => Cause::NotFound,
        409 => Cause::Conflict,
        400..500 => Cause::BadInput,
        _ => Cause::Unavailable,
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
