//! Skidway's topics as a stock consumer reads them: Confluent framing, then apache-avro.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;

use crate::kafka::{Kafka, Message};

const FIRST_SCHEMA_ID: i64 = 1 << 30;

/// A pipeline's `_schemas` topic.
pub struct Schemas(HashMap<i64, (serde_json::Value, Schema)>);

impl Schemas {
    pub fn read(kafka: &Kafka, pipeline: &str) -> Result<Self> {
        let parse = |message: Message| {
            let json = serde_json::from_slice(&message.value)?;
            let schema = Schema::parse(&json)?;
            Ok((FIRST_SCHEMA_ID + message.offset, (json, schema)))
        };
        let messages = kafka.read(&format!("{pipeline}._schemas"))?.into_iter();
        messages.map(parse).collect::<Result<_>>().map(Self)
    }

    /// The schema of a framed key or value, as it is stored.
    pub fn json(&self, framed: &[u8]) -> Result<&serde_json::Value> {
        Ok(&self.entry(framed)?.0)
    }

    /// Decodes a framed key or value, which must end where its datum ends.
    pub fn decode(&self, framed: &[u8]) -> Result<Value> {
        let (value, rest) = read_datum(&self.entry(framed)?.1, &framed[5..])?;
        ensure!(rest.is_empty(), "{} bytes follow the datum", rest.len());
        Ok(value)
    }

    /// The bytes of an envelope's last field, `payload`.
    pub fn payload_bytes<'a>(&self, framed: &'a [u8]) -> Result<&'a [u8]> {
        let mut head = self.json(framed)?.clone();
        head["fields"].as_array_mut().context("no fields")?.pop();
        Ok(read_datum(&Schema::parse(&head)?, &framed[5..])?.1)
    }

    fn entry(&self, framed: &[u8]) -> Result<&(serde_json::Value, Schema)> {
        let [0, a, b, c, d, ..] = *framed else {
            bail!("the bytes do not have Confluent's framing");
        };
        let id = i64::from(u32::from_be_bytes([a, b, c, d]));
        self.0.get(&id).with_context(|| format!("no schema {id}"))
    }
}

/// A datum and the bytes after it.
pub fn read_datum<'a>(schema: &Schema, mut bytes: &'a [u8]) -> Result<(Value, &'a [u8])> {
    let reader = GenericDatumReader::builder(schema).build()?;
    Ok((reader.read_value(&mut bytes)?, bytes))
}

/// The value at a dotted path of field names, out of its union.
pub fn field<'a>(record: &'a Value, path: &str) -> Result<&'a Value> {
    path.split('.').try_fold(record, |value, name| {
        let Value::Record(fields) = value else {
            bail!("{path} is not inside a record");
        };
        let found = fields.iter().find(|(field, _)| field == name);
        Ok(plain(&found.with_context(|| format!("no field {path}"))?.1))
    })
}

pub fn text<'a>(record: &'a Value, path: &str) -> Result<&'a str> {
    match field(record, path)? {
        Value::String(text) => Ok(text),
        other => bail!("{path} is {other:?}, not a string"),
    }
}

pub fn integer(record: &Value, path: &str) -> Result<i64> {
    match *field(record, path)? {
        Value::Int(number) => Ok(number.into()),
        Value::Long(number) | Value::TimestampMillis(number) => Ok(number),
        ref other => bail!("{path} is {other:?}, not an integer"),
    }
}

fn plain(value: &Value) -> &Value {
    match value {
        Value::Union(_, inner) => inner,
        other => other,
    }
}

/// One record of a data topic.
pub struct Change {
    pub message: Message,
    pub envelope: Value,
    pub sort_key: [i64; 4],
    pub generation: u64,
    pub is_backfill: bool,
}

impl Change {
    pub fn decode(message: Message, schemas: &Schemas) -> Result<Self> {
        let envelope = schemas.decode(&message.value)?;
        Ok(Self {
            sort_key: sort_key(&envelope)?,
            generation: generation(&message)?,
            is_backfill: text(&envelope, "read_method")?.starts_with("mysql-backfill"),
            envelope,
            message,
        })
    }
}

fn sort_key(envelope: &Value) -> Result<[i64; 4]> {
    let keys = field(envelope, "sort_keys")?;
    if let Value::Array(items) = keys
        && let [Value::Long(a), Value::Long(b), Value::Long(c), Value::Long(d)] =
            items.iter().map(plain).collect::<Vec<_>>()[..]
    {
        return Ok([*a, *b, *c, *d]);
    }
    bail!("sort_keys is not four longs: {keys:?}")
}

fn generation(message: &Message) -> Result<u64> {
    if let [(name, value)] = message.headers.as_slice()
        && name == "skidway"
        && let ["1", generation, "main"] = str::from_utf8(value)?.split(':').collect::<Vec<_>>()[..]
    {
        return Ok(generation.parse()?);
    }
    bail!("unexpected headers: {:?}", message.headers)
}
