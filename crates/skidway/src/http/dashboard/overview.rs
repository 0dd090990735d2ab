//! The pipeline at a glance. Its size does not grow with the tables. Pure.

use std::collections::BTreeMap;

use serde::Serialize;
use skidway_config::{Config, Store};
use skidway_core::control::State;
use skidway_core::{Ledger, Millis};

use crate::status::{Bill, SourceSummary, Spent, Summary};

const TOPICS_SHOWN: usize = 4;
const COSTS_SHOWN: usize = 6;

#[derive(Serialize)]
pub struct Overview {
    pipeline: String,
    time: Millis,
    has_token: bool,
    sources: Vec<Source>,
    topic_count: usize,
    /// With their records a second.
    busiest_topics: Vec<(String, f64)>,
    destinations: Vec<Destination>,
}

#[derive(Serialize)]
struct Source {
    #[serde(flatten)]
    summary: SourceSummary,
    tables: usize,
}

#[derive(Serialize)]
struct Destination {
    #[serde(flatten)]
    bill: Bill,
    /// None if this service's config lacks it.
    warehouse: Option<&'static str>,
    report_age_seconds: Option<f64>,
    /// Of its stalest table that has ever been complete.
    freshness_seconds: Option<f64>,
    /// The targets that have cost most today.
    costliest: Vec<(String, Spent)>,
}

impl Overview {
    pub fn new(
        config: &Config,
        ledger: &Ledger,
        summary: &Summary,
        topics: Vec<(&str, f64)>,
        now: Millis,
    ) -> Self {
        let is_replicated = |state| !matches!(state, State::Dropped | State::Excluded);
        let replicated = || summary.tables.iter().filter(|table| is_replicated(table.state));
        let source = |source: &SourceSummary| Source {
            summary: source.clone(),
            tables: replicated().filter(|table| table.source == source.name).count(),
        };
        let destination = |(index, bill): (usize, &Bill)| {
            let costs = summary.tables.iter().filter_map(|table| {
                Some((table.target.as_ref()?, &table.destinations[index].usage))
            });
            let mut costs = Vec::from_iter(BTreeMap::from_iter(costs));
            costs.sort_by(|(_, Spent { today: a, .. }), (_, Spent { today: b, .. })| {
                let by_bytes = b.bytes_billed.cmp(&a.bytes_billed);
                by_bytes.then(b.warehouse_seconds.total_cmp(&a.warehouse_seconds))
            });
            costs.truncate(COSTS_SHOWN);
            let reported = ledger.report_on(&bill.name, None).map(|report| report.time);
            let ages = replicated().filter_map(|table| table.destinations[index].freshness_seconds);
            Destination {
                bill: bill.clone(),
                warehouse: config.destinations.get(&bill.name).map(|it| match it.store() {
                    Store::Duckdb(_) => "DuckDB",
                    Store::Bigquery(_) => "BigQuery",
                    Store::Snowflake(_) => "Snowflake",
                    Store::Databricks(_) => "Databricks",
                    Store::Files(_) => "Files",
                }),
                report_age_seconds: reported.map(|time| now.saturating_sub(time) as f64 / 1e3),
                freshness_seconds: ages.reduce(f64::max),
                costliest: costs
                    .into_iter()
                    .map(|(it, spent)| (it.clone(), spent.clone()))
                    .collect(),
            }
        };
        let busiest = topics.iter().take(TOPICS_SHOWN);
        Self {
            pipeline: config.name.clone(),
            time: now,
            has_token: config.http.token.is_some(),
            sources: summary.sources.iter().map(source).collect(),
            topic_count: topics.len(),
            busiest_topics: busiest.map(|&(name, rate)| (name.to_owned(), rate)).collect(),
            destinations: summary.destinations.iter().enumerate().map(destination).collect(),
        }
    }
}
