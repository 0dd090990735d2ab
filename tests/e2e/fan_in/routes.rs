//! Routes by pattern, across servers, and into shared topics and partitions.

use anyhow::{Result, ensure};
use skidway_tests::destination::Kind;
use skidway_tests::kafka::Message;
use skidway_tests::mysql::{self, Mysql};

use super::tenants::{self, catch_up_and_compare, compare, set_up, sql, texts};
use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            shards_on_two_servers_share_a_target,
            a_table_becomes_fan_in,
            a_replay_keeps_the_rows_of_removed_tenants,
            a_route_moves_to_another_topic
        ]
    );
    for kind in Kind::ALL {
        add!(suite, on kind, [targets_share_a_topic_and_tenants_spread]);
    }
}

fn shards_on_two_servers_share_a_target(scenario: &mut Scenario) -> Result<()> {
    let (name, west) = (scenario.name.clone(), Mysql::start(scenario.directory.join("west"), &[])?);
    west.session()?.execute(&format!("CREATE DATABASE {name}"))?;
    let mut sessions = [("main", scenario.session()?), ("west", west.session()?)];
    let tables = ["orders_001", "orders_017", "orders_999", "items_001"];
    let mut on_all = |sql: &str| {
        sessions.iter_mut().try_for_each(|(source, session)| {
            tables.iter().try_for_each(|table| {
                session.execute(&sql.replace('$', &format!("{name}.{table}")).replace('@', source))
            })
        })
    };
    on_all("CREATE TABLE $ (id INT PRIMARY KEY, place TEXT); INSERT $ VALUES (1, '@ $'), (2, '')")?;
    scenario.configure(|settings| {
        settings.other_sources.push(format!(
            "west: {{ mysql: {{ host: 127.0.0.1, port: {}, user: {}, password: {{ file: password.txt }} }}, tables: '{name}.*' }}", west.port, mysql::USER));
        settings.rules = vec![
            format!(r#"{{ match: '/{name}\.(?<kind>[a-z]+)_\d+/', except: "*.*_999", into: "sales.{{kind}}" }}"#),
            r#"{ match: "*.*_999", into: "{source}_odd.{1}_{2}" }"#.to_owned(),
        ];
    })?;
    scenario.catch_up("run")?;
    on_all("DELETE FROM $ WHERE id = 2; INSERT $ VALUES (3, '$ @')")?;
    west.session()?.execute(&format!("TRUNCATE {name}.orders_017"))?;
    scenario.catch_up("run")?;

    let warehouse = scenario.warehouse()?;
    for (source, session) in &mut sessions {
        for (table, target) in
            [("orders_001", "orders"), ("orders_017", "orders"), ("items_001", "items")]
        {
            compare(
                session,
                [source, &name, table],
                &warehouse,
                &warehouse.table("sales", target),
            )?;
        }
        let odd = warehouse.table(&format!("{source}_odd"), &format!("{name}_orders"));
        assert_eq!(texts(&warehouse, &odd, &["id"], "TRUE")?.len(), 2);
    }
    assert_eq!(warehouse.value::<u32>("SELECT count(*) FROM sales.orders")?, 6);
    Ok(())
}

fn targets_share_a_topic_and_tenants_spread(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 8, "topic: all, partitions: 3")?;
    sql(scenario, 0..2, "CREATE TABLE idle (id INT PRIMARY KEY); INSERT idle VALUES (1)")?;
    catch_up_and_compare(scenario, 0..8)?;
    let topic = format!("{}.all", scenario.name);
    let own = scenario
        .kafka
        .topics()?
        .into_iter()
        .filter(|it| it.starts_with(&format!("{}.", scenario.name)) && !it.contains("._"));
    assert_eq!(Vec::from_iter(own), [&*topic]);
    let counts = Vec::from_iter(scenario.kafka.read_partitions(&topic)?.iter().map(Vec::len));
    ensure!(
        counts.len() == 3 && counts.iter().all(|&it| it < 26) && counts.iter().sum::<usize>() == 26,
        "{counts:?}"
    );

    // One target waits while the other goes on, and then catches up.
    scenario.command(&["pause", "*.idle"])?.exited(0)?;
    let service = scenario.start("run")?;
    sql(scenario, 0..2, "INSERT idle VALUES (2)")?;
    sql(scenario, 0..8, "DELETE FROM users WHERE id = 1; UPDATE users SET score = -id")?;
    scenario.wait_until("they are equal", || tenants::assert_equal(scenario, 0..8))?;
    let idle = || {
        let warehouse = scenario.warehouse()?;
        Ok::<_, anyhow::Error>(
            texts(&warehouse, &warehouse.table(&scenario.name, "idle"), &["id"], "TRUE")?.len(),
        )
    };
    assert_eq!(idle()?, 2);
    scenario.command(&["resume", "*.idle"])?.exited(0)?;
    scenario.wait_until("it has caught up", || {
        ensure!(idle()? == 4);
        Ok(())
    })?;
    service.kill()?;

    let warehouse = scenario.writable_warehouse()?;
    warehouse.execute(&format!(
        "UPDATE {} SET {} = 0 WHERE TRUE",
        warehouse.table(&scenario.name, "users"),
        warehouse.quote("score")
    ))?;
    drop(warehouse);
    let floors = scenario.floors()?;
    scenario.command(&["replay", "*.users"])?.exited(0)?;
    scenario.catch_up("sink")?;
    tenants::assert_equal(scenario, 0..8)?;
    assert_eq!((idle()?, scenario.floors()?), (4, floors));
    Ok(())
}

fn a_route_moves_to_another_topic(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 4, "")?;
    catch_up_and_compare(scenario, 0..4)?;
    for (step, keys) in ["partitions: 4", "topic: all", "partitions: 1"].into_iter().enumerate() {
        scenario
            .configure(|settings| settings.rules.push(format!(r#"{{ match: "*.*", {keys} }}"#)))?;
        sql(scenario, [step], "DELETE FROM users WHERE id = 1; UPDATE users SET score = 0")?;
        scenario.command(&["plan"])?.says(&["4 copied again"])?;
        catch_up_and_compare(scenario, 0..4)?;
    }
    // A record that is nobody's is set aside, and stops nothing.
    let junk =
        Message { offset: 0, key: b"k".to_vec(), value: b"junk".to_vec(), headers: Vec::new() };
    scenario.kafka.append(&format!("{}.all", scenario.name), &junk)?;
    sql(scenario, 0..4, "UPDATE users SET score = 1")?;
    catch_up_and_compare(scenario, 0..4)?;
    scenario.command(&["status"])?.says(&["sent to the DLQ topic: 1"]).map(drop)
}

fn a_table_becomes_fan_in(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 1, "fan_in: false")?;
    scenario.catch_up("run")?;
    sql(scenario, [0], "DELETE FROM users WHERE id = 1")?;
    tenants::create(scenario, 1)?;
    scenario.fails_to_catch_up(&["target_taken"])?;
    scenario
        .configure(|settings| settings.rules.push(r#"{ match: "*.*", fan_in: true }"#.into()))?;
    catch_up_and_compare(scenario, 0..2)?;
    assert_eq!(tenants::loaded(scenario, &["id"])?.into_values().flatten().count(), 5);

    scenario.configure(|settings| drop(settings.rules.pop()))?;
    scenario.fails_to_catch_up(&["fan_in_changed"])?;
    assert_eq!(tenants::loaded(scenario, &["id"])?[&0].len(), 2);
    Ok(())
}

fn a_replay_keeps_the_rows_of_removed_tenants(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 6, "partitions: 6")?;
    catch_up_and_compare(scenario, 0..6)?;
    let kept = format!("{}.*", tenants::database(scenario, 0));
    scenario.configure(|settings| settings.tables = vec![kept.clone()])?;
    scenario.catch_up("run")?;
    scenario.command(&["replay", &kept])?.exited(0)?;
    catch_up_and_compare(scenario, 0..6)
}
