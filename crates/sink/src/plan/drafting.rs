//! From the ledger to plans: which source tables each target takes, and how far they reach.

use std::collections::BTreeMap;
use std::sync::Arc;

use skidway_core::control::{Shape, State};
use skidway_core::{Address, Ledger, Offsets, Origin, SourceLedger, Steering, TableLedger, Target};
use skidway_warehouse::Dialect;

use super::{Marks, Plan, marks};
use crate::member::Member;
use crate::seating::seat;
use crate::{Progress, Settings};

/// A source table that is routed to a target.
struct Candidate<'a> {
    origin: Origin,
    source: &'a SourceLedger,
    table: &'a TableLedger,
    newest: &'a Shape,
    /// Its claim to the target: first tables that are still replicated, and then the earliest.
    rank: (bool, u64),
}

/// Every target's plan, oldest first, so that colliding names are given out in a stable order.
/// `loaded` gives what the warehouse has of a topic.
pub(crate) fn plans<'p>(
    ledger: &Ledger,
    settings: &Settings,
    dialect: Option<&dyn Dialect>,
    loaded: impl Fn(&str) -> Option<&'p Progress>,
) -> Vec<Arc<Plan>> {
    let mut by_target: BTreeMap<&Target, Vec<_>> = BTreeMap::new();
    for (origin, source, table) in ledger.tables() {
        let (Some(first), Some(newest)) = (table.shapes.keys().next(), table.newest()) else {
            continue;
        };
        let is_excluded =
            table.status.as_ref().is_some_and(|status| status.state == State::Excluded);
        let rank = (is_excluded || !settings.has_source(&origin.source), *first);
        by_target.entry(&newest.route.target).or_default().push(Candidate {
            origin,
            source,
            table,
            newest,
            rank,
        });
    }
    let marks = marks(ledger);
    let plan = |mut candidates: Vec<Candidate<'_>>| {
        candidates.sort_by_key(|candidate| candidate.rank);
        let rank = candidates[0].rank;
        // A dropped table keeps the route that it had, whatever the rules now say.
        candidates.sort_by_key(|candidate| !candidate.is_replicated());
        let topic = &candidates[0].newest.topic;
        let (steering, loaded) = (ledger.steering(&settings.name, topic), loaded(topic));
        Some((rank, Plan::new(candidates, loaded, steering, settings, dialect, &marks)?))
    };
    let mut plans: Vec<_> = by_target.into_values().filter_map(plan).collect();
    plans.sort_by(|(rank, plan), (other, rival)| (rank, &plan.owner).cmp(&(other, &rival.owner)));
    plans.into_iter().map(|(_, plan)| Arc::new(plan)).collect()
}

impl Candidate<'_> {
    fn is_replicated(&self) -> bool {
        let (has_left, _) = self.rank;
        !has_left && self.table.status.as_ref().is_none_or(|it| it.state != State::Dropped)
    }
}

/// How far the sources' watermarks reach in the partitions that these tables are spread over.
fn ends(topic: &str, tables: &[Candidate<'_>]) -> (Offsets, BTreeMap<String, u64>) {
    let (mut offsets, mut lives) = (Offsets::default(), BTreeMap::new());
    let partitions = tables.iter().map(|it| it.newest.route.partitions()).max().unwrap_or(0);
    let sources = BTreeMap::from_iter(tables.iter().map(|it| (&it.origin.source, it.source)));
    for (name, source) in sources {
        for partition in 0..partitions {
            let Some(end) = source.end_of(&Address::join(topic, partition)) else { continue };
            *offsets.at(partition) = end.offset.max(offsets.get(partition));
            lives.insert(Address::join(name, partition), end.life);
        }
    }
    (offsets, lives)
}

impl Plan {
    /// The first of the `candidates` chooses the topic. None until a watermark covers that.
    fn new(
        candidates: Vec<Candidate<'_>>,
        loaded: Option<&Progress>,
        steering: Steering,
        settings: &Settings,
        dialect: Option<&dyn Dialect>,
        marks: &Marks,
    ) -> Option<Self> {
        let leader = &candidates[0];
        let topic = &leader.newest.topic;
        let is_loaded = |it: &&Candidate<'_>| {
            it.newest.topic == *topic
                && loaded.is_some_and(|progress| progress.member(&it.origin).is_some())
        };
        let owner = candidates.iter().find(is_loaded).unwrap_or(leader);
        let handover = owner.table.handover_to(&settings.name).cloned();
        let (route, owner) = (Arc::clone(&owner.newest.route), owner.origin.clone());
        let writing = settings.writing(&owner);
        let (insiders, outsiders): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|it| {
            it.origin == owner
                || (route.fan_in
                    && it.newest.route.fan_in
                    && (it.newest.topic == *topic || !it.is_replicated()))
        });
        // With several sources the load ends at the furthest watermark, so it has rows, and whole
        // new tables, from beyond the others.
        let has_several_sources = insiders.iter().any(|it| it.origin.source != owner.source);
        let (end, lives) = ends(topic, &insiders);
        let unreadable = insiders.iter().find_map(|it| it.table.unreadable.clone());
        let (mut members, mut needs_from, mut has_foreign_rows) =
            (Vec::new(), BTreeMap::new(), false);
        for candidate in insiders {
            let is_replicated = candidate.is_replicated();
            let Candidate { origin, source, table, newest, .. } = candidate;
            if !table.is_purged() {
                has_foreign_rows |= newest.topic != *topic
                    || !lives.contains_key(&Address::join(&origin.source, newest.partition()));
                let first = needs_from.entry(newest.partition()).or_insert(i64::MAX);
                *first = table.needs_from(source).min(*first);
            }
            let shapes =
                table.shapes_at(source.watermark.as_ref().filter(|_| !has_several_sources));
            if shapes.last().is_some_and(|it| {
                it.topic == *topic || (!is_replicated && it.route.target == route.target)
            }) {
                members.push(Member::new(
                    origin,
                    table,
                    shapes,
                    is_replicated,
                    &writing,
                    &steering,
                ));
            }
        }
        // No watermark covers a topic whose tables have all left, and their rows can still be purged.
        if members.is_empty() || (lives.is_empty() && !members.iter().any(Member::is_purged)) {
            return None;
        }
        let stored = loaded.and_then(|it| it.joined.as_ref()).filter(|_| route.fan_in);
        let (spec, held) = match dialect.map(|dialect| seat(&mut members, stored, dialect)) {
            Some(Ok((union, held))) => (Some(Ok(union.spec(route.fan_in, writing.mode))), held),
            Some(Err(conflict)) => (Some(Err(conflict)), Vec::new()),
            None => (None, Vec::new()),
        };
        members.sort_by(|a, b| a.origin.cmp(&b.origin));
        Some(Self {
            topic: topic.clone(),
            handover: handover.filter(|_| !route.fan_in),
            route,
            writing,
            members,
            held,
            outsiders: outsiders.into_iter().map(|it| it.origin).collect(),
            owner,
            end,
            lives,
            needs_from,
            has_foreign_rows,
            steering,
            marks: Arc::clone(marks),
            spec,
            unreadable,
        })
    }
}
