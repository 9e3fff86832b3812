//! Runs the statements of one round so that they see one state of the database.

use std::path::{Path, PathBuf};

use rusqlite::OpenFlags;
use rusqlite::types::ValueRef;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlRow};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, PgConnection, Row as _, TypeInfo, ValueRef as _};

use crate::keyed::Fault;
use crate::services::idle::Idle;

pub(super) enum Database {
    Postgres(Box<PgConnectOptions>, Idle<PgConnection>),
    MySql(Box<MySqlConnectOptions>, Idle<MySqlConnection>),
    Sqlite(PathBuf),
}

/// Its text is the operator's or ours. A request's text is only ever a parameter.
pub(super) struct Statement {
    pub(super) sql: String,
    pub(super) parameters: Vec<String>,
    /// The query that its rows answer, unless their third column says.
    pub(super) number: Option<usize>,
}

/// The number of a query, a key and a value.
type Row = (usize, Option<String>, Option<String>);

impl Statement {
    fn row(&self, column: impl Fn(usize) -> Result<Option<String>, Fault>) -> Result<Row, Fault> {
        let number = match self.number {
            Some(number) => number,
            None => column(2)?.and_then(|text| text.parse().ok()).unwrap_or(usize::MAX),
        };
        Ok((number, column(0)?, column(1)?))
    }

    /// With numbered parameters, and columns of any type as text.
    fn for_postgres(&self) -> String {
        let mut sql = self.sql.clone();
        for (index, at) in placeholders(&self.sql).collect::<Vec<_>>().into_iter().enumerate().rev() {
            sql.replace_range(at..=at, &format!("${}", index + 1));
        }
        let (third, name) = if self.number.is_none() { (", c::text", ", c") } else { ("", "") };
        format!("SELECT a::text, b::text{third} FROM ({sql}\n) AS found (a, b{name})")
    }
}

/// The places of the question marks that stand outside quotes.
pub(super) fn placeholders(sql: &str) -> impl Iterator<Item = usize> {
    let mut quote = None;
    sql.char_indices().filter_map(move |(at, c)| {
        match (quote, c) {
            (None, '?') => return Some(at),
            (None, '\'' | '"' | '`') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        None
    })
}

/// sqlx's connections and queries have no common type that would keep this short.
macro_rules! run_on {
    ($options:expr, $idle:expr, $statements:expr, $begin:expr, $text:expr, $column:expr) => {
        $idle.with(async { $options.connect().await.map_err(fault) }, |mut connection| async move {
            let is_several = $statements.len() > 1;
            if is_several {
                Executor::execute(&mut connection, $begin).await.map_err(fault)?;
            }
            let mut rows = Vec::new();
            for statement in $statements {
                let query = sqlx::query(AssertSqlSafe($text(statement)));
                let query = statement.parameters.iter().fold(query, |query, text| query.bind(text));
                for row in query.fetch_all(&mut connection).await.map_err(fault)? {
                    rows.push(statement.row(|index| $column(&row, index))?);
                }
            }
            if is_several {
                Executor::execute(&mut connection, "COMMIT").await.map_err(fault)?;
            }
            Ok((connection, rows))
        })
    };
}

impl Database {
    /// What surrounds a column's name.
    pub(super) fn quote(&self) -> char {
        if matches!(self, Self::MySql(..)) { '`' } else { '"' }
    }

    pub(super) async fn run(&self, statements: Vec<Statement>) -> Result<Vec<Row>, Fault> {
        let all = &statements;
        match self {
            Self::Postgres(options, idle) => {
                let column =
                    |row: &sqlx::postgres::PgRow, index| row.try_get::<Option<String>, usize>(index).map_err(fault);
                let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ";
                run_on!(options, idle, all, begin, Statement::for_postgres, column).await
            }
            Self::MySql(options, idle) => {
                let text = |statement: &Statement| statement.sql.clone();
                run_on!(options, idle, all, "START TRANSACTION WITH CONSISTENT SNAPSHOT", text, mysql_column).await
            }
            Self::Sqlite(file) => {
                let file = file.clone();
                tokio::task::spawn_blocking(move || sqlite(&file, &statements)).await.map_err(Fault::other)?
            }
        }
    }
}

fn mysql_column(row: &MySqlRow, index: usize) -> Result<Option<String>, Fault> {
    let kind = row.try_get_raw(index).map_err(fault)?.type_info().name().to_owned();
    match kind.as_str() {
        _ if kind.contains("UNSIGNED") => {
            Ok(row.try_get::<Option<u64>, _>(index).map_err(fault)?.map(|it| it.to_string()))
        }
        _ if kind.contains("INT") || kind == "BOOLEAN" => {
            Ok(row.try_get_unchecked::<Option<i64>, _>(index).map_err(fault)?.map(|it| it.to_string()))
        }
        "FLOAT" | "DOUBLE" | "BIT" | "YEAR" | "DATE" | "TIME" | "DATETIME" | "TIMESTAMP" => {
            Err(Fault::Other(format!("column {} is {kind}; cast it to text in the query", index + 1)))
        }
        _ => row.try_get_unchecked(index).map_err(fault),
    }
}

fn fault(error: sqlx::Error) -> Fault {
    let sqlx::Error::Database(error) = error else {
        return if matches!(error, sqlx::Error::Io(_) | sqlx::Error::Tls(_)) {
            Fault::unreachable(&error)
        } else {
            Fault::other(error)
        };
    };
    let (state, said) = (error.code().unwrap_or_default(), error.message().to_owned());
    match (&*state, error.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number)) {
        ("42P01" | "42S02", _) => Fault::Missing(format!("the table ({said})")),
        ("3D000", _) | (_, Some(1049)) => Fault::Missing(format!("the database ({said})")),
        ("28000" | "28P01", _) => Fault::Expired(401, said),
        ("42501", _) | (_, Some(1044 | 1142 | 1143)) => Fault::Denied(said),
        ("53300", _) | (_, Some(1040 | 1203 | 1226)) => Fault::Throttled(said),
        _ => Fault::Other(said),
    }
}

/// The file is opened for each round, so one that is replaced is noticed.
fn sqlite(file: &Path, statements: &[Statement]) -> Result<Vec<Row>, Fault> {
    let fault = |error: rusqlite::Error| match &error {
        rusqlite::Error::SqliteFailure(code, _) if code.code == rusqlite::ErrorCode::CannotOpen => {
            Fault::Missing("the database's file, or the right to read it,".into())
        }
        rusqlite::Error::SqlInputError { msg, .. } | rusqlite::Error::SqliteFailure(_, Some(msg)) => {
            if msg.starts_with("no such table") {
                Fault::Missing(format!("the table ({msg})"))
            } else {
                Fault::other(msg)
            }
        }
        _ => Fault::other(error),
    };
    let mut connection =
        rusqlite::Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(fault)?;
    // Or else a quoted name that is no column would be taken for text.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false).map_err(fault)?;
    let (transaction, mut rows) = (connection.transaction().map_err(fault)?, Vec::new());
    for statement in statements {
        let mut prepared = transaction.prepare(&statement.sql).map_err(fault)?;
        let mut found = prepared.query(rusqlite::params_from_iter(&statement.parameters)).map_err(fault)?;
        while let Some(row) = found.next().map_err(fault)? {
            rows.push(statement.row(|index| {
                match row.get_ref(index).map_err(fault)? {
                    ValueRef::Null => Ok(None),
                    ValueRef::Integer(number) => Ok(Some(number.to_string())),
                    ValueRef::Real(number) => Ok(Some(format!("{number:?}"))),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => str::from_utf8(bytes)
                        .map(|text| Some(text.to_owned()))
                        .map_err(|_| Fault::other("a value is not UTF-8")),
                }
            })?);
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::Statement;

    #[test]
    fn only_question_marks_outside_quotes_are_parameters() {
        let sql = r#"SELECT "k?", v FROM t WHERE a=? AND b<>'it''s ?' AND c=?"#.to_owned();
        let sql = Statement { sql, parameters: Vec::new(), number: Some(0) }.for_postgres();
        assert!(sql.contains(r#""k?", v FROM t WHERE a=$1 AND b<>'it''s ?' AND c=$2"#), "{sql}");
    }
}
