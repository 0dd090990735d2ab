//! What an extractor says of its source.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shape;
use crate::stored::is_default;
use crate::{Boundary, Millis, SortKey, TableName};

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
        /// The topic has all of the table's rows from here on, so no earlier record is needed.
        #[serde(default, skip_serializing_if = "is_default")]
        whole_from: Option<TopicEnd>,
    },
    /// Takes effect with the next watermark.
    Table {
        table: TableName,
        status: TableStatus,
    },
    Watermark(Watermark),
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The sink has not yet loaded all that the extractor has delivered.
    Loading,
    Copying,
    Live,
    Paused,
    /// Gone from MySQL. The warehouse keeps its rows, unless a rule says `on_drop: drop`.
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
    /// Of a copy, at the rate that it has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seconds_left: Option<u64>,
    /// When the last copy finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copied_at: Millis,
    /// For a paused table: whether its changes still flow, and only a copy is wanting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_streaming: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_copy_paused: bool,
    /// Whether a copy waits for `skidway approve`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_approval: bool,
    /// For a dropped table: the floor that would remove its rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped_at: Option<SortKey>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Option<Box<Drift>>,
    /// For a table without a key: whether its topic has part of a copy, which must not be shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_torn: bool,
}

impl TableStatus {
    pub fn new(state: State) -> Self {
        Self {
            state,
            reason: None,
            copied_rows: 0,
            estimated_rows: 0,
            invalid_dates: 0,
            dead_letters: 0,
            seconds_left: None,
            copied_at: 0,
            is_streaming: false,
            is_copy_paused: false,
            awaits_approval: false,
            dropped_at: None,
            drift: None,
            is_torn: false,
        }
    }
}

/// The last moment before a table may have changed in a way that no record can tell, as a
/// [`Watermark`] would have it. The table is complete through no later one until it has been copied.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    /// 0 if it is not known.
    pub source_time: Millis,
    pub observed_below: i64,
}

/// A transaction boundary, and the offsets below which the topics hold all that precedes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    pub boundary: Boundary,
    /// All that MySQL had committed by this time, on its own clock, precedes the boundary.
    pub source_time: Millis,
    /// By [`crate::Address`].
    pub topics: BTreeMap<String, TopicEnd>,
    /// The table states before this watermark reflect every command below this control offset.
    pub commands_below: i64,
    /// All that MySQL had committed when a control record below this offset was written precedes
    /// the boundary. So `wait` needs no clock, and no login to MySQL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_below: i64,
    /// Why the list of databases could not be read, the last time that it was tried.
    #[serde(default, skip_serializing_if = "is_default")]
    pub list_trouble: Option<String>,
    /// Whether copies wait for the replica to catch up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copies_wait: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicEnd {
    pub offset: i64,
    /// Changes when the topic may have been made anew, so that older offsets mean nothing.
    pub life: u64,
}
