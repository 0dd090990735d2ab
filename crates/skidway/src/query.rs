use serde_json::{Map, Value};
use skidway_config::Destination;
use skidway_duckdb::{Answer, AnswerColumn, Duckdb};

use crate::exit::Failure;
use crate::output::{print, print_json, table};

pub fn run(destination: &Destination, sql: &str, json: bool) -> Result<(), Failure> {
    let path = &destination.duckdb.path;
    if !path.exists() {
        return Err(Failure::new(vec![format!(
            "{} does not exist yet: run the sink first",
            path.display()
        )]));
    }
    let Answer { columns, rows } = Duckdb::new(&destination.duckdb).query(sql)?;
    if json {
        let object = |row: Vec<Option<String>>| -> Map<_, _> {
            columns.iter().zip(row).map(json_field).collect()
        };
        return print_json(&rows.into_iter().map(object).collect::<Vec<_>>());
    }
    let header = columns.into_iter().map(|column| column.name).collect();
    let texts = |row: Vec<Option<String>>| {
        row.into_iter().map(|cell| cell.unwrap_or_else(|| "NULL".into())).collect()
    };
    print(&table(&std::iter::once(header).chain(rows.into_iter().map(texts)).collect::<Vec<_>>()))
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
