//! The state topic's format: claims, and checkpoints written as parts and then a commit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skidway_core::stored::{self, Format, Unreadable};
use skidway_core::{Class, Fault, Record, TableName};
use skidway_mysql::TableModel;

use crate::checkpoint::{Checkpoint, SavedTable, StreamState};
use crate::table::Table;

const TABLES_PER_PART: usize = 500;

/// A key, and a value or a tombstone.
pub type StateRecord = (String, Option<String>);

/// Source, kind of record, generation and part number. A zombie's keys never displace its successor's.
type Key = (String, String, u64, u64);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Value {
    Claim,
    Part(Part),
    /// Makes a checkpoint take effect. Of a table's entries in `parts`, the last counts.
    Commit {
        stream: StreamState,
        parts: Range<u64>,
    },
}

impl Format for Value {
    const VERSION: u32 = 1;
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Part {
    /// Tenants have the same model, so each is written once.
    models: Vec<Arc<TableModel>>,
    tables: Vec<PartEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
struct PartEntry {
    name: TableName,
    model: Option<usize>,
    state: Table,
}

/// One source's records in the state topic, folded.
#[derive(Debug)]
pub struct StateLog {
    source: String,
    claimed: u64,
    parts: BTreeMap<(u64, u64), Part>,
    commit: Option<(u64, StreamState, Range<u64>)>,
    keys: BTreeSet<String>,
    too_new: Option<Unreadable>,
}

impl StateLog {
    pub fn new(source: &str) -> Self {
        let (parts, keys) = Default::default();
        Self { source: source.to_owned(), claimed: 0, parts, commit: None, keys, too_new: None }
    }

    pub fn read(&mut self, record: Record<'_>) {
        let Some(Ok(key)) = record.key.map(str::from_utf8) else {
            return;
        };
        let Ok((source, _, generation, number)) = serde_json::from_str::<Key>(key) else {
            return;
        };
        if source != self.source {
            return;
        }
        // A tombstone only frees space. It may be a zombie's, for a part that still counts.
        let Some(value) = record.value else {
            self.keys.remove(key);
            return;
        };
        self.keys.insert(key.to_owned());
        if generation < self.claimed {
            return;
        }
        match stored::decode(value) {
            Ok(Value::Claim) => self.claimed = generation,
            Ok(Value::Part(part)) => drop(self.parts.insert((generation, number), part)),
            Ok(Value::Commit { stream, parts }) => {
                self.parts = self.parts.split_off(&(generation, parts.start));
                self.commit = Some((generation, stream, parts));
            }
            Err(too_new @ Unreadable::TooNew(_)) => self.too_new = Some(too_new),
            Err(Unreadable::Damaged) => {}
        }
    }

    /// The highest generation claimed so far.
    pub fn claimed(&self) -> u64 {
        self.claimed
    }

    pub fn ensure_readable(&self) -> Result<(), Fault> {
        let what = format!("the state of source {}", self.source);
        self.too_new.as_ref().map_or(Ok(()), |too_new| Err(too_new.fault(Class::Fatal, &what)))
    }

    pub fn claim(&self, generation: u64) -> StateRecord {
        (key(&self.source, "claim", generation, 0), Some(stored::encode(&Value::Claim)))
    }

    /// Takes over from the last checkpoint, which is given with its generation if it is whole.
    /// Call it having read up to, but not including, the claim of `generation`.
    pub fn succeed(mut self, generation: u64) -> (StateWriter, Option<(u64, Checkpoint)>) {
        let restored = self.commit.take().and_then(|(generation, stream, parts)| {
            let mut tables = BTreeMap::new();
            for number in parts {
                let Part { models, tables: entries } = self.parts.remove(&(generation, number))?;
                for PartEntry { name, model, state } in entries {
                    let model = model.and_then(|index| models.get(index).cloned());
                    tables.insert(name.clone(), SavedTable { name, table: state, model });
                }
            }
            Some((
                generation,
                Checkpoint { stream, tables: tables.into_values().collect(), is_whole: true },
            ))
        });
        let obsolete = self.keys.into_iter().collect();
        (StateWriter { source: self.source, generation, parts: 0..0, obsolete }, restored)
    }
}

/// Turns one generation's checkpoints into records.
#[derive(Debug)]
pub struct StateWriter {
    source: String,
    generation: u64,
    parts: Range<u64>,
    /// Keys to delete once the next commit has made them useless.
    obsolete: Vec<String>,
}

impl StateWriter {
    /// The records must be written in order. If only some are, the checkpoint before still stands.
    pub fn records(&mut self, checkpoint: Checkpoint) -> Vec<StateRecord> {
        let key = |kind, number| key(&self.source, kind, self.generation, number);
        if checkpoint.is_whole {
            self.obsolete.extend(self.parts.by_ref().map(|number| key("part", number)));
        }
        let mut records = Vec::new();
        for tables in checkpoint.tables.chunks(TABLES_PER_PART) {
            records.push((
                key("part", self.parts.end),
                Some(stored::encode(&Value::Part(part(tables)))),
            ));
            self.parts.end += 1;
        }
        let commit = Value::Commit { stream: checkpoint.stream, parts: self.parts.clone() };
        records.push((key("commit", 0), Some(stored::encode(&commit))));
        records.extend(self.obsolete.drain(..).map(|key| (key, None)));
        records
    }
}

fn part(tables: &[SavedTable]) -> Part {
    let (mut part, mut indexes) = (Part::default(), HashMap::new());
    for SavedTable { name, table, model } in tables {
        let model = model.as_ref().map(|model| {
            *indexes.entry(Arc::as_ptr(model)).or_insert_with(|| {
                part.models.push(Arc::clone(model));
                part.models.len() - 1
            })
        });
        part.tables.push(PartEntry { name: name.clone(), model, state: table.clone() });
    }
    part
}

fn key(source: &str, kind: &str, generation: u64, number: u64) -> String {
    serde_json::json!([source, kind, generation, number]).to_string()
}
