use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use skidway_core::Pattern;

use crate::exit::Failure;

/// Keeps warehouse tables equal to MySQL tables, through Kafka.
#[derive(Debug, Parser)]
#[command(version, after_help = "Exit codes: 0 good, 1 a failure, 2 bad usage or config.")]
pub struct Cli {
    /// The pipeline's YAML file
    #[arg(
        long,
        short,
        global = true,
        value_name = "FILE",
        env = "SKIDWAY_CONFIG",
        default_value = "skidway.yaml"
    )]
    pub config: PathBuf,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run every source and destination in one process
    Run {
        #[command(flatten)]
        until: Until,
    },
    /// Run the extractor, from MySQL to Kafka
    Extract {
        /// Only this source
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
        #[command(flatten)]
        until: Until,
    },
    /// Run the sink, from Kafka to the warehouse
    Sink {
        /// Only this destination
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
        #[command(flatten)]
        until: Until,
    },
    /// List every problem of the config, MySQL, Kafka and the destinations, each with its fix
    Check {
        /// Check only the config, and connect to nothing
        #[arg(long)]
        offline: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Show each table's state, backfill progress and freshness
    Status {
        #[command(flatten)]
        format: Format,
    },
    /// Copy tables from MySQL again, beside the stream
    #[command(subcommand)]
    Backfill(Backfill),
    /// Run SQL that only reads on the DuckDB file, even while a sink is running
    Query {
        sql: String,
        /// Needed if the config has several
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Debug, Subcommand)]
pub enum Backfill {
    /// Start a copy of each table
    Start {
        /// As database.table; * works in both parts
        #[arg(required = true)]
        tables: Vec<Pattern>,
        /// Only on this source
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
    },
}

#[derive(Debug, Args)]
pub struct Until {
    /// Exit once all that was committed at the start has been delivered, backfills included
    #[arg(long)]
    pub until_caught_up: bool,
}

#[derive(Debug, Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// The source or destination that was named, or else all of them.
pub fn select<'a, T>(
    what: &str,
    all: &'a BTreeMap<String, T>,
    name: Option<String>,
) -> Result<Vec<&'a str>, Failure> {
    let names: Vec<_> = all.keys().map(String::as_str).collect();
    match name {
        _ if names.is_empty() => {
            Err(Failure::usage(format!("the config has no {what}: add one under `{what}s`")))
        }
        None => Ok(names),
        Some(name) => match all.get_key_value(&name) {
            Some((name, _)) => Ok(vec![name]),
            None => Err(Failure::usage(format!(
                "the config has no {what} `{name}`: choose from {}",
                names.join(", ")
            ))),
        },
    }
}
