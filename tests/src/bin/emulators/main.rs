//! `make emulators`: the emulators behind their proxies, until Ctrl-C.
//!
//! It prints the variables that point `make test-live` at them.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use skidway_tests::destination::Kind;
use skidway_tests::emulator::{Emulator, tolerate_wide_decimals};
use skidway_tests::{block_on, live, paths};

fn main() -> Result<()> {
    let directory = paths::scratch("emulators")?;
    let mut proxies = Vec::new();
    for kind in [Kind::BigQuery, Kind::Snowflake, Kind::Databricks] {
        let directory = directory.join(kind.key());
        let emulator = Arc::new(Emulator::start(kind, directory.clone())?);
        let (proxy, destination) = emulator.connect(&directory)?;
        proxies.push((tolerate_wide_decimals(&proxy), proxy));
        for (name, value) in live::variables(&destination) {
            println!("export {name}='{value}'");
        }
    }
    println!("export {}=1", live::EMULATED);
    println!("# Paste those lines into another terminal. Ctrl-C stops the emulators.");
    block_on(tokio::signal::ctrl_c())?;
    drop(proxies);
    Ok(fs::remove_dir_all(directory)?)
}
