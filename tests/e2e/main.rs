//! The end-to-end tests: the real binary, between real servers. See docs/testing.md.

mod bad_input;
mod cases;
mod commands;
mod crashes;
mod datastream;
mod envelope;
mod losses;
mod oracle;
mod scenario;
mod suite;
mod tables;
mod workload;

use std::process::ExitCode;

fn main() -> anyhow::Result<ExitCode> {
    skidway_tests::process::become_child_if_asked();
    let mut suite = suite::Suite::new()?;
    // The slowest go first, so that they overlap with the rest.
    crashes::register(&mut suite);
    losses::register(&mut suite);
    tables::register(&mut suite);
    bad_input::register(&mut suite);
    commands::register(&mut suite);
    envelope::register(&mut suite);
    datastream::register(&mut suite);
    oracle::register(&mut suite);
    cases::register(&mut suite)?;
    Ok(suite.run())
}
