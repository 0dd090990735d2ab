//! Table map events, which say how the rows that follow them are stored.

use super::column_type::*;
use crate::charset::Charset;
use crate::server::Server;
use crate::value::{decimal, temporal};
use crate::wire::{Damage, Reader, bit};

/// MySQL's limit on a table's columns.
const MAX_COLUMNS: usize = 4096;

/// A table map event, split into its parts.
pub(crate) struct Heading<'a> {
    pub id: u64,
    pub database: &'a [u8],
    pub table: &'a [u8],
    /// All the rest, for [`TableMap::parse`].
    pub columns: &'a [u8],
}

/// How a column's values are stored in a row image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    Int {
        bytes: u8,
    },
    Year,
    Bit {
        bits: u16,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Datetime {
        digits: u8,
    },
    Timestamp {
        digits: u8,
    },
    Time {
        digits: u8,
    },
    /// The formats from before MySQL 5.6.4, which can only be skipped.
    OldTemporal {
        bytes: u8,
    },
    Char {
        max_bytes: u16,
    },
    Varchar {
        max_bytes: u16,
    },
    /// `size` is how many bytes hold a value's length.
    Blob {
        size: u8,
    },
    Json {
        size: u8,
    },
    Spatial {
        size: u8,
    },
    Vector {
        size: u8,
    },
    Enum {
        bytes: u8,
    },
    Set {
        bytes: u8,
    },
}

/// A column. What is optional depends on the server's version and `binlog_row_metadata`.
#[derive(Debug)]
pub(crate) struct Mapped<'a> {
    pub storage: Storage,
    pub nullable: bool,
    pub unsigned: Option<bool>,
    pub charset: Option<Charset>,
    pub name: Option<&'a [u8]>,
    pub labels: Option<Vec<&'a [u8]>>,
}

#[derive(Debug)]
pub(crate) struct TableMap<'a> {
    pub columns: Vec<Mapped<'a>>,
    pub key: Option<Vec<usize>>,
}

impl<'a> Heading<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Damage> {
        let mut reader = Reader(body);
        let (id, _flags) = (reader.little(6)?, reader.take(2)?);
        let (database, _terminator) = (reader.prefixed(1)?, reader.byte()?);
        let (table, _terminator) = (reader.prefixed(1)?, reader.byte()?);
        Ok(Self { id, database, table, columns: reader.0 })
    }
}

impl<'a> TableMap<'a> {
    pub fn parse(bytes: &'a [u8], server: Server) -> Result<Self, Damage> {
        let mut reader = Reader(bytes);
        let storage = read_storage(&mut reader)?;
        let nullable = reader.take(storage.len().div_ceil(8))?;
        let columns = storage.into_iter().enumerate().map(|(index, storage)| Mapped {
            storage,
            nullable: bit(nullable, index),
            unsigned: None,
            charset: None,
            name: None,
            labels: None,
        });
        let mut map = Self { columns: columns.collect(), key: None };
        while !reader.is_empty() {
            map.read_optional(reader.byte()?, Reader(reader.packed_bytes()?), server)?;
        }
        Ok(map)
    }

    /// Each kind of optional field has an entry for each column of the types that it concerns.
    fn read_optional(
        &mut self,
        kind: u8,
        mut field: Reader<'a>,
        server: Server,
    ) -> Result<(), Damage> {
        let concerned = |column: &&mut Mapped<'_>| match (kind, column.storage) {
            (1, storage) => storage.has_sign(),
            (2 | 3, Storage::Spatial { .. }) => server.is_mariadb,
            (2 | 3, storage) => storage.has_charset(),
            (4, _) | (5 | 10 | 11, Storage::Set { .. }) | (6 | 10 | 11, Storage::Enum { .. }) => {
                true
            }
            _ => false,
        };
        let mut columns: Vec<_> = self.columns.iter_mut().filter(concerned).collect();
        match kind {
            1 => {
                let signs = field.take(columns.len().div_ceil(8))?;
                for (index, column) in columns.into_iter().enumerate() {
                    // Unlike the other bitmaps, this starts at the highest bit.
                    column.unsigned = Some(bit(signs, index ^ 7));
                }
            }
            // A default, and the exceptions.
            2 | 10 => {
                let default = Charset::of_collation_id(field.packed()?);
                columns.iter_mut().for_each(|column| column.charset = default);
                while !field.is_empty() {
                    let column = columns.get_mut(field.packed()?);
                    let column = column.ok_or(Damage("a charset belongs to no column"))?;
                    column.charset = Charset::of_collation_id(field.packed()?);
                }
            }
            3 | 11 => {
                for column in columns {
                    column.charset = Charset::of_collation_id(field.packed()?);
                }
            }
            4 => {
                for column in columns {
                    column.name = Some(field.packed_bytes()?);
                }
            }
            5 | 6 => {
                for column in columns {
                    let labels = (0..field.packed()?).map(|_| field.packed_bytes());
                    column.labels = Some(labels.collect::<Result<_, _>>()?);
                }
            }
            8 | 9 => {
                let key = self.key.insert(Vec::new());
                while !field.is_empty() {
                    key.push(field.packed()?);
                    if kind == 9 {
                        let _prefix_length = field.packed()?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Reads the types and their parameters, which is all that it takes to walk a row.
pub(super) fn read_storage(reader: &mut Reader<'_>) -> Result<Vec<Storage>, Damage> {
    let types = reader.packed_bytes()?;
    if !(1..=MAX_COLUMNS).contains(&types.len()) {
        return Err(Damage("a table map has an impossible number of columns"));
    }
    let mut parameters = Reader(reader.packed_bytes()?);
    let storage = types.iter().map(|&code| Storage::read(code, &mut parameters));
    storage.collect()
}

impl Storage {
    fn read(code: u8, parameters: &mut Reader<'_>) -> Result<Self, Damage> {
        const UNKNOWN: Damage = Damage("a table map has a column type that is not known");
        let mut within = |range: std::ops::RangeInclusive<u8>| {
            let byte = parameters.byte()?;
            range.contains(&byte).then_some(byte).ok_or(UNKNOWN)
        };
        Ok(match code {
            TINY => Self::Int { bytes: 1 },
            SHORT => Self::Int { bytes: 2 },
            INT24 => Self::Int { bytes: 3 },
            LONG => Self::Int { bytes: 4 },
            LONGLONG => Self::Int { bytes: 8 },
            YEAR => Self::Year,
            BIT => Self::Bit { bits: u16::from(within(0..=7)?) + 8 * u16::from(within(0..=8)?) },
            FLOAT => within(4..=4).map(|_| Self::Float)?,
            DOUBLE => within(8..=8).map(|_| Self::Double)?,
            DECIMAL => Self::Decimal { precision: within(1..=65)?, scale: within(0..=30)? },
            DATE => Self::Date,
            DATETIME => Self::Datetime { digits: within(0..=6)? },
            TIMESTAMP => Self::Timestamp { digits: within(0..=6)? },
            TIME => Self::Time { digits: within(0..=6)? },
            OLD_TIME => Self::OldTemporal { bytes: 3 },
            OLD_TIMESTAMP => Self::OldTemporal { bytes: 4 },
            OLD_DATETIME => Self::OldTemporal { bytes: 8 },
            BLOB => Self::Blob { size: within(1..=4)? },
            JSON => Self::Json { size: within(1..=4)? },
            GEOMETRY => Self::Spatial { size: within(1..=4)? },
            VECTOR => Self::Vector { size: within(1..=4)? },
            VARCHAR => Self::Varchar { max_bytes: u16::from_le_bytes(parameters.array()?) },
            STRING => match parameters.array()? {
                [ENUM, bytes @ 1..=2] => Self::Enum { bytes },
                [SET, bytes @ 1..=8] => Self::Set { bytes },
                // The length's two highest bits are hidden, inverted, in the type's number.
                [code, low] if code | 0x30 == STRING => {
                    Self::Char { max_bytes: u16::from(!code & 0x30) << 4 | u16::from(low) }
                }
                _ => return Err(UNKNOWN),
            },
            _ => return Err(UNKNOWN),
        })
    }

    fn has_sign(self) -> bool {
        matches!(
            self,
            Self::Int { .. } | Self::Year | Self::Float | Self::Double | Self::Decimal { .. }
        )
    }

    fn has_charset(self) -> bool {
        matches!(
            self,
            Self::Char { .. } | Self::Varchar { .. } | Self::Blob { .. } | Self::Vector { .. }
        )
    }

    /// How many bytes hold a value's length. None if the length is fixed.
    pub fn prefix(self) -> Option<u8> {
        match self {
            Self::Char { max_bytes } | Self::Varchar { max_bytes } => {
                Some(if max_bytes > 255 { 2 } else { 1 })
            }
            Self::Blob { size }
            | Self::Json { size }
            | Self::Spatial { size }
            | Self::Vector { size } => Some(size),
            _ => None,
        }
    }

    #[inline]
    pub fn skip(self, reader: &mut Reader<'_>) -> Result<(), Damage> {
        let fraction = |digits| temporal::fraction_format(digits).0;
        let length = match self {
            Self::Int { bytes }
            | Self::OldTemporal { bytes }
            | Self::Enum { bytes }
            | Self::Set { bytes } => bytes.into(),
            Self::Year => 1,
            Self::Bit { bits } => bits.div_ceil(8).into(),
            Self::Float => 4,
            Self::Double => 8,
            Self::Decimal { precision, scale } => decimal::packed_size(precision, scale)?,
            Self::Date => 3,
            Self::Datetime { digits } => 5 + fraction(digits),
            Self::Timestamp { digits } => 4 + fraction(digits),
            Self::Time { digits } => 3 + fraction(digits),
            _ => reader.little(self.prefix().unwrap_or(0).into())? as usize,
        };
        reader.take(length).map(drop)
    }
}
