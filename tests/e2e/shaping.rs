//! Rules that rename, convert, hide and filter.

use anyhow::{Result, ensure};
use skidway_tests::destination::Kind;

use crate::fan_in::tenants::texts;
use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

pub fn register(suite: &mut Suite) {
    for kind in Kind::ALL {
        add!(suite, on kind, [values_are_converted]);
    }
    add!(
        suite,
        Servers::Shared,
        [
            names_become_snake_case,
            what_is_hidden_reaches_no_topic_and_no_log,
            a_mask_follows_its_column,
            a_mask_is_not_escaped_by_another_name,
            rules_that_do_not_fit_are_reported,
            rows_move_in_and_out_of_a_filter,
            a_changed_rule_copies_its_tables
        ]
    );
}

const KEY: &str = "mask_key: { file: password.txt }";

fn rule(scenario: &mut Scenario, table: &str, keys: &str) -> Result<()> {
    scenario
        .configure(|settings| settings.rules.push(format!(r#"{{ match: "*.{table}", {keys} }}"#)))
}

/// Each row's values, joined by `|`.
fn rows(scenario: &Scenario, table: &str, columns: &[&str]) -> Result<Vec<String>> {
    let warehouse = scenario.warehouse()?;
    let rows = texts(&warehouse, &warehouse.table(&scenario.name, table), columns, "TRUE")?;
    Ok(rows
        .iter()
        .map(|row| Vec::from_iter(row.iter().map(|it| it.as_deref().unwrap_or("NULL"))).join("|"))
        .collect())
}

fn columns(scenario: &Scenario, table: &str) -> Result<Vec<String>> {
    let warehouse = scenario.warehouse()?;
    let fields = warehouse.fields(&warehouse.table(&scenario.name, table))?.into_iter();
    Ok(fields.map(|it| it.name).filter(|it| !it.starts_with("_skidway")).collect())
}

fn names_become_snake_case(scenario: &mut Scenario) -> Result<()> {
    rule(scenario, "*", "names: snake_case, rename: { nm: full_name }")?;
    scenario.sql(
        "CREATE TABLE GuestStays (guestId INT PRIMARY KEY, totalSLA INT, userIDs TEXT, nm TEXT);
         INSERT GuestStays VALUES (1, 2, '3', 'a');
         CREATE TABLE clash (id INT PRIMARY KEY, roomId INT, room_id INT); INSERT clash VALUES (1, 2, 3)",
    )?;
    scenario.fails_to_catch_up(&["roomId and room_id would both be room_id", "rule_refused"])?;
    assert_eq!(
        columns(scenario, "guest_stays")?,
        ["guest_id", "total_sla", "user_ids", "full_name"]
    );

    rule(scenario, "clash", "rename: { roomId: old_room_id }")?;
    scenario.sql(
        "ALTER TABLE GuestStays RENAME COLUMN totalSLA TO sumSLA, ADD HTTPCode INT DEFAULT 200",
    )?;
    scenario.catch_up("run")?;
    assert_eq!(rows(scenario, "guest_stays", &["guest_id", "sum_sla", "http_code"])?, ["1|2|200"]);
    assert_eq!(rows(scenario, "clash", &["old_room_id", "room_id"])?, ["2|3"]);
    assert_eq!(scenario.copied_records("guest_stays")?, 1);
    Ok(())
}

fn values_are_converted(scenario: &mut Scenario) -> Result<()> {
    const GUID: &str = "00112233-4455-6677-8899-aabbccddeef";
    rule(
        scenario,
        "*",
        r#"types: { "binary(16)": uuid, "tinyint(1)": boolean }, convert: { b: uuid_swapped, c: uuid_microsoft, day: text, price: text }"#,
    )?;
    scenario.configure(|settings| settings.chunk_rows = Some(2))?;
    // As .NET's Guid.ToByteArray gives it.
    let values = |last: u8, rest: &str| {
        format!(
            "(UUID_TO_BIN('{GUID}{last}'), UUID_TO_BIN('{GUID}{last}', 1), X'33221100554477668899aabbccddeef{last}', {rest})"
        )
    };
    scenario.sql(&format!(
        "SET sql_mode = ''; CREATE TABLE t (a BINARY(16), b BINARY(16), c BINARY(16), day DATE, flag TINYINT(1), small TINYINT, price DECIMAL(5,2), PRIMARY KEY (a, b, c, day));
         INSERT t VALUES {}, {}, {}",
        values(1, "'0000-00-00', 0, 0, 1.25"), values(2, "'2020-00-00', 2, 2, -0.05"), values(3, "'2020-02-29', 1, 1, 0"),
    ))?;
    scenario.catch_up("run")?;
    scenario.sql(&format!(
        "SET sql_mode = ''; INSERT t VALUES {}; DELETE FROM t WHERE small = 1; UPDATE t SET small = 9 WHERE small = 0;
         ALTER TABLE t ADD late TINYINT(1) DEFAULT 1", values(4, "'0000-00-00', NULL, NULL, NULL")))?;
    scenario.catch_up("run")?;
    let expected = [
        (1, "0000-00-00|false|9|1.25|true"),
        (2, "2020-00-00|true|2|-0.05|true"),
        (4, "0000-00-00|NULL|NULL|NULL|true"),
    ];
    assert_eq!(
        rows(scenario, "t", &["a", "b", "c", "day", "flag", "small", "price", "late"])?,
        expected.map(|(last, rest)| format!("{GUID}{last}|{GUID}{last}|{GUID}{last}|{rest}"))
    );
    Ok(())
}

/// Fails if any topic of the pipeline, or any file that it has written, has the text.
fn assert_nowhere(scenario: &Scenario, text: &str) -> Result<()> {
    let has = |bytes: &[u8]| {
        let found = String::from_utf8_lossy(bytes).to_lowercase();
        found.contains(text) || found.contains(&hex::encode(text))
    };
    let topics = scenario.kafka.topics()?.into_iter();
    for topic in topics.filter(|it| it.starts_with(&format!("{}.", scenario.name))) {
        for record in scenario.kafka.read_partitions(&topic)?.concat() {
            ensure!(
                !has(&record.key) && !has(&record.value),
                "{topic} has it at offset {}",
                record.offset
            );
        }
    }
    for entry in std::fs::read_dir(&scenario.directory)? {
        let path = entry?.path();
        ensure!(path.is_dir() || !has(&std::fs::read(&path)?), "{} has it", path.display());
    }
    Ok(())
}

fn what_is_hidden_reaches_no_topic_and_no_log(scenario: &mut Scenario) -> Result<()> {
    rule(
        scenario,
        "people",
        r#"exclude_columns: "note*", mask: { login: hash, email: email, card: { keep: '\d{4}$' }, pin: null, city: { constant: somewhere } }"#,
    )?;
    rule(scenario, "visits", "include_columns: who, mask: { who: hash }")?;
    scenario.configure(|settings| {
        settings.top_lines.push(KEY.into());
        settings.chunk_rows = Some(2);
    })?;
    scenario.environment.push(("SKIDWAY_LOG", "debug"));
    scenario.kafka.create_topic(&scenario.topic("people"))?;
    let person = |id: u8, bulk: u32| {
        format!(
            "INSERT people VALUES ('secret{id}', 'secret@example.com', 'secret-000{id}', 'secret', 'secret', 'secret', TO_BASE64(AES_ENCRYPT(REPEAT('x', {bulk}), 'key', RANDOM_BYTES(16))))"
        )
    };
    scenario.sql("CREATE TABLE people (login VARCHAR(20) PRIMARY KEY, email TEXT, card TEXT, pin TEXT, city TEXT, notes TEXT, bulk LONGTEXT);
         CREATE TABLE visits (id INT PRIMARY KEY, who VARCHAR(30), ip TEXT); INSERT visits VALUES (1, 'secret2', 'secret')")?;
    (1..8).try_for_each(|id| scenario.sql(&person(id, 0)))?;
    scenario.catch_up("run")?;
    scenario.sql("DELETE FROM people WHERE login > 'secret3'; UPDATE people SET login = 'secret0' WHERE login = 'secret1';
         SET binlog_row_image = MINIMAL; UPDATE people SET card = 'secret-0009' WHERE login = 'secret3'")?;
    // Too large for that topic, so it goes to the DLQ.
    scenario
        .sql(&format!("SET block_encryption_mode = 'aes-128-cbc'; {}", person(8, 3_000_000)))?;
    scenario.catch_up("run")?;
    ensure!(!scenario.dead_letters()?.is_empty());
    scenario.command(&["dlq", "show", "--all"])?.exited(0)?;

    let expected = ["0001", "0002", "0009"]
        .map(|card| format!("s***@example.com|*******{card}|NULL|somewhere"));
    assert_eq!(rows(scenario, "people", &["email", "card", "pin", "city"])?, expected);
    assert_eq!(columns(scenario, "people")?, ["login", "email", "card", "pin", "city", "bulk"]);
    assert_eq!(columns(scenario, "visits")?, ["id", "who"]);
    let join = format!("SELECT card FROM {0}.people JOIN {0}.visits ON who = login", scenario.name);
    assert_eq!(scenario.warehouse()?.column(&join)?, ["*******0002"]);
    ensure!(assert_nowhere(scenario, "example.com").is_err(), "the scan finds nothing at all");
    assert_nowhere(scenario, "secret")
}

fn a_mask_follows_its_column(scenario: &mut Scenario) -> Result<()> {
    rule(scenario, "*", "mask: { phone: { constant: hidden } }, exclude_columns: token")?;
    scenario.sql("CREATE TABLE t (id INT PRIMARY KEY, phone TEXT, token TEXT); INSERT t VALUES (1, 'secret', 'secret')")?;
    scenario.catch_up("run")?;
    scenario.sql("ALTER TABLE t RENAME COLUMN phone TO mobile, RENAME COLUMN token TO pass; INSERT t VALUES (2, 'secret', 'secret')")?;
    scenario.catch_up("run")?;
    // After a restart, and when the columns are read afresh.
    scenario.sql("INSERT t VALUES (3, 'secret', 'secret'); ALTER TABLE t MODIFY id SMALLINT")?;
    scenario.catch_up("run")?;
    assert_eq!(rows(scenario, "t", &["id", "mobile"])?, ["1|hidden", "2|hidden", "3|hidden"]);
    scenario
        .command(&["plan"])?
        .exited(0)?
        .says(&["mobile: mask: constant hidden", "pass: left out"])?;

    scenario.sql("CREATE TABLE twin LIKE t; INSERT twin SELECT * FROM t; RENAME TABLE twin TO moved; INSERT moved VALUES (9, 'secret', 'secret')")?;
    scenario.catch_up("run")?;
    assert_eq!(rows(scenario, "moved", &["mobile"])?, ["hidden"; 4]);

    // An online schema change shows no rename.
    scenario.sql("CREATE TABLE _t_gho (id INT PRIMARY KEY, cell TEXT, pass TEXT); INSERT _t_gho SELECT * FROM t;
         RENAME TABLE t TO _t_del, _t_gho TO t; INSERT t VALUES (4, 'secret', 'secret')")?;
    scenario.fails_to_catch_up(&["mask_uncertain", "cell"])?;
    scenario.command(&["check"])?.exited(1)?.says(&["mask_uncertain"])?;
    rule(scenario, "t", "mask: { cell: null }")?;
    scenario.catch_up("run")?;
    assert_eq!(rows(scenario, "t", &["cell"])?, ["NULL"; 4]);
    assert_nowhere(scenario, "secret")
}

fn a_mask_is_not_escaped_by_another_name(scenario: &mut Scenario) -> Result<()> {
    rule(scenario, "t", "names: snake_case, mask: { homePhone: null }")?;
    scenario.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, home_phone TEXT); INSERT t VALUES (1, 'secret')",
    )?;
    scenario.catch_up("run")?;
    scenario.command(&["check"])?.exited(0)?;
    scenario.sql("RENAME TABLE t TO backup; INSERT backup VALUES (2, 'secret')")?;
    for _ in 0..2 {
        scenario.fails_to_catch_up(&["backup was renamed", "home_phone", "mask_uncertain"])?;
    }
    rule(scenario, "backup", "exclude_columns: home_phone")?;
    scenario.catch_up("run")?;
    assert_eq!(rows(scenario, "backup", &["id"])?, ["1", "2"]);
    assert_nowhere(scenario, "secret")
}

fn rules_that_do_not_fit_are_reported(scenario: &mut Scenario) -> Result<()> {
    scenario.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY, email TEXT); INSERT c VALUES (1, 'x')")?;
    rule(scenario, "a", "mask: { id: { constant: 1 } }")?;
    rule(scenario, "b", "exclude_columns: id")?;
    rule(scenario, "c", "mask: { emial: email }")?;
    let phrases = [
        "a: its column id is in the key",
        "b: its column id is in the key",
        "would merge rows",
        "`emial`",
        "matches no column",
    ];
    scenario.command(&["check"])?.exited(1)?.says(&phrases)?;
    scenario.command(&["plan"])?.exited(0)?.says(&phrases)?;
    scenario.fails_to_catch_up(&phrases)?;
    assert_eq!(rows(scenario, "c", &["id"])?, ["1"]);
    Ok(())
}

fn rows_move_in_and_out_of_a_filter(scenario: &mut Scenario) -> Result<()> {
    const FILTER: &str = "gone IS NULL AND (kind IN ('a', 'b') OR size > 10)";
    rule(scenario, "t", &format!(r#"where: "{FILTER}", exclude_columns: gone"#))?;
    scenario.sql("CREATE TABLE t (id INT PRIMARY KEY, kind ENUM('a', 'b', 'c'), size DECIMAL(4,1), gone DATETIME);
         INSERT t VALUES (1, 'a', 0, NULL), (2, 'b', 0, NULL), (3, 'c', 10, NULL), (4, NULL, 10.5, NULL), (5, 'a', 0, NOW()), (6, NULL, NULL, NULL)")?;
    for (change, ids) in [
        ("DO 0", ["1", "2", "4"]),
        (
            "UPDATE t SET gone = NOW() WHERE id = 1; UPDATE t SET size = 11 WHERE id = 3; UPDATE t SET size = 99 WHERE id = 5",
            ["2", "3", "4"],
        ),
        (
            "UPDATE t SET id = 7, kind = 'c' WHERE id = 2; UPDATE t SET id = 8, gone = NULL WHERE id = 1; INSERT t VALUES (9, 'c', 0, NULL)",
            ["3", "4", "8"],
        ),
        (
            "SET binlog_row_image = MINIMAL; UPDATE t SET size = 1 WHERE id = 3; UPDATE t SET kind = 'b' WHERE id = 6",
            ["4", "6", "8"],
        ),
    ] {
        scenario.sql(change)?;
        scenario.catch_up("run")?;
        assert_eq!(
            scenario.session()?.column(&format!("SELECT id FROM t WHERE {FILTER} ORDER BY id"))?,
            ids
        );
        assert_eq!(rows(scenario, "t", &["id"])?, ids, "after {change}");
    }
    Ok(())
}

fn a_changed_rule_copies_its_tables(scenario: &mut Scenario) -> Result<()> {
    scenario.sql("CREATE TABLE t (id INT PRIMARY KEY, fullName TEXT, email TEXT, pin INT, flag BOOL); INSERT t VALUES (1, 'a', 'ann@example.com', 1, 1), (2, 'b', NULL, 2, 0);
         CREATE TABLE other (id INT PRIMARY KEY); INSERT other VALUES (1)")?;
    scenario.catch_up_and_compare()?;
    rule(scenario, "*", "names: snake_case")?;
    rule(
        scenario,
        "t",
        r#"mask: { email: email }, exclude_columns: pin, convert: { flag: boolean }, where: "id < 2""#,
    )?;
    scenario.command(&["plan"])?.exited(0)?.says(&[
        "rules 1, 2",
        "email: mask: email",
        "pin: left out",
        "only rows where id < 2",
        "and 1 copied again",
    ])?;
    scenario.catch_up("run")?;
    assert_eq!(columns(scenario, "t")?, ["id", "email", "flag", "full_name"]);
    assert_eq!(
        rows(scenario, "t", &["id", "full_name", "email", "flag"])?,
        ["1|a|a***@example.com|true"]
    );
    scenario.command(&["plan"])?.says(&["of which 0 would be paused."])?;

    scenario.configure(|settings| settings.rules.clear())?;
    scenario.catch_up_and_compare()?;
    assert_eq!([scenario.copied_records("t")?, scenario.copied_records("other")?], [5, 1]);
    Ok(())
}
