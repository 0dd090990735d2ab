//! Pins what Skidway stores, in `tests/golden`, and what it promises, in `schemas`.
//!
//! `SKIDWAY_UPDATE=1` rewrites `schemas`.

use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use serde_json::{Value, json};
use skidway_core::control::{
    Command, Control, Handover, Lineage, Notice, Order, Rename, Replay, Shape, State, TableStatus,
    Verdict, Verification,
};
use skidway_core::stored;
use skidway_core::{Address, Ledger, Origin, Route, SortKey, TableName, Target, Topics, Writer};
use skidway_envelope::{DeadLetter, Schemas};
use skidway_extractor::StateLog;
use skidway_shaping::{Rulebook, Subject};
use skidway_tests::paths::checkout;

use crate::extractor::SOURCE;
use crate::golden::{assert_golden, golden, golden_topics, steered_topics, write_history};
use crate::kafka::{CONTROL, Kafka, STATE, Stored};
use crate::mysql::model;
use crate::script::Script;
use crate::specimens::{dead_letter, every_kind, records_of_every_change};
use crate::steering;
use crate::world::World;

/// Decodes with apache-avro, which must use every byte.
fn decode(schema: &str, framed: &[u8]) -> Vec<(String, Avro)> {
    let (schema, mut datum) = (Schema::parse_str(schema).unwrap(), &framed[5..]);
    let value =
        GenericDatumReader::builder(&schema).build().unwrap().read_value(&mut datum).unwrap();
    assert!(datum.is_empty());
    fields(value)
}

fn fields(record: Avro) -> Vec<(String, Avro)> {
    let Avro::Record(fields) = record else { panic!("{record:?} is not a record") };
    let unwrap = |(name, value)| match value {
        Avro::Union(_, value) => (name, *value),
        value => (name, value),
    };
    fields.into_iter().map(unwrap).collect()
}

const HELM_SCHEMA: &str = "deploy/helm/values.schema.json";

/// The chart's own keys are written by hand in that file. `config` is made from the config's schema.
fn helm_schema(mut config: Value) -> Value {
    let written = std::fs::read(checkout().join(HELM_SCHEMA)).unwrap();
    let mut schema: Value = serde_json::from_slice(&written).unwrap();
    let mut definitions = config["$defs"].take();
    for own in ["pod", "sink"] {
        definitions[own] = schema["$defs"][own].take();
    }
    // A number gets as far as the template, which says why it must be quoted.
    definitions["Databricks"]["properties"]["warehouse"]["type"] = json!(["string", "number"]);
    schema["$defs"] = definitions;
    // No key is required here, as the chart's defaults have none.
    schema["properties"]["config"] = json!({"type": "object", "additionalProperties": false, "properties": config["properties"]});
    schema
}

#[test]
fn the_published_schemas_are_those_of_this_build() {
    let form = every_kind();
    let Schemas { key, value, .. } = Schemas::new(&form.route.target, &form.layout);
    let config = skidway_config::Config::json_schema();
    for (file, text) in [
        ("schemas/envelope.avsc", value),
        ("schemas/key.avsc", key),
        ("schemas/dlq.avsc", DeadLetter::schema()),
        ("schemas/config.schema.json", config.to_string()),
        (HELM_SCHEMA, helm_schema(config).to_string()),
    ] {
        let (path, text) =
            (checkout().join(file), format!("{:#}\n", text.parse::<Value>().unwrap()));
        if std::env::var_os("SKIDWAY_UPDATE").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert_eq!(
            std::fs::read_to_string(path).unwrap(),
            text,
            "{file} has drifted: run the test with SKIDWAY_UPDATE=1"
        );
    }
}

#[test]
fn apache_avro_reads_our_bytes_as_the_values_that_were_written() {
    let (form, records) = (every_kind(), records_of_every_change());
    let schemas = Schemas::new(&form.route.target, &form.layout);
    let text = |text: &str| Avro::String(text.into());
    let mut kinds = Vec::new();
    for (key, value) in records.batch.iter() {
        assert_eq!(
            decode(&schemas.key, key)[..3].iter().map(|field| &field.1).collect::<Vec<_>>(),
            [&text("main"), &text("shop"), &text("orders")]
        );
        let metadata = fields(decode(&schemas.value, value).swap_remove(8).1);
        assert_eq!(metadata[2].1, Avro::Array(vec![text("id"), text("region")]));
        kinds.push((metadata[5].1.clone(), metadata[6].1 == Avro::Boolean(true)));
    }
    let expected = [
        ("INSERT", false),
        ("UPDATE-INSERT", false),
        ("UPDATE-DELETE", true),
        ("UPDATE-INSERT", false),
        ("DELETE", true),
        ("INSERT", false),
    ];
    assert_eq!(kinds, expected.map(|(kind, deleted)| (text(kind), deleted)));

    let payload =
        fields(decode(&schemas.value, records.batch.iter().next().unwrap().1).pop().unwrap().1);
    let expected = [
        text("é"),
        text("18446744073709551615"),
        Avro::Int(-3),
        Avro::Long(i64::MIN),
        Avro::Int(2024),
        Avro::Long(257),
        Avro::Float(0.5),
        Avro::Double(-0.1),
        Avro::Decimal([0x00, 0xb2, 0x2c].into()),
        Avro::TimestampMicros(86_400_000_000),
        Avro::TimestampMicros(1_700_000_000_000_001),
        Avro::Null,
        Avro::Long(-1_500_000),
        text("a\0b"),
        text("paid"),
        text("a,b"),
        text("41000000"),
        Avro::Null,
        text("{\"k\": 1}"),
        Avro::Array(vec![Avro::Float(1.5), Avro::Float(-2.0)]),
    ];
    assert_eq!(payload.into_iter().map(|field| field.1).collect::<Vec<_>>(), expected);

    let letter = decode(&DeadLetter::schema(), &dead_letter());
    assert_eq!(
        (&letter[7].1, &letter[8].1, &letter[9].1),
        (&Avro::Long(41), &Avro::Null, &Avro::Bytes(b"junk".into()))
    );
}

#[test]
fn records_have_the_golden_bytes() {
    let records = records_of_every_change();
    let line = |(key, value)| format!("{} {}\n", hex::encode(key), hex::encode(value));
    assert_golden("envelopes.hex", records.batch.iter().map(line).collect());
    assert_golden("dead-letter.hex", hex::encode(dead_letter()) + "\n");
    assert_golden("table-model.json", json!(every_kind().model).to_string() + "\n");
    assert_golden("layout.json", json!(every_kind().layout).to_string() + "\n");
}

#[test]
fn control_and_state_records_are_written_as_they_were() {
    assert_written_as_they_were(&golden_topics(), "checkpoint.txt");
    assert_written_as_they_were(&steered_topics(), "steered-checkpoint.txt");
}

fn assert_written_as_they_were(kafka: &Kafka, checkpoint_file: &str) {
    for Stored { key, value, .. } in kafka.from(CONTROL, 0) {
        let record: Control = stored::decode(value.as_ref().unwrap()).unwrap();
        assert_eq!(
            (&record.key().into_bytes(), &Some(stored::encode(&record).into_bytes())),
            (key, value)
        );
    }
    let mut log = StateLog::new(SOURCE);
    kafka.from(STATE, 0).iter().for_each(|stored| log.read(stored.record()));
    let claim = log.claim(u64::MAX);
    let (mut writer, restored) = log.succeed(u64::MAX);
    let records = std::iter::once(claim).chain(writer.records(restored.unwrap().1));
    assert_golden(
        checkpoint_file,
        records
            .map(|(key, value)| format!("{key} {}\n", value.as_deref().unwrap_or("null")))
            .collect(),
    );
}

#[test]
fn the_golden_topics_load_into_the_golden_warehouse_and_resume() {
    let mut world = World::new(2, 6);
    world.kafka = golden_topics();
    write_history(&mut world.mysql);
    world.sink.tick(&mut world.kafka, usize::MAX, 1_800_000_100_000);
    let dump = [
        "SELECT sql, comment FROM duckdb_tables() ORDER BY schema_name, table_name",
        "SELECT * FROM _skidway_progress ORDER BY ALL",
        "SELECT * REPLACE (epoch_ms(complete_through) AS complete_through, epoch_ms(updated_at) AS updated_at) FROM _skidway_status ORDER BY ALL",
        "SELECT * REPLACE (epoch_ms(_skidway_loaded_at) AS _skidway_loaded_at) FROM db.a ORDER BY id",
    ];
    assert_golden(
        "warehouse.txt",
        dump.into_iter().flat_map(|sql| world.sink.lines(sql)).map(|line| line + "\n").collect(),
    );

    let shapes = |kafka: &Kafka| {
        let mut ledger = Ledger::default();
        kafka.update(&mut ledger);
        ledger.tables().map(|(_, _, table)| table.shapes.len()).collect::<Vec<_>>()
    };
    let before = shapes(&world.kafka);
    world.now += 200_000;
    world.sink.crash();
    world.mysql.write(&[(0, Some(3), None), (1, None, Some(22))]);
    world.settle();
    world.compare(world.mysql.binlog.len(), "resumed").unwrap();
    assert_eq!(
        shapes(&world.kafka),
        before,
        "a table was read afresh, so the checkpoint was not understood"
    );
}

#[test]
fn the_steered_topics_resume() {
    let mut world = World::new(2, 6);
    world.kafka = steered_topics();
    write_history(&mut world.mysql);
    world.now += 200_000;
    world.settle();
    world.compare(world.mysql.binlog.len(), "resumed").unwrap();
    let progress = world.sink.lines("SELECT * FROM _skidway_progress ORDER BY ALL");
    assert!(progress.iter().all(|line| line.contains(r#""replay_id":"#)), "{progress:?}");
}

#[test]
fn a_changed_shape_and_a_move_are_written_in_version_2() {
    let mut kafka = Kafka::default();
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY, a INT");
    let (first, renamed) = (kafka.end(CONTROL), vec![Rename { from: "a".into(), to: "b".into() }]);
    let lineage = Lineage::Changed { added: Vec::new(), renamed };
    script.reshape(&mut kafka, "id INT PRIMARY KEY, b INT", lineage);
    steering::command(&mut kafka, Command::Move { file: "binlog.000002".into(), offset: 157 });
    let values = kafka.from(CONTROL, first).iter().flat_map(|it| it.value.clone());
    assert_golden(
        "v2/control.jsonl",
        values.map(|it| String::from_utf8(it).unwrap() + "\n").collect(),
    );
}

fn key_and_value(record: &Control) -> String {
    format!("{} {}\n", record.key(), stored::encode(record))
}

#[test]
fn approvals_are_written_in_version_2() {
    let (source, table) = (SOURCE.to_owned(), TableName::new("db", "t"));
    let dropped_at = Some(SortKey([1, 2, 3, 4]));
    let status =
        TableStatus { awaits_approval: true, dropped_at, ..TableStatus::new(State::Dropped) };
    let records = [
        Control::Notice {
            source: source.clone(),
            generation: 1,
            notice: Notice::Table { table: table.clone(), status },
        },
        Control::Command { source, id: "1".into(), command: Command::Approve { table } },
        Control::Order {
            destination: "local".into(),
            topic: "model.db.t".into(),
            order: Order::Approve { through: 7 },
        },
    ];
    assert_golden("v2/approvals.txt", records.iter().map(key_and_value).collect());
}

#[test]
fn routes_shaping_and_purges_are_written_in_version_3() {
    let table = TableName::new("tenant_17", "users");
    let target = Target { schema: "lms".into(), table: "users".into() };
    let route = Route { target, fan_in: true, topic: Some("core".into()), last_partition: 7 };
    let address = Topics::new("p").data(&route.placement_of(&table)).remove(0);
    let text = "name: p\nkafka: { brokers: 'k:1' }\nmask_key: k\ndestinations: { d: { duckdb: { path: x } } }\nrules:\n\
- { match: '*.*', names: snake_case, mask: { fullName: hash }, types: { 'tinyint(1)': boolean }, where: 'id > 1' }";
    let config = skidway_config::Config::parse(text, checkout()).unwrap();
    let model = model("id INT PRIMARY KEY, fullName TEXT, ok BOOL");
    let subject = Subject {
        layout: Arc::new(model.layout()),
        flags: model.flags(),
        rules: vec![0],
        aliases: Default::default(),
    };
    let shaper = Rulebook::new(&config).unwrap().shaper(&table, subject).unwrap().unwrap();
    let shape = Shape {
        table: table.clone(),
        number: 5,
        at: Default::default(),
        route: Arc::new(route),
        topic: Address::split(&address).0.into(),
        layout: Arc::clone(&shaper.layout),
        lineage: Lineage::Fresh,
        shaped: Some(Arc::clone(&shaper.shaped)),
    };
    let replay = Replay {
        id: "1".into(),
        from: Some([3, 4].into_iter().collect()),
        lives: [("main/1".into(), 9)].into(),
    };
    let records = [
        Control::Order {
            destination: "local".into(),
            topic: shape.topic.clone(),
            order: Order::Replay(replay),
        },
        Control::Notice { source: SOURCE.into(), generation: 1, notice: Notice::Shape(shape) },
        Control::Purge { origin: Origin { source: SOURCE.into(), name: table }, through: 5 },
    ];
    let lines = records.iter().map(key_and_value);
    let header =
        Writer { source: SOURCE, generation: 1, tag: Address::parse(&address).tag }.header();
    assert_golden("v3/routes.txt", lines.chain([format!("{address} {header}\n")]).collect());
}

#[test]
fn keyless_tables_and_verifications_are_written_in_version_4() {
    let (table, layout) = (TableName::new("db", "t"), model("word TEXT").layout().numbered());
    let route = Route::direct(&table);
    let schemas = Schemas::new(&route.target, &layout);
    let shape = Shape {
        table: table.clone(),
        number: 5,
        at: Default::default(),
        route: Arc::new(route),
        topic: "p.db.t".into(),
        layout: Arc::new(layout),
        lineage: Lineage::Fresh,
        shaped: None,
    };
    let status = TableStatus { is_torn: true, ..TableStatus::new(State::Live) };
    let verification = Verification {
        time: 7,
        missing: 1,
        sample_percent: Some(0.5),
        ..Verification::new(Verdict::Different, None)
    };
    let origin = Origin { source: SOURCE.into(), name: table.clone() };
    let records = [Notice::Shape(shape), Notice::Table { table, status }]
        .map(|notice| Control::Notice { source: SOURCE.into(), generation: 1, notice })
        .into_iter()
        .chain([Control::Verified { origin, destination: "local".into(), verification }]);
    let lines = records.map(|record| key_and_value(&record));
    assert_golden(
        "v4/keyless.txt",
        lines.chain([format!("{}\n{}\n", schemas.key, schemas.schema_key(5))]).collect(),
    );
}

fn assert_progress_is_written_as_it_was(file: &str) {
    let text = golden(file, || unreachable!("it was taken from a warehouse"));
    let progress: skidway_sink::Progress = stored::decode(text.trim().as_bytes()).unwrap();
    assert_eq!(stored::encode(&progress), text.trim());
}

#[test]
fn the_progress_of_a_fan_in_target_is_written_in_version_2() {
    assert_progress_is_written_as_it_was("v2/progress.json");
}

#[test]
fn adoptions_are_written_in_version_5_and_a_layout_in_version_3_of_the_progress() {
    let origin = Origin { source: SOURCE.into(), name: TableName::new("shop", "orders") };
    let handover = Handover {
        target: Route::direct(&origin.name).target,
        identity: "1700000000000".into(),
        time: 7,
        is_proven: true,
    };
    let records = [
        Control::Adopt { origin: origin.clone() },
        Control::Handover { origin, destination: "bq".into(), handover },
    ];
    let lines = records.map(|record| key_and_value(&record));
    assert_golden("v5/adoption.txt", lines.concat());

    assert_progress_is_written_as_it_was("v5/progress.json");
}
