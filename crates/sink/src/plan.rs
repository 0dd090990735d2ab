//! What each target should hold at the newest watermarks. Pure: it comes from the ledger alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use skidway_config::Writing;
use skidway_core::control::{Applied, Conflict, Handover, Replay, Shape, State};
use skidway_core::stored::Unreadable;
use skidway_core::{
    Address, Boundary, Class, Fault, Ledger, Offsets, Origin, Route, SourceLedger, Steering,
    TableLedger, Target,
};
use skidway_warehouse::{Dialect, NOT_OURS, Occupant, TableSpec};

use crate::approval::{self, Hold};
use crate::columns::{partitioned, vet_mode};
use crate::member::Member;
use crate::seating::{Held, seat};
use crate::{Progress, Settings};

/// Each source's newest watermark, at one moment.
pub(crate) type Marks = Arc<BTreeMap<String, (Applied, Boundary)>>;

/// One target, and the source tables that feed it.
#[derive(Debug)]
pub(crate) struct Plan {
    /// An [`Address`] without its partition.
    pub topic: String,
    pub route: Arc<Route>,
    pub writing: Writing,
    /// In order of origin. Never empty.
    pub members: Vec<Member>,
    pub held: Vec<Held>,
    /// Source tables that want the target, but on other terms than `owner` has it.
    pub outsiders: Vec<Origin>,
    pub owner: Origin,
    /// Where the load ends.
    pub end: Offsets,
    /// By [`Address::join`] of source and partition.
    pub lives: BTreeMap<String, u64>,
    /// The records before these offsets add nothing to the table's present rows.
    pub needs_from: BTreeMap<u32, i64>,
    /// Whether it has rows from a topic or partition that is no longer read.
    pub has_foreign_rows: bool,
    pub steering: Steering,
    pub handover: Option<Handover>,
    pub marks: Marks,
    /// None for files, each of which has its own schema.
    spec: Option<Result<TableSpec, Conflict>>,
    unreadable: Option<Unreadable>,
}

pub(crate) fn marks(ledger: &Ledger) -> Marks {
    let marks = ledger.sources.iter().filter_map(|(name, source)| {
        let (offset, watermark) = source.watermark.as_ref()?;
        let applied = Applied { offset: *offset, source_time: watermark.source_time };
        Some((name.clone(), (applied, watermark.boundary)))
    });
    Arc::new(marks.collect())
}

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

    /// The tables of a fan-in target whose records a load passes over, in order.
    pub fn skipped(&self) -> Vec<&Origin> {
        let held = self.held.iter().map(|held| &held.member.origin);
        let mut skipped =
            Vec::from_iter(held.chain(self.outsiders.iter().filter(|_| self.route.fan_in)));
        skipped.sort();
        skipped
    }

    pub fn occupant(&self) -> Occupant<'_> {
        Occupant { target: &self.route.target, topic: &self.topic, mode: self.writing.mode }
    }

    pub fn is_copying(&self) -> bool {
        self.members.iter().any(|member| member.is_copying)
    }

    pub fn is_torn(&self) -> bool {
        self.members.iter().any(|member| member.is_torn && member.is_replicated)
    }

    /// Finds, from what is already known, a reason why a load would fail or do harm.
    pub fn vet(&self, loaded: &Progress) -> Result<(), Fault> {
        if let Some(why) = &self.unreadable {
            return Err(
                why.fault(Class::Table, &format!("a control record about {}", self.route.target))
            );
        }
        self.hold(loaded).map_or(Ok(()), |hold| Err(hold.fault))?;
        match &loaded.members[..] {
            // The offset has moved past the newcomer's records, and the rows there are not its own.
            [owner]
                if loaded.joined.is_none()
                    && !self.route.fan_in
                    && owner.origin != self.members[0].origin =>
            {
                Err(self.taken(&self.members[0].origin, &owner.origin))
            }
            _ => Ok(()),
        }
    }

    pub fn hold(&self, loaded: &Progress) -> Option<Hold> {
        self.members
            .iter()
            .find_map(|it| approval::hold(&it.unapproved, loaded.member(&it.origin)?))
    }

    pub fn taken(&self, origin: &Origin, owner: &Origin) -> Fault {
        Fault::table(
            "target_taken",
            format!("{origin} cannot go to {}, which has the rows of {owner}", self.route.target),
            "Give it another target with a rule's `into`, or both the same rule with `fan_in: true`. Or, to hand the table over, stop replicating the other, and drop the warehouse's table.",
        )
    }

    /// Words a refusal for a table that is another tool's by plan, after `adopt --prepare`.
    pub fn as_awaiting_adoption(&self, fault: Fault) -> Fault {
        if fault.code != NOT_OURS || self.handover.is_some() || !self.members[0].lacks_first_copy {
            return fault;
        }
        Fault::table(
            "awaits_adoption",
            format!("{} is to be adopted, and its changes wait in Kafka", self.route.target),
            "Once the other tool has caught up and is stopped, run `skidway adopt --yes`.",
        )
    }

    /// An order to replay that has not been taken up.
    pub fn new_replay(&self, progress: &Progress) -> Option<&Replay> {
        self.steering
            .replay
            .as_ref()
            .filter(|replay| Some(&replay.id) != progress.replay_id.as_ref())
    }

    /// Whether a load would change anything.
    pub fn is_ahead_of(&self, progress: &Progress) -> bool {
        self.end.lead_over(&progress.offset) > 0
            || !self.skipped().into_iter().eq(&progress.skipped)
            || progress.replaying.is_some()
            || self.new_replay(progress).is_some()
            || !self.members.iter().map(Member::progress).eq(progress.members.iter().cloned())
    }

    /// Whether offsets counted under these lives still mean the same records.
    pub fn continues(&self, lives: &BTreeMap<String, u64>) -> bool {
        self.lives.iter().all(|(source, life)| lives.get(source).is_none_or(|known| known == life))
    }

    /// The members' columns. A table keeps the partitioning that it was created with.
    pub fn spec(&self, dialect: &dyn Dialect, loaded: &Progress) -> Result<TableSpec, Fault> {
        if !loaded.members.is_empty() && loaded.style != dialect.style() {
            return Err(Fault::table(
                "layout_changed",
                format!("{} was written in the layout `{}`", self.route.target, loaded.style),
                "Set `layout` back. Or rename or drop the table, and Skidway fills a new one.",
            ));
        }
        let target = &self.route.target;
        let spec = self.spec.clone().expect("a plan that is made with a dialect has columns");
        let spec = spec.map_err(|conflict| conflict.fault(&self.owner, target))?;
        vet_mode(&self.members[0].current().layout, spec.mode).map_err(|why| {
            let fix =
                "Name its columns under a rule's `key`, or give it `mode: merge` or `append`.";
            Fault::table("no_key", format!("{target} cannot be loaded: {why}"), fix)
        })?;
        if !loaded.members.is_empty() {
            // Its column may have gone from MySQL, and then a MERGE reads every partition.
            let partitioning = loaded.partitioning.as_ref();
            return Ok(partitioned(dialect, spec.clone(), partitioning).unwrap_or(spec));
        }
        partitioned(dialect, spec, self.writing.partition_by.as_ref()).map_err(|why| {
            let fix = "Correct the rule's partition_by, or narrow its `match`.";
            Fault::table("bad_partition", format!("{target} cannot be partitioned: {why}"), fix)
        })
    }
}
