//! The commands that steer running services. Each only records its wish in the control topic.

pub mod approve;
pub mod backfill;
pub mod pause;
pub mod purge;
pub mod replay;
pub mod reset;

use schemars::JsonSchema;
use serde::Serialize;
use skidway_config::Config;
use skidway_core::{Fault, Ledger, Origin, Pattern, SourceLedger, TableLedger};
use skidway_kafka::Link;

use crate::call::{Call, is_named};
use crate::exit::Failure;
use crate::output::printable;

/// What a command has put in the control topic.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Recorded {
    /// The source tables that it is about.
    pub tables: Vec<Named>,
    pub message: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Named {
    pub source: String,
    pub database: String,
    pub table: String,
}

type Chosen<'a> = (Origin, &'a TableLedger);

fn open(config: &Config) -> Result<(Link, Ledger), Fault> {
    let (mut link, mut ledger) = (Link::open(config)?, Ledger::default());
    link.update(&mut ledger)?;
    ledger.sources.values_mut().for_each(SourceLedger::settle);
    Ok((link, ledger))
}

/// The eligible tables that the patterns match. `which` describes them, for a pattern with none.
pub fn choose<'a>(
    ledger: &'a Ledger,
    patterns: &[Pattern],
    which: &str,
    is_eligible: impl Fn(&Origin, &TableLedger) -> bool,
) -> Result<Vec<Chosen<'a>>, Failure> {
    if patterns.is_empty() {
        return Err(Failure::usage("name some tables, as database.table"));
    }
    let all = ledger.tables().map(|(origin, _, table)| (origin, table));
    let mut tables: Vec<_> = all.filter(|(origin, table)| is_eligible(origin, table)).collect();
    let is_unmatched = |it: &&Pattern| !tables.iter().any(|(origin, _)| it.matches(&origin.name));
    if let Some(pattern) = patterns.iter().find(is_unmatched) {
        let pattern = printable(&pattern.to_string());
        return Err(Failure::usage(format!(
            "`{pattern}` matches no table {which}: see `skidway status`"
        )));
    }
    tables.retain(|(origin, _)| is_named(patterns, &origin.name));
    Ok(tables)
}

fn report(call: &mut Call<'_>, tables: &[Chosen<'_>], message: String) -> Result<(), Failure> {
    let named = |(Origin { source, name }, _): &Chosen<'_>| Named {
        source: source.clone(),
        database: name.database.clone(),
        table: name.table.clone(),
    };
    let recorded = Recorded { tables: tables.iter().map(named).collect(), message };
    call.out.show(&recorded, || recorded.message.clone())
}
