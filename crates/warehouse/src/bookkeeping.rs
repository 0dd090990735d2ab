//! Skidway's own tables. Several pipelines and sinks may share them, each with its own rows.

use std::collections::HashMap;

use skidway_core::control::State;
use skidway_core::{Boundary, Fault, Kind, Millis, Origin};

use crate::spec::BIGINT;
use crate::sql::{define, join, list};
use crate::{Cell, Column, Dialect, NewTable, PhysicalName, Rows, Session, Staged, Sweep};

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
    fn cells<'a>(&'a self, pipeline: &'a str, now: Millis) -> [Cell<'a>; 11] {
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

pub fn status_table(dialect: &dyn Dialect) -> PhysicalName {
    STATUS.name(dialect)
}

/// A query of `status`, the name of `_skidway_status`, for the time through which a table is
/// complete. That is 1970 if it never was, or a source table paused before it was.
pub fn completeness_query(
    dialect: &dyn Dialect,
    status: &str,
    pipeline: &str,
    table: &PhysicalName,
) -> String {
    let [pipeline, schema, table] =
        [pipeline, &table.schema, &table.table].map(|it| dialect.text(it));
    format!(
        "SELECT COALESCE(MIN(COALESCE(complete_through, CASE WHEN state = 'paused' THEN {never} END)), {never}) \
         FROM {status} WHERE pipeline = {pipeline} AND target_schema = {schema} AND target_table = {table} \
         AND state NOT IN ('dropped', 'excluded')",
        never = dialect.instant(0),
    )
}

/// A sink's right to write a topic's table. The highest number wins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub topic: String,
    pub number: u64,
}

impl Claim {
    pub fn lost(table: &PhysicalName) -> Fault {
        let cause = format!("another sink has taken over {table}");
        Fault::transient("claim_lost", cause, "Nothing is lost: its new sink loads it.")
    }

    pub(crate) fn fence(&self, dialect: &dyn Dialect) -> String {
        let [topic, claim] = ["topic", "claim"].map(|name| dialect.identifier(name));
        format!(
            "(SELECT MAX(_skidway_w.{claim}) FROM {} AS _skidway_w WHERE _skidway_w.{topic} = {}) = {}",
            OWNERS.sql_name(dialect),
            dialect.text(&self.topic),
            self.number
        )
    }
}

pub(crate) struct OwnTable {
    name: &'static str,
    columns: &'static [(&'static str, Kind)],
    /// How many of the first columns are its key.
    key: usize,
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
    key: 4,
};

/// A row for each topic, with the offset that counts.
pub(crate) const PROGRESS: OwnTable = OwnTable {
    name: "_skidway_progress",
    columns: &[("topic", Kind::Text), ("progress", Kind::Text)],
    key: 1,
};

/// A row for each [`Claim`]. Rows are only added, so claims never wait for each other.
pub(crate) const OWNERS: OwnTable = OwnTable {
    name: "_skidway_owners",
    columns: &[("topic", Kind::Text), ("claim", BIGINT)],
    key: 2,
};

impl OwnTable {
    pub fn name(&self, dialect: &dyn Dialect) -> PhysicalName {
        PhysicalName::own(dialect, self.name)
    }

    pub fn create(&self, dialect: &dyn Dialect, comment: &str) -> Vec<String> {
        let columns =
            self.columns.iter().map(|&(name, kind)| Column::new(name, kind).definition(dialect));
        dialect.create_table(&NewTable {
            name: &self.name(dialect),
            definitions: define(dialect, columns.collect()),
            comment,
            cluster: Vec::new(),
            partition: None,
        })
    }

    fn sql_name(&self, dialect: &dyn Dialect) -> String {
        dialect.table(&self.name(dialect))
    }

    fn names(&self, dialect: &dyn Dialect) -> Vec<String> {
        self.columns.iter().map(|(name, _)| dialect.identifier(name)).collect()
    }

    /// Deletes the rows whose first column is `owner`.
    fn delete(&self, dialect: &dyn Dialect, owner: &str) -> String {
        format!("DELETE FROM {} WHERE {}", self.sql_name(dialect), self.is_of(dialect, owner))
    }

    fn is_of(&self, dialect: &dyn Dialect, owner: &str) -> String {
        format!("{} = {}", dialect.identifier(self.columns[0].0), dialect.text(owner))
    }

    /// Adds or replaces the staged rows that `from` gives.
    fn upsert(&self, dialect: &dyn Dialect, from: &str) -> String {
        let (names, columns) = (self.names(dialect), self.columns.iter().zip(0..));
        let values = columns.map(|(&(_, kind), at)| {
            format!("{} AS v{at}", dialect.convert(kind, &format!("c{at}")))
        });
        let pair = |at: usize| format!("{} = _skidway_s.v{at}", names[at]);
        format!(
            "MERGE INTO {} AS _skidway_t USING (SELECT {} FROM {from}) AS _skidway_s ON {} \
             WHEN MATCHED THEN UPDATE SET {} WHEN NOT MATCHED THEN INSERT ({}) VALUES ({})",
            self.sql_name(dialect),
            list(values),
            join((0..self.key).map(|at| format!("_skidway_t.{}", pair(at))), " AND "),
            list((self.key..names.len()).map(pair)),
            names.join(", "),
            list((0..names.len()).map(|at| format!("_skidway_s.v{at}"))),
        )
    }
}

/// Reads and writes Skidway's own tables. Each call is one statement for any number of targets.
pub struct Books<'a> {
    pub session: &'a mut dyn Session,
    pub dialect: &'a dyn Dialect,
}

impl Books<'_> {
    /// By topic.
    pub fn read_progress(&mut self) -> Result<HashMap<String, String>, Fault> {
        let names = PROGRESS.names(self.dialect).join(", ");
        self.pairs(&format!("SELECT {names} FROM {}", PROGRESS.sql_name(self.dialect)))
    }

    pub fn progress_of(&mut self, topic: &str) -> Result<Option<String>, Fault> {
        let (names, table) = (PROGRESS.names(self.dialect), PROGRESS.sql_name(self.dialect));
        let is_it = format!("{} = {}", names[0], self.dialect.text(topic));
        Ok(self
            .pairs(&format!("SELECT {} FROM {table} WHERE {is_it}", names.join(", ")))?
            .remove(topic))
    }

    /// Takes each topic, its progress and its claim, which a warehouse that is no service lacks.
    /// A topic that another sink has claimed since is left as it is.
    pub fn write_progress(&mut self, entries: &[(&str, String, Option<u64>)]) -> Result<(), Fault> {
        let mut from =
            self.session.stage(&[Staged::Text, Staged::Text, Staged::Int], &mut |write| {
                entries.iter().try_for_each(|(topic, progress, claim)| {
                    let claim = claim.map_or(Cell::Null, |number| Cell::Int(number as i64));
                    write(&[Cell::text(*topic), Cell::text(progress), claim])
                })
            })?;
        if entries.iter().any(|(.., claim)| claim.is_some()) {
            from += &format!(
                " JOIN ({}) AS owners ON c0 = owned AND c2 = highest",
                self.highest_claims()
            );
        }
        self.session.execute(&[PROGRESS.upsert(self.dialect, &from)])
    }

    /// For before a table is made anew, so that it is never found empty beside an old offset.
    pub fn forget_progress(&mut self, topic: &str, claim: Option<&Claim>) -> Result<(), Fault> {
        let fence = claim.map_or("TRUE".to_owned(), |claim| claim.fence(self.dialect));
        let (table, is_it) = (PROGRESS.sql_name(self.dialect), PROGRESS.is_of(self.dialect, topic));
        let delete = Sweep::fenced(self.dialect, table, None, Some(&is_it), &fence);
        self.session.execute(&[delete.to_string()])
    }

    /// The winning claim on each topic.
    pub fn read_claims(&mut self) -> Result<HashMap<String, u64>, Fault> {
        let sql = format!(
            "SELECT owned, CAST(highest AS STRING) FROM ({}) AS owners",
            self.highest_claims()
        );
        let claims = self.pairs(&sql)?.into_iter();
        Ok(claims.filter_map(|(topic, number)| Some((topic, number.parse().ok()?))).collect())
    }

    pub fn write_claims(&mut self, claims: &[Claim]) -> Result<(), Fault> {
        let (table, names) = (OWNERS.sql_name(self.dialect), OWNERS.names(self.dialect).join(", "));
        let row =
            |claim: &Claim| format!("({}, {})", self.dialect.text(&claim.topic), claim.number);
        let insert = |claims: &[Claim]| {
            format!("INSERT INTO {table} ({names}) VALUES {}", list(claims.iter().map(row)))
        };
        self.session.execute(&Vec::from_iter(claims.chunks(1000).map(insert)))
    }

    /// With `is_whole`, the pipeline's other rows go. That takes a transaction.
    pub fn write_status(
        &mut self,
        pipeline: &str,
        rows: &[StatusRow],
        is_whole: bool,
        now: Millis,
    ) -> Result<(), Fault> {
        let columns: Vec<_> = STATUS.columns.iter().map(|&(_, kind)| Staged::of(kind)).collect();
        let rows: &mut Rows<'_> =
            &mut |write| rows.iter().try_for_each(|row| write(&row.cells(pipeline, now)));
        let staging = self.session.stage(&columns, rows)?;
        let clear = is_whole.then(|| STATUS.delete(self.dialect, pipeline));
        self.session.execute(&Vec::from_iter(
            clear.into_iter().chain([STATUS.upsert(self.dialect, &staging)]),
        ))
    }

    pub fn drop_table(&mut self, table: &PhysicalName) -> Result<(), Fault> {
        self.session.execute(&[format!("DROP TABLE IF EXISTS {}", self.dialect.table(table))])
    }

    fn highest_claims(&self) -> String {
        let [topic, claim] = ["topic", "claim"].map(|name| self.dialect.identifier(name));
        let owners = OWNERS.sql_name(self.dialect);
        format!("SELECT {topic} AS owned, MAX({claim}) AS highest FROM {owners} GROUP BY {topic}")
    }

    fn pairs(&mut self, sql: &str) -> Result<HashMap<String, String>, Fault> {
        let pair = |row: Vec<Option<String>>| {
            let [key, value] = <[_; 2]>::try_from(row).ok()?;
            key.zip(value)
        };
        Ok(self.session.query(sql)?.into_iter().filter_map(pair).collect())
    }
}
