//! The one binary: the command line, and the wiring. Only here are destinations chosen.

mod backfill;
mod check;
mod cli;
mod exit;
mod logging;
mod output;
mod query;
mod services;
mod status;

use std::process::ExitCode;

use clap::Parser;
use skidway_config::Config;

use crate::cli::{Backfill, Cli, Command, select};
use crate::exit::Failure;

/// It replaces C's `malloc` too: librdkafka allocates each record on one thread and frees it on
/// another, which glibc is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::parse();
    logging::start();
    let is_service =
        matches!(cli.command, Command::Extract { .. } | Command::Sink { .. } | Command::Run { .. });
    match dispatch(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(is_service),
    }
}

fn dispatch(Cli { config, command }: Cli) -> Result<(), Failure> {
    let config = Config::load(&config)?;
    let sources = |name| select("source", &config.sources, name);
    let destinations = |name| select("destination", &config.destinations, name);
    match command {
        Command::Extract { source, until } => {
            services::run(&config, &sources(source)?, &[], until.until_caught_up)
        }
        Command::Sink { destination, until } => {
            services::run(&config, &[], &destinations(destination)?, until.until_caught_up)
        }
        Command::Run { until } => {
            services::run(&config, &sources(None)?, &destinations(None)?, until.until_caught_up)
        }
        Command::Check { offline, format } => check::run(&config, offline, format.json),
        Command::Backfill(Backfill::Start { tables, source }) => {
            backfill::start(&config, &sources(source)?, &tables)
        }
        Command::Status { format } => status::run(&config, format.json),
        Command::Query { sql, destination, format } => match destinations(destination)?[..] {
            [name] => query::run(&config.destinations[name], &sql, format.json),
            _ => Err(Failure::usage(
                "the config has several destinations: choose one with --destination",
            )),
        },
    }
}
