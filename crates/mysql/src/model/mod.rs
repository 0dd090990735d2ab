//! What Skidway knows of a table. Checkpoints hold these types as JSON, so their form is for good.

mod data_type;

use serde::{Deserialize, Serialize};
use skidway_core::stored::is_default;
use skidway_core::{Field, Layout};

pub(crate) use data_type::{DataType, Label, TextCharset};

/// A table's columns and key. It names no table, so tenants can share one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableModel {
    pub(crate) columns: Vec<Column>,
    pub(crate) key: Key,
    /// In lower case.
    pub(crate) engine: String,
    /// What a text column gets if it is added without a charset.
    pub(crate) charset: TextCharset,
    /// MariaDB ends each logged row with a BIGINT for each unique index that is too long for a tree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) hash_columns: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(flatten)]
    pub data_type: DataType,
    pub nullable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_increment: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated: bool,
    /// Whether it is a signed TINYINT(1), the one display width that MySQL has kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_flag: bool,
}

/// The index that identifies a row. It has no parts if there is none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key {
    pub primary: bool,
    pub parts: Vec<KeyPart>,
    /// Whether a rule names it. There may then be no such index, and its columns may be NULL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_named: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct KeyPart {
    pub column: usize,
    /// How many characters the index holds, if only the start of the value.
    #[serde(with = "length_or_false")]
    pub prefix: Option<u32>,
    pub descending: bool,
}

impl TableModel {
    /// The same whether the model came from DDL or from the catalog.
    pub fn layout(&self) -> Layout {
        let field = |column: &Column| Field {
            name: column.name.clone(),
            mysql_type: column.data_type.declaration(),
            kind: column.data_type.kind(),
            renamed_from: None,
        };
        Layout {
            fields: self.columns.iter().map(field).collect(),
            key: self.key.parts.iter().map(|part| part.column).collect(),
        }
    }

    /// Whether MySQL itself keeps its rows apart.
    pub fn has_own_key(&self) -> bool {
        !(self.key.parts.is_empty() || self.key.is_named)
    }

    /// Whether a read can begin and end at any of its rows.
    pub fn can_be_split(&self) -> bool {
        !(self.key.parts.is_empty() || self.key.has_prefix())
    }

    /// With these columns for its key, unless it has one of its own. An error says why they cannot be.
    pub fn keyed_by(self, names: &[String]) -> Result<Self, String> {
        if self.has_own_key() {
            return Ok(self);
        }
        let mut key = Key { is_named: !names.is_empty(), ..Key::default() };
        for name in names {
            let part = self.key_part(name, None, false);
            let part = part.ok_or_else(|| format!("it has no column {name}"))?;
            let data_type = &self.columns[part.column].data_type;
            if matches!(
                data_type,
                DataType::Text { .. }
                    | DataType::Json
                    | DataType::Spatial { .. }
                    | DataType::Vector { .. }
            ) {
                return Err(format!(
                    "its column {name} is {}, which MySQL cannot sort by whole",
                    data_type.declaration()
                ));
            }
            if !key.parts.contains(&part) {
                key.parts.push(part);
            }
        }
        Ok(Self { key, ..self })
    }

    /// For each column, whether it is a TINYINT(1).
    pub fn flags(&self) -> Vec<bool> {
        self.columns.iter().map(|column| column.is_flag).collect()
    }

    pub fn may_have_flags(&self) -> bool {
        self.columns
            .iter()
            .any(|column| column.data_type == DataType::Int { bytes: 1, unsigned: false })
    }

    /// For one that was stored with no word of which columns are generated.
    pub fn assume_generated(&mut self) {
        self.columns.iter_mut().for_each(|column| column.generated = true);
    }

    /// Whether they may be the same, given that a charset which DDL left open may be any.
    pub fn is_like(&self, other: &Self) -> bool {
        let mut settled = Self { charset: self.charset.or(other.charset), ..self.clone() };
        for (column, other) in settled.columns.iter_mut().zip(&other.columns) {
            if let Some(open @ None) = column.data_type.charset_mut() {
                *open = other.data_type.charset().flatten();
            }
        }
        settled == *other
    }

    /// Whether the engine is InnoDB, whose row locks a fence relies on.
    pub fn is_transactional(&self) -> bool {
        self.engine == "innodb"
    }

    pub(crate) fn key_columns(&self) -> impl Iterator<Item = (KeyPart, &Column)> {
        let parts = self.key.parts.iter();
        parts.filter_map(|&part| Some((part, self.columns.get(part.column)?)))
    }

    /// Column names are not case-sensitive.
    pub fn position(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        let mut columns = self.columns.iter();
        columns.position(|column| column.name.to_lowercase() == name)
    }

    /// One part of an index. A prefix as long as its column is none, as in MySQL.
    pub(crate) fn key_part(
        &self,
        name: &str,
        prefix: Option<u32>,
        descending: bool,
    ) -> Option<KeyPart> {
        let column = self.position(name)?;
        let whole = match self.columns[column].data_type {
            DataType::Char { length, .. } | DataType::Varchar { length, .. } => Some(length),
            _ => None,
        };
        Some(KeyPart { column, prefix: prefix.filter(|_| prefix != whole), descending })
    }
}

impl Key {
    /// Whether a new unique index would rank behind it.
    pub fn is_settled(&self) -> bool {
        self.primary || !(self.parts.is_empty() || self.is_named || self.has_prefix())
    }

    pub fn has_prefix(&self) -> bool {
        self.parts.iter().any(|part| part.prefix.is_some())
    }
}

mod length_or_false {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Length(u32),
        Flag(bool),
    }

    pub fn serialize<S: Serializer>(length: &Option<u32>, to: S) -> Result<S::Ok, S::Error> {
        length.map_or(Stored::Flag(false), Stored::Length).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
        match Stored::deserialize(from)? {
            Stored::Length(length) => Ok(Some(length)),
            Stored::Flag(false) => Ok(None),
            Stored::Flag(true) => Err(serde::de::Error::custom("a prefix has no length")),
        }
    }
}
