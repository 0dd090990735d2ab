//! A warehouse as its user sees it: SQL in, rows of text out.

pub mod bigquery;
pub mod databricks;
mod duckdb;
mod jwt;
pub mod snowflake;

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use self::duckdb::CATALOG;
use crate::destination::{Destination, Kind};
use crate::mysql::Row;
use crate::wait::PATIENCE;

/// Tells the harness's own requests from Skidway's.
pub const USER_AGENT: &str = "skidway-harness";

/// On DuckDB it holds the file's lock, and so delays the sink, until it is dropped.
pub struct Warehouse {
    engine: Engine,
    home: String,
}

enum Engine {
    DuckDb(duckdb::File),
    BigQuery(Arc<bigquery::Client>),
    Snowflake(Arc<snowflake::Client>),
    Databricks(Arc<databricks::Client>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    /// In the warehouse's own words.
    pub data_type: String,
}

/// A cloud warehouse's reply to a statement.
#[derive(Default)]
struct Answer {
    fields: Vec<Field>,
    rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Target {
    pub schema: String,
    pub table: String,
    pub state: String,
    pub reason: String,
}

impl Warehouse {
    /// Opens a DuckDB file.
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(path.exists(), "the warehouse file does not exist");
        Self::of_file(path, "READ_ONLY")
    }

    /// Opens a DuckDB file, and creates it if need be.
    pub fn write(path: &Path) -> Result<Self> {
        Self::of_file(path, "READ_WRITE")
    }

    fn of_file(path: &Path, mode: &str) -> Result<Self> {
        let engine = Engine::DuckDb(duckdb::File::attach(path, mode)?);
        Ok(Self { engine, home: "main".to_owned() })
    }

    /// What a pipeline writes to, unless that is a file.
    pub fn in_cloud(destination: &Destination, pipeline: &str) -> Option<Self> {
        let engine = match destination {
            Destination::DuckDb => return None,
            Destination::BigQuery(client) => Engine::BigQuery(client.clone()),
            Destination::Snowflake(client) => Engine::Snowflake(client.clone()),
            Destination::Databricks(client) => Engine::Databricks(client.clone()),
        };
        Some(Self { engine, home: destination.home(pipeline) })
    }

    pub fn kind(&self) -> Kind {
        match self.engine {
            Engine::DuckDb(_) => Kind::DuckDb,
            Engine::BigQuery(_) => Kind::BigQuery,
            Engine::Snowflake(_) => Kind::Snowflake,
            Engine::Databricks(_) => Kind::Databricks,
        }
    }

    /// Runs one statement; on DuckDB, any number.
    pub fn execute(&self, sql: &str) -> Result<()> {
        match &self.engine {
            Engine::DuckDb(file) => file.execute(sql),
            _ => self.rows(sql).map(drop),
        }
    }

    pub fn rows(&self, sql: &str) -> Result<Vec<Row>> {
        let rows = match &self.engine {
            Engine::DuckDb(file) => file.rows(sql),
            Engine::BigQuery(client) => client.query(sql).map(|answer| answer.rows),
            Engine::Snowflake(client) => client.query(sql).map(|answer| answer.rows),
            Engine::Databricks(client) => client.query(sql).map(|answer| answer.rows),
        };
        rows.with_context(|| format!("in {sql}"))
    }

    /// The first column, without its NULLs.
    pub fn column(&self, sql: &str) -> Result<Vec<String>> {
        let rows = self.rows(sql)?.into_iter();
        Ok(rows.filter_map(|mut row| row.swap_remove(0)).collect())
    }

    pub fn value<T: FromStr>(&self, sql: &str) -> Result<T> {
        let column = self.column(sql)?;
        let value = column.first().and_then(|text| text.parse().ok());
        value.with_context(|| format!("{sql} gave {column:?}"))
    }

    /// The columns of a table or view, given as [`Self::table`] names it.
    pub fn fields(&self, table: &str) -> Result<Vec<Field>> {
        let sql = format!("SELECT * FROM {table} LIMIT 0");
        let fields = match &self.engine {
            Engine::DuckDb(file) => file.describe(&sql),
            Engine::BigQuery(client) => client.query(&sql).map(|answer| answer.fields),
            Engine::Snowflake(client) => client.query(&sql).map(|answer| answer.fields),
            Engine::Databricks(client) => client.query(&sql).map(|answer| answer.fields),
        };
        fields.with_context(|| format!("in {sql}"))
    }

    /// A name as Skidway spells it here, quoted.
    pub fn quote(&self, name: &str) -> String {
        match self.kind() {
            Kind::DuckDb => quote(name),
            Kind::BigQuery => format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`")),
            Kind::Snowflake => quote(&name.to_ascii_uppercase()),
            Kind::Databricks => format!("`{}`", name.replace('`', "``")),
        }
    }

    pub fn literal(&self, text: &str) -> String {
        match self.kind() {
            Kind::DuckDb => literal(text),
            _ => format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'")),
        }
    }

    /// A schema's full name, for use in SQL.
    pub fn schema(&self, schema: &str) -> String {
        let catalog = match &self.engine {
            Engine::DuckDb(_) => CATALOG,
            Engine::BigQuery(client) => &client.account.project,
            Engine::Snowflake(client) => &client.account.database,
            Engine::Databricks(client) => &client.account.catalog,
        };
        format!("{}.{}", self.quote(catalog), self.quote(schema))
    }

    /// A table's full name, for use in SQL.
    pub fn table(&self, schema: &str, table: &str) -> String {
        format!("{}.{}", self.schema(schema), self.quote(table))
    }

    /// The full name of one of Skidway's own tables, such as `_skidway_progress`.
    pub fn own_table(&self, table: &str) -> String {
        self.table(&self.home, table)
    }

    /// What `_skidway_status` says about a source table.
    pub fn target(&self, database: &str, table: &str) -> Result<Target> {
        let rows = self.rows(&format!(
            "SELECT target_schema, target_table, state, reason FROM {}
             WHERE source_database = {} AND source_table = {}",
            self.own_table("_skidway_status"),
            self.literal(database),
            self.literal(table)
        ))?;
        ensure!(rows.len() == 1, "_skidway_status has {} rows", rows.len());
        let field = |index: usize| rows[0][index].clone().unwrap_or_default();
        Ok(Target { schema: field(0), table: field(1), state: field(2), reason: field(3) })
    }

    /// Drops a schema with all that it holds, and the one with Skidway's own tables.
    pub fn drop_with_home(&self, schema: &str) -> Result<()> {
        let drop = |schema: &str| match &self.engine {
            Engine::BigQuery(client) => client.delete_dataset(schema),
            _ => self.execute(&format!("DROP SCHEMA IF EXISTS {} CASCADE", self.schema(schema))),
        };
        drop(schema).and(drop(&self.home))
    }
}

/// A name in standard SQL.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string in standard SQL.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A client for the service itself, or for an `endpoint` that stands in for it.
fn http_client(endpoint: Option<&str>) -> Result<reqwest::blocking::Client> {
    let builder = reqwest::blocking::Client::builder().user_agent(USER_AGENT).timeout(PATIENCE);
    Ok(match endpoint.is_some_and(|url| url.starts_with("http://")) {
        true => builder.no_proxy().tls_built_in_root_certs(false).build()?,
        false => builder.build()?,
    })
}

/// Fails unless the status is a success.
fn json_reply(from: Kind, request: reqwest::blocking::RequestBuilder) -> Result<serde_json::Value> {
    let response = request.send()?;
    let (status, body) = (response.status(), response.text()?);
    ensure!(status.is_success(), "{from} answered {status}: {body:.600}");
    Ok(serde_json::from_str(&body)?)
}

/// The elements of a JSON array, or none.
fn elements(value: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    value.as_array().into_iter().flatten()
}
