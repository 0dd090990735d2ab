//! The files in `tests/golden`, and the topics that were recorded there.
//!
//! `SKIDWAY_UPDATE=1` writes a file only if it is missing: a new format gets a new version and a
//! new folder, and the old one must still open.

use serde_json::json;
use skidway_core::control::{Command, Order, Turn};
use skidway_core::stored::Hex;
use skidway_tests::paths::checkout;

use crate::kafka::{Kafka, STATE, Stored};
use crate::mysql::{Mysql, name};
use crate::steering;
use crate::world::World;

/// The file's text, which `make` gives only if there is no such file yet. Its folder is `v1` unless it has one.
pub fn golden(file: &str, make: impl FnOnce() -> String) -> String {
    let path = checkout()
        .join(format!("tests/golden/{}{file}", if file.contains('/') { "" } else { "v1/" }));
    if !path.exists() && std::env::var_os("SKIDWAY_UPDATE").is_some() {
        std::fs::write(&path, make()).unwrap();
    }
    std::fs::read_to_string(path).unwrap()
}

pub fn assert_golden(file: &str, text: String) {
    assert_eq!(text, golden(file, || text.clone()), "the format in {file} has changed");
}

/// What MySQL did while the topics were recorded.
pub fn write_history(mysql: &mut Mysql) {
    mysql.write(&[(0, Some(1), Some(1)), (0, Some(2), None), (1, Some(3), Some(9))]);
    mysql.add_column(0, Some(5));
    mysql.truncate(1);
    mysql.write(&[(0, None, Some(20)), (1, None, Some(21))]);
}

/// Every topic of a pipeline that was stopped in the middle of a copy.
pub fn golden_topics() -> Kafka {
    recorded_topics("topics.jsonl", |kafka| {
        let key = Hex(kafka.from("model.db.b", 0)[0].key.clone());
        steering::command(kafka, Command::Copy { table: name(0), reason: "asked".into() });
        steering::command(kafka, Command::Reread { table: name(1), keys: vec![key] });
    })
}

/// The same, but with a paused table, an order to replay, and a paused copy of part of a table.
pub fn steered_topics() -> Kafka {
    recorded_topics("steered-topics.jsonl", |kafka| {
        steering::replay_everything(kafka);
        steering::order(kafka, "model.db.b", Order::Pause);
        steering::command(kafka, steering::partial_backfill(name(0), 4));
        steering::command(kafka, Command::SteerCopy { table: name(0), turn: Turn::Pause });
    })
}

fn recorded_topics(file: &str, give_commands: fn(&mut Kafka)) -> Kafka {
    let record = || {
        let mut world = World::new(1, 6);
        world.settle();
        write_history(&mut world.mysql);
        world.settle();
        give_commands(&mut world.kafka);
        let first = world.kafka.end(STATE);
        let is_commit_of_a_copy = |kafka: &Kafka| {
            kafka
                .from(STATE, first)
                .last()
                .is_some_and(|last| last.key.windows(6).any(|word| word == b"commit"))
        };
        while !is_commit_of_a_copy(&world.kafka) {
            world.step_extractor(1);
        }
        let line = |topic: &str, stored: &Stored| {
            let spell = |bytes: &[u8]| {
                if topic.contains("._") {
                    String::from_utf8(bytes.into()).unwrap()
                } else {
                    hex::encode(bytes)
                }
            };
            let header = stored.header.as_deref().map(String::from_utf8_lossy);
            format!(
                "{}\n",
                json!([topic, header, spell(&stored.key), stored.value.as_deref().map(spell)])
            )
        };
        world
            .kafka
            .topics
            .iter()
            .flat_map(|(topic, records)| records.iter().map(|stored| line(topic, stored)))
            .collect()
    };
    let mut kafka = Kafka::default();
    for line in golden(file, record).lines() {
        let (topic, header, key, value): (String, Option<String>, String, Option<String>) =
            serde_json::from_str(line).unwrap();
        let bytes = |text: String| {
            if topic.contains("._") { text.into_bytes() } else { hex::decode(text).unwrap() }
        };
        kafka.append(&topic, header.as_deref(), &bytes(key), value.map(bytes).as_deref());
    }
    kafka
}
