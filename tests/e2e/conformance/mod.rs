//! What every destination must do, tested alike on each.

mod cases;
mod history;
mod location;
mod log;
mod mishandled;
mod modes;
mod schemas;

use anyhow::{Result, ensure};
use skidway_tests::destination::Kind;
use skidway_tests::live;

use crate::suite::Suite;

pub fn register(suite: &mut Suite, kinds: &[Kind]) -> Result<()> {
    // An emulator works on one core, so tests that run together should use different ones.
    for register in [modes::register, log::register, schemas::register, location::register] {
        kinds.iter().for_each(|&kind| register(suite, kind));
    }
    cases::register(suite, kinds)
}

/// The destinations for which the environment names an account.
pub fn live_kinds(has_bucket: bool) -> Result<Vec<Kind>> {
    let mut kinds = Vec::new();
    for kind in Kind::ALL {
        kinds.extend(live::destination(kind)?.map(|_| kind));
    }
    ensure!(
        has_bucket || !kinds.is_empty(),
        "set the SKIDWAY_LIVE_ variables of a warehouse or a bucket: see docs/testing.md"
    );
    Ok(kinds)
}
