//! `skidway query`: SQL that only reads, on a DuckDB file.

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use skidway_config::Config;
use skidway_duckdb::{Answer, AnswerColumn, Duckdb};

use crate::call::{Call, select};
use crate::exit::Failure;
use crate::output::table;

const MAX_REMOTE_ROWS: usize = 100_000;

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Query")]
pub struct Request {
    sql: String,
    /// Needed if the config has several DuckDB files
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let destinations = select("destination", &call.config.destinations, &request.destination)?;
    let file = only_file(call.config, &destinations)?;
    let path = &file.path;
    if !path.exists() {
        return Err(Failure::new(vec![format!(
            "{} does not exist yet: run the sink first",
            path.display()
        )]));
    }
    let Answer { columns, rows } = match call.is_remote {
        true => Duckdb::new(file).query_confined(&request.sql, MAX_REMOTE_ROWS + 1)?,
        false => Duckdb::new(file).query(&request.sql)?,
    };
    if call.is_remote && rows.len() > MAX_REMOTE_ROWS {
        return Err(Failure::usage(format!(
            "the result has over {MAX_REMOTE_ROWS} rows: ask for less, or use the command line"
        )));
    }
    if call.out.is_json {
        let object = |row: Vec<Option<String>>| -> Map<_, _> {
            columns.iter().zip(row).map(json_field).collect()
        };
        return call.out.print_json(&rows.into_iter().map(object).collect::<Vec<_>>());
    }
    let header = columns.into_iter().map(|column| column.name).collect();
    let texts = |row: Vec<Option<String>>| {
        row.into_iter().map(|cell| cell.unwrap_or_else(|| "NULL".into())).collect()
    };
    call.out.print(&table(
        &std::iter::once(header).chain(rows.into_iter().map(texts)).collect::<Vec<_>>(),
    ))
}

fn only_file<'a>(
    config: &'a Config,
    destinations: &[&str],
) -> Result<&'a skidway_config::Duckdb, Failure> {
    let mut files =
        destinations.iter().filter_map(|name| config.destinations[*name].duckdb.as_ref());
    match (files.next(), files.next()) {
        (Some(file), None) => Ok(file),
        (Some(_), Some(_)) => Err(Failure::usage(
            "the config has several destinations: choose one with --destination",
        )),
        (None, _) => Err(Failure::usage(format!(
            "`query` reads only DuckDB files, which a running sink keeps other clients out of. \
             For {}, use that destination's own console or client",
            destinations.join(" and ")
        ))),
    }
}

fn json_field((column, cell): (&AnswerColumn, Option<String>)) -> (String, Value) {
    let value = cell.map_or(Value::Null, |text| {
        // Infinity, and integers past 64 bits, stay text rather than be rounded.
        let is_exact = |value: &Value| !value.is_f64() || text.contains(['.', 'e']);
        let scalar =
            column.is_json_scalar.then(|| text.parse::<Value>().ok()).flatten().filter(is_exact);
        scalar.unwrap_or(Value::String(text))
    });
    (column.name.clone(), value)
}
