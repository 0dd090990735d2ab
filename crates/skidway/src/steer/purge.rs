//! `skidway purge`.

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::control::Control;
use skidway_core::{Origin, Pattern, TableLedger};

use super::{choose, open, report};
use crate::call::Call;
use crate::exit::Failure;
use crate::output::printable;

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Purge")]
pub struct Request {
    /// As database.table; * works in both parts
    #[arg(required = true)]
    tables: Vec<Pattern>,
    /// Only of this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Do it. Without this, the command only says which tables it is about
    #[arg(long)]
    #[serde(default)]
    yes: bool,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let (link, ledger) = open(call.config)?;
    let has_left = |origin: &Origin, table: &TableLedger| {
        request.source.as_ref().is_none_or(|it| *it == origin.source)
            && table.last_shape_before_leaving().is_some()
    };
    let tables = choose(&ledger, &request.tables, "that is dropped or excluded", has_left)?;
    let effect = format!(
        "deletes the rows of these source tables from their targets, in every warehouse, and hides them by a floor in files: {}",
        tables.len()
    );
    if !request.yes {
        let some = Vec::from_iter(
            tables.iter().take(10).map(|(origin, _)| printable(&origin.name.to_string())),
        );
        return Err(Failure::usage(format!(
            "a purge {effect}, such as {}. To do that, add --yes",
            some.join(", ")
        )));
    }
    link.journal.publish(tables.iter().filter_map(|(origin, table)| {
        Some(Control::Purge { origin: origin.clone(), through: table.last_shape_before_leaving()? })
    }))?;
    let message = format!("The purge is recorded. With the next loads, it {effect}.");
    report(call, &tables, message)
}
