//! `skidway backfill`. It only records commands, which extractors act on when they run.

use skidway_config::Config;
use skidway_core::control::{Command, Control, State};
use skidway_core::{Ledger, Pattern, SourceLedger};
use skidway_kafka::Link;

use crate::exit::Failure;
use crate::output::print;

pub fn start(config: &Config, sources: &[&str], patterns: &[Pattern]) -> Result<(), Failure> {
    let (mut link, mut ledger) = (Link::open(config)?, Ledger::default());
    link.update(&mut ledger)?;
    ledger.sources.values_mut().for_each(SourceLedger::settle);
    let replicated = ledger.tables().filter(|(origin, _, table)| {
        let state = table.status.as_ref().map(|status| status.state);
        sources.contains(&origin.source.as_str())
            && matches!(state, Some(State::Live | State::Copying))
    });
    let mut origins: Vec<_> = replicated.map(|(origin, ..)| origin).collect();
    if let Some(pattern) =
        patterns.iter().find(|pattern| !origins.iter().any(|origin| pattern.matches(&origin.name)))
    {
        return Err(Failure::usage(format!(
            "`{pattern}` matches no table that is live or copying: see `skidway status`"
        )));
    }
    origins.retain(|origin| patterns.iter().any(|pattern| pattern.matches(&origin.name)));

    let count = origins.len();
    link.journal.publish(origins.into_iter().map(|origin| {
        let reason = "asked for with `skidway backfill`".to_owned();
        Control::command(origin.source, Command::Copy { table: origin.name, reason })
    }))?;
    print(&format!(
        "Tables to copy: {count}. That is recorded, and begins as soon as their extractor is running."
    ))
}
