//! Real dbt, on the file that `skidway dbt` writes.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use skidway_tests::destination::Kind;
use skidway_tests::paths;
use skidway_tests::process::Outcome;
use skidway_tests::warehouse::CATALOG;
use skidway_tests::writer::Writer;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

const COMMENT: &str = "no: {{ 1 + 1 }} {% if %} {# '\u{85}\" é\n#";

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::OwnMysql(&[]), [the_example_builds_on_the_demo]);
    for kind in Kind::ALL {
        add!(suite, on kind, [freshness_follows_the_pipeline_and_not_the_rows]);
    }
}

fn dbt(scenario: &Scenario, arguments: &str) -> Result<Outcome> {
    let warehouse = format!("SKIDWAY_WAREHOUSE={}", scenario.warehouse_path().display());
    let program = paths::tool("dbt/bin/dbt")?.display().to_string();
    let start = ["DO_NOT_TRACK=1", "PYTHONUTF8=1", &warehouse, &program, "--warn-error"];
    scenario.program(
        "/usr/bin/env".as_ref(),
        &Vec::from_iter(start.into_iter().chain(arguments.split(' '))),
    )
}

fn artifact(scenario: &Scenario, name: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(scenario.directory.join("target").join(name))?)?)
}

fn the_example_builds_on_the_demo(scenario: &mut Scenario) -> Result<()> {
    scenario.mysql.script(None, include_str!("../src/bin/demo/shop.sql"))?;
    scenario.mysql.session()?.execute(&format!(
        "USE shop; CREATE TABLE `{{{{ x }}}}\"y` (`on` BINARY(1), `{{%\"` DATE, `1e3` INT COMMENT {},
            PRIMARY KEY (`on`, `{{%\"`));
         INSERT `{{{{ x }}}}\"y` VALUES (0xff, '2020-01-01', 1), (0xfe, '2020-01-01', 1)",
        skidway_tests::mysql::literal(COMMENT)
    ))?;
    scenario.configure(|settings| {
        (settings.tables, settings.flush_every) = (vec!["shop.*".into()], Some("5s"))
    })?;
    let (scenario, example) = (&*scenario, paths::checkout().join("examples/dbt"));
    let shop = |sql: &str| scenario.mysql.session()?.execute(&format!("USE shop; {sql}"));
    fs::create_dir(scenario.directory.join("models"))?;
    for file in ["dbt_project.yml", "profiles.yml", "models/models.yml", "models/order_facts.sql"] {
        fs::copy(example.join(file), scenario.directory.join(file))?;
    }
    let sources = scenario.command(&["dbt"])?.exited(0)?.stdout;
    fs::write(scenario.directory.join("models/sources.yml"), sources)?;

    let service = scenario.start("run")?;
    // So that dbt has to wait for the sink's lock.
    let sale = || "UPDATE products SET sold = sold + 1 WHERE id = 1".to_owned();
    let writer = Writer::start(&scenario.mysql, "shop", Duration::from_millis(100), sale)?;
    scenario.command(&["wait"])?.exited(0)?;
    dbt(scenario, "source freshness")?.exited(0)?.says(&["4 of 4 PASS"])?;
    dbt(scenario, "build")?.exited(0)?.says(&["PASS=12 "])?;
    let manifest = artifact(scenario, "manifest.json")?;
    let described = |table: &str, pointer: &str| {
        let mut sources = manifest["sources"].as_object().into_iter().flatten();
        sources.find(|(id, _)| id.contains(table)).and_then(|(_, it)| it.pointer(pointer)).cloned()
    };
    assert_eq!(described("shop.orders", "/description"), Some("One product, bought once.".into()));
    assert_eq!(described("x____y", "/columns/1e3/description"), Some(COMMENT.into()));

    shop(
        "DELETE FROM orders WHERE id <= 10; UPDATE orders SET total = 1 WHERE id = 11;
         INSERT orders (customer_id, product_id, total) VALUES (1, 1, 2)",
    )?;
    scenario.command(&["wait", "shop.orders"])?.exited(0)?;
    dbt(scenario, "build --select order_facts")?.exited(0)?;
    writer.stop()?;
    service.terminate()?.exited(0)?;
    let warehouse = scenario.writable_warehouse()?;
    let sums = "SELECT CONCAT(COUNT(*), ' ', SUM(total)) FROM";
    let in_mysql: String = scenario.mysql.session()?.value(&format!("{sums} shop.orders"))?;
    let facts = warehouse.table("analytics", "order_facts");
    assert_eq!(warehouse.value::<String>(&format!("{sums} {facts}"))?, in_mysql);

    let (odd, status) =
        (warehouse.table("shop", "{{ x }}\"y"), warehouse.own_table("_skidway_status"));
    warehouse.execute(&format!(
        "INSERT INTO {odd} SELECT * FROM {odd} LIMIT 1;
         UPDATE {status} SET complete_through = TIMESTAMPTZ '2020-01-01' WHERE source_table = 'products'"
    ))?;
    drop(warehouse);
    dbt(scenario, "test")?.exited(1)?.says(&["FAIL 1 source_unique_shop", "PASS=10 "])?;
    dbt(scenario, "source freshness")?
        .exited(1)?
        .says(&["ERROR STALE freshness of shop.products"])?;
    Ok(())
}

/// It runs the file's queries itself, as only DuckDB can be had for dbt.
fn freshness_follows_the_pipeline_and_not_the_rows(scenario: &mut Scenario) -> Result<()> {
    for table in ["busy", "held", "idle"] {
        scenario.sql(&format!("CREATE TABLE {table} (a INT, b DATE, PRIMARY KEY (a, b)); INSERT {table} VALUES (1, '2020-01-01')"))?;
    }
    let file: Value =
        serde_json::from_str(&scenario.command(&["dbt", "--json"])?.exited(0)?.stdout)?;
    let tables = &file["sources"][0]["tables"];
    let scenario = &*scenario;
    let times = || -> Result<Vec<f64>> {
        let warehouse = scenario.warehouse()?;
        let time = |index: usize| {
            let query = tables[index]["config"]["loaded_at_query"].as_str().context("no query")?;
            let query = query.replace("\"warehouse\".", &format!("{CATALOG}."));
            warehouse.value(&match scenario.kind() {
                Kind::DuckDb => format!("SELECT epoch_ms(({query}))"),
                Kind::BigQuery => format!("SELECT UNIX_MILLIS(({query}))"),
                Kind::Snowflake => format!("SELECT DATE_PART(epoch_second, ({query}))"),
                Kind::Databricks => format!("SELECT UNIX_MILLIS(({query}))"),
            })
        };
        (0..3).map(time).collect()
    };
    let _service = scenario.start("run")?;
    scenario.converge()?;
    let (warehouse, key) = (
        scenario.wait_until("it is free", || scenario.warehouse())?,
        &tables[0]["data_tests"][0]["unique"]["column_name"],
    );
    let texts = format!(
        "SELECT {} FROM {}",
        key.as_str().context("no key")?,
        warehouse.table(&scenario.name, "busy")
    );
    assert_eq!(warehouse.column(&texts)?, ["1\u{1f}1577836800000000"]);
    drop(warehouse);

    scenario.command(&["pause", &format!("{}.held", scenario.name)])?.exited(0)?;
    scenario.wait_for_status("held", "/destinations/0/state", "paused")?;
    let mut number = 1;
    scenario.wait_until("the idle table is fresher than the paused one", || {
        number += 1;
        scenario.sql(&format!("INSERT busy VALUES ({number}, '2020-01-01')"))?;
        let [busy, held, idle] = times()?[..] else { unreachable!() };
        ensure!(0.0 < held && held < idle.min(busy), "{busy}, {held} and {idle}");
        Ok(())
    })
}
