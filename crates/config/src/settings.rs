//! The file's top level, and its sources. In this whole crate, the doc comments of keys become the
//! descriptions in the JSON Schema.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use skidway_core::{Pattern, Route, TableName};

use crate::scalars::{self, mebibytes};
use crate::{
    Databases, Destination, Http, Kafka, Mysql, Rule, SchemaRegistry, Secret, Verify, Webhook,
    routing,
};

/// A Skidway pipeline: MySQL sources, a Kafka cluster, and the destinations that it feeds.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The prefix of the pipeline's topics and consumer groups.
    pub name: String,
    pub kafka: Kafka,
    pub schema_registry: Option<SchemaRegistry>,
    /// The MySQL servers, by a name of your choice. Each has one extractor.
    #[serde(default)]
    pub sources: BTreeMap<String, Source>,
    /// Settings for some tables. A later rule overrides an earlier one.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// The secret of the `hash` mask. Another gives other hashes, and so costs a copy.
    pub mask_key: Option<Secret>,
    /// The warehouses and buckets, by a name of your choice.
    #[serde(default)]
    pub destinations: BTreeMap<String, Destination>,
    #[serde(default)]
    pub http: Http,
    pub webhook: Option<Webhook>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub mysql: Mysql,
    /// The tables to replicate: `database.table` with `*` in either part, or `/regex/`.
    #[serde(default, deserialize_with = "scalars::patterns")]
    #[schemars(with = "Option<scalars::OneOrMore>")]
    pub tables: Vec<Pattern>,
    /// Keeps to the databases that a query lists. `tables` is then `*.*`, unless it is set.
    pub databases: Option<Databases>,
    /// Tables to leave out, though `tables` matches them.
    #[serde(default, deserialize_with = "scalars::patterns")]
    #[schemars(with = "Option<scalars::OneOrMore>")]
    pub exclude: Vec<Pattern>,
    #[serde(default)]
    pub backfill: Backfill,
    pub verify: Option<Verify>,
    /// The most that the extractor holds of rows on their way to Kafka.
    #[serde(default = "mebibytes::<64>", deserialize_with = "scalars::size")]
    #[schemars(with = "String", extend("default" = "64MiB"))]
    pub memory: usize,
    /// What to do when the binlog cannot be followed from where the extractor stood.
    #[serde(default, deserialize_with = "on_gap")]
    #[schemars(with = "Option<String>", extend("enum" = ON_GAP))]
    pub on_gap: OnGap,
}

const ON_GAP: [&str; 2] = ["copy", "stop"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnGap {
    #[default]
    Copy,
    Stop,
}

fn on_gap<'de, D: Deserializer<'de>>(input: D) -> Result<OnGap, D::Error> {
    scalars::named(input, "value of on_gap", &ON_GAP)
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
    /// A copy that nobody asked for waits for `skidway approve` if its table has more rows.
    #[serde(deserialize_with = "scalars::some_count::<_, _, 1_000_000_000_000>")]
    pub approve_above_rows: Option<u64>,
    /// Over all of the source's copies.
    #[serde(deserialize_with = "scalars::some_count::<_, _, 1_000_000_000>")]
    pub max_rows_per_second: Option<u64>,
    /// No chunk is read while the source is a replica that is further behind than this.
    #[serde(deserialize_with = "scalars::some_duration")]
    #[schemars(with = "Option<String>")]
    pub max_replica_lag: Option<Duration>,
    /// On average, over all the copies that follow foreign keys, and tables without a key.
    #[serde(deserialize_with = "scalars::count::<_, _, 1_000_000_000>")]
    pub repair_rows_per_second: u64,
}

impl Default for Backfill {
    fn default() -> Self {
        Self {
            chunk_rows: 10_000,
            parallel: 4,
            approve_above_rows: None,
            max_rows_per_second: None,
            max_replica_lag: None,
            repair_rows_per_second: 1000,
        }
    }
}

/// What the rules come to for one source table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSettings {
    pub route: Route,
    pub backfill: bool,
    pub trusts_cut_overs: bool,
    pub repairs_cascades: bool,
    pub repairs_keyless: bool,
    /// The columns that identify a row, should the table have no key.
    pub key: Vec<String>,
    /// The indexes of the rules that shape it, in order.
    pub shaping: Vec<usize>,
}

impl Source {
    fn captures(&self, name: &TableName) -> bool {
        let is_spelled = |it: &Pattern| !name.is_working_table() || it.literals()[1].is_some();
        self.tables.iter().any(|it| is_spelled(it) && it.matches(name))
            && !self.exclude.iter().any(|it| it.matches(name))
    }

    pub(crate) fn problems(&self, config: &Config) -> Vec<String> {
        let mut problems = self.mysql.problems();
        if self.tables.is_empty() {
            problems.push("the key `tables` is missing: add it".into());
        }
        for (key, name) in [
            ("databases", self.databases.as_ref().and_then(|it| it.destination.as_ref())),
            ("verify", self.verify.as_ref().and_then(|it| it.destination.as_ref())),
        ] {
            let Some(name) = name else { continue };
            let flaw = match config.destinations.get(name) {
                None => "is not under `destinations`",
                Some(found) if !found.is_warehouse() => {
                    "has files, and runs no SQL: name a warehouse"
                }
                Some(_) => continue,
            };
            problems.push(format!("`{key}` names `{name}`, which {flaw}"));
        }
        if self.verify.is_some() && !config.destinations.values().any(Destination::is_warehouse) {
            problems.push("`verify` needs a warehouse: add one under `destinations`".into());
        }
        problems
    }
}

impl Config {
    /// None if the source's patterns leave the table out.
    pub fn table_settings(&self, source: &str, name: &TableName) -> Option<TableSettings> {
        self.sources.get(source).filter(|source| source.captures(name))?;
        let matching = Vec::from_iter(self.rules_for(source, name));
        let latest = Vec::from_iter(matching.iter().rev().map(|(_, rule)| *rule));
        Some(TableSettings {
            route: routing::route(&latest, source, name),
            backfill: latest.iter().find_map(|rule| rule.backfill).unwrap_or(true),
            trusts_cut_overs: latest.iter().find_map(|rule| rule.trust_cut_overs) == Some(true),
            repairs_cascades: latest.iter().find_map(|rule| rule.repair_cascades).unwrap_or(true),
            repairs_keyless: latest.iter().find_map(|rule| rule.repair_keyless).unwrap_or(true),
            key: latest
                .iter()
                .map(|it| &it.key)
                .find(|it| !it.is_empty())
                .cloned()
                .unwrap_or_default(),
            shaping: matching.iter().filter(|(_, rule)| rule.shapes()).map(|(it, _)| *it).collect(),
        })
    }

    /// In order, each with its index.
    pub fn rules_for(
        &self,
        source: &str,
        name: &TableName,
    ) -> impl Iterator<Item = (usize, &Rule)> {
        self.rules.iter().enumerate().filter(move |(_, rule)| rule.matches(source, name))
    }

    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}
