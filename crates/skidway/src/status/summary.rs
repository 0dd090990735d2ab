//! Each table's state at its source and in each destination, from the ledger. Pure.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use skidway_config::Config;
use skidway_core::control::{Drift, State, Verification};
use skidway_core::{Ledger, Millis, Origin, TableName};

use super::cost::{Bill, Spent};
use super::outlook::{Outlook, age};
use crate::output::printable;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub sources: Vec<SourceSummary>,
    pub destinations: Vec<Bill>,
    pub tables: Vec<TableSummary>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SourceSummary {
    pub name: String,
    pub watermark_age_seconds: Option<f64>,
    /// Why its list of databases cannot be read, or why its copies wait.
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TableSummary {
    pub source: String,
    pub database: String,
    pub table: String,
    /// As `topic#tag` if targets share it.
    pub topic: Option<String>,
    /// The warehouse's table, as `schema.table`.
    pub target: Option<String>,
    /// Whether other source tables may share that.
    pub fan_in: bool,
    pub state: State,
    pub reason: Option<String>,
    pub copied_rows: u64,
    pub estimated_rows: u64,
    /// Of a copy, at the rate that it has had.
    pub seconds_left: Option<u64>,
    pub invalid_dates: u64,
    pub dead_letters: u64,
    pub destinations: Vec<DestinationSummary>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DestinationSummary {
    pub name: String,
    pub state: State,
    pub reason: Option<String>,
    /// The age of the newest moment through which the warehouse's table is complete.
    pub freshness_seconds: Option<f64>,
    /// Of the warehouse's table, so source tables that share one show the same.
    pub usage: Spent,
    /// What `verify` last found.
    pub verification: Option<Verification>,
    /// The offsets of the newest watermark that its sink has read, and that the table reflects.
    #[serde(skip)]
    pub watermark_seen: Option<i64>,
    #[serde(skip)]
    pub watermark_loaded: Option<i64>,
    #[serde(skip)]
    pub drift: Option<Drift>,
}

impl TableSummary {
    pub fn name(&self) -> TableName {
        TableName::new(&self.database, &self.table)
    }

    pub fn origin(&self) -> Origin {
        Origin { source: self.source.clone(), name: self.name() }
    }
}

impl DestinationSummary {
    pub fn describe(&self, of: &TableSummary) -> String {
        let Self { name, state, .. } = self;
        let reason = self
            .reason
            .as_ref()
            .or(of.reason.as_ref())
            .map_or(String::new(), |it| format!(": {it}"));
        printable(&format!(
            "{}.{} on {} is {state} in {name}{reason}",
            of.database, of.table, of.source
        ))
    }
}

pub fn summarize(config: &Config, ledger: &Ledger, now: Millis) -> Summary {
    let sources = shown(config.sources.keys(), ledger.sources.keys());
    let destinations = destinations(config, ledger);
    let outlook = Outlook::new(ledger, now);
    let tables = ledger.tables().filter_map(|(origin, _, table)| {
        let status = table.status.as_ref().filter(|_| sources.contains(&origin.source))?;
        let (topic, shape) = (table.topic(), table.newest());
        let in_destination = |name: &&String| outlook.summarize(name, &origin, table, status);
        // A sink leaves resolved letters out of its own count.
        let in_sinks =
            destinations.iter().filter_map(|name| outlook.exception(name, &origin, topic));
        let dead_letters = ledger.unresolved_at(&origin, status)
            + in_sinks.map(|own| own.dead_letters).sum::<u64>();
        Some(TableSummary {
            topic: topic.map(str::to_owned),
            target: shape.map(|it| it.route.target.to_string()),
            fan_in: shape.is_some_and(|it| it.route.fan_in),
            state: status.state,
            reason: status.reason.clone(),
            copied_rows: status.copied_rows,
            estimated_rows: status.estimated_rows,
            seconds_left: status.seconds_left,
            invalid_dates: status.invalid_dates,
            dead_letters,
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
            watermark_age_seconds: watermark.map(|(_, mark)| age(mark.source_time, now)),
            reason: watermark.and_then(|(_, mark)| {
                mark.list_trouble.clone().or_else(|| {
                    mark.copies_wait.then(|| "its copies wait for the replica to catch up".into())
                })
            }),
        }
    };
    Summary {
        sources: sources.iter().copied().map(source).collect(),
        destinations: destinations
            .iter()
            .map(|name| Bill::new(config, ledger, name, now))
            .collect(),
        tables: tables.collect(),
    }
}

pub fn destinations<'a>(config: &'a Config, ledger: &'a Ledger) -> BTreeSet<&'a String> {
    shown(config.destinations.keys(), ledger.reports().map(|report| &report.destination))
}

/// Those in the config, so that what has been removed from it goes. If it has none, all that Kafka knows.
fn shown<'a>(
    configured: impl ExactSizeIterator<Item = &'a String>,
    known: impl Iterator<Item = &'a String>,
) -> BTreeSet<&'a String> {
    if configured.len() > 0 { configured.collect() } else { known.collect() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use skidway_core::control::{Applied, Control, Report, TopicReport};
    use skidway_core::{DAY, Spending, Usage};

    use super::*;
    use crate::fixtures::{append, config, ledger_with};

    fn spent(bytes_billed: u64, at: Millis) -> Spending {
        let mut spending = Spending::default();
        spending.add(Usage { statements: 1, bytes_billed, ..Usage::default() }, at);
        spending
    }

    fn report(topics: &[(&str, Spending)], source_time: Millis) -> Control {
        let topic = |(name, spending): &(&str, Spending)| {
            let mut report = TopicReport { note: Some("slowed".into()), ..TopicReport::default() };
            report.account.spending = *spending;
            (format!("p.d.{name}"), report)
        };
        Control::Report(Report {
            destination: "cloud".into(),
            share: Some(topics[0].0.to_owned()),
            sources: [("main".into(), Applied { offset: 100, source_time })].into(),
            topics: topics.iter().map(topic).collect(),
            bookkeeping: spent(1, DAY),
            ..Report::default()
        })
    }

    #[test]
    fn a_topic_that_changed_sinks_is_counted_once_as_its_new_sink_reports_it() {
        let mut ledger = ledger_with(&[("a", State::Live), ("b", State::Live)]);
        append(&mut ledger, &report(&[("a", spent(100, 0)), ("b", spent(20, DAY))], DAY - 9000));
        append(&mut ledger, &report(&[("b", spent(30, DAY))], DAY - 1000));
        let config =
            config("destinations: { cloud: { bigquery: { project: x, daily_budget: 1GB } } }");
        let summary = json!(summarize(&config, &ledger, DAY));
        for (pointer, expected) in [
            ("/tables/0/destinations/0/freshness_seconds", json!(9.0)),
            ("/tables/0/destinations/0/usage/today/bytes_billed", json!(0)),
            ("/tables/1/destinations/0/freshness_seconds", json!(1.0)),
            ("/tables/1/destinations/0/reason", json!("slowed")),
            ("/tables/1/destinations/0/usage/today/bytes_billed", json!(30)),
            ("/destinations/0/bookkeeping/today/bytes_billed", json!(2)),
            ("/destinations/0/usage/today/bytes_billed", json!(32)),
            ("/destinations/0/usage/total/bytes_billed", json!(132)),
            ("/destinations/0/daily_budget_bytes", json!(1_000_000_000)),
        ] {
            assert_eq!(summary.pointer(pointer), Some(&expected), "{pointer} in {summary}");
        }
    }
}
