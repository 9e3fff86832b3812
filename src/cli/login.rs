//! `confluo login` and `confluo logout`.

use std::env;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use confluo_admin::CSRF_HEADER;
use confluo_admin::wire::{NewToken, Session, SignIn, Token};
use confluo_core::access::Grant;
use reqwest::{Method, header};
use serde_json::json;

use super::client::{Client, Connection, Proof};
use super::error::{Cause, CliError};
use super::output;
use super::saved::{self, Saved};

/// Sign in, and keep a token that later commands use
#[derive(clap::Args)]
#[command(after_help = "The password is asked for, or read from CONFLUO_PASSWORD or standard input.
With OpenID Connect, make a token in the console and give it with --with-token.

Examples:
  confluo login --server https://confluo.example.com:8800 --user ops
  confluo login --with-token < token.txt")]
pub(super) struct Login {
    /// Take an API token in place of a password
    #[arg(long)]
    with_token: bool,
    /// How long the new token lasts
    #[arg(long, default_value_t = 30, conflicts_with = "with_token", value_parser = clap::value_parser!(u64).range(1..=366))]
    days: u64,
    /// Limit the new token to this grant; may be repeated
    #[arg(long = "grant", value_name = "GRANT", conflicts_with = "with_token")]
    grants: Vec<Grant>,
    #[command(flatten)]
    connection: Connection,
}

impl Login {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let mut saved = Saved::read()?;
        let client = self.connection.client_with(&saved, Proof::None, "Check the user and the password.")?;
        let login = if self.with_token {
            let token = secret("Token")?;
            let client = self.connection.client_with(
                &saved,
                Proof::Token(token.clone().into()),
                "Make a new token in the console.",
            )?;
            saved::Login { user: client.get::<Session>(&["session"], &())?.user, token, made: None }
        } else {
            self.by_password(&client)?
        };
        let (server, user) = (client.server().to_string(), login.user.clone());
        if let Some(former) = saved.servers.insert(server.clone(), login) {
            // It would expire by itself.
            _ = revoke(&self.connection, &saved, former);
        }
        saved.current = Some(server.clone());
        let line = format!("Signed in to {server} as {user}. The token is in {}.", saved.write()?.display());
        output::outcome(self.connection.json, &json!({ "server": server, "user": user }), &line)?;
        Ok(ExitCode::SUCCESS)
    }

    /// By way of a session, which is also how a directory's password is checked.
    fn by_password(&self, client: &Client) -> Result<saved::Login, CliError> {
        let name = self.connection.user().to_owned();
        let password =
            env::var("CONFLUO_PASSWORD").or_else(|_| secret(&format!("Password of {name} at {}", client.server())))?;
        let response = client.run(client.request(Method::POST, &["sign-in"]).json(&SignIn { name, password }))?;
        let cookie = response.headers().get(header::SET_COOKIE).and_then(|line| line.to_str().ok()?.split(';').next());
        let cookie = cookie.unwrap_or_default().to_owned();
        let session: Session = client.parse(response)?;
        if !session.authentication {
            return Err(CliError::new("this server has authentication off").hint("Commands work without a login."));
        }
        let request = |method, path| {
            client
                .request(method, &[path])
                .header(header::COOKIE, &cookie)
                .header(CSRF_HEADER, session.csrf.as_deref().unwrap_or_default())
        };
        let name = format!("login-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f"));
        let new = NewToken { name, seconds: self.days * 86_400, grants: self.grants.iter().cloned().collect() };
        let made = client.read::<Token>(request(Method::POST, "tokens").json(&new));
        client.run(request(Method::DELETE, "session"))?;
        let Token { name, token, .. } = made?;
        Ok(saved::Login { user: session.user, token: token.unwrap_or_default(), made: Some(name) })
    }
}

/// Forget the token of `login`, and revoke it if `login` made it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  confluo logout")]
pub(super) struct Logout {
    #[command(flatten)]
    connection: Connection,
}

impl Logout {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let mut saved = Saved::read()?;
        let server = self.connection.server(&saved)?.to_string();
        let login = saved.servers.remove(&server);
        let login = login
            .ok_or_else(|| CliError::because(Cause::NotFound, format_args!("you are not signed in to {server}")))?;
        let revoked = revoke(&self.connection, &saved, login);
        saved.current.take_if(|current| *current == server);
        saved.write()?;
        revoked
            .map_err(|error| error.hint("The token is forgotten here, but still holds: revoke it in the console."))?;
        output::outcome(self.connection.json, &json!({ "server": server }), &format!("Signed out of {server}."))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn revoke(connection: &Connection, saved: &Saved, login: saved::Login) -> Result<(), CliError> {
    let Some(name) = login.made else { return Ok(()) };
    let client = connection.client_with(saved, Proof::Token(login.token.into()), "")?;
    match client.run(client.request(Method::DELETE, &["tokens", &name])) {
        // It has ended already.
        Err(error) if error.cause == Cause::Denied => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// Asks without echo on a terminal, and reads a line otherwise.
fn secret(what: &str) -> Result<String, CliError> {
    let read = match io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("{what}: ")),
        false => io::stdin().lines().next().transpose().map(Option::unwrap_or_default),
    };
    let text = read.map_err(|error| CliError::new(format_args!("cannot read the input: {error}")))?;
    if text.is_empty() {
        Err(CliError::new("nothing was entered").hint("See `confluo login --help`."))
    } else {
        Ok(text)
    }
}
