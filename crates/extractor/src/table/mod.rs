//! What the extractor knows of one source table.

mod copy;
mod status;
mod tracked;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skidway_core::control::{Drift, Lineage, Turn};
use skidway_core::stored::is_default;
use skidway_core::{Millis, Position, Route, SortKey};
use skidway_mysql::TableModel;

pub(crate) use copy::{Clearance, Copy, KeyRange, Reread};
pub(crate) use tracked::{FAILURES_BEFORE_PAUSE, Reads, Tracked};

/// The part that is checkpointed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Table {
    pub route: Arc<Route>,
    pub phase: Phase,
    /// 0 until the table has had a shape.
    pub shape: u64,
    /// The catalog was read here, so earlier events are skipped: a copy covers them.
    pub valid_from: Position,
    pub copy: Option<Box<Copy>>,
    /// The stamp at which the newest copy began.
    pub last_copy: Option<SortKey>,
    pub reread: Option<Box<Reread>>,
    pub copied_rows: u64,
    pub estimated_rows: u64,
    pub invalid_dates: u64,
    pub dead_letters: u64,
    /// Where a checkpoint keeps a `copy` with conditions. A release that knows of none would take
    /// that for a whole copy, and its floor would remove the other rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial_copy: Option<Box<Copy>>,
    /// Whether a copy that it needed was cancelled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_incomplete: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub copied_at: Millis,
    /// What is to become of the copy that will follow its catalog read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_turn: Option<Turn>,
    /// Whether its model says which columns are generated. An earlier release's does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub knows_generated: bool,
    /// Whether its model says which columns are TINYINT(1), as the first releases' do not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub knows_flags: bool,
    /// Columns that were hidden in a table that may have been renamed to this one. In lower case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited_hidden: BTreeSet<String>,
    /// Whether its next whole copy may begin, however large it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_copy_approved: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: Option<Box<Shadow>>,
    /// Set from when it is dropped until it has a shape again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped_at: Option<SortKey>,
    /// Whether its columns were read with no lock, so that DDL before `valid_from` may have been missed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_surveyed: bool,
    /// Set from when it may have changed in a way that no record tells, until a later whole copy has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Option<Box<Drift>>,
    /// Only in a checkpoint: a digest of the cascading keys that can reach it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys_above: Option<Box<str>>,
    /// Without a key: the highest row number that has been published and not deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub highest_number: u64,
    /// Without a key: whether its topic may have rows of a snapshot that is not whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_torn: bool,
}

/// A table that a schema-change tool is preparing, to put in another's place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shadow {
    pub table: String,
    pub first_model: TableModel,
    /// The tools run one ALTER. A second might change what fills the first one's columns.
    pub change: Option<ShadowChange>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShadowChange {
    pub model: TableModel,
    pub lineage: Lineage,
    pub redefines_key: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// Its columns must be read from the catalog. Until then its events are skipped.
    Unread {
        reason: String,
    },
    /// The same, but that has been tried, and is now tried slowly.
    Paused {
        reason: String,
    },
    Streaming,
    Dropped,
    Excluded,
}

impl Table {
    pub fn new(route: Arc<Route>, phase: Phase) -> Self {
        Self {
            route,
            phase,
            shape: 0,
            valid_from: Position::default(),
            copy: None,
            last_copy: None,
            reread: None,
            copied_rows: 0,
            estimated_rows: 0,
            invalid_dates: 0,
            dead_letters: 0,
            partial_copy: None,
            is_incomplete: false,
            copied_at: 0,
            next_turn: None,
            knows_generated: false,
            knows_flags: false,
            inherited_hidden: BTreeSet::new(),
            is_copy_approved: false,
            shadow: None,
            dropped_at: None,
            is_surveyed: false,
            drift: None,
            keys_above: None,
            highest_number: 0,
            is_torn: false,
        }
    }

    /// Has its copy begin anew, with a new run.
    pub fn rewind_copy(&mut self) {
        if let Some(copy) = &mut self.copy {
            (copy.began, copy.later_drift) = (None, None);
            (copy.ranges, self.copied_rows) = (vec![KeyRange::default()], 0);
        }
    }

    /// Undoes what a checkpoint does to a copy with conditions.
    pub fn restored(mut self) -> Self {
        self.copy = self.copy.or(self.partial_copy.take());
        self
    }

    pub fn running_copy(&self) -> Option<&Copy> {
        self.copy.as_deref().filter(|copy| !copy.is_paused && !self.awaits_approval())
    }

    pub fn is_unread(&self) -> bool {
        matches!(self.phase, Phase::Unread { .. } | Phase::Paused { .. })
    }

    pub fn clearance(&self) -> Option<Clearance> {
        self.copy.as_ref().map(|copy| copy.clearance)
    }

    pub fn awaits_approval(&self) -> bool {
        self.clearance() == Some(Clearance::Awaited)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use skidway_core::TableName;

    use super::*;

    #[test]
    fn a_shadow_drift_and_a_waiting_copy_keep_their_stored_form() {
        let model = json!({
            "columns": [{"name": "id", "type": "address", "form": "uuid", "nullable": false}],
            "key": {"primary": true, "parts": []}, "engine": "innodb", "charset": null, "hash_columns": 1
        });
        let route = Route::direct(&TableName::new("d", "t"));
        let mut stored = json!(Table::new(Arc::new(route), Phase::Streaming));
        stored["copy"] = json!({"reason": "", "began": null, "ranges": [], "clearance": "awaited"});
        stored["copy"]["is_repair"] = json!(true);
        stored["copy"]["later_drift"] = json!({"source_time": 3, "observed_below": 4});
        stored["drift"] = json!({"source_time": 1, "observed_below": 2});
        stored["keys_above"] = json!("0123abcd");
        (stored["highest_number"], stored["is_torn"]) = (json!(9), json!(true));
        stored["is_copy_approved"] = json!(true);
        stored["dropped_at"] = json!([1, 2, 3, 4]);
        stored["shadow"] = json!({
            "table": "_t_gho", "first_model": model,
            "change": {"model": model, "lineage": {"added": []}, "redefines_key": false}
        });
        assert_eq!(json!(serde_json::from_value::<Table>(stored.clone()).unwrap()), stored);
    }
}
