//! Each target's topic and its lane, and what Kafka says of the records sent there.

use std::collections::HashMap;
use std::sync::Arc;

use skidway_core::control::{Notice, Shape, TopicEnd};
use skidway_core::{Fault, Millis, TableName, Target, next_by_clock};
use skidway_envelope::{RecordKey, Records, Reject};

use super::{Action, Extractor};
use crate::outbox::LaneId;

const REFUSED_TOPIC_REST: Millis = 60_000;

#[derive(Debug)]
pub(super) struct Topics {
    /// By lane.
    pub open: Vec<Topic>,
    lanes: HashMap<Target, LaneId>,
    /// Topics being opened, with the shapes that wait for their names.
    opening: HashMap<Target, Vec<Shape>>,
    /// Where the checkpoint had each topic end.
    checkpointed: HashMap<Target, TopicEnd>,
}

#[derive(Debug)]
pub(super) struct Topic {
    pub target: Target,
    pub name: Arc<str>,
    pub life: u64,
}

impl Topics {
    pub fn new(checkpointed: impl Iterator<Item = (Target, TopicEnd)>) -> Self {
        Self {
            open: Vec::new(),
            lanes: HashMap::new(),
            opening: HashMap::new(),
            checkpointed: checkpointed.collect(),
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
    pub fn opened(&mut self, target: &Target, topic: Result<(String, i64), Fault>) {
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

        let intact = before.filter(|before| before.offset <= end);
        let life = intact
            .map_or(next_by_clock(before.map_or(0, |before| before.life), self.now), |before| {
                before.life
            });
        let lane = self.outbox.open_lane(end);
        self.topics.open.push(Topic { target: target.clone(), name: name.into(), life });
        self.topics.lanes.insert(target.clone(), lane);
        for name in &names {
            if let Some(tracked) = self.edit(name) {
                tracked.lane = Some(lane);
            }
            if intact.is_none() && !shapes.iter().any(|shape| shape.table == *name) {
                self.want_copy(name, "its topic was deleted, or has lost records");
            }
        }
        shapes.into_iter().for_each(|shape| self.announce(shape));
    }

    /// The lane's next `count` records have the offsets just below `end`.
    pub fn stored(&mut self, lane: usize, count: u64, end: i64) -> Result<(), Fault> {
        if end - (count as i64) < self.outbox.end(lane) {
            let cause =
                format!("topic {} was made anew, or has lost records", self.topics.name(lane));
            return Err(Fault::table("topic_lost", cause, "Skidway copies its tables again."));
        }
        self.outbox.acknowledge(lane, count, Some(end));
        Ok(())
    }

    /// The broker will not take the lane's next record.
    pub fn refused(&mut self, lane: usize, reject: Reject) {
        let name =
            RecordKey::decode(&reject.key).map(|key| TableName::new(key.database, key.table));
        let mut records = Records { rejects: vec![reject], ..Records::default() };
        self.note_flaws(&name.unwrap_or_else(|_| TableName::new("", "")), lane, &mut records);
        self.outbox.acknowledge(lane, 1, None);
    }

    pub fn target(&self, lane: usize) -> &Target {
        &self.topics.open[lane].target
    }

    /// Finding out whether a topic takes records again costs every table a restart, so a topic
    /// that refused them rests far longer than one that only has to be made again.
    fn fail_topic(&mut self, name: &TableName, fault: &Fault) {
        self.fail(name, fault);
        if let Some(tracked) = self.tables.get_mut(name).filter(|_| fault.code != "topic_lost") {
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
