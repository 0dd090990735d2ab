//! The settings that make a change wait for a person, or remove what MySQL has dropped.

use anyhow::{Result, ensure};
use skidway_tests::destination::Kind;
use skidway_tests::oracle;
use skidway_tests::versions::{Logging, Version};

use crate::scenario::Scenario;
use crate::steering::caller::{Caller, Via, token_line};
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS, change_items};

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::Shared, [a_schema_change_waits_for_approval, a_drop_waits_for_approval]);
    // Its estimates are the least reliable, and its events tell no charsets.
    add!(
        suite,
        Servers::SharedOf(Version::Mysql57, Logging::Defaults),
        [a_large_copy_waits_for_approval]
    );
    for kind in Kind::ALL {
        add!(suite, on kind, [what_is_dropped_is_removed]);
    }
}

fn set(scenario: &mut Scenario, keys: &str) -> Result<()> {
    scenario.configure(|settings| settings.rules.push(format!(r#"{{ match: "*.*", {keys} }}"#)))
}

fn approve(scenario: &Scenario, table: &str, code: i32) -> Result<()> {
    scenario.command(&["approve", &format!("{}.{table}", scenario.name)])?.exited(code).map(drop)
}

fn a_large_copy_waits_for_approval(scenario: &mut Scenario) -> Result<()> {
    scenario.configure(|settings| settings.approve_above_rows = Some(100))?;
    workload::create_items(scenario, 500)?;
    scenario
        .sql("CREATE TABLE small (id INT PRIMARY KEY, n INT); INSERT INTO small VALUES (1, 300)")?;
    // A first copy has been asked for.
    scenario.catch_up_and_compare()?;
    scenario.sql("CREATE TABLE late (id INT PRIMARY KEY, label TEXT); INSERT INTO late SELECT id, label FROM items")?;
    scenario.catch_up_and_compare()?;
    approve(scenario, ITEMS, 2)?;

    scenario.sql(
        "SET sql_mode = ''; ALTER TABLE items MODIFY label VARCHAR(5); ALTER TABLE small MODIFY n TINYINT",
    )?;
    scenario.fails_to_catch_up(&["copy_awaits_approval", "skidway approve"])?;
    oracle::compare(&[scenario.source_table("small")?], &scenario.warehouse()?)?;
    change_items(scenario, 1)?;
    scenario.fails_to_catch_up(&["copy_awaits_approval"])?;
    assert_eq!((scenario.changes(ITEMS)?.len(), scenario.copied_records(ITEMS)?), (503, 500));
    approve(scenario, ITEMS, 0)?;
    scenario.catch_up_and_compare()?;

    // An approval is for one copy, and a table's size is not that of its last catalog read.
    scenario.sql(
        "INSERT INTO small SELECT id + 1, 0 FROM items WHERE id > 0;
         SET binlog_format = STATEMENT; DELETE FROM small WHERE id = 1; DELETE FROM items WHERE id = 9",
    )?;
    scenario.fails_to_catch_up(&["small on main is paused", "items on main is paused"])?;
    scenario.command(&["backfill", "start", &format!("{}.small", scenario.name)])?.exited(0)?;
    scenario.configure(|settings| settings.approve_above_rows = None)?;
    scenario.catch_up_and_compare()
}

fn a_schema_change_waits_for_approval(scenario: &mut Scenario) -> Result<()> {
    set(scenario, "on_schema_change: pause")?;
    scenario.configure(|settings| settings.top_lines.push(token_line()))?;
    workload::create_items(scenario, 10)?;
    scenario.sql("CREATE TABLE other (id INT PRIMARY KEY)")?;
    scenario.catch_up_and_compare()?;
    let before = scenario.source_table(ITEMS)?;
    scenario.sql(
        "ALTER TABLE items ADD size INT DEFAULT 7, CHANGE version edition BIGINT; UPDATE items SET size = id;
         INSERT INTO other VALUES (1); ALTER TABLE other ENGINE = MyISAM",
    )?;
    scenario.fails_to_catch_up(&[
        "size was added",
        "version was renamed to edition",
        "version became bigint",
    ])?;
    before.compare(&scenario.warehouse()?, "paused")?;
    oracle::compare(&[scenario.source_table("other")?], &scenario.warehouse()?)?;
    // An approval is of what the status has shown.
    scenario.sql("ALTER TABLE items ADD unseen INT")?;
    scenario.catch_up("extract")?;
    approve(scenario, ITEMS, 0)?;
    scenario.fails_to_catch_up(&["has changed: unseen was added"])?;
    approve(scenario, ITEMS, 0)?;
    scenario.catch_up_and_compare()?;

    let service = scenario.start("run")?;
    scenario.sql("ALTER TABLE items DROP label")?;
    scenario.wait_for_status(ITEMS, "/destinations/0/state", "paused")?;
    Caller::new(scenario, Via::Rest, &service)?.on("approve", ITEMS)?;
    scenario.finish(&[&service])?;
    assert_eq!(scenario.copied_records(ITEMS)?, 10);
    Ok(())
}

fn a_drop_waits_for_approval(scenario: &mut Scenario) -> Result<()> {
    set(scenario, "on_schema_change: pause, on_drop: drop")?;
    workload::create_items(scenario, 10)?;
    scenario.catch_up_and_compare()?;
    scenario.sql("DROP TABLE items")?;
    scenario.fails_to_catch_up(&["the table was dropped"])?;
    // Taking the rule back declines it.
    set(scenario, "on_drop: keep")?;
    scenario.catch_up("run")?;
    set(scenario, "on_drop: drop")?;
    scenario.fails_to_catch_up(&["the table was dropped"])?;
    assert_eq!(count(scenario, ITEMS, "*")?, 10);
    approve(scenario, ITEMS, 0)?;
    scenario.catch_up("run")?;
    assert_eq!(count(scenario, ITEMS, "*")?, 0);
    Ok(())
}

fn count(scenario: &Scenario, table: &str, what: &str) -> Result<u32> {
    let warehouse = scenario.warehouse()?;
    let target = warehouse.target(&scenario.name, table)?;
    warehouse.value(&format!(
        "SELECT COUNT({what}) FROM {}",
        warehouse.table(&target.schema, &target.table)
    ))
}

fn what_is_dropped_is_removed(scenario: &mut Scenario) -> Result<()> {
    set(scenario, "on_drop: drop")?;
    workload::create_items(scenario, 10)?;
    scenario.sql(
        "CREATE TABLE gone (id INT PRIMARY KEY); INSERT INTO gone VALUES (1);
         CREATE TABLE moved (id INT PRIMARY KEY); INSERT INTO moved VALUES (1);
         CREATE TABLE rekeyed (old INT PRIMARY KEY, id INT NOT NULL); INSERT INTO rekeyed VALUES (1, 2)",
    )?;
    scenario.catch_up_and_compare()?;
    assert_eq!(count(scenario, ITEMS, "label")?, 10);
    scenario.sql(
        "ALTER TABLE items DROP label, DROP version; ALTER TABLE items ADD version INT;
         DROP TABLE gone; RENAME TABLE moved TO elsewhere; ALTER TABLE rekeyed DROP old, ADD PRIMARY KEY (id)",
    )?;
    scenario.catch_up_and_compare()?;
    ensure!(count(scenario, ITEMS, "label").is_err(), "the column is still there");
    // BigQuery cannot drop a column that it clusters on.
    assert_eq!(
        count(scenario, "rekeyed", "old").ok(),
        (scenario.kind() == Kind::BigQuery).then_some(0)
    );
    assert_eq!([count(scenario, "gone", "*")?, count(scenario, "moved", "*")?], [0, 0]);
    Ok(())
}
