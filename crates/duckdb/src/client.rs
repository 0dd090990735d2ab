use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use duckdb::types::{ToSqlOutput, ValueRef};
use duckdb::{Connection, ToSql};
use skidway_core::{Class, Fault, Finding};
use skidway_warehouse::{Cell, Dialect, PhysicalName, RowWriter, Session, Staged, Warehouse};

use crate::dialect::{CATALOG, DuckdbDialect};
use crate::error::classify;

const STAGING: &str = "staging";

/// A DuckDB file. It is attached only for a load, since a writer shuts out every reader.
pub struct Duckdb {
    path: PathBuf,
    memory: usize,
    /// Kept between loads, because starting it takes longer than a small load.
    engine: Option<Connection>,
    /// The file's time and size as the last session left it.
    left_as: Option<(SystemTime, u64)>,
}

impl Duckdb {
    pub fn new(config: &skidway_config::Duckdb) -> Self {
        Self { path: config.path.clone(), memory: config.memory, engine: None, left_as: None }
    }

    /// Looks for what would stop a load, and creates nothing.
    pub fn check(&mut self) -> Vec<Finding> {
        let folder =
            self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        if !folder.is_dir() {
            let cause = format!("the folder {} does not exist", folder.display());
            return vec![Finding::problem(
                "warehouse_unavailable",
                cause,
                "Create it, or correct duckdb.path.",
            )];
        }
        match self.path.exists().then(|| self.attach(true).map(drop)) {
            Some(Err(fault)) if fault.class == Class::Transient => {
                vec![Finding::advice(
                    fault.code,
                    fault.cause,
                    "That is normal while a sink is loading.",
                )]
            }
            Some(Err(fault)) => vec![fault.into()],
            None | Some(Ok(())) => Vec::new(),
        }
    }

    pub(crate) fn attach(&mut self, read_only: bool) -> Result<Attached<'_>, Fault> {
        let engine = match self.engine.take() {
            Some(engine) => engine,
            None => self.start_engine().map_err(classify)?,
        };
        let path = DuckdbDialect.text(&self.path.to_string_lossy());
        let access = if read_only { "READ_ONLY" } else { "READ_WRITE" };
        if let Err(error) =
            engine.execute_batch(&format!("ATTACH {path} AS {CATALOG} (TYPE DUCKDB, {access})"))
        {
            self.engine = Some(engine);
            return Err(classify(error));
        }
        Ok(Attached { engine: Some(engine), file: self })
    }

    fn start_engine(&self) -> duckdb::Result<Connection> {
        // An engine of its own for each process, so that two never share files to spill into.
        let spill =
            std::env::temp_dir().join(format!("skidway-duckdb-{}-{:p}", std::process::id(), self));
        let config = duckdb::Config::default()
            .with("autoinstall_known_extensions", "false")?
            .with("preserve_insertion_order", "false")?
            .with("temp_directory", spill.to_string_lossy())?
            // Each thread needs working memory, so on a large machine the limit must bound them.
            .threads(threads_within(self.memory))?
            .max_memory(&format!("{}B", self.memory))?;
        Connection::open_in_memory_with_flags(config)
    }

    fn fingerprint(&self) -> Option<(SystemTime, u64)> {
        let file = self.path.metadata().ok()?;
        Some((file.modified().ok()?, file.len()))
    }
}

fn threads_within(memory: usize) -> i64 {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (memory / (256 << 20)).clamp(1, cores) as i64
}

impl Warehouse for Duckdb {
    fn dialect(&self) -> Arc<dyn Dialect> {
        Arc::new(DuckdbDialect)
    }

    fn connect(&mut self) -> Result<Box<dyn Session + '_>, Fault> {
        Ok(Box::new(self.attach(false)?))
    }

    fn may_have_changed(&self) -> bool {
        self.left_as.is_none() || self.fingerprint() != self.left_as
    }
}

pub(crate) struct Attached<'a> {
    /// Some until it is dropped.
    engine: Option<Connection>,
    file: &'a mut Duckdb,
}

impl Attached<'_> {
    pub fn engine(&self) -> &Connection {
        self.engine.as_ref().expect("only drop takes the engine")
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        // An engine that cannot let go of the file is closed, which does.
        let detach = format!("DROP TABLE IF EXISTS temp.{STAGING}; USE memory; DETACH {CATALOG}");
        self.file.engine =
            self.engine.take().filter(|engine| engine.execute_batch(&detach).is_ok());
        self.file.left_as = self.file.fingerprint();
    }
}

impl Session for Attached<'_> {
    fn execute(&mut self, statements: &[String]) -> Result<(), Fault> {
        let transaction = self.engine().unchecked_transaction().map_err(classify)?;
        statements.iter().try_for_each(|sql| transaction.execute_batch(sql)).map_err(classify)?;
        transaction.commit().map_err(classify)
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Fault> {
        texts(self.engine(), sql).map_err(classify)
    }

    fn tables(&mut self) -> Result<Vec<(PhysicalName, Option<String>)>, Fault> {
        let rows = self.query(&format!(
            "SELECT schema_name, table_name, comment FROM duckdb_tables() WHERE database_name = '{CATALOG}'"
        ))?;
        let table = |row| {
            let [schema, table, comment]: [Option<String>; 3] = Vec::try_into(row).ok()?;
            Some((PhysicalName { schema: schema?, table: table? }, comment))
        };
        Ok(rows.into_iter().filter_map(table).collect())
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

    /// A statement's updates, and its long values, cannot spill to disk.
    fn merge_limit(&self) -> usize {
        self.file.memory / 8
    }

    fn stage(
        &mut self,
        columns: &[Staged],
        rows: &mut dyn FnMut(&mut RowWriter<'_>) -> Result<(), Fault>,
    ) -> Result<String, Fault> {
        let definition = |(index, staged): (usize, &Staged)| match staged {
            Staged::Int => format!("c{index} BIGINT"),
            Staged::Float => format!("c{index} DOUBLE"),
            Staged::Text => format!("c{index} VARCHAR"),
        };
        let definitions: Vec<_> = columns.iter().enumerate().map(definition).collect();
        let create = format!("CREATE OR REPLACE TEMP TABLE {STAGING} ({})", definitions.join(", "));
        self.engine().execute_batch(&create).map_err(classify)?;
        let mut appender =
            self.engine().appender_to_catalog_and_db(STAGING, "temp", "main").map_err(classify)?;
        rows(&mut |cells| {
            appender
                .append_row(duckdb::appender_params_from_iter(cells.iter().map(Bound)))
                .map_err(classify)
        })?;
        appender.flush().map_err(classify)?;
        Ok(format!("temp.main.{STAGING}"))
    }
}

pub(crate) fn texts(engine: &Connection, sql: &str) -> duckdb::Result<Vec<Vec<Option<String>>>> {
    let mut statement = engine.prepare(sql)?;
    let rows = statement.query_map([], |row| {
        (0..row.as_ref().column_count()).map(|index| row.get(index)).collect()
    })?;
    rows.collect()
}

struct Bound<'a>(&'a Cell<'a>);

impl ToSql for Bound<'_> {
    fn to_sql(&self) -> duckdb::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self.0 {
            Cell::Null => ValueRef::Null,
            Cell::Int(number) => ValueRef::BigInt(*number),
            Cell::Float(number) => ValueRef::Double(*number),
            Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        }))
    }
}
