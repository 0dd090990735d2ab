//! Tenants that come and go while the services run, and what more of them cost.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use skidway_tests::api::Api;

use super::tenants::{self, loaded, set_up, sql};
use crate::scenario::Scenario;
use crate::steering::caller::{Caller, Via, token_line};
use crate::suite::{Servers, Suite, add};

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            a_query_on_the_source_lists_the_tenants,
            a_query_on_a_destination_lists_the_tenants,
            what_is_shown_does_not_grow_with_tenants,
            copies_keep_to_a_rate
        ]
    );
}

fn converge(scenario: &Scenario, tenants: &[usize]) -> Result<()> {
    scenario.wait_until("the tenants are equal", || {
        tenants::assert_equal(scenario, tenants.iter().copied())
    })
}

fn wait_for_state(scenario: &Scenario, tenant: usize, state: &str) -> Result<()> {
    scenario.wait_until(&format!("tenant {tenant} is {state}"), || {
        let status = tenants::status(scenario, tenant)?;
        ensure!(status["state"] == state, "{status}");
        Ok(())
    })
}

fn wait_for_trouble(scenario: &Scenario, phrase: &str) -> Result<()> {
    scenario.wait_until("the status has the trouble", || {
        scenario.command(&["status"])?.says(&["databases_unlisted", phrase]).map(drop)
    })
}

fn a_query_on_the_source_lists_the_tenants(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 3, "")?;
    let [first, second, third] = [0, 1, 2].map(|tenant| tenants::database(scenario, tenant));
    scenario.sql(&format!("CREATE TABLE roster (name TEXT); INSERT roster VALUES ('{first}'), ('{second}'), (NULL), ('gone')"))?;
    let query = format!(
        "databases: {{ query: 'SELECT name FROM {}.roster', every: 200ms }}",
        scenario.name
    );
    scenario.configure(|settings| {
        settings.source_lines.push(query);
        settings.top_lines.push(token_line());
    })?;
    let service = scenario.start("run")?;
    converge(scenario, &[0, 1])?;
    assert!(loaded(scenario, &["id"])?.into_keys().eq([0, 1]));

    scenario.sql(&format!("UPDATE roster SET name = '{third}' WHERE name = '{second}'"))?;
    wait_for_state(scenario, 1, "excluded")?;
    let before = loaded(scenario, &["score"])?.remove(&1);
    for (breakage, phrase) in [("DELETE FROM roster", "no rows"), ("DROP TABLE roster", "roster")] {
        scenario.sql(breakage)?;
        wait_for_trouble(scenario, phrase)?;
        sql(scenario, 0..3, "UPDATE users SET score = score + 1")?;
        converge(scenario, &[0, 2])?;
    }
    assert_eq!(loaded(scenario, &["score"])?.remove(&1), before);

    let purge = json!({"tables": [format!("{second}.*")], "yes": true});
    Caller::new(scenario, Via::Rest, &service)?.call("purge", purge)?;
    scenario.wait_until("it is purged", || {
        ensure!(loaded(scenario, &["id"])?.into_keys().eq([0, 2]));
        Ok(())
    })?;

    // The last list outlives the process.
    service.terminate()?.exited(0)?;
    sql(scenario, 0..3, "UPDATE users SET score = 0")?;
    scenario.fails_to_catch_up(&["databases_unlisted"])?;
    tenants::assert_equal(scenario, [0, 2])?;
    scenario.command(&["check"])?.exited(1)?.says(&["databases_unlisted"]).map(drop)
}

fn a_query_on_a_destination_lists_the_tenants(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 2, "")?;
    let [first, second] = [0, 1].map(|tenant| tenants::database(scenario, tenant));
    scenario
        .writable_warehouse()?
        .execute(&format!("CREATE TABLE roster AS SELECT '{first}' AS name"))?;
    scenario.configure(|settings| {
        settings
            .source_lines
            .push("databases: { query: 'SELECT name FROM roster', on: local }".into())
    })?;
    let service = scenario.start("run")?;
    converge(scenario, &[0])?;
    assert!(loaded(scenario, &["id"])?.into_keys().eq([0]));
    scenario
        .wait_until("the file is free", || scenario.writable_warehouse())?
        .execute(&format!("INSERT INTO roster VALUES ('{second}')"))?;
    converge(scenario, &[0, 1])?;

    // One that is restored from a backup while it is off the list.
    let list = |sql: &str| {
        scenario.wait_until("the file is free", || scenario.writable_warehouse())?.execute(sql)
    };
    list(&format!("DELETE FROM roster WHERE name = '{second}'"))?;
    wait_for_state(scenario, 1, "excluded")?;
    scenario.sql(&format!("DROP DATABASE {second}"))?;
    tenants::create(scenario, 1)?;
    sql(scenario, 0..2, "DELETE FROM users WHERE id = 1")?;
    converge(scenario, &[0])?;
    list(&format!("INSERT INTO roster VALUES ('{second}')"))?;
    converge(scenario, &[0, 1])?;
    service.terminate()?.exited(0).map(drop)
}

fn what_is_shown_does_not_grow_with_tenants(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 2, "")?;
    let service = scenario.start("run")?;
    let sizes = |tenants: usize| {
        converge(scenario, &[0, tenants - 1])?;
        scenario.command(&["wait"])?.exited(0)?;
        scenario.command(&["pause", "*.*"])?.exited(0)?;
        let status = scenario.wait_until("all are paused", || {
            scenario.command(&["status"])?.says(&[&format!("{tenants} paused")])
        })?;
        let control = scenario.kafka.read(&format!("{}._control", scenario.name))?;
        let last = |kind: &str| {
            control
                .iter()
                .rfind(|it| String::from_utf8_lossy(&it.key).contains(kind))
                .map(|it| it.value.split(|&it| it == b',').count())
                .context("no such record")
        };
        let metrics = Api::of(&service)?.text("/metrics")?.lines().count();
        let table = status.stdout.lines().filter(|line| line.starts_with("main")).count();
        scenario.command(&["resume", "*.*"])?.exited(0)?;
        let schemas = scenario.kafka.read(&format!("{}._schemas", scenario.name))?.len();
        Ok::<_, anyhow::Error>([
            last("\"report\"")?,
            last("\"watermark\"")?,
            metrics,
            table,
            schemas,
        ])
    };
    let few = sizes(2)?;
    (2..20).try_for_each(|tenant| tenants::create(scenario, tenant))?;
    let many = sizes(20)?;
    // A field may come or go with its default.
    ensure!(few.iter().zip(many).all(|(few, many)| many < few + 9), "{few:?} became {many:?}");
    service.terminate()?.exited(0).map(drop)
}

fn copies_keep_to_a_rate(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 10, "")?;
    scenario.configure(|settings| {
        settings.source_lines.push("backfill: { max_rows_per_second: 6, parallel: 1 }".into())
    })?;
    tenants::catch_up_and_compare(scenario, 0..10)?;
    let changes = scenario.changes("users")?;
    let times =
        changes.iter().map(|it| skidway_tests::records::integer(&it.envelope, "read_timestamp"));
    let times = times.collect::<Result<Vec<_>>>()?;
    // However slow the machine, 30 rows cannot have been read faster than this.
    ensure!(times.len() == 30 && times[29] - times[0] >= 3000, "{times:?}");
    Ok(())
}
