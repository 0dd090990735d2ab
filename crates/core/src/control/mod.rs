//! The records of the control topic: all that extractors, sinks and the CLI tell each other.

mod adoption;
mod command;
mod notice;
mod report;
mod shape;
mod verification;

use serde::{Deserialize, Serialize};

pub(crate) use self::adoption::Adoption;
pub use self::adoption::Handover;
pub use self::command::{Command, Order, Replay, Turn};
pub use self::notice::{Drift, Notice, State, TableStatus, TopicEnd, Watermark};
pub use self::report::{Account, Applied, Conflict, Report, TableReport, TopicReport};
pub use self::shape::{Addition, Lineage, Rename, Shape};
pub use self::verification::{Verdict, Verification};
use crate::stored::Format;
use crate::{Origin, TableName};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    /// From a source's extractor. Ignored if a higher generation of that source precedes it.
    Notice { source: String, generation: u64, notice: Notice },
    /// For a source's extractor.
    Command { source: String, id: String, command: Command },
    /// From a destination's sink.
    Report(Report),
    /// From `skidway dlq`.
    Resolution(Resolution),
    /// For whichever of a destination's sinks has the topic.
    Order { destination: String, topic: String, order: Order },
    /// For every sink: the table's rows and records up to this shape number must go.
    Purge { origin: Origin, through: u64 },
    /// From `verify`.
    Verified { origin: Origin, destination: String, verification: Verification },
    /// From `adopt`, for an extractor that has yet to capture the table: it needs no first copy.
    Adopt { origin: Origin },
    /// From `adopt`, for a destination's sink.
    Handover { origin: Origin, destination: String, handover: Handover },
}

impl Format for Control {
    const VERSION: u32 = 5;

    fn version(&self) -> u32 {
        match self {
            Self::Notice { notice: Notice::Shape(shape), .. } if shape.layout.is_numbered() => 4,
            Self::Verified { .. } => 4,
            Self::Adopt { .. } | Self::Handover { .. } => 5,
            Self::Notice { notice: Notice::Shape(Shape { route, shaped, .. }), .. }
                if shaped.is_some() || route.topic.is_some() || route.last_partition > 0 =>
            {
                3
            }
            Self::Order { order: Order::Replay(Replay { from: Some(from), .. }), .. }
                if from.count() > 1 =>
            {
                3
            }
            Self::Purge { .. } => 3,
            Self::Notice {
                notice: Notice::Shape(Shape { lineage: Lineage::Changed { .. }, .. }),
                ..
            }
            | Self::Command { command: Command::Move { .. } | Command::Approve { .. }, .. }
            | Self::Order { order: Order::Approve { .. }, .. } => 2,
            _ => 1,
        }
    }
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
                Notice::Floor { table, stamp, .. } => {
                    json!([source, generation, "floor", table.database, table.table, stamp])
                }
                Notice::Table { table, .. } => {
                    json!([source, generation, "table", table.database, table.table])
                }
            },
            Self::Command { source, id, .. } => json!([source, null, "command", id]),
            Self::Report(report) => match &report.share {
                None => json!([null, null, "report", report.destination]),
                Some(share) => json!([null, null, "report", report.destination, share]),
            },
            Self::Purge { origin: Origin { source, name }, .. } => {
                json!([source, null, "purge", name.database, name.table])
            }
            // Shaped as a notice of no generation, so that an extractor need not decode it.
            Self::Verified { origin: Origin { source, name }, destination, .. } => {
                json!([source, 0, "verified", name.database, name.table, destination])
            }
            Self::Adopt { origin: Origin { source, name } } => {
                json!([source, null, "adopt", name.database, name.table])
            }
            Self::Handover { origin: Origin { source, name }, destination, .. } => {
                json!([source, null, "handover", name.database, name.table, destination])
            }
            Self::Resolution(resolution) => json!([null, null, "resolution", resolution.id]),
            Self::Order { destination, topic, order } => {
                let kind = match order {
                    Order::Pause | Order::Resume => "pause",
                    Order::Replay(_) => "replay",
                    Order::Approve { .. } => "approve",
                };
                json!([null, null, kind, destination, topic])
            }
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

/// Dead letters of one topic that were replayed or discarded, and so no longer count.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub id: String,
    pub was_replayed: bool,
    pub topic: String,
    /// The sink that wrote them. None for an extractor's.
    pub destination: Option<String>,
    /// The source table, where their keys say.
    pub origin: Option<Origin>,
    /// Their offsets in the DLQ topic.
    pub letters: Vec<i64>,
    /// How many records they stand for: a load that is repeated writes its letters again.
    pub records: u64,
}
