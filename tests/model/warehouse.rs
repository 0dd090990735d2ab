//! A real DuckDB file that can pass for a service, and that notes all it is asked.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use skidway_core::{Fault, Usage};
use skidway_duckdb::Duckdb;
use skidway_warehouse::{
    Column, Dialect, Listed, PhysicalName, Purpose, Rows, Session, Staged, Sweep, Terms, Warehouse,
};

pub struct Watched {
    pub duckdb: Duckdb,
    terms: Terms,
    journal: Arc<Mutex<Journal>>,
}

#[derive(Default)]
pub struct Journal {
    pub sessions: usize,
    /// Each with its session's purpose.
    pub statements: Vec<(String, String)>,
    /// A statement that contains one of the texts fails so.
    pub failure: Option<(&'static [&'static str], Fault)>,
    /// How many more statements run before the sink is as good as dead.
    pub statements_left: Option<usize>,
    /// Once, just before a statement that contains the text, someone else runs the SQL.
    pub before: Option<(&'static str, &'static str)>,
}

impl Watched {
    pub fn new(duckdb: Duckdb) -> Self {
        Self { terms: duckdb.terms(), duckdb, journal: Arc::default() }
    }

    /// It merges a backlog in slices of 1 MiB.
    pub fn cramped(duckdb: Duckdb) -> Self {
        Self { terms: Terms { merge_bytes: Some(1 << 20), ..duckdb.terms() }, ..Self::new(duckdb) }
    }

    /// Its bill is in rows: see [`scans`].
    pub fn service(duckdb: Duckdb, daily_bytes_billed: Option<u64>) -> Self {
        let terms = Terms { is_service: true, daily_bytes_billed, ..Terms::default() };
        Self { terms, ..Self::new(duckdb) }
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap()
    }
}

impl Warehouse for Watched {
    fn dialect(&self) -> Arc<dyn Dialect> {
        self.duckdb.dialect()
    }

    fn terms(&self) -> Terms {
        self.terms
    }

    fn connect(&self, purpose: &Purpose) -> Result<Box<dyn Session>, Fault> {
        self.journal().sessions += 1;
        Ok(Box::new(WatchedSession {
            inner: self.duckdb.connect(purpose)?,
            purpose: purpose.name.clone(),
            journal: self.journal.clone(),
            is_billed: self.terms.is_service && purpose.name != "bookkeeping",
            rows_billed: 0,
        }))
    }

    fn may_have_changed(&self) -> bool {
        !self.terms.is_service && self.duckdb.may_have_changed()
    }
}

struct WatchedSession {
    inner: Box<dyn Session>,
    purpose: String,
    journal: Arc<Mutex<Journal>>,
    is_billed: bool,
    rows_billed: u64,
}

impl WatchedSession {
    fn note(&mut self, sql: &str) -> Result<(), Fault> {
        let mut journal = self.journal.lock().unwrap();
        journal.statements.push((self.purpose.clone(), sql.to_owned()));
        if let Some((_, fault)) = journal
            .failure
            .as_ref()
            .filter(|(texts, _)| texts.iter().any(|text| sql.contains(text)))
        {
            return Err(fault.clone());
        }
        if let Some(left) = &mut journal.statements_left {
            *left = left.checked_sub(1).ok_or_else(|| Fault::transient("killed", "", ""))?;
        }
        if let Some((_, other)) = journal.before.take_if(|(text, _)| sql.contains(*text)) {
            self.inner.execute(&[other.to_owned()])?;
        }
        drop(journal);
        for scanned in scans(sql).into_iter().filter(|_| self.is_billed) {
            let count = self.inner.query(&format!("SELECT count(*)::VARCHAR FROM {scanned}"))?;
            self.rows_billed += count[0][0].as_ref().unwrap().parse::<u64>().unwrap();
        }
        Ok(())
    }
}

/// What a statement pays for: each table that it names, once. An INSERT does not read the table
/// that it adds to, but for the rows that the first condition of its search for repeats leaves.
fn scans(sql: &str) -> BTreeSet<&str> {
    let tables =
        |prefix: &'static str| sql.split([' ', ')']).filter(move |word| word.starts_with(prefix));
    let staged = tables("temp.");
    match sql.split(' ').next() {
        Some("MERGE" | "UPDATE" | "DELETE") => staged.chain(tables("_skidway.\"db\".")).collect(),
        Some("INSERT") => {
            let search = sql.split_once("NOT EXISTS (SELECT 1 FROM ");
            staged.chain(search.and_then(|(_, rest)| rest.split(" AND ").next())).collect()
        }
        _ => BTreeSet::new(),
    }
}

impl Session for WatchedSession {
    fn execute(&mut self, statements: &[String]) -> Result<(), Fault> {
        statements.iter().try_for_each(|sql| self.note(sql))?;
        self.inner.execute(statements)
    }

    fn sweep(&mut self, sweep: &Sweep) -> Result<(), Fault> {
        self.note(&sweep.to_string())?;
        self.inner.sweep(sweep)
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Fault> {
        self.note(sql)?;
        self.inner.query(sql)
    }

    fn list(&mut self, schema: &str, names: &[String]) -> Result<Option<Vec<Listed>>, Fault> {
        self.inner.list(schema, names)
    }

    fn columns(&mut self, table: &PhysicalName) -> Result<Vec<(String, String)>, Fault> {
        self.inner.columns(table)
    }

    fn retype(&mut self, table: &PhysicalName, column: &Column, found: &str) -> Result<(), Fault> {
        self.note("(ALTER)")?;
        self.inner.retype(table, column, found)
    }

    fn define_view(&mut self, view: &PhysicalName, select: &str) -> Result<(), Fault> {
        self.note("(CREATE VIEW)")?;
        self.inner.define_view(view, select)
    }

    fn stage(&mut self, columns: &[Staged], rows: &mut Rows<'_>) -> Result<String, Fault> {
        self.note("(upload)")?;
        self.inner.stage(columns, rows)
    }

    fn stop_strays(&mut self) -> Result<(), Fault> {
        self.inner.stop_strays()
    }

    fn take_usage(&mut self) -> Usage {
        Usage { bytes_billed: std::mem::take(&mut self.rows_billed), ..self.inner.take_usage() }
    }
}
