//! Changes to a table's columns and key, and what its users have built on it.

use anyhow::{Context, Result, ensure};
use skidway_tests::destination::{Destination, Kind};

use super::history;
use crate::scenario::Scenario;
use crate::suite::{Suite, add};

const DESCRIPTION: &str = "What we sell";

pub fn register(suite: &mut Suite, kind: Kind) {
    add!(suite, on kind, [change_a_merged_table, change_an_appended_table]);
}

fn change_a_merged_table(scenario: &mut Scenario) -> Result<()> {
    change(scenario, "items")
}

fn change_an_appended_table(scenario: &mut Scenario) -> Result<()> {
    scenario.configure(|settings| settings.mode = Some("append"))?;
    change(scenario, "items__changes")
}

/// `described` is the table to which a user gives a description.
fn change(scenario: &Scenario, described: &str) -> Result<()> {
    scenario.sql(
        "CREATE TABLE items (id INT PRIMARY KEY, shop INT NOT NULL, code INT, price DECIMAL(5,1), old INT);
         INSERT INTO items VALUES (1, 1, 7, 1.5, 1), (2, 1, 8, 2.5, 2), (3, 2, 9, NULL, 3)",
    )?;
    scenario.catch_up_and_compare()?;
    build_on(scenario, described)?;

    let step = |sql: &str| {
        scenario.sql(sql)?;
        scenario.catch_up_and_compare().with_context(|| format!("after {sql}"))
    };
    step(
        r"UPDATE items SET code = 70 WHERE id = 1;
          ALTER TABLE items ADD COLUMN note VARCHAR(9) DEFAULT 'it''s \\' AFTER id,
            ADD COLUMN since DATETIME(3) DEFAULT '1969-12-31 23:59:59.5', ADD COLUMN blank INT;
          INSERT INTO items (id, note, shop, since) VALUES (4, NULL, 2, NULL)",
    )?;
    ensure!(scenario.copied_records("items")? == 3, "ADD COLUMN had the table copied again");
    step(
        "ALTER TABLE items MODIFY code VARCHAR(9), MODIFY price DECIMAL(20,12), DROP COLUMN old;
         UPDATE items SET code = 'text', price = 0.000000000001 WHERE id = 2",
    )?;
    step(
        "ALTER TABLE items DROP PRIMARY KEY, ADD PRIMARY KEY (shop, id);
         INSERT INTO items (id, shop) VALUES (1, 2); DELETE FROM items WHERE id = 2",
    )?;

    assert_eq!(history::read(scenario, "listed", "id, '@', shop", "id, shop")?, "1@1 1@2 3@2 4@2");
    let description = description(scenario, described)?;
    ensure!(description.contains(DESCRIPTION), "the description is now {description:?}");
    Ok(())
}

fn build_on(scenario: &Scenario, described: &str) -> Result<()> {
    let warehouse = scenario.writable_warehouse()?;
    let table = |name| warehouse.table(&scenario.name, name);
    let (view, items, described) = (table("listed"), table("items"), table(described));
    warehouse.execute(&format!("CREATE VIEW {view} AS SELECT id, shop FROM {items}"))?;
    warehouse.execute(&match scenario.kind() {
        Kind::BigQuery => {
            format!("ALTER TABLE {described} SET OPTIONS (description = '{DESCRIPTION}')")
        }
        _ => format!("COMMENT ON TABLE {described} IS '{DESCRIPTION}'"),
    })
}

fn description(scenario: &Scenario, table: &str) -> Result<String> {
    let schema = &scenario.name;
    let sql = match scenario.destination() {
        Destination::BigQuery(client) => {
            return Ok(client.table(schema, table)?["description"].to_string());
        }
        Destination::Databricks(client) => {
            return Ok(client.table(schema, table)?["comment"].to_string());
        }
        Destination::DuckDb => format!(
            "SELECT comment FROM duckdb_tables() WHERE schema_name = '{schema}' AND table_name = '{table}'"
        ),
        Destination::Snowflake(_) => format!(
            "SELECT comment FROM information_schema.tables
             WHERE table_schema = UPPER('{schema}') AND table_name = UPPER('{table}')"
        ),
    };
    Ok(scenario.warehouse()?.column(&sql)?.concat())
}
