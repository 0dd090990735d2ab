use serde::{Deserialize, Serialize};

/// What a column holds: all that the envelope and a warehouse need to know of its MySQL type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// `bytes` is 1, 2, 3, 4 or 8.
    Int {
        bytes: u8,
        unsigned: bool,
    },
    Year,
    Bit,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Datetime,
    Timestamp,
    Time,
    /// Text in any charset, ENUM and SET.
    Text,
    /// Binary strings, BLOBs and spatial values.
    Binary,
    Json,
    Vector,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// The column's name in MySQL.
    pub name: String,
    /// The type as MySQL would declare it, such as `varchar(20)` or `bigint unsigned`.
    pub mysql_type: String,
    pub kind: Kind,
}

/// A table's columns in order, and which of them identify a row.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub fields: Vec<Field>,
    /// Indexes into `fields`, in the key's order.
    pub key: Vec<usize>,
}

impl Layout {
    pub fn key_fields(&self) -> impl Iterator<Item = &Field> {
        self.key.iter().filter_map(|&index| self.fields.get(index))
    }
}
