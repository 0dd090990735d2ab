use std::sync::Arc;

use skidway_core::{Fault, Kind, Millis};

use crate::{Cell, PhysicalName, Staged};

/// A destination. Calls block: the sink has a thread of its own.
pub trait Warehouse: Send {
    fn dialect(&self) -> Arc<dyn Dialect>;

    /// The sink holds a session for one load, and none while it is idle.
    fn connect(&mut self) -> Result<Box<dyn Session + '_>, Fault>;

    /// Whether someone else may have changed the tables since the last session. The sink asks
    /// on every tick, so the answer must cost no warehouse money.
    fn may_have_changed(&self) -> bool;
}

/// Takes the rows of a load, one at a time.
pub type RowWriter<'a> = dyn FnMut(&[Cell<'_>]) -> Result<(), Fault> + 'a;

pub trait Session {
    /// Runs the statements in order, as one transaction if the warehouse can. Each is safe to
    /// repeat, so a warehouse that cannot commits them one by one.
    fn execute(&mut self, statements: &[String]) -> Result<(), Fault>;

    /// For bookkeeping only: every column of the result must be text.
    fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Fault>;

    /// Every table, with its comment.
    fn tables(&mut self) -> Result<Vec<(PhysicalName, Option<String>)>, Fault>;

    /// A table's columns, each with its type as [`Dialect::column_type`] spells it.
    fn columns(&mut self, table: &PhysicalName) -> Result<Vec<(String, String)>, Fault>;

    /// The most bytes of records for one MERGE. A warehouse that bills each by its table's size
    /// has no limit.
    fn merge_limit(&self) -> usize;

    /// Puts rows in a staging table with columns `c0`, `c1` and so on, and returns its name in
    /// SQL. It lasts until the next call, or the session's end.
    fn stage(
        &mut self,
        columns: &[Staged],
        rows: &mut dyn FnMut(&mut RowWriter<'_>) -> Result<(), Fault>,
    ) -> Result<String, Fault>;
}

/// How one warehouse spells what all of them can do. No I/O.
pub trait Dialect: Send + Sync {
    /// The schema that holds `_skidway_status` and `_skidway_progress`.
    fn home_schema(&self) -> &str;

    /// Two names are the same to the warehouse if this makes them equal.
    fn fold(&self, name: &str) -> String;

    /// The name, with whatever the warehouse forbids replaced or cut off. If that changes it, the
    /// caller adds a hash of nine characters.
    fn legal_name(&self, name: &str) -> String;

    fn is_reserved_schema(&self, schema: &str) -> bool;

    fn identifier(&self, name: &str) -> String;

    fn schema(&self, schema: &str) -> String;

    fn text(&self, text: &str) -> String;

    fn column_type(&self, kind: Kind) -> String;

    /// Turns an expression of the kind's [`Staged`] type into its column type.
    fn convert(&self, kind: Kind, staged: &str) -> String;

    /// NULL where `expression` would fail.
    fn or_null(&self, expression: &str) -> String;

    /// Creates a table and its comment, both or neither.
    fn create_table(&self, table: &str, columns: &str, comment: &str) -> Vec<String>;

    /// Changes a column's type. A copy always follows, so values that do not fit may become NULL.
    fn retype(&self, table: &str, column: &str, to: &str) -> Vec<String>;

    fn table(&self, name: &PhysicalName) -> String {
        format!("{}.{}", self.schema(&name.schema), self.identifier(&name.table))
    }

    fn literal(&self, kind: Kind, cell: &Cell<'_>) -> String {
        match cell {
            Cell::Null => "NULL".to_owned(),
            Cell::Int(number) => self.convert(kind, &number.to_string()),
            Cell::Float(number) => self.convert(kind, &format!("{number:e}")),
            Cell::Text(text) => self.convert(kind, &self.text(text)),
        }
    }

    fn instant(&self, time: Millis) -> String {
        self.literal(Kind::Timestamp, &Cell::instant(time))
    }
}
