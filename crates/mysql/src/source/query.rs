//! Small queries whose answers are read as text. The driver's own conversions panic.

use std::str::FromStr;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Value};

use super::error::{Error, Result};

pub(super) struct Record(mysql_async::Row);

pub(super) async fn all(conn: &mut Conn, sql: &str) -> Result<Vec<Record>> {
    let rows: Vec<mysql_async::Row> = conn.query(sql).await?;
    Ok(rows.into_iter().map(Record).collect())
}

pub(super) async fn first(conn: &mut Conn, sql: &str) -> Result<Option<Record>> {
    Ok(all(conn, sql).await?.into_iter().next())
}

pub(super) async fn one(conn: &mut Conn, sql: &str) -> Result<Record> {
    first(conn, sql).await?.ok_or(Error::Unexpected)
}

/// Chooses between a statement's old spelling and the one that it has had since `version`.
pub(super) fn spelling(
    conn: &Conn,
    version: (u16, u16, u16),
    old: &'static str,
    new: &'static str,
) -> &'static str {
    // MariaDB's versions start at 10, and it keeps the old spellings.
    if (version..(10, 0, 0)).contains(&conn.server_version()) { new } else { old }
}

impl Record {
    /// None for NULL, and for a column that is not there.
    pub fn optional(&self, index: usize) -> Option<&str> {
        match self.0.as_ref(index)? {
            Value::Bytes(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    pub fn text(&self, index: usize) -> Result<&str> {
        self.optional(index).ok_or(Error::Unexpected)
    }

    pub fn number<T: FromStr>(&self, index: usize) -> Result<T> {
        self.text(index)?.parse().map_err(|_| Error::Unexpected)
    }

    pub fn named(&self, name: &str) -> Option<&str> {
        let mut columns = self.0.columns_ref().iter();
        self.optional(columns.position(|column| column.name_ref() == name.as_bytes())?)
    }
}
