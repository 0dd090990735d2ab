use std::fmt::Write;

use skidway_core::Kind;
use skidway_warehouse::{Cell, Dialect, NewTable, PhysicalName, Role};

use crate::convert;

const MAX_NAME_CHARS: usize = 255 - 32;
const MAX_FOLDER_CHARS: usize = 64;

/// Spark and Delta give these to columns of their own.
const RESERVED_COLUMNS: [&str; 5] =
    ["_change_type", "_commit_timestamp", "_commit_version", "_metadata", "__is_cdc"];

/// Column mapping lets a column be renamed, be dropped, or have any name. Without the other, a
/// TIMESTAMP_NTZ could not be added later.
pub(crate) const FEATURES: &str =
    "'delta.columnMapping.mode' = 'name', 'delta.feature.timestampNtz' = 'supported'";

/// The names are in lower case.
pub(crate) struct DatabricksDialect {
    pub catalog: String,
    pub home: String,
    /// Without a slash at its end.
    pub location: Option<String>,
}

impl DatabricksDialect {
    /// A dropped external table leaves its files, and a new one in their folder would have its rows.
    /// So each gets a new folder, and Skidway's own, which come and go, are managed.
    fn folder_for(&self, name: &PhysicalName) -> Option<String> {
        let location = self.location.as_ref().filter(|_| !name.table.starts_with("_skidway"))?;
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let [schema, table] = [&name.schema, &name.table]
            .map(|name| String::from_iter(name.chars().map(plain).take(MAX_FOLDER_CHARS)));
        Some(format!("{location}/{schema}/{table}-{:012x}", fastrand::u64(..1 << 48)))
    }
}

impl Dialect for DatabricksDialect {
    fn home_schema(&self) -> &str {
        &self.home
    }

    fn fold(&self, name: &str) -> String {
        name.to_lowercase()
    }

    /// Unity Catalog keeps the case of columns only.
    fn spell_object(&self, name: &str) -> String {
        self.fold(name)
    }

    fn legal_name(&self, role: Role, name: &str) -> String {
        let is_column = role == Role::Column;
        let is_reserved = is_column && RESERVED_COLUMNS.contains(&self.fold(name).as_str());
        let prefix = if is_reserved || name.is_empty() { "_" } else { "" };
        let is_forbidden = |c: char| c.is_control() || (!is_column && ". /".contains(c));
        // Spark fills in `${variable}` before it parses a statement, in quotes too.
        let name = name.replace("${", "$_");
        let legal = name.chars().map(|c| if is_forbidden(c) { '_' } else { c });
        prefix.chars().chain(legal).take(MAX_NAME_CHARS).collect()
    }

    fn is_reserved_schema(&self, schema: &str) -> bool {
        self.fold(schema) == "information_schema"
    }

    fn identifier(&self, name: &str) -> String {
        quote(name)
    }

    fn schema(&self, schema: &str) -> String {
        format!("{}.{}", quote(&self.catalog), quote(schema))
    }

    fn text(&self, value: &str) -> String {
        text(value)
    }

    fn column_type(&self, kind: Kind) -> String {
        convert::column_type(kind)
    }

    fn convert(&self, kind: Kind, staged: &str) -> String {
        convert::from_staged(kind, staged)
    }

    fn try_convert(&self, kind: Kind, staged: &str) -> String {
        convert::try_from_staged(kind, staged)
    }

    fn unconvert(&self, kind: Kind, stored: &str) -> Option<String> {
        convert::to_plain(self, kind, stored)
    }

    fn digest(&self, text: &str) -> String {
        format!("CAST(CONV(SUBSTR(MD5(CAST({text} AS BINARY)), 2, 15), 16, 10) AS BIGINT)")
    }

    fn decimal_text(&self, kind: Kind, stored: &str) -> Option<String> {
        Some(convert::decimal_text(kind, stored))
    }

    // Databricks has these two, and open-source Spark and Delta do not.
    fn has_qualify(&self) -> bool {
        false
    }

    fn has_subqueries_in_writes(&self) -> bool {
        false
    }

    /// With no clustering, as a clustered column can be neither dropped nor replaced. Under a
    /// schema's collation that ignores case, the keys `a` and `A` would be one row.
    fn create_table(&self, table: &NewTable<'_>) -> Vec<String> {
        let location = self.folder_for(table.name).map(|it| format!(" LOCATION {}", text(&it)));
        vec![format!(
            "CREATE TABLE {} ({}) USING DELTA{} DEFAULT COLLATION UTF8_BINARY COMMENT {} TBLPROPERTIES ({FEATURES})",
            self.table(table.name),
            table.definitions,
            location.unwrap_or_default(),
            text(table.comment),
        )]
    }

    fn literal(&self, kind: Kind, cell: &Cell<'_>) -> String {
        match cell {
            Cell::Null => "NULL".to_owned(),
            // Otherwise a small number is an INT, in which arithmetic may overflow.
            Cell::Int(number) => self.convert(kind, &format!("({number}L)")),
            Cell::Float(number) => self.convert(kind, &format!("{number:e}")),
            Cell::Text(value) => self.convert(kind, &text(value)),
        }
    }
}

pub(crate) fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A doubled quote would be two literals, and `${` would start a variable.
pub(crate) fn text(value: &str) -> String {
    let mut literal = String::from('\'');
    for c in value.chars() {
        match c {
            '\'' | '\\' => literal.extend(['\\', c]),
            c if c == '$' || c.is_ascii_control() => drop(write!(literal, "\\u{:04x}", c as u32)),
            c => literal.push(c),
        }
    }
    literal + "'"
}
