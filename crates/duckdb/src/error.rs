use skidway_core::Fault;
use skidway_warehouse::OUT_OF_MEMORY;

/// DuckDB's C API gives no error code, but each message starts with its exception's type.
/// Only the file's lock is transient.
pub(crate) fn classify(error: duckdb::Error) -> Fault {
    let message = error.to_string();
    // Later lines quote the statement.
    let summary = message.lines().next().unwrap_or_default().trim_end_matches('.');
    let exception = summary.split_once(" Error:").map_or("unknown", |(exception, _)| exception);
    // The appender's errors come without their type.
    let is_memory = exception == "unknown"
        && ["to allocate", "not allocate", "to pin block"]
            .iter()
            .any(|words| summary.contains(words));
    match if is_memory { "Out of Memory" } else { exception } {
        "IO" if summary.contains("Could not set lock") => locked(),
        "IO" | "Permission" => Fault::table(
            "warehouse_unavailable",
            format!("DuckDB cannot use its file: {summary}"),
            "Check duckdb.path, its folder's permissions, and the free space there.",
        ),
        "Out of Memory" => Fault::table(
            OUT_OF_MEMORY,
            format!("DuckDB failed: {summary}"),
            "Raise the destination's duckdb.memory.",
        ),
        "Catalog" | "Binder" | "Dependency" | "Serialization" => Fault::table(
            "warehouse_table",
            format!("DuckDB failed: {summary}"),
            "Undo any change to the table, or drop it and Skidway fills it again.",
        ),
        // The remaining messages may quote a row's values, so only their type is passed on.
        "Conversion" | "Invalid Input" | "Out of Range" => Fault::record(
            "value_refused",
            format!("DuckDB refused a value ({exception} Error)"),
            "Correct the value in MySQL.",
        ),
        _ => Fault::table(
            "warehouse_error",
            format!("DuckDB failed ({exception} Error)"),
            "Remove any constraint or index added to the table, or drop it and Skidway fills it again.",
        ),
    }
}

pub(crate) fn locked() -> Fault {
    Fault::transient(
        "warehouse_locked",
        "another process holds the DuckDB file",
        "Close other connections to it. Read with `skidway query`, which holds it only briefly.",
    )
}
