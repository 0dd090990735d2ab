//! Which tables must be read from the source, and when such a copy begins and ends.

use std::collections::{BTreeMap, BTreeSet};

use skidway_core::control::{Command, Notice};
use skidway_core::stored::Hex;
use skidway_core::{Fault, Millis, SourceLedger, TableName};

use super::jobs::{JobId, Running};
use super::{Action, Extractor};
use crate::table::{Copy, KeyRange, Reads};

/// Past this many pending keys, a table is copied instead.
const MAX_REREAD_KEYS: usize = 2000;
/// A copy that never ends would flood its topic with its first chunks.
const MAX_RESTARTS: u32 = 20;
/// How long one sign of strain slows copies down.
const SLOWDOWN: Millis = 5000;

#[derive(Debug, Default)]
pub(super) struct Copies {
    /// The tables that have a copy or keys to read.
    pub wanted: BTreeSet<TableName>,
    /// The highest run given out, and the highest that a stored checkpoint has.
    pub run: u64,
    pub stored_run: u64,
    pub jobs: BTreeMap<JobId, Running>,
    pub last_job: JobId,
    pub slow_until: Millis,
    pub next_job: Millis,
}

impl Copies {
    pub fn new(run: u64) -> Self {
        Self { run, stored_run: run, ..Self::default() }
    }
}

impl Extractor {
    /// Acts on the ledger's new commands. `below` is how far the control topic has been read.
    pub fn obey(&mut self, ledger: &mut SourceLedger, below: i64) {
        let mut suspect = BTreeSet::new();
        for (_, command) in std::mem::take(&mut ledger.commands).split_off(&self.commands_below) {
            match command {
                Command::Copy { table, reason } => {
                    self.want_copy(&table, &reason);
                    suspect.extend(
                        self.tables.get(&table).map(|tracked| tracked.table.route.target.clone()),
                    );
                }
                Command::Reread { table, keys } => self.want_reread(&table, keys),
            }
            self.barriers.urgent = true;
        }
        // The sink may have found the topic gone, which a copy with no rows would not.
        suspect.retain(|target| self.topics.lane(target).is_some());
        self.actions.extend(suspect.into_iter().map(Action::OpenTopic));
        self.commands_below = self.commands_below.max(below);
    }

    /// A sink or the replica is falling behind.
    pub fn slow_down(&mut self, now: Millis) {
        self.copies.slow_until = now + SLOWDOWN;
    }

    /// A new reason to copy starts again from the first key.
    pub(super) fn want_copy(&mut self, name: &TableName, reason: &str) {
        let position = self.position();
        // Any other table is copied when its catalog entry has been read.
        let Some(tracked) = self.tables.get(name).filter(|tracked| tracked.form.is_some()) else {
            return;
        };
        let restarts = tracked.restarts
            + u32::from(tracked.table.copy.is_some() && tracked.table.copied_rows > 0);
        if restarts > MAX_RESTARTS {
            let cause = format!("the copy of {name} keeps having to start over, because {reason}");
            let fix = "Have its writers use binlog_format=ROW and binlog_row_image=FULL, with no PARTIAL_JSON and no XA.";
            return self.fail(name, &Fault::table("copy_keeps_restarting", cause, fix));
        }
        if tracked.table.copy.is_none() {
            tracing::info!(table = %name, "copying: {reason}");
        }
        self.cancel_copies(name);
        let Some(tracked) = self.edit(name) else {
            return;
        };
        tracked.changed_at = tracked.changed_at.max(position);
        (tracked.restarts, tracked.table.copied_rows) = (restarts, 0);
        tracked.table.copy = Some(Copy {
            reason: reason.to_owned(),
            began: None,
            ranges: vec![KeyRange::default()],
        });
        self.copies.wanted.insert(name.clone());
    }

    pub(super) fn want_reread(&mut self, name: &TableName, keys: Vec<Hex>) {
        let Some(tracked) =
            self.edit(name).filter(|tracked| tracked.form.is_some() && !keys.is_empty())
        else {
            return;
        };
        let reread = tracked.table.reread.get_or_insert_default();
        reread.keys.extend(keys);
        reread.run = None;
        if reread.keys.len() > MAX_REREAD_KEYS {
            self.want_copy(name, "too many rows had to be read again");
        }
        self.copies.wanted.insert(name.clone());
    }

    pub(super) fn cancel_copies(&mut self, name: &TableName) {
        self.abandon_jobs(name);
        self.copies.wanted.remove(name);
        if let Some(tracked) = self.edit(name) {
            (tracked.table.copy, tracked.table.reread) = (None, None);
            tracked.reads = Reads::default();
        }
    }

    /// Gives waiting copies a run. They are read only once a checkpoint has it, so that no
    /// restart can use the run again, or replay changes from below their floors.
    pub(super) fn begin_copies(&mut self) {
        // A predecessor may have published rows from as far on as the start head.
        if !self.has_reached_start_head() {
            return;
        }
        let is_waiting = |name: &&TableName| {
            let table = &self.tables[*name].table;
            let copy_waits = table.copy.as_ref().is_some_and(|copy| copy.began.is_none());
            let reread_waits = table.reread.as_ref().is_some_and(|reread| reread.run.is_none());
            (copy_waits || reread_waits) && self.position() >= table.valid_from
        };
        let waiting: Vec<_> = self.copies.wanted.iter().filter(is_waiting).cloned().collect();
        if waiting.is_empty() {
            return;
        }
        self.copies.run += 1;
        self.barriers.urgent = true;
        let (run, boundary) = (self.copies.run, self.boundary());
        for name in waiting {
            let Some(table) = self.edit(&name).map(|tracked| &mut tracked.table) else {
                continue;
            };
            if let Some(copy) = &mut table.copy {
                table.last_copy = Some(*copy.began.get_or_insert(boundary.sort_key(run)));
            }
            if let Some(reread) = &mut table.reread {
                reread.run.get_or_insert(run);
            }
        }
    }

    /// Ends whatever has nothing left to read. The floor follows the last chunk through a barrier.
    pub(super) fn conclude_copies(&mut self, name: &TableName) {
        let Some(tracked) = self.edit(name) else {
            return;
        };
        let table = &mut tracked.table;
        table.reread.take_if(|reread| reread.keys.is_empty());
        let floor = table.copy.take_if(|copy| copy.ranges.is_empty()).and_then(|copy| copy.began);
        let (is_done, rows) = (table.copy.is_none() && table.reread.is_none(), table.copied_rows);
        if is_done && tracked.misfits == 0 {
            tracked.probes.reset();
            tracked.restarts = 0;
        }
        if let Some(stamp) = floor {
            tracing::info!(table = %name, rows, "copied");
            self.barriers.notices.push(Notice::Floor { table: name.clone(), stamp });
        }
        if is_done {
            self.copies.wanted.remove(name);
            self.barriers.urgent = true;
        }
    }
}
