//! What the control topic says of one source table.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::SourceLedger;
use crate::control::{
    Adoption, Applied, Drift, Handover, Lineage, Shape, State, TableStatus, TopicEnd, Verification,
    Watermark,
};
use crate::stored::Unreadable;
use crate::{Address, DAY, Millis, SortKey};

#[derive(Debug, Default)]
pub struct TableLedger {
    pub shapes: BTreeMap<u64, Arc<Shape>>,
    /// The highest floor before the newest watermark.
    pub floor: Option<SortKey>,
    /// Where that floor says that the topic has the whole table from.
    pub(super) whole_from: Option<TopicEnd>,
    /// The status at the newest watermark.
    pub status: Option<TableStatus>,
    /// The offset of the record that gave the table its present state, or ended its last copy.
    pub state_offset: i64,
    /// Set if a record about the table cannot be read, until a fresh shape makes up for it.
    pub unreadable: Option<Unreadable>,
    /// The newest shape whose rows a user has had removed, or 0.
    pub purged_through: u64,
    /// The offset at which each shape was first published, in order of their numbers.
    /// Most tables have one, for which a map would take ten times the room.
    pub(super) shape_offsets: Vec<(u64, i64)>,
    /// Oldest first, each with the offset of the record that ended it: a sink may not be there yet.
    pub(super) past_drift: Vec<(Drift, i64)>,
    /// By destination.
    pub(super) verifications: Vec<(String, Verification)>,
    pub(super) adoption: Option<Box<Adoption>>,
}

impl TableLedger {
    /// The first offset of its partition that it takes to rebuild the table.
    pub fn needs_from(&self, source: &SourceLedger) -> i64 {
        let address = self.newest().map(|shape| Address::join(&shape.topic, shape.partition()));
        let life = address.and_then(|address| source.end_of(&address)).map(|end| end.life);
        self.whole_from.filter(|start| Some(start.life) == life).map_or(0, |start| start.offset)
    }

    pub fn verification_in(&self, destination: &str) -> Option<&Verification> {
        self.verifications.iter().find(|(name, _)| name == destination).map(|(_, found)| found)
    }

    /// Whether its topic has, or is to have, only its changes, for an adopted table.
    pub fn lacks_first_copy(&self) -> bool {
        self.floor.is_none() && self.adoption.as_ref().is_some_and(|it| it.skips_first_copy)
    }

    /// None once a rule has sent the table elsewhere.
    pub fn handover_to(&self, destination: &str) -> Option<&Handover> {
        let handover = self.adoption.as_ref()?.handovers.get(destination)?;
        self.newest().is_none_or(|it| it.route.target == handover.target).then_some(handover)
    }

    /// Whether the destination's table is meant to have every row, by a copy or by adoption.
    pub fn is_whole_in(&self, destination: &str) -> bool {
        self.floor.is_some() || self.handover_to(destination).is_some()
    }

    /// What to tell of an adopted table that neither a copy nor `verify` has vouched for.
    pub fn adoption_doubt(&self, destination: &str) -> Option<String> {
        self.handover_to(destination).filter(|it| self.floor.is_none() && !it.is_proven)?;
        let doubt = "may differ from MySQL, as it was adopted, and has not been shown to be equal. \
                     Run `skidway verify --repair`, or `skidway backfill start`. [adoption_unverified]";
        Some(doubt.to_owned())
    }

    pub fn newest(&self) -> Option<&Arc<Shape>> {
        self.shapes.values().next_back()
    }

    /// What the warehouse may lack once it has been loaded up to the watermark at this offset.
    pub fn drift_at(&self, offset: i64) -> Option<Drift> {
        let past = self.past_drift.iter().find(|(_, ended)| *ended > offset);
        past.map(|(drift, _)| *drift).or(self.present_drift())
    }

    /// For a live table that has been loaded that far.
    pub fn complete_through(&self, loaded: &Applied) -> Option<Millis> {
        match self.drift_at(loaded.offset) {
            None => Some(loaded.source_time),
            Some(drift) => {
                (drift.source_time > 0).then(|| loaded.source_time.min(drift.source_time))
            }
        }
    }

    pub(super) fn present_drift(&self) -> Option<Drift> {
        self.status.as_ref()?.drift.as_deref().copied()
    }

    /// The oldest stands for all that are more than a day older than this one.
    pub(super) fn end_drift(&mut self, drift: Drift, offset: i64) {
        let is_old = |(it, _): &&(Drift, i64)| it.source_time + DAY < drift.source_time;
        if let old @ 2.. = self.past_drift.iter().take_while(is_old).count() {
            self.past_drift[0].1 = self.past_drift[old - 1].1;
            self.past_drift.drain(1..old);
        }
        self.past_drift.push((drift, offset));
    }

    /// Whether it has had no shape since its rows were purged.
    pub fn is_purged(&self) -> bool {
        self.newest().is_some_and(|shape| shape.number <= self.purged_through)
    }

    /// For a table that is dropped or excluded: its newest shape from before that. One that is
    /// coming back has a newer shape before it has another state.
    pub fn last_shape_before_leaving(&self) -> Option<u64> {
        self.status.as_ref().filter(|it| matches!(it.state, State::Dropped | State::Excluded))?;
        let before = self.shape_offsets.iter().rfind(|(_, offset)| *offset < self.state_offset);
        before.map(|(number, _)| *number)
    }

    /// The topic of its newest shape.
    pub fn topic(&self) -> Option<&str> {
        self.newest().map(|shape| shape.topic.as_str())
    }

    /// Where one of its shapes was first published.
    pub fn offset_of(&self, shape: &Shape) -> i64 {
        self.shape_offsets[self.place_of(shape)].1
    }

    pub(super) fn place_of(&self, shape: &Shape) -> usize {
        self.shape_offsets.partition_point(|(number, _)| *number < shape.number)
    }

    /// The newest shape that maps no older columns.
    pub fn newest_fresh_shape(&self) -> Option<&Shape> {
        self.shapes.values().map(Arc::as_ref).rfind(|shape| shape.lineage == Lineage::Fresh)
    }

    /// The shapes in force at a watermark, or else now: a fresh one, and those derived from it.
    pub fn shapes_at(&self, watermark: Option<&(i64, Watermark)>) -> Vec<Arc<Shape>> {
        // A watermark may follow a shape from beyond its boundary. And a successor's shape may
        // have that very boundary, but its table's state comes only with the next watermark.
        let precedes = |shape: &&Arc<Shape>| {
            watermark.is_none_or(|(offset, watermark)| {
                shape.at <= watermark.boundary && self.offset_of(shape) < *offset
            })
        };
        let mut shapes: Vec<_> = self.shapes.values().filter(precedes).cloned().collect();
        let fresh = shapes.iter().rposition(|shape| shape.lineage == Lineage::Fresh);
        shapes.split_off(fresh.unwrap_or(shapes.len()))
    }
}
