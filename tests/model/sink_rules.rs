//! What the sink makes of records that no healthy history has, written here by hand.

use std::ops::Range;

use skidway_core::control::{Addition, Lineage, Notice, State};
use skidway_core::stored::Hex;
use skidway_core::{Route, SortKey, TableName};
use skidway_envelope::{Change, MAX_RECORD_BYTES};

use crate::kafka::{DLQ, Kafka};
use crate::mysql::encode;
use crate::script::{Script, states};
use crate::sink::{SinkProcess, config};
use crate::warehouse::Watched;

fn setting() -> (Kafka, SinkProcess) {
    (Kafka::default(), SinkProcess::new())
}

#[test]
fn a_value_that_the_warehouse_refuses_goes_alone_to_the_dlq() {
    let (mut kafka, mut sink) = setting();
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY, doc JSON");
    for (id, doc) in [(1, "[1]"), (2, "{secret"), (3, "true")] {
        let mut row = encode(&vec![Some(id)]);
        row.text(doc);
        script.put(&mut kafka, &row);
    }
    script.load(&mut kafka, &mut sink);
    assert_eq!(sink.lines("SELECT id, doc FROM db.t ORDER BY id"), ["1|[1]", "3|true"]);
    assert_eq!(
        sink.lines("SELECT state, reason FROM _skidway_status"),
        ["live|records sent to the DLQ topic: 1"]
    );
    let [letter] = kafka.from(DLQ, 0) else { panic!("not one letter") };
    let letter = String::from_utf8_lossy(letter.value.as_ref().unwrap());
    assert!(letter.contains("column doc of db.t"), "{letter}");
    assert_eq!(
        letter.matches("{secret").count(),
        1,
        "the value belongs in the record's bytes only"
    );
}

#[test]
fn a_dlq_that_takes_nothing_pauses_only_the_table_that_needs_it() {
    let (mut kafka, mut sink) = setting();
    let bad = Script::new(&mut kafka, "main", "bad", "id INT PRIMARY KEY");
    let mut good = Script::new(&mut kafka, "main", "good", "id INT PRIMARY KEY");
    kafka.append(&bad.topic, None, b"key", Some(b"junk"));
    good.put_numbers(&mut kafka, &[&[1]]);
    kafka.refuses_dead_letters = true;
    good.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["main|bad|paused|kafka_error", "main|good|live|NULL"]);

    kafka.refuses_dead_letters = false;
    sink.sink.probe_now();
    good.load(&mut kafka, &mut sink);
    assert_eq!(kafka.end(DLQ), 1);
}

#[test]
fn the_delete_of_a_key_that_the_warehouse_refuses_pauses_nothing() {
    let (mut kafka, mut sink) = setting();
    let mut script = Script::new(&mut kafka, "main", "t", "other JSON, id JSON, PRIMARY KEY (id)");
    let [refused, taken] = ["{", "1"].map(|text| {
        let mut row = encode(&vec![]);
        row.text(text);
        row.text(text);
        row
    });
    script.change(&mut kafka, skidway_envelope::Change::Delete(&refused));
    script.put(&mut kafka, &taken);
    script.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["main|t|live|NULL"]);
    assert_eq!(sink.lines("SELECT id FROM db.t"), ["1"]);
}

#[test]
fn a_format_that_is_too_new_pauses_its_table_and_spares_the_dlq() {
    let (mut kafka, mut sink) = setting();
    let new = Script::new(&mut kafka, "main", "new", "id INT PRIMARY KEY");
    let mut other = Script::new(&mut kafka, "main", "other", "id INT PRIMARY KEY");
    kafka.append(&new.topic, Some("3:whatever"), b"key", Some(b"value"));
    other.put_numbers(&mut kafka, &[&[1]]);
    other.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["main|new|paused|format_too_new", "main|other|live|NULL"]);
    assert_eq!((sink.lines("SELECT id FROM db.other"), kafka.end(DLQ)), (vec!["1".to_owned()], 0));
}

#[test]
fn a_second_source_for_one_target_is_paused() {
    let (mut kafka, mut sink) = setting();
    let mut first = Script::new(&mut kafka, "west", "t", "id INT PRIMARY KEY");
    let mut second = Script::new(&mut kafka, "east", "t", "id INT PRIMARY KEY");
    second.put_numbers(&mut kafka, &[&[2]]);
    first.put_numbers(&mut kafka, &[&[1]]);
    first.load(&mut kafka, &mut sink);
    second.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["east|t|paused|target_taken", "west|t|live|NULL"]);
    assert_eq!(sink.lines("SELECT id FROM db.t"), ["1"]);

    // The owner's going hands nothing over, until its table has gone too.
    first.set_state(&mut kafka, State::Excluded);
    first.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["east|t|paused|target_taken", "west|t|excluded|NULL"]);
    sink.delete_file();
    second.load(&mut kafka, &mut sink);
    assert_eq!(sink.lines("SELECT id FROM db.t"), ["2"]);
}

#[test]
fn a_topic_that_yields_nothing_pauses_only_its_table() {
    let (mut kafka, mut sink) = setting();
    let mut stuck = Script::new(&mut kafka, "main", "stuck", "id INT PRIMARY KEY");
    let other = Script::new(&mut kafka, "main", "other", "id INT PRIMARY KEY");
    other.load(&mut kafka, &mut sink);
    stuck.put_numbers(&mut kafka, &[&[1]]);
    stuck.publish_watermark(&mut kafka);
    for now in [10_000, 30_000] {
        sink.tick(&mut kafka, 0, now);
    }
    assert_eq!(states(&mut sink), ["main|other|live|NULL", "main|stuck|paused|topic_stalled"]);
    sink.tick(&mut kafka, 1, 40_000);
    assert_eq!(sink.lines("SELECT id FROM db.stuck"), ["1"]);
}

#[test]
fn a_fresh_shape_waits_for_its_own_watermark() {
    let (mut kafka, mut sink) = setting();
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY");
    script.put_numbers(&mut kafka, &[&[1]]);
    script.publish_watermark(&mut kafka);
    script.reshape(&mut kafka, "id INT PRIMARY KEY", Lineage::Fresh);
    sink.tick(&mut kafka, usize::MAX, 2000);
    assert_eq!(sink.lines("SELECT id FROM db.t"), ["1"]);
}

#[test]
fn a_delete_arrives_however_large_or_bad_its_row() {
    let (mut kafka, mut sink) = setting();
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY, doc JSON");
    let row = |id, doc: &str| {
        let mut row = encode(&vec![Some(id)]);
        row.text(doc);
        row
    };
    (1..=3).for_each(|id| script.put(&mut kafka, &row(id, "0")));
    script.load(&mut kafka, &mut sink);
    script.change(&mut kafka, Change::Delete(&row(1, "{not json")));
    script.change(&mut kafka, Change::Delete(&row(2, &"1".repeat(MAX_RECORD_BYTES))));
    script.load(&mut kafka, &mut sink);
    assert_eq!((sink.lines("SELECT id FROM db.t"), kafka.end(DLQ)), (vec!["3".to_owned()], 0));
}

#[test]
fn tenants_of_two_sources_share_a_target_until_their_types_conflict() {
    let (mut kafka, mut sink) = setting();
    let route = Route { fan_in: true, ..Route::direct(&TableName::new("db", "t")) };
    let definitions = "id INT PRIMARY KEY, v INT";
    let mut tenants = ["east", "west"].map(|source| {
        Script::routed(&mut kafka, source, route.clone(), TableName::new("it's", "t"), definitions)
    });
    for tenant in &mut tenants {
        tenant.put_numbers(&mut kafka, &[&[1, 7], &[2, 8]]);
        tenant.load(&mut kafka, &mut sink);
    }
    let [east, _] = &mut tenants;
    east.announce(
        &mut kafka,
        Notice::Floor {
            table: east.origin.name.clone(),
            stamp: SortKey([0, 0, 0, 2]),
            whole_from: None,
        },
    );
    east.load(&mut kafka, &mut sink);
    assert_eq!(
        sink.lines("SELECT _skidway_source, id FROM db.t ORDER BY ALL"),
        ["east|2", "west|1", "west|2"]
    );

    east.reshape(&mut kafka, "id INT PRIMARY KEY, v DATE", Lineage::Fresh);
    east.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["east|t|paused|type_conflict", "west|t|live|NULL"]);
}

#[test]
fn a_table_is_not_called_live_when_retention_has_taken_records() {
    let (mut kafka, mut sink) = setting();
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY");
    script.put_numbers(&mut kafka, &[&[1], &[2]]);
    kafka.starts.insert(script.topic.clone(), 1);
    script.load(&mut kafka, &mut sink);
    assert_eq!(sink.lines("SELECT state, complete_through FROM _skidway_status"), ["copying|NULL"]);
    assert_eq!(kafka.tally["copy command"], 1);
}

#[test]
fn an_idle_tick_does_not_touch_the_warehouse() {
    let (mut kafka, mut sink) = setting();
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY");
    script.put_numbers(&mut kafka, &[&[1]]);
    script.load(&mut kafka, &mut sink);
    let sessions = sink.warehouse.journal().sessions;
    assert!(sessions > 0);
    script.load(&mut kafka, &mut sink);
    assert_eq!(sink.warehouse.journal().sessions, sessions);
}

#[test]
fn rows_that_share_a_new_key_do_not_both_survive() {
    let (mut kafka, mut sink) = setting();
    let mut script = Script::new(&mut kafka, "main", "t", "a INT, b INT, PRIMARY KEY (a, b)");
    script.put_numbers(&mut kafka, &[&[1, 1], &[1, 2]]);
    script.load(&mut kafka, &mut sink);
    script.reshape(&mut kafka, "a INT PRIMARY KEY, b INT", Lineage::Fresh);
    script.put_numbers(&mut kafka, &[&[1, 2]]);
    script.load(&mut kafka, &mut sink);
    assert_eq!(sink.lines("SELECT a, b FROM db.t"), ["1|2"]);
}

#[test]
fn a_dropped_columns_data_is_kept_but_does_not_return_under_its_name() {
    let (mut kafka, mut sink) = setting();
    let mut script =
        Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY, v INT, _skidway_seq INT");
    script.put_numbers(&mut kafka, &[&[1, 5, 6]]);
    script.load(&mut kafka, &mut sink);
    script.reshape(&mut kafka, "id INT PRIMARY KEY", Lineage::Fresh);
    script.put_numbers(&mut kafka, &[&[1]]);
    script.load(&mut kafka, &mut sink);
    assert_eq!(sink.lines("SELECT v, COLUMNS('^mysql__skidway_seq_') FROM db.t"), ["5|6"]);

    let null = Addition { column: "v".into(), fill: Hex(encode(&vec![None]).as_bytes().to_vec()) };
    script.reshape(&mut kafka, "id INT PRIMARY KEY, v INT", Lineage::Added(vec![null]));
    script.load(&mut kafka, &mut sink);
    assert_eq!(sink.lines("SELECT v FROM db.t"), ["NULL"]);
}

#[test]
fn a_load_may_be_larger_than_duckdbs_memory() {
    let (mut kafka, mut sink) = (Kafka::default(), SinkProcess::with_duckdb_memory(128 << 20));
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY, body LONGTEXT");
    for id in 0..200 {
        let mut row = encode(&vec![Some(id % 20)]);
        row.text(&format!("{id:03}").repeat(333_333));
        script.put(&mut kafka, &row);
    }
    script.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["main|t|live|NULL"]);
    assert_eq!(sink.lines("SELECT count(*), min(left(body, 3)) FROM db.t"), ["20|180"]);
}

#[test]
fn a_backlog_of_new_rows_is_merged_at_once_and_one_of_updates_in_slices() {
    let mut sink = SinkProcess::with(config("", ""), 256 << 20, Watched::cramped);
    let mut kafka = Kafka::default();
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY, doc JSON");
    // About 320 rows make a slice. Returns the uploads, the MERGEs, and the rows by their value.
    let mut load = |changes: &[(Range<i64>, &str)]| {
        for (ids, doc) in changes {
            for id in ids.clone() {
                let mut row = encode(&vec![Some(id)]);
                row.text(&format!("{doc:3000}"));
                let change =
                    if *doc == "gone" { Change::Delete(&row) } else { Change::Insert(&row) };
                script.change(&mut kafka, change);
            }
        }
        script.load(&mut kafka, &mut sink);
        let statements = std::mem::take(&mut sink.warehouse.journal().statements);
        let count = |start| {
            statements.iter().filter(|(of, sql)| of == "db.t" && sql.starts_with(start)).count()
        };
        let census = "SELECT trim(doc), count(*), min(id) FROM db.t GROUP BY 1 ORDER BY 1";
        (count("(upload)"), count("MERGE"), sink.lines(census).join(" "))
    };
    let into_nothing = load(&[(0..1100, "1"), (0..1, "gone"), (1..2, "2")]);
    assert_eq!(into_nothing, (1, 1, "1|1098|2 2|1|1".into()));
    assert_eq!(load(&[(0..1100, "3"), (2..3, "gone")]), (4, 4, "3|1099|0".into()));
    let after_one_slice = load(&[(1100..2200, "3")]);
    assert_eq!(after_one_slice, (2, 2, "3|2199|0".into()));
    // The first slice has new rows alone, so the rest are tried together. The last is refused once.
    let mixed = [(3000..3400, "4"), (0..700, "5"), (4..5, "gone"), (5..6, "{"), (6..7, "6")];
    assert_eq!(load(&mixed), (6, 5, "3|1500|700 4|400|3000 5|698|0 6|1|6".into()));
    assert_eq!(kafka.from(DLQ, 0).len(), 1);
}

#[test]
fn new_rows_that_fill_duckdbs_memory_are_loaded() {
    for mode in ["merge", "soft_delete"] {
        let config = config("", &format!("{{match: '*.*', mode: {mode}}}"));
        let mut sink = SinkProcess::with(config, 64 << 20, Watched::new);
        let mut kafka = Kafka::default();
        let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY, body TEXT");
        for id in 0..18_000 {
            let mut row = encode(&vec![Some(id)]);
            row.text(&format!("{id:05}").repeat(720));
            script.put(&mut kafka, &row);
        }
        script.load(&mut kafka, &mut sink);
        assert_eq!(states(&mut sink), ["main|t|live|NULL"]);
        assert_eq!(sink.lines("SELECT count(*), max(left(body, 5)) FROM db.t"), ["18000|17999"]);
    }
}

#[test]
fn a_default_fills_more_rows_than_duckdbs_memory_holds() {
    let (mut kafka, mut sink) = (Kafka::default(), SinkProcess::with_duckdb_memory(64 << 20));
    let mut script = Script::new(&mut kafka, "main", "t", "id INT PRIMARY KEY");
    script.load(&mut kafka, &mut sink);
    sink.execute(
        "INSERT INTO _skidway.db.t (id, _skidway_shape) SELECT range, 0 FROM range(600000)",
    );
    let mut fill = encode(&Vec::new());
    fill.text(&"x".repeat(100));
    let added = Addition { column: "v".into(), fill: Hex(fill.as_bytes().to_vec()) };
    script.reshape(&mut kafka, "id INT PRIMARY KEY, v TEXT", Lineage::Added(vec![added]));
    script.load(&mut kafka, &mut sink);
    assert_eq!(states(&mut sink), ["main|t|live|NULL"]);
    assert_eq!(sink.lines("SELECT count(v) FROM db.t"), ["600000"]);
}
