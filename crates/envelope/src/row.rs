use skidway_core::Kind;

use crate::avro::{Malformed, NULL, PRESENT, Reader, put_bytes, put_long};

/// One row's payload fields, in Avro. Clear and refill it, and rows cost no allocation.
///
/// | Kind | Written with |
/// |---|---|
/// | `Int`, `Year`, `Bit` (64 bits wrap) | `long`; `big_unsigned` for BIGINT UNSIGNED |
/// | `Date`, `Datetime`, `Timestamp`, `Time` | `long`, in microseconds, or `invalid_date` |
/// | `Bool` | `boolean` |
/// | `Decimal` | `bytes`: the unscaled number, in the shortest big-endian two's complement |
/// | `Text`, `Json` | `text` |
/// | `Binary` | `binary` |
/// | `Float`, `Double`, `Vector` | `float`, `double`, `vector` |
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Row {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// With their fields' indexes.
    invalid_dates: Vec<(usize, InvalidDate)>,
}

/// A date that no calendar has, as MySQL holds it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct InvalidDate {
    pub year: u16,
    pub month: u8,
    pub day: u8,
    /// Since midnight.
    pub micros: i64,
}

/// What happened to one row.
#[derive(Debug, Clone, Copy)]
pub enum Change<'a> {
    Insert(&'a Row),
    Update { before: &'a Row, after: &'a Row },
    Delete(&'a Row),
}

impl Row {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.invalid_dates.clear();
    }

    #[inline]
    pub fn null(&mut self) {
        self.bytes.push(NULL);
        self.ends.push(self.bytes.len());
    }

    /// It becomes NULL, and is counted, unless a rule turns it into text.
    pub fn invalid_date(&mut self, date: InvalidDate) {
        self.invalid_dates.push((self.ends.len(), date));
        self.null();
    }

    pub fn boolean(&mut self, value: bool) {
        self.present(|out| out.push(value.into()));
    }

    #[inline]
    pub fn long(&mut self, value: i64) {
        self.present(|out| put_long(out, value));
    }

    #[inline]
    pub fn big_unsigned(&mut self, value: u64) {
        self.text(itoa::Buffer::new().format(value));
    }

    #[inline]
    pub fn float(&mut self, value: f32) {
        self.present(|out| out.extend_from_slice(&value.to_le_bytes()));
    }

    #[inline]
    pub fn double(&mut self, value: f64) {
        self.present(|out| out.extend_from_slice(&value.to_le_bytes()));
    }

    #[inline]
    pub fn bytes(&mut self, value: &[u8]) {
        self.present(|out| put_bytes(out, value));
    }

    #[inline]
    pub fn text(&mut self, value: &str) {
        self.bytes(value.as_bytes());
    }

    /// Writes lower-case hex, padded with zero bytes to at least `width` bytes.
    pub fn binary(&mut self, value: &[u8], width: usize) {
        self.present(|out| {
            let digits = value.len().max(width) * 2;
            put_long(out, digits as i64);
            let start = out.len();
            out.resize(start + digits, b'0');
            hex::encode_to_slice(value, &mut out[start..start + value.len() * 2])
                .expect("the slice is twice the value's length");
        });
    }

    /// `floats` are little-endian, as both MySQL and Avro store them.
    pub fn vector(&mut self, floats: &[[u8; 4]]) {
        self.present(|out| {
            if !floats.is_empty() {
                put_long(out, floats.len() as i64);
                out.extend_from_slice(floats.as_flattened());
            }
            out.push(0);
        });
    }

    /// Appends a field that is already encoded.
    pub fn encoded(&mut self, field: &[u8]) {
        self.bytes.extend_from_slice(field);
        self.ends.push(self.bytes.len());
    }

    /// All the fields: the payload record's datum.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// One field, with its union branch. Panics if the row has no such field.
    #[inline]
    pub fn field(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[index]]
    }

    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ends.len()).map(|index| self.field(index))
    }

    pub fn invalid_dates(&self) -> u64 {
        self.invalid_dates.len() as u64
    }

    pub fn invalid_date_at(&self, index: usize) -> Option<InvalidDate> {
        self.invalid_dates.iter().find(|(at, _)| *at == index).map(|(_, date)| *date)
    }

    #[inline]
    fn present(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.push(PRESENT);
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }
}

/// A payload field as Avro holds it. Its `Kind` says what it means: see [`Row`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Null,
    /// Also a boolean, as 0 or 1.
    Long(i64),
    Float(f32),
    Double(f64),
    /// Also BIGINT UNSIGNED's digits, and binary's hex.
    Text(&'a str),
    Decimal(&'a [u8]),
    Vector(&'a [[u8; 4]]),
}

impl<'a> Value<'a> {
    /// Decodes exactly one field, as [`Row::field`] gives it.
    pub fn decode(kind: Kind, field: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(field);
        let value = Self::read(kind, &mut reader)?;
        reader.finish().map(|()| value)
    }

    #[inline]
    pub(crate) fn read(kind: Kind, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let value = reader.nullable(|reader| {
            Ok(match kind {
                Kind::Int { bytes: 8, unsigned: true } | Kind::Text | Kind::Binary | Kind::Json => {
                    Self::Text(reader.text()?)
                }
                Kind::Int { .. }
                | Kind::Year
                | Kind::Bit
                | Kind::Date
                | Kind::Datetime
                | Kind::Timestamp
                | Kind::Time => Self::Long(reader.long()?),
                Kind::Bool => Self::Long(i64::from(reader.array()? != [0])),
                Kind::Float => Self::Float(f32::from_le_bytes(reader.array()?)),
                Kind::Double => Self::Double(f64::from_le_bytes(reader.array()?)),
                Kind::Decimal { .. } => Self::Decimal(reader.bytes()?),
                Kind::Vector => {
                    let count = reader.length()?;
                    let floats = reader.take(count.saturating_mul(4))?.as_chunks().0;
                    if count > 0 {
                        reader.expect(0, "a vector has several blocks")?;
                    }
                    Self::Vector(floats)
                }
            })
        })?;
        Ok(value.unwrap_or(Self::Null))
    }
}
