use skidway_core::Kind;
use skidway_warehouse::audit::float_text;
use skidway_warehouse::{Column, Dialect, NewTable, PhysicalName, Role};

/// The name under which the file is attached. DuckDB would name it after the file, and then
/// `shop.orders` in `shop.duckdb` is ambiguous.
pub(crate) const CATALOG: &str = "_skidway";

const MAX_DECIMAL_DIGITS: u8 = 38;

pub(crate) struct DuckdbDialect;

impl Dialect for DuckdbDialect {
    fn home_schema(&self) -> &str {
        "main"
    }

    fn fold(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn legal_name(&self, _: Role, name: &str) -> String {
        name.to_owned()
    }

    fn is_reserved_schema(&self, schema: &str) -> bool {
        // The last three are catalogs, which a schema of their name cannot be told from.
        ["information_schema", "pg_catalog", "temp", "system", "memory"]
            .contains(&self.fold(schema).as_str())
    }

    fn identifier(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn schema(&self, schema: &str) -> String {
        format!("{CATALOG}.{}", self.identifier(schema))
    }

    fn text(&self, text: &str) -> String {
        let quoted = format!("'{}'", text.replace('\'', "''"));
        // A statement is a C string.
        if text.contains('\0') {
            format!("({})", quoted.replace('\0', "' || chr(0) || '"))
        } else {
            quoted
        }
    }

    fn column_type(&self, kind: Kind) -> String {
        match kind {
            Kind::Int { bytes, unsigned } => {
                let signed = match bytes {
                    1 => "TINYINT",
                    2 => "SMALLINT",
                    3 | 4 => "INTEGER",
                    _ => "BIGINT",
                };
                return format!("{}{signed}", if unsigned { "U" } else { "" });
            }
            Kind::Decimal { precision: precision @ ..=MAX_DECIMAL_DIGITS, scale } => {
                return format!("DECIMAL({precision},{scale})");
            }
            Kind::Decimal { .. } | Kind::Text => "VARCHAR",
            Kind::Year => "SMALLINT",
            Kind::Bit => "UBIGINT",
            Kind::Float => "FLOAT",
            Kind::Double => "DOUBLE",
            Kind::Date => "DATE",
            Kind::Datetime => "TIMESTAMP",
            Kind::Timestamp => "TIMESTAMP WITH TIME ZONE",
            Kind::Time => "INTERVAL",
            Kind::Binary => "BLOB",
            Kind::Json => "JSON",
            Kind::Vector => "FLOAT[]",
            Kind::Bool => "BOOLEAN",
        }
        .to_owned()
    }

    fn convert(&self, kind: Kind, staged: &str) -> String {
        let value = match kind {
            Kind::Date | Kind::Datetime => format!("make_timestamp({staged})"),
            // Through text, as the one way that needs no ICU and ignores the session's zone.
            Kind::Timestamp => format!("CAST(make_timestamp({staged}) AS VARCHAR) || '+00'"),
            Kind::Time => format!("to_microseconds({staged})"),
            Kind::Binary => format!("from_hex({staged})"),
            _ => staged.to_owned(),
        };
        format!("CAST({value} AS {})", self.column_type(kind))
    }

    fn try_convert(&self, kind: Kind, staged: &str) -> String {
        // TRY crashes DuckDB 1.5 when it fails on a type whose values vary in size.
        match kind {
            Kind::Date | Kind::Datetime | Kind::Timestamp | Kind::Time => {
                format!("TRY({})", self.convert(kind, staged))
            }
            Kind::Binary => format!(
                "CASE WHEN regexp_full_match({staged}, '[[:xdigit:]]*') THEN from_hex({staged}) END"
            ),
            _ => format!("TRY_CAST({staged} AS {})", self.column_type(kind)),
        }
    }

    fn unconvert(&self, kind: Kind, stored: &str) -> Option<String> {
        Some(match kind {
            Kind::Binary => format!("lower(hex({stored}))"),
            Kind::Json => format!("CAST({stored} AS VARCHAR)"),
            Kind::Vector => format!(
                "array_to_string(list_transform({stored}, lambda e: {}), ',')",
                float_text(self, "e")
            ),
            _ => format!("epoch_us({stored})"),
        })
    }

    fn digest(&self, text: &str) -> String {
        format!("CAST('0x' || md5({text})[2:16] AS BIGINT)")
    }

    fn ranks_keys_alone(&self) -> bool {
        true
    }

    fn create_table(&self, new: &NewTable<'_>) -> Vec<String> {
        let table = self.table(new.name);
        vec![
            format!("CREATE TABLE {table} ({})", new.definitions),
            comment_on(&format!("TABLE {table}"), new.comment),
        ]
    }
}

pub(crate) fn comment_on(object: &str, comment: &str) -> String {
    format!("COMMENT ON {object} IS {}", DuckdbDialect.text(comment))
}

pub(crate) fn retype(table: &PhysicalName, column: &Column) -> String {
    let (table, name) = (DuckdbDialect.table(table), DuckdbDialect.identifier(&column.name));
    let to = DuckdbDialect.column_type(column.kind);
    format!("ALTER TABLE {table} ALTER {name} SET DATA TYPE {to} USING TRY_CAST({name} AS {to})")
}
