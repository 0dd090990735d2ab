//! The records, as consumers other than our sink see them.

use std::fs::{self, File};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use skidway_tests::paths;
use skidway_tests::process::{self, Process};
use skidway_tests::records::{field, integer, text};

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS};

const FIRST_STREAMED_ORDINAL: i64 = 1 << 40;

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            fastavro_reads_keys_and_values,
            sort_keys_order_a_transaction,
            payload_fields_carry_what_avro_cannot_say,
        ]
    );
}

fn fastavro_reads_keys_and_values(scenario: &mut Scenario) -> Result<()> {
    scenario.sql(
        r#"CREATE TABLE things (id INT PRIMARY KEY, big BIGINT UNSIGNED, price DECIMAL(10,2),
             widest DECIMAL(65,30), ratio FLOAT, day DATE, at DATETIME(6), span TIME, body BLOB,
             doc JSON, name VARCHAR(9) CHARACTER SET latin1, size ENUM('s', 'l'), nothing INT);
           INSERT INTO things VALUES (1, 18446744073709551615, -456.12,
             12345678901234567890123456789012345.123456789012345678901234567891, 0.5, '0001-01-01',
             '9999-12-31 23:59:59.999999', '-838:59:59', 0x00FF, '{"a": [1]}', 'größe', 'l', NULL)"#,
    )?;
    scenario.catch_up("extract")?;
    scenario.sql("DELETE FROM things")?;
    scenario.catch_up("extract")?;

    let messages = scenario.kafka.read(&scenario.topic("things"))?;
    let framed = messages.iter().flat_map(|it| [&it.key, &it.value]);
    let read = read_with_fastavro(scenario, framed)?;
    let [copied_key, copied, deleted_key, deleted] = read.as_slice() else {
        anyhow::bail!("expected two records: {read:?}");
    };
    assert_eq!(copied_key, deleted_key);
    for origin in ["main", &scenario.name, "things"] {
        let key = copied_key.to_string();
        ensure!(key.contains(&format!("\"{origin}\"")), "{key}");
    }
    let payload = json!({
        "id": 1, "big": "18446744073709551615", "price": "-456.12",
        "widest": "12345678901234567890123456789012345.123456789012345678901234567891",
        "ratio": 0.5, "day": "0001-01-01 00:00:00+00:00", "at": "9999-12-31 23:59:59.999999+00:00",
        "span": -3_020_399_000_000_i64, "body": "00ff", "doc": "{\"a\": [1]}", "name": "größe",
        "size": "l", "nothing": null,
    });
    assert_eq!(copied["payload"], payload);
    assert_eq!(deleted["payload"], payload);
    assert_eq!(copied["source_metadata"]["change_type"], "INSERT");
    assert_eq!(deleted["source_metadata"]["change_type"], "DELETE");
    Ok(())
}

fn read_with_fastavro<'a>(
    scenario: &Scenario,
    framed: impl Iterator<Item = &'a Vec<u8>>,
) -> Result<Vec<Value>> {
    let schemas = scenario.schemas()?;
    let mut input = String::new();
    for bytes in framed {
        let request = json!({"schema": schemas.json(bytes)?, "datum": hex::encode(&bytes[5..])});
        input += &format!("{request}\n");
    }
    let stem = scenario.directory.join("fastavro");
    fs::write(&stem, input)?;
    let mut python = process::command(&paths::tool("venv/bin/python")?);
    python.arg(paths::checkout().join("tools/read_avro.py")).stdin(File::open(&stem)?);
    let outcome = Process::spawn(python, stem)?.finish()?.exited(0)?;
    let lines = outcome.stdout.lines();
    lines.map(|line| Ok(serde_json::from_str(line)?)).collect()
}

fn sort_keys_order_a_transaction(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 1)?;
    scenario.catch_up("extract")?;
    scenario.sql(
        "BEGIN;
         INSERT INTO items VALUES (2, 0, NULL), (3, 0, NULL);
         UPDATE items SET id = 4 WHERE id = 1;
         COMMIT;
         DELETE FROM items WHERE id = 2",
    )?;
    scenario.catch_up("extract")?;

    let changes = scenario.changes(ITEMS)?;
    let [copied, first, _, moved_from, moved_to, next] = changes.as_slice() else {
        anyhow::bail!("expected 6 records, found {}", changes.len());
    };
    let keys: Vec<_> = changes.iter().map(|change| change.sort_key).collect();
    ensure!(keys.is_sorted_by(|a, b| a < b), "{keys:?}");
    ensure!(copied.sort_key[3] < FIRST_STREAMED_ORDINAL, "{keys:?}");
    assert_eq!(first.sort_key[3], FIRST_STREAMED_ORDINAL);
    assert_eq!(next.sort_key[3], FIRST_STREAMED_ORDINAL);
    assert_eq!(first.sort_key[..3], moved_to.sort_key[..3]);
    ensure!(first.generation > copied.generation, "the generation did not rise");

    assert_ne!(moved_from.message.key, moved_to.message.key);
    assert_eq!(moved_from.message.key, copied.message.key);
    assert_eq!(field(&moved_from.envelope, "payload")?, field(&copied.envelope, "payload")?);
    // Datastream adds a second to the later half of a key change.
    assert_eq!(
        field(&moved_from.envelope, "source_timestamp")?,
        field(&moved_to.envelope, "source_timestamp")?
    );
    let file = text(&first.envelope, "source_metadata.log_file")?;
    assert_eq!(file, format!("binlog.{:06}", first.sort_key[1]));
    ensure!(integer(&first.envelope, "source_metadata.log_position")? >= first.sort_key[2]);
    Ok(())
}

fn payload_fields_carry_what_avro_cannot_say(scenario: &mut Scenario) -> Result<()> {
    scenario.sql(
        "CREATE TABLE visits (`2nd day` DATE, body BLOB, id INT, PRIMARY KEY (id, `2nd day`));
         INSERT INTO visits VALUES ('2020-01-01', NULL, 1)",
    )?;
    scenario.catch_up("extract")?;
    let (changes, schemas) = (scenario.changes("visits")?, scenario.schemas()?);
    let schema = schemas.json(&changes[0].message.value)?;
    let fields = &schema["fields"][9]["type"]["fields"];
    for (index, (name, mysql_type)) in
        [("2nd day", "date"), ("body", "blob"), ("id", "int")].into_iter().enumerate()
    {
        let field = &fields[index];
        assert_eq!(field["mysql_name"], name);
        assert_eq!(field["mysql_type"], mysql_type);
        assert_eq!(field.get("default"), Some(&Value::Null));
    }
    let key_order = |index: usize| fields[index]["key_order"].as_u64();
    assert_eq!(key_order(1), None);
    ensure!(key_order(2).is_some() && key_order(2) < key_order(0), "{fields}");
    Ok(())
}
