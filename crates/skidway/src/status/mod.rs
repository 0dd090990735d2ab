//! `skidway status`. It reads only Kafka, so it needs no running service.

mod cost;
mod outlook;
mod render;
mod summary;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::{Pattern, now};
use skidway_kafka::Cluster;

pub use self::cost::{Bill, Spent};
pub use self::summary::{
    DestinationSummary, SourceSummary, Summary, TableSummary, destinations, summarize,
};
use crate::call::{Call, is_named};
use crate::exit::Failure;
use crate::ledger;

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Status")]
pub struct Request {
    /// Only these, each on a line of its own, as database.table; * works in both parts
    #[serde(default)]
    tables: Vec<Pattern>,
    /// Also show what each table's loads have cost
    #[arg(long)]
    #[serde(default)]
    cost: bool,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let ledger = ledger::read(&Cluster::connect(call.config)?)?;
    let mut summary = summarize(call.config, &ledger, now());
    let shows_all = request.tables.is_empty();
    summary.tables.retain(|table| is_named(&request.tables, &table.name()));
    call.out.show(&summary, || render::render(&summary, request.cost, shows_all, now()))
}
