//! The documented type table: what each MySQL type becomes in each warehouse.

use anyhow::{Result, bail};

use crate::destination::Kind;

/// How values of a type are compared.
#[derive(Clone, Copy)]
pub enum Reading {
    Signed,
    Unsigned,
    Decimal,
    Float,
    Instant,
    Duration,
    Text,
    Bytes,
    Json,
    Vector,
}

pub struct Mapping {
    pub reading: Reading,
    /// In DuckDB, BigQuery, Snowflake and Databricks.
    types: [String; 4],
}

impl Mapping {
    pub fn of(mysql_type: &str, unsigned: bool, precision: u8, scale: u8) -> Result<Self> {
        let row = |reading, types: [&str; 4]| Self { reading, types: types.map(str::to_owned) };
        let integer = |duckdb: &str, is_64_bits: bool| match unsigned {
            true => {
                let (bigquery, databricks) =
                    if is_64_bits { ("NUMERIC", "DECIMAL(20,0)") } else { ("INT64", "BIGINT") };
                row(Reading::Unsigned, [&format!("U{duckdb}"), bigquery, "NUMBER", databricks])
            }
            false => row(Reading::Signed, [duckdb, "INT64", "NUMBER", "BIGINT"]),
        };
        Ok(match mysql_type {
            "tinyint" => integer("TINYINT", false),
            "smallint" => integer("SMALLINT", false),
            "mediumint" | "int" => integer("INTEGER", false),
            "bigint" => integer("BIGINT", true),
            "year" => row(Reading::Unsigned, ["SMALLINT", "INT64", "NUMBER", "BIGINT"]),
            "bit" => row(Reading::Unsigned, ["UBIGINT", "NUMERIC", "NUMBER", "DECIMAL(20,0)"]),
            "decimal" => Self::decimal(precision, scale),
            "float" => row(Reading::Float, ["FLOAT", "FLOAT64", "FLOAT", "FLOAT"]),
            "double" => row(Reading::Float, ["DOUBLE", "FLOAT64", "FLOAT", "DOUBLE"]),
            "date" => row(Reading::Instant, ["DATE"; 4]),
            "datetime" => {
                row(Reading::Instant, ["TIMESTAMP", "DATETIME", "TIMESTAMP_NTZ", "TIMESTAMP_NTZ"])
            }
            "timestamp" => row(
                Reading::Instant,
                ["TIMESTAMP WITH TIME ZONE", "TIMESTAMP", "TIMESTAMP_TZ", "TIMESTAMP"],
            ),
            "time" => row(Reading::Duration, ["INTERVAL", "INTERVAL", "VARCHAR", "STRING"]),
            "json" => row(Reading::Json, ["JSON", "JSON", "VARIANT", "STRING"]),
            "vector" => {
                row(Reading::Vector, ["FLOAT[]", "ARRAY<FLOAT64>", "ARRAY", "ARRAY<FLOAT>"])
            }
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "enum"
            | "set" | "uuid" | "inet4" | "inet6" => {
                row(Reading::Text, ["VARCHAR", "STRING", "VARCHAR", "STRING"])
            }
            "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob"
            | "geometry" | "point" | "linestring" | "polygon" | "multipoint"
            | "multilinestring" | "multipolygon" | "geomcollection" | "geometrycollection" => {
                row(Reading::Bytes, ["BLOB", "BYTES", "BINARY", "BINARY"])
            }
            other => bail!("the oracle does not know the type {other}"),
        })
    }

    /// Exact text, where no decimal type holds every value.
    fn decimal(precision: u8, scale: u8) -> Self {
        let bigquery = match (precision - scale, scale) {
            (..=29, ..=9) => "NUMERIC",
            (..=38, _) => "BIGNUMERIC",
            _ => "STRING",
        };
        let [duckdb, snowflake] = match (precision, scale) {
            (39.., _) => ["VARCHAR".to_owned(), "VARCHAR".to_owned()],
            (_, 0) => [format!("DECIMAL({precision},0)"), "NUMBER".to_owned()],
            _ => [format!("DECIMAL({precision},{scale})"), format!("NUMBER(*,{scale})")],
        };
        let databricks = if precision > 38 { "STRING".to_owned() } else { duckdb.clone() };
        Self {
            reading: Reading::Decimal,
            types: [duckdb, bigquery.to_owned(), snowflake, databricks],
        }
    }

    pub fn warehouse_type(&self, kind: Kind) -> &str {
        let [duckdb, bigquery, snowflake, databricks] = &self.types;
        match kind {
            Kind::DuckDb => duckdb,
            Kind::BigQuery => bigquery,
            Kind::Snowflake => snowflake,
            Kind::Databricks => databricks,
        }
    }
}
