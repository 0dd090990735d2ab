//! `skidway status`. It reads only Kafka, so it needs no running service.

mod render;
mod summary;

use skidway_config::Config;
use skidway_core::{Ledger, now};
use skidway_kafka::{Cluster, Tail};

use crate::exit::Failure;
use crate::output::{print, print_json};

pub fn run(config: &Config, json: bool) -> Result<(), Failure> {
    let (cluster, mut ledger) = (Cluster::connect(config)?, Ledger::default());
    if cluster.span(&cluster.topics.control())?.is_some() {
        Tail::open(&cluster, cluster.topics.control())?
            .read_all(&cluster, |record| ledger.read(record))?;
    }
    let summary = summary::summarize(config, ledger, now());
    if json { print_json(&summary) } else { print(&render::render(&summary)) }
}
