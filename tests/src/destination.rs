//! Which warehouse a pipeline writes to, and the account that it uses there.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::json;

use crate::warehouse::{bigquery, databricks, snowflake};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    DuckDb,
    BigQuery,
    Snowflake,
    Databricks,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::DuckDb, Self::BigQuery, Self::Snowflake, Self::Databricks];

    /// Its key in a config file.
    pub fn key(self) -> &'static str {
        match self {
            Self::DuckDb => "duckdb",
            Self::BigQuery => "bigquery",
            Self::Snowflake => "snowflake",
            Self::Databricks => "databricks",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DuckDb => "DuckDB",
            Self::BigQuery => "BigQuery",
            Self::Snowflake => "Snowflake",
            Self::Databricks => "Databricks",
        })
    }
}

impl FromStr for Kind {
    type Err = anyhow::Error;

    fn from_str(key: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|kind| kind.key() == key) {
            Some(kind) => Ok(kind),
            None => bail!(
                "{key:?} is not a destination: choose duckdb, bigquery, snowflake or databricks"
            ),
        }
    }
}

#[derive(Clone)]
pub enum Destination {
    /// `warehouse.duckdb`, beside the config file.
    DuckDb,
    BigQuery(Arc<bigquery::Client>),
    Snowflake(Arc<snowflake::Client>),
    Databricks(Arc<databricks::Client>),
}

impl Destination {
    pub fn bigquery(account: bigquery::Account) -> Result<Self> {
        Ok(Self::BigQuery(Arc::new(bigquery::Client::new(account)?)))
    }

    pub fn snowflake(account: snowflake::Account) -> Result<Self> {
        Ok(Self::Snowflake(Arc::new(snowflake::Client::new(account)?)))
    }

    pub fn databricks(account: databricks::Account) -> Result<Self> {
        Ok(Self::Databricks(Arc::new(databricks::Client::new(account)?)))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::DuckDb => Kind::DuckDb,
            Self::BigQuery(_) => Kind::BigQuery,
            Self::Snowflake(_) => Kind::Snowflake,
            Self::Databricks(_) => Kind::Databricks,
        }
    }

    /// The schema that holds a pipeline's `_skidway_status`.
    pub fn home(&self, pipeline: &str) -> String {
        match self {
            Self::DuckDb => "main".to_owned(),
            _ => format!("{pipeline}_home"),
        }
    }

    /// What goes under its [`Kind::key`], as YAML.
    pub fn config_lines(&self, pipeline: &str) -> Vec<String> {
        let home = self.home(pipeline);
        let config = match self {
            Self::DuckDb => json!({ "path": "warehouse.duckdb" }),
            Self::BigQuery(client) => client.account.config(&home),
            Self::Snowflake(client) => client.account.config(&home),
            Self::Databricks(client) => client.account.config(&home),
        };
        let entries = config.as_object().into_iter().flatten();
        let given = entries.filter(|(_, value)| !value.is_null());
        given.map(|(key, value)| format!("{key}: {value}")).collect()
    }
}
