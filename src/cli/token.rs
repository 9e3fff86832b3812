//! `confluo token`

use std::process::ExitCode;

use confluo_admin::wire::{self, NewToken};
use confluo_core::access::Grant;
use reqwest::Method;
use serde_json::json;

use super::client::Connection;
use super::error::CliError;
use super::output;

/// Manage API tokens, which scripts give as CONFLUO_TOKEN or as a Bearer token
#[derive(clap::Args)]
#[command(after_help = "Examples:
  confluo token create deploy --grant 'read,write namespace=dev' --days 90
  confluo token list --of pay
  confluo token revoke deploy")]
pub(super) struct Token {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tokens
    List(Whose),
    /// Make a token and print it; takes a password, since a token cannot make another
    Create {
        name: String,
        /// Limit it to this grant; may be repeated [default: all of your rights]
        #[arg(long = "grant", value_name = "GRANT")]
        grants: Vec<Grant>,
        /// How long it lasts
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=366))]
        days: u64,
    },
    /// End a token now
    Revoke {
        name: String,
        #[command(flatten)]
        whose: Whose,
    },
}

#[derive(clap::Args)]
struct Whose {
    /// Another user's, for administrators
    #[arg(long, value_name = "USER")]
    of: Option<String>,
}

impl Token {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let (client, json) = (self.connection.client()?, self.connection.json);
        match self.action {
            Action::List(Whose { of }) => {
                let tokens: Vec<wire::Token> = client.list(&["tokens"], &[("user", of)], usize::MAX)?;
                if json {
                    output::json(&tokens)
                } else {
                    output::table(["NAME", "EXPIRES", "GRANTS"], tokens.into_iter().map(row))
                }
            }
            Action::Create { name, grants, days } => {
                let new = NewToken { name, seconds: days * 86_400, grants: grants.into_iter().collect() };
                let made: wire::Token = client.send(Method::POST, &["tokens"], &new)?;
                output::outcome(json, &made, made.token.as_deref().unwrap_or_default())
            }
            Action::Revoke { name, whose } => {
                client.run(client.request(Method::DELETE, &["tokens", &name]).query(&[("user", whose.of)]))?;
                output::outcome(json, &json!({ "revoked": name }), &format!("Revoked {name}"))
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn row(token: wire::Token) -> [String; 3] {
    let grants = token.grants.iter().map(Grant::to_string).reduce(|all, grant| format!("{all}; {grant}"));
    [token.name, output::time(token.expires_ms), grants.unwrap_or_else(|| "all of its owner's".into())]
}
