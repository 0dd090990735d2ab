//! The `files` destination: on a real S3 server, and in a local folder.

mod folder;
mod reader;

use std::fs;

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde_json::{Value, json};
use skidway_tests::bucket::{self, Bucket};
use skidway_tests::{live, paths};

use self::reader::{assert_folds_to, files_under};
use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{ITEMS, change_items, churn, create_items, insert_items};

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::Shared, [a_bucket_folds_to_the_source_after_kills_and_a_truncate]);
    if !live::is_wanted() {
        add!(suite, Servers::Shared, [a_buckets_refusals_are_named_and_outlasted]);
        folder::register(suite);
    }
}

fn write_to(scenario: &mut Scenario, files: &Value) -> Result<()> {
    scenario.configure(|settings| settings.files = Some(files.to_string()))
}

fn seaweed(scenario: &mut Scenario) -> Result<Bucket> {
    scenario.environment.push(("AWS_EC2_METADATA_DISABLED", "true"));
    Bucket::on_seaweed(&scenario.directory.join("seaweed"), "raw/mysql")
}

fn assert_bucket_folds(scenario: &Scenario, bucket: &Bucket) -> Result<Vec<String>> {
    let copy = paths::emptied(scenario.directory.join("copy"))?;
    bucket.download(&copy)?;
    assert_folds_to(scenario, &copy.join(format!("{}_{ITEMS}", scenario.name)), &[ITEMS])?;
    files_under(&copy)
}

fn a_bucket_folds_to_the_source_after_kills_and_a_truncate(scenario: &mut Scenario) -> Result<()> {
    let bucket = if live::is_wanted() { Bucket::live(&scenario.name)? } else { seaweed(scenario)? };
    write_to(scenario, &bucket.config())?;
    survive_kills_and_a_truncate(scenario, &bucket).and(bucket.empty())
}

fn survive_kills_and_a_truncate(scenario: &Scenario, bucket: &Bucket) -> Result<()> {
    create_items(scenario, 3000)?;
    scenario.command(&["check"])?.exited(0)?;
    let (extractor, writer) = (scenario.start("extract")?, churn(scenario, 4000)?);
    let sink = scenario.start("sink")?;
    scenario.wait_for_log(&sink, "loaded")?;
    writer.advance(50)?;
    sink.kill()?;
    extractor.kill()?;
    writer.advance(50)?;
    writer.stop()?;
    scenario.catch_up("run")?;
    let before = assert_bucket_folds(scenario, bucket)?;

    scenario.sql("TRUNCATE items")?;
    insert_items(scenario, 2990, 3010)?;
    scenario.catch_up("run")?;
    let after = assert_bucket_folds(scenario, bucket)?;
    ensure!(before.iter().all(|path| after.contains(path)), "a file has gone");

    let folder = format!("{}_{ITEMS}", scenario.name);
    let data = |method| {
        format!(r"{folder}/20\d\d(/\d\d){{4}}/[0-9a-f]{{40}}_mysql-{method}_\d+_\d+_\d+\.avro")
    };
    let kinds = [
        data("backfill-fulldump"),
        data("cdc-binlog"),
        format!(r"{folder}/_floors/[0-9a-f]{{16}}\.json"),
        format!(r"_skidway/{folder}/(progress|status)\.json"),
    ];
    let mut named = 0;
    for kind in kinds {
        let pattern = Regex::new(&format!("^{kind}$"))?;
        let count = after.iter().filter(|path| pattern.is_match(path)).count();
        ensure!(count > 0, "no file is named {kind}: {after:#?}");
        named += count;
    }
    ensure!(named == after.len(), "some file has another name: {after:#?}");
    let status = scenario.directory.join(format!("copy/_skidway/{folder}/status.json"));
    let status: Value = serde_json::from_slice(&fs::read(status)?)?;
    let table = &status["body"]["tables"][0];
    ensure!(table["state"] == "live" && table["boundary"].is_string(), "{status}");
    Ok(())
}

fn a_buckets_refusals_are_named_and_outlasted(scenario: &mut Scenario) -> Result<()> {
    let bucket = seaweed(scenario)?;
    create_items(scenario, 10)?;
    let with = |key: &str, value: Value| {
        let mut config = bucket.config();
        config[key] = value;
        config
    };
    for (config, code) in [
        (with("secret_access_key", json!("another-secret")), "[bucket_login]"),
        (with("access_key_id", json!("reader")), "[bucket_denied]"),
        (
            with("endpoint", json!(format!("http://127.0.0.1:{}", skidway_tests::ports::pick()))),
            "[bucket_unavailable]",
        ),
    ] {
        write_to(scenario, &config)?;
        let said = scenario.command(&["check"])?.exited(1)?.says(&[code, &bucket.path])?;
        let all = said.stdout + &said.stderr;
        ensure!(!all.contains("another-secret") && !all.contains(bucket::SECRET_KEY), "{all}");
    }

    let key = scenario.directory.join("key.txt");
    fs::write(&key, "reader\r\n")?;
    write_to(scenario, &with("access_key_id", json!({"file": "key.txt"})))?;
    let service = scenario.start("run")?;
    scenario.wait_for_log(&service, "bucket_denied")?;
    scenario.wait_for_status(ITEMS, "/destinations/0/state", "paused")?;
    change_items(scenario, 1)?;
    fs::write(&key, "writer")?;
    scenario.command(&["resume", &format!("{}.{ITEMS}", scenario.name)])?.exited(0)?;
    scenario.wait_for_status(ITEMS, "/destinations/0/state", "live")?;
    scenario.command(&["wait"])?.exited(0)?;
    assert_bucket_folds(scenario, &bucket).map(drop)
}
