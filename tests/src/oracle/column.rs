//! The documented type table: what each MySQL column becomes, and how each side is read.

use anyhow::{Result, bail, ensure};

use super::text;
use crate::mysql::{self, Session};
use crate::warehouse;

pub struct Column {
    pub name: String,
    pub warehouse_type: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Signed,
    Unsigned,
    Decimal,
    Float,
    Instant,
    Duration,
    Text,
    Bytes,
    Json,
}

impl Column {
    /// Every column, invisible ones included.
    pub fn of_table(session: &mut Session, database: &str, table: &str) -> Result<Vec<Self>> {
        let rows = session.rows(&format!(
            "SELECT column_name, data_type, column_type LIKE '% unsigned%',
                    numeric_precision, numeric_scale
             FROM information_schema.columns WHERE table_schema = {} AND table_name = {}
             ORDER BY ordinal_position",
            mysql::literal(database),
            mysql::literal(table)
        ))?;
        ensure!(!rows.is_empty(), "MySQL has no {database}.{table}");
        let column = |row: mysql::Row| {
            let field = |index: usize| row[index].as_deref().unwrap_or_default();
            let (kind, warehouse_type) = map(field(1), field(2) == "1", field(3), field(4))?;
            Ok(Self { name: field(0).to_owned(), warehouse_type, kind })
        };
        rows.into_iter().map(column).collect()
    }

    pub fn mysql_expression(&self) -> String {
        let name = mysql::quote(&self.name);
        match self.kind {
            Kind::Signed => format!("CAST({name} AS SIGNED)"),
            Kind::Unsigned => format!("CAST({name} AS UNSIGNED)"),
            // A FLOAT prints with too few digits to tell its neighbours apart.
            Kind::Float => format!("CAST({name} AS DOUBLE)"),
            Kind::Bytes => format!("HEX({name})"),
            _ => name,
        }
    }

    pub fn duckdb_expression(&self) -> String {
        let name = warehouse::quote(&self.name);
        match self.kind {
            Kind::Float => format!("{name}::DOUBLE"),
            Kind::Instant => {
                format!("strftime(make_timestamp(epoch_us({name})), '%Y-%m-%d %H:%M:%S.%f')")
            }
            Kind::Duration => format!("epoch_us({name})"),
            Kind::Bytes => format!("hex({name})"),
            _ => name,
        }
    }

    pub fn canonical_from_mysql(&self, value: String) -> Result<Option<String>> {
        match self.kind {
            Kind::Instant => text::calendar_instant(&value),
            Kind::Duration => Ok(Some(text::duration_micros(&value)?.to_string())),
            _ => self.canonical_from_duckdb(value),
        }
    }

    pub fn canonical_from_duckdb(&self, value: String) -> Result<Option<String>> {
        Ok(Some(match self.kind {
            Kind::Decimal => text::decimal(&value),
            Kind::Float => format!("{:?}", value.parse::<f64>()?),
            Kind::Json => text::json(&value)?,
            _ => value,
        }))
    }
}

fn map(mysql_type: &str, unsigned: bool, precision: &str, scale: &str) -> Result<(Kind, String)> {
    let integer = |name: &str| match unsigned {
        true => (Kind::Unsigned, format!("U{name}")),
        false => (Kind::Signed, name.to_owned()),
    };
    Ok(match mysql_type {
        "tinyint" => integer("TINYINT"),
        "smallint" => integer("SMALLINT"),
        "mediumint" | "int" => integer("INTEGER"),
        "bigint" => integer("BIGINT"),
        "year" => (Kind::Unsigned, "SMALLINT".into()),
        "bit" => (Kind::Unsigned, "UBIGINT".into()),
        "decimal" if precision.parse::<u8>()? > 38 => (Kind::Text, "VARCHAR".into()),
        "decimal" => (Kind::Decimal, format!("DECIMAL({precision},{scale})")),
        "float" => (Kind::Float, "FLOAT".into()),
        "double" => (Kind::Float, "DOUBLE".into()),
        "date" => (Kind::Instant, "DATE".into()),
        "datetime" => (Kind::Instant, "TIMESTAMP".into()),
        "timestamp" => (Kind::Instant, "TIMESTAMP WITH TIME ZONE".into()),
        "time" => (Kind::Duration, "INTERVAL".into()),
        "json" => (Kind::Json, "JSON".into()),
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "enum" | "set" => {
            (Kind::Text, "VARCHAR".into())
        }
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "geometry"
        | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geomcollection" => (Kind::Bytes, "BLOB".into()),
        other => bail!("the oracle does not know the type {other}"),
    })
}
