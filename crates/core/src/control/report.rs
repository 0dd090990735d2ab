//! What a sink says of its destination.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Shape, State};
use crate::stored::is_default;
use crate::{Cost, Fault, Millis, Origin, Spending, Target};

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
    /// Set where sinks share a destination, and the report is about `topics` alone. It is the
    /// first of them, which tells the sinks apart with a number of keys that cannot grow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub topics: BTreeMap<String, TopicReport>,
    /// What the sink has spent on Skidway's own tables.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bookkeeping: Spending,
}

impl Report {
    /// The newest of a source's watermarks that a topic's table reflects.
    pub fn applied(&self, topic: Option<&str>, source: &str) -> Option<Applied> {
        let own = topic.and_then(|topic| self.topics.get(topic)?.sources.as_ref());
        own.unwrap_or(&self.sources).get(source).copied()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicReport {
    /// In place of the report's, while the table has changes that wait for its next load.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Option<BTreeMap<String, Applied>>,
    /// Why it is loaded less often than the config asks, or the like.
    #[serde(skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// The id of the last replay that it has finished.
    #[serde(skip_serializing_if = "is_default")]
    pub replayed: Option<String>,
    /// The id of the last that it has seen, so that the table's state is from after that order.
    #[serde(skip_serializing_if = "is_default")]
    pub replay_seen: Option<String>,
    /// The control offset of the last schema change that the table's reason says is waiting.
    #[serde(skip_serializing_if = "is_default")]
    pub held_through: Option<i64>,
    /// What keeps a fan-in target from loading. It is said once, not for each source table.
    #[serde(skip_serializing_if = "is_default")]
    pub trouble: Option<(State, String)>,
    /// Why some of a fan-in target's source tables are held up, by their [`crate::Layout::digest`].
    #[serde(skip_serializing_if = "is_default")]
    pub conflicts: BTreeMap<String, Conflict>,
    pub account: Account,
}

impl TopicReport {
    /// The state and reason of one of a fan-in target's tables, unless all is well.
    pub fn trouble_of(&self, origin: &Origin, shape: &Shape) -> Option<(State, String)> {
        let conflict = (!self.conflicts.is_empty())
            .then(|| self.conflicts.get(&shape.layout.digest()))
            .flatten();
        let own =
            conflict.map(|it| (State::Paused, it.fault(origin, &shape.route.target).to_string()));
        own.or_else(|| self.trouble.clone())
    }
}

/// What keeps the source tables of one layout out of a target, such as `its column a is text`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict(pub String);

impl Conflict {
    pub fn fault(&self, origin: &Origin, target: &Target) -> Fault {
        let fix = "Make the tables agree, or add a rule that converts, renames or leaves out the column. It then resumes by itself.";
        Fault::table("type_conflict", format!("{origin} does not fit {target}: {}", self.0), fix)
    }
}

/// What a table's loads have cost. A new sink takes it over from the last report.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub spending: Spending,
    pub last_load: Cost,
    /// Of an `append` table's log.
    #[serde(skip_serializing_if = "is_default")]
    pub last_merge: Cost,
    #[serde(skip_serializing_if = "is_default")]
    pub rows_loaded: u64,
    /// The [`super::TableStatus::copied_at`] of the newest copy that has been announced.
    #[serde(skip_serializing_if = "is_default")]
    pub announced_copy: Millis,
    /// The time of the last handover that a load has spent. It outlasts the warehouse's own note.
    #[serde(skip_serializing_if = "is_default")]
    pub spent_handover: Option<Millis>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    pub offset: i64,
    pub source_time: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableReport {
    pub origin: Origin,
    pub state: State,
    pub reason: Option<String>,
    pub complete_through: Option<Millis>,
    pub dead_letters: u64,
}
