//! The JSON files beside the data. Users' programs read all but [`Holder`].

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use skidway_core::control::{Shape, State};
use skidway_core::stored::{self, Format, Hex};
use skidway_core::{Field, Millis, Origin, SortKey, Target, short_hash};
use skidway_envelope::payload_fields;
use skidway_warehouse::StatusRow;

use super::File;
use super::names::{FLOORS, SHAPES};
use crate::lineage::successor;
use crate::plan::Plan;
use crate::progress::MemberProgress;

/// Whose a folder is, and how much of its topic it has.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub target: Target,
    pub topic: String,
    /// A stored [`crate::Progress`], which has a version of its own.
    pub progress: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SourceTable {
    source: String,
    database: String,
    table: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Floors {
    target: Target,
    topic: String,
    floors: Vec<Floor>,
}

/// A record of the table counts only if it is below neither.
#[derive(Debug, Serialize, Deserialize)]
struct Floor {
    #[serde(flatten)]
    of: SourceTable,
    sort_keys: SortKey,
    schema_key: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Shapes {
    shapes: Vec<Step>,
}

/// How a row of the shape before becomes one of this shape.
#[derive(Debug, Serialize, Deserialize)]
struct Step {
    #[serde(flatten)]
    of: SourceTable,
    /// Of the shape before, without its fingerprint.
    from_schema_key: String,
    schema_key: String,
    fields: Vec<StepField>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StepField {
    /// As in the payload's schema.
    #[serde(flatten)]
    field: Json,
    /// The earlier field that has its value.
    from: Option<Json>,
    /// Otherwise its value, as an Avro datum of its type.
    fill: Option<Hex>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Status {
    tables: Vec<TableStatus>,
    updated_at: Millis,
}

#[derive(Debug, Serialize, Deserialize)]
struct TableStatus {
    #[serde(flatten)]
    of: SourceTable,
    state: State,
    reason: Option<String>,
    complete_through: Option<Millis>,
    boundary: Option<String>,
}

impl Format for Holder {
    const VERSION: u32 = 1;
}

impl Format for Floors {
    const VERSION: u32 = 1;
}

impl Format for Shapes {
    const VERSION: u32 = 1;
}

impl Format for Status {
    const VERSION: u32 = 1;
}

impl From<&Origin> for SourceTable {
    fn from(origin: &Origin) -> Self {
        let [source, database, table] = origin.parts().map(str::to_owned);
        Self { source, database, table }
    }
}

impl Floors {
    pub fn file<'a>(
        folder: &str,
        plan: &Plan,
        of: impl Iterator<Item = &'a MemberProgress>,
    ) -> Option<File> {
        let floors = Vec::from_iter(of.map(|member| Floor {
            of: (&member.origin).into(),
            sort_keys: member.floor.unwrap_or_default(),
            schema_key: lowest_schema_key(member.purged + 1),
        }));
        let (target, topic) = (plan.route.target.clone(), plan.topic.clone());
        (!floors.is_empty()).then(|| note(folder, FLOORS, &Self { target, topic, floors }))
    }

    pub fn into_holder(self) -> Holder {
        Holder { target: self.target, topic: self.topic, progress: None }
    }
}

impl Shapes {
    /// Takes each new shape with the one before it.
    pub fn file<'a>(
        folder: &str,
        changes: impl Iterator<Item = (&'a Origin, &'a Shape, &'a Shape)>,
    ) -> Option<File> {
        let shapes = Vec::from_iter(changes.map(|(origin, before, shape)| Step {
            of: origin.into(),
            from_schema_key: lowest_schema_key(before.number),
            schema_key: lowest_schema_key(shape.number),
            fields: fields_of(shape, before),
        }));
        (!shapes.is_empty()).then(|| note(folder, SHAPES, &Self { shapes }))
    }
}

impl Status {
    pub fn new(rows: &[&StatusRow], now: Millis) -> Self {
        let table = |row: &&StatusRow| TableStatus {
            of: (&row.origin).into(),
            state: row.state,
            reason: row.reason.clone(),
            complete_through: row.complete_through,
            boundary: row.boundary.map(|boundary| boundary.to_string()),
        };
        Self { tables: rows.iter().map(table).collect(), updated_at: now }
    }
}

fn fields_of(shape: &Shape, before: &Shape) -> Vec<StepField> {
    let earlier = before.layout.fields.iter().zip(payload_fields(&before.layout));
    let heirs = Vec::from_iter(earlier.map(|(field, json)| (successor(field, shape), json)));
    let step = |(field, json): (&Field, Json)| {
        let from = heirs.iter().find(|(heir, _)| *heir == Some(field));
        let added = shape.lineage.added().iter().find(|added| added.column == field.name);
        StepField {
            field: json,
            from: from.map(|(_, json)| json["name"].clone()),
            fill: added.map(|added| added.fill.clone()),
        }
    };
    shape.layout.fields.iter().zip(payload_fields(&shape.layout)).map(step).collect()
}

/// As text, it sorts below the `schema_key` of this shape's records, and above any earlier one's.
fn lowest_schema_key(shape: u64) -> String {
    format!("{shape:016x}")
}

/// Named by its content, so a repeated load adds nothing, and a late one takes nothing back.
fn note(folder: &str, kind: &str, body: &impl Format) -> File {
    let text = stored::encode(body);
    let name = short_hash(&[&text]) + &short_hash(&[&text, kind]);
    (format!("{folder}/{kind}/{name}.json"), text.into_bytes())
}
