//! The product's own state machines and a real DuckDB, between a simulated MySQL and Kafka.
//!
//! `SKIDWAY_MODEL_SEEDS=0..5000` runs other seeds than the quick few.

mod costs;
mod extractor;
mod files;
mod formats;
mod golden;
mod kafka;
mod modes;
mod mysql;
mod renames;
mod replays;
mod runbook;
mod script;
mod sink;
mod sink_rules;
mod specimens;
mod steering;
mod warehouse;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use mysql::name;
use skidway_core::control::{Command, Turn};
use world::World;

fn seeds() -> Range<u64> {
    let range = std::env::var("SKIDWAY_MODEL_SEEDS").unwrap_or("0..40".into());
    let (first, end) = range.split_once("..").expect("SKIDWAY_MODEL_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_history_converges_live_and_from_compacted_topics() {
    let mut totals = BTreeMap::new();
    for seed in seeds() {
        println!("seed {seed}");
        let mut world = World::random(seed);
        if let Err(difference) = world.run_to_the_end() {
            panic!("seed {seed}: {difference}");
        }
        for (what, count) in world.kafka.tally {
            *totals.entry(what).or_insert(0) += count;
        }
    }
    println!("{totals:#?}");
    for what in [
        "add column",
        "boundary checked",
        "change column",
        "compacted record",
        "delete refused",
        "extractor crash",
        "fence waited",
        "orphaned job",
        "partial backfill",
        "partial row",
        "pause",
        "replay",
        "reread command",
        "reset",
        "rewrite",
        "sink crash",
        "state lost",
        "truncate",
        "zombie",
    ] {
        assert!(totals.contains_key(what), "no history had a `{what}`");
    }
}

#[test]
fn without_the_fence_rows_are_lost() {
    let diverges = |seed| {
        let mut world = World::random(seed);
        world.mysql.honours_fences = false;
        world.run_to_the_end().is_err()
    };
    assert!((0..200).any(diverges));
}

#[test]
fn a_pause_holds_a_copy_that_has_yet_to_begin() {
    let mut world = World::new(1, 6);
    world.settle();
    let copied = |world: &World| ["model.db.a", "model.db.b"].map(|topic| world.kafka.end(topic));
    // After a reset, the pause is read before the table's columns are.
    steering::command(&mut world.kafka, Command::Reset);
    world.crash_extractor();
    steering::command(&mut world.kafka, Command::SteerCopy { table: name(0), turn: Turn::Pause });
    world.step_extractor(3000);
    assert_eq!(copied(&world), [6, 12]);
    world.settle();
    assert_eq!(copied(&world), [12, 12]);
}
