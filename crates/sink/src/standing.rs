//! Where each source table stands in the warehouse, for `_skidway_status` and for the report.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skidway_core::control::{State, TableStatus};
use skidway_core::{Class, Fault, Ledger, Millis, Offsets, Origin, SourceLedger, TableLedger};
use skidway_warehouse::{Dialect, Part, StatusRow};

use crate::Settings;
use crate::columns::has_partitions;
use crate::feed::Feed;
use crate::plan::Plan;
use crate::seating::Held;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Standing {
    pub row: StatusRow,
    /// Its state for a sink that is to finish, to which a wait for a tick is not `live`.
    pub urgent_state: State,
    pub dead_letters: u64,
    /// Whether the rest of the report does not tell how it stands.
    pub is_exception: bool,
    pub is_fan_in: bool,
}

pub(crate) struct Scene<'a> {
    pub ledger: &'a Ledger,
    pub plans: &'a [Arc<Plan>],
    pub settings: &'a Settings,
    pub dialect: Option<&'a dyn Dialect>,
    pub awaiting_copy: &'a HashSet<Origin>,
    pub feeds: &'a FxHashMap<String, Feed>,
    /// The topics that were due, and could not be read in time.
    pub behind: &'a FxHashMap<String, Offsets>,
    /// How far each table had got, for those that have since fallen behind.
    pub previously_through: HashMap<&'a Origin, Option<Millis>>,
    /// Why the warehouse as a whole cannot be reached, if it cannot.
    pub outage: Option<&'a Fault>,
}

/// A source table's relation to a target.
#[derive(Clone, Copy)]
enum Seat<'a> {
    /// It has no topic that a watermark covers.
    None,
    AnotherSinks,
    Outsider(&'a Plan),
    Held(&'a Load<'a>, &'a Held),
    Member(&'a Load<'a>),
}

/// What all the members of one target share.
struct Load<'a> {
    plan: &'a Plan,
    feed: &'a Feed,
    is_loaded: bool,
    is_behind: bool,
    note: Option<String>,
    /// Newer than the feed's pause, which is looked at only now and then.
    hold: Option<Fault>,
    /// Those that are not resolved.
    dead_letters: HashMap<&'a Origin, u64>,
}

impl Scene<'_> {
    pub fn standings(&self) -> Vec<Standing> {
        let loads: Vec<_> = self.plans.iter().map(|plan| self.load_of(plan)).collect();
        let mut seats = HashMap::new();
        for (plan, load) in self.plans.iter().zip(&loads) {
            let (member, outsider) = match load {
                Some(load) => (Seat::Member(load), Seat::Outsider(plan)),
                None => (Seat::AnotherSinks, Seat::AnotherSinks),
            };
            seats.extend(plan.members.iter().map(|it| (&it.origin, member)));
            seats.extend(plan.held.iter().map(|it| {
                (
                    &it.member.origin,
                    load.as_ref().map_or(Seat::AnotherSinks, |load| Seat::Held(load, it)),
                )
            }));
            seats.extend(plan.outsiders.iter().map(|origin| (origin, outsider)));
        }
        let standing = |(origin, source, table): (Origin, &SourceLedger, &TableLedger)| {
            let seat = seats.get(&origin).copied().unwrap_or(Seat::None);
            let is_known = source.watermark.is_some() && !matches!(seat, Seat::AnotherSinks);
            Some(self.standing(
                origin,
                source,
                table,
                table.status.as_ref().filter(|_| is_known)?,
                seat,
            ))
        };
        self.ledger.tables().filter_map(standing).collect()
    }

    fn load_of<'p>(&'p self, plan: &'p Plan) -> Option<Load<'p>> {
        let feed = self.feeds.get(&plan.topic)?;
        let resolved = |origin| self.ledger.resolved_in(&self.settings.name, &plan.topic, origin);
        let open = feed
            .progress
            .letters_of
            .iter()
            .map(|(origin, count)| (origin, count.saturating_sub(resolved(Some(origin)))));
        let mut dead_letters = HashMap::from_iter(open);
        // Any that name no source table count as the owner's.
        let rest = feed
            .progress
            .dead_letters
            .saturating_sub(resolved(None) + dead_letters.values().sum::<u64>());
        *dead_letters.entry(&plan.owner).or_default() += rest;
        Some(Load {
            plan,
            feed,
            is_loaded: feed.has_loaded(plan),
            is_behind: self.behind.contains_key(&plan.topic),
            note: note(feed, plan, self.dialect),
            hold: plan.hold(&feed.progress).map(|hold| hold.fault),
            dead_letters,
        })
    }

    fn standing(
        &self,
        origin: Origin,
        source: &SourceLedger,
        table: &TableLedger,
        status: &TableStatus,
        seat: Seat<'_>,
    ) -> Standing {
        let load =
            if let Seat::Member(load) | Seat::Held(load, _) = seat { Some(load) } else { None };
        // The watermark that the table is complete through, if it had its present state by then.
        let mark = load.and_then(|load| load.feed.complete_at.as_ref()?.get(&origin.source));
        let mark = mark.filter(|(applied, _)| applied.offset > table.state_offset);
        let unreadable = source.unreadable.as_ref().or(table.unreadable.as_ref());
        let own = match unreadable {
            Some(why) => Some(paused(&why.fault(Class::Table, "a control record"))),
            None => self.own_state(&origin, status.state, seat, mark.is_some()),
        };
        let (state, reason) = own.clone().unwrap_or_else(|| (status.state, status.reason.clone()));

        let place = load.and_then(|load| load.feed.place.as_ref()).filter(|it| it.has(Part::Rows));
        let name = place.map(|place| place.names.visible.clone());
        let mark = mark.filter(|_| state == State::Live);
        let is_missing = name.is_none() && load.is_none_or(|load| load.feed.place.is_some());
        let complete_through = match (mark, self.previously_through.get(&origin)) {
            _ if is_missing => None,
            (Some((applied, _)), _) => table.complete_through(applied),
            (None, Some(known)) => *known,
            (None, None) if load.is_some_and(|load| load.is_loaded) => None,
            (None, None) => self.reported_through(&origin, table, status),
        };
        let dead_letters =
            load.and_then(|load| load.dead_letters.get(&origin)).copied().unwrap_or(0);
        let at_source = self.ledger.unresolved_at(&origin, status);
        let note = || load.and_then(|load| load.note.clone());
        let reason = (reason.or_else(note))
            .or_else(|| table.adoption_doubt(&self.settings.name))
            .or_else(|| dead_letter_note(dead_letters + at_source));
        let is_fan_in = table.newest().is_some_and(|shape| shape.route.fan_in);
        let is_exception = dead_letters > 0
            || match seat {
                // What its tables have in common is in the topic's report.
                Seat::Member(_) | Seat::Held(..) | Seat::None if is_fan_in => unreadable.is_some(),
                _ => own.is_some() || (state == State::Live) != complete_through.is_some(),
            };
        let urgent_state = match load.filter(|load| !load.is_loaded && state != State::Paused) {
            Some(load) if load.feed.delay.is_some_and(|delay| delay.is_spent) => State::Paused,
            Some(load) if load.plan.is_torn() => State::Copying,
            Some(_) => State::Loading,
            None => state,
        };
        let boundary = mark
            .filter(|(applied, _)| table.drift_at(applied.offset).is_none())
            .map(|(_, boundary)| *boundary);
        let row = StatusRow { origin, table: name, state, reason, complete_through, boundary };
        Standing { row, urgent_state, dead_letters, is_exception, is_fan_in }
    }

    /// How far a predecessor had got with a table that its report does not list.
    fn reported_through(
        &self,
        origin: &Origin,
        table: &TableLedger,
        status: &TableStatus,
    ) -> Option<Millis> {
        let report = self.ledger.report_on(&self.settings.name, table.topic())?;
        let applied = report.applied(table.topic(), &origin.source)?;
        let is_whole = status.state == State::Live && applied.offset > table.state_offset;
        table.complete_through(&applied).filter(|_| is_whole)
    }

    /// The state and reason, where they are not the extractor's.
    fn own_state(
        &self,
        origin: &Origin,
        at_source: State,
        seat: Seat<'_>,
        was_complete: bool,
    ) -> Option<(State, Option<String>)> {
        match seat {
            Seat::Outsider(_) if !self.settings.has_source(&origin.source) => {
                return Some((State::Excluded, None));
            }
            Seat::Outsider(_) | Seat::Held(..)
                if matches!(at_source, State::Dropped | State::Excluded) => {}
            Seat::Outsider(plan) if plan.route.fan_in && at_source == State::Paused => {}
            Seat::Outsider(plan) => return Some(paused(&plan.taken(origin, &plan.owner))),
            Seat::Held(load, held) => {
                return Some(paused(&held.conflict.fault(origin, &load.plan.route.target)));
            }
            Seat::None if at_source == State::Live => return Some((State::Loading, None)),
            Seat::None | Seat::AnotherSinks => {}
            Seat::Member(load) => {
                let trouble =
                    load.hold.as_ref().or(load.feed.pause.as_ref().map(|pause| &pause.fault));
                if let Some(fault) = trouble.filter(|fault| fault.class != Class::Transient) {
                    return Some(paused(fault));
                }
                let trouble = trouble.or(self.outage);
                // Changes that only wait for their tick leave it as it is, as of an earlier time.
                let is_on_time = (was_complete || at_source == State::Copying) && !load.is_behind;
                if at_source != State::Paused
                    && !load.is_loaded
                    && (trouble.is_some() || !is_on_time)
                {
                    return Some((State::Loading, trouble.map(Fault::to_string)));
                }
            }
        }
        (at_source == State::Live && self.awaiting_copy.contains(origin))
            .then(|| (State::Copying, Some("a copy has been asked for".to_owned())))
    }
}

/// What keeps all of a fan-in target's tables from loading, for its report.
pub(crate) fn trouble(
    feed: &Feed,
    plan: &Plan,
    hold: Option<&Fault>,
    outage: Option<&Fault>,
) -> Option<(State, String)> {
    match hold.or(feed.pause.as_ref().map(|pause| &pause.fault)) {
        _ if !plan.route.fan_in => None,
        Some(fault) if fault.class != Class::Transient => Some((State::Paused, fault.to_string())),
        fault => fault
            .or(outage)
            .filter(|_| !feed.has_loaded(plan))
            .map(|it| (State::Loading, it.to_string())),
    }
}

/// What a user should know of a table that is otherwise healthy.
pub(crate) fn note(feed: &Feed, plan: &Plan, dialect: Option<&dyn Dialect>) -> Option<String> {
    let is_misplaced = dialect.is_some_and(has_partitions)
        && !feed.progress.members.is_empty()
        && feed.progress.partitioning != plan.writing.partition_by;
    let misplaced = "it keeps the partitions that it was created with. Drop it, and Skidway fills it \
                     again as partition_by says. [partition_changed]";
    let replay = feed.progress.replaying.as_ref().map(|_| "its topic is being replayed");
    let note = replay.or(is_misplaced.then_some(misplaced));
    feed.delay.map(|delay| delay.reason()).or(note.map(str::to_owned))
}

fn paused(fault: &Fault) -> (State, Option<String>) {
    (State::Paused, Some(fault.to_string()))
}

fn dead_letter_note(count: u64) -> Option<String> {
    (count > 0).then(|| format!("records sent to the DLQ topic: {count}"))
}
