use std::time::Instant;

use duckdb::Connection;
use skidway_core::{Fault, Usage};
use skidway_warehouse::{
    Column, Dialect, Listed, OUT_OF_MEMORY, PhysicalName, Rows, Session, Staged, Sweep,
};

use crate::dialect::{CATALOG, DuckdbDialect, comment_on, retype};
use crate::error::classify;
use crate::file::Attachment;
use crate::staging::stage;

/// The memory that an UPDATE is allowed for each row.
const UPDATED_ROW_BYTES: usize = 2048;
/// Enough to scan most tables. DuckDB would fill any more with blocks that it never reads again.
const FRUGAL_BYTES: usize = 64 << 20;

/// One connection to the attached file. Its staging table is its own.
pub(crate) struct Client {
    pub connection: Connection,
    usage: Usage,
    is_frugal: bool,
    /// After the connection, which must close first.
    attachment: Attachment,
}

impl Client {
    pub fn new(connection: Connection, attachment: Attachment) -> Self {
        Self { connection, usage: Usage::default(), is_frugal: false, attachment }
    }

    /// A frugal client takes all the memory that it may only for a query that fails with less.
    pub fn be_frugal(&mut self, is_frugal: bool) -> Result<(), Fault> {
        self.is_frugal = is_frugal;
        let limit = self.attachment.memory().min(if is_frugal { FRUGAL_BYTES } else { usize::MAX });
        self.connection.execute_batch(&format!("SET memory_limit = '{limit}B'")).map_err(classify)
    }

    fn metered<T>(
        &mut self,
        statements: usize,
        work: impl FnOnce(&Connection) -> duckdb::Result<T>,
    ) -> Result<T, Fault> {
        let started = Instant::now();
        let result = work(&self.connection);
        self.usage.statements += statements as u64;
        self.usage.warehouse_millis += started.elapsed().as_millis() as u64;
        result.map_err(classify)
    }

    /// Rows of `N` texts from the catalog, where `function` has a row for each object.
    fn catalog<const N: usize>(
        &self,
        columns: [&str; N],
        function: &str,
        schema: &str,
        condition: &str,
    ) -> Result<Vec<[Option<String>; N]>, Fault> {
        let sql = format!(
            "SELECT {} FROM {function}() AS o WHERE database_name = '{CATALOG}' \
             AND lower(schema_name) = lower({}) AND {condition}",
            columns.join(", "),
            DuckdbDialect.text(schema),
        );
        let rows = texts(&self.connection, &sql).map_err(classify)?;
        Ok(rows.into_iter().filter_map(|row| row.try_into().ok()).collect())
    }
}

impl Session for Client {
    fn execute(&mut self, statements: &[String]) -> Result<(), Fault> {
        self.metered(statements.len(), |connection| {
            let transaction = connection.unchecked_transaction()?;
            statements.iter().try_for_each(|sql| transaction.execute_batch(sql))?;
            transaction.commit()
        })
    }

    /// Updated values stay in memory until a checkpoint.
    fn sweep(&mut self, sweep: &Sweep) -> Result<(), Fault> {
        let Sweep { table, assignments, condition, joined } = sweep;
        let Some(assignments) = assignments else { return self.execute(&[sweep.to_string()]) };
        let limit = self.attachment.memory() / UPDATED_ROW_BYTES;
        let [from, also] = [" FROM", ","]
            .map(|word| joined.as_ref().map_or(String::new(), |it| format!("{word} {it}")));
        let update = format!("UPDATE {table} SET {assignments}{from} WHERE {condition}");
        let rows = format!("FROM {table}{also} WHERE {condition}");
        let is_large = format!("SELECT count(*) > {limit} {rows}");
        let slice = format!("{update} AND rowid IN (SELECT rowid {rows} LIMIT {limit})");
        self.metered(1, |connection| {
            while connection.query_row(&is_large, [], |row| row.get(0))?
                && connection.execute(&slice, [])? > 0
            {
                connection.execute_batch(&format!("FORCE CHECKPOINT {CATALOG}"))?;
            }
            connection.execute_batch(&update)
        })
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Fault> {
        match self.metered(1, |connection| texts(connection, sql)) {
            Err(fault) if self.is_frugal && fault.code == OUT_OF_MEMORY => {
                self.be_frugal(false).and_then(|()| self.query(sql))
            }
            answer => answer,
        }
    }

    fn list(&mut self, schema: &str, _: &[String]) -> Result<Option<Vec<Listed>>, Fault> {
        if self.catalog(["schema_name"], "duckdb_schemas", schema, "TRUE")?.is_empty() {
            return Ok(None);
        }
        // DuckDB keeps no time of creation. But a copy of a table loses its comment, and a table
        // that is not a copy lacks Skidway's columns.
        let identity = "CASE WHEN comment IS NOT NULL AND contains(sql, '_skidway_seq') THEN '' ELSE 'other' END";
        let tables =
            self.catalog(["table_name", "comment", identity], "duckdb_tables", schema, "TRUE")?;
        let views =
            self.catalog(["view_name", "comment", "NULL"], "duckdb_views", schema, "TRUE")?;
        let listed = |[name, comment, identity]: [Option<String>; 3]| {
            Some(Listed {
                name: name?,
                is_view: identity.is_none(),
                comment,
                identity: identity.unwrap_or_default(),
            })
        };
        Ok(Some(tables.into_iter().chain(views).filter_map(listed).collect()))
    }

    fn columns(&mut self, table: &PhysicalName) -> Result<Vec<(String, String)>, Fault> {
        let rows = self.query(&format!(
            "SELECT column_name, column_type FROM (DESCRIBE {})",
            DuckdbDialect.table(table)
        ))?;
        let column = |row| {
            let [name, found]: [Option<String>; 2] = Vec::try_into(row).ok()?;
            name.zip(found)
        };
        Ok(rows.into_iter().filter_map(column).collect())
    }

    fn required_columns(&mut self, table: &PhysicalName) -> Result<Vec<String>, Fault> {
        let rows = self.query(&format!(
            r#"SELECT column_name FROM (DESCRIBE {}) WHERE "null" = 'NO' AND "default" IS NULL"#,
            DuckdbDialect.table(table)
        ))?;
        Ok(rows.into_iter().flatten().flatten().collect())
    }

    fn retype(&mut self, table: &PhysicalName, column: &Column, _: &str) -> Result<(), Fault> {
        self.execute(&[retype(table, column)])
    }

    fn make_identifiable(&mut self, table: &PhysicalName, comment: &str) -> Result<(), Fault> {
        let name = DuckdbDialect.text(&table.table);
        let is_bare = format!("lower(table_name) = lower({name}) AND comment IS NULL");
        if self.catalog(["table_name"], "duckdb_tables", &table.schema, &is_bare)?.is_empty() {
            return Ok(());
        }
        self.execute(&[comment_on(&format!("TABLE {}", DuckdbDialect.table(table)), comment)])
    }

    fn define_view(&mut self, view: &PhysicalName, select: &str) -> Result<(), Fault> {
        let (name, dialect) = (DuckdbDialect.table(view), DuckdbDialect);
        let is_it = |column| format!("lower({column}) = lower({})", dialect.text(&view.table));
        let own =
            self.catalog(["NULL", "comment"], "duckdb_views", &view.schema, &is_it("view_name"))?;
        let columns = self.catalog(
            ["column_name", "comment"],
            "duckdb_columns",
            &view.schema,
            &is_it("table_name"),
        )?;
        let mut statements =
            vec![format!("CREATE OR REPLACE VIEW {name} AS {}", without_catalog(select))];
        for [column, comment] in own.into_iter().chain(columns) {
            let Some(comment) = comment else { continue };
            statements.extend(match column.map(|column| dialect.identifier(&column)) {
                None => Some(comment_on(&format!("VIEW {name}"), &comment)),
                Some(column) => (select.contains(&format!(" AS {column}")))
                    .then(|| comment_on(&format!("COLUMN {name}.{column}"), &comment)),
            });
        }
        self.execute(&statements)
    }

    fn stage(&mut self, columns: &[Staged], rows: &mut Rows<'_>) -> Result<String, Fault> {
        stage(&mut self.connection, self.attachment.memory(), columns, rows)
    }

    /// A statement ends with the process that holds the file.
    fn stop_strays(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.usage)
    }
}

/// A view is stored as text, and other programs attach the file under other names.
fn without_catalog(select: &str) -> String {
    // Every other piece is a quoted name, which must stay as it is.
    let pieces = select.split('"').enumerate().map(|(index, piece)| match index % 2 {
        0 => piece.replace(&format!("FROM {CATALOG}."), "FROM "),
        _ => piece.to_owned(),
    });
    Vec::from_iter(pieces).join("\"")
}

pub(crate) fn texts(engine: &Connection, sql: &str) -> duckdb::Result<Vec<Vec<Option<String>>>> {
    let mut statement = engine.prepare(sql)?;
    let rows = statement.query_map([], |row| {
        (0..row.as_ref().column_count()).map(|index| row.get(index)).collect()
    })?;
    rows.collect()
}
