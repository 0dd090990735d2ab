//! What each target should hold at the newest watermarks. Pure: it comes from the ledger alone.

use std::collections::{BTreeMap, HashMap, HashSet};

use skidway_core::control::{Shape, State};
use skidway_core::{Boundary, Fault, Ledger, Origin, Route, SortKey};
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

/// Every topic's plan, oldest first, so that colliding names are given out in a stable order.
/// `loaded` gives what the warehouse has of a topic.
pub(crate) fn plans<'a, 'p>(
    ledger: &'a Ledger,
    loaded: impl Fn(&str) -> Option<&'p Progress>,
) -> Vec<Plan<'a>> {
    // Each member with its rank as an owner: captured tables first, and then the earliest.
    let mut by_topic: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (origin, source, table) in ledger.tables() {
        let Some((_, watermark)) = &source.watermark else {
            continue;
        };
        let shapes = table.shapes_at(watermark.boundary);
        let Some(shape) = shapes.last().filter(|shape| watermark.topics.contains_key(&shape.topic))
        else {
            continue;
        };
        let excluded = table.status.as_ref().is_some_and(|status| status.state == State::Excluded);
        let rank = (excluded, table.shapes.keys().next().copied().unwrap_or_default());
        by_topic
            .entry(&shape.topic)
            .or_default()
            .push((rank, Member { origin, shapes, floor: table.floor }));
    }
    let mut plans: Vec<_> = by_topic
        .into_iter()
        .map(|(topic, mut ranked)| {
            ranked.sort_by_key(|(rank, _)| *rank);
            let age = ranked[0].0;
            (
                age,
                Plan::new(
                    ledger,
                    topic,
                    ranked.into_iter().map(|(_, member)| member).collect(),
                    loaded(topic),
                ),
            )
        })
        .collect();
    plans.sort_by_key(|(age, _)| *age);
    plans.into_iter().map(|(_, plan)| plan).collect()
}

impl<'a> Plan<'a> {
    /// `candidates` are in order of their claim to the target.
    fn new(
        ledger: &'a Ledger,
        topic: &'a str,
        candidates: Vec<Member<'a>>,
        loaded: Option<&Progress>,
    ) -> Self {
        let is_loaded = |member: &&Member<'_>| {
            loaded.is_some_and(|progress| progress.member(&member.origin).is_some())
        };
        let owner = candidates.iter().find(is_loaded).unwrap_or(&candidates[0]);
        let (route, owner) = (&owner.current().route, owner.origin.clone());
        let (mut members, outsiders): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|member| {
                member.origin == owner || (route.fan_in && member.current().route.fan_in)
            });
        members.sort_by(|a, b| a.origin.cmp(&b.origin));

        let sources: HashSet<_> =
            members.iter().map(|member| member.origin.source.clone()).collect();
        let ends = sources.iter().filter_map(|source| {
            let (_, watermark) = ledger.sources[source].watermark.as_ref()?;
            Some((source.clone(), *watermark.topics.get(topic)?))
        });
        let ends: BTreeMap<_, _> = ends.collect();
        if sources.len() > 1 {
            // The load ends at the furthest watermark, so it has rows from beyond the others.
            for Member { origin, shapes, .. } in &mut members {
                *shapes =
                    ledger.sources[&origin.source].tables[&origin.name].shapes_at(Boundary::LAST);
            }
        }
        Self {
            topic,
            route,
            members,
            outsiders: outsiders.into_iter().map(|member| member.origin).collect(),
            end: ends.values().map(|end| end.offset).max().unwrap_or_default(),
            lives: ends.into_iter().map(|(source, end)| (source, end.life)).collect(),
        }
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
                let name = column_name(&field.name);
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
