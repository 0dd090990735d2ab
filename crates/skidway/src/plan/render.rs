use std::collections::BTreeMap;
use std::time::Duration;

use skidway_core::{Mode, Partitioning, Period};

use super::forecast::{ColumnPlan, DestinationPlan, Forecast, TablePlan};
use crate::output::{grouped, printable, table};

/// Of the tables that share a target.
const PAUSES_SHOWN: usize = 10;

/// With `by_target`, the tables of a fan-in target are shown together.
pub fn render(Forecast { tables, warnings }: &Forecast, by_target: bool) -> String {
    if tables.is_empty() {
        return "The config matches no table: see `skidway check`.".into();
    }
    let paused = tables.iter().filter(|table| pauses(table).next().is_some()).count();
    let mut total = format!("Tables: {}, of which {paused} would be paused", tables.len());
    total += &match tables.iter().filter(|table| table.copied_again).count() {
        0 => ".".to_owned(),
        count => format!(", and {count} copied again as their rules have changed."),
    };
    let groups =
        grouped(tables, |table| Some(table.target.as_str()).filter(|_| by_target && table.fan_in));
    let warnings = warnings.iter().map(|it| format!("warning: {}", printable(it)));
    Vec::from_iter(groups.iter().map(|group| source_tables(group)).chain(warnings).chain([total]))
        .join("\n\n")
}

fn pauses(table: &TablePlan) -> impl Iterator<Item = &String> {
    table.paused.iter().chain(table.destinations.iter().flat_map(|it| &it.paused))
}

fn source_tables(group: &[&TablePlan]) -> String {
    let plan = group.iter().find(|it| pauses(it).next().is_none()).unwrap_or(&group[0]);
    let mut lines = vec![format!("{}.{} on {}", plan.database, plan.table, plan.source)];
    if group.len() > 1 {
        lines[0] += &format!(", and {} more into {}", group.len() - 1, plan.target);
    }
    // Each with how many of the tables it is true of, unless it is of all.
    let mut facts = BTreeMap::<_, usize>::new();
    for table in group {
        let numbers = Vec::from_iter(table.rules.iter().map(usize::to_string)).join(", ");
        let rules = (!numbers.is_empty()).then(|| (0, format!("rules {numbers}")));
        let copy = table
            .copied_again
            .then(|| (2, "would be copied again, as its rules have changed".to_owned()));
        let shaping = table.shaping.iter().map(|it| (1, it.clone()));
        rules
            .into_iter()
            .chain(shaping)
            .chain(copy)
            .for_each(|fact| *facts.entry(fact).or_default() += 1);
    }
    lines.extend(facts.iter().map(|((_, fact), &count)| {
        if count == group.len() {
            format!("  {fact}")
        } else {
            format!("  {fact} ({count} of them)")
        }
    }));
    lines.extend(plan.topic.iter().map(|topic| format!("  topic {topic}")));
    lines.extend(plan.paused.iter().map(|reason| format!("  paused: {reason}")));
    let others = group.iter().filter(|it| !std::ptr::eq(**it, *plan)).flat_map(|it| pauses(it));
    lines.extend(others.take(PAUSES_SHOWN).map(|reason| format!("  paused: {reason}")));
    for destination in &plan.destinations {
        lines.push(format!("  in {}: {}", destination.name, writing(destination)));
        lines.extend(details(destination).lines().map(|line| format!("    {line}")));
    }
    lines.iter().map(|line| printable(line.trim_end())).collect::<Vec<_>>().join("\n")
}

fn writing(plan: &DestinationPlan) -> String {
    let time = |seconds: f64| {
        humantime::format_duration(Duration::from_millis((seconds * 1000.0).round() as u64))
    };
    if let Some(folder) = &plan.folder {
        return format!("{folder}, Avro files written every {}", time(plan.flush_every_seconds));
    }
    let mut parts = vec![
        format!("{}.{}", plan.schema, plan.table),
        format!("mode {}", plan.mode),
        format!("loaded every {}", time(plan.flush_every_seconds)),
    ];
    parts.extend(plan.merge_every_seconds.map(|it| format!("merged every {}", time(it))));
    parts.extend(plan.keep_changes_seconds.map(|it| format!("changes kept for {}", time(it))));
    parts.extend(plan.partition_by.as_ref().map(|Partitioning { period, column }| {
        let period = match period {
            Period::Day => "day",
            Period::Month => "month",
            Period::Year => "year",
        };
        format!("partitioned by the {period} of {column}")
    }));
    parts.join(", ")
}

fn details(plan: &DestinationPlan) -> String {
    if let Some(reason) = &plan.paused {
        return format!("paused: {}", printable(reason));
    }
    if plan.columns.is_empty() {
        return "Its columns are shown above.".into();
    }
    let row = |column: &ColumnPlan| {
        vec![
            column.mysql_name.clone().unwrap_or_default(),
            column.mysql_type.clone().unwrap_or_default(),
            "->".to_owned(),
            column.name.clone(),
            column.r#type.clone(),
            if column.key { "key" } else { "" }.to_owned(),
        ]
    };
    let losses = plan.columns.iter().filter_map(|column| {
        Some(format!("\nwarning: column {}: {}", printable(&column.name), column.loss?))
    });
    let columns =
        table(&plan.columns.iter().map(row).collect::<Vec<_>>()) + &String::from_iter(losses);
    let sql = plan.sql.iter().map(|statement| format!("{statement};"));
    let note = (plan.mode == Mode::Append && plan.folder.is_none()).then(|| {
        let merge = if plan.merge_every_seconds.is_some() {
            ""
        } else {
            " Without merge_every, the MERGE never runs."
        };
        format!(
            "Those are the columns of {0}__merged. {0} is a view of it and {0}__changes.{merge}",
            printable(&plan.table)
        )
    });
    [columns].into_iter().chain(note).chain(sql).collect::<Vec<_>>().join("\n\n")
}
