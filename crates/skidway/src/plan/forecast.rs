//! What a pipeline would make of the captured tables, in an empty Kafka and empty warehouses.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use skidway_config::{Config, Writing};
use skidway_core::{Address, Fault, Mode, Origin, Partitioning, Topics};
use skidway_extractor::CapturedTable;

use super::feed::{Conflicts, Feed};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Forecast {
    pub tables: Vec<TablePlan>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TablePlan {
    pub source: String,
    pub database: String,
    pub table: String,
    /// As `schema.table`.
    pub target: String,
    /// Whether other source tables may share that. Only the first of them is given columns and SQL.
    pub fan_in: bool,
    /// As `topic#tag` if targets share it.
    pub topic: Option<String>,
    pub partition: u32,
    /// The numbers of the rules that match it, from 1.
    pub rules: Vec<usize>,
    /// What they do to its columns and rows.
    pub shaping: Vec<String>,
    /// Whether it has been published under other rules.
    pub copied_again: bool,
    /// Why it would reach no destination.
    pub paused: Option<String>,
    pub destinations: Vec<DestinationPlan>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct DestinationPlan {
    pub name: String,
    pub schema: String,
    pub table: String,
    /// For files: where they go. `schema` is then empty, and `table` is the folder's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    pub mode: Mode,
    pub flush_every_seconds: f64,
    /// These two are for `append` alone.
    pub merge_every_seconds: Option<f64>,
    pub keep_changes_seconds: Option<f64>,
    /// None also where the destination ignores it.
    pub partition_by: Option<Partitioning>,
    /// Why it would not be loaded here. It then has no columns and no SQL.
    pub paused: Option<String>,
    pub columns: Vec<ColumnPlan>,
    pub sql: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ColumnPlan {
    /// None for Skidway's own columns.
    pub mysql_name: Option<String>,
    pub mysql_type: Option<String>,
    pub name: String,
    pub r#type: String,
    pub key: bool,
    /// What the layout's type cannot keep of MySQL's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<&'static str>,
}

/// One destination.
pub trait Planner {
    /// Ask once for each target, in order.
    fn plan(&mut self, feed: &Feed<'_>, topic: &str) -> (DestinationPlan, Conflicts);
}

impl Forecast {
    pub fn new(
        config: &Config,
        tables: &[CapturedTable],
        planners: &mut [Box<dyn Planner + '_>],
        is_shown: impl Fn(&CapturedTable) -> bool,
        warnings: Vec<String>,
    ) -> Self {
        let mut plans = HashMap::<_, _>::from_iter(
            tables
                .iter()
                .filter(|it| is_shown(it))
                .map(|it| (&it.origin, TablePlan::new(config, it))),
        );
        let (topics, mut taken_topics) = (Topics::new(&config.name), HashMap::new());
        for feed in Feed::all(tables) {
            let topic =
                first_free_topic(topics.data(&feed.owner().route.placement(0)), &mut taken_topics);
            let mut targets =
                Vec::from_iter(planners.iter_mut().map(|planner| planner.plan(&feed, &topic)));
            for table in &feed.outsiders {
                plans
                    .entry(&table.origin)
                    .and_modify(|plan| plan.paused = Some(feed.taken(table).to_string()));
            }
            for table in &feed.members {
                let Some(plan) = plans.get_mut(&table.origin) else { continue };
                plan.topic = Some(topic.clone());
                plan.destinations.extend(
                    targets
                        .iter_mut()
                        .map(|(target, conflicts)| target.hand_to(conflicts.of(table))),
                );
            }
        }
        Self { tables: tables.iter().filter_map(|it| plans.remove(&it.origin)).collect(), warnings }
    }
}

impl TablePlan {
    fn new(config: &Config, table: &CapturedTable) -> Self {
        let CapturedTable { origin: Origin { source, name }, route, .. } = table;
        let rules = Vec::from_iter(config.rules_for(source, name));
        let mut shaping = table.shaper.as_ref().map(|it| it.describe()).unwrap_or_default();
        shaping.extend(
            rules
                .iter()
                .rev()
                .find_map(|(_, rule)| rule.filter.as_ref())
                .map(|it| format!("only rows where {}", it.text)),
        );
        Self {
            source: source.clone(),
            database: name.database.clone(),
            table: name.table.clone(),
            target: route.target.to_string(),
            fan_in: route.fan_in,
            topic: None,
            partition: route.partition_of(name),
            rules: rules.iter().map(|(index, _)| index + 1).collect(),
            shaping,
            copied_again: table.has_new_rules,
            paused: table.layout.as_ref().err().map(Fault::to_string),
            destinations: Vec::new(),
        }
    }
}

impl DestinationPlan {
    /// With no columns yet.
    pub fn new(name: &str, schema: String, table: String, writing: &Writing) -> Self {
        let for_log = |time: Option<Duration>| {
            time.filter(|_| writing.mode == Mode::Append).map(|time| time.as_secs_f64())
        };
        Self {
            name: name.to_owned(),
            schema,
            table,
            folder: None,
            mode: writing.mode,
            flush_every_seconds: writing.flush_every.as_secs_f64(),
            merge_every_seconds: for_log(writing.merge_every),
            keep_changes_seconds: for_log(writing.keep_changes),
            partition_by: None,
            paused: None,
            columns: Vec::new(),
            sql: Vec::new(),
        }
    }

    /// The first table that fits takes the columns and the SQL.
    fn hand_to(&mut self, conflict: Option<Fault>) -> Self {
        let rest = Self { columns: Vec::new(), sql: Vec::new(), ..self.clone() };
        match conflict {
            Some(fault) => Self { paused: Some(fault.to_string()), ..rest },
            None => std::mem::replace(self, rest),
        }
    }
}

/// Kafka takes `.` and `_` for the same character.
fn first_free_topic(mut candidates: Vec<String>, taken: &mut HashMap<String, String>) -> String {
    let free = candidates.iter().map(|it| Address::parse(it).topic).position(|topic| {
        taken.entry(topic.replace('.', "_")).or_insert_with(|| topic.to_owned()) == topic
    });
    candidates.swap_remove(free.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use skidway_core::{Route, TableName};

    use super::*;
    use crate::fixtures::{INT, config, layout};
    use crate::plan::Outlet;
    use crate::warehouses;

    fn forecast(tables: &[[&str; 3]]) -> Vec<TablePlan> {
        let config = config("destinations: { local: { duckdb: { path: never.duckdb } } }");
        let captured = |&[source, database, table]: &[&str; 3]| {
            let origin = Origin { source: source.into(), name: TableName::new(database, table) };
            CapturedTable {
                route: Route::direct(&origin.name),
                origin,
                layout: Ok(layout(INT)),
                shaper: None,
                has_new_rules: false,
            }
        };
        let outlet = Outlet::new(&config, "local", &*warehouses::open(&config, "local").unwrap());
        let tables: Vec<_> = tables.iter().map(captured).collect();
        Forecast::new(&config, &tables, &mut [Box::new(outlet)], |_| true, Vec::new()).tables
    }

    #[test]
    fn a_second_source_for_one_target_is_paused() {
        let tables = forecast(&[["east", "d", "t"], ["west", "d", "t"]]);
        assert_eq!((&tables[0].paused, tables[0].destinations.len()), (&None, 1));
        assert!(
            tables[1]
                .paused
                .as_ref()
                .unwrap()
                .starts_with("d.t on west and d.t on east both go to d.t")
        );
        assert!(tables[1].destinations.is_empty());
    }

    #[test]
    fn topics_that_kafka_cannot_tell_apart_get_a_replacement() {
        let tables = forecast(&[["main", "a", "b_c"], ["main", "a_b", "c"]]);
        assert_eq!(tables[0].topic.as_deref(), Some("p.a.b_c"));
        assert!(tables[1].topic.as_ref().unwrap().starts_with("p.a_b.c."));
    }
}
