//! What the commands print, and how the services stop.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skidway_tests::kafka::Message;
use skidway_tests::mysql::PASSWORD;
use skidway_tests::process::{self, Process};

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS, change_items};

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            the_demo_ends_equal,
            signals_flush_and_exit,
            each_service_catches_up_alone,
            status_reports_without_a_running_service,
            query_reads_while_the_sink_runs,
            a_reader_delays_loads_and_loses_none,
            logs_are_json_without_secrets_or_values,
        ]
    );
}

fn the_demo_ends_equal(scenario: &mut Scenario) -> Result<()> {
    let mut demo = process::command(Path::new(env!("CARGO_BIN_EXE_demo")));
    demo.arg("3").env("SKIDWAY_DEMO_DIR", scenario.directory.join("demo"));
    let outcome = Process::spawn(demo, scenario.directory.join("demo"))?.finish()?;
    outcome.exited(0)?.says(&["are equal"]).map(drop)
}

fn signals_flush_and_exit(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.configure(|settings| settings.flush_every = Some("1h"))?;
    scenario.catch_up_and_compare()?;
    let topic = scenario.topic(ITEMS);

    let stops = [Process::terminate, Process::interrupt];
    for (round, stop) in (1..).zip(stops) {
        let service = scenario.start("run")?;
        // The first changes show that it is running; the second come after any load at start-up.
        for round in [2 * round - 1, 2 * round] {
            change_items(scenario, round)?;
            scenario.wait_until("the changes are in Kafka", || {
                let end = scenario.kafka.end_offset(&topic)?;
                ensure!(end >= 10 + 3 * i64::from(round), "the topic ends at {end}");
                Ok(())
            })?;
        }
        stop(&service)?.exited(0)?;
        scenario.assert_equal()?;
    }
    scenario.catch_up_and_compare()?;
    let records = scenario.kafka.end_offset(&topic)?;
    assert_eq!(records, 10 + 3 * 4, "a clean stop repeats nothing");
    Ok(())
}

fn each_service_catches_up_alone(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.configure(|settings| settings.flush_every = Some("1h"))?;
    for round in 1..=2 {
        scenario.catch_up("extract")?;
        let extracted = scenario.source_table(ITEMS)?;
        change_items(scenario, round)?;
        scenario.catch_up("sink")?;
        extracted.compare(&scenario.warehouse()?, "live")?;
    }
    Ok(())
}

fn status_reports_without_a_running_service(scenario: &mut Scenario) -> Result<()> {
    let insert = |id: u32| {
        scenario.sql(&format!(
            "SET sql_mode = ''; INSERT INTO events VALUES ({id}, '0000-00-00'), (-{id}, NULL)"
        ))
    };
    scenario.sql("CREATE TABLE events (id INT PRIMARY KEY, day DATE)")?;
    insert(1)?;
    scenario.catch_up_and_compare()?;
    insert(2)?;
    scenario.catch_up_and_compare()?;

    let status = scenario.status()?;
    assert_eq!(status["sources"][0]["name"], "main");
    ensure!(status["sources"][0]["watermark_age_seconds"].is_number(), "{status}");
    for (pointer, expected) in [
        ("/source", json!("main")),
        ("/database", json!(scenario.name)),
        ("/table", json!("events")),
        ("/topic", json!(scenario.topic("events"))),
        ("/state", json!("live")),
        ("/reason", Value::Null),
        ("/invalid_dates", json!(2)),
        ("/dead_letters", json!(0)),
        ("/destinations/0/name", json!("local")),
        ("/destinations/0/state", json!("live")),
    ] {
        let found = status["tables"][0].pointer(pointer);
        assert_eq!(found, Some(&expected), "{pointer} in {status}");
    }
    scenario.command(&["status"])?.exited(0)?.says(&["events", "live"])?;

    // With the extractor stopped the table grows stale; with it running, an idle table is fresh.
    let freshness_becomes = |what: &str, holds: fn(f64) -> bool| {
        scenario.wait_until(what, || {
            let status = scenario.status_of("events")?;
            let seconds = status["destinations"][0]["freshness_seconds"].as_f64();
            ensure!(seconds.is_some_and(holds), "{status}");
            Ok(())
        })
    };
    let _sink = scenario.start("sink")?;
    freshness_becomes("the table is stale", |seconds| seconds > 8.0)?;
    let _extractor = scenario.start("extract")?;
    freshness_becomes("the table is fresh", |seconds| seconds < 8.0)
}

fn query_reads_while_the_sink_runs(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 500)?;
    scenario.sql("INSERT INTO items VALUES (-1, 7, 'größe'), (-2, 8, NULL)")?;
    let service = scenario.start("run")?;
    scenario.converge()?;
    let writer = workload::churn(scenario, 500)?;

    let items = format!("{}.items", scenario.name);
    let select = format!("SELECT id, label FROM {items} WHERE id < 0 ORDER BY id");
    for _ in 0..10 {
        writer.advance(20)?;
        let outcome = scenario.command(&["query", &select, "--json"])?.exited(0)?;
        assert_eq!(
            serde_json::from_str::<Value>(&outcome.stdout)?,
            json!([{"id": -2, "label": null}, {"id": -1, "label": "größe"}])
        );
    }
    let query = |sql: &str| scenario.command(&["query", sql]);
    query(&select)?.exited(0)?.says(&["label", "größe"])?;
    query("SELECT * FROM nowhere")?.exited(1)?.says(&["nowhere"])?;
    query(&format!("DELETE FROM {items}"))?.exited(1)?;
    writer.stop()?;
    scenario.finish(&[&service])
}

fn a_reader_delays_loads_and_loses_none(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 500)?;
    let service = scenario.start("run")?;
    scenario.converge()?;
    let reader = scenario.warehouse()?;
    let writer = workload::churn(scenario, 1000)?;
    scenario.wait_for_records(ITEMS, 600)?;
    writer.stop()?;
    drop(reader);
    scenario.finish(&[&service])
}

fn logs_are_json_without_secrets_or_values(scenario: &mut Scenario) -> Result<()> {
    const VALUE: &str = "a-private-value";
    scenario.configure(|settings| settings.chunk_rows = Some(1))?;
    scenario.sql(&format!(
        "SET sql_mode = '';
         CREATE TABLE people (name VARCHAR(40) PRIMARY KEY, born DATE);
         INSERT INTO people VALUES ('{VALUE} 1', '0000-00-00'), ('{VALUE} 2', NULL)"
    ))?;
    let service = scenario.start("run")?;
    scenario.converge()?;
    let garbage = Message { key: VALUE.into(), value: VALUE.into(), ..Message::default() };
    scenario.kafka.append(&scenario.topic("people"), &garbage)?;
    scenario.sql(&format!(
        "SET sql_mode = '';
         INSERT INTO people VALUES ('{VALUE} 3', NULL);
         ALTER TABLE people ADD COLUMN note VARCHAR(40) DEFAULT '{VALUE}';
         ALTER TABLE people MODIFY name VARCHAR(30) COMMENT '{VALUE}';
         SET binlog_format = STATEMENT;
         UPDATE people SET note = '{VALUE} 4'"
    ))?;
    scenario.converge()?;

    let outcome = service.terminate()?.exited(0)?;
    assert_eq!(outcome.stdout, "");
    ensure!(outcome.stderr.contains("people"), "the log names no table");
    for line in outcome.stderr.lines() {
        let entry: Value = serde_json::from_str(line).with_context(|| line.to_owned())?;
        ensure!(entry.is_object(), "{line}");
        ensure!(!line.contains(VALUE) && !line.contains(PASSWORD), "{line}");
    }
    Ok(())
}
