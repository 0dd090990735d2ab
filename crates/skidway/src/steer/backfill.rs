//! `skidway backfill`.

use chrono::{NaiveDate, NaiveDateTime};
use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::control::{Command, Control, State, Turn};
use skidway_core::{Condition, Field, Kind, Ledger, Origin, Pattern, TableLedger};

use super::{Chosen, choose, open, report};
use crate::call::{Call, select};
use crate::exit::Failure;
use crate::output::printable;

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// As database.table; * works in both parts
    #[arg(required = true)]
    tables: Vec<Pattern>,
    /// Only on this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only the rows that meet it, such as "id >= 1000". Give several for a range
    #[arg(long = "where", value_name = "CONDITION")]
    #[serde(default, rename = "where")]
    conditions: Vec<String>,
}

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steer {
    /// As database.table; * works in both parts
    #[arg(required = true)]
    tables: Vec<Pattern>,
    /// Only on this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

pub fn start(request: &Start, call: &mut Call<'_>) -> Result<(), Failure> {
    let parse = |text: &String| {
        text.parse()
            .map_err(|why| Failure::usage(format!("`{}` is no condition: {why}", printable(text))))
    };
    let conditions: Vec<Condition> =
        request.conditions.iter().map(parse).collect::<Result<_, _>>()?;
    let sources = select("source", &call.config.sources, &request.source)?;
    let (link, ledger) = open(call.config)?;
    let tables = choose(&ledger, &request.tables, "that is live or copying", |origin, table| {
        let is_streaming = table.status.as_ref().is_some_and(|status| {
            matches!(status.state, State::Live | State::Copying) || status.is_streaming
        });
        sources.contains(&origin.source.as_str()) && is_streaming
    })?;
    for table in tables.iter().filter(|_| !conditions.is_empty()) {
        vet_part(&ledger, table, &conditions)?;
    }
    link.journal.publish(tables.iter().map(|(Origin { source, name }, _)| {
        let (table, conditions) = (name.clone(), conditions.clone());
        Control::command(source.clone(), Command::Backfill { table, conditions })
    }))?;
    let message = format!(
        "Tables to copy: {}. That is recorded, and begins as soon as their extractor is running.",
        tables.len()
    );
    report(call, &tables, message)
}

pub fn pause(request: &Steer, call: &mut Call<'_>) -> Result<(), Failure> {
    steer(request, call, Turn::Pause, "pause")
}

pub fn resume(request: &Steer, call: &mut Call<'_>) -> Result<(), Failure> {
    steer(request, call, Turn::Resume, "resume")
}

pub fn cancel(request: &Steer, call: &mut Call<'_>) -> Result<(), Failure> {
    steer(request, call, Turn::Cancel, "cancel")
}

fn steer(request: &Steer, call: &mut Call<'_>, turn: Turn, verb: &str) -> Result<(), Failure> {
    let sources = select("source", &call.config.sources, &request.source)?;
    let (link, ledger) = open(call.config)?;
    let tables = choose(&ledger, &request.tables, "that is being copied", |origin, table| {
        sources.contains(&origin.source.as_str()) && has_copy(&ledger, origin, table)
    })?;
    link.journal.publish(tables.iter().map(|(Origin { source, name }, _)| {
        Control::command(source.clone(), Command::SteerCopy { table: name.clone(), turn })
    }))?;
    let message = format!(
        "Copies to {verb}: {}. That is recorded, and happens as soon as their extractor is running.",
        tables.len()
    );
    report(call, &tables, message)
}

/// Whether one is under way, paused, or has been asked for.
fn has_copy(ledger: &Ledger, origin: &Origin, table: &TableLedger) -> bool {
    let is_asked = ledger.sources[&origin.source].pending_commands().any(|command| {
        matches!(command, Command::Copy { table, .. } | Command::Backfill { table, .. } if *table == origin.name)
    });
    is_asked
        || table
            .status
            .as_ref()
            .is_some_and(|it| it.state == State::Copying || it.is_copy_paused || it.awaits_approval)
}

fn vet_part(
    ledger: &Ledger,
    (origin, table): &Chosen<'_>,
    conditions: &[Condition],
) -> Result<(), Failure> {
    let refuse = |why: String| Err(Failure::usage(printable(&format!("{origin} {why}"))));
    let shape = table.newest().filter(|_| !has_copy(ledger, origin, table));
    let Some(shape) = shape else {
        return refuse("is being copied: wait for that, or cancel it".into());
    };
    if shape.layout.is_numbered() {
        return refuse("has no key, so it can be copied only whole: leave out --where".into());
    }
    for condition @ Condition { column, .. } in conditions {
        let fields = &shape.layout.fields;
        let Some(field) = fields.iter().find(|field| field.mysql_name() == column) else {
            let names = Vec::from_iter(fields.iter().map(Field::mysql_name));
            return refuse(format!("has no column `{column}`: choose from {}", names.join(", ")));
        };
        // Its kind is the mask's, and a comparison would tell of the values behind it.
        if shape.shaped.as_ref().is_some_and(|it| it.hidden.contains_key(&column.to_lowercase())) {
            return refuse(format!("has a mask on `{column}`: choose another column"));
        }
        if let Err(wanted) = vet_value(field.kind, condition) {
            return refuse(format!("cannot be asked for `{condition}`: {wanted}"));
        }
    }
    Ok(())
}

/// MySQL would take a value of the wrong kind for zero, with only a warning.
fn vet_value(kind: Kind, condition: &Condition) -> Result<(), &'static str> {
    let value = &condition.value;
    match kind {
        Kind::Text => Ok(()),
        Kind::Date | Kind::Datetime | Kind::Timestamp => {
            let is_time = value.parse::<NaiveDate>().is_ok()
                || value.replacen(' ', "T", 1).parse::<NaiveDateTime>().is_ok();
            is_time.then_some(()).ok_or("write a time in UTC, as 2024-01-31 or 2024-01-31 12:00:00")
        }
        Kind::Time | Kind::Binary | Kind::Json | Kind::Vector => {
            Err("choose a column of numbers, dates or text")
        }
        _ => condition.number().map(drop).ok_or("write a plain number"),
    }
}
