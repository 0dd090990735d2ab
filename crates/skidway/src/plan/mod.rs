//! `skidway plan`. It reads MySQL's catalog, and Kafka if that answers. It changes nothing.

mod capture;
mod feed;
mod folders;
mod forecast;
mod outlet;
mod render;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::Pattern;
use skidway_extractor::CapturedTable;
use skidway_kafka::Cluster;

pub use self::capture::Capture;
pub use self::feed::Feed;
use self::folders::Folders;
pub use self::forecast::Forecast;
use self::forecast::Planner;
pub use self::outlet::Outlet;
use crate::call::{Call, is_named, select};
use crate::exit::Failure;
use crate::{ledger, warehouses};

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Plan")]
pub struct Request {
    /// Only these, each by itself, as database.table; * works in both parts
    #[serde(default)]
    tables: Vec<Pattern>,
    /// Only this destination
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let config = call.config;
    select("source", &config.sources, &None)?;
    let destinations = select("destination", &config.destinations, &request.destination)?;
    let mut planners = Vec::new();
    for name in destinations {
        planners.push(match &config.destinations[name].files {
            Some(files) => Box::new(Folders::new(config, name, files)) as Box<dyn Planner>,
            None => Box::new(Outlet::new(config, name, &*warehouses::open(config, name)?)),
        });
    }
    let ledger = Cluster::connect(config).and_then(|cluster| ledger::read(&cluster));
    let Capture { tables, warnings } = Capture::read(config, ledger.as_ref().ok())?;
    let shows_all = request.tables.is_empty();
    let is_shown = |table: &CapturedTable| is_named(&request.tables, &table.origin.name);
    let unknown = ledger.err().map(|fault| {
        format!(
            "Kafka did not answer, so it is not known which tables would be copied again: {}",
            fault.cause
        )
    });
    let warnings = unknown.into_iter().chain(warnings).collect();
    let forecast = Forecast::new(config, &tables, &mut planners, is_shown, warnings);
    call.out.show(&forecast, || render::render(&forecast, shows_all))
}
