//! What one tenant does touches its rows alone, in every warehouse.

use anyhow::{Context, Result, ensure};
use skidway_tests::destination::Kind;

use super::tenants::{self, USERS, catch_up_and_compare, loaded, set_up, sql};
use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

pub fn register(suite: &mut Suite, kind: Kind) {
    add!(suite, on kind, [tenants_keep_apart, tenants_keep_apart_in_a_log, tenants_migrate_one_by_one, tenants_migrate_one_by_one_in_a_log, a_conflict_holds_up_one_tenant, many_tenants_cost_few_statements, a_tenant_is_removed_and_then_purged]);
    if kind == Kind::DuckDb {
        add!(
            suite,
            Servers::Shared,
            [
                a_type_changes_when_the_last_tenant_has_moved,
                a_column_goes_with_its_last_tenant,
                a_new_tenant_migrates_after_a_load_that_went_unrecorded,
                a_move_through_a_column_of_another_type_costs_a_copy,
                a_first_load_that_went_unrecorded_is_brought_up_to_date
            ]
        );
    }
}

fn tenants_keep_apart(scenario: &mut Scenario) -> Result<()> {
    keep_apart(scenario, "mode: merge")
}

fn tenants_keep_apart_in_a_log(scenario: &mut Scenario) -> Result<()> {
    keep_apart(scenario, "mode: append, merge_every: 1s")
}

fn keep_apart(scenario: &mut Scenario, mode: &str) -> Result<()> {
    set_up(scenario, 6, mode)?;
    catch_up_and_compare(scenario, 0..6)?;
    let untouched = || {
        Ok::<_, anyhow::Error>(
            loaded(scenario, &["id", "_skidway_seq", "_skidway_loaded_at"])?.remove(&0),
        )
    };
    let before = untouched()?;

    sql(scenario, [1], "DELETE FROM users WHERE id = 1; UPDATE users SET id = id + 10")?;
    sql(scenario, [2], "TRUNCATE users; INSERT users VALUES (2, 'after', 0)")?;
    sql(scenario, [3], &format!("DROP TABLE users; {USERS}; INSERT users VALUES (7, 'anew', 0)"))?;
    sql(
        scenario,
        [4],
        &format!(
            "CREATE TABLE {0}.next LIKE users; INSERT {0}.next VALUES (1, 'next', 0);
         RENAME TABLE users TO {0}.last, {0}.next TO users",
            scenario.name
        ),
    )?;
    sql(scenario, [5], "SET sql_log_bin = 0; DELETE FROM users WHERE id = 2")?;
    scenario
        .command(&["backfill", "start", &format!("{}.users", tenants::database(scenario, 5))])?
        .exited(0)?;
    tenants::create(scenario, 6)?;
    catch_up_and_compare(scenario, 0..7)?;
    assert_eq!(untouched()?, before);
    Ok(())
}

fn tenants_migrate_one_by_one(scenario: &mut Scenario) -> Result<()> {
    migrate(scenario, "mode: merge")
}

fn tenants_migrate_one_by_one_in_a_log(scenario: &mut Scenario) -> Result<()> {
    migrate(scenario, "mode: append")
}

fn migrate(scenario: &mut Scenario, mode: &str) -> Result<()> {
    const STEPS: &str = "ALTER TABLE users ADD tier INT DEFAULT 5, ADD note TEXT;
        UPDATE users SET tier = 6 WHERE id = 1;
        ALTER TABLE users RENAME COLUMN name TO title, MODIFY score BIGINT;
        INSERT users VALUES (4, 'late', 5000000000, 7, 'noted');
        ALTER TABLE users CHANGE title note TEXT, CHANGE note title TEXT";
    set_up(scenario, 4, mode)?;
    sql(scenario, [3], "ALTER TABLE users MODIFY score INT UNSIGNED")?;
    catch_up_and_compare(scenario, 0..4)?;
    let floors = scenario.floors()?;

    sql(scenario, [0], STEPS)?;
    catch_up_and_compare(scenario, 0..4)?;
    let rows = loaded(scenario, &["tier", "name"])?;
    ensure!(
        rows[&1].iter().all(|row| row[0].is_none()) && rows[&0].iter().all(|row| row[1].is_none()),
        "{rows:?}"
    );

    sql(scenario, [1], &STEPS.replace("DEFAULT 5", "DEFAULT 4"))?;
    sql(scenario, [2], STEPS)?;
    catch_up_and_compare(scenario, 0..4)?;
    assert_eq!(scenario.floors()?, floors, "a migration cost a copy");

    sql(
        scenario,
        [3],
        "ALTER TABLE users MODIFY score DECIMAL(12,2); UPDATE users SET score = 0.25 WHERE id = 1",
    )?;
    catch_up_and_compare(scenario, 0..4)
}

fn a_conflict_holds_up_one_tenant(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 3, "")?;
    catch_up_and_compare(scenario, 0..3)?;
    let before = loaded(scenario, &["id", "name", "score"])?;
    sql(scenario, [0], "ALTER TABLE users DROP score; ALTER TABLE users ADD score DATE")?;
    sql(
        scenario,
        0..3,
        "UPDATE users SET name = 'changed' WHERE id = 1; DELETE FROM users WHERE id = 2",
    )?;
    let held = format!("{}.users on main", tenants::database(scenario, 0));
    scenario.fails_to_catch_up(&[&held, "column score", "type_conflict"])?;
    tenants::assert_equal(scenario, 1..3)?;
    assert_eq!(loaded(scenario, &["id", "name", "score"])?[&0], before[&0]);
    let state = |tenant| {
        Ok::<_, anyhow::Error>(
            tenants::status(scenario, tenant)?["destinations"][0]["state"].clone(),
        )
    };
    assert_eq!([state(0)?, state(1)?], ["paused", "live"]);
    scenario.command(&["status"])?.says(&["2 live, 1 paused", &held, "column score"])?;
    scenario.command(&["plan"])?.says(&["of which 1 would be paused", &held, "column score"])?;

    // That costs no copy by itself, and the changes that were passed over must still arrive.
    sql(scenario, [0], "ALTER TABLE users RENAME COLUMN score TO born")?;
    catch_up_and_compare(scenario, 0..3)
}

fn many_tenants_cost_few_statements(scenario: &mut Scenario) -> Result<()> {
    const TENANTS: usize = 30;
    set_up(scenario, TENANTS, "")?;
    scenario.catch_up("run")?;
    let statements = || {
        tenants::status(scenario, 0)?["destinations"][0]["usage"]["total"]["statements"]
            .as_u64()
            .context("no count")
    };
    let before = statements()?;
    for tenant in 0..TENANTS {
        sql(
            scenario,
            [tenant],
            &format!(
                "ALTER TABLE users ADD tier INT DEFAULT {tenant}; ALTER TABLE users RENAME COLUMN name TO title"
            ),
        )?;
    }
    sql(scenario, 0..TENANTS / 2, "TRUNCATE users; INSERT users VALUES (2, 'after', 0, 0)")?;
    scenario.catch_up("extract")?;
    scenario.catch_up("sink")?;
    tenants::assert_equal(scenario, [0, 1, TENANTS - 2, TENANTS - 1])?;
    let rows = loaded(scenario, &["id"])?;
    assert_eq!(
        Vec::from_iter(rows.values().map(Vec::len)),
        [[1; TENANTS / 2], [3; TENANTS / 2]].concat()
    );
    let used = statements()? - before;
    ensure!((3..TENANTS as u64).contains(&used), "it took {used} statements");
    Ok(())
}

fn a_tenant_is_removed_and_then_purged(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 4, "mode: append")?;
    catch_up_and_compare(scenario, 0..4)?;
    let before = loaded(scenario, &["id", "score"])?;
    let [excluded, dropped, kept] =
        [0, 1, 2].map(|tenant| format!("{}.*", tenants::database(scenario, tenant)));
    scenario.configure(|settings| {
        settings.source_lines.push(format!("exclude: ['{excluded}', '{kept}']"))
    })?;
    scenario.sql(&format!("DROP DATABASE {}", tenants::database(scenario, 1)))?;
    sql(scenario, [0, 2, 3], "UPDATE users SET score = 0")?;
    catch_up_and_compare(scenario, [3])?;
    assert!(loaded(scenario, &["id", "score"])?.range(..3).eq(before.range(..3)));

    scenario.command(&["purge", &excluded])?.exited(2)?.says(&["--yes"])?;
    scenario
        .command(&["purge", &format!("{}.*", tenants::database(scenario, 3)), "--yes"])?
        .exited(2)?;
    scenario.command(&["purge", &excluded, &dropped, "--yes"])?.exited(0)?;
    catch_up_and_compare(scenario, [3])?;
    assert!(loaded(scenario, &["id"])?.into_keys().eq([2, 3]));
    assert_eq!(
        tenants::status(scenario, 0)?["destinations"][0]["reason"],
        "its rows have been purged"
    );

    // The topic still has their records.
    scenario.command(&["replay", &format!("{}.*", tenants::database(scenario, 3))])?.exited(0)?;
    catch_up_and_compare(scenario, [3])?;
    assert!(loaded(scenario, &["id"])?.into_keys().eq([2, 3]));
    scenario.configure(|settings| settings.source_lines.clear())?;
    catch_up_and_compare(scenario, [0, 2, 3])
}

fn a_type_changes_when_the_last_tenant_has_moved(scenario: &mut Scenario) -> Result<()> {
    const STEP: &str =
        "ALTER TABLE users DROP score; ALTER TABLE users ADD score DATE DEFAULT '2020-02-29'";
    set_up(scenario, 3, "")?;
    catch_up_and_compare(scenario, 0..3)?;
    sql(scenario, 0..2, STEP)?;
    sql(scenario, [2], "UPDATE users SET score = 1")?;
    scenario.fails_to_catch_up(&["type_conflict"])?;
    tenants::assert_equal(scenario, [2])?;
    sql(scenario, [2], STEP)?;
    catch_up_and_compare(scenario, 0..3)
}

fn a_column_goes_with_its_last_tenant(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 2, "on_drop: drop")?;
    catch_up_and_compare(scenario, 0..2)?;
    sql(scenario, [0], "ALTER TABLE users DROP score")?;
    catch_up_and_compare(scenario, 0..2)?;
    assert_eq!(loaded(scenario, &["score"])?[&0], [[None], [None], [None]]);
    sql(scenario, [1], "ALTER TABLE users DROP score")?;
    catch_up_and_compare(scenario, 0..2)?;
    ensure!(loaded(scenario, &["score"]).is_err(), "the column is still there");
    Ok(())
}

fn a_move_through_a_column_of_another_type_costs_a_copy(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 2, "")?;
    sql(scenario, [1], "ALTER TABLE users ADD extra INT DEFAULT 1")?;
    catch_up_and_compare(scenario, 0..2)?;
    sql(
        scenario,
        [0],
        "ALTER TABLE users ADD extra DATE DEFAULT '2020-02-29'; ALTER TABLE users RENAME COLUMN extra TO born",
    )?;
    scenario.catch_up("extract")?;
    catch_up_and_compare(scenario, 0..2)
}

fn a_new_tenant_migrates_after_a_load_that_went_unrecorded(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 1, "")?;
    scenario.catch_up("run")?;
    scenario.writable_warehouse()?.execute("CREATE TABLE earlier AS FROM _skidway_progress")?;
    tenants::create(scenario, 1)?;
    catch_up_and_compare(scenario, 0..2)?;
    scenario
        .writable_warehouse()?
        .execute("UPDATE _skidway_progress SET progress = (SELECT progress FROM earlier)")?;
    sql(scenario, [1], "ALTER TABLE users ADD tier INT DEFAULT 5")?;
    scenario.catch_up("extract")?;
    catch_up_and_compare(scenario, 0..2)
}

/// The value cannot pass through the other tenant's narrower column, and the stored rows are as new
/// as the topic's records, so only a copy brings it.
fn a_first_load_that_went_unrecorded_is_brought_up_to_date(scenario: &mut Scenario) -> Result<()> {
    set_up(scenario, 2, "")?;
    catch_up_and_compare(scenario, 0..2)?;
    let warehouse = scenario.writable_warehouse()?;
    warehouse.execute(&format!("DELETE FROM {}", warehouse.own_table("_skidway_progress")))?;
    drop(warehouse);
    sql(scenario, [0], "ALTER TABLE users ADD a INT")?;
    sql(
        scenario,
        [1],
        "ALTER TABLE users ADD a BIGINT DEFAULT 7; ALTER TABLE users RENAME COLUMN a TO b",
    )?;
    scenario.catch_up("extract")?;
    catch_up_and_compare(scenario, 0..2)
}
