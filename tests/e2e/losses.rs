//! Something that Skidway relies on is deleted, and it repairs the warehouse by itself.

use std::fs;

use anyhow::{Result, ensure};

use skidway_tests::warehouse::Warehouse;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS, change_items};

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::OwnMysql(&[]), [purged_binlog]);
    add!(
        suite,
        Servers::Shared,
        [
            warehouse_file_deleted_while_stopped,
            warehouse_file_deleted_under_writes,
            warehouse_table_dropped,
            state_topic_deleted_after_add_column,
            data_topic_deleted_before_the_sink_read_it,
            data_topic_deleted_while_running,
        ]
    );
}

fn purged_binlog(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 100)?;
    scenario.catch_up_and_compare()?;
    change_items(scenario, 1)?;
    scenario.sql("ALTER TABLE items ADD COLUMN unseen INT DEFAULT 5")?;
    // MySQL keeps a file for as long as the last extractor's connection lingers on it.
    scenario.wait_until("the old binlogs are gone", || {
        let mut session = scenario.session()?;
        session.execute("FLUSH BINARY LOGS")?;
        let newest: String = session.value("SHOW BINARY LOG STATUS")?;
        session.execute(&format!("PURGE BINARY LOGS TO '{newest}'"))?;
        let files = session.column("SHOW BINARY LOGS")?;
        ensure!(files == [newest], "{files:?} remain");
        Ok(())
    })?;
    change_items(scenario, 2)?;
    scenario.catch_up_and_compare()?;
    change_items(scenario, 3)?;
    scenario.catch_up_and_compare()
}

fn warehouse_file_deleted_while_stopped(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 100)?;
    scenario.catch_up_and_compare()?;
    scenario.sql("TRUNCATE items")?;
    workload::insert_items(scenario, 1, 10)?;
    scenario.sql("ALTER TABLE items ADD COLUMN colour VARCHAR(9) DEFAULT 'red'")?;
    change_items(scenario, 1)?;
    scenario.catch_up_and_compare()?;

    fs::remove_file(scenario.warehouse_path())?;
    // The sink alone rebuilds it, from the topics.
    scenario.catch_up("sink")?;
    scenario.assert_equal()
}

fn warehouse_file_deleted_under_writes(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 2000)?;
    scenario.sql("CREATE TABLE idle (id INT PRIMARY KEY); INSERT INTO idle VALUES (1), (2)")?;
    let service = scenario.start("run")?;
    scenario.converge()?;
    let writer = workload::churn(scenario, 3000)?;
    scenario.wait_for_records(ITEMS, 200)?;
    fs::remove_file(scenario.warehouse_path())?;
    writer.advance(200)?;
    writer.stop()?;
    scenario.finish(&[&service])
}

fn warehouse_table_dropped(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 100)?;
    let drop_table = || {
        let drop = format!("DROP TABLE {}.items", scenario.name);
        Warehouse::write(&scenario.warehouse_path())?.execute(&drop)
    };
    scenario.catch_up_and_compare()?;
    drop_table()?;
    scenario.catch_up_and_compare()?;

    let service = scenario.start("run")?;
    change_items(scenario, 1)?;
    scenario.converge()?;
    drop_table()?;
    change_items(scenario, 2)?;
    scenario.finish(&[&service])
}

fn state_topic_deleted_after_add_column(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 100)?;
    scenario.catch_up_and_compare()?;
    scenario.sql("ALTER TABLE items ADD COLUMN colour VARCHAR(9) DEFAULT 'red' AFTER id")?;
    scenario.sql("UPDATE items SET colour = 'blue' WHERE id > 90")?;
    scenario.catch_up_and_compare()?;
    let before = scenario.changes(ITEMS)?;

    change_items(scenario, 1)?;
    delete_topic(scenario, &format!("{}._state", scenario.name))?;
    change_items(scenario, 2)?;
    scenario.catch_up_and_compare()?;
    scenario.sql("ALTER TABLE items ADD COLUMN size INT DEFAULT 3")?;
    change_items(scenario, 3)?;
    scenario.catch_up_and_compare()?;

    let after = scenario.changes(ITEMS)?;
    let (old, new) = (&before[before.len() - 1], &after[before.len()]);
    ensure!(new.sort_key[0] > old.sort_key[0], "the epoch did not rise");
    ensure!(new.generation > old.generation, "the generation fell back");
    Ok(())
}

fn data_topic_deleted_before_the_sink_read_it(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 100)?;
    scenario.catch_up_and_compare()?;
    change_items(scenario, 1)?;
    scenario.catch_up("extract")?;
    delete_topic(scenario, &scenario.topic(ITEMS))?;
    // The new topic outgrows the old one, so the sink's stored offset exists in it too.
    workload::insert_items(scenario, 101, 400)?;
    scenario.catch_up_and_compare()
}

fn data_topic_deleted_while_running(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 100)?;
    let service = scenario.start("run")?;
    scenario.converge()?;
    change_items(scenario, 1)?;
    scenario.kafka.delete_topic(&scenario.topic(ITEMS))?;
    change_items(scenario, 2)?;
    scenario.finish(&[&service])?;

    // The new topic holds the whole table again.
    fs::remove_file(scenario.warehouse_path())?;
    scenario.catch_up_and_compare()
}

fn delete_topic(scenario: &Scenario, topic: &str) -> Result<()> {
    scenario.kafka.delete_topic(topic)?;
    scenario.wait_until("the topic is gone", || {
        let topics = scenario.kafka.topics()?;
        ensure!(!topics.iter().any(|name| name == topic), "it is listed");
        Ok(())
    })
}
