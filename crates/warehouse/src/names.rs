//! What tables and columns are called in a warehouse.

use std::fmt;

use serde::{Deserialize, Serialize};
use skidway_core::{Field, Mode, Style, Target, short_hash};

use crate::{Dialect, Role};

const OWN_PREFIX: &str = "_skidway";

/// A table as the warehouse names it. A bucket's folder has no schema.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PhysicalName {
    pub schema: String,
    pub table: String,
}

impl PhysicalName {
    pub(crate) fn own(dialect: &dyn Dialect, table: &str) -> Self {
        Self { schema: dialect.spell(dialect.home_schema()), table: dialect.spell(table) }
    }

    pub fn folded(&self, dialect: &dyn Dialect) -> Self {
        Self { schema: dialect.fold(&self.schema), table: dialect.fold(&self.table) }
    }
}

impl fmt::Display for PhysicalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.schema.is_empty() {
            true => f.write_str(&self.table),
            false => write!(f, "{}.{}", self.schema, self.table),
        }
    }
}

/// The objects that make up one target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Names {
    /// What users read: a view in `append` mode, and otherwise `rows`.
    pub visible: PhysicalName,
    /// Each key's newest merged row.
    pub rows: PhysicalName,
    /// Changes. Outside `append` mode it exists only while some wait there for one large MERGE.
    pub log: PhysicalName,
}

impl Names {
    /// The target's own names, and those that it gets if another target has taken one.
    pub fn candidates(dialect: &dyn Dialect, target: &Target, mode: Mode) -> [Self; 2] {
        let schema = schema_name(dialect, &target.schema);
        let table = usable(dialect, Role::Table, &target.table);
        let hash = short_hash(&[&target.schema, &target.table]);
        let name =
            |table: String| PhysicalName { schema: schema.clone(), table: dialect.spell(&table) };
        [table.clone(), format!("{table}_{hash}")].map(|table| {
            let (rows, log) = match mode {
                Mode::Append => (format!("{table}__merged"), format!("{table}__changes")),
                _ => (table.clone(), format!("{OWN_PREFIX}_backlog_{hash}")),
            };
            Self { visible: name(table), rows: name(rows), log: name(log) }
        })
    }

    pub(crate) fn all(&self) -> [&PhysicalName; 3] {
        [&self.visible, &self.rows, &self.log]
    }
}

/// What a source database is called in the warehouse.
pub fn schema_name(dialect: &dyn Dialect, source_name: &str) -> String {
    usable(dialect, Role::Schema, source_name)
}

/// What a source column is called in the warehouse.
pub fn column_name(dialect: &dyn Dialect, source_name: &str) -> String {
    if source_name == Field::ROW_NUMBER {
        return dialect.spell(source_name.trim_end());
    }
    usable(dialect, Role::Column, source_name)
}

fn usable(dialect: &dyn Dialect, role: Role, name: &str) -> String {
    let mut legal = dialect.legal_name(role, name);
    if legal.to_ascii_lowercase().starts_with(OWN_PREFIX)
        || (role == Role::Schema && dialect.is_reserved_schema(&legal))
    {
        legal = dialect.legal_name(role, &format!("mysql_{name}"));
    }
    // The template adds no hash. Two targets that then meet are treated as any others that do.
    let is_bare = legal == name || (dialect.style() == Style::Dataflow && role != Role::Column);
    let usable = if is_bare { legal } else { format!("{legal}_{}", short_hash(&[name])) };
    if role == Role::Column { dialect.spell(&usable) } else { dialect.spell_object(&usable) }
}
