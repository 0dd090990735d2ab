use skidway_core::{Kind, Millis, Period, Style};

use crate::{Cell, Column, PhysicalName};

/// What a name is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Schema,
    Table,
    Column,
}

#[derive(Debug)]
pub struct NewTable<'a> {
    pub name: &'a PhysicalName,
    /// Its columns and their types, in SQL.
    pub definitions: String,
    pub comment: &'a str,
    /// What its rows are looked up by, best first. The dialect clusters on those that it can.
    pub cluster: Vec<Column>,
    /// From [`Dialect::partition`].
    pub partition: Option<String>,
}

/// How one warehouse spells what all of them can do. No I/O.
pub trait Dialect: Send + Sync {
    /// The schema that holds Skidway's own tables.
    fn home_schema(&self) -> &str;

    fn style(&self) -> Style {
        Style::Skidway
    }

    /// Two names are taken for the same if this makes them equal.
    fn fold(&self, name: &str) -> String;

    /// A legal name as the warehouse's catalog shows it.
    fn spell(&self, name: &str) -> String {
        name.to_owned()
    }

    /// Like `spell`, for a schema or a table.
    fn spell_object(&self, name: &str) -> String {
        self.spell(name)
    }

    /// The name, with whatever the warehouse forbids replaced or cut off, and room for 32 more
    /// characters. If that changes it, the caller adds a hash.
    fn legal_name(&self, role: Role, name: &str) -> String;

    fn is_reserved_schema(&self, schema: &str) -> bool;

    /// A legal name, spelled and quoted.
    fn identifier(&self, name: &str) -> String;

    fn schema(&self, schema: &str) -> String;

    fn text(&self, text: &str) -> String;

    fn column_type(&self, kind: Kind) -> String;

    /// Turns an expression of the kind's [`crate::Staged`] type into its column type.
    fn convert(&self, kind: Kind, staged: &str) -> String;

    /// Like `convert`, but NULL where that would fail.
    fn try_convert(&self, kind: Kind, staged: &str) -> String;

    /// Undoes `convert` for a kind that a cast would not spell as [`crate::audit`] needs: a date or
    /// time as microseconds, binary as lower-case hex, JSON as it came, and a vector as its floats'
    /// [`crate::audit::float_text`], joined by commas. None if the warehouse cannot give that.
    fn unconvert(&self, kind: Kind, stored: &str) -> Option<String>;

    /// Hex digits 2 to 16 of the MD5 of a text's UTF-8, as a number.
    fn digest(&self, text: &str) -> String;

    /// A stored decimal, or 64 unsigned bits, as digits with no zero at the end of a fraction.
    /// None if a cast and `RTRIM(text, characters)` give that.
    fn decimal_text(&self, _kind: Kind, _stored: &str) -> Option<String> {
        None
    }

    fn has_qualify(&self) -> bool {
        true
    }

    /// Whether each key's newest change is found faster by sorting the keys without their rows,
    /// though that reads the staging table twice.
    fn ranks_keys_alone(&self) -> bool {
        false
    }

    /// Whether the condition of an UPDATE or a DELETE may hold a subquery. If not, a MERGE is used.
    fn has_subqueries_in_writes(&self) -> bool {
        true
    }

    /// A key's value, staged or converted, in a form that PARTITION BY and GROUP BY accept.
    fn groupable(&self, _kind: Kind, value: &str) -> String {
        value.to_owned()
    }

    /// The partition that a date or time falls in. None if tables are not partitioned.
    fn partition(&self, _kind: Kind, _value: &str, _period: Period) -> Option<String> {
        None
    }

    fn create_schema(&self, schema: &str) -> String {
        format!("CREATE SCHEMA IF NOT EXISTS {}", self.schema(schema))
    }

    /// Creates a table and its comment, both or neither. Fails if the table exists.
    fn create_table(&self, table: &NewTable<'_>) -> Vec<String>;

    fn table(&self, name: &PhysicalName) -> String {
        format!("{}.{}", self.schema(&name.schema), self.identifier(&name.table))
    }

    fn literal(&self, kind: Kind, cell: &Cell<'_>) -> String {
        match cell {
            Cell::Null => "NULL".to_owned(),
            Cell::Int(number) => self.convert(kind, &number.to_string()),
            Cell::Float(number) => self.convert(kind, &format!("{number:e}")),
            Cell::Text(text) => self.convert(kind, &self.text(text)),
        }
    }

    fn instant(&self, time: Millis) -> String {
        self.literal(Kind::Timestamp, &Cell::instant(time))
    }
}
