//! `plan`, the destination's part of `check`, and `status --cost`: they tell, and change nothing.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use skidway_tests::destination::Kind;
use skidway_tests::ports;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload::{self, ITEMS};

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            plan_foretells_the_run_and_touches_nothing,
            plan_says_what_would_be_paused,
            check_leaves_the_warehouse_file_alone,
            status_reports_what_loads_cost,
            query_picks_the_duckdb_destination,
        ]
    );
    for kind in [Kind::BigQuery, Kind::Snowflake, Kind::Databricks] {
        add!(suite, on kind, [check_and_plan_come_true_in_a_service]);
    }
}

fn planned_tables(scenario: &Scenario) -> Result<Vec<Value>> {
    let plan = scenario.command(&["plan", "--json"])?.exited(0)?;
    Ok(serde_json::from_value(serde_json::from_str::<Value>(&plan.stdout)?["tables"].take())?)
}

/// Adds the destination `cloud`, at a port where nothing listens.
fn add_absent_bigquery(scenario: &Scenario) -> Result<()> {
    let cloud = format!(
        "destinations:\n  cloud:\n    bigquery: {{ project: nowhere, anonymous: true, endpoint: \"http://127.0.0.1:{}\" }}",
        ports::pick()
    );
    let config = fs::read_to_string(scenario.config_path())?;
    fs::write(scenario.config_path(), config.replace("destinations:", &cloud))?;
    Ok(())
}

/// What the product has left in the test's folder.
fn product_files(scenario: &Scenario) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(&scenario.directory)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| name.starts_with('.') || name.contains("duckdb"));
    Ok(names)
}

fn plan_foretells_the_run_and_touches_nothing(scenario: &mut Scenario) -> Result<()> {
    scenario.sql(
        "CREATE TABLE Orders (id BIGINT UNSIGNED PRIMARY KEY, total DECIMAL(10, 2), _skidway_seq TEXT);
         CREATE TABLE orders (id INT PRIMARY KEY);
         CREATE TABLE `page views` (id INT PRIMARY KEY, at DATETIME)",
    )?;
    let rule = "{ match: \"*.page views\", mode: append, flush_every: 90s }";
    scenario.configure(|settings| settings.rules.push(rule.into()))?;
    let tables = planned_tables(scenario)?;
    let text = scenario.command(&["plan", "--destination", "local"])?.exited(0)?;
    text.says(&["mode append, loaded every 1m 30s", "decimal(10,2)", "MERGE INTO", "CREATE VIEW"])?;
    scenario.command(&["plan", "--destination", "locale"])?.exited(2)?;
    assert_eq!(product_files(scenario)?, [""; 0]);
    assert!(!scenario.kafka.topics()?.iter().any(|topic| topic.starts_with(&scenario.name)));

    assert_eq!(tables.len(), 3);
    assert_eq!(
        tables[0]["destinations"][0]["columns"][0],
        json!({"mysql_name": "id", "mysql_type": "bigint unsigned", "name": "id", "type": "UBIGINT", "key": true})
    );
    scenario.catch_up("run")?;
    for table in &tables {
        let (name, plan) = (table["table"].as_str().context("no name")?, &table["destinations"][0]);
        assert_eq!(table["topic"], scenario.reported_topic(&scenario.name, name)?);
        let warehouse = scenario.warehouse()?;
        let target = warehouse.target(&scenario.name, name)?;
        assert_eq!([&plan["schema"], &plan["table"]], [&target.schema, &target.table]);
        let found = warehouse.rows(&format!(
            "SELECT column_name, column_type FROM (DESCRIBE {})",
            warehouse.table(&target.schema, &target.table)
        ))?;
        let columns = plan["columns"].as_array().context("no columns")?.iter();
        for column in columns.filter(|column| !column["mysql_name"].is_null()) {
            let is_found = |row: &Vec<_>| json!(row) == json!([column["name"], column["type"]]);
            assert!(found.iter().any(is_found), "{column} is not in {found:?}");
        }
    }
    Ok(())
}

fn plan_says_what_would_be_paused(scenario: &mut Scenario) -> Result<()> {
    scenario.sql("CREATE TABLE heap (id INT); CREATE TABLE sales (id INT PRIMARY KEY)")?;
    scenario.configure(|settings| {
        // It needs no Kafka.
        settings.brokers = format!("127.0.0.1:{}", ports::pick());
        settings.rules.push("{ match: \"*.sales\", partition_by: { day: sold_at } }".into());
        settings.rules.push("{ match: \"*.heap\", key: absent }".into());
    })?;
    add_absent_bigquery(scenario)?;
    let tables = planned_tables(scenario)?;
    assert!(tables[0]["paused"].to_string().contains("no column absent"), "{tables:?}");
    assert!(tables[1]["destinations"][0]["paused"].to_string().contains("sold_at"), "{tables:?}");
    assert_eq!(tables[1]["destinations"][1]["paused"], Value::Null, "DuckDB has no partitions");
    scenario.command(&["plan"])?.exited(0)?.says(&["named_key_unfit", "2 would be paused"])?;

    scenario.configure(|settings| settings.password = "mistyped".into())?;
    scenario.command(&["plan"])?.exited(1)?.says(&["password"]).map(drop)
}

fn check_leaves_the_warehouse_file_alone(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 3)?;
    scenario.command(&["check"])?.exited(0)?.says(&["destination local: ok"])?;
    assert_eq!(product_files(scenario)?, [""; 0]);

    scenario.catch_up("run")?;
    let before = (product_files(scenario)?, fs::read(scenario.warehouse_path())?);
    let rule = "{ match: \"*.items\", partition_by: { month: at } }";
    scenario.configure(|settings| settings.rules.push(rule.into()))?;
    scenario.command(&["check"])?.exited(0)?.says(&["advice", "*.items", "partition_ignored"])?;
    assert!(before == (product_files(scenario)?, fs::read(scenario.warehouse_path())?));

    let config = fs::read_to_string(scenario.config_path())?;
    fs::write(scenario.config_path(), config.replace("warehouse.duckdb", "absent/w.duckdb"))?;
    scenario.command(&["check"])?.exited(1)?.says(&["destination local: FAILED", "absent"])?;
    Ok(())
}

fn status_reports_what_loads_cost(scenario: &mut Scenario) -> Result<()> {
    scenario.sql("CREATE TABLE idle (id INT PRIMARY KEY); INSERT INTO idle VALUES (1)")?;
    workload::create_items(scenario, 3)?;
    let statements = |spent: &Value| spent["total"]["statements"].as_u64().context("no usage");
    let of_table = |table| statements(&scenario.status_of(table)?["destinations"][0]["usage"]);
    scenario.catch_up("run")?;
    let (idle, busy) = (of_table("idle")?, of_table(ITEMS)?);
    workload::change_items(scenario, 1)?;
    scenario.catch_up("run")?;
    assert!(idle > 0 && of_table(ITEMS)? > busy);
    assert_eq!(of_table("idle")?, idle);

    let bill = &scenario.status()?["destinations"][0];
    assert_eq!((&bill["name"], &bill["daily_budget_bytes"]), (&json!("local"), &Value::Null));
    let bookkeeping = statements(&bill["bookkeeping"])?;
    assert_eq!(statements(&bill["usage"])?, idle + of_table(ITEMS)? + bookkeeping);
    let text = scenario.command(&["status", "--cost"])?.exited(0)?;
    text.says(&["Cost in local", "BYTES BILLED", &format!(" / {idle} "), "bookkeeping", "total"])?;
    assert!(!scenario.command(&["status"])?.exited(0)?.stdout.contains("Cost"));
    Ok(())
}

fn query_picks_the_duckdb_destination(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 3)?;
    scenario.catch_up("run")?;
    add_absent_bigquery(scenario)?;
    scenario.command(&["query", "SELECT 6 * 7"])?.exited(0)?.says(&["42"])?;
    let refused = scenario.command(&["query", "SELECT 1", "--destination", "cloud"])?;
    refused.exited(2)?.says(&["only DuckDB", "cloud"]).map(drop)
}

fn check_and_plan_come_true_in_a_service(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 3)?;
    let check = || scenario.command(&["check"])?.exited(0)?.says(&["destination local: ok"]);
    let plan = planned_tables(scenario)?[0]["destinations"][0].take();
    // First without the source's schema, and then in it.
    check()?;
    scenario.catch_up("run")?;
    check()?;
    scenario.assert_equal()?;

    let target = scenario.warehouse()?.target(&scenario.name, ITEMS)?;
    assert_eq!([&plan["schema"], &plan["table"]], [&target.schema, &target.table]);
    let usage = &scenario.status_of(ITEMS)?["destinations"][0]["usage"];
    assert!(usage["total"]["statements"].as_u64() > Some(0), "{usage}");
    Ok(())
}
