//! The life of a table: which ones are captured, when they are copied, and when they pause.

use anyhow::{Result, ensure};
use skidway_tests::oracle::{self, Expected};
use skidway_tests::warehouse::Warehouse;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS, change_items};

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            a_foreign_table_is_never_written,
            a_batch_larger_than_memory_loads,
            add_column_and_truncate_need_no_copy,
            a_dropped_table_keeps_its_rows_until_it_is_made_again,
            patterns_follow_new_databases_and_tables,
            a_table_without_its_named_key_pauses_alone,
            backfill_can_be_turned_off,
            an_idle_table_is_not_written,
        ]
    );
}

fn a_foreign_table_is_never_written(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.sql("CREATE TABLE taken (id INT PRIMARY KEY); INSERT INTO taken VALUES (1), (2)")?;
    let schema = &scenario.name;
    Warehouse::write(&scenario.warehouse_path())?.execute(&format!(
        "CREATE SCHEMA {schema}; CREATE TABLE {schema}.taken AS SELECT 77 AS id"
    ))?;
    scenario.fails_to_catch_up(&["taken"])?;

    let service = scenario.start("run")?;
    scenario.sql("INSERT INTO taken VALUES (3)")?;
    change_items(scenario, 1)?;
    scenario.wait_until_equal(&[scenario.source_table(ITEMS)?])?;
    let status = scenario.wait_for_status("taken", "/destinations/0/state", "paused")?;
    ensure!(status["destinations"][0]["reason"].is_string(), "{status}");
    {
        let warehouse = Warehouse::write(&scenario.warehouse_path())?;
        let rows = warehouse.rows(&format!("FROM {schema}.taken"))?;
        assert_eq!(rows, [[Some("77".to_owned())]]);
        let target = warehouse.target(schema, "taken")?;
        ensure!(target.state == "paused" && !target.reason.is_empty(), "{target:?}");
        warehouse.execute(&format!("DROP TABLE {schema}.taken"))?;
    }
    scenario.finish(&[&service])
}

fn a_batch_larger_than_memory_loads(scenario: &mut Scenario) -> Result<()> {
    scenario.configure(|settings| settings.memory = Some("1MiB"))?;
    workload::create_items(scenario, 10_000)?;
    scenario.catch_up_and_compare()?;
    // 15 MB in one transaction, with a row's versions far apart in it.
    scenario.sql(
        "BEGIN;
         UPDATE items SET version = 1, label = REPEAT(MD5(id), 20);
         DELETE FROM items WHERE id % 3 = 0;
         UPDATE items SET version = 2 WHERE id % 3 = 1 ORDER BY id DESC;
         INSERT INTO items SELECT id + 1, 3, label FROM items WHERE id % 6 = 2;
         COMMIT",
    )?;

    // That it cannot load without a place to spill shows that it does spill.
    scenario.environment.push(("TMPDIR", "no-such-directory"));
    let hindered = scenario.spawn(&["run"])?;
    scenario.wait_for_log(&hindered, "spill_failed")?;
    drop(hindered);
    scenario.environment.pop();
    scenario.catch_up_and_compare()
}

fn add_column_and_truncate_need_no_copy(scenario: &mut Scenario) -> Result<()> {
    let add_columns = |round: u32| {
        scenario.sql(&format!(
            "ALTER TABLE items ADD COLUMN text{round} VARCHAR(12) NOT NULL DEFAULT 'it''s new' FIRST;
             ALTER TABLE items ADD fee{round} DECIMAL(6,2) DEFAULT -1.50, ADD empty{round} INT;
             ALTER TABLE items ADD COLUMN count{round} INT UNSIGNED NOT NULL DEFAULT 7 AFTER id"
        ))?;
        change_items(scenario, round)?;
        scenario.sql(&format!("UPDATE items SET fee{round} = NULL WHERE id = 20"))
    };
    let truncate = || {
        scenario.sql("INSERT INTO items (id, version) VALUES (999, 0); TRUNCATE TABLE items")?;
        workload::insert_items(scenario, 3, 30)
    };
    workload::create_items(scenario, 50)?;
    scenario.catch_up_and_compare()?;
    let copied = scenario.copied_records(ITEMS)?;

    add_columns(1)?;
    scenario.catch_up_and_compare()?;
    truncate()?;
    scenario.catch_up_and_compare()?;

    let service = scenario.start("run")?;
    change_items(scenario, 3)?;
    scenario.converge()?;
    add_columns(4)?;
    scenario.converge()?;
    truncate()?;
    scenario.finish(&[&service])?;
    assert_eq!(scenario.copied_records(ITEMS)?, copied, "copied records");
    Ok(())
}

fn a_dropped_table_keeps_its_rows_until_it_is_made_again(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    let service = scenario.start("run")?;
    scenario.converge()?;
    change_items(scenario, 1)?;
    let last_contents = scenario.source_table(ITEMS)?;
    scenario.sql("DROP TABLE items")?;
    scenario.wait_for_status(ITEMS, "/state", "dropped")?;
    scenario.wait_until("the warehouse shows the drop", || {
        last_contents.compare(&scenario.warehouse()?, "dropped")
    })?;

    scenario.sql(
        "CREATE TABLE items (code CHAR(2) PRIMARY KEY, version DATE);
         INSERT INTO items VALUES ('a', '2020-01-01'), ('b', NULL)",
    )?;
    scenario.finish(&[&service])?;

    scenario.sql("INSERT INTO items VALUES ('c', NULL); DROP TABLE items")?;
    workload::create_items(scenario, 3)?;
    scenario.catch_up_and_compare()
}

fn patterns_follow_new_databases_and_tables(scenario: &mut Scenario) -> Result<()> {
    let name = scenario.name.clone();
    scenario.configure(|settings| settings.tables = vec![format!("{name}_shop*.order*")])?;
    let create = |database: &str, table: &str| -> Result<Expected> {
        let database = format!("{name}_{database}");
        scenario.sql(&format!(
            "CREATE DATABASE IF NOT EXISTS {database}; USE {database};
             CREATE TABLE {table} (id INT PRIMARY KEY, origin TEXT);
             INSERT INTO {table} VALUES (1, '{database}'), (2, '{table}')"
        ))?;
        Expected::read(&mut scenario.session()?, &database, table)
    };
    let mut captured = vec![create("shop1", "orders")?];
    create("shop1", "secrets")?;
    let service = scenario.start("run")?;
    scenario.wait_until_equal(&captured)?;

    create("office", "orders")?;
    create("shop2", "preorders")?;
    captured.extend([create("shop2", "orders")?, create("shop1", "order_lines")?]);
    scenario.wait_until_equal(&captured)?;
    service.terminate()?.exited(0)?;

    captured.push(create("shop3", "orders")?);
    scenario.catch_up("run")?;
    oracle::compare(&captured, &scenario.warehouse()?)?;
    let mut topics = scenario.kafka.topics()?;
    topics.retain(|topic| topic.starts_with(&format!("{name}.{name}")));
    assert_eq!(topics.len(), captured.len(), "{topics:?}");
    Ok(())
}

fn a_table_without_its_named_key_pauses_alone(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.configure(|settings| settings.rules.push("{ match: '*.*', key: absent }".into()))?;
    scenario.sql("CREATE TABLE visits (n INT, UNIQUE (n)); INSERT INTO visits VALUES (1), (2)")?;
    scenario.fails_to_catch_up(&["visits", "no column absent"])?;
    scenario.source_table(ITEMS)?.compare(&scenario.warehouse()?, "live")?;
    let status = scenario.status_of("visits")?;
    assert_eq!(status["state"], "paused");
    let reason = status["reason"].as_str().unwrap_or_default();
    ensure!(reason.to_lowercase().contains("key"), "{status}");

    let service = scenario.start("run")?;
    scenario.sql("INSERT INTO visits VALUES (3)")?;
    change_items(scenario, 1)?;
    scenario.wait_until_equal(&[scenario.source_table(ITEMS)?])?;
    scenario.sql("ALTER TABLE visits ADD PRIMARY KEY (n)")?;
    scenario.finish(&[&service])
}

fn backfill_can_be_turned_off(scenario: &mut Scenario) -> Result<()> {
    let items = format!("{}.items", scenario.name);
    scenario.configure(|settings| settings.without_backfill = vec![items.clone()])?;
    workload::create_items(scenario, 10)?;
    scenario.sql("CREATE TABLE other (id INT PRIMARY KEY); INSERT INTO other VALUES (1)")?;
    scenario.catch_up("run")?;
    change_items(scenario, 1)?;
    scenario.catch_up("run")?;

    let other = scenario.source_table("other")?;
    let warehouse = scenario.warehouse()?;
    other.compare(&warehouse, "live")?;
    let ids = warehouse.column(&format!("SELECT id FROM {items} ORDER BY id"))?;
    assert_eq!(ids, ["-1", "2"], "only the rows that changed");
    assert_eq!(scenario.copied_records(ITEMS)?, 0);
    drop(warehouse);

    scenario.command(&["backfill", "start", "no.such"])?.exited(2)?.says(&["no.such"])?;
    scenario.command(&["backfill", "start", &items])?.exited(0)?;
    scenario.catch_up_and_compare()?;
    assert_eq!(scenario.copied_records("other")?, 1, "only the table asked for is copied again");
    Ok(())
}

fn an_idle_table_is_not_written(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.sql("CREATE TABLE idle (id INT PRIMARY KEY); INSERT INTO idle VALUES (1)")?;
    let loaded_at = |table: &str, id: u32| -> Result<i64> {
        scenario.warehouse()?.value(&format!(
            "SELECT epoch_us(_skidway_loaded_at) FROM {}.{table} WHERE id = {id}",
            scenario.name
        ))
    };
    scenario.catch_up_and_compare()?;
    let untouched = || anyhow::Ok((loaded_at("idle", 1)?, loaded_at(ITEMS, 10)?));
    let (untouched_before, changed_before) = (untouched()?, loaded_at(ITEMS, 2)?);
    change_items(scenario, 1)?;
    scenario.catch_up_and_compare()?;
    assert_eq!(untouched()?, untouched_before);
    ensure!(loaded_at(ITEMS, 2)? > changed_before, "a changed row kept its load time");
    Ok(())
}
