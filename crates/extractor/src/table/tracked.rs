//! A table in a running extractor.

use std::sync::Arc;

use skidway_core::control::TableStatus;
use skidway_core::{Backoff, Fault, Layout, Millis, Position, Shaped};

use super::{KeyRange, Table};
use crate::outbox::LaneId;
use crate::{Form, Snapshot};

pub(crate) const FAILURES_BEFORE_PAUSE: u32 = 3;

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
    /// Whether a warehouse is to adopt a table that has its rows, so that none need be copied.
    pub is_adopted: bool,
    pub published: Option<TableStatus>,
    /// Whether it has changed since the last barrier.
    pub dirty: bool,
    pub retry_at: Millis,
    pub probes: Backoff,
    /// Events in a row that did not fit the model.
    pub misfits: u32,
    /// Times in a row that a copy has had to start over after making some headway.
    pub restarts: u32,
    /// Whether a rule forbids the repair of its drift.
    pub keeps_drift: bool,
    /// Whether this generation has moved to a new server, and has published no change to it since.
    pub is_as_on_last_server: bool,
    /// Whether a survey has failed to give its columns.
    pub is_hard_to_read: bool,
    /// Of its last shape, if rules changed that.
    pub last_shaped: Option<(Arc<Layout>, Arc<Shaped>)>,
    pub reads: Reads,
}

/// How the reads of the present copy are going.
#[derive(Debug, Default)]
pub(crate) struct Reads {
    /// Rows to ask for next. 0 until the first read.
    pub limit: u64,
    /// Whether the last range has proved too short to split.
    pub unsplittable: bool,
    /// Keys to read at once, after some have had more rows than a chunk holds.
    pub key_limit: Option<usize>,
    pub failures: u32,
    pub last_failure: Option<Box<Fault>>,
    /// When its rate began to be measured, and the rows copied by then.
    pub measured_since: Option<(Millis, u64)>,
    pub seconds_left: Option<u64>,
    /// Whether its rows count against `repair_rows_per_second`.
    pub is_charged: bool,
    /// For a table without a key.
    pub snapshot: Option<Snapshot>,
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
            is_adopted: false,
            published: None,
            dirty: false,
            retry_at: 0,
            probes: Backoff::PROBE,
            misfits: 0,
            restarts: 0,
            keeps_drift: false,
            is_as_on_last_server: false,
            is_hard_to_read: false,
            last_shaped: None,
            reads: Reads::default(),
        }
    }

    pub fn is_keyless(&self) -> bool {
        self.form.as_ref().is_some_and(|form| form.layout.is_numbered())
    }

    pub fn as_stored(&self) -> Table {
        let mut stored = self.table.clone();
        if self.is_keyless() && stored.copy.as_ref().is_some_and(|copy| copy.began.is_some()) {
            // Its snapshot ends with this process, which may publish some of it first.
            stored.is_torn = true;
            stored.rewind_copy();
        }
        let shaper = self.form.as_ref().and_then(|form| form.shaper.as_ref());
        if let Some(copy) = stored.copy.as_mut().filter(|_| shaper.is_some_and(|it| it.masks_key()))
        {
            // A range is bounded by keys as MySQL has them.
            (copy.ranges, stored.copied_rows) = (vec![KeyRange::default()], 0);
        }
        stored.partial_copy = stored.copy.take_if(|copy| !copy.conditions.is_empty());
        stored.reread.iter_mut().for_each(|reread| reread.regroup());
        stored
    }
}
