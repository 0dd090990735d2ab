//! Each target's topic and its lane, and what Kafka says of the records sent there.

use std::collections::HashMap;
use std::sync::Arc;

use skidway_core::control::{Notice, Shape};
use skidway_core::stored::Hex;
use skidway_core::{Fault, Millis, TableName, Target, next_by_clock};
use skidway_envelope::{Envelope, RecordKey, Records, Reject};

use super::{Action, Extractor};
use crate::checkpoint::SavedTopic;
use crate::outbox::LaneId;

/// A delete with NULL in every column but its key is smaller than this.
const LARGEST_BARE_DELETE: usize = 64 << 10;
const REFUSED_TOPIC_REST: Millis = 60_000;

#[derive(Debug)]
pub(super) struct Topics {
    /// By lane.
    pub open: Vec<Topic>,
    lanes: HashMap<Target, LaneId>,
    /// Topics being opened, with the shapes that wait for their names.
    opening: HashMap<Target, Vec<Shape>>,
    /// Where the checkpoint had each topic end.
    checkpointed: HashMap<Target, SavedTopic>,
}

#[derive(Debug)]
pub(super) struct Topic {
    pub target: Target,
    pub name: Arc<str>,
    pub life: u64,
}

impl Topics {
    pub fn new(checkpointed: impl Iterator<Item = SavedTopic>) -> Self {
        Self {
            open: Vec::new(),
            lanes: HashMap::new(),
            opening: HashMap::new(),
            checkpointed: checkpointed.map(|topic| (topic.target.clone(), topic)).collect(),
        }
    }

    pub fn lane(&self, target: &Target) -> Option<LaneId> {
        self.lanes.get(target).copied()
    }

    pub fn name(&self, lane: LaneId) -> Arc<str> {
        Arc::clone(&self.open[lane].name)
    }
}

impl Extractor {
    /// `topic` is its name and its end offset.
    /// An error means that an open topic has lost records, and that this generation must end.
    pub fn opened(
        &mut self,
        target: &Target,
        topic: Result<(String, i64), Fault>,
    ) -> Result<(), Fault> {
        match (self.topics.lane(target), topic) {
            (Some(lane), topic) => self.ensure_not_lost(lane, topic?.1),
            (None, topic) => {
                self.open_lane(target, topic);
                Ok(())
            }
        }
    }

    fn open_lane(&mut self, target: &Target, topic: Result<(String, i64), Fault>) {
        let shapes = self.topics.opening.remove(target).unwrap_or_default();
        let before = self.topics.checkpointed.remove(target);
        let streaming = self.tables.iter().filter(|(_, tracked)| {
            tracked.form.as_ref().is_some_and(|form| form.target == *target)
        });
        let names: Vec<_> = streaming.map(|(name, _)| name.clone()).collect();
        let (name, end) = match topic {
            Ok(topic) => topic,
            Err(fault) => return names.iter().for_each(|name| self.fail_topic(name, &fault)),
        };

        let last_life = before.as_ref().map_or(0, |before| before.end.life);
        let is_intact =
            before.is_some_and(|before| before.name == name && before.end.offset <= end);
        let life = if is_intact { last_life } else { next_by_clock(last_life, self.now) };
        let lane = self.outbox.open_lane(end);
        self.topics.open.push(Topic { target: target.clone(), name: name.into(), life });
        self.topics.lanes.insert(target.clone(), lane);
        for name in &names {
            if let Some(tracked) = self.edit(name) {
                tracked.lane = Some(lane);
            }
            if !is_intact && !shapes.iter().any(|shape| shape.table == *name) {
                self.forget(name, "its topic was deleted, or has lost records");
            }
        }
        shapes.into_iter().for_each(|shape| self.announce(shape));
    }

    /// The lane's next `count` records have the offsets just below `end`.
    pub fn stored(&mut self, lane: usize, count: u64, end: i64) -> Result<(), Fault> {
        self.ensure_not_lost(lane, end - count as i64)?;
        self.outbox.acknowledge(lane, count, Some(end));
        Ok(())
    }

    /// `end` is where the topic has been seen to end.
    fn ensure_not_lost(&self, lane: LaneId, end: i64) -> Result<(), Fault> {
        if end >= self.outbox.end(lane) {
            return Ok(());
        }
        let cause = format!("topic {} was made anew, or has lost records", self.topics.name(lane));
        Err(Fault::table(Fault::TOPIC_LOST, cause, "Skidway copies its tables again."))
    }

    /// The broker will not take the lane's next record.
    pub fn refused(&mut self, lane: usize, reject: Reject) {
        let key = RecordKey::decode(&reject.key);
        let name =
            key.map_or(TableName::new("", ""), |key| TableName::new(key.database, key.table));
        let is_delete = Envelope::decode(&reject.value).is_ok_and(|envelope| envelope.deleted);
        let needs_reread = is_delete && reject.value.len() > LARGEST_BARE_DELETE;
        // Later dead letters only raise a count, which is not worth holding every table up for.
        if needs_reread
            || self.tables.get(&name).is_some_and(|tracked| tracked.table.dead_letters == 0)
        {
            self.void_pending_barriers();
        }
        if needs_reread {
            // No later change will come to mend it. A read finds the row gone, and sends only its key.
            self.want_reread(&name, vec![Hex(reject.key)]);
        } else {
            self.note_flaws(
                &name,
                lane,
                &mut Records { rejects: vec![reject], ..Records::default() },
            );
        }
        self.outbox.acknowledge(lane, 1, None);
    }

    pub fn target(&self, lane: usize) -> Target {
        self.topics.open[lane].target.clone()
    }

    /// Finding out whether a topic takes records again costs every table a restart, so a topic
    /// that refused them rests far longer than one that only has to be made again.
    fn fail_topic(&mut self, name: &TableName, fault: &Fault) {
        self.fail(name, fault);
        if let Some(tracked) = self.tables.get_mut(name).filter(|_| fault.code != Fault::TOPIC_LOST)
        {
            tracked.retry_at += REFUSED_TOPIC_REST;
        }
    }

    pub(super) fn ensure_topic(&mut self, target: &Target) {
        if self.topics.lane(target).is_none() && !self.topics.opening.contains_key(target) {
            self.topics.opening.insert(target.clone(), Vec::new());
            self.actions.push_back(Action::OpenTopic(target.clone()));
        }
    }

    /// Publishes a shape, with its topic's name, as soon as that is known.
    pub(super) fn announce(&mut self, mut shape: Shape) {
        self.ensure_topic(&shape.route.target);
        let Some(lane) = self.topics.lane(&shape.route.target) else {
            return self.topics.opening.entry(shape.route.target.clone()).or_default().push(shape);
        };
        shape.topic = self.topics.name(lane).to_string();
        match self.actions.back_mut() {
            Some(Action::Announce(notices)) => notices.push(Notice::Shape(shape)),
            _ => self.actions.push_back(Action::Announce(vec![Notice::Shape(shape)])),
        }
    }
}
