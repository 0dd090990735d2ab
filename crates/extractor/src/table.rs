//! What the extractor knows of one source table.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skidway_core::control::{State, TableStatus};
use skidway_core::stored::Hex;
use skidway_core::{Backoff, Fault, Layout, Millis, Position, Route, SortKey, TableName, Target};
use skidway_mysql::{Cursor, TableModel};

use crate::outbox::LaneId;

const CASCADES: &str = "may differ from MySQL, which does not log what a cascading foreign key changes here. \
    Change child rows explicitly, or use MySQL 9.6 or later. [cascading_foreign_keys]";

/// All that it takes to turn a table's rows into records.
#[derive(Debug)]
pub struct Form {
    pub shape: u64,
    pub target: Target,
    pub model: Arc<TableModel>,
    pub layout: Arc<Layout>,
}

/// The part that is checkpointed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Table {
    pub route: Route,
    pub phase: Phase,
    /// 0 until the table has had a shape.
    pub shape: u64,
    /// The catalog was read here, so earlier events are skipped: a copy covers them.
    pub valid_from: Position,
    pub copy: Option<Copy>,
    /// The stamp at which the newest copy began.
    pub last_copy: Option<SortKey>,
    pub reread: Option<Reread>,
    pub copied_rows: u64,
    pub estimated_rows: u64,
    pub invalid_dates: u64,
    pub dead_letters: u64,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Copy {
    pub reason: String,
    /// The floor that it will publish. Its ordinal is the copy's run. None until it begins.
    pub began: Option<SortKey>,
    /// What is left to read.
    pub ranges: Vec<KeyRange>,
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
}

impl Table {
    pub fn new(route: Route, phase: Phase) -> Self {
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
        }
    }
}

/// A table, and what need not outlive this process.
#[derive(Debug)]
pub(crate) struct Tracked {
    pub table: Table,
    /// Some exactly while it is streaming.
    pub form: Option<Arc<Form>>,
    pub lane: Option<LaneId>,
    /// The highest shape number that any generation has published.
    pub highest_shape: u64,
    /// The last transaction that may have changed it, which a read must be able to see.
    pub changed_at: Position,
    /// Whether its next catalog read may go without a copy, if the config allows that.
    pub is_first_capture: bool,
    pub published: Option<TableStatus>,
    /// Whether it has changed since the last barrier.
    pub dirty: bool,
    pub retry_at: Millis,
    pub probes: Backoff,
    /// Events in a row that did not fit the model.
    pub misfits: u32,
    /// Times in a row that a copy has had to start over after making some headway.
    pub restarts: u32,
    /// Whether a foreign key can change its rows with no trace in the binlog.
    pub has_cascades: bool,
    pub reads: Reads,
}

/// How the reads of the present copy are going.
#[derive(Debug, Default)]
pub(crate) struct Reads {
    /// Rows to ask for next. 0 until the first read.
    pub limit: u64,
    /// Whether the last range has proved too short to split.
    pub unsplittable: bool,
    pub failures: u32,
    pub last_failure: Option<Fault>,
}

impl Tracked {
    pub fn new(table: Table, changed_at: Position) -> Self {
        Self {
            highest_shape: table.shape,
            is_first_capture: table.shape == 0,
            table,
            form: None,
            lane: None,
            changed_at,
            published: None,
            dirty: false,
            retry_at: 0,
            probes: Backoff::PROBE,
            misfits: 0,
            restarts: 0,
            has_cascades: false,
            reads: Reads::default(),
        }
    }

    /// None for a name that has never been a table worth reporting.
    pub fn status(&self) -> Option<TableStatus> {
        let table = &self.table;
        let (state, reason) = match &table.phase {
            Phase::Dropped | Phase::Excluded if table.shape == 0 && self.published.is_none() => {
                return None;
            }
            Phase::Dropped => (State::Dropped, None),
            Phase::Excluded => (State::Excluded, None),
            Phase::Paused { reason } => (State::Paused, Some(reason.clone())),
            Phase::Unread { reason } => (State::Copying, Some(reason.clone())),
            Phase::Streaming => match (&table.copy, &table.reread, &self.reads.last_failure) {
                (None, None, _) => (State::Live, self.has_cascades.then(|| CASCADES.to_owned())),
                (.., Some(fault)) => (State::Copying, Some(fault.to_string())),
                (Some(copy), ..) => (State::Copying, Some(copy.reason.clone())),
                (None, Some(_), _) => {
                    (State::Copying, Some("some rows are being read again".to_owned()))
                }
            },
        };
        Some(TableStatus {
            state,
            reason,
            copied_rows: table.copied_rows,
            estimated_rows: table.estimated_rows,
            invalid_dates: table.invalid_dates,
            dead_letters: table.dead_letters,
        })
    }
}

pub(crate) fn no_key(name: &TableName) -> Fault {
    let cause = format!("{name} has no primary key, and no unique key of NOT NULL columns");
    Fault::table("no_key", cause, "Add a primary key, or list it under the source's `exclude`.")
}
