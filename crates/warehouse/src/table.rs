use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use skidway_core::{Kind, Millis, Target, short_hash};

use crate::Dialect;

const OWN_PREFIX: &str = "_skidway";
pub(crate) const SEQ: &str = "_skidway_seq";
pub(crate) const SHAPE: &str = "_skidway_shape";
pub(crate) const LOADED_AT: &str = "_skidway_loaded_at";
pub(crate) const ORIGIN: [&str; 3] = ["_skidway_source", "_skidway_database", "_skidway_table"];
pub(crate) const BIGINT: Kind = Kind::Int { bytes: 8, unsigned: false };

/// A table as the warehouse names it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PhysicalName {
    pub schema: String,
    pub table: String,
}

impl PhysicalName {
    /// The target's own name, and the one that it gets if another target has taken that.
    pub(crate) fn candidates(dialect: &dyn Dialect, target: &Target) -> [Self; 2] {
        let schema = usable(dialect, &target.schema, dialect.is_reserved_schema(&target.schema));
        let table = usable(dialect, &target.table, false);
        let replacement = format!("{table}_{}", short_hash(&[&target.schema, &target.table]));
        [Self { schema: schema.clone(), table }, Self { schema, table: replacement }]
    }

    pub(crate) fn folded(&self, dialect: &dyn Dialect) -> Self {
        Self { schema: dialect.fold(&self.schema), table: dialect.fold(&self.table) }
    }
}

impl fmt::Display for PhysicalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

/// What a source column is called in the warehouse.
pub fn column_name(dialect: &dyn Dialect, source_name: &str) -> String {
    usable(dialect, source_name, false)
}

fn usable(dialect: &dyn Dialect, name: &str, reserved: bool) -> String {
    let is_taken = reserved || name.to_ascii_lowercase().starts_with(OWN_PREFIX);
    let legal = dialect.legal_name(&format!("{}{name}", if is_taken { "mysql_" } else { "" }));
    if legal == name { legal } else { format!("{legal}_{}", short_hash(&[name])) }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

impl Column {
    pub(crate) fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), kind }
    }
}

/// The table that a target needs, without Skidway's columns for order and time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSpec {
    pub columns: Vec<Column>,
    /// Indexes into `columns`.
    pub key: Vec<usize>,
    /// If so, the last three columns are the row's source, database and table, and are in the key.
    pub fan_in: bool,
}

impl TableSpec {
    pub fn new(mut columns: Vec<Column>, mut key: Vec<usize>, fan_in: bool) -> Self {
        if fan_in {
            key.extend(columns.len()..columns.len() + ORIGIN.len());
            columns.extend(ORIGIN.map(|name| Column::new(name, Kind::Text)));
        }
        Self { columns, key, fan_in }
    }

    pub(crate) fn stored_columns(&self) -> impl Iterator<Item = Column> {
        let own = [(SEQ, Kind::Text), (SHAPE, BIGINT), (LOADED_AT, Kind::Timestamp)];
        self.columns.iter().cloned().chain(own.map(|(name, kind)| Column::new(name, kind)))
    }

    /// A staged row is its columns, then its sort key, shape number, 1 if deleted, and offset.
    pub(crate) fn staged_columns(&self) -> Vec<Staged> {
        let tail = [Staged::Text, Staged::Int, Staged::Int, Staged::Int];
        self.columns.iter().map(|column| Staged::of(column.kind)).chain(tail).collect()
    }
}

/// The types of a staging table. They are so plain that staging cannot refuse a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Staged {
    /// Also dates and times, in microseconds.
    Int,
    Float,
    /// Also decimals and 64 unsigned bits as digits, binary as hex, and vectors as `[1,2]`.
    Text,
}

impl Staged {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Int { bytes: 8, unsigned: true }
            | Kind::Bit
            | Kind::Decimal { .. }
            | Kind::Text
            | Kind::Binary
            | Kind::Json
            | Kind::Vector => Self::Text,
            Kind::Int { .. }
            | Kind::Year
            | Kind::Date
            | Kind::Datetime
            | Kind::Timestamp
            | Kind::Time => Self::Int,
            Kind::Float | Kind::Double => Self::Float,
        }
    }
}

/// A value of a [`Staged`] type.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    pub(crate) fn instant(time: Millis) -> Self {
        Self::Int(time as i64 * 1000)
    }
}
