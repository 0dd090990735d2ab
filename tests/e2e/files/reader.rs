//! Reads a local copy of a bucket as a user would, and compares it with MySQL.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skidway_tests::{mysql, paths};

use crate::scenario::Scenario;

type NamedValues = Vec<(String, Option<String>)>;

/// Every file under a folder, in order, by its path from there.
pub fn files_under(folder: &Path) -> Result<Vec<String>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(relative) = pending.pop() {
        if folder.join(&relative).is_file() {
            found.push(relative.display().to_string());
            continue;
        }
        for entry in fs::read_dir(folder.join(&relative))? {
            pending.push(relative.join(entry?.file_name()));
        }
    }
    found.sort();
    Ok(found)
}

/// Fails unless `examples/fold_files.py` gives exactly the rows of these tables of the test's database.
pub fn assert_folds_to(scenario: &Scenario, folder: &Path, tables: &[&str]) -> Result<()> {
    let printed = scenario.python("../examples/fold_files.py", &[&folder.display().to_string()])?;
    let mut folded = Vec::new();
    for line in printed.stdout.lines() {
        let line: Value = serde_json::from_str(line)?;
        let row = line["row"].as_object().context("no row")?.iter();
        let text = |value: &Value| match value {
            Value::Number(number) => json!(number.to_string()),
            other => other.clone(),
        };
        let row =
            row.filter(|(name, _)| *name != "_skidway_row").map(|(name, it)| (name, text(it)));
        folded.push(json!([line["table"], Vec::from_iter(row)]).to_string());
    }
    let mut expected = Vec::new();
    for table in tables {
        expected
            .extend(rows_of(scenario, table)?.iter().map(|row| json!([table, row]).to_string()));
    }
    folded.sort();
    expected.sort();
    let difference = folded.iter().zip(&expected).find(|(found, wanted)| found != wanted);
    ensure!(
        folded == expected,
        "{} folds to {} rows, and MySQL has {}: {difference:?}",
        folder.strip_prefix(paths::checkout()).unwrap_or(folder).display(),
        folded.len(),
        expected.len()
    );
    Ok(())
}

/// Each value is spelled as Python would.
fn rows_of(scenario: &Scenario, table: &str) -> Result<Vec<NamedValues>> {
    let mut session = scenario.session()?;
    let columns = session.rows(&format!(
        "SELECT column_name, data_type FROM information_schema.columns
         WHERE table_schema = DATABASE() AND table_name = {} ORDER BY ordinal_position",
        mysql::literal(table)
    ))?;
    let names = Vec::from_iter(columns.iter().map(|column| column[0].clone().unwrap_or_default()));
    let spelled = names.iter().zip(&columns).map(|(name, column)| match column[1].as_deref() {
        Some("datetime") => format!("CONCAT({}, '+00:00')", mysql::quote(name)),
        Some("blob") => format!("LOWER(HEX({}))", mysql::quote(name)),
        _ => mysql::quote(name),
    });
    let select = Vec::from_iter(spelled).join(", ");
    let rows = session.rows(&format!("SELECT {select} FROM {}", mysql::quote(table)))?;
    Ok(rows.into_iter().map(|row| names.iter().cloned().zip(row).collect()).collect())
}
