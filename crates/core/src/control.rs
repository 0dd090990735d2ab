//! The records of the control topic: all that extractors, sinks and the CLI tell each other.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::stored::{Format, Hex};
use crate::{Boundary, Layout, Millis, Route, SortKey, TableName};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    /// From a source's extractor. Ignored if a higher generation of that source precedes it.
    Notice { source: String, generation: u64, notice: Notice },
    /// For a source's extractor.
    Command { source: String, id: String, command: Command },
    /// From a destination's sink.
    Report(Report),
}

impl Format for Control {
    const VERSION: u32 = 1;
}

impl Control {
    /// A command with an id of its own.
    pub fn command(source: String, command: Command) -> Self {
        Self::Command { source, id: format!("{:032x}", fastrand::u128(..)), command }
    }

    /// The Kafka key. Compaction keeps one record for each, so it erases nothing that counts.
    pub fn key(&self) -> String {
        use serde_json::json;
        match self {
            // All with the generation, or a zombie's record, which readers ignore, would displace
            // its successor's.
            Self::Notice { source, generation, notice } => match notice {
                Notice::Started => json!([source, generation, "started"]),
                Notice::Watermark(_) => json!([source, generation, "watermark"]),
                Notice::Shape(Shape { table, number, .. }) => {
                    json!([source, generation, "shape", table.database, table.table, number])
                }
                Notice::Floor { table, stamp } => {
                    json!([source, generation, "floor", table.database, table.table, stamp])
                }
                Notice::Table { table, .. } => {
                    json!([source, generation, "table", table.database, table.table])
                }
            },
            Self::Command { source, id, .. } => json!([source, null, "command", id]),
            Self::Report(report) => json!([null, null, "report", report.destination]),
        }
        .to_string()
    }
}

/// What a notice's key says, which can be read even when its value cannot.
#[derive(Debug)]
pub(crate) struct NoticeKey {
    pub source: String,
    pub generation: u64,
    pub table: Option<TableName>,
}

impl NoticeKey {
    pub fn parse(key: &[u8]) -> Option<Self> {
        let parts: Vec<serde_json::Value> = serde_json::from_slice(key).ok()?;
        let text = |index: usize| parts.get(index)?.as_str();
        Some(Self {
            source: text(0)?.to_owned(),
            generation: parts.get(1)?.as_u64()?,
            table: text(3).zip(text(4)).map(|(database, table)| TableName::new(database, table)),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// A generation's first record, which shuts out its predecessors.
    Started,
    Shape(Shape),
    /// The table has no row that is older than `stamp`. Takes effect with the next watermark.
    Floor {
        table: TableName,
        stamp: SortKey,
    },
    /// Takes effect with the next watermark.
    Table {
        table: TableName,
        status: TableStatus,
    },
    Watermark(Watermark),
}

/// One version of a source table's columns. It is published before any row that uses it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub table: TableName,
    pub number: u64,
    /// Where the stream stood. Loads that end before it do not apply the shape.
    pub at: Boundary,
    pub route: Route,
    pub topic: String,
    pub layout: Arc<Layout>,
    pub lineage: Lineage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lineage {
    /// Maps no older columns: a floor will remove every row of an older shape.
    Fresh,
    /// The shape numbered one less, with these columns added.
    Added(Vec<Addition>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub column: String,
    /// What older rows hold there, encoded as a field of the payload.
    pub fill: Hex,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The sink has not yet loaded all that the extractor has delivered.
    Loading,
    Copying,
    Live,
    Paused,
    /// Gone from MySQL. The warehouse keeps its rows.
    Dropped,
    /// No longer matched by the config. The warehouse keeps its rows.
    Excluded,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableStatus {
    pub state: State,
    pub reason: Option<String>,
    /// Rows read by the current or last copy.
    pub copied_rows: u64,
    pub estimated_rows: u64,
    /// Dates that no calendar has, which became NULL.
    pub invalid_dates: u64,
    pub dead_letters: u64,
}

/// A transaction boundary, and the offsets below which the topics hold all that precedes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    pub boundary: Boundary,
    /// All that MySQL had committed by this time, on its own clock, precedes the boundary.
    pub source_time: Millis,
    pub topics: BTreeMap<String, TopicEnd>,
    /// The table states before this watermark reflect every command below this control offset.
    pub commands_below: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicEnd {
    pub offset: i64,
    /// Changes when the topic may have been made anew, so that older offsets mean nothing.
    pub life: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Copy {
        table: TableName,
        reason: String,
    },
    /// Reads rows again. `keys` are their Kafka keys.
    Reread {
        table: TableName,
        keys: Vec<Hex>,
    },
}

/// How far a destination has got. Tables are listed only where they differ from their source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub destination: String,
    pub time: Millis,
    /// Whether a healthy table missed the last load because the sink could not keep up.
    pub behind: bool,
    /// By source: the control offset and source time of the newest watermark applied.
    pub sources: BTreeMap<String, Applied>,
    pub exceptions: Vec<TableReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    pub offset: i64,
    pub source_time: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableReport {
    pub origin: crate::Origin,
    pub state: State,
    pub reason: Option<String>,
    pub complete_through: Option<Millis>,
    pub dead_letters: u64,
}
