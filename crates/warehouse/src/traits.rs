use std::sync::Arc;

use skidway_core::{Fault, Finding, Usage, short_hash};

use crate::{Cell, Column, Dialect, PhysicalName, Staged, Sweep};

/// The code of a table error that a smaller statement may not have.
pub const OUT_OF_MEMORY: &str = "warehouse_memory";

/// A destination. Calls block, and each of the sink's threads has a session of its own.
///
/// A transient error is retried for a short while before it is returned. A record error says that
/// a statement refused some value, and changed nothing.
pub trait Warehouse: Send + Sync {
    fn dialect(&self) -> Arc<dyn Dialect>;

    fn terms(&self) -> Terms;

    /// The sink holds a session for one load, and none while it is idle.
    fn connect(&self, purpose: &Purpose) -> Result<Box<dyn Session>, Fault>;

    /// A session that only stages and queries, and that waits for its turn if it must.
    fn inspect(&self, purpose: &Purpose) -> Result<Box<dyn Session>, Fault> {
        self.connect(purpose)
    }

    /// Whether someone else may have changed the tables since the last session. The sink asks
    /// every few seconds, so the answer must cost no warehouse money.
    fn may_have_changed(&self) -> bool {
        false
    }

    /// Fails if a table that is created in this schema would lose rows.
    fn vet_schema(&self, _schema: &str) -> Result<(), Fault> {
        Ok(())
    }

    /// Problems and advice that a trial load cannot show. `schemas` are those to be written.
    fn check(&self, _schemas: &[String]) -> Vec<Finding> {
        Vec::new()
    }
}

/// What the sink must know of a warehouse to load it safely and cheaply.
#[derive(Debug, Clone, Copy, Default)]
pub struct Terms {
    /// A service: several sinks may write to it, a statement may outlive its sink, and a MERGE is
    /// billed by its table's size. Otherwise a session shuts out every other process.
    pub is_service: bool,
    /// The most bytes of records in all the MERGEs that run at once. The sink tries more if they are
    /// short new rows, and goes back to this on [`OUT_OF_MEMORY`].
    pub merge_bytes: Option<usize>,
    /// The most bytes of text in a staged row.
    pub row_bytes: Option<usize>,
    pub daily_bytes_billed: Option<u64>,
    pub daily_load_jobs: Option<u64>,
}

/// What a session is for. Its statements are labelled with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Purpose {
    /// Hex digits that are the same in every sink that ever writes this table.
    pub key: String,
    /// For people: `schema.table`, or what else the session does. It may hold any character.
    pub name: String,
}

impl Purpose {
    pub fn new(destination: &str, topic: &str, name: impl Into<String>) -> Self {
        let key = short_hash(&[destination, topic]) + &short_hash(&[topic, destination, ""]);
        Self { key, name: name.into() }
    }
}

/// A table or view that the warehouse has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub is_view: bool,
    /// Its comment or description.
    pub comment: Option<String>,
    /// Stays the same for as long as the table lives, and differs once it has been replaced.
    pub identity: String,
}

/// Takes the rows of a load, one at a time.
pub type RowWriter<'a> = dyn FnMut(&[Cell<'_>]) -> Result<(), Fault> + 'a;

/// Hands every row to the writer. It is called once.
pub type Rows<'a> = dyn FnMut(&mut RowWriter<'_>) -> Result<(), Fault> + 'a;

pub trait Session: Send {
    /// Runs the statements in order, as one transaction or else one by one. A statement whose
    /// reply is lost must not run twice.
    fn execute(&mut self, statements: &[String]) -> Result<(), Fault>;

    fn sweep(&mut self, sweep: &Sweep) -> Result<(), Fault> {
        self.execute(&[sweep.to_string()])
    }

    /// Every column of the result is text.
    fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Fault>;

    /// A schema's tables and views: at least those whose names fold to one of `names`.
    /// None if there is no such schema. It must cost no warehouse money.
    fn list(&mut self, schema: &str, names: &[String]) -> Result<Option<Vec<Listed>>, Fault>;

    /// A table's columns, each with its type as [`Dialect::column_type`] spells it.
    /// It first completes a `retype` that was cut short.
    fn columns(&mut self, table: &PhysicalName) -> Result<Vec<(String, String)>, Fault>;

    /// Those of a table's columns that an INSERT cannot leave out.
    fn required_columns(&mut self, _table: &PhysicalName) -> Result<Vec<String>, Fault> {
        Ok(Vec::new())
    }

    /// Changes a column's type from `found`, and keeps its description. Unless the type is wider, a
    /// copy follows, so values that do not fit may become NULL. A crash at any step loses nothing.
    fn retype(&mut self, table: &PhysicalName, column: &Column, found: &str) -> Result<(), Fault>;

    /// Renames a column with `statement`. False if this warehouse cannot rename that one.
    fn rename(
        &mut self,
        _table: &PhysicalName,
        _from: &str,
        _to: &str,
        statement: &str,
    ) -> Result<bool, Fault> {
        self.execute(&[statement.to_owned()]).map(|()| true)
    }

    /// False if the table's layout depends on the column, so that it cannot be dropped.
    fn can_drop(&mut self, _table: &PhysicalName, _column: &str) -> Result<bool, Fault> {
        Ok(true)
    }

    /// Gives an adopted table the comment, if [`Listed::identity`] needs it to have one.
    fn make_identifiable(&mut self, _table: &PhysicalName, _comment: &str) -> Result<(), Fault> {
        Ok(())
    }

    /// Creates a view, or changes its query and keeps its grants and description.
    fn define_view(&mut self, view: &PhysicalName, select: &str) -> Result<(), Fault>;

    /// Puts rows in a staging table with columns `c0`, `c1` and so on, and returns its name in
    /// SQL. It lasts until the next call, or the session's end. There may be no rows, or more
    /// than memory holds.
    fn stage(&mut self, columns: &[Staged], rows: &mut Rows<'_>) -> Result<String, Fault>;

    /// Cancels the unfinished statements of other sessions with this one's [`Purpose::key`], such
    /// as a killed sink's, and returns once none is left.
    fn stop_strays(&mut self) -> Result<(), Fault>;

    /// What the session has used since the last call.
    fn take_usage(&mut self) -> Usage;
}
