//! The statements that change a target. A load that a crash cut short can be repeated without harm.
//!
//! Every table has an alias that no column can have, since BigQuery would take a column with the
//! name of its table for the whole row.

mod changes;
mod cohort;
mod log;
mod merge;
mod schema;

use skidway_core::{Millis, Mode, Origin, SortKey};

pub(crate) use self::changes::Changes;
pub(crate) use self::cohort::Cohort;
pub(crate) use self::merge::Scope;
use crate::spec::{DELETED, LOADED_AT, ORIGIN, SEQ, SHAPE};
use crate::{Dialect, Names, Part, PhysicalName, Sweep, TableSpec};

/// It sorts below every sort key.
const OUTDATED: &str = "'0'";
const TARGET: &str = "_skidway_t";

#[derive(Debug)]
pub struct Floor<'a> {
    pub origin: &'a Origin,
    pub stamp: SortKey,
}

pub(crate) struct TableSql<'a> {
    pub dialect: &'a dyn Dialect,
    pub names: &'a Names,
    pub spec: &'a TableSpec,
    /// A condition that holds for as long as this sink is the table's writer.
    pub fence: String,
    pub now: Millis,
    /// Whether a change replaces a row that claims to have it already.
    pub overwrites: bool,
}

impl TableSql<'_> {
    /// Removes or flags the rows below the floors, which are the cohort's values.
    pub fn apply_floors(&self, floors: &Cohort) -> Option<Sweep> {
        let (assignments, condition) =
            self.removal(format!("{} < {}", self.stored_seq(), floors.values[0]))?;
        Some(floors.sweep(self, Part::Rows, assignments, condition))
    }

    /// Deletes, in every mode, the rows up to the shapes that are the cohort's values.
    pub fn purge(&self, part: Part, shapes: &Cohort) -> Sweep {
        shapes.sweep(self, part, None, format!("{} <= {}", self.of_target(SHAPE), shapes.values[0]))
    }

    /// Makes every row older than any change, so that a replay overwrites it.
    pub fn outdate_rows(&self) -> Sweep {
        let seq = self.quote(SEQ);
        let condition = format!("COALESCE({seq}, '') <> {OUTDATED}");
        self.sweep(Part::Rows, Some(format!("{seq} = {OUTDATED}")), &condition)
    }

    /// For the rows that another tool wrote.
    pub fn stamp_foreign_rows(&self, shape: u64) -> Sweep {
        let [seq, number, loaded_at] = [SEQ, SHAPE, LOADED_AT].map(|name| self.quote(name));
        let now = self.dialect.instant(self.now);
        let stamp = format!(
            "{seq} = {OUTDATED}, {number} = COALESCE({number}, {shape}), {loaded_at} = {now}"
        );
        let condition = format!("(COALESCE({seq}, '') <> {OUTDATED} OR {number} IS NULL)");
        self.sweep(Part::Rows, Some(stamp), &condition)
    }

    /// Removes or flags the rows that no change has overwritten since.
    pub fn remove_outdated_rows(&self) -> Option<Sweep> {
        let (assignments, condition) = self.removal(format!("{} = {OUTDATED}", self.quote(SEQ)))?;
        Some(self.sweep(Part::Rows, assignments, &condition))
    }

    pub fn clear_rows(&self) -> String {
        Sweep::fenced(self.dialect, self.aliased(Part::Rows), None, None, &self.fence).to_string()
    }

    /// The assignments and the condition of a sweep. None for a mode that keeps every row.
    fn removal(&self, condition: String) -> Option<(Option<String>, String)> {
        match self.spec.mode {
            Mode::Merge | Mode::Append => Some((None, condition)),
            Mode::SoftDelete => {
                let (deleted, now) = (self.quote(DELETED), self.dialect.instant(self.now));
                let flag = format!("{deleted} = TRUE, {} = {now}", self.quote(LOADED_AT));
                Some((
                    Some(flag),
                    format!("NOT COALESCE({}, FALSE) AND {condition}", self.of_target(DELETED)),
                ))
            }
            Mode::SkipDeletes => None,
        }
    }

    fn sweep(&self, part: Part, assignments: Option<String>, condition: &str) -> Sweep {
        Sweep::fenced(self.dialect, self.aliased(part), assignments, Some(condition), &self.fence)
    }

    /// The first row in each window of `SELECT columns FROM from`, where `from` ends in a WHERE.
    /// It may have one more column.
    fn first_rows(&self, columns: &str, from: &str, window: &str) -> String {
        let rank = format!("ROW_NUMBER() OVER ({window})");
        match self.dialect.has_qualify() {
            true => format!("SELECT {columns} FROM {from} QUALIFY {rank} = 1"),
            false => format!(
                "SELECT * FROM (SELECT {columns}, {rank} AS _skidway_rank FROM {from}) AS ranked \
                 WHERE _skidway_rank = 1"
            ),
        }
    }

    /// Changes nothing and scans nothing, but fails as a load would without the right to write.
    pub fn probe(&self, part: Part) -> String {
        format!("DELETE FROM {} WHERE FALSE", self.table(part))
    }

    pub fn name(&self, part: Part) -> &PhysicalName {
        match part {
            Part::Rows => &self.names.rows,
            Part::Log => &self.names.log,
        }
    }

    pub fn table(&self, part: Part) -> String {
        self.dialect.table(self.name(part))
    }

    fn aliased(&self, part: Part) -> String {
        format!("{} AS {TARGET}", self.table(part))
    }

    /// None without fan-in.
    fn origin_columns(&self) -> impl Iterator<Item = String> {
        ORIGIN.iter().filter(|_| self.spec.fan_in).map(|name| self.quote(name))
    }

    fn origin_values(&self, origin: &Origin) -> impl Iterator<Item = String> {
        origin
            .parts()
            .map(|value| self.dialect.text(value))
            .into_iter()
            .filter(|_| self.spec.fan_in)
    }

    fn column(&self, index: usize) -> String {
        self.quote(&self.spec.columns[index].name)
    }

    /// A row that someone else has added has none, and is older than any change.
    fn stored_seq(&self) -> String {
        format!("COALESCE({}, '')", self.of_target(SEQ))
    }

    pub fn of_target(&self, column: &str) -> String {
        format!("{TARGET}.{}", self.quote(column))
    }

    fn quote(&self, name: &str) -> String {
        self.dialect.identifier(name)
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    join(items, ", ")
}

pub(crate) fn join(items: impl IntoIterator<Item = String>, between: &str) -> String {
    Vec::from_iter(items).join(between)
}

pub(crate) fn define(dialect: &dyn Dialect, columns: Vec<(String, String)>) -> String {
    list(columns.into_iter().map(|(name, of)| format!("{} {of}", dialect.identifier(&name))))
}
