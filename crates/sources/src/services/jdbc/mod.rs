//! Rows of a table in PostgreSQL, MySQL, MariaDB or SQLite.

mod database;
mod url;

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use serde::Deserialize;

use self::database::{Database, Statement};
pub use self::url::DataSource;
use crate::keyed::{Address, DEFAULT_PROFILE, Fault, Found, Nature, Order, Outcome, Place, Query, Service, Wanted};
use crate::{Coordinates, KeyedBackend, Pass, SettingsError, Surroundings};

/// SQLite takes no more than 500 parts in a union.
const MAX_UNION: usize = 256;

/// The settings under `spring.cloud.config.server.jdbc`.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct JdbcSettings {
    sql: Option<String>,
    sql_without_profile: Option<String>,
    default_label: String,
}

impl Default for JdbcSettings {
    fn default() -> Self {
        Self { sql: None, sql_without_profile: None, default_label: "master".to_owned() }
    }
}

struct Jdbc {
    nature: Nature,
    database: Database,
    /// The operator's queries with and without a profile, unless both are the usual ones.
    custom: Option<(String, Option<String>)>,
}

impl JdbcSettings {
    /// Errors about the data source have keys that start with `spring.`.
    pub fn open(&self, source: &DataSource, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        let (database, name) = source.database()?;
        let checked = |key, sql: &String, count| match database::placeholders(sql).count() {
            found if found == count => Ok(sql.trim().trim_end_matches(';').to_owned()),
            found => Err(SettingsError::new(key, format!("it has {found} `?`, and needs {count}"))),
        };
        let sql = self.sql.as_ref().map(|sql| checked("sql", sql, 3)).transpose()?;
        let without =
            self.sql_without_profile.as_ref().map(|sql| checked("sql-without-profile", sql, 2)).transpose()?;
        // As upstream, only a query that differs from the usual one counts as customised.
        let sql = sql.filter(|sql| *sql != usual('"', "", true));
        let custom = (sql.is_some() || without.is_some())
            .then(|| (sql.unwrap_or_else(|| usual(database.quote(), "", true)), without));
        let nature =
            Nature { name, default_label: Some(self.default_label.clone()), is_secret: false, takes_passes: false };
        Ok(KeyedBackend::new(Jdbc { nature, database, custom }, surroundings))
    }
}

fn usual(quote: char, more_columns: &str, has_profile: bool) -> String {
    let profile = if has_profile { "PROFILE=?" } else { "PROFILE is null" };
    format!(
        "SELECT {quote}KEY{quote}, {quote}VALUE{quote}{more_columns} from PROPERTIES where APPLICATION=? and {profile} and LABEL=?"
    )
}

fn parameters(address: &Address) -> impl Iterator<Item = String> {
    [Some(&address.key), address.profile.as_ref(), address.label.as_ref()].into_iter().flatten().cloned()
}

impl Jdbc {
    /// The usual queries become one statement. The operator's run one by one, since their order of rows can matter.
    fn statements(&self, queries: &[Query]) -> Vec<Statement> {
        let numbered: Vec<_> = queries.iter().map(|query| &query.address).enumerate().collect();
        let Some((sql, without)) = &self.custom else {
            let part = |(number, address): &(usize, &Address)| {
                usual(self.database.quote(), &format!(", '{number}'"), address.profile.is_some())
            };
            let union = |parts: &[(usize, &Address)]| Statement {
                sql: parts.iter().map(part).collect::<Vec<_>>().join(" UNION ALL "),
                parameters: parts.iter().flat_map(|(_, address)| parameters(address)).collect(),
                number: None,
            };
            return numbered.chunks(MAX_UNION).map(union).collect();
        };
        let statement = |(number, address): (usize, &Address)| Statement {
            sql: without.as_ref().filter(|_| address.profile.is_none()).unwrap_or(sql).clone(),
            parameters: parameters(address).collect(),
            number: Some(number),
        };
        numbered.into_iter().map(statement).collect()
    }
}

pub(super) fn wanted(place: Place<'_>) -> Wanted {
    place.wanted(place.address(), place.joined("-"))
}

impl Service for Jdbc {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let order = match &self.custom {
            Some((_, None)) if at.profiles.starts_with(DEFAULT_PROFILE) => Order::standard(at).only_with_profiles(),
            Some((_, None)) => Order::standard(at).with_default_profile().only_with_profiles(),
            _ => Order::standard(at),
        };
        order.places().map(wanted).collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], _: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        Box::pin(async {
            let mut documents = vec![IndexMap::new(); queries.len()];
            for (number, key, value) in self.database.run(self.statements(queries)).await? {
                let key = key.ok_or_else(|| Fault::other("a row's key is NULL"))?;
                documents.get_mut(number).map(|document| document.insert(key, value));
            }
            Ok(documents.into_iter().map(|document| Found::documents([document])).collect())
        })
    }
}
