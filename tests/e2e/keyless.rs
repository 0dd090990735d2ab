//! Tables without a key.

use std::time::Duration;

use anyhow::{Result, ensure};
use skidway_tests::destination::Kind;
use skidway_tests::records;
use skidway_tests::writer::Writer;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

const TALLY: &str =
    "CREATE TABLE tally (word VARCHAR(9), n INT); INSERT tally VALUES ('a', 1), ('a', 1), ('b', 2)";

pub fn register(suite: &mut Suite) {
    for kind in Kind::ALL {
        add!(suite, on kind, [append_logs_each_change, follows_ddl_and_gains_a_key]);
    }
    add!(
        suite,
        Servers::Shared,
        [
            two_copies_never_show_at_once,
            copies_keep_to_their_rate,
            a_named_key_needs_no_copy,
            a_named_key_must_keep_rows_apart,
            modes_that_keep_deleted_rows_need_a_key,
            verify_counts_duplicates,
            a_table_that_never_rests_is_still_loaded,
        ]
    );
    add!(suite, Servers::OwnMysql(&[]), [a_copy_waits_for_a_commit_that_is_logged_but_not_visible]);
}

fn rule(scenario: &mut Scenario, keys: &str) -> Result<()> {
    scenario.configure(|settings| settings.rules = vec![format!("{{ match: '*.*', {keys} }}")])
}

fn append_logs_each_change(scenario: &mut Scenario) -> Result<()> {
    rule(scenario, "mode: append")?;
    scenario.sql(TALLY)?;
    scenario.catch_up_and_compare()?;
    scenario.sql("INSERT tally VALUES ('c', 3), ('c', 3); UPDATE tally SET n = 4 WHERE n = 1 LIMIT 1; DELETE FROM tally WHERE n = 2")?;
    scenario.catch_up_and_compare()?;

    rule(scenario, "mode: append, repair_keyless: false")?;
    let floors = scenario.floors()?;
    scenario.sql("INSERT tally VALUES ('d', 5)")?;
    scenario.catch_up("run")?;
    assert_eq!(scenario.floors()?, floors);
    ensure!(scenario.status_of("tally")?["reason"].to_string().contains("keyless_not_copied"));
    assert_eq!(scenario.verify(&[], 0)?["tables"][0]["verdict"], "skipped");

    let warehouse = scenario.warehouse()?;
    let log = warehouse.table(&scenario.name, "tally__changes");
    let changes = warehouse.column(&format!(
        "SELECT _skidway_operation || ' ' || CAST(n AS STRING) FROM {log} WHERE _skidway_row <= 0 ORDER BY _skidway_seq"
    ))?;
    assert_eq!(changes, ["insert 3", "insert 3", "delete 1", "update 4", "delete 2", "insert 5"]);
    Ok(())
}

fn follows_ddl_and_gains_a_key(scenario: &mut Scenario) -> Result<()> {
    scenario.sql(TALLY)?;
    for sql in [
        "ALTER TABLE tally ADD due DATE DEFAULT '2020-02-29' FIRST, RENAME COLUMN n TO m",
        "DELETE FROM tally WHERE m = 1 LIMIT 1",
        "ALTER TABLE tally ADD PRIMARY KEY (word)",
        "ALTER TABLE tally DROP PRIMARY KEY; INSERT tally SELECT * FROM tally",
        "TRUNCATE tally; INSERT tally (word) VALUES ('z')",
    ] {
        scenario.catch_up_and_compare()?;
        scenario.sql(sql)?;
    }
    scenario.catch_up_and_compare()
}

/// Every row changes at once, so a mix of two copies has two rounds, or the wrong number of rows.
fn two_copies_never_show_at_once(scenario: &mut Scenario) -> Result<()> {
    scenario.configure(|settings| {
        settings.source_lines = vec!["backfill: { chunk_rows: 100, max_rows_per_second: 500, repair_rows_per_second: 100000 }".into()];
    })?;
    scenario.sql("CREATE TABLE t (round INT) WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 1000) SELECT 0 AS round FROM s")?;
    scenario.catch_up_and_compare()?;
    let (mut extractor, sink) = (scenario.start("extract")?, scenario.start("sink")?);
    let shown = format!("SELECT round || ' ' || count(*) FROM {}.t GROUP BY round", scenario.name);
    for round in 1..=2 {
        let [before, after] = [round - 1, round].map(|it| [format!("{it} {}", 1000 - 100 * it)]);
        let (topic, mut mixes, mut has_killed) = (scenario.topic("t"), Vec::new(), round == 1);
        let first_page = scenario.kafka.end_offset(&topic)? + 100 + 2 * (1000 - 100 * round) + 100;
        scenario.sql(&format!(
            "BEGIN; DELETE FROM t LIMIT 100; UPDATE t SET round = {round}; COMMIT"
        ))?;
        scenario.wait_until("the new copy shows", || {
            if !has_killed && scenario.kafka.end_offset(&topic)? >= first_page {
                extractor.kill()?;
                (extractor, has_killed) = (scenario.start("extract")?, true);
            }
            let rows = scenario.warehouse()?.column(&shown)?;
            mixes.extend((rows != before && rows != after).then(|| rows.clone()));
            ensure!(rows == after);
            Ok(())
        })?;
        ensure!(mixes.is_empty(), "the warehouse showed {mixes:?}");
    }
    scenario.finish(&[&extractor, &sink])?;
    // So the table has shrunk in the same statement, and for stock consumers too.
    let is_tail = |it: &&records::Change| {
        it.is_backfill
            && records::text(&it.envelope, "source_metadata.change_type")
                .is_ok_and(|it| it == "DELETE")
    };
    ensure!(scenario.changes("t")?.iter().filter(is_tail).count() >= 200);
    Ok(())
}

fn copies_keep_to_their_rate(scenario: &mut Scenario) -> Result<()> {
    scenario.configure(|settings| {
        settings.source_lines = vec!["backfill: { repair_rows_per_second: 1 }".into()]
    })?;
    scenario.sql(TALLY)?;
    let _service = scenario.start("run")?;
    scenario.converge()?;
    scenario.sql("INSERT tally VALUES ('c', 3)")?;
    scenario.converge()?;
    let floors = scenario.floors()?;
    scenario.sql("INSERT tally VALUES ('d', 4)")?;
    scenario.wait_until("it says that it waits", || {
        ensure!(scenario.status_of("tally")?["reason"].to_string().contains("keyless_pending"));
        Ok(())
    })?;
    assert_eq!(scenario.verify(&[], 0)?["tables"][0]["verdict"], "skipped");
    assert_eq!(scenario.floors()?, floors);
    scenario
        .command(&["backfill", "start", "*.*", "--where", "n > 1"])?
        .exited(2)?
        .says(&["no key"])?;
    scenario.command(&["backfill", "start", "*.*"])?.exited(0)?;
    scenario.converge()
}

fn a_named_key_needs_no_copy(scenario: &mut Scenario) -> Result<()> {
    scenario.configure(|settings| settings.chunk_rows = Some(2))?;
    scenario.sql("CREATE TABLE t (a INT, b VARCHAR(5), v INT); INSERT t VALUES (2, 'x', 0), (1, 'y', 0), (1, 'x', 0)")?;
    scenario.catch_up_and_compare()?;
    rule(scenario, "key: [A, b]")?;
    scenario.catch_up_and_compare()?;
    let floors = scenario.floors()?;
    scenario.sql("UPDATE t SET v = 1 WHERE a = 1; UPDATE t SET a = 3 WHERE a = 2; DELETE FROM t WHERE b = 'y'")?;
    scenario.catch_up_and_compare()?;
    assert_eq!(scenario.floors()?, floors);
    scenario.assert_verified()?;

    scenario.sql("INSERT t VALUES (3, 'x', 5)")?;
    let service = scenario.start("run")?;
    scenario.command(&["wait"])?.exited(0)?;
    scenario
        .command(&["verify"])?
        .exited(1)?
        .says(&["a=3, b=x  MySQL has this key more than once"])?;
    service.terminate()?.exited(0)?;

    scenario.sql("INSERT t VALUES (4, NULL, 0)")?;
    scenario.catch_up("run")?;
    assert_eq!(records::text(&scenario.dead_letters()?[0], "code")?, "null_in_key");
    scenario.command(&["verify"])?.exited(1)?.says(&["are NULL in some rows"])?;
    scenario.configure(|settings| settings.rules.clear())?;
    scenario.catch_up_and_compare()
}

fn a_named_key_must_keep_rows_apart(scenario: &mut Scenario) -> Result<()> {
    rule(scenario, "key: word")?;
    scenario
        .sql(&format!("{TALLY}; CREATE TABLE blank LIKE tally; INSERT blank VALUES (NULL, 1)"))?;
    scenario.fails_to_catch_up(&["tally are the same in some rows", "blank are NULL in some rows"])
}

fn modes_that_keep_deleted_rows_need_a_key(scenario: &mut Scenario) -> Result<()> {
    rule(scenario, "mode: soft_delete")?;
    scenario.sql(TALLY)?;
    scenario.command(&["plan"])?.exited(0)?.says(&["has no key"])?;
    scenario.fails_to_catch_up(&["no_key"])
}

fn verify_counts_duplicates(scenario: &mut Scenario) -> Result<()> {
    // More rows alike than a listing holds.
    scenario
        .sql(&format!("{TALLY}; {}", "INSERT tally SELECT * FROM tally WHERE n = 1;".repeat(14)))?;
    scenario.catch_up_and_compare()?;
    scenario.assert_verified()?;
    scenario.sql("SET sql_log_bin = 0; UPDATE tally SET word = 'b', n = 2 WHERE n = 1 LIMIT 1")?;
    let service = scenario.start("run")?;
    let outcome = scenario.command(&["verify", "--repair"])?.exited(0)?;
    outcome.says(&[
        "1 missing, 1 extra",
        "missing    word=b, n=2",
        "extra      word=a, n=1",
        "equal after a repair",
    ])?;
    scenario.finish(&[&service])
}

/// Without GTIDs there is no row to lock, and no later change makes up for a copy that is too early.
fn a_copy_waits_for_a_commit_that_is_logged_but_not_visible(scenario: &mut Scenario) -> Result<()> {
    scenario.sql(&format!("{TALLY}; CREATE INDEX word ON tally (word)"))?;
    let _service = scenario.start("run")?;
    scenario.converge()?;
    scenario.sql("SET GLOBAL binlog_group_commit_sync_delay = 1000000")?;
    for sql in ["UPDATE tally SET n = 7", "INSERT tally VALUES ('c', 3)"] {
        scenario.sql(sql)?;
        scenario.converge()?;
    }
    Ok(())
}

/// Each copy has paid for the next by the time that it ends.
fn a_table_that_never_rests_is_still_loaded(scenario: &mut Scenario) -> Result<()> {
    scenario.configure(|settings| {
        settings.source_lines = vec![
            "backfill: { chunk_rows: 1, max_rows_per_second: 2, repair_rows_per_second: 100000 }"
                .into(),
        ];
        settings.flush_every = Some("5s");
    })?;
    scenario.sql(TALLY)?;
    let _service = scenario.start("run")?;
    scenario.converge()?;
    let pace = Duration::from_millis(20);
    let _writer = Writer::start(&scenario.mysql, &scenario.name, pace, || {
        "UPDATE tally SET n = n + 1".into()
    })?;
    let mut seen = 2;
    for _ in 0..2 {
        seen = scenario.wait_until("another copy shows", || {
            let newest: i64 = scenario
                .warehouse()?
                .value(&format!("SELECT max(n) FROM {}.tally", scenario.name))?;
            ensure!(newest > seen);
            Ok(newest)
        })?;
    }
    Ok(())
}
