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
    memory: usize,
    columns: &[Staged],
    rows: &mut Rows<'_>,
) -> Result<String, Fault> {
    connection.execute_batch(&create(columns)).map_err(classify)?;
    thread::scope(|scope| {
        let (sender, batches) = sync_channel(0);
        let appender = scope.spawn(move || append(connection, batches, memory / 16));
        let written = write_batches(columns, rows, &mut move |batch, bytes| {
            // The appender has failed, and says why below.
            sender.send((batch, bytes)).map_err(|_| classify(duckdb::Error::AppendError))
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

/// What the appender holds cannot spill to disk, and by itself it flushes only by a count of rows.
fn append(
    connection: &mut Connection,
    batches: Receiver<(RecordBatch, usize)>,
    flush_bytes: usize,
) -> duckdb::Result<()> {
    let mut appender = connection.appender_to_catalog_and_db(STAGING, "temp", "main")?;
    let mut held = 0;
    for (batch, bytes) in batches {
        appender.append_record_batch(batch)?;
        held += bytes;
        if held >= flush_bytes {
            held = 0;
            appender.flush()?;
        }
    }
    appender.flush()
}
