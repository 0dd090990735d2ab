//! Where everything stands after a round, for the report and for a sink that is to finish.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use skidway_core::control::{Applied, Conflict, Report, State, TableReport, TopicReport};
use skidway_core::{Class, Millis, Origin};

use super::Sink;
use crate::feed::Feed;
use crate::plan::{Marks, Plan, marks};
use crate::standing::{Scene, Standing};

/// So that a report fits in a Kafka record, however many tenants have dead letters.
const MOST_TENANTS_LISTED: usize = 1000;

impl Sink {
    pub(super) fn review(&mut self) {
        for plan in &self.plans {
            match self.feeds.get_mut(&plan.topic) {
                Some(feed) if feed.has_loaded(plan) => {
                    feed.complete_at = Some(Arc::clone(&plan.marks))
                }
                Some(feed) if feed.readmits(plan) => feed.complete_at = None,
                _ => {}
            }
        }
        let reports =
            self.ledger.reports().filter(|report| report.destination == self.settings.name);
        let reported = reports.flat_map(|report| &report.exceptions);
        let mut previously_through: HashMap<_, _> =
            reported.map(|table| (&table.origin, table.complete_through)).collect();
        previously_through.extend(
            self.standings.iter().map(|Standing { row, .. }| (&row.origin, row.complete_through)),
        );
        let scene = Scene {
            ledger: &self.ledger,
            plans: &self.plans,
            settings: &self.settings,
            dialect: self.dialect.as_deref(),
            awaiting_copy: &self.requests.awaiting_copy,
            feeds: &self.feeds,
            behind: &self.goals,
            previously_through,
            outage: self.outage(),
        };
        self.standings = scene.standings();
    }

    /// For after `settle`. None if the sink has no share of the destination.
    pub fn report(&self, now: Millis) -> Option<Report> {
        let (share, bookkeeping) = self.bookkeeping.clone()?;
        if self.terms.is_service && share.is_none() {
            return None;
        }
        let applied = |marks: &Marks| -> BTreeMap<String, Applied> {
            marks.iter().map(|(source, (applied, _))| (source.clone(), *applied)).collect()
        };
        let topic = |plan: &Arc<Plan>| {
            let feed = self.feeds.get(&plan.topic)?;
            let earlier = || feed.complete_at.as_ref().map(applied).unwrap_or_default();
            let hold = plan.hold(&feed.progress);
            let report = TopicReport {
                sources: (!feed.has_loaded(plan)).then(earlier),
                note: crate::standing::note(feed, plan, self.dialect.as_deref()),
                replayed: feed
                    .progress
                    .replay_id
                    .clone()
                    .filter(|_| feed.progress.replaying.is_none()),
                replay_seen: feed.replay_seen.clone(),
                held_through: hold.as_ref().map(|hold| hold.through),
                trouble: crate::standing::trouble(
                    feed,
                    plan,
                    hold.as_ref().map(|hold| &hold.fault),
                    self.outage(),
                ),
                conflicts: conflicts(plan),
                account: feed.account,
            };
            Some((plan.topic.clone(), report))
        };
        let exception = |Standing { row, dead_letters, .. }: &Standing| TableReport {
            origin: row.origin.clone(),
            state: row.state,
            reason: row.reason.clone(),
            complete_through: row.complete_through,
            dead_letters: *dead_letters,
        };
        // One table that waits for a person, or for its budget, must not slow the copies of the rest.
        let is_behind = |(topic, feed): (&String, &Feed)| {
            let is_held = feed.reading.as_ref().is_some_and(|reading| reading.is_held);
            feed.pause.is_none()
                && feed.delay.is_none()
                && (is_held || self.goals.contains_key(topic))
        };
        let exceptions = |is_fan_in| {
            self.standings.iter().filter(move |it| it.is_exception && it.is_fan_in == is_fan_in)
        };
        Some(Report {
            destination: self.settings.name.clone(),
            time: now,
            behind: self.feeds.iter().any(is_behind),
            sources: applied(&marks(&self.ledger)),
            exceptions: exceptions(false)
                .chain(exceptions(true).take(MOST_TENANTS_LISTED))
                .map(exception)
                .collect(),
            share,
            topics: self.plans.iter().filter_map(topic).collect(),
            bookkeeping,
        })
    }

    /// Why the destination is not caught up after an urgent round, or None while waiting can still
    /// help. With `has_extractors`, copies and commands that are under way will end.
    pub fn shortfalls(&self, has_extractors: bool) -> Option<Vec<String>> {
        if let Some(outage) = self.outage() {
            return (outage.class != Class::Transient).then(|| vec![outage.to_string()]);
        }
        let own = self.standings.iter().map(|Standing { row, urgent_state, .. }| {
            (row.origin.clone(), *urgent_state, row.reason.clone())
        });
        let mut tables: Vec<_> = own.chain(self.tables_of_other_sinks()?).collect();
        tables.retain(|(origin, ..)| self.settings.has_source(&origin.source));
        let any_is = |wanted| tables.iter().any(|(_, state, _)| *state == wanted);
        let has_commands = self.requests.busy_sources.iter().any(|it| self.settings.has_source(it));
        if any_is(State::Loading) || (has_extractors && (has_commands || any_is(State::Copying))) {
            return None;
        }

        let unfinished =
            tables.iter().filter(|(_, state, _)| matches!(state, State::Paused | State::Copying));
        let describe = |(origin, state, reason): &(Origin, State, Option<String>)| {
            format!("{origin} is {state}: {}", reason.as_deref().unwrap_or("no reason given"))
        };
        let heard = marks(&self.ledger);
        let silent = self.settings.sources.iter().filter(|name| !heard.contains_key(*name));
        let silent =
            silent.map(|name| format!("source {name} has published nothing: run its extractor"));
        let marks = self.ledger.sources.iter().filter(|(name, _)| self.settings.has_source(name));
        let unlisted =
            marks.filter_map(|(_, source)| source.watermark.as_ref()?.1.list_trouble.clone());
        Some(unfinished.map(describe).chain(silent).chain(unlisted).collect())
    }

    /// Their states as just reported. None while some topic has no sink, as during a rebalance.
    fn tables_of_other_sinks(&self) -> Option<Vec<(Origin, State, Option<String>)>> {
        let (since, goal) = self.urgent_since.as_ref()?;
        let mut tables = Vec::new();
        for plan in self.plans.iter().filter(|plan| !self.feeds.contains_key(&plan.topic)) {
            let report = self.ledger.report_on(&self.settings.name, Some(&plan.topic));
            let report = report.filter(|report| report.time >= *since)?;
            let exceptions: HashMap<_, _> =
                report.exceptions.iter().map(|table| (&table.origin, table)).collect();
            let of_topic = report.topics.get(&plan.topic);
            let held = plan.held.iter().map(|held| &held.member);
            tables.extend(plan.members.iter().chain(held).map(|member| {
                let (origin, source) = (member.origin.clone(), &member.origin.source);
                let reached = report.applied(Some(&plan.topic), source).map(|it| it.offset);
                let trouble = of_topic
                    .and_then(|it| it.trouble_of(&origin, member.current()))
                    .filter(|_| member.is_replicated);
                if let Some((state, reason)) = trouble {
                    return (origin, state, Some(reason));
                }
                match exceptions.get(&origin) {
                    Some(table) if table.state != State::Live => {
                        (origin, table.state, table.reason.clone())
                    }
                    _ if member.is_copying => (origin, State::Copying, None),
                    _ if reached < goal.get(source).map(|(it, _)| it.offset) => {
                        (origin, State::Loading, None)
                    }
                    _ => (origin, State::Live, None),
                }
            }));
        }
        Some(tables)
    }
}

fn conflicts(plan: &Plan) -> BTreeMap<String, Conflict> {
    let distinct = HashMap::<_, _>::from_iter(
        plan.held.iter().map(|held| (Arc::as_ptr(&held.conflict), held)),
    );
    distinct
        .into_values()
        .map(|held| (held.member.current().layout.digest(), Conflict::clone(&held.conflict)))
        .collect()
}
