//! What is still to be read of a table. Checkpoints hold these types.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skidway_core::control::{Drift, TopicEnd};
use skidway_core::stored::{Hex, is_default};
use skidway_core::{Condition, SortKey};
use skidway_mysql::Cursor;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Copy {
    pub reason: String,
    /// The floor that it will publish. Its ordinal is the copy's run. None until it begins.
    pub began: Option<SortKey>,
    /// What is left to read.
    pub ranges: Vec<KeyRange>,
    /// Where its topic ended when it began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub topic_end: Option<TopicEnd>,
    /// With any, it reads only some rows, and publishes no floor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// Whether the table is whole without it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_optional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_paused: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub clearance: Clearance,
    /// Whether the table lacks nothing but what its drift tells, and so stays live meanwhile.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_repair: bool,
    /// What has come since it began, and so outlasts it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub later_drift: Option<Box<Drift>>,
}

/// Whether a copy may begin, as far as its table's size goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Clearance {
    #[default]
    Given,
    /// MySQL has yet to say how large the table is now.
    Unsized,
    Awaited,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyRange {
    pub after: Option<Cursor>,
    pub through: Option<Cursor>,
}

/// Rows to read again, by their Kafka keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reread {
    pub keys: BTreeSet<Hex>,
    pub run: Option<u64>,
    /// Those that came once it had its run. A read in flight may be too early for them.
    #[serde(skip)]
    pub later: BTreeSet<Hex>,
}

impl Reread {
    pub fn into_keys(self) -> impl Iterator<Item = Hex> {
        self.keys.into_iter().chain(self.later)
    }

    /// Makes one read of all that is left, which needs a new run.
    pub fn regroup(&mut self) {
        if !self.later.is_empty() {
            self.keys.append(&mut self.later);
            self.run = None;
        }
    }
}
