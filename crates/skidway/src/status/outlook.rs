//! How one source table stands in one destination, from its sink's reports. Pure.

use std::collections::{HashMap, HashSet};

use skidway_core::control::{Command, State, TableReport, TableStatus, TopicReport};
use skidway_core::{Ledger, Millis, Origin, TableLedger, TableName};

use super::DestinationSummary;
use super::cost::Spent;

/// The ledger, indexed so that each of many tables is looked up at once.
pub(super) struct Outlook<'a> {
    ledger: &'a Ledger,
    now: Millis,
    /// By destination, its sink's share, and source table.
    exceptions: HashMap<(&'a str, Option<&'a str>, &'a Origin), &'a TableReport>,
    awaiting_copy: HashSet<(&'a String, &'a TableName)>,
}

impl<'a> Outlook<'a> {
    pub fn new(ledger: &'a Ledger, now: Millis) -> Self {
        let exceptions = ledger.reports().flat_map(|report| {
            let key = |origin| (report.destination.as_str(), report.share.as_deref(), origin);
            report.exceptions.iter().map(move |table| (key(&table.origin), table))
        });
        let asked = ledger.sources.iter().flat_map(|(name, source)| {
            source.pending_commands().filter_map(move |it| match it {
                Command::Copy { table, .. } => Some((name, table)),
                _ => None,
            })
        });
        Self { ledger, now, exceptions: exceptions.collect(), awaiting_copy: asked.collect() }
    }

    /// What the destination's sink has to say of this table in particular.
    pub fn exception(
        &self,
        destination: &str,
        origin: &Origin,
        topic: Option<&str>,
    ) -> Option<&'a TableReport> {
        let share = self.ledger.report_on(destination, topic)?.share.as_deref();
        self.exceptions.get(&(destination, share, origin)).copied()
    }

    pub fn summarize(
        &self,
        destination: &str,
        origin: &Origin,
        table: &TableLedger,
        status: &TableStatus,
    ) -> DestinationSummary {
        let topic = table.topic();
        let report = self.ledger.report_on(destination, topic);
        let of_topic = report.and_then(|report| report.topics.get(topic?));
        let applied = report
            .and_then(|report| report.applied(topic, &origin.source))
            .filter(|applied| applied.offset > table.state_offset);
        let shared = self.as_tenant(origin, table, status.state, of_topic);
        let (state, reason, through) = match (self.exception(destination, origin, topic), applied) {
            (Some(own), _) => (own.state, own.reason.clone(), own.complete_through),
            (None, _) if table.is_purged() => {
                let when = if applied.is_some() { "have been" } else { "are to be" };
                (status.state, Some(format!("its rows {when} purged")), None)
            }
            (None, _) if let Some((state, reason)) = shared => (state, reason, None),
            (None, Some(applied)) => (
                status.state,
                None,
                table.complete_through(&applied).filter(|_| status.state == State::Live),
            ),
            (None, None) if status.state == State::Live => (State::Loading, None, None),
            (None, None) => (status.state, None, None),
        };
        let replay = topic.and_then(|topic| self.ledger.steering(destination, topic).replay);
        let awaits_replay = state == State::Live
            && replay.is_some_and(|it| of_topic.is_none_or(|done| done.replayed != Some(it.id)));
        let ordered = awaits_replay.then(|| "its topic is to be replayed".to_owned());
        DestinationSummary {
            name: destination.to_owned(),
            state: if awaits_replay { State::Loading } else { state },
            watermark_seen: report.and_then(|it| Some(it.sources.get(&origin.source)?.offset)),
            watermark_loaded: applied.map(|applied| applied.offset),
            drift: applied.and_then(|applied| table.drift_at(applied.offset)),
            reason: ordered
                .or(reason)
                .or_else(|| of_topic?.note.clone())
                .or_else(|| table.adoption_doubt(destination)),
            freshness_seconds: through.map(|time| age(time, self.now)),
            verification: table.verification_in(destination).cloned(),
            usage: Spent::sum(of_topic.map(|topic| &topic.account.spending), self.now),
        }
    }

    /// A report lists few of a fan-in target's tables, so what it says of the target stands in.
    fn as_tenant(
        &self,
        origin: &Origin,
        table: &TableLedger,
        state: State,
        target: Option<&TopicReport>,
    ) -> Option<(State, Option<String>)> {
        let is_flowing = matches!(state, State::Live | State::Copying);
        let shape = table.newest().filter(|it| it.route.fan_in && is_flowing)?;
        let Some(target) = target else {
            return (state == State::Live).then_some((State::Loading, None));
        };
        let is_asked = self.awaiting_copy.contains(&(&origin.source, &origin.name));
        let asked = || is_asked.then(|| (State::Copying, "a copy has been asked for".into()));
        target.trouble_of(origin, shape).or_else(asked).map(|(state, why)| (state, Some(why)))
    }
}

/// In seconds.
pub(super) fn age(time: Millis, now: Millis) -> f64 {
    now.saturating_sub(time) as f64 / 1000.0
}
