//! What each target should hold at the newest watermarks. Pure: it comes from the ledger alone.

mod drafting;

use std::collections::BTreeMap;
use std::sync::Arc;

use skidway_config::Writing;
use skidway_core::control::{Applied, Conflict, Handover, Replay};
use skidway_core::stored::Unreadable;
use skidway_core::{Boundary, Class, Fault, Ledger, Offsets, Origin, Route, Steering};
use skidway_warehouse::{Dialect, NOT_OURS, Occupant, TableSpec};

pub(crate) use self::drafting::plans;
use crate::Progress;
use crate::approval::{self, Hold};
use crate::columns::{partitioned, vet_mode};
use crate::member::Member;
use crate::seating::Held;

/// Each source's newest watermark, at one moment.
pub(crate) type Marks = Arc<BTreeMap<String, (Applied, Boundary)>>;

/// One target, and the source tables that feed it.
#[derive(Debug)]
pub(crate) struct Plan {
    /// An [`skidway_core::Address`] without its partition.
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
    /// By [`skidway_core::Address::join`] of source and partition.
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

impl Plan {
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
