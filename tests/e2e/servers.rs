//! What only some servers, or some of their settings, do.

use anyhow::{Result, ensure};
use skidway_tests::oracle;
use skidway_tests::versions::{Logging, Version};

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS, change_items};

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::OwnMysql(&["--lower-case-table-names=1"]), [names_are_folded]);
    add!(suite, Servers::OwnMysql(&["--binlog-checksum=NONE"]), [checksums_may_come_and_go]);
    add!(
        suite,
        Servers::Shared,
        [heartbeat_statements_start_no_copy, a_record_of_nearly_64_mib_arrives_whole]
    );
    add!(
        suite,
        Servers::SharedOf(Version::Mariadb, Logging::FullWithGtids),
        [compressed_events_start_no_copy, what_only_mariadb_has_pauses_alone]
    );
    for version in Version::ALL {
        let name = format!("servers::{}::a_copy_under_writes", version.key());
        suite.add(name, Servers::SharedOf(version, Logging::Defaults), a_copy_under_writes);
    }
}

fn a_copy_under_writes(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 600)?;
    scenario.configure(|settings| settings.chunk_rows = Some(5))?;
    let writer = workload::churn(scenario, 3000)?;
    let service = scenario.start("run")?;
    scenario.wait_for_status(ITEMS, "/state", "live")?;
    scenario.command(&["check"])?.exited(0)?;
    if scenario.mysql.version == Version::Mysql57 {
        ensure!(!scenario.session()?.rows("SHOW SLAVE HOSTS")?.is_empty());
    }
    writer.stop()?;
    scenario.finish(&[&service])
}

fn names_are_folded(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.catch_up_and_compare()?;
    scenario.sql(&format!(
        "ALTER TABLE {}.Items ADD Size INT DEFAULT 7; UPDATE ITEMS SET size = 8 WHERE id = 1;
         CREATE TABLE MixedCase (id INT PRIMARY KEY); INSERT INTO MIXEDCASE VALUES (1);
         TRUNCATE mixedCase; INSERT INTO mixedcase VALUES (2)",
        scenario.name.to_uppercase()
    ))?;
    scenario.catch_up_and_compare()?;
    assert_eq!((scenario.copied_records(ITEMS)?, scenario.copied_records("mixedcase")?), (10, 0));
    Ok(())
}

fn checksums_may_come_and_go(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.catch_up_and_compare()?;
    for (round, algorithm) in [(1, "CRC32"), (3, "NONE")] {
        change_items(scenario, round)?;
        scenario.sql(&format!("SET GLOBAL binlog_checksum = {algorithm}"))?;
        change_items(scenario, round + 1)?;
        scenario.catch_up_and_compare()?;
    }
    assert_eq!(scenario.copied_records(ITEMS)?, 10);
    Ok(())
}

/// RDS logs these as statements, with or without the database's name.
fn heartbeat_statements_start_no_copy(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.catch_up_and_compare()?;
    let floors = scenario.floors()?;
    scenario.sql(
        "CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT);
         SET binlog_format = STATEMENT;
         INSERT INTO mysql.rds_heartbeat2(id, value) values (1,1) ON DUPLICATE KEY UPDATE value = 1;
         USE mysql; DELETE FROM rds_heartbeat2 WHERE value > 0",
    )?;
    change_items(scenario, 1)?;
    scenario.catch_up_and_compare()?;
    assert_eq!(scenario.floors()?, floors);
    Ok(())
}

fn a_record_of_nearly_64_mib_arrives_whole(scenario: &mut Scenario) -> Result<()> {
    let insert =
        |id: u32| format!("INSERT INTO large VALUES ({id}, REPEAT(MD5({id}), (63 << 20) / 32))");
    scenario.sql("CREATE TABLE large (id INT PRIMARY KEY, body LONGTEXT)")?;
    scenario.sql(&insert(1))?;
    scenario.catch_up("run")?;
    scenario.sql(&insert(2))?;
    scenario.catch_up("run")?;
    let digests = format!("SELECT md5(body) FROM {}.large ORDER BY id", scenario.name);
    assert_eq!(scenario.warehouse()?.rows(&digests)?, scenario.session()?.rows(&digests)?);
    Ok(())
}

fn compressed_events_start_no_copy(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.catch_up_and_compare()?;
    let (file, offset) = scenario.mysql.head()?;
    scenario.sql("ALTER TABLE items ADD size INT DEFAULT 7")?;
    change_items(scenario, 1)?;
    let events =
        scenario.session()?.rows(&format!("SHOW BINLOG EVENTS IN '{file}' FROM {offset}"))?;
    for kind in ["Query", "Write_rows", "Update_rows", "Delete_rows"] {
        let is_compressed = |name: &String| name.starts_with(&format!("{kind}_compressed"));
        ensure!(events.iter().any(|event| event[2].as_ref().is_some_and(is_compressed)), "{kind}");
    }
    scenario.catch_up_and_compare()?;
    assert_eq!(scenario.copied_records(ITEMS)?, 10);
    Ok(())
}

fn what_only_mariadb_has_pauses_alone(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    scenario.catch_up("run")?;
    scenario.sql(
        "CREATE TABLE packed (id INT PRIMARY KEY, a TEXT COMPRESSED, b VARCHAR(200) COMPRESSED);
         INSERT INTO packed VALUES (1, REPEAT('a', 500), REPEAT('b', 200));
         CREATE TABLE versioned (id INT PRIMARY KEY) WITH SYSTEM VERSIONING;
         INSERT INTO versioned VALUES (1)",
    )?;
    change_items(scenario, 1)?;
    scenario.fails_to_catch_up(&["mysql_type_unsupported", "mysql_table_versioned"])?;
    oracle::compare(&[scenario.source_table(ITEMS)?], &scenario.warehouse()?)
}
