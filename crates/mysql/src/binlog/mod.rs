//! The binlog's events, and how they group into transactions. No I/O.

pub(crate) mod column_type;
pub(crate) mod framer;
mod gtid;
mod gtid_set;
pub(crate) mod mariadb;
mod query;
pub(crate) mod raw;
pub(crate) mod rows;
#[cfg(test)]
mod samples;
pub(crate) mod table_map;
#[cfg(test)]
mod tests;
pub(crate) mod tracker;

use serde::{Deserialize, Serialize};
use skidway_core::{Millis, Position};

pub(crate) use gtid::Author;
pub use gtid::Gtid;
pub use gtid_set::GtidSet;
pub use rows::{HeldRows, Rows, Touch};

use crate::Statement;

/// What the stream yields.
#[derive(Debug)]
pub enum Event<'a> {
    Rows(Rows<'a>),
    /// It is inside the transaction that the next `Boundary` ends.
    Statement(Statement),
    /// The xid, spelled as in [`Rows::xid`].
    XaCommitted(String),
    XaRolledBack(String),
    /// Follows every transaction, every event outside one, and a heartbeat outside one.
    Boundary(Commit),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Commit {
    /// Where the next transaction starts.
    pub next: Position,
    /// When the transaction just ended, if any, was committed on the server where it ran.
    pub time: Option<Millis>,
    pub gtid: Option<Gtid>,
    /// Whether it logged rows, and then ROLLBACK or ROLLBACK TO.
    pub rolled_back: bool,
}

/// Where a stream can resume.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub position: Position,
    pub log: LogIdentity,
}

/// Enough to notice another server, or a log that was reset and has regrown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogIdentity {
    /// MariaDB has none, so there it is the `server_id`.
    pub(crate) server_uuid: String,
    /// The files' name, up to the dot before their number.
    pub(crate) stem: String,
    /// When the file was begun, in seconds. Only the stream can tell.
    pub(crate) created: Option<u32>,
}

impl LogIdentity {
    /// Whether positions in the two logs can be compared, unless the log has been reset.
    pub fn same_server(&self, other: &Self) -> bool {
        self.server_uuid == other.server_uuid && self.stem == other.stem
    }

    /// Whether the other is not even this server with its log renamed.
    pub fn is_of_another_server(&self, other: &Self) -> bool {
        self.server_uuid != other.server_uuid
    }

    pub fn file_name(&self, number: u64) -> String {
        format!("{}.{number:06}", self.stem)
    }
}

/// A file's stem and number.
pub(crate) fn split_file_name(name: &str) -> Option<(&str, u64)> {
    let (stem, number) = name.rsplit_once('.')?;
    Some((stem, number.parse().ok()?))
}
