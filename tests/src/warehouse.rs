//! The DuckDB file, opened briefly, as a user's own program would open it.

use std::path::Path;
use std::str::FromStr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use duckdb::{Config, Connection};

use crate::mysql::Row;
use crate::wait::PATIENCE;

/// The file's catalog name. Its stem will not do: a schema may have the same name.
pub const CATALOG: &str = "attached_warehouse";

/// Holds the file's lock, and so delays the sink, until it is dropped.
pub struct Warehouse(Connection);

impl Warehouse {
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(path.exists(), "the warehouse file does not exist");
        Self::attach(path, "READ_ONLY")
    }

    /// Creates the file if need be.
    pub fn write(path: &Path) -> Result<Self> {
        Self::attach(path, "READ_WRITE")
    }

    fn attach(path: &Path, mode: &str) -> Result<Self> {
        let config = Config::default().threads(1)?.with("autoinstall_known_extensions", "false")?;
        let connection = Connection::open_in_memory_with_flags(config)?;
        let path = literal(&path.to_string_lossy());
        let attach = format!("ATTACH {path} AS {CATALOG} ({mode}); USE {CATALOG}");
        let deadline = Instant::now() + PATIENCE;
        loop {
            match connection.execute_batch(&attach) {
                Ok(()) => return Ok(Self(connection)),
                // The gaps between a busy sink's loads are short, so this does not back off.
                Err(error) if is_lock(&error) && Instant::now() < deadline => {
                    thread::sleep(Duration::from_millis(15));
                }
                Err(error) => return Err(error).context("opening the warehouse"),
            }
        }
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        let result = self.0.execute_batch(sql);
        result.with_context(|| format!("in {sql}"))
    }

    pub fn rows(&self, sql: &str) -> Result<Vec<Row>> {
        let read = || -> duckdb::Result<Vec<Row>> {
            let as_text = format!("SELECT COLUMNS(*)::VARCHAR FROM ({sql})");
            let mut statement = self.0.prepare(&as_text)?;
            let rows = statement.query_map([], |row| {
                let columns = 0..row.as_ref().column_count();
                columns.map(|column| row.get(column)).collect()
            })?;
            rows.collect()
        };
        read().with_context(|| format!("in {sql}"))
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

    /// What `_skidway_status` says about a source table.
    pub fn target(&self, database: &str, table: &str) -> Result<Target> {
        let rows = self.rows(&format!(
            "SELECT target_schema, target_table, state, reason FROM main._skidway_status
             WHERE source_database = {} AND source_table = {}",
            literal(database),
            literal(table)
        ))?;
        ensure!(rows.len() == 1, "_skidway_status has {} rows", rows.len());
        let field = |index: usize| rows[0][index].clone().unwrap_or_default();
        Ok(Target { schema: field(0), table: field(1), state: field(2), reason: field(3) })
    }
}

#[derive(Debug)]
pub struct Target {
    pub schema: String,
    pub table: String,
    pub state: String,
    pub reason: String,
}

fn is_lock(error: &duckdb::Error) -> bool {
    error.to_string().contains("Could not set lock")
}

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
