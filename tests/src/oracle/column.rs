//! A MySQL column, and how each side's values of it are read and spelt.

use anyhow::{Result, bail, ensure};
use ring::digest;

use super::text;
use super::types::{Mapping, Reading};
use crate::destination::Kind;
use crate::mysql::{self, Session};
use crate::warehouse::Field;

pub struct Column {
    pub name: String,
    mapping: Mapping,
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
            let number = |index: usize| field(index).parse().unwrap_or_default();
            let mapping = Mapping::of(field(1), field(2) == "1", number(3), number(4))?;
            Ok(Self { name: field(0).to_owned(), mapping })
        };
        rows.into_iter().map(column).collect()
    }

    /// The warehouse's column for this one, which must have the documented type.
    pub fn find_in<'a>(&self, fields: &'a [Field], kind: Kind) -> Result<&'a Field> {
        let hash = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, self.name.as_bytes());
        let hash: String = hash.as_ref()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        // Like MySQL, every warehouse ignores or folds the case of a column's name.
        let same = |field: &&Field| field.name.eq_ignore_ascii_case(&self.name);
        let replaces = |field: &&Field| field.name.to_lowercase().ends_with(&format!("_{hash}"));
        let expected = self.mapping.warehouse_type(kind);
        match fields.iter().find(same).or_else(|| fields.iter().find(replaces)) {
            Some(field) if field.data_type == expected => Ok(field),
            found => bail!("column {} should be {expected}, but is {found:?}", self.name),
        }
    }

    pub fn mysql_expression(&self) -> String {
        let name = mysql::quote(&self.name);
        match self.mapping.reading {
            Reading::Signed => format!("CAST({name} AS SIGNED)"),
            Reading::Unsigned => format!("CAST({name} AS UNSIGNED)"),
            // A FLOAT prints with too few digits to tell its neighbours apart.
            Reading::Float => format!("{name} * 1e0"),
            Reading::Bytes | Reading::Vector => format!("HEX({name})"),
            _ => name,
        }
    }

    /// `name` is quoted.
    pub fn warehouse_expression(&self, name: String, kind: Kind) -> String {
        match (kind, self.mapping.reading) {
            (Kind::DuckDb, Reading::Float) => format!("{name}::DOUBLE"),
            (Kind::DuckDb, Reading::Vector) => format!("{name}::DOUBLE[]"),
            (Kind::DuckDb, Reading::Instant) => format!("epoch_us({name})"),
            (Kind::DuckDb, Reading::Duration) => format!("epoch_us({name})"),
            (Kind::DuckDb, Reading::Bytes) => format!("hex({name})"),
            (Kind::BigQuery, Reading::Instant) => format!("UNIX_MICROS(TIMESTAMP({name}))"),
            (Kind::BigQuery, Reading::Bytes) => format!("UPPER(TO_HEX({name}))"),
            // Snowflake's JSON results round a FLOAT.
            (Kind::Snowflake, Reading::Float) => {
                format!("TO_VARCHAR({name}, 'S9.9999999999999999EEEE')")
            }
            (Kind::Snowflake, Reading::Instant) => format!("{name}::TIMESTAMP_NTZ"),
            (Kind::Databricks, Reading::Float) => format!("STRING(DOUBLE({name}))"),
            (Kind::Databricks, Reading::Vector) => format!("STRING(CAST({name} AS ARRAY<DOUBLE>))"),
            (Kind::Databricks, Reading::Bytes) => format!("HEX({name})"),
            // Only a TIMESTAMP has a zone. The others are read as UTC, whatever the session's is.
            (Kind::Databricks, Reading::Instant) => match self.mapping.warehouse_type(kind) {
                "TIMESTAMP" => format!("UNIX_MICROS({name})"),
                _ => {
                    format!("UNIX_MICROS(TIMESTAMP(STRING(CAST({name} AS TIMESTAMP_NTZ)) || 'Z'))")
                }
            },
            _ => name,
        }
    }

    pub fn canonical_from_mysql(&self, value: String) -> Result<Option<String>> {
        match self.mapping.reading {
            Reading::Instant => text::calendar_instant(&value),
            Reading::Vector => {
                let float = |at| {
                    Ok(f32::from_bits(u32::from_str_radix(&value[at..at + 8], 16)?.swap_bytes())
                        .into())
                };
                let floats =
                    (0..value.len()).step_by(8).map(float).collect::<Result<Vec<f64>>>()?;
                Ok(Some(format!("{floats:?}")))
            }
            Reading::Duration => Ok(Some(text::duration_micros(&value)?.to_string())),
            _ => self.canonical(value).map(Some),
        }
    }

    /// A canonical value as the warehouse is documented to keep it.
    pub fn as_kept_by(&self, value: String, kind: Kind) -> String {
        match (kind, self.mapping.reading) {
            (Kind::BigQuery, Reading::Json) => text::json_with_doubles(&value),
            _ => value,
        }
    }

    pub fn canonical_from_warehouse(&self, value: String, kind: Kind) -> Result<String> {
        Ok(match (kind, self.mapping.reading) {
            (Kind::Snowflake, Reading::Instant) => text::instant(text::seconds_in_micros(&value)?),
            (_, Reading::Instant) => text::instant(value.parse()?),
            (Kind::BigQuery, Reading::Duration) => text::interval_micros(&value)?.to_string(),
            (Kind::Snowflake | Kind::Databricks, Reading::Duration) => {
                text::duration_micros(&value)?.to_string()
            }
            _ => self.as_kept_by(self.canonical(value)?, kind),
        })
    }

    fn canonical(&self, value: String) -> Result<String> {
        Ok(match self.mapping.reading {
            Reading::Decimal => text::decimal(&value),
            Reading::Float => format!("{:?}", value.trim().parse::<f64>()?),
            Reading::Json => text::json(&value)?,
            Reading::Vector => {
                let floats = value.trim_matches(['[', ']']).split(',').map(|it| it.trim().parse());
                format!("{:?}", floats.collect::<Result<Vec<f64>, _>>()?)
            }
            _ => value,
        })
    }
}
