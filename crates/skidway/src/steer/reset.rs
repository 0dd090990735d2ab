//! `skidway reset`.

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::control::{Command, Control};

use super::{open, report};
use crate::call::{Call, only_one, select};
use crate::exit::Failure;
use crate::ledger::is_replicated;
use crate::output::printable;

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Reset")]
pub struct Request {
    /// Needed if the config has several
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// For a planned move to another server: the place in its binlog that follows all that the
    /// extractor has read. Nothing is copied
    #[arg(long, value_name = "FILE:POSITION")]
    to: Option<String>,
    /// Do it. Without this, the command only says what it would cost
    #[arg(long)]
    #[serde(default)]
    yes: bool,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let source = only_one("source", select("source", &call.config.sources, &request.source)?)?;
    let command = request.to.as_deref().map_or(Ok(Command::Reset), parse_move)?;
    let (link, ledger) = open(call.config)?;
    let tables = ledger.tables().filter_map(|(origin, _, table)| {
        (origin.source == source && is_replicated(table)).then_some((origin, table))
    });
    let tables = Vec::from_iter(tables);
    let effect = match &command {
        Command::Move { file, offset } => format!(
            "goes on from {}:{offset}, if another server has the address of {source} by then. \
             A change before that place that it has not read is lost",
            printable(file)
        ),
        _ => format!(
            "skips the rest of the binlog of {source}, and copies its tables again: {}",
            tables.len()
        ),
    };
    if !request.yes {
        return Err(Failure::usage(format!("a reset {effect}. To do that, add --yes")));
    }
    link.journal.publish([Control::command(source.to_owned(), command)])?;
    let message =
        format!("The reset is recorded. As soon as its extractor is running, it {effect}.");
    report(call, &tables, message)
}

fn parse_move(text: &str) -> Result<Command, Failure> {
    let place = text.rsplit_once(':').and_then(|(file, offset)| Some((file, offset.parse().ok()?)));
    let (file, offset) = place.ok_or_else(|| {
        Failure::usage(format!(
            "`{}` is no position: write a file and an offset, such as binlog.000003:157",
            printable(text)
        ))
    })?;
    Ok(Command::Move { file: file.to_owned(), offset })
}
