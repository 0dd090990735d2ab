//! What does not depend on the kind of bucket.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::reader::{assert_folds_to, files_under};
use super::write_to;
use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{ITEMS, change_items, create_items};

/// Its bytes in a record: after the frame, `uuid` and `read_timestamp`.
const SOURCE_TIMESTAMP: std::ops::Range<usize> = 48..54;

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            a_reader_can_follow_changes_of_columns_and_new_copies,
            each_table_keeps_to_a_folder_of_its_own,
            files_rotate_by_size_and_time_and_a_replay_adds_none,
            tenants_share_a_folder_whatever_their_types,
        ]
    );
}

fn lake(scenario: &mut Scenario) -> Result<PathBuf> {
    write_to(scenario, &json!({"path": "lake", "max_file_size": "1MB"}))?;
    Ok(scenario.directory.join("lake"))
}

fn a_reader_can_follow_changes_of_columns_and_new_copies(scenario: &mut Scenario) -> Result<()> {
    let (lake, name) = (lake(scenario)?, scenario.name.clone());
    scenario.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT, gone INT, total DECIMAL(6,2), at DATETIME, bytes BLOB);
         INSERT INTO t VALUES (1, 'é', 'b', 1, 1.5, '2024-02-29 01:02:03', x'00ff'), (2, NULL, '', 2, -2, NULL, ''), (3, 'c', 'd', 3, 0, NULL, NULL);
         CREATE TABLE keyless (n INT); INSERT INTO keyless VALUES (1), (1), (2)",
    )?;
    scenario.catch_up("run")?;
    scenario.sql(
        "ALTER TABLE t ADD COLUMN state VARCHAR(9) NOT NULL DEFAULT 'new' AFTER id, DROP COLUMN gone;
         INSERT INTO t (id, a, b) VALUES (4, 'e', 'f');
         ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a;
         ALTER TABLE t MODIFY id BIGINT, MODIFY total DECIMAL(12,4), ADD COLUMN gone INT;
         UPDATE t SET state = 'paid' WHERE id = 2; DELETE FROM t WHERE id = 3;
         DELETE FROM keyless WHERE n = 2",
    )?;
    scenario.catch_up("run")?;
    ensure!(scenario.copied_records("t")? == 3, "a copy has hidden what the shapes say");
    assert_folds_to(scenario, &lake.join(format!("{name}_t")), &["t"])?;
    assert_folds_to(scenario, &lake.join(format!("{name}_keyless")), &["keyless"])?;

    scenario.sql(
        "SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; SET sql_log_bin = 1;
         ALTER TABLE t MODIFY id SMALLINT, DROP PRIMARY KEY, ADD PRIMARY KEY (state, id)",
    )?;
    scenario.catch_up("run")?;
    assert_folds_to(scenario, &lake.join(format!("{name}_t")), &["t"])
}

fn each_table_keeps_to_a_folder_of_its_own(scenario: &mut Scenario) -> Result<()> {
    let (lake, name) = (lake(scenario)?, scenario.name.clone());
    let tables = ["../../out", "订单", "first", "second", "theirs"];
    for (id, table) in tables.iter().enumerate() {
        scenario.sql(&format!(
            "CREATE TABLE `{table}` (id INT PRIMARY KEY); INSERT INTO `{table}` VALUES ({id})"
        ))?;
    }
    scenario.configure(|settings| {
        let rule = |table, into| format!("{{ match: {name}.{table}, into: {into} }}");
        settings.rules = vec![rule("first", "a_b.c"), rule("second", "a.b_c")];
    })?;
    let theirs = lake.join(format!("{name}_theirs"));
    fs::create_dir_all(theirs.join("2024"))?;
    fs::write(theirs.join("2024/file.avro"), "Datastream's")?;

    let plan = scenario.command(&["plan", "--json"])?.exited(0)?;
    let plan: Value = serde_json::from_str(&plan.stdout)?;
    scenario.command(&["plan"])?.exited(0)?.says(&["lake/a_b_c/, Avro files written every"])?;
    for command in [&["check"][..], &["run", "--until-caught-up"]] {
        scenario.command(command)?.exited(1)?.says(&["_theirs belongs", "[folder_not_ours]"])?;
    }
    ensure!(files_under(&theirs)? == ["2024/file.avro"]);
    fs::remove_dir_all(theirs.join("2024"))?;
    fs::write(theirs.join(".DS_Store"), "")?;
    scenario.catch_up("run")?;

    let planned = plan["tables"].as_array().cloned().unwrap_or_default();
    ensure!(planned.len() == tables.len() && fs::read_dir(&lake)?.count() == tables.len() + 1);
    for table in planned {
        let folder = lake.join(table["destinations"][0]["table"].as_str().unwrap_or_default());
        ensure!(folder.canonicalize()?.parent() == Some(lake.canonicalize()?.as_path()));
        assert_folds_to(scenario, &folder, &[table["table"].as_str().unwrap_or_default()])?;
    }
    scenario.command(&["verify"])?.exited(2)?.says(&["needs a warehouse"]).map(drop)
}

fn files_rotate_by_size_and_time_and_a_replay_adds_none(scenario: &mut Scenario) -> Result<()> {
    let folder = lake(scenario)?.join(format!("{}_{ITEMS}", scenario.name));
    create_items(scenario, 40)?;
    scenario.sql(
        "ALTER TABLE items MODIFY label MEDIUMTEXT; SET group_concat_max_len = 1000000;
         UPDATE items JOIN (SELECT a.id, GROUP_CONCAT(HEX(RANDOM_BYTES(1000))) AS noise
           FROM items AS a, items AS b GROUP BY a.id) AS made USING (id) SET label = noise",
    )?;
    scenario.catch_up("run")?;
    let mut garbage = scenario.kafka.read(&scenario.topic(ITEMS))?.remove(0);
    // The same copy of a row, as if at 2024-03-05 06:03:59.999 UTC and a millisecond later.
    for time in [1_709_618_639_999_u64, 1_709_618_640_000] {
        let digits = (0..6).map(|at| (time << 1 >> (7 * at)) as u8 & 0x7f | u8::from(at < 5) << 7);
        garbage.value.splice(SOURCE_TIMESTAMP, digits);
        scenario.kafka.append(&scenario.topic(ITEMS), &garbage)?;
    }
    garbage.value.truncate(garbage.value.len() / 2);
    scenario.kafka.append(&scenario.topic(ITEMS), &garbage)?;
    change_items(scenario, 1)?;
    scenario.catch_up("run")?;
    assert_folds_to(scenario, &folder, &[ITEMS])?;
    ensure!(scenario.dead_letters()?.len() == 1);

    let mut data = files_under(&folder)?;
    data.retain(|path| path.ends_with(".avro"));
    let count = |part: &str| data.iter().filter(|path| path.contains(part)).count();
    ensure!(count("backfill") >= 4 && count("2024/03/05/06/03/") == 1, "{data:#?}");
    ensure!(count("2024/03/05/06/04/") == 1, "{data:#?}");
    for path in &data {
        ensure!(fs::metadata(folder.join(path))?.len() <= 1_000_000, "{path} is too large");
    }

    let table = format!("{}.{ITEMS}", scenario.name);
    let replay = || {
        scenario.command(&["replay", &table])?.exited(0)?;
        scenario.catch_up("sink")?;
        files_under(&folder)
    };
    fs::remove_dir_all(&folder)?;
    let refilled = replay()?;
    assert_folds_to(scenario, &folder, &[ITEMS])?;
    ensure!(replay()? == refilled);
    Ok(())
}

fn tenants_share_a_folder_whatever_their_types(scenario: &mut Scenario) -> Result<()> {
    let (folder, name) = (lake(scenario)?.join("all_orders"), scenario.name.clone());
    scenario.sql(
        "CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a;
         CREATE TABLE d (id INT PRIMARY KEY, v BLOB); INSERT INTO d VALUES (1, x'01');
         INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 2); INSERT INTO c VALUES (1, 3)",
    )?;
    scenario.configure(|settings| {
        settings.rules = vec![format!(
            "{{ match: \"{name}.*\", into: all.orders, fan_in: true, partitions: 2, mode: soft_delete }}"
        )];
    })?;
    scenario.catch_up("run")?;
    assert_folds_to(scenario, &folder, &["a", "b", "c", "d"])?;
    scenario.sql("TRUNCATE a; INSERT INTO a VALUES (2, 2); DROP TABLE c")?;
    scenario.catch_up("run")?;
    scenario.command(&["purge", &format!("{name}.c"), "--yes"])?.exited(0)?;
    scenario.catch_up("sink")?;
    assert_folds_to(scenario, &folder, &["a", "b", "d"])
}
