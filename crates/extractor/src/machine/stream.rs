//! What the binlog says: rows and boundaries.

use std::collections::VecDeque;
use std::sync::Arc;

use skidway_core::{FIRST_STREAMED_ORDINAL, Fault, Millis, Position, SortKey, TableName};
use skidway_envelope::Records;
use skidway_mysql::{Commit, Gtid, GtidSet, Head, LogIdentity, Statement, Untranscodable};

use super::{Action, Extractor};
use crate::Form;
use crate::table::{Phase, Tracked};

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
    /// Those not yet reached.
    heads: VecDeque<Sighting>,
    /// When the newest head that has been reached was seen.
    pub reached_at: Millis,
    pub source_time: Millis,
    pub observed_below: i64,
}

#[derive(Debug)]
struct Sighting {
    head: Position,
    source_time: Millis,
    seen_at: Millis,
    control_below: i64,
    gtids: Option<GtidSet>,
}

impl Lag {
    pub fn new(start_head: Position) -> Self {
        Self {
            start_head,
            heads: VecDeque::new(),
            reached_at: 0,
            source_time: 0,
            observed_below: 0,
        }
    }
}

impl Extractor {
    /// Notes the binlog's head. Call it about every half second. `control_below` is how far the
    /// control topic had been read before MySQL was asked.
    pub fn observed(&mut self, head: Head, control_below: i64, now: Millis) {
        self.visibility.ordered_commits = head.ordered_commits;
        let is_behind = head
            .replica_lag
            .zip(self.settings.max_replica_lag)
            .is_some_and(|(lag, most)| lag > most);
        if std::mem::replace(&mut self.copies.is_replica_behind, is_behind) != is_behind {
            tracing::info!(
                "copies {}",
                if is_behind { "wait for the replica to catch up" } else { "go on" }
            );
        }
        if head.replica_lag.is_some_and(|lag| lag.as_secs() > LAGGING_REPLICA_SECONDS) {
            self.slow_down(now);
        }
        self.lag.heads.truncate(MAX_HEADS);
        let (source_time, gtids, head) = (head.time, head.gtids, head.bookmark.position);
        self.lag.heads.push_back(Sighting {
            head,
            source_time,
            seen_at: now,
            control_below,
            gtids,
        });
        self.pass_heads();
    }

    /// Begins a rows event. If it is to be transcoded, gives the form and its first image's sort key:
    /// follow with `publish` or `untranscodable`. In any case, then call `count`.
    pub fn admit(&mut self, name: &TableName) -> Option<(Arc<Form>, SortKey)> {
        let ordinal = *self.next_ordinal.get_or_insert(FIRST_STREAMED_ORDINAL);
        let boundary = self.boundary();
        match self.tables.get_mut(name).map(Box::as_mut) {
            Some(tracked) if boundary.position < tracked.table.valid_from => {}
            Some(Tracked { form: Some(form), changed_at, is_as_on_last_server, .. }) => {
                (*changed_at, *is_as_on_last_server) = (boundary.position, false);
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

    pub fn publish(&mut self, name: &TableName, records: &mut Records) {
        let Some(Tracked { form: Some(form), lane: Some(lane), misfits, .. }) =
            self.tables.get_mut(name).map(Box::as_mut)
        else {
            return;
        };
        *misfits = 0;
        let is_keyless = form.layout.is_numbered();
        if form.model.is_transactional()
            && form.model.has_own_key()
            && let Some((key, _)) = records.batch.iter().next_back()
        {
            self.visibility.saw_row(self.bookmark.position, name, form, key);
        }
        let lane = *lane;
        if is_keyless {
            self.note_drift(name);
        }
        self.note_flaws(name, lane, records);
        self.outbox.push(lane, &mut records.batch);
        if self.outbox.held_bytes() > self.settings.queue_memory {
            self.give_up_slow_places();
        }
    }

    pub fn untranscodable(&mut self, name: &TableName, why: &Untranscodable) {
        if *why == Untranscodable::PartialImage {
            return self.want_copy(name, "a change was logged without its row's key");
        }
        let Some(tracked) = self.edit(name) else {
            return;
        };
        if *why == Untranscodable::OpenCharset {
            // Only a table that was made in the stream has one, and it has never been copied.
            tracked.table.is_copy_approved = true;
            return self.describe_now(name, &format!("first copy, since {why}"));
        }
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

    pub fn reached(&mut self, commit: Commit, log: &LogIdentity) {
        let start = self.position();
        self.note_id(&commit);
        if commit.rolled_back {
            self.xa_starts.retain(|_, prepared| prepared.position != start);
            let touched = self.tables.iter().filter(|(_, tracked)| tracked.changed_at == start);
            for name in touched.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
                self.want_copy(&name, "the binlog has changes to it that were rolled back");
            }
        }
        if let Some(gtid) = commit.gtid.filter(Gtid::can_be_awaited) {
            self.visibility.saw_gtid(start, gtid);
        }
        if self.bookmark.log != *log {
            self.bookmark.log = log.clone();
        }
        self.next_ordinal = None;
        self.bookmark.position = start.max(commit.next);
        self.lag.source_time = self.lag.source_time.max(commit.time.unwrap_or(0));
        self.pass_heads();
    }

    fn note_id(&mut self, commit: &Commit) {
        let is_new = self.has_reached_start_head();
        match (&commit.gtid, &mut self.gtids) {
            // MariaDB's numbers have started over. The next head tells where they stand.
            (Some(gtid), Some(seen)) if is_new && seen.has(gtid) => self.gtids = None,
            (Some(gtid), Some(seen)) => seen.insert(gtid),
            // A transaction has a time, and a heartbeat has none.
            (None, _) if commit.time.is_some() => self.gtids = None,
            _ => {}
        }
    }

    /// A new server may have the last one's transactions in another order, or among some of its own.
    pub fn is_repeat(&self, gtid: &Gtid) -> bool {
        !self.has_reached_start_head() && self.gtids.as_ref().is_some_and(|seen| seen.has(gtid))
    }

    /// Notes a change that is skipped, as the last server has shown it. If the table has had one
    /// since that the last server did not, they have been published in the wrong order.
    pub fn repeated(&mut self, name: &TableName) {
        if self.tables.get(name).is_some_and(|tracked| !tracked.is_as_on_last_server) {
            self.want_copy(name, "the new server has its changes in another order");
        }
    }

    pub fn repeated_statement(&mut self, statement: &Statement) {
        for effect in statement.effects(&|_| None) {
            effect.table().into_iter().for_each(|name| self.repeated(name));
        }
    }

    fn pass_heads(&mut self) {
        let (position, lag) = (self.position(), &mut self.lag);
        while let Some(seen) = lag.heads.pop_front_if(|seen| seen.head <= position) {
            lag.source_time = lag.source_time.max(seen.source_time);
            lag.observed_below = lag.observed_below.max(seen.control_below);
            lag.reached_at = seen.seen_at;
            // These add the transactions from before the stream began.
            match seen.gtids {
                Some(executed) => self.gtids.get_or_insert_default().extend(&executed),
                None => self.gtids = None,
            }
        }
    }

    /// Whether it is past all that a predecessor can have published.
    pub fn has_reached_start_head(&self) -> bool {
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
}
