use skidway_core::{Layout, SortKey};

use crate::Value;
use crate::avro::{Malformed, Reader};
use crate::encode::{COPIED, STREAMED};

/// What an envelope does to its row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Insert,
    Update,
    /// The row as a copy found it.
    Copy,
    Delete,
}

/// A record's value, read as far as its payload. That much is the same in every schema.
#[derive(Debug, Clone, Copy)]
pub struct Envelope<'a> {
    pub schema_key: &'a str,
    /// The shape number in `schema_key`.
    pub shape: u64,
    pub sort_key: SortKey,
    pub database: &'a str,
    pub table: &'a str,
    pub operation: Operation,
    /// `source_timestamp`, in milliseconds.
    pub source_time: i64,
    pub trail: Trail<'a>,
    /// All of it, without the frame.
    pub datum: &'a [u8],
    payload: Reader<'a>,
}

/// How and where a change was read. Few loads need it, so its text is not checked.
#[derive(Debug, Clone, Copy)]
pub struct Trail<'a> {
    pub uuid: &'a [u8],
    /// In milliseconds.
    pub read_time: i64,
    pub read_method: &'a [u8],
    pub log_file: Option<&'a [u8]>,
    pub log_position: Option<i64>,
    pub change_type: Option<&'a [u8]>,
}

impl<'a> Envelope<'a> {
    pub fn decode(value: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::framed(value)?;
        let datum = reader.0;
        let uuid = reader.bytes()?;
        let (read_time, source_time) = (reader.long()?, reader.long()?);
        let (_object, read_method, _stream_name) =
            (reader.bytes()?, reader.bytes()?, reader.bytes()?);
        let schema_key = reader.text()?;
        let shape = schema_key
            .get(..16)
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .ok_or(Malformed("its schema_key has no shape number"))?;

        const NOT_A_SORT_KEY: &str = "its sort_keys are not four numbers";
        let mut sort_key = SortKey::default();
        reader.expect(4, NOT_A_SORT_KEY)?;
        for part in &mut sort_key.0 {
            reader.expect(1, NOT_A_SORT_KEY)?;
            *part = u64::try_from(reader.long()?).map_err(|_| Malformed(NOT_A_SORT_KEY))?;
        }
        reader.expect(0, NOT_A_SORT_KEY)?;

        let (table, database) = (reader.text()?, reader.text()?);
        while let count @ 1.. = reader.length()? {
            for _primary_key in 0..count {
                reader.bytes()?;
            }
        }
        let log_file = reader.nullable(Reader::bytes)?;
        let log_position = reader.nullable(Reader::long)?;
        let change_type = reader.nullable(Reader::bytes)?;
        let operation = match reader.nullable(Reader::array)? {
            Some([1]) => Operation::Delete,
            Some([0]) if read_method == COPIED.as_bytes() => Operation::Copy,
            Some([0]) if change_type == Some(b"INSERT") => Operation::Insert,
            Some([0]) => Operation::Update,
            _ => return Err(Malformed("its is_deleted is neither true nor false")),
        };
        Ok(Self {
            schema_key,
            shape,
            sort_key,
            database,
            table,
            operation,
            source_time,
            trail: Trail { uuid, read_time, read_method, log_file, log_position, change_type },
            datum,
            payload: reader,
        })
    }

    /// One of Skidway's two, whatever the record says.
    pub fn read_method(&self) -> &'static str {
        if self.trail.read_method == COPIED.as_bytes() { COPIED } else { STREAMED }
    }

    /// Hands over each payload field with its index. An error may follow fields that were good.
    pub fn read_payload(
        &self,
        layout: &Layout,
        mut visit: impl FnMut(usize, Value<'a>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut reader = self.payload;
        for (index, field) in layout.fields.iter().enumerate() {
            visit(index, Value::read(field.kind, &mut reader)?)?;
        }
        reader.finish()
    }
}

/// A record's Kafka key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordKey<'a> {
    pub source: &'a str,
    pub database: &'a str,
    pub table: &'a str,
    columns: &'a [u8],
}

impl<'a> RecordKey<'a> {
    pub fn decode(key: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::framed(key)?;
        Ok(Self {
            source: reader.text()?,
            database: reader.text()?,
            table: reader.text()?,
            columns: reader.0,
        })
    }

    /// The key's columns in order, still encoded.
    pub fn fields(&self, layout: &Layout) -> Result<Vec<&'a [u8]>, Malformed> {
        let mut reader = Reader(self.columns);
        let mut fields = Vec::new();
        for field in layout.key_fields() {
            let rest = reader.0;
            Value::read(field.kind, &mut reader)?;
            fields.push(&rest[..rest.len() - reader.0.len()]);
        }
        reader.finish().map(|()| fields)
    }

    /// The key's columns in order.
    pub fn values(&self, layout: &Layout) -> Result<Vec<Value<'a>>, Malformed> {
        let fields = layout.key_fields().zip(self.fields(layout)?);
        fields.map(|(field, bytes)| Value::decode(field.kind, bytes)).collect()
    }
}
