//! The command line. A doc comment on a command or a flag is its help.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;

use crate::steer::{approve, backfill, pause, purge, replay, reset};
use crate::{adopt, check, dbt, dlq, init, plan, query, status, verify, wait};

/// Keeps warehouse tables equal to MySQL tables, through Kafka.
#[derive(Debug, Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 good, 1 a failure or a difference, 2 bad usage or config."
)]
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
    /// Ask a MySQL server for its tables, and write a config for them
    Init(init::Request),
    /// Run every source and destination in one process
    Run {
        #[command(flatten)]
        options: ServiceOptions,
    },
    /// Run the extractor, from MySQL to Kafka
    Extract {
        /// Only this source
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
        #[command(flatten)]
        options: ServiceOptions,
    },
    /// Run the sink, from Kafka to the warehouse or bucket
    Sink {
        /// Only this destination
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
        #[command(flatten)]
        options: ServiceOptions,
    },
    /// List every problem of the config, MySQL, Kafka and the destinations, each with its fix
    Check(WithFormat<check::Request>),
    /// Print the rules, topics, tables, column types and SQL that the config would produce
    Plan(WithFormat<plan::Request>),
    /// Show each table's state, backfill progress and freshness
    Status(WithFormat<status::Request>),
    /// Return once the warehouse holds all that MySQL has committed by now
    Wait(WithFormat<wait::Request>),
    /// Compare the warehouse's tables with MySQL's, while writes go on
    Verify(WithFormat<verify::Request>),
    /// Take over warehouse tables that another tool has filled. Without a flag, only show how
    Adopt(WithFormat<adopt::Request>),
    /// Print a dbt sources file, with descriptions, key tests and freshness checks
    Dbt(WithFormat<dbt::Request>),
    /// Copy tables from MySQL again, beside the stream
    #[command(subcommand)]
    Backfill(Backfill),
    /// Rebuild warehouse tables from their topics, with no load on MySQL
    Replay(WithFormat<replay::Request>),
    /// Stop loading tables. Their changes wait in Kafka
    Pause(WithFormat<pause::Request>),
    /// Undo a pause, or make a sink try a table that it has paused
    Resume(WithFormat<pause::Request>),
    /// Let a large copy, or a schema change, that waits for approval go ahead
    Approve(WithFormat<approve::Request>),
    /// Give up a source's binlog position for the newest, and copy all its tables
    Reset(WithFormat<reset::Request>),
    /// Delete from the warehouses the rows of tables that are no longer replicated
    Purge(WithFormat<purge::Request>),
    /// List, show, replay or discard the records that could not be delivered
    #[command(subcommand)]
    Dlq(Dlq),
    /// Run SQL that only reads on the DuckDB file, even while a sink is running
    Query(WithFormat<query::Request>),
    /// Print a shell's completion script
    Completions { shell: Shell },
}

#[derive(Debug, Subcommand)]
pub enum Backfill {
    /// Start a copy of each table, or of part of it
    Start(WithFormat<backfill::Start>),
    /// Stop reading MySQL for these copies, and keep their place
    Pause(WithFormat<backfill::Steer>),
    /// Go on with paused copies
    Resume(WithFormat<backfill::Steer>),
    /// Give these copies up
    Cancel(WithFormat<backfill::Steer>),
}

#[derive(Debug, Subcommand)]
pub enum Dlq {
    /// List the open dead letters, without their rows
    List(WithFormat<dlq::Filter>),
    /// Show dead letters in full: the reason, the key and the row
    Show(WithFormat<dlq::Filter>),
    /// Have their rows read again from MySQL, and close them
    Replay(WithFormat<dlq::Filter>),
    /// Close them, and leave the warehouse as it is
    Discard(WithFormat<dlq::Filter>),
}

#[derive(Debug, Args)]
pub struct ServiceOptions {
    /// Exit once all that was committed at the start has been delivered, backfills included
    #[arg(long)]
    pub until_caught_up: bool,
    /// Where to answer HTTP, in place of the config's http.listen
    #[arg(long, value_name = "ADDRESS:PORT", env = "SKIDWAY_LISTEN")]
    pub listen: Option<SocketAddr>,
}

#[derive(Debug, Args)]
pub struct WithFormat<T: Args> {
    #[command(flatten)]
    pub request: T,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
