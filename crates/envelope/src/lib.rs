//! Datastream's Avro envelope: schema, encoding and decoding. No I/O.
//!
//! Rows are encoded by hand because that is the hot path. apache-avro judges the bytes in tests.

mod avro;
mod container;
mod dead_letter;
mod decimal;
mod decode;
mod encode;
mod row;
mod schema;
mod time;

pub use avro::Malformed;
pub use container::Container;
pub use dead_letter::DeadLetter;
pub use decimal::decimal_text;
pub use decode::{Envelope, Operation, RecordKey, Trail};
pub use encode::{Encoder, MAX_RECORD_BYTES, Records, Reject, SchemaIds, Stamp, record_key};
pub use row::{Change, InvalidDate, Row, Value};
pub use schema::{Schemas, payload_fields};
pub use time::time_text;
