//! Skidway's own two tables. Several pipelines may share them, each with its own rows.

use skidway_core::control::State;
use skidway_core::{Boundary, Kind, Millis, Origin};

use crate::sql::{definitions, list};
use crate::{Cell, Column, Dialect, PhysicalName, Staged};

/// A source table's row of `_skidway_status`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatusRow {
    pub origin: Origin,
    /// None until the table has been created.
    pub table: Option<PhysicalName>,
    pub state: State,
    pub reason: Option<String>,
    pub complete_through: Option<Millis>,
    /// The transaction boundary at which a live table stands.
    pub boundary: Option<Boundary>,
}

impl StatusRow {
    pub(crate) fn cells<'a>(&'a self, pipeline: &'a str, now: Millis) -> [Cell<'a>; 11] {
        let text = |text: Option<&'a String>| text.map_or(Cell::Null, Cell::text);
        [
            Cell::text(pipeline),
            Cell::text(&self.origin.source),
            Cell::text(&self.origin.name.database),
            Cell::text(&self.origin.name.table),
            text(self.table.as_ref().map(|name| &name.schema)),
            text(self.table.as_ref().map(|name| &name.table)),
            Cell::text(self.state.to_string()),
            text(self.reason.as_ref()),
            self.complete_through.map_or(Cell::Null, Cell::instant),
            self.boundary.map_or(Cell::Null, |boundary| Cell::text(boundary.to_string())),
            Cell::instant(now),
        ]
    }
}

pub(crate) struct OwnTable {
    name: &'static str,
    columns: &'static [(&'static str, Kind)],
}

pub(crate) const STATUS: OwnTable = OwnTable {
    name: "_skidway_status",
    columns: &[
        ("pipeline", Kind::Text),
        ("source", Kind::Text),
        ("source_database", Kind::Text),
        ("source_table", Kind::Text),
        ("target_schema", Kind::Text),
        ("target_table", Kind::Text),
        ("state", Kind::Text),
        ("reason", Kind::Text),
        ("complete_through", Kind::Timestamp),
        ("boundary", Kind::Text),
        ("updated_at", Kind::Timestamp),
    ],
};

/// A row for each topic, with the offset that counts.
pub(crate) const PROGRESS: OwnTable = OwnTable {
    name: "_skidway_progress",
    columns: &[("topic", Kind::Text), ("progress", Kind::Text)],
};

impl OwnTable {
    pub fn name(&self, dialect: &dyn Dialect) -> PhysicalName {
        PhysicalName { schema: dialect.home_schema().to_owned(), table: self.name.to_owned() }
    }

    pub fn sql_name(&self, dialect: &dyn Dialect) -> String {
        dialect.table(&self.name(dialect))
    }

    pub fn create(&self, dialect: &dyn Dialect, comment: &str) -> Vec<String> {
        let columns = self.columns.iter().map(|&(name, kind)| Column::new(name, kind));
        dialect.create_table(&self.sql_name(dialect), &definitions(dialect, columns), comment)
    }

    pub fn staged_columns(&self) -> Vec<Staged> {
        self.columns.iter().map(|&(_, kind)| Staged::of(kind)).collect()
    }

    /// Replaces the rows whose first column is `owner` with what `select` gives.
    pub fn replace(&self, dialect: &dyn Dialect, owner: &str, select: &str) -> Vec<String> {
        let table = self.sql_name(dialect);
        let names = list(self.columns.iter().map(|(name, _)| dialect.identifier(name)));
        vec![self.delete(dialect, owner), format!("INSERT INTO {table} ({names}) {select}")]
    }

    pub fn delete(&self, dialect: &dyn Dialect, owner: &str) -> String {
        let column = dialect.identifier(self.columns[0].0);
        format!("DELETE FROM {} WHERE {column} = {}", self.sql_name(dialect), dialect.text(owner))
    }

    pub fn select_staged(&self, dialect: &dyn Dialect, staging: &str) -> String {
        let columns = self.columns.iter().enumerate();
        let values = columns.map(|(index, &(_, kind))| dialect.convert(kind, &format!("c{index}")));
        format!("SELECT {} FROM {staging}", list(values))
    }

    pub fn select_all(&self, dialect: &dyn Dialect) -> String {
        let names = list(self.columns.iter().map(|(name, _)| dialect.identifier(name)));
        format!("SELECT {names} FROM {}", self.sql_name(dialect))
    }
}
