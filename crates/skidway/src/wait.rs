//! `skidway wait`. It reads only the control topic.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skidway_core::control::{Drift, State};
use skidway_core::{Class, Ledger, Origin, Pattern, now};

use crate::call::{Call, is_named, parse_duration, select};
use crate::exit::Failure;
use crate::ledger::Follower;
use crate::output::{note, printable};
use crate::status::{Summary, TableSummary, summarize};

const POLL: Duration = Duration::from_millis(250);
const NOTE_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Wait")]
pub struct Request {
    /// As database.table; * works in both parts [default: all]
    #[serde(default)]
    tables: Vec<Pattern>,
    /// Only in this destination
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
    /// Fail after this long, such as 30m [default: no limit]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Waited {
    /// How many source tables are complete.
    tables: u64,
    /// Their records that are in the DLQ, and so not in the warehouse.
    dead_letters: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Done,
    Waiting(String),
    Failed(Vec<String>),
}

impl Verdict {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Failed(some), Self::Failed(more)) => Self::Failed([some, more].concat()),
            (failed @ Self::Failed(_), _) | (_, failed @ Self::Failed(_)) => failed,
            (Self::Done, other) | (other, _) => other,
        }
    }
}

struct Goal<'a> {
    patterns: &'a [Pattern],
    /// In place of the patterns.
    origins: Option<&'a BTreeSet<Origin>>,
    destinations: Vec<&'a str>,
    /// Where the control topic ended once the command had been given.
    asked_below: Option<i64>,
    /// By source: the offset of its first watermark to have all that was committed by then.
    watermarks: BTreeMap<String, i64>,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let limit = parse_duration(&request.timeout)?;
    let mut goal = Goal {
        patterns: &request.tables,
        origins: None,
        destinations: select("destination", &call.config.destinations, &request.destination)?,
        asked_below: None,
        watermarks: BTreeMap::new(),
    };
    let mut waited = Waited::default();
    poll(call, limit, |ledger| {
        let summary = summarize(call.config, ledger, now());
        let tables = || goal.tables(&summary).filter(|table| table.state != State::Dropped);
        waited = Waited {
            tables: tables().count() as u64,
            dead_letters: tables().map(|it| it.dead_letters).sum(),
        };
        goal.judge(ledger, &summary)
    })?;
    call.out.show(&waited, || match waited.dead_letters {
        0 => format!("Tables that are complete: {}.", waited.tables),
        count => format!(
            "Tables that are complete: {}, but for records in the DLQ: {count}.",
            waited.tables
        ),
    })
}

/// Returns once the destination has all that these tables have been given by now.
pub fn until_loaded(
    call: &Call<'_>,
    destination: &str,
    origins: &BTreeSet<Origin>,
    limit: Duration,
) -> Result<(), Failure> {
    let mut goal = Goal {
        patterns: &[],
        origins: Some(origins),
        destinations: vec![destination],
        asked_below: None,
        watermarks: BTreeMap::new(),
    };
    poll(call, Some(limit), |ledger| goal.judge(ledger, &summarize(call.config, ledger, now())))
}

/// Judges the control topic again and again. It outlasts a Kafka outage.
pub fn poll(
    call: &Call<'_>,
    limit: Option<Duration>,
    mut judge: impl FnMut(&Ledger) -> Verdict,
) -> Result<(), Failure> {
    let (started, mut last_note, mut follower) = (Instant::now(), Instant::now(), None);
    loop {
        let opened = follower.take().map_or_else(|| Follower::open(call.config), Ok);
        let read = opened.and_then(|mut it| it.update(|_| {}).map(|()| it));
        let judging = Instant::now();
        let reason = match read {
            Ok(read) => match judge(&follower.insert(read).ledger) {
                Verdict::Done => return Ok(()),
                Verdict::Failed(reasons) => return Err(Failure::new(reasons)),
                Verdict::Waiting(reason) => reason,
            },
            Err(fault) if fault.class == Class::Transient => fault.to_string(),
            Err(fault) => return Err(fault.into()),
        };
        if limit.is_some_and(|limit| started.elapsed() >= limit) || call.abandoned.is_raised() {
            return Err(Failure::new(vec![format!("timed out: {reason}")]));
        }
        if last_note.elapsed() >= NOTE_INTERVAL && !call.out.is_json {
            note(&format!("still waiting: {reason}"));
            last_note = Instant::now();
        }
        // With very many tables, it must not take a service's CPU.
        call.abandoned.wait(POLL.max(judging.elapsed() * 9));
    }
}

impl Goal<'_> {
    fn judge(&mut self, ledger: &Ledger, summary: &Summary) -> Verdict {
        let asked_below = *self.asked_below.get_or_insert(ledger.next_offset);
        for (name, source) in &ledger.sources {
            let newest = source.watermark.as_ref();
            if let Some((offset, _)) = newest.filter(|(_, mark)| mark.observed_below > asked_below)
            {
                self.watermarks.entry(name.clone()).or_insert(*offset);
            }
        }
        // A table that has just been created may be on any source. Otherwise, one that is down
        // holds up only its own.
        let present = || self.tables(summary).filter(|table| table.state != State::Dropped);
        let is_unmatched = |it: &&Pattern| !present().any(|table| it.matches(&table.name()));
        let unmatched = self.patterns.iter().find(is_unmatched);
        let is_needed = |source: &str| {
            (self.patterns.is_empty() && self.origins.is_none())
                || unmatched.is_some()
                || self.tables(summary).any(|it| it.source == source)
        };
        let mut sources = summary.sources.iter().map(|source| &source.name);
        if let Some(silent) =
            sources.find(|name| !self.watermarks.contains_key(*name) && is_needed(name))
        {
            return Verdict::Waiting(format!(
                "the extractor of {silent} has not caught up, or is not running"
            ));
        }
        if summary.sources.is_empty() {
            return Verdict::Waiting("no extractor has run yet".into());
        }
        if let Some(pattern) = unmatched {
            let reason =
                format!("`{pattern}` matches no table that is replicated: see `skidway status`");
            return Verdict::Failed(vec![printable(&reason)]);
        }
        self.tables(summary).map(|table| self.judge_table(table)).fold(Verdict::Done, Verdict::and)
    }

    fn judge_table(&self, table: &TableSummary) -> Verdict {
        let goal = self.watermarks.get(&table.source).copied();
        let is_earlier = |drift: Drift| Some(drift.observed_below) <= self.asked_below;
        let places =
            table.destinations.iter().filter(|it| self.destinations.contains(&it.name.as_str()));
        let verdicts = places.map(|here| match here.state {
            // An older report may be from before a `resume`.
            State::Paused if table.state == State::Paused || here.watermark_seen >= goal => {
                Verdict::Failed(vec![here.describe(table)])
            }
            State::Live if here.drift.is_some_and(is_earlier) => {
                Verdict::Waiting(here.describe(table))
            }
            State::Dropped if table.topic.is_none() => Verdict::Done,
            State::Live | State::Dropped if here.watermark_loaded >= goal => Verdict::Done,
            State::Live | State::Dropped => Verdict::Waiting(printable(&format!(
                "{} waits for its next load into {}, or that sink is not running",
                table.name(),
                here.name
            ))),
            _ => Verdict::Waiting(here.describe(table)),
        });
        verdicts.fold(Verdict::Done, Verdict::and)
    }

    fn tables<'s>(&self, summary: &'s Summary) -> impl Iterator<Item = &'s TableSummary> {
        summary.tables.iter().filter(|table| {
            table.state != State::Excluded
                && self.origins.is_none_or(|it| it.contains(&table.origin()))
                && is_named(self.patterns, &table.name())
        })
    }
}
