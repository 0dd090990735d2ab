//! What the binlog says: rows, statements, XA outcomes and boundaries.

use std::collections::VecDeque;
use std::sync::Arc;

use skidway_core::control::{Lineage, Notice};
use skidway_core::{FIRST_STREAMED_ORDINAL, Fault, Millis, Position, SortKey, TableName};
use skidway_envelope::Records;
use skidway_mysql::{Commit, Effect, Head, LogIdentity, Statement, Untranscodable};

use super::{Action, Extractor};
use crate::table::{Form, Phase, Tracked};

/// Chunks take places only while the stream is less than this far behind.
const NEARLY_CAUGHT_UP: Millis = 3000;
const MAX_HEADS: usize = 1000;
const MISFITS_BEFORE_PAUSE: u32 = 3;
const LAGGING_REPLICA_SECONDS: u64 = 60;

/// How far the stream is behind the server.
#[derive(Debug)]
pub(super) struct Lag {
    /// The head when this generation started. The topics may hold half a transaction from before it.
    start_head: Position,
    /// Heads not yet reached, each with the server's time and ours when it was seen.
    heads: VecDeque<(Position, Millis, Millis)>,
    /// When the newest head that has been reached was seen.
    reached_at: Millis,
    pub source_time: Millis,
}

impl Lag {
    pub fn new(start_head: Position) -> Self {
        Self { start_head, heads: VecDeque::new(), reached_at: 0, source_time: 0 }
    }

    fn reach(&mut self, position: Position) {
        while let Some((_, source_time, seen_at)) =
            self.heads.pop_front_if(|(head, ..)| *head <= position)
        {
            self.source_time = self.source_time.max(source_time);
            self.reached_at = seen_at;
        }
    }
}

impl Extractor {
    /// Notes the binlog's head. Call it about every half second.
    pub fn observed(&mut self, head: Head, now: Millis) {
        self.visibility.ordered_commits = head.ordered_commits;
        if head.replica_lag.is_some_and(|lag| lag.as_secs() > LAGGING_REPLICA_SECONDS) {
            self.slow_down(now);
        }
        self.lag.heads.truncate(MAX_HEADS);
        self.lag.heads.push_back((head.bookmark.position, head.time, now));
        self.lag.reach(self.position());
    }

    /// Begins a rows event. If it is to be transcoded, gives the form and its first image's sort key:
    /// follow with `publish` or `untranscodable`. In any case, then call `count`.
    pub fn admit(&mut self, name: &TableName, xid: Option<&str>) -> Option<(Arc<Form>, SortKey)> {
        let ordinal = *self.next_ordinal.get_or_insert(FIRST_STREAMED_ORDINAL);
        if let Some(xid) = xid {
            self.open_xa.entry(xid.to_owned()).or_default().insert(name.clone());
            return None;
        }
        let boundary = self.boundary();
        match self.tables.get_mut(name) {
            Some(tracked) if boundary.position < tracked.table.valid_from => {}
            Some(Tracked { form: Some(form), changed_at, .. }) => {
                *changed_at = boundary.position;
                return Some((Arc::clone(form), boundary.sort_key(ordinal)));
            }
            Some(tracked) if tracked.table.phase != Phase::Dropped => {}
            _ => self.describe_now(name, "first copy"),
        }
        None
    }

    /// Ends a rows event that had this many row images.
    pub fn count(&mut self, images: u64) {
        self.next_ordinal = self.next_ordinal.map(|ordinal| ordinal + images);
    }

    pub fn publish(&mut self, name: &TableName, mut records: Records) {
        let Some(Tracked { form: Some(form), lane: Some(lane), misfits, .. }) =
            self.tables.get_mut(name)
        else {
            return;
        };
        *misfits = 0;
        if form.model.is_transactional()
            && let Some((key, _)) = records.batch.iter().next_back()
        {
            self.visibility.saw_row(self.bookmark.position, name, &form.model, key);
        }
        let lane = *lane;
        self.note_flaws(name, lane, &mut records);
        self.outbox.push(lane, records.batch);
        if self.outbox.held_bytes() > self.settings.queue_memory {
            self.give_up_slow_places();
        }
    }

    pub fn untranscodable(&mut self, name: &TableName, why: &Untranscodable) {
        if *why == Untranscodable::PartialImage {
            return self.want_copy(name, "a change was logged without its whole row");
        }
        let Some(tracked) = self.edit(name) else {
            return;
        };
        tracked.misfits += 1;
        if tracked.misfits < MISFITS_BEFORE_PAUSE {
            self.describe_now(name, &format!("its events do not fit its known columns: {why}"));
        } else {
            let cause =
                format!("the binlog's events for {name} keep differing from the catalog: {why}");
            self.fail(
                name,
                &Fault::table(
                    "table_unreadable",
                    cause,
                    "Rebuild the table with ALTER TABLE ... FORCE.",
                ),
            );
        }
    }

    pub fn statement(&mut self, statement: &Statement) {
        self.next_ordinal.get_or_insert(FIRST_STREAMED_ORDINAL);
        // A model read from further on says nothing of the table here.
        let model_of = |name: &TableName| {
            let tracked = self
                .tables
                .get(name)
                .filter(|tracked| tracked.table.valid_from <= self.position())?;
            Some(Arc::clone(&tracked.form.as_ref()?.model))
        };
        for effect in statement.effects(&model_of) {
            self.apply(effect);
        }
    }

    pub fn xa_ended(&mut self, xid: &str, committed: bool) {
        self.next_ordinal.get_or_insert(FIRST_STREAMED_ORDINAL);
        // One that was prepared before the stream began could have touched anything.
        let touched =
            self.open_xa.remove(xid).unwrap_or_else(|| self.tables.keys().cloned().collect());
        for name in touched.iter().filter(|_| committed) {
            if !self.is_covered(name) {
                self.want_copy(name, "an XA transaction changed it");
            }
        }
    }

    pub fn reached(&mut self, commit: Commit, log: &LogIdentity) {
        let start = self.position();
        if commit.rolled_back {
            let touched = self.tables.iter().filter(|(_, tracked)| tracked.changed_at == start);
            for name in touched.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
                self.want_copy(&name, "the binlog has changes to it that were rolled back");
            }
        }
        if let Some(gtid) = commit.gtid {
            self.visibility.saw_gtid(start, gtid);
        }
        if self.bookmark.log != *log {
            self.bookmark.log = log.clone();
        }
        self.next_ordinal = None;
        self.bookmark.position = start.max(commit.next);
        self.lag.source_time = self.lag.source_time.max(commit.time.unwrap_or(0));
        self.lag.reach(self.position());
    }

    pub(super) fn has_reached_start_head(&self) -> bool {
        self.position() >= self.lag.start_head
    }

    pub(super) fn is_nearly_caught_up(&self) -> bool {
        self.has_reached_start_head() && self.now <= self.lag.reached_at + NEARLY_CAUGHT_UP
    }

    /// Counts what did not come through as it was, and sends the rejects to the DLQ.
    pub(super) fn note_flaws(&mut self, name: &TableName, lane: usize, records: &mut Records) {
        if records.invalid_dates == 0 && records.rejects.is_empty() {
            return;
        }
        if let Some(tracked) = self.edit(name) {
            tracked.table.invalid_dates += records.invalid_dates;
            tracked.table.dead_letters += records.rejects.len() as u64;
        }
        if !records.rejects.is_empty() {
            let rejects = std::mem::take(&mut records.rejects);
            self.actions.push_back(Action::DeadLetter { topic: self.topics.name(lane), rejects });
        }
    }

    /// Whether the table's catalog entry was read after this transaction, and so includes it.
    fn is_covered(&self, name: &TableName) -> bool {
        self.tables.get(name).is_some_and(|tracked| self.position() < tracked.table.valid_from)
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::DatabaseDropped(database) => {
                let inside = self.tables.keys().filter(|name| name.database == database);
                inside
                    .cloned()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|name| self.apply(Effect::Dropped(name)));
            }
            // If its first copy was left out, nothing else covers the rows that it has gained since.
            Effect::Created { table, .. } | Effect::Unclear(table) if self.is_covered(&table) => {
                let Tracked { table: state, .. } = &self.tables[&table];
                if state.copy.is_none() && state.last_copy.is_none() {
                    self.want_copy(&table, "first copy");
                }
            }
            Effect::Altered { table, .. }
            | Effect::Truncated(table)
            | Effect::Dropped(table)
            | Effect::Written(table)
                if self.is_covered(&table) => {}
            Effect::Created { table, model } => {
                if self.track(&table) && self.adopt(&table, model) {
                    self.empty(&table);
                }
            }
            Effect::Altered { table, model, added } => {
                self.reshape(&table, model, Lineage::Added(added))
            }
            Effect::Truncated(table) => self.empty(&table),
            Effect::Dropped(table) => self.retire(&table, Phase::Dropped),
            Effect::Unclear(table) => {
                self.describe_now(&table, "a statement changed it in a way that needs a new copy");
                if let Some(tracked) = self.edit(&table) {
                    tracked.is_first_capture = false;
                }
            }
            Effect::Written(table) => {
                self.want_copy(&table, "a statement changed it without row events")
            }
        }
    }

    /// The table has no rows here, so a floor does the work of any copy.
    fn empty(&mut self, name: &TableName) {
        if self.tables.get(name).is_some_and(|tracked| tracked.form.is_some()) {
            self.cancel_copies(name);
            let stamp = self.boundary().sort_key(FIRST_STREAMED_ORDINAL);
            self.barriers.notices.push(Notice::Floor { table: name.clone(), stamp });
        }
    }
}
