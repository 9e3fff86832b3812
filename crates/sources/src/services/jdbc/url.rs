//! From `spring.datasource.*` to a database.

use std::collections::HashMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::PgConnectOptions;

use super::database::Database;
use crate::SettingsError;

/// The settings under `spring.datasource`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct DataSource {
    url: SecretString,
    username: Option<String>,
    password: Option<SecretString>,
}

/// The parts of a URL. The drivers' options that only tune them are left aside.
struct Parts {
    host: String,
    port: Option<u16>,
    database: String,
    /// By their names in lower case.
    options: HashMap<String, String>,
}

fn refuse(cause: impl ToString) -> SettingsError {
    SettingsError::new("spring.datasource.url", cause)
}

impl DataSource {
    /// The file of an SQLite database.
    pub fn file(&self) -> Option<PathBuf> {
        let path = self.url.expose_secret().strip_prefix("jdbc:sqlite:")?.split('?').next()?;
        Some(path.strip_prefix("file:").unwrap_or(path).into())
    }

    /// The database, and its name without credentials.
    pub(super) fn database(&self) -> Result<(Database, String), SettingsError> {
        let url = self.url.expose_secret();
        let kind = url.strip_prefix("jdbc:").and_then(|rest| rest.split(':').next());
        let kind = kind.ok_or_else(|| refuse("expected a URL such as jdbc:postgresql://host/database"))?;
        if let Some(file) = self.file() {
            let name = format!("jdbc:sqlite:{}", file.display());
            return Ok((Database::Sqlite(file), name));
        }
        let open = match kind {
            "postgresql" => Self::postgres,
            "mysql" | "mariadb" => Self::mysql,
            "h2" => return Err(refuse("H2 runs only inside Java; move the table to SQLite, PostgreSQL or MySQL")),
            other => {
                return Err(refuse(format!("`{other}` is not supported; PostgreSQL, MySQL, MariaDB and SQLite are")));
            }
        };
        let parsed = Url::parse(&url["jdbc:".len()..]).ok();
        let parsed = parsed.filter(|url| url.host_str().is_some_and(|host| !host.contains(',')));
        let parsed =
            parsed.ok_or_else(|| refuse(format!("expected jdbc:{kind}://host[:port]/database, with one host")))?;
        let parts = Parts {
            host: parsed.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
            port: parsed.port(),
            database: percent_decode_str(parsed.path().trim_start_matches('/')).decode_utf8_lossy().into_owned(),
            options: parsed.query_pairs().map(|(name, value)| (name.to_lowercase(), value.into_owned())).collect(),
        };
        let port = parts.port.map(|port| format!(":{port}")).unwrap_or_default();
        Ok((open(self, &parts)?, format!("jdbc:{kind}://{}{port}/{}", parts.host, parts.database)))
    }

    fn login<'a>(&'a self, parts: &'a Parts) -> (Option<&'a str>, Option<&'a str>) {
        let password = self.password.as_ref().map(ExposeSecret::expose_secret);
        (parts.option("user").or(self.username.as_deref()), parts.option("password").or(password))
    }

    fn postgres(&self, parts: &Parts) -> Result<Database, SettingsError> {
        let mut options =
            PgConnectOptions::new_without_pgpass().application_name("confluo").disable_statement_logging();
        options = options.host(&parts.host).port(parts.port.unwrap_or(5432)).database(&parts.database);
        let (user, password) = self.login(parts);
        options = user.into_iter().fold(options, PgConnectOptions::username);
        options = password.into_iter().fold(options, PgConnectOptions::password);
        let implied = parts.option("ssl").filter(|flag| *flag != "false").map(|_| "verify-full");
        if let Some(mode) = parts.option("sslmode").or(implied) {
            options = options.ssl_mode(mode.parse().map_err(refuse)?);
        }
        options = parts.option("sslrootcert").into_iter().fold(options, PgConnectOptions::ssl_root_cert);
        options = parts.option("sslcert").into_iter().fold(options, PgConnectOptions::ssl_client_cert);
        options = parts.option("sslkey").into_iter().fold(options, PgConnectOptions::ssl_client_key);
        options =
            parts.option("currentschema").into_iter().fold(options, |it, path| it.options([("search_path", path)]));
        Ok(Database::Postgres(Box::new(options), Default::default()))
    }

    fn mysql(&self, parts: &Parts) -> Result<Database, SettingsError> {
        let mut options = MySqlConnectOptions::new().disable_statement_logging().pipes_as_concat(false);
        options = options.host(&parts.host).port(parts.port.unwrap_or(3306)).database(&parts.database);
        let (user, password) = self.login(parts);
        options = user.into_iter().fold(options, MySqlConnectOptions::username);
        options = password.into_iter().fold(options, MySqlConnectOptions::password);
        let is = |name, value: &str| parts.option(name).is_some_and(|flag| flag.eq_ignore_ascii_case(value));
        let mode = match parts.option("sslmode").map(|mode| mode.to_lowercase().replace('-', "_")).as_deref() {
            Some("disabled" | "disable") => MySqlSslMode::Disabled,
            Some("preferred") => MySqlSslMode::Preferred,
            Some("required" | "trust") => MySqlSslMode::Required,
            Some("verify_ca") => MySqlSslMode::VerifyCa,
            Some("verify_identity" | "verify_full") => MySqlSslMode::VerifyIdentity,
            Some(other) => return Err(refuse(format!("`{other}` is no sslMode"))),
            None if is("usessl", "false") => MySqlSslMode::Disabled,
            None if is("verifyservercertificate", "true") => MySqlSslMode::VerifyCa,
            None if is("usessl", "true") || is("requiressl", "true") => MySqlSslMode::Required,
            None => MySqlSslMode::Preferred,
        };
        options = parts.option("serversslcert").into_iter().fold(options.ssl_mode(mode), MySqlConnectOptions::ssl_ca);
        Ok(Database::MySql(Box::new(options), Default::default()))
    }
}

impl Parts {
    fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }
}
