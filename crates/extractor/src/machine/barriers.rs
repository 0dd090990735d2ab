//! What is published about a boundary once Kafka has acknowledged all that precedes it.

use std::collections::VecDeque;
use std::sync::Arc;

use skidway_core::control::{Notice, TopicEnd, Watermark};
use skidway_core::{Millis, Position, TableName};
use skidway_mysql::GtidSet;

use super::{Action, Extractor};
use crate::Checkpoint;
use crate::checkpoint::{SavedTable, SavedTopic, StreamState};
use crate::table::Table;

const INTERVAL: Millis = 1000;
/// When a copy or a user is waiting for the next barrier.
const URGENT_INTERVAL: Millis = 50;
/// More would only pile up while Kafka is down.
const MAX_PENDING: usize = 4;
/// A restart reads every delta since the last whole checkpoint.
const SPARE_DELTAS: usize = 300;

#[derive(Debug, Default)]
pub(super) struct Barriers {
    pending: VecDeque<Pending>,
    /// For the next barrier.
    pub notices: Vec<Notice>,
    pub dirty: Vec<TableName>,
    pub urgent: bool,
    pub last_cut: Millis,
    /// Set when the extractor is shutting down.
    pub closed: bool,
    checkpointed: Option<Position>,
    checkpointed_gtids: Option<GtidSet>,
    /// Tables written since the last whole checkpoint.
    deltas: usize,
    has_watermark: bool,
    caught_up: bool,
}

#[derive(Debug)]
struct Pending {
    notices: Vec<Notice>,
    checkpoint: Option<Checkpoint>,
    watermark: Option<Watermark>,
    lanes: usize,
    caught_up: bool,
}

impl Extractor {
    /// Whether a watermark has been published that is past the start head, with no copy unfinished.
    pub fn is_caught_up(&self) -> bool {
        self.barriers.caught_up
    }

    /// Starts no more work, and checkpoints the last boundary if no transaction is open.
    pub fn close(&mut self) {
        self.copies
            .jobs
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|id| self.abandon(id));
        if !self.is_in_transaction() {
            self.cut_barrier();
        }
        self.barriers.closed = true;
    }

    pub fn is_flushed(&self) -> bool {
        self.barriers.pending.is_empty()
    }

    pub(super) fn cut_barrier_if_due(&mut self) {
        let barriers = &self.barriers;
        let is_urgent =
            barriers.urgent || (!barriers.has_watermark && self.may_publish_watermarks());
        let due = barriers.last_cut + if is_urgent { URGENT_INTERVAL } else { INTERVAL };
        if self.now >= due && barriers.pending.len() < MAX_PENDING && !barriers.closed {
            self.cut_barrier();
        }
    }

    /// Floors and states, then the checkpoint, then the watermark: a crash between any two loses nothing.
    pub(super) fn resolve_barriers(&mut self) {
        while self.outbox.resolve_barrier() {
            let Some(Pending { notices, checkpoint, watermark, lanes, caught_up }) =
                self.barriers.pending.pop_front()
            else {
                return;
            };
            let topics = self.topics.open[..lanes].iter().enumerate();
            let ends = topics.map(|(lane, topic)| {
                (topic, TopicEnd { offset: self.outbox.settled_end(lane), life: topic.life })
            });
            if !notices.is_empty() {
                self.actions.push_back(Action::Announce(notices));
            }
            if let Some(mut checkpoint) = checkpoint {
                checkpoint.stream.topics = ends
                    .clone()
                    .map(|(topic, end)| SavedTopic {
                        placement: topic.placement.clone(),
                        name: topic.name.to_string(),
                        end,
                    })
                    .collect();
                self.copies.stored_run = checkpoint.stream.run;
                self.actions.push_back(Action::Store(checkpoint));
            }
            if let Some(mut watermark) = watermark {
                watermark.topics = ends.map(|(topic, end)| (topic.name.to_string(), end)).collect();
                self.actions.push_back(Action::Announce(vec![Notice::Watermark(watermark)]));
            }
            self.barriers.caught_up |= caught_up;
            self.next_chores = 0;
        }
    }

    /// Something from before the pending barriers has just come to light. Their checkpoints would
    /// pass over it, and their watermarks deny it, so the next barrier stands in for them.
    pub(super) fn void_pending_barriers(&mut self) {
        for pending in &mut self.barriers.pending {
            (pending.checkpoint, pending.watermark, pending.caught_up) = (None, None, false);
            (self.barriers.checkpointed, self.barriers.urgent) = (None, true);
        }
    }

    fn may_publish_watermarks(&self) -> bool {
        self.has_reached_start_head() && self.next_listing.is_some()
    }

    fn cut_barrier(&mut self) {
        let mut notices = std::mem::take(&mut self.barriers.notices);
        let mut dirty = std::mem::take(&mut self.barriers.dirty);
        dirty.sort_unstable();
        for name in &dirty {
            let Some(tracked) = self.tables.get_mut(name) else {
                continue;
            };
            tracked.dirty = false;
            if let Some(status) =
                tracked.status().filter(|status| tracked.published.as_ref() != Some(status))
            {
                tracked.published = Some(status.clone());
                notices.push(Notice::Table { table: name.clone(), status });
            }
        }
        let watermark = self.may_publish_watermarks().then(|| Watermark {
            boundary: self.boundary(),
            source_time: self.lag.source_time,
            topics: Default::default(),
            commands_below: self.commands_below,
            observed_below: self.lag.observed_below.min(self.commands_below),
            list_trouble: self.list_trouble(),
            copies_wait: self.copies.is_replica_behind && !self.copies.wanted.is_empty(),
        });
        let caught_up =
            watermark.is_some() && self.copies.wanted.is_empty() && self.has_read_all_it_can();
        let has_changed = !dirty.is_empty()
            || self.barriers.checkpointed != Some(self.position())
            || self.barriers.checkpointed_gtids != self.gtids;
        let checkpoint = has_changed.then(|| self.checkpoint(dirty));

        self.barriers.has_watermark |= watermark.is_some();
        self.barriers.pending.push_back(Pending {
            notices,
            checkpoint,
            watermark,
            lanes: self.topics.open.len(),
            caught_up,
        });
        (self.barriers.last_cut, self.barriers.urgent) = (self.now, false);
        self.outbox.cut_barrier();
    }

    fn checkpoint(&mut self, dirty: Vec<TableName>) -> Checkpoint {
        self.barriers.deltas += dirty.len();
        let is_whole = self.barriers.checkpointed.is_none()
            || self.barriers.deltas > self.tables.len() + SPARE_DELTAS;
        self.barriers.checkpointed = Some(self.position());
        self.barriers.checkpointed_gtids.clone_from(&self.gtids);
        let mut names = dirty;
        if is_whole {
            self.barriers.deltas = 0;
            names = self.tables.keys().cloned().collect();
            names.sort();
        }
        let save = |name| {
            let tracked = self.tables.get(&name)?;
            let model = tracked.form.as_ref().map(|form| Arc::clone(&form.model));
            let table =
                Table { keys_above: self.cascades.graph.digest(&name), ..tracked.as_stored() };
            Some(SavedTable { name, table: Box::new(table), model })
        };
        let stream = StreamState {
            epoch: self.epoch,
            bookmark: self.bookmark.clone(),
            run: self.copies.run,
            commands_below: self.commands_below,
            open_xa: self.open_xa.clone(),
            topics: Vec::new(),
            xa_starts: self.xa_starts.clone(),
            gtids: self.gtids.clone(),
        };
        Checkpoint { stream, tables: names.into_iter().filter_map(save).collect(), is_whole }
    }
}
