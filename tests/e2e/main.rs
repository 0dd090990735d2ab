//! The end-to-end tests: the real binary, between real servers. See docs/testing.md.

mod adoption;
mod approvals;
mod bad_input;
mod cascades;
mod cases;
mod chaos;
mod commands;
mod conformance;
mod crashes;
mod cut_overs;
mod dashboard;
mod dataflow;
mod datastream;
mod dbt;
mod dlq;
mod emulators;
mod envelope;
mod examples;
mod failover;
mod fan_in;
mod faults;
mod files;
mod helm;
mod http;
mod in_place;
mod installs;
mod keyless;
mod logins;
mod losses;
mod matrix;
mod ndb;
mod oracle;
mod random_ddl;
mod registry;
mod reports;
mod scenario;
mod secured;
mod servers;
mod shaping;
mod steering;
mod suite;
mod tables;
mod verify;
mod workload;

use std::process::ExitCode;

use skidway_tests::destination::Kind;

fn main() -> anyhow::Result<ExitCode> {
    let mut suite = suite::Suite::new()?;
    if skidway_tests::live::is_wanted() {
        let has_bucket = std::env::var_os(skidway_tests::bucket::LIVE_PATH).is_some();
        if has_bucket {
            files::register(&mut suite);
        }
        conformance::register(&mut suite, &conformance::live_kinds(has_bucket)?)?;
        return Ok(suite.run());
    }
    if let Ok(seeds) = std::env::var("SKIDWAY_CHAOS_SEEDS") {
        chaos::register(&mut suite, &chaos::seeds(&seeds)?, chaos::FULL_RUN);
        return Ok(suite.run());
    }
    // The slowest go first, so that they overlap with the rest.
    chaos::register(&mut suite, &[2], chaos::SHORT_RUN);
    verify::register(&mut suite);
    dbt::register(&mut suite);
    dashboard::register(&mut suite);
    dataflow::register(&mut suite);
    adoption::register(&mut suite);
    crashes::register(&mut suite);
    failover::register(&mut suite);
    secured::register(&mut suite);
    helm::register(&mut suite);
    registry::register(&mut suite);
    steering::register(&mut suite);
    faults::register(&mut suite);
    conformance::register(&mut suite, &Kind::ALL)?;
    files::register(&mut suite);
    fan_in::register(&mut suite);
    shaping::register(&mut suite);
    examples::register(&mut suite);
    losses::register(&mut suite);
    in_place::register(&mut suite);
    random_ddl::register(&mut suite);
    cut_overs::register(&mut suite);
    approvals::register(&mut suite);
    cascades::register(&mut suite);
    keyless::register(&mut suite);
    servers::register(&mut suite);
    ndb::register(&mut suite);
    logins::register(&mut suite);
    tables::register(&mut suite);
    bad_input::register(&mut suite);
    commands::register(&mut suite);
    http::register(&mut suite);
    installs::register(&mut suite);
    dlq::register(&mut suite);
    reports::register(&mut suite);
    envelope::register(&mut suite);
    datastream::register(&mut suite);
    emulators::register(&mut suite);
    oracle::register(&mut suite);
    cases::register(&mut suite)?;
    Ok(suite.run())
}
