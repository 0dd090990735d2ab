//! The judge: a warehouse table must equal its MySQL table in columns, types and values.

mod column;
mod text;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use self::column::Column;
use crate::mysql::{self, Row, Session};
use crate::warehouse::{self, CATALOG, Warehouse};

/// What a MySQL table held when it was read.
pub struct Expected {
    pub database: String,
    pub table: String,
    columns: Vec<Column>,
    rows: Vec<Row>,
}

pub fn table_names(session: &mut Session, database: &str) -> Result<Vec<String>> {
    session.column(&format!(
        "SELECT table_name FROM information_schema.tables
         WHERE table_schema = {} AND table_type = 'BASE TABLE'",
        mysql::literal(database)
    ))
}

pub fn read_database(session: &mut Session, database: &str) -> Result<Vec<Expected>> {
    let names = table_names(session, database)?;
    ensure!(!names.is_empty(), "{database} has no tables to compare");
    let read = |table: &String| Expected::read(session, database, table);
    names.iter().map(read).collect()
}

/// Fails at the first table that is not live or not equal.
pub fn compare(tables: &[Expected], warehouse: &Warehouse) -> Result<()> {
    for table in tables {
        table.compare(warehouse, "live")?;
    }
    Ok(())
}

impl Expected {
    pub fn read(session: &mut Session, database: &str, table: &str) -> Result<Self> {
        let columns = Column::of_table(session, database, table)?;
        let list: Vec<String> = columns.iter().map(Column::mysql_expression).collect();
        let rows = session.rows(&format!(
            "SELECT {} FROM {}.{}",
            list.join(", "),
            mysql::quote(database),
            mysql::quote(table)
        ))?;
        Ok(Self {
            database: database.to_owned(),
            table: table.to_owned(),
            rows: canonical(rows, &columns, Column::canonical_from_mysql)?,
            columns,
        })
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Fails unless the warehouse has this table, equal and in this state.
    pub fn compare(&self, warehouse: &Warehouse, state: &str) -> Result<()> {
        let compare = || {
            let target = warehouse.target(&self.database, &self.table)?;
            ensure!(target.state == state, "it is not {state}: {target:?}");
            let name = [CATALOG, &target.schema, &target.table].map(warehouse::quote);
            let name = name.join(".");
            self.compare_columns(warehouse, &name)?;
            self.compare_rows(warehouse, &name)
        };
        compare().with_context(|| format!("table {}.{}", self.database, self.table))
    }

    fn compare_columns(&self, warehouse: &Warehouse, name: &str) -> Result<()> {
        // Both systems ignore the case of a column's name.
        let mut found: BTreeMap<String, String> = warehouse
            .rows(&format!("DESCRIBE {name}"))?
            .into_iter()
            .filter_map(|row| Some((row[0].as_ref()?.to_ascii_lowercase(), row[1].clone()?)))
            .collect();
        for column in &self.columns {
            let found = found.remove(&column.name.to_ascii_lowercase());
            ensure!(
                found.as_ref() == Some(&column.warehouse_type),
                "column {} should be {}, but is {found:?}",
                column.name,
                column.warehouse_type
            );
        }
        Ok(())
    }

    fn compare_rows(&self, warehouse: &Warehouse, name: &str) -> Result<()> {
        let count: usize = warehouse.value(&format!("SELECT count(*) FROM {name}"))?;
        let list: Vec<String> = self.columns.iter().map(Column::duckdb_expression).collect();
        let rows = warehouse.rows(&format!("SELECT {} FROM {name}", list.join(", ")))?;
        let rows = canonical(rows, &self.columns, Column::canonical_from_duckdb)?;
        ensure!(
            rows == self.rows,
            "MySQL has {} rows and the warehouse {count}; in sorted order they first differ at {}",
            self.rows.len(),
            self.first_difference(&rows)
        );
        Ok(())
    }

    fn first_difference(&self, found: &[Row]) -> String {
        let Some((expected, found)) = self.rows.iter().zip(found).find(|(a, b)| a != b) else {
            let common = self.rows.len().min(found.len());
            let extra = self.rows.get(common).or(found.get(common));
            return format!("an extra row, {:.300}", format!("{extra:?}"));
        };
        let mut report = format!("the row that starts with {:.80}", format!("{:?}", found[0]));
        for (column, (expected, found)) in self.columns.iter().zip(expected.iter().zip(found)) {
            if expected != found {
                let difference = text::difference(expected.as_deref(), found.as_deref());
                report += &format!("\n  {}: {difference}", column.name);
            }
        }
        report
    }
}

/// Rows in the one form that both sides share, sorted, so that they compare as multisets.
fn canonical(
    mut rows: Vec<Row>,
    columns: &[Column],
    convert: fn(&Column, String) -> Result<Option<String>>,
) -> Result<Vec<Row>> {
    for row in &mut rows {
        for (value, column) in row.iter_mut().zip(columns) {
            if let Some(text) = value.take() {
                *value = convert(column, text).with_context(|| column.name.clone())?;
            }
        }
    }
    rows.sort();
    Ok(rows)
}
