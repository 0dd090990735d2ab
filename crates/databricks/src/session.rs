//! A session of the sink. The API has none, so this holds only a label and the staged files.

use std::sync::Arc;
use std::time::Instant;

use skidway_core::{Fault, Usage};
use skidway_warehouse::{Column, Dialect, Listed, PhysicalName, Purpose, Rows, Session, Staged};

use crate::catalog::ColumnInfo;
use crate::history::Write;
use crate::label::Label;
use crate::refusal::Refusal;
use crate::staging::Staging;
use crate::statement::{Reply, Sending};
use crate::workspace::Workspace;
use crate::{catalog, history, result, retype, statement};

pub(crate) struct DatabricksSession {
    pub workspace: Arc<Workspace>,
    purpose: Purpose,
    staging: Option<Staging>,
    usage: Usage,
}

impl DatabricksSession {
    pub fn new(workspace: Arc<Workspace>, purpose: &Purpose) -> Self {
        Self { workspace, purpose: purpose.clone(), staging: None, usage: Usage::default() }
    }

    /// From the table itself. Unity Catalog has a copy, which may be behind.
    pub fn current_columns(&mut self, table: &PhysicalName) -> Result<Vec<ColumnInfo>, Fault> {
        let sql = format!("SELECT * FROM {} LIMIT 0", self.workspace.dialect.table(table));
        result::columns(self.run(&sql, Sending::Read)?)
    }

    fn run(&mut self, sql: &str, mut sending: Sending) -> Result<Reply, Fault> {
        self.workspace.unsettled.stop(&self.workspace.api, &self.purpose.key)?;
        let mut patience = self.workspace.api.patience();
        loop {
            match self.attempt(sql, sending)? {
                Ok(reply) => return Ok(reply),
                Err(refusal) if refusal.is_conflict() && patience.wait() => {}
                Err(refusal) if sending == Sending::Read && refusal.is_too_large_for_inline() => {
                    sending = Sending::ReadByLinks;
                }
                Err(refusal) => return Err(refusal.explain(sql, &self.workspace.dialect.catalog)),
            }
        }
    }

    fn attempt(&mut self, sql: &str, sending: Sending) -> Result<Result<Reply, Refusal>, Fault> {
        let (label, started) =
            (Label::new(&self.purpose, &self.workspace.pipeline), Instant::now());
        let outcome = statement::run(&self.workspace, &label, sql, sending);
        self.usage.statements += 1;
        self.usage.warehouse_millis += started.elapsed().as_millis() as u64;
        outcome.map_err(|failure| {
            if failure.may_be_running && sending == Sending::Write {
                self.workspace
                    .unsettled
                    .add(&self.purpose.key, Write { mark: label.id, id: failure.id });
                self.staging.iter_mut().for_each(Staging::abandon);
            }
            failure.fault
        })
    }
}

impl Session for DatabricksSession {
    fn execute(&mut self, statements: &[String]) -> Result<(), Fault> {
        statements.iter().try_for_each(|sql| self.run(sql, Sending::Write).map(drop))
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Fault> {
        let reply = self.run(sql, Sending::Read)?;
        result::rows(&self.workspace.api, reply)
    }

    fn list(&mut self, schema: &str, names: &[String]) -> Result<Option<Vec<Listed>>, Fault> {
        catalog::list(&self.workspace, schema, names)
    }

    fn columns(&mut self, table: &PhysicalName) -> Result<Vec<(String, String)>, Fault> {
        let columns = retype::settled_columns(self, table)?;
        Ok(columns.iter().map(|column| (column.name.clone(), column.column_type())).collect())
    }

    fn required_columns(&mut self, table: &PhysicalName) -> Result<Vec<String>, Fault> {
        let columns = catalog::columns(&self.workspace, table)?.into_iter();
        Ok(columns.filter(|it| it.nullable == Some(false)).map(|it| it.name).collect())
    }

    fn retype(&mut self, table: &PhysicalName, column: &Column, found: &str) -> Result<(), Fault> {
        retype::retype(self, table, column, found)
    }

    /// Replacing a view would drop its grants.
    fn define_view(&mut self, view: &PhysicalName, select: &str) -> Result<(), Fault> {
        let verb = if catalog::find(&self.workspace, view)?.is_some() { "ALTER" } else { "CREATE" };
        self.execute(&[format!("{verb} VIEW {} AS {select}", self.workspace.dialect.table(view))])
    }

    fn stage(&mut self, columns: &[Staged], rows: &mut Rows<'_>) -> Result<String, Fault> {
        self.staging = None;
        Ok(self.staging.insert(Staging::upload(&self.workspace, columns, rows)?).relation.clone())
    }

    fn stop_strays(&mut self) -> Result<(), Fault> {
        history::stop(&self.workspace.api, &self.purpose.key, None)
    }

    fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.usage)
    }
}
