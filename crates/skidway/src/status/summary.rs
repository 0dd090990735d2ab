use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use skidway_config::Config;
use skidway_core::control::{Report, State, TableReport};
use skidway_core::{Ledger, Millis, Origin, SourceLedger};

#[derive(Debug, Serialize)]
pub struct Summary {
    pub sources: Vec<SourceSummary>,
    pub tables: Vec<TableSummary>,
}

#[derive(Debug, Serialize)]
pub struct SourceSummary {
    pub name: String,
    pub watermark_age_seconds: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct TableSummary {
    pub source: String,
    pub database: String,
    pub table: String,
    pub topic: Option<String>,
    pub state: State,
    pub reason: Option<String>,
    pub copied_rows: u64,
    pub estimated_rows: u64,
    pub invalid_dates: u64,
    pub dead_letters: u64,
    pub destinations: Vec<DestinationSummary>,
}

#[derive(Debug, Serialize)]
pub struct DestinationSummary {
    pub name: String,
    pub state: State,
    pub reason: Option<String>,
    /// The age of the newest moment through which the warehouse's table is complete.
    pub freshness_seconds: Option<f64>,
}

pub fn summarize(config: &Config, mut ledger: Ledger, now: Millis) -> Summary {
    // An extractor that is catching up publishes states, but no watermark yet.
    ledger.sources.values_mut().for_each(SourceLedger::settle);
    let age = |time: Millis| now.saturating_sub(time) as f64 / 1000.0;
    let sources = shown(config.sources.keys(), ledger.sources.keys());
    let destinations = shown(config.destinations.keys(), ledger.reports.keys());
    let exceptions: HashMap<(&String, &Origin), &TableReport> = ledger
        .reports
        .iter()
        .flat_map(|(name, report)| {
            report.exceptions.iter().map(move |table| ((name, &table.origin), table))
        })
        .collect();

    let tables = ledger.tables().filter_map(|(origin, _, table)| {
        let status = table.status.as_ref().filter(|_| sources.contains(&origin.source))?;
        let in_destination = |name: &&String| {
            let applied = |report: &Report| report.sources.get(&origin.source).copied();
            let applied = ledger
                .reports
                .get(*name)
                .and_then(applied)
                .filter(|applied| applied.offset > table.state_offset);
            let (state, reason, through) = match (exceptions.get(&(*name, &origin)), applied) {
                (Some(own), _) => (own.state, own.reason.clone(), own.complete_through),
                (None, Some(applied)) => (
                    status.state,
                    None,
                    (status.state == State::Live).then_some(applied.source_time),
                ),
                (None, None) if status.state == State::Live => (State::Loading, None, None),
                (None, None) => (status.state, None, None),
            };
            DestinationSummary {
                name: (*name).clone(),
                state,
                reason,
                freshness_seconds: through.map(age),
            }
        };
        let in_sinks = destinations.iter().filter_map(|name| exceptions.get(&(*name, &origin)));
        Some(TableSummary {
            topic: table.shapes.values().last().map(|shape| shape.topic.clone()),
            state: status.state,
            reason: status.reason.clone(),
            copied_rows: status.copied_rows,
            estimated_rows: status.estimated_rows,
            invalid_dates: status.invalid_dates,
            dead_letters: status.dead_letters + in_sinks.map(|own| own.dead_letters).sum::<u64>(),
            destinations: destinations.iter().map(in_destination).collect(),
            source: origin.source,
            database: origin.name.database,
            table: origin.name.table,
        })
    });

    let source = |name: &String| {
        let watermark = ledger.sources.get(name).and_then(|source| source.watermark.as_ref());
        SourceSummary {
            name: name.clone(),
            watermark_age_seconds: watermark.map(|(_, mark)| age(mark.source_time)),
        }
    };
    Summary { sources: sources.iter().copied().map(source).collect(), tables: tables.collect() }
}

/// Those in the config, so that what has been removed from it goes. If it has none, all that Kafka knows.
fn shown<'a>(
    configured: impl ExactSizeIterator<Item = &'a String>,
    known: impl Iterator<Item = &'a String>,
) -> BTreeSet<&'a String> {
    if configured.len() > 0 { configured.collect() } else { known.collect() }
}
