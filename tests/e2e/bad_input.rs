//! Mistakes are named with their fix, and bad bytes never become rows.

use std::fs;

use anyhow::{Result, ensure};
use apache_avro::types::Value;
use skidway_tests::kafka::Message;
use skidway_tests::process::Outcome;
use skidway_tests::proxy::Proxy;
use skidway_tests::{ports, records};

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS, change_items};

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::OwnMysql(&["--binlog-format=STATEMENT"]), [statement_format]);
    add!(
        suite,
        Servers::Shared,
        [
            advice_does_not_fail_check,
            wrong_password,
            missing_grant,
            pattern_that_matches_nothing,
            unreachable_broker,
            typo_in_the_config,
            unset_password_variable,
            garbage_in_a_topic,
            impossible_date_in_a_key,
            a_row_that_the_broker_refuses,
            binlog_event_damaged_once,
            binlog_event_damaged_every_time,
        ]
    );
}

fn check(scenario: &Scenario) -> Result<Outcome> {
    scenario.command(&["check"])
}

fn advice_does_not_fail_check(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 1)?;
    let advice = ["gtid", "binlog_row_metadata"];
    check(scenario)?.exited(0)?.says(&advice)?.says(&["retention left: 720.0 hours"])?;
    let as_json = scenario.command(&["check", "--json"])?.exited(0)?;
    serde_json::from_str::<serde_json::Value>(&as_json.says(&advice)?.stdout)?;
    Ok(())
}

fn statement_format(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 1)?;
    let cause_and_fix = ["binlog_format", "STATEMENT", "ROW"];
    check(scenario)?.exited(1)?.says(&cause_and_fix)?;
    scenario.fails_to_catch_up(&cause_and_fix)?;

    scenario.sql("SET GLOBAL binlog_format = ROW")?;
    check(scenario)?.exited(0).map(drop)
}

fn wrong_password(scenario: &mut Scenario) -> Result<()> {
    const WRONG: &str = "a-mistyped-secret";
    workload::create_items(scenario, 1)?;
    scenario.configure(|settings| settings.password = WRONG.to_owned())?;
    for command in [&["check"][..], &["extract", "--until-caught-up"]] {
        let outcome = scenario.command(command)?.exited(1)?.says(&["password"])?;
        ensure!(!format!("{outcome:?}").contains(WRONG), "{outcome:?}");
    }
    scenario.command(&["check", "--offline"])?.exited(0)?;
    Ok(())
}

fn missing_grant(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 1)?;
    let user = format!("{}_reader", scenario.name);
    scenario.sql(&format!(
        "CREATE USER {user} IDENTIFIED BY 'reads-only';
         GRANT SELECT, REPLICATION CLIENT ON *.* TO {user}"
    ))?;
    scenario.configure(|settings| {
        settings.user = user;
        settings.password = "reads-only".to_owned();
    })?;
    check(scenario)?.exited(1)?.says(&["GRANT", "REPLICATION SLAVE"])?;
    Ok(())
}

fn pattern_that_matches_nothing(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 1)?;
    let typo = format!("{}.itmes", scenario.name);
    scenario.configure(|settings| settings.tables.push(typo.clone()))?;
    check(scenario)?.exited(1)?.says(&[&typo, "match"])?;
    Ok(())
}

fn unreachable_broker(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 1)?;
    let nobody = format!("127.0.0.1:{}", ports::pick());
    scenario.configure(|settings| {
        settings.brokers = nobody.clone();
        settings.tables.push("no_such_database.*".to_owned());
    })?;
    // One problem does not hide another.
    let both = [&nobody, "brokers", "no_such_database"];
    check(scenario)?.exited(1)?.says(&both).map(drop)
}

fn typo_in_the_config(scenario: &mut Scenario) -> Result<()> {
    const SECRET: &str = "next-to-the-typo";
    scenario.configure(|settings| settings.password = SECRET.to_owned())?;
    let config = fs::read_to_string(scenario.config_path())?;
    fs::write(scenario.config_path(), config.replace("tables:", "tabels:"))?;
    for command in [&["check"][..], &["check", "--offline"], &["run"]] {
        let outcome = scenario.command(command)?.exited(2)?;
        let outcome = outcome.says(&["tabels", "tables"])?;
        ensure!(!format!("{outcome:?}").contains(SECRET), "{outcome:?}");
    }
    fs::remove_file(scenario.config_path())?;
    check(scenario)?.exited(2)?.says(&["skidway.yaml"])?;
    Ok(())
}

fn unset_password_variable(scenario: &mut Scenario) -> Result<()> {
    const VARIABLE: &str = "SKIDWAY_TEST_PASSWORD";
    workload::create_items(scenario, 1)?;
    scenario.configure(|settings| settings.password = format!("\"${{{VARIABLE}}}\""))?;
    check(scenario)?.exited(1)?.says(&[VARIABLE])?;
    let password = skidway_tests::mysql::PASSWORD;
    scenario.environment.push((VARIABLE, password));
    check(scenario)?.exited(0).map(drop)
}

fn a_row_that_the_broker_refuses(scenario: &mut Scenario) -> Result<()> {
    scenario.kafka.create_topic(&scenario.topic("files"))?;
    scenario.sql(
        "CREATE TABLE files (id INT PRIMARY KEY, body LONGBLOB);
         INSERT INTO files VALUES (1, 'a'), (2, 'b'), (3, 'c')",
    )?;
    scenario.catch_up_and_compare()?;
    // Three megabytes that do not compress, where the broker takes one.
    scenario.sql(
        "SET block_encryption_mode = 'aes-128-cbc';
         BEGIN;
         UPDATE files SET body = 'before' WHERE id = 1;
         UPDATE files SET body = AES_ENCRYPT(REPEAT('x', 3000000), 'key', RANDOM_BYTES(16)) WHERE id = 2;
         UPDATE files SET body = 'after' WHERE id = 3;
         DELETE FROM files WHERE id = 2;
         COMMIT",
    )?;
    scenario.catch_up_and_compare()?;
    let letters = scenario.dead_letters()?;
    assert_eq!(letters.len(), 1, "the update, but not the delete");
    assert_eq!(records::text(&letters[0], "code")?, "record_too_large");
    Ok(())
}

fn garbage_in_a_topic(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 20)?;
    let service = scenario.start("run")?;
    scenario.converge()?;
    let topic = scenario.topic(ITEMS);
    let real = scenario.kafka.read(&topic)?.remove(0);
    let like_a_real_one = |value: Vec<u8>| Message { value, ..real.clone() };
    let garbage = [
        Message {
            key: b"a stranger's key".to_vec(),
            value: b"{\"not\": \"avro\"}".to_vec(),
            ..Message::default()
        },
        like_a_real_one(Vec::new()),
        like_a_real_one(real.value[..real.value.len() - 9].to_vec()),
        like_a_real_one([&real.value[..5], &[0xff; 40]].concat()),
        like_a_real_one(b"\0\0\0\0\x07\x1eanother's datum".to_vec()),
    ];
    for (round, message) in (1..).zip(&garbage) {
        scenario.kafka.append(&topic, message)?;
        change_items(scenario, round)?;
    }
    scenario.finish(&[&service])?;

    let (letters, in_topic) = (scenario.dead_letters()?, scenario.kafka.read(&topic)?);
    assert_eq!(letters.len(), garbage.len(), "{letters:?}");
    for (letter, sent) in letters.iter().zip(&garbage) {
        assert_eq!(records::text(letter, "topic")?, topic);
        let offset = usize::try_from(records::integer(letter, "offset")?)?;
        assert_eq!(in_topic[offset].value, sent.value);
        let bytes = |name| records::field(letter, name).cloned();
        assert_eq!(bytes("key")?, Value::Bytes(sent.key.clone()));
        assert_eq!(bytes("value")?, Value::Bytes(sent.value.clone()));
        assert_ne!(records::text(letter, "code")?, "");
        assert_ne!(records::text(letter, "reason")?, "");
    }
    assert_eq!(scenario.status_of(ITEMS)?["dead_letters"], garbage.len());
    Ok(())
}

/// As NULL, two such keys would be one row.
fn impossible_date_in_a_key(scenario: &mut Scenario) -> Result<()> {
    scenario.sql(
        "SET sql_mode = '';
         CREATE TABLE days (day DATE PRIMARY KEY);
         INSERT INTO days VALUES ('0000-00-00'), ('2020-01-01')",
    )?;
    scenario.catch_up("run")?;
    scenario.sql("SET sql_mode = ''; INSERT INTO days VALUES ('2020-02-00'), ('2020-03-01')")?;
    scenario.catch_up("run")?;

    let days = format!("SELECT day FROM {}.days ORDER BY day", scenario.name);
    let days = scenario.warehouse()?.rows(&days)?.concat();
    assert_eq!(days, ["2020-01-01", "2020-03-01"].map(|day| Some(day.to_owned())));
    assert_eq!(scenario.dead_letters()?.len(), 2);
    assert_eq!(scenario.status_of("days")?["dead_letters"], 2);
    Ok(())
}

fn binlog_event_damaged_once(scenario: &mut Scenario) -> Result<()> {
    let proxy = damage_an_insert(scenario, "damaged-once", 1)?;
    scenario.catch_up_and_compare()?;
    assert_eq!(proxy.damaged_events(), 1);
    ensure_only_true_labels(scenario)
}

fn binlog_event_damaged_every_time(scenario: &mut Scenario) -> Result<()> {
    const LABEL: &str = "damaged-always";
    let proxy = damage_an_insert(scenario, LABEL, u32::MAX)?;
    let outcome = scenario.command(&["run"])?.exited(1)?.says(&["checksum"])?;
    ensure!(!outcome.stderr.contains("panicked"), "{}", outcome.stderr);

    proxy.damage(LABEL, 0);
    scenario.catch_up_and_compare()?;
    ensure_only_true_labels(scenario)
}

fn damage_an_insert(scenario: &mut Scenario, label: &'static str, times: u32) -> Result<Proxy> {
    let proxy = Proxy::start(scenario.mysql.port)?;
    scenario.configure(|settings| settings.mysql_port = proxy.port)?;
    workload::create_items(scenario, 3)?;
    scenario.catch_up_and_compare()?;
    proxy.damage(label, times);
    scenario.sql(&format!(
        "BEGIN;
         INSERT INTO items VALUES (4, 0, 'before');
         INSERT INTO items VALUES (5, 0, '{label}');
         COMMIT;
         INSERT INTO items VALUES (6, 0, 'after')"
    ))?;
    Ok(proxy)
}

/// A later record would cover a wrong one up in the warehouse, but not in the topic.
fn ensure_only_true_labels(scenario: &Scenario) -> Result<()> {
    let labels = scenario.session()?.column("SELECT label FROM items")?;
    for change in scenario.changes(ITEMS)? {
        let label = records::text(&change.envelope, "payload.label")?;
        ensure!(labels.iter().any(|it| it == label), "{label} was published");
    }
    Ok(())
}
