//! Every key of the file. The doc comments become the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::{Pattern, Route, TableName};

use crate::{Secret, scalars};

/// A Skidway pipeline: MySQL sources, a Kafka cluster, and the destinations that it feeds.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The prefix of the pipeline's topics and consumer groups.
    pub name: String,
    pub kafka: Kafka,
    /// The MySQL servers, by a name of your choice. Each has one extractor.
    #[serde(default)]
    pub sources: BTreeMap<String, Source>,
    /// Settings for some tables. A later rule overrides an earlier one.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// The warehouses, by a name of your choice. Each has one sink.
    #[serde(default)]
    pub destinations: BTreeMap<String, Destination>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    /// `host:port` of one or more brokers, with commas between them or as a list.
    #[serde(deserialize_with = "scalars::brokers")]
    #[schemars(with = "scalars::OneOrMore")]
    pub brokers: String,
    /// For the topics that Skidway creates. Without it, the broker's default applies.
    #[serde(default, deserialize_with = "scalars::some_count::<_, _, 100>")]
    pub replication_factor: Option<u16>,
    /// How long a new data topic keeps every change, before only each row's last is kept.
    #[serde(default = "a_week", deserialize_with = "scalars::duration")]
    #[schemars(with = "String", extend("default" = "7d"))]
    pub compact_after: Duration,
    /// Gives new data topics plain retention of this length, in place of compaction.
    #[serde(default, deserialize_with = "scalars::some_duration")]
    #[schemars(with = "Option<String>")]
    pub retention: Option<Duration>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub mysql: Mysql,
    /// The tables to replicate, as `database.table`. `*` works in both parts.
    #[serde(deserialize_with = "scalars::patterns")]
    #[schemars(with = "scalars::OneOrMore")]
    pub tables: Vec<Pattern>,
    /// Tables to leave out, though `tables` matches them.
    #[serde(default, deserialize_with = "scalars::patterns")]
    #[schemars(with = "Option<scalars::OneOrMore>")]
    pub exclude: Vec<Pattern>,
    #[serde(default)]
    pub backfill: Backfill,
    /// The most that the extractor holds of rows on their way to Kafka.
    #[serde(default = "mebibytes::<64>", deserialize_with = "scalars::size")]
    #[schemars(with = "String", extend("default" = "64MiB"))]
    pub memory: usize,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mysql {
    #[serde(deserialize_with = "scalars::expanded")]
    pub host: String,
    #[serde(default = "mysql_port", deserialize_with = "scalars::count::<_, _, 65535>")]
    #[schemars(extend("type" = ["integer", "string"]))]
    pub port: u16,
    /// Needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT.
    #[serde(deserialize_with = "scalars::expanded")]
    pub user: String,
    #[serde(default)]
    pub password: Secret,
    /// The replica id that the extractor gives. Without it, each connection takes a random one.
    #[serde(default, deserialize_with = "scalars::some_count::<_, _, 4294967295>")]
    pub server_id: Option<u32>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Backfill {
    /// The most rows that one SELECT reads.
    #[serde(deserialize_with = "scalars::count::<_, _, 10_000_000>")]
    pub chunk_rows: u64,
    /// How many SELECTs run at once.
    #[serde(deserialize_with = "scalars::count::<_, _, 64>")]
    pub parallel: usize,
}

impl Default for Backfill {
    fn default() -> Self {
        Self { chunk_rows: 10_000, parallel: 4 }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The tables that the rule is for, as `database.table`. `*` works in both parts.
    #[serde(rename = "match", deserialize_with = "scalars::patterns")]
    #[schemars(with = "scalars::OneOrMore")]
    pub patterns: Vec<Pattern>,
    /// False leaves out the rows that the table has when it is first captured.
    pub backfill: Option<bool>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub duckdb: Duckdb,
    /// The time between loads.
    #[serde(default, deserialize_with = "scalars::some_duration")]
    #[schemars(with = "Option<String>", extend("default" = "5s"))]
    pub flush_every: Option<Duration>,
    /// The most that the sink holds of rows waiting for a load. The rest spills to disk.
    #[serde(default = "mebibytes::<64>", deserialize_with = "scalars::size")]
    #[schemars(with = "String", extend("default" = "64MiB"))]
    pub memory: usize,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Duckdb {
    /// The database file, relative to the config file. It is created if it is missing.
    #[serde(deserialize_with = "scalars::expanded")]
    pub path: PathBuf,
    /// DuckDB's own memory limit during a load.
    #[serde(default = "mebibytes::<512>", deserialize_with = "scalars::size")]
    #[schemars(with = "String", extend("default" = "512MiB"))]
    pub memory: usize,
}

/// What the rules come to for one source table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSettings {
    pub route: Route,
    pub backfill: bool,
}

impl Source {
    /// None if the source does not capture the table.
    pub fn table_settings(&self, rules: &[Rule], name: &TableName) -> Option<TableSettings> {
        let any_matches =
            |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        (any_matches(&self.tables) && !any_matches(&self.exclude)).then(|| {
            let rules = rules.iter().filter(|rule| any_matches(&rule.patterns));
            let backfill = rules.filter_map(|rule| rule.backfill).next_back().unwrap_or(true);
            TableSettings { route: Route::direct(name), backfill }
        })
    }
}

impl Destination {
    pub fn tick(&self) -> Duration {
        self.flush_every.unwrap_or(Duration::from_secs(5))
    }
}

impl Config {
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}

fn a_week() -> Duration {
    Duration::from_hours(7 * 24)
}

fn mysql_port() -> u16 {
    3306
}

fn mebibytes<const COUNT: usize>() -> usize {
    COUNT << 20
}
