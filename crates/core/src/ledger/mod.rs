mod source;
mod table;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

pub use self::source::SourceLedger;
pub use self::table::TableLedger;
use crate::control::{Control, Notice, NoticeKey, Order, Replay, Report, Resolution, TableStatus};
use crate::{Layout, Origin, Record, Route, Shaped, stored};

/// The control topic, folded into what it says now. Extractors, sinks and `status` all read one.
#[derive(Debug, Default)]
pub struct Ledger {
    pub sources: BTreeMap<String, SourceLedger>,
    /// By destination and share, each with its offset.
    reports: BTreeMap<(String, Option<String>), (i64, Report)>,
    pub resolutions: Vec<Resolution>,
    /// By destination and topic.
    steering: BTreeMap<(String, String), Steering>,
    /// The offset after the last record read.
    pub next_offset: i64,
    /// Tenants have the same columns, so 50,000 tables need only a few of these.
    layouts: HashSet<Arc<Layout>>,
    routes: HashSet<Arc<Route>>,
    shapings: HashSet<Arc<Shaped>>,
}

/// What the orders about one topic in one destination come to.
#[derive(Debug, Clone, Default)]
pub struct Steering {
    pub is_paused: bool,
    /// The offset of the last order to resume or approve.
    pub resumed_at: i64,
    pub approved_through: i64,
    pub replay: Option<Replay>,
}

impl Ledger {
    /// Folds in the topic's next record. What Skidway did not write is passed over.
    pub fn read(&mut self, Record { offset, key, value, .. }: Record<'_>) {
        self.next_offset = offset + 1;
        match stored::decode(value.unwrap_or_default()) {
            Ok(Control::Notice { source, generation, mut notice }) => {
                if let Notice::Shape(shape) = &mut notice {
                    intern(&mut self.layouts, &mut shape.layout);
                    intern(&mut self.routes, &mut shape.route);
                    shape.shaped.iter_mut().for_each(|shaped| intern(&mut self.shapings, shaped));
                }
                let ledger = self.sources.entry(source).or_default();
                if generation >= ledger.generation {
                    ledger.generation = generation;
                    ledger.note(offset, notice);
                }
            }
            Ok(Control::Command { source, command, .. }) => {
                self.sources.entry(source).or_default().commands.insert(offset, command);
            }
            Ok(Control::Report(report)) => {
                let key = (report.destination.clone(), report.share.clone());
                self.reports.insert(key, (offset, report));
            }
            Ok(Control::Purge { origin, through }) => {
                let table = self.entry(origin);
                table.purged_through = table.purged_through.max(through);
                if table.is_purged() {
                    table.state_offset = offset;
                }
            }
            Ok(Control::Verified { origin, destination, verification }) => {
                let verifications = &mut self.entry(origin).verifications;
                verifications.retain(|(name, _)| *name != destination);
                verifications.reserve_exact(1);
                verifications.push((destination, verification));
            }
            Ok(Control::Adopt { origin }) => {
                self.entry(origin).adoption.get_or_insert_default().skips_first_copy = true;
            }
            Ok(Control::Handover { origin, destination, handover }) => {
                let adoption = self.entry(origin).adoption.get_or_insert_default();
                adoption.handovers.insert(destination, handover);
            }
            Ok(Control::Resolution(resolution)) => self.resolutions.push(resolution),
            Ok(Control::Order { destination, topic, order }) => {
                let steering = self.steering.entry((destination, topic)).or_default();
                match order {
                    Order::Pause => steering.is_paused = true,
                    Order::Resume => (steering.is_paused, steering.resumed_at) = (false, offset),
                    Order::Approve { through } => {
                        (steering.approved_through, steering.resumed_at) = (through, offset);
                    }
                    Order::Replay(replay) => steering.replay = Some(replay),
                }
            }
            Err(why) => {
                if let Some(key) = key.and_then(NoticeKey::parse).filter(|_| value.is_some()) {
                    self.sources.entry(key.source.clone()).or_default().note_unreadable(key, why);
                }
            }
        }
    }

    fn entry(&mut self, origin: Origin) -> &mut TableLedger {
        self.sources.entry(origin.source).or_default().tables.entry(origin.name).or_default()
    }

    pub fn table(&self, origin: &Origin) -> Option<&TableLedger> {
        self.sources.get(&origin.source)?.tables.get(&origin.name).map(Box::as_ref)
    }

    /// For a running extractor, which needs of a notice only its generation.
    pub fn skim(&mut self, record: Record<'_>) {
        let Some(key) = record.key.and_then(NoticeKey::parse) else { return self.read(record) };
        let source = self.sources.entry(key.source).or_default();
        source.generation = source.generation.max(key.generation);
        self.next_offset = record.offset + 1;
    }

    /// Every source table that any extractor has spoken of.
    pub fn tables(&self) -> impl Iterator<Item = (Origin, &SourceLedger, &TableLedger)> {
        self.sources.iter().flat_map(|(source, ledger)| {
            ledger.tables.iter().map(move |(name, table)| {
                (Origin { source: source.clone(), name: name.clone() }, ledger, &**table)
            })
        })
    }

    pub fn steering(&self, destination: &str, topic: &str) -> Steering {
        self.steering.get(&(destination.into(), topic.into())).cloned().unwrap_or_default()
    }

    /// The last report of every sink, those that have since lost their share too.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.reports.values().map(|(_, report)| report)
    }

    /// A destination's newest report that covers the topic. Every report covers a table with none.
    pub fn report_on(&self, destination: &str, topic: Option<&str>) -> Option<&Report> {
        let covers = |(_, report): &&(i64, Report)| {
            report.destination == destination
                && (report.share.is_none()
                    || topic.is_none_or(|topic| report.topics.contains_key(topic)))
        };
        let newest = self.reports.values().filter(covers).max_by_key(|(offset, _)| *offset);
        newest.map(|(_, report)| report)
    }

    /// How many of the records of a topic that a sink sent to the DLQ have been dealt with.
    /// With an origin, only that table's.
    pub fn resolved_in(&self, destination: &str, topic: &str, origin: Option<&Origin>) -> u64 {
        self.resolved(|it| {
            it.destination.as_deref() == Some(destination)
                && it.topic == topic
                && (origin.is_none() || it.origin.as_ref() == origin)
        })
    }

    /// Of the records that a source table's extractor sent, how many have not.
    pub fn unresolved_at(&self, origin: &Origin, status: &TableStatus) -> u64 {
        let resolved =
            || self.resolved(|it| it.destination.is_none() && it.origin.as_ref() == Some(origin));
        if status.dead_letters == 0 { 0 } else { status.dead_letters.saturating_sub(resolved()) }
    }

    fn resolved(&self, counts: impl Fn(&&Resolution) -> bool) -> u64 {
        self.resolutions.iter().filter(counts).map(|resolution| resolution.records).sum()
    }
}

/// Swaps the value for an equal one that is shared.
pub fn intern<T: Eq + std::hash::Hash>(known: &mut HashSet<Arc<T>>, value: &mut Arc<T>) {
    match known.get(value) {
        Some(shared) => *value = Arc::clone(shared),
        None => drop(known.insert(Arc::clone(value))),
    }
}

#[cfg(test)]
mod tests;
