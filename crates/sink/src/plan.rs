//! What each target should hold at the newest watermarks. Pure: it comes from the ledger alone.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use skidway_core::control::{Shape, State};
use skidway_core::stored::Unreadable;
use skidway_core::{Class, Fault, Ledger, Origin, Route, SortKey, SourceLedger, TableLedger};
use skidway_warehouse::{Column, Dialect, TableSpec, column_name};

use crate::Progress;
use crate::progress::MemberProgress;

/// One topic, and the source tables that feed it.
#[derive(Debug)]
pub(crate) struct Plan<'a> {
    pub topic: &'a str,
    pub route: &'a Route,
    /// In order of origin.
    pub members: Vec<Member<'a>>,
    /// Source tables that want a target which another owns.
    pub outsiders: Vec<Origin>,
    /// Where the load ends.
    pub end: i64,
    pub lives: BTreeMap<String, u64>,
    unreadable: Option<&'a Unreadable>,
}

#[derive(Debug)]
pub(crate) struct Member<'a> {
    pub origin: Origin,
    /// A fresh shape and those derived from it. Never empty.
    pub shapes: Vec<&'a Shape>,
    pub floor: Option<SortKey>,
}

impl<'a> Member<'a> {
    pub fn current(&self) -> &'a Shape {
        self.shapes[self.shapes.len() - 1]
    }

    pub fn progress(&self) -> MemberProgress {
        MemberProgress {
            origin: self.origin.clone(),
            shape: self.current().number,
            floor: self.floor,
        }
    }
}

/// A source table that is routed to a topic.
struct Candidate<'a> {
    origin: Origin,
    source: &'a SourceLedger,
    table: &'a TableLedger,
    newest: &'a Shape,
    /// Its claim to the target: first tables that are still replicated, and then the earliest.
    rank: (bool, u64),
}

/// Every topic's plan, oldest first, so that colliding names are given out in a stable order.
/// `configured` are the sources in the config, and `loaded` gives what the warehouse has of a topic.
pub(crate) fn plans<'a, 'p>(
    ledger: &'a Ledger,
    configured: &BTreeSet<String>,
    loaded: impl Fn(&str) -> Option<&'p Progress>,
) -> Vec<Plan<'a>> {
    let mut by_topic: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (origin, source, table) in ledger.tables() {
        let (Some(first), Some(newest)) =
            (table.shapes.keys().next(), table.shapes.values().next_back())
        else {
            continue;
        };
        let is_excluded =
            table.status.as_ref().is_some_and(|status| status.state == State::Excluded);
        let rank = (
            is_excluded || !(configured.is_empty() || configured.contains(&origin.source)),
            *first,
        );
        by_topic.entry(&newest.topic).or_default().push(Candidate {
            origin,
            source,
            table,
            newest,
            rank,
        });
    }
    let plan = |(topic, mut candidates): (&'a str, Vec<Candidate<'a>>)| {
        candidates.sort_by_key(|candidate| candidate.rank);
        Some((candidates[0].rank, Plan::new(topic, candidates, loaded(topic))?))
    };
    let mut plans: Vec<_> = by_topic.into_iter().filter_map(plan).collect();
    plans.sort_by_key(|(rank, _)| *rank);
    plans.into_iter().map(|(_, plan)| plan).collect()
}

impl<'a> Plan<'a> {
    /// `candidates` are in order of rank. None until a watermark covers the topic.
    fn new(
        topic: &'a str,
        candidates: Vec<Candidate<'a>>,
        loaded: Option<&Progress>,
    ) -> Option<Self> {
        let is_loaded = |candidate: &&Candidate<'_>| {
            loaded.is_some_and(|progress| progress.member(&candidate.origin).is_some())
        };
        let owner = candidates.iter().find(is_loaded).unwrap_or(&candidates[0]);
        let (route, owner) = (&owner.newest.route, owner.origin.clone());
        let (insiders, outsiders): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| {
                candidate.origin == owner || (route.fan_in && candidate.newest.route.fan_in)
            });

        // With several sources the load ends at the furthest watermark, so it has rows, and whole
        // new tables, from beyond the others.
        let has_several_sources =
            insiders.iter().any(|insider| insider.origin.source != owner.source);
        let (mut members, mut ends, mut unreadable) = (Vec::new(), BTreeMap::new(), None);
        for Candidate { origin, source, table, .. } in insiders {
            let end =
                source.watermark.as_ref().and_then(|(_, watermark)| watermark.topics.get(topic));
            if let Some(end) = end.filter(|_| !ends.contains_key(&origin.source)) {
                ends.insert(origin.source.clone(), *end);
            }
            unreadable = unreadable.or(table.unreadable.as_ref());
            let shapes =
                table.shapes_at(source.watermark.as_ref().filter(|_| !has_several_sources));
            if shapes.last().is_some_and(|shape| shape.topic == topic) {
                members.push(Member { origin, shapes, floor: table.floor });
            }
        }
        members.sort_by(|a, b| a.origin.cmp(&b.origin));
        Some(Self {
            topic,
            route,
            end: ends.values().map(|end| end.offset).max().filter(|_| !members.is_empty())?,
            lives: ends.into_iter().map(|(source, end)| (source, end.life)).collect(),
            members,
            outsiders: outsiders.into_iter().map(|outsider| outsider.origin).collect(),
            unreadable,
        })
    }

    /// Finds, from what is already known, a reason why a load would fail or do harm.
    pub fn vet(&self, loaded: &Progress, dialect: &dyn Dialect) -> Result<(), Fault> {
        if let Some(why) = self.unreadable {
            return Err(
                why.fault(Class::Table, &format!("a control record about {}", self.route.target))
            );
        }
        match &loaded.members[..] {
            // The offset has moved past the newcomer's records, and the rows there are not its own.
            [owner] if !self.route.fan_in && owner.origin != self.members[0].origin => {
                Err(self.taken(&self.members[0].origin, &owner.origin))
            }
            _ => self.spec(dialect).map(drop),
        }
    }

    pub fn taken(&self, origin: &Origin, owner: &Origin) -> Fault {
        Fault::table(
            "target_taken",
            format!("{origin} cannot go to {}, which has the rows of {owner}", self.route.target),
            "Give that source a pipeline and warehouse of its own. Or, to hand the table over, stop replicating the other, and drop the warehouse's table.",
        )
    }

    /// Whether a load would change anything.
    pub fn is_ahead_of(&self, progress: &Progress) -> bool {
        self.end > progress.offset
            || !self.members.iter().map(Member::progress).eq(progress.members.iter().cloned())
    }

    /// Whether offsets counted under these lives still mean the same records.
    pub fn continues(&self, lives: &BTreeMap<String, u64>) -> bool {
        self.lives.iter().all(|(source, life)| lives.get(source).is_none_or(|known| known == life))
    }

    /// The members' columns, joined by name.
    pub fn spec(&self, dialect: &dyn Dialect) -> Result<TableSpec, Fault> {
        let mut columns: Vec<Column> = Vec::new();
        let mut indexes = HashMap::new();
        let mut key = None;
        let mut layouts_seen = HashSet::new();
        for member in &self.members {
            let layout = &member.current().layout;
            if !layouts_seen.insert(std::sync::Arc::as_ptr(layout)) {
                continue;
            }
            let mut own = Vec::new();
            for field in &layout.fields {
                let name = column_name(dialect, &field.name);
                let index = *indexes.entry(dialect.fold(&name)).or_insert(columns.len());
                match columns.get(index) {
                    None => columns.push(Column { name, kind: field.kind }),
                    Some(column) if column.kind == field.kind && !own.contains(&index) => {}
                    Some(_) => return Err(self.conflict(member, &format!("column {}", field.name))),
                }
                own.push(index);
            }
            let own_key: Vec<_> =
                layout.key.iter().filter_map(|&index| own.get(index).copied()).collect();
            if own_key.is_empty() || *key.get_or_insert_with(|| own_key.clone()) != own_key {
                return Err(self.conflict(member, "the key"));
            }
        }
        Ok(TableSpec::new(columns, key.unwrap_or_default(), self.route.fan_in))
    }

    fn conflict(&self, member: &Member<'_>, what: &str) -> Fault {
        Fault::table(
            "type_conflict",
            format!(
                "{what} of {} does not agree with the rest of {}",
                member.origin, self.route.target
            ),
            "Give the source tables the same key and column types.",
        )
    }
}
