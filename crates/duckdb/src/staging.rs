//! The staging table, which is temporary and one connection's own.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use duckdb::Connection;
use duckdb::arrow::array::RecordBatch;
use skidway_core::Fault;
use skidway_warehouse::{Rows, Staged, write_batches};

use crate::error::classify;

const STAGING: &str = "staging";

/// Returns the table's name. DuckDB takes each batch on another thread while the next is made.
pub(crate) fn stage(
    connection: &mut Connection,
    columns: &[Staged],
    rows: &mut Rows<'_>,
) -> Result<String, Fault> {
    connection.execute_batch(&create(columns)).map_err(classify)?;
    thread::scope(|scope| {
        let (sender, batches) = sync_channel(1);
        let appender = scope.spawn(move || append(connection, batches));
        let written = write_batches(columns, rows, &mut move |batch, _| {
            // The appender has failed, and says why below.
            sender.send(batch).map_err(|_| classify(duckdb::Error::AppendError))
        });
        let appended = appender.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        appended.map_err(classify).and(written)
    })?;
    Ok(format!("temp.main.{STAGING}"))
}

fn create(columns: &[Staged]) -> String {
    let definition = |(index, staged): (usize, &Staged)| match staged {
        Staged::Int => format!("c{index} BIGINT"),
        Staged::Float => format!("c{index} DOUBLE"),
        Staged::Text => format!("c{index} VARCHAR"),
    };
    let definitions = Vec::from_iter(columns.iter().enumerate().map(definition));
    format!("CREATE OR REPLACE TEMP TABLE {STAGING} ({})", definitions.join(", "))
}

fn append(connection: &mut Connection, batches: Receiver<RecordBatch>) -> duckdb::Result<()> {
    let mut appender = connection.appender_to_catalog_and_db(STAGING, "temp", "main")?;
    batches.into_iter().try_for_each(|batch| appender.append_record_batch(batch))?;
    appender.flush()
}
