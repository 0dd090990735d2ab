//! Schema text. It is built here because Avro libraries drop Datastream's own logical types.

use std::collections::HashSet;

use serde_json::{Value as Json, json};
use sha1::{Digest, Sha1};
use skidway_core::{Field, Kind, Layout, Target, short_hash};

/// Names that a record cannot take, because the envelope or Avro has them.
const TAKEN_RECORD_NAMES: [&str; 1] = ["source_metadata"];

/// The schemas of one layout in one target. They name no source table, so tenants share them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schemas {
    pub key: String,
    pub value: String,
    fingerprint: String,
}

impl Schemas {
    pub fn new(target: &Target, layout: &Layout) -> Self {
        let mut record = avro_name(&format!("{}_{}", target.schema, target.table));
        if TAKEN_RECORD_NAMES.contains(&record.as_str()) {
            record.push('_');
        }
        let payload = payload_fields(layout);
        let key: Vec<_> = layout.key.iter().filter_map(|&index| payload.get(index)).collect();
        let key = json!({"type": "record", "name": format!("{record}_key"), "fields": [
            {"name": "source", "type": "string"},
            {"name": "database", "type": "string"},
            {"name": "table", "type": "string"},
            {"name": "key", "type": {"type": "record", "name": "key", "fields": key}},
        ]});
        // Without properties, which a later release may add to while old records are still read.
        let bare = |field: &Json| json!({"name": field["name"], "type": field["type"]});
        let bare = envelope(&record, &payload.iter().map(bare).collect::<Vec<_>>());
        Self {
            key: key.to_string(),
            value: envelope(&record, &payload).to_string(),
            fingerprint: hex::encode(&Sha1::digest(bare.to_string())[..12]),
        }
    }

    /// 40 hex digits, as Datastream's: 16 of shape number, then 24 of the schema's fingerprint.
    pub fn schema_key(&self, shape: u64) -> String {
        format!("{shape:016x}{}", self.fingerprint)
    }

    /// Whether a record with this `schema_key` has this schema.
    pub fn is_named_by(&self, schema_key: &str) -> bool {
        schema_key.get(16..) == Some(&self.fingerprint)
    }
}

fn envelope(record: &str, payload: &[Json]) -> Json {
    let millis = json!({"type": "long", "logicalType": "timestamp-millis"});
    json!({"type": "record", "name": record, "fields": [
        {"name": "uuid", "type": "string"},
        {"name": "read_timestamp", "type": millis},
        {"name": "source_timestamp", "type": millis},
        {"name": "object", "type": "string"},
        {"name": "read_method", "type": "string"},
        {"name": "stream_name", "type": "string"},
        {"name": "schema_key", "type": "string"},
        {"name": "sort_keys", "type": {"type": "array", "items": ["string", "long"]}},
        {"name": "source_metadata", "type": {"type": "record", "name": "source_metadata", "fields": [
            {"name": "table", "type": "string"},
            {"name": "database", "type": "string"},
            {"name": "primary_keys", "type": {"type": "array", "items": "string"}},
            {"name": "log_file", "type": ["null", "string"]},
            {"name": "log_position", "type": ["null", "long"]},
            {"name": "change_type", "type": ["null", "string"]},
            {"name": "is_deleted", "type": ["null", "boolean"]},
        ]}},
        {"name": "payload", "type": {"type": "record", "name": "payload", "fields": payload}},
    ]})
}

/// As the schema has them, in the layout's order.
pub fn payload_fields(layout: &Layout) -> Vec<Json> {
    let fields = layout.fields.iter().zip(field_names(&layout.fields));
    fields
        .enumerate()
        .map(|(index, (field, name))| {
            let mut json = json!({
                "name": name,
                "type": ["null", avro_type(field.kind)],
                "default": null,
                "mysql_name": field.mysql_name().trim_end(),
                "mysql_type": field.mysql_type,
            });
            if let Some(order) = layout.key.iter().position(|&key| key == index) {
                json["key_order"] = json!(order + 1);
            }
            json
        })
        .collect()
}

/// A legal name is kept. Any other is cleaned and always given a hash, so that it never depends
/// on which other columns the table has.
fn field_names(fields: &[Field]) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().map(|field| field.name.clone()).collect();
    let name = |field: &Field| {
        if field.is_row_number() && taken.insert(field.name.trim_end().to_owned()) {
            return field.name.trim_end().to_owned();
        }
        let mut name = avro_name(&field.name);
        if name != field.name {
            let hash = short_hash(&[&field.name]);
            name = format!("{name}_{hash}");
            while !taken.insert(name.clone()) {
                name.push('_');
            }
        }
        name
    };
    fields.iter().map(name).collect()
}

fn avro_name(name: &str) -> String {
    let prefix = name.starts_with(|c: char| c.is_ascii_digit()).then_some('_');
    let cleaned = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    prefix.into_iter().chain(cleaned).collect()
}

fn avro_type(kind: Kind) -> Json {
    match kind {
        Kind::Int { bytes: 8, unsigned: true } => {
            json!({"type": "string", "logicalType": "number"})
        }
        Kind::Int { bytes: 8, .. } | Kind::Int { bytes: 4, unsigned: true } | Kind::Bit => {
            json!("long")
        }
        Kind::Int { .. } | Kind::Year => json!("int"),
        Kind::Bool => json!("boolean"),
        Kind::Float => json!("float"),
        Kind::Double => json!("double"),
        Kind::Decimal { precision, scale } => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Kind::Date | Kind::Datetime | Kind::Timestamp => {
            json!({"type": "long", "logicalType": "timestamp-micros"})
        }
        Kind::Time => json!({"type": "long", "logicalType": "time-interval-micros"}),
        Kind::Text | Kind::Binary => json!("string"),
        Kind::Json => json!({"type": "string", "logicalType": "json"}),
        Kind::Vector => json!({"type": "array", "items": "float"}),
    }
}
