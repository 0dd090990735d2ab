//! A column's type, and what it comes to in a layout.

use serde::{Deserialize, Serialize};
use skidway_core::Kind;

use crate::charset::Charset;
use crate::value::address::Address;

/// None where DDL left the charset to the database, whose default at that time the binlog does not
/// tell. Each table map and each result set does.
pub(crate) type TextCharset = Option<Charset>;

/// None where the text is not known for sure: the catalog shows `?` for characters beyond U+FFFF.
pub(crate) type Label = Option<String>;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum DataType {
    Int {
        bytes: u8,
        unsigned: bool,
    },
    Year,
    Bit {
        bits: u8,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    /// `digits` are those of the fraction of a second.
    Datetime {
        digits: u8,
    },
    Timestamp {
        digits: u8,
    },
    Time {
        digits: u8,
    },
    /// BINARY is CHAR in the binary charset, and likewise VARBINARY and BLOB.
    Char {
        length: u32,
        charset: TextCharset,
    },
    Varchar {
        length: u32,
        charset: TextCharset,
    },
    /// `size` is how many bytes hold a value's length: 1 for TINYTEXT, up to 4 for LONGTEXT.
    Text {
        size: u8,
        charset: TextCharset,
    },
    Enum {
        labels: Vec<Label>,
    },
    Set {
        labels: Vec<Label>,
    },
    Json,
    /// `shape` is the type's name, such as `point`.
    Spatial {
        shape: String,
    },
    Vector {
        dimensions: u32,
    },
    Address {
        form: Address,
    },
}

impl DataType {
    /// None for a type that is not a string.
    pub fn charset(&self) -> Option<TextCharset> {
        match self {
            Self::Char { charset, .. }
            | Self::Varchar { charset, .. }
            | Self::Text { charset, .. } => Some(*charset),
            _ => None,
        }
    }

    pub fn charset_mut(&mut self) -> Option<&mut TextCharset> {
        match self {
            Self::Char { charset, .. }
            | Self::Varchar { charset, .. }
            | Self::Text { charset, .. } => Some(charset),
            _ => None,
        }
    }

    pub fn labels(&self) -> Option<&[Label]> {
        match self {
            Self::Enum { labels } | Self::Set { labels } => Some(labels),
            _ => None,
        }
    }

    pub fn has_unknown_labels(&self) -> bool {
        self.labels().is_some_and(|labels| labels.contains(&None))
    }

    pub fn is_binary(&self) -> bool {
        self.charset() == Some(Some(Charset::BINARY))
    }

    /// How many bytes a value is padded to. Only BINARY has any.
    pub fn padded_width(&self) -> usize {
        match *self {
            Self::Char { length, .. } if self.is_binary() => length as usize,
            _ => 0,
        }
    }

    pub fn kind(&self) -> Kind {
        match *self {
            Self::Int { bytes, unsigned } => Kind::Int { bytes, unsigned },
            Self::Year => Kind::Year,
            Self::Bit { .. } => Kind::Bit,
            Self::Float => Kind::Float,
            Self::Double => Kind::Double,
            Self::Decimal { precision, scale } => Kind::Decimal { precision, scale },
            Self::Date => Kind::Date,
            Self::Datetime { .. } => Kind::Datetime,
            Self::Timestamp { .. } => Kind::Timestamp,
            Self::Time { .. } => Kind::Time,
            Self::Json => Kind::Json,
            Self::Vector { .. } => Kind::Vector,
            Self::Spatial { .. } => Kind::Binary,
            _ if self.is_binary() => Kind::Binary,
            _ => Kind::Text,
        }
    }

    /// Without display widths, labels and charsets, which tenants' tables differ in to no effect.
    pub fn declaration(&self) -> String {
        let either = |binary, text| if self.is_binary() { binary } else { text };
        let fractional = |name: &str, digits: u8| match digits {
            0 => name.to_owned(),
            _ => format!("{name}({digits})"),
        };
        match self {
            Self::Int { bytes, unsigned } => {
                let size = match bytes {
                    1 => "tiny",
                    2 => "small",
                    3 => "medium",
                    4 => "",
                    _ => "big",
                };
                format!("{size}int{}", if *unsigned { " unsigned" } else { "" })
            }
            Self::Year => "year".into(),
            Self::Bit { bits } => format!("bit({bits})"),
            Self::Float => "float".into(),
            Self::Double => "double".into(),
            Self::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
            Self::Date => "date".into(),
            Self::Datetime { digits } => fractional("datetime", *digits),
            Self::Timestamp { digits } => fractional("timestamp", *digits),
            Self::Time { digits } => fractional("time", *digits),
            Self::Char { length, .. } => format!("{}({length})", either("binary", "char")),
            Self::Varchar { length, .. } => format!("var{}({length})", either("binary", "char")),
            Self::Text { size, .. } => {
                let size = match size {
                    1 => "tiny",
                    2 => "",
                    3 => "medium",
                    _ => "long",
                };
                format!("{size}{}", either("blob", "text"))
            }
            Self::Enum { .. } => "enum".into(),
            Self::Set { .. } => "set".into(),
            Self::Json => "json".into(),
            Self::Spatial { shape } => shape.clone(),
            Self::Vector { dimensions } => format!("vector({dimensions})"),
            Self::Address { form } => form.name().into(),
        }
    }
}
