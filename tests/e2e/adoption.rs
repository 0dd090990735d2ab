//! `skidway adopt`: what it refuses, and what becomes of a table whose topic has no copy.

use anyhow::{Context, Result};
use skidway_tests::destination::Kind;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS};

pub fn register(suite: &mut Suite) {
    for kind in Kind::ALL {
        add!(suite, on kind, [it_then_lives_as_any_other_table]);
    }
    add!(
        suite,
        Servers::Shared,
        [
            what_does_not_fit_is_refused,
            a_copy_in_the_topic_is_merged_over_it,
            a_handover_is_for_one_table_once,
            a_topic_without_a_copy_is_not_replayed
        ]
    );
}

/// `items` in MySQL, and in the warehouse with these rows of `id` and `version`.
fn set_up(scenario: &Scenario, rows: &str) -> Result<()> {
    workload::create_items(scenario, 4)?;
    scenario.sql("UPDATE items SET label = NULL")?;
    let warehouse = scenario.writable_warehouse()?;
    warehouse.execute(&format!("CREATE SCHEMA {}", warehouse.schema(&scenario.name)))?;
    drop(warehouse);
    create_foreign(scenario, rows)
}

fn create_foreign(scenario: &Scenario, rows: &str) -> Result<()> {
    let (number, text) = match scenario.kind() {
        Kind::DuckDb => ("INTEGER", "VARCHAR"),
        Kind::BigQuery => ("INT64", "STRING"),
        Kind::Snowflake => ("NUMBER(20,0)", "VARCHAR"),
        Kind::Databricks => ("BIGINT", "STRING"),
    };
    let create = format!("CREATE TABLE {{}} (id {number}, version {number}, label {text})");
    plant(
        scenario,
        &[
            "DROP TABLE IF EXISTS {}",
            &create,
            &format!("INSERT INTO {{}} (id, version) VALUES {rows}"),
        ],
    )
}

fn plant(scenario: &Scenario, statements: &[&str]) -> Result<()> {
    crate::verify::plant(scenario, ITEMS, statements)
}

fn adopt(scenario: &Scenario, flags: &[&str], code: i32, phrases: &[&str]) -> Result<()> {
    let pattern = format!("{}.*", scenario.name);
    scenario.command(&[&["adopt", &pattern], flags].concat())?.exited(code)?.says(phrases).map(drop)
}

fn it_then_lives_as_any_other_table(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, "(1, 0)")?;
    let strict = "CREATE TABLE {} (old DATE NOT NULL, _skidway_seq DATE)";
    plant(scenario, &["DROP TABLE {}", strict])?;
    adopt(scenario, &[], 1, &["is NOT NULL, and MySQL has none", "another pipeline has written"])?;
    create_foreign(scenario, "(1, 0), (2, 0), (3, 0), (3, 7), (4, 0)")?;
    adopt(scenario, &["--yes", "--timeout", "1ms"], 1, &["Run this again"])?;
    scenario.catch_up("run")?;
    scenario.command(&["status"])?.exited(0)?.says(&["adoption_unverified"])?;
    let service = scenario.start("run")?;
    adopt(scenario, &[], 0, &["is to be verified"])?;
    adopt(scenario, &["--yes"], 0, &["id=3", "equal after a repair"])?;
    assert!(scenario.status_of(ITEMS)?["destinations"][0]["reason"].is_null());

    scenario.sql("ALTER TABLE items ADD COLUMN colour INT DEFAULT 5")?;
    workload::change_items(scenario, 1)?;
    scenario.converge()?;
    assert_eq!((scenario.copied_records(ITEMS)?, scenario.floors()?), (1, 0));
    let items = format!("{}.items", scenario.name);
    scenario.command(&["replay", &items])?.exited(1)?.says(&["was adopted", "backfill start"])?;
    service.terminate()?.exited(0)?;

    // Its topic alone would give a part of it.
    plant(scenario, &["DROP TABLE {}"])?;
    scenario.catch_up_and_compare()
}

fn what_does_not_fit_is_refused(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, "(1, 0)")?;
    plant(scenario, &["ALTER TABLE {} ALTER version TYPE VARCHAR", "ALTER TABLE {} DROP label"])?;
    scenario.sql("CREATE TABLE unkeyed (id INT); CREATE TABLE new (id INT PRIMARY KEY)")?;
    crate::verify::plant(scenario, "unkeyed", &["CREATE TABLE {} (id INTEGER)"])?;
    adopt(
        scenario,
        &["--yes"],
        1,
        &[
            "its column version is VARCHAR, and must be INTEGER",
            "it has no column label",
            "it has no key in MySQL",
            "does not exist, and is copied like any other",
            "Nothing was changed",
        ],
    )?;
    scenario.sql("CREATE TABLE ITEMS (id INT PRIMARY KEY)")?;
    adopt(scenario, &[], 1, &["another target has the same name"])?;
    scenario.command(&["adopt", "no.such"])?.exited(2)?.says(&["matches no table"])?;

    // The sink looks again, as the table may have changed since.
    scenario.sql("DROP TABLE unkeyed, ITEMS")?;
    create_foreign(scenario, "(1, 0)")?;
    adopt(scenario, &["--yes", "--timeout", "1ms"], 1, &["recorded"])?;
    plant(scenario, &["ALTER TABLE {} ALTER version TYPE VARCHAR"])?;
    scenario.fails_to_catch_up(&["its column version is VARCHAR", "type_conflict"])
}

fn a_copy_in_the_topic_is_merged_over_it(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, "(1, 9), (5, 0)")?;
    let service = scenario.start("run")?;
    scenario.wait_for_status(ITEMS, "/destinations/0/state", "paused")?;
    adopt(scenario, &["--yes"], 0, &["whole copy already", "equal"])?;
    assert_eq!(scenario.copied_records(ITEMS)?, 4);
    scenario.finish(&[&service])
}

fn a_handover_is_for_one_table_once(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, "(1, 0), (2, 0), (3, 0), (4, 0)")?;
    adopt(scenario, &["--yes", "--timeout", "1ms"], 1, &["recorded"])?;
    scenario.catch_up_and_compare()?;
    let is_refused = |scenario: &Scenario| scenario.fails_to_catch_up(&["table_not_ours"]);
    create_foreign(scenario, "(1, 0)")?;
    is_refused(scenario).context("in its place")?;

    std::fs::remove_file(scenario.warehouse_path())?;
    let warehouse = scenario.writable_warehouse()?;
    warehouse.execute(&format!("CREATE SCHEMA {}", warehouse.schema(&scenario.name)))?;
    drop(warehouse);
    create_foreign(scenario, "(1, 0)")?;
    is_refused(scenario).context("in another file")?;

    plant(scenario, &["ALTER TABLE {} RENAME TO other"])?;
    let rule = format!("{{ match: '*.items', into: {}.other, fan_in: false }}", scenario.name);
    scenario.configure(|settings| settings.rules.push(rule))?;
    is_refused(scenario).context("under another name")
}

fn a_topic_without_a_copy_is_not_replayed(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, "(1, 0), (2, 0), (3, 0), (4, 0)")?;
    scenario.configure(|settings| settings.without_backfill.push("*.*".into()))?;
    let _service = scenario.start("run")?;
    scenario.wait_for_status(ITEMS, "/destinations/0/state", "paused")?;
    adopt(scenario, &["--yes"], 0, &["it is not copied"])?;
    scenario.command(&["replay", "*.items"])?.exited(1)?.says(&["was adopted"]).map(drop)
}
