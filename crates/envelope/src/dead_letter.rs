use serde_json::json;
use skidway_core::{Fault, Millis};

use crate::MAX_RECORD_BYTES;
use crate::avro::{NULL, PRESENT, put_bytes, put_frame, put_long};

const VERSION: i64 = 1;

/// A record of the DLQ topic: one that could not be delivered, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLetter {
    pub failed_at: Millis,
    pub code: &'static str,
    pub reason: String,
    /// None if the extractor refused the record, which no destination then has.
    pub destination: Option<String>,
    pub topic: String,
    /// None if the record never reached its topic.
    pub offset: Option<i64>,
    pub key: Option<Vec<u8>>,
    /// None if there was none, or if it would make this record too large.
    pub value: Option<Vec<u8>>,
}

impl DeadLetter {
    pub fn new(
        fault: &Fault,
        topic: &str,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        now: Millis,
    ) -> Self {
        let size = key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len);
        Self {
            failed_at: now,
            code: fault.code,
            reason: format!("{}. {}", fault.cause, fault.fix),
            destination: None,
            topic: topic.to_owned(),
            offset: None,
            key: key.map(<[u8]>::to_vec),
            value: value.filter(|_| size <= MAX_RECORD_BYTES).map(<[u8]>::to_vec),
        }
    }

    pub fn schema() -> String {
        json!({"type": "record", "name": "dead_letter", "namespace": "skidway", "fields": [
            {"name": "version", "type": "int"},
            {"name": "failed_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
            {"name": "code", "type": "string"},
            {"name": "reason", "type": "string"},
            {"name": "destination", "type": ["null", "string"], "default": null},
            {"name": "topic", "type": "string"},
            {"name": "partition", "type": "int"},
            {"name": "offset", "type": ["null", "long"], "default": null},
            {"name": "key", "type": ["null", "bytes"], "default": null},
            {"name": "value", "type": ["null", "bytes"], "default": null},
        ]})
        .to_string()
    }

    pub fn encode(&self, schema_id: u32) -> Vec<u8> {
        fn nullable<T>(out: &mut Vec<u8>, value: Option<T>, put: fn(&mut Vec<u8>, T)) {
            out.push(if value.is_some() { PRESENT } else { NULL });
            value.into_iter().for_each(|value| put(out, value));
        }
        let mut out = Vec::new();
        put_frame(&mut out, schema_id);
        put_long(&mut out, VERSION);
        put_long(&mut out, self.failed_at as i64);
        put_bytes(&mut out, self.code);
        put_bytes(&mut out, &self.reason);
        nullable(&mut out, self.destination.as_ref(), put_bytes);
        put_bytes(&mut out, &self.topic);
        // Skidway reads and writes only partition 0.
        put_long(&mut out, 0);
        nullable(&mut out, self.offset, put_long);
        nullable(&mut out, self.key.as_ref(), put_bytes);
        nullable(&mut out, self.value.as_ref(), put_bytes);
        out
    }
}
