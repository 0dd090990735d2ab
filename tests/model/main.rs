//! The product's own state machines and a real DuckDB, between a simulated MySQL and Kafka.
//!
//! `SKIDWAY_MODEL_SEEDS=0..5000` runs other seeds than the quick few.

mod extractor;
mod formats;
mod kafka;
mod mysql;
mod sink;
mod sink_rules;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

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
        "compacted record",
        "delete refused",
        "extractor crash",
        "fence waited",
        "reread command",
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
