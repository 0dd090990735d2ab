//! A destination's keys, and what they and the rules come to for one table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::{Mode, Origin, Partitioning, Style};

use crate::scalars::{self, MODES, mebibytes};
use crate::{Bigquery, Databricks, Files, OnDrop, OnSchemaChange, Rule, Snowflake};

/// One kind of warehouse, or `files`, and how its tables are written.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub duckdb: Option<Duckdb>,
    pub bigquery: Option<Bigquery>,
    pub snowflake: Option<Snowflake>,
    pub databricks: Option<Databricks>,
    pub files: Option<Files>,
    /// What becomes of deleted rows, and whether changes are merged or logged.
    #[serde(default, deserialize_with = "scalars::some_mode")]
    #[schemars(with = "Option<String>", extend("enum" = MODES, "default" = "merge"))]
    pub mode: Option<Mode>,
    /// The time between loads: 5s for DuckDB, 1m for files, and 10m for the others, unless it is set.
    #[serde(default, deserialize_with = "scalars::some_duration")]
    #[schemars(with = "Option<String>")]
    pub flush_every: Option<Duration>,
    /// For `append`: the time between merges of the log. Without it, the log is never merged.
    #[serde(default, deserialize_with = "scalars::some_duration")]
    #[schemars(with = "Option<String>")]
    pub merge_every: Option<Duration>,
    /// For `append`: how long merged changes stay in the log. Without it, they stay for good.
    #[serde(default, deserialize_with = "scalars::some_duration")]
    #[schemars(with = "Option<String>")]
    pub keep_changes: Option<Duration>,
    /// How many tables load at once: 1 for DuckDB, 4 for files, and 8 for the others, unless it is set.
    #[serde(default, deserialize_with = "scalars::some_count::<_, _, 64>")]
    pub parallel: Option<usize>,
    /// The most that the sink holds of rows waiting for a load. The rest spills to disk.
    #[serde(default = "mebibytes::<64>", deserialize_with = "scalars::size")]
    #[schemars(with = "String", extend("default" = "64MiB"))]
    pub memory: usize,
    /// Except for DuckDB: a table's backlog is uploaded at this size, before its load.
    #[serde(default = "mebibytes::<2048>", deserialize_with = "scalars::size")]
    #[schemars(with = "String", extend("default" = "2GiB"))]
    pub upload_at: usize,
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

/// The one kind of warehouse that a destination has.
#[derive(Debug, Clone, Copy)]
pub enum Store<'a> {
    Duckdb(&'a Duckdb),
    Bigquery(&'a Bigquery),
    Snowflake(&'a Snowflake),
    Databricks(&'a Databricks),
    Files(&'a Files),
}

/// How a destination writes one table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Writing {
    pub mode: Mode,
    pub flush_every: Duration,
    pub merge_every: Option<Duration>,
    pub keep_changes: Option<Duration>,
    pub partition_by: Option<Partitioning>,
    pub on_schema_change: OnSchemaChange,
    pub on_drop: OnDrop,
}

impl Writing {
    /// The age at which a table is overdue, as the chart's alert has it.
    pub fn stale_after(&self) -> Duration {
        2 * self.flush_every + Duration::from_mins(10)
    }
}

impl Destination {
    pub fn store(&self) -> Store<'_> {
        self.stores().next().expect("a config loads only if each destination has a warehouse")
    }

    pub fn tick(&self) -> Duration {
        let usual = match self.store() {
            Store::Duckdb(_) => 5,
            Store::Files(_) => 60,
            _ => 600,
        };
        self.flush_every.unwrap_or(Duration::from_secs(usual))
    }

    pub fn parallel(&self) -> usize {
        self.parallel.unwrap_or(match self.store() {
            // It uses every core for one statement, and its loads share one memory limit.
            Store::Duckdb(_) => 1,
            // Each load holds a file in memory.
            Store::Files(_) => 4,
            _ => 8,
        })
    }

    /// Whether it has tables, and runs SQL.
    pub fn is_warehouse(&self) -> bool {
        self.files.is_none()
    }

    pub fn writing(&self, rules: &[Rule], origin: &Origin) -> Writing {
        let latest =
            || rules.iter().rev().filter(|rule| rule.matches(&origin.source, &origin.name));
        let writing = Writing {
            mode: latest().find_map(|rule| rule.mode).or(self.mode).unwrap_or_default(),
            flush_every: latest().find_map(|rule| rule.flush_every).unwrap_or(self.tick()),
            merge_every: latest().find_map(|rule| rule.merge_every).or(self.merge_every),
            keep_changes: latest().find_map(|rule| rule.keep_changes).or(self.keep_changes),
            partition_by: latest().find_map(|rule| rule.partition_by.clone()),
            on_schema_change: latest().find_map(|rule| rule.on_schema_change).unwrap_or_default(),
            on_drop: latest().find_map(|rule| rule.on_drop).unwrap_or_default(),
        };
        if self.is_warehouse() {
            return writing;
        }
        // Files are a log that is never merged, whatever a rule says for the other destinations.
        let (merge_every, keep_changes, partition_by) = (None, None, None);
        Writing { mode: Mode::Append, merge_every, keep_changes, partition_by, ..writing }
    }

    fn stores(&self) -> impl Iterator<Item = Store<'_>> {
        let duckdb = self.duckdb.iter().map(Store::Duckdb);
        let bigquery = self.bigquery.iter().map(Store::Bigquery);
        let snowflake = self.snowflake.iter().map(Store::Snowflake);
        let databricks = self.databricks.iter().map(Store::Databricks);
        let files = self.files.iter().map(Store::Files);
        duckdb.chain(bigquery).chain(snowflake).chain(databricks).chain(files)
    }

    /// Completes paths and secrets from the config file's text and folder.
    pub(crate) fn anchor(&mut self, config: &str, folder: &Path) {
        self.duckdb.iter_mut().for_each(|duckdb| duckdb.path = folder.join(&duckdb.path));
        self.bigquery.iter_mut().for_each(|bigquery| bigquery.anchor(config, folder));
        self.snowflake.iter_mut().for_each(|snowflake| snowflake.anchor(config, folder));
        self.databricks.iter_mut().for_each(|databricks| databricks.anchor(config, folder));
        self.files.iter_mut().for_each(|files| files.anchor(config, folder));
    }

    pub(crate) fn problems(&self, rules: &[Rule]) -> Vec<String> {
        let mut problems = Vec::new();
        if self.stores().count() != 1 {
            problems.push(
                "write exactly one of `duckdb`, `bigquery`, `snowflake`, `databricks` and `files`"
                    .to_owned(),
            );
        }
        problems.extend(self.bigquery.iter().flat_map(Bigquery::problems));
        problems.extend(self.snowflake.iter().flat_map(Snowflake::problems));
        problems.extend(self.databricks.iter().flat_map(Databricks::problems));
        if let Some(files) = &self.files {
            let is_merged = self.mode.is_some_and(|mode| mode != Mode::Append);
            if is_merged || self.merge_every.or(self.keep_changes).is_some() {
                problems.push(
                    "`files` are a log that is never merged: remove `mode`, `merge_every` and `keep_changes`".into(),
                );
            }
            return [problems, files.problems()].concat();
        }

        let mut modes = rules.iter().map(|rule| rule.mode).chain([self.mode]);
        let is_dataflow = self.bigquery.as_ref().is_some_and(|it| it.layout == Style::Dataflow);
        if is_dataflow && modes.clone().any(|mode| mode == Some(Mode::SoftDelete)) {
            problems.push(
                "in `layout: dataflow`, `_metadata_deleted` would not show a soft delete: use `mode: merge` or `append`".into(),
            );
        }
        if self.merge_every.or(self.keep_changes).is_some()
            && !modes.any(|mode| mode == Some(Mode::Append))
        {
            problems.push(
                "`merge_every` and `keep_changes` are for a change log: add `mode: append`".into(),
            );
        }
        let is_set = |own: Option<Duration>, of: fn(&Rule) -> Option<Duration>| {
            own.or(rules.iter().find_map(of)).is_some()
        };
        if is_set(self.keep_changes, |rule| rule.keep_changes)
            && !is_set(self.merge_every, |rule| rule.merge_every)
        {
            problems.push("`keep_changes` trims only merged changes: add `merge_every`".into());
        }
        problems
    }
}
