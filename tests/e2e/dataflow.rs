//! The `dataflow` layout, and the way from a table of Google's template to one of Skidway's.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use skidway_tests::destination::Kind;
use skidway_tests::records;
use skidway_tests::writer::Writer;

use crate::scenario::Scenario;
use crate::suite::{Suite, add};

/// Written from the template's source, not from Skidway's.
const METADATA: &str = "_metadata_timestamp TIMESTAMP, _metadata_read_timestamp TIMESTAMP, \
    _metadata_dataflow_timestamp STRING, _metadata_read_method STRING, _metadata_source_type STRING, \
    _metadata_deleted BOOL, _metadata_change_type STRING, _metadata_uuid STRING, \
    _metadata_log_file STRING, _metadata_log_position INT64";

pub fn register(suite: &mut Suite) {
    add!(suite, on Kind::BigQuery, [tables_are_laid_out_as_the_templates, its_table_is_adopted_under_writes]);
}

fn use_layout(scenario: &mut Scenario, layout: &str) -> Result<()> {
    scenario.configure(|settings| settings.account_lines = vec![format!("layout: {layout}")])
}

fn tables_are_laid_out_as_the_templates(scenario: &mut Scenario) -> Result<()> {
    use_layout(scenario, "dataflow")?;
    scenario.sql(
        "CREATE TABLE `a$b` (id BIGINT UNSIGNED PRIMARY KEY, price DECIMAL(6,2), ratio FLOAT, bits BIT(64),
            day DATE, at DATETIME(6), took TIME(3), born YEAR, doc JSON, token VARBINARY(2), body BLOB);
         INSERT `a$b` VALUES (1, 1.5, 0.1, ~0, '2020-02-29', '2020-01-01 10:00:00.000001', '-25:00:00.05', 2022,
            '{\"b\": 1,  \"a\": 2}', 0xff00, 0xab)",
    )?;
    scenario.command(&["plan"])?.exited(0)?.says(&[
        "warning: column id: a row with a value above 9223372036854775807 goes to the DLQ",
        "warning: column bits: a value with its top bit set becomes negative",
    ])?;
    let service = scenario.start("run")?;
    let wait = || scenario.command(&["wait"])?.exited(0);
    wait()?;
    let warehouse = scenario.warehouse()?;
    let table = warehouse.table(&scenario.name, "a_b");
    let fields =
        warehouse.fields(&table)?.into_iter().map(|it| format!("{} {}", it.name, it.data_type));
    assert_eq!(
        Vec::from_iter(fields.take(21)).join(", "),
        format!(
            "id INT64, price BIGNUMERIC, ratio FLOAT64, bits INT64, day DATE, at TIMESTAMP, took STRING, \
             born STRING, doc STRING, token BYTES, body STRING, {METADATA}"
        )
    );
    let row = |columns: &str, id: u32| -> Result<String> {
        let rows = warehouse.rows(&format!("SELECT {columns} FROM {table} WHERE id = {id}"))?;
        Ok(Vec::from_iter(rows.into_iter().flatten().map(Option::unwrap_or_default)).join("|"))
    };
    assert_eq!(
        row("price, ratio, bits, UNIX_MICROS(`at`), took, born, doc, TO_HEX(token), body", 1)?,
        r#"1.5|0.1|-1|1577872800000001|-25:00:00.050000|2022|{"a": 2, "b": 1}|ff00|ab"#
    );
    scenario.assert_verified()?;

    scenario.sql(
        "SET timestamp = 1700000000.9; INSERT `a$b` (id) VALUES (2), (1 << 63);
         UPDATE `a$b` SET born = 2000 WHERE id = 2; DELETE FROM `a$b` WHERE id > 2",
    )?;
    wait()?.says(&["records in the DLQ: 1"])?;
    scenario
        .command(&["dlq", "show", "--all"])?
        .exited(0)?
        .says(&["column id", "value_too_large"])?;
    let changes = scenario.changes_in(&scenario.reported_topic(&scenario.name, "a$b")?)?;
    let update = &changes[3].envelope;
    let metadata = "_metadata_read_method, _metadata_source_type, _metadata_deleted, _metadata_change_type, \
        _metadata_uuid, _metadata_log_file, _metadata_log_position, UNIX_MILLIS(_metadata_timestamp)";
    assert_eq!(
        row(metadata, 2)?,
        format!(
            "mysql-cdc-binlog|mysql|false|UPDATE-INSERT|{}|{}|{}|{}",
            records::text(update, "uuid")?,
            records::text(update, "source_metadata.log_file")?,
            records::integer(update, "source_metadata.log_position")?,
            records::integer(update, "source_timestamp")?,
        )
    );

    // MySQL keeps these values, and the layout spells them otherwise.
    scenario.sql("ALTER TABLE `a$b` MODIFY token BLOB, ADD more INT")?;
    wait()?;
    assert_eq!((row("token", 1)?, scenario.floors()?), ("ff00".into(), 1));
    scenario.sql("ALTER TABLE `a$b` MODIFY ratio DOUBLE")?;
    scenario.wait_until("the table is copied", || {
        let found = row("ratio, token", 1)?;
        ensure!(found == "0.10000000149011612|ff00", "{found}");
        Ok(())
    })?;
    service.terminate()?.exited(0)?;

    scenario.sql("CREATE TABLE plain (id INT PRIMARY KEY, at DATETIME)")?;
    scenario.catch_up("run")?;
    use_layout(scenario, "skidway")?;
    scenario.fails_to_catch_up(&["layout_changed"])
}

fn its_table_is_adopted_under_writes(scenario: &mut Scenario) -> Result<()> {
    use_layout(scenario, "dataflow")?;
    scenario.configure(|settings| settings.flush_every = Some("2s"))?;
    let each = |ids: &mut dyn Iterator<Item = u32>, row: &dyn Fn(u32) -> String| {
        Vec::from_iter(ids.map(row)).join(", ")
    };
    scenario.sql(&format!(
        "CREATE TABLE orders (id INT PRIMARY KEY, total DECIMAL(8,2), weight FLOAT, placed DATETIME, slot TIME);
         INSERT orders VALUES {}",
        each(&mut (1..=300), &|id| format!("({id}, {id}.25, 0.1, '2020-01-01 10:00', '8:15')"))
    ))?;
    // The template has missed an insert, an update and a delete.
    let (missing, stale, extra) = (299, 300, 301);
    let warehouse = scenario.warehouse()?;
    let orders = warehouse.table(&scenario.name, "orders");
    warehouse.execute(&format!("CREATE SCHEMA {}", warehouse.schema(&scenario.name)))?;
    warehouse.execute(&format!(
        "CREATE TABLE {orders} ({METADATA}, id INT64, total BIGNUMERIC, weight FLOAT64, placed TIMESTAMP, slot STRING, dropped STRING)"
    ))?;
    warehouse.execute(&format!(
        "INSERT INTO {orders} (id, total, weight, placed, slot, _metadata_deleted, _metadata_uuid) VALUES {}",
        each(&mut (1..=extra).filter(|id| *id != missing), &|id| {
            let total = if id == stale { 0 } else { id };
            format!("({id}, {total}.25, 0.1, TIMESTAMP '2020-01-01 10:00:00', '08:15:00', FALSE, 'old')")
        })
    ))?;
    let old_query = format!(
        "SELECT CONCAT(CAST(COUNT(*) AS STRING), ' ', CAST(CAST(SUM(total) * 100 AS INT64) AS STRING)) FROM {orders}
         WHERE NOT _metadata_deleted AND slot = '08:15:00' AND weight = 0.1 AND placed < TIMESTAMP '2021-01-01'"
    );

    let pattern = format!("{}.*", scenario.name);
    let adopt =
        |flags: &[&str]| scenario.command(&[&["adopt", &pattern], flags].concat())?.exited(0);
    adopt(&[])?.says(&[
        "fits",
        "it is not copied",
        "NULL in new rows: dropped",
        "Nothing was changed",
    ])?;
    ensure!(
        !scenario.kafka.topics()?.iter().any(|it| it.starts_with(&format!("{}.", scenario.name)))
    );
    adopt(&["--prepare"])?;
    let service = scenario.start("run")?;
    scenario.wait_for_status("orders", "/destinations/0/state", "paused")?;
    scenario.command(&["status"])?.exited(0)?.says(&["awaits_adoption"])?;
    let mut random = fastrand::Rng::with_seed(1);
    let writer =
        Writer::start(&scenario.mysql, &scenario.name, Duration::from_millis(50), move || {
            let id = random.u32(1..=100);
            match random.u8(0..3) {
                0 => format!("DELETE FROM orders WHERE id = {id}"),
                _ => format!(
                    "REPLACE orders VALUES ({id}, {}, 0.1, '2020-06-01', '8:15')",
                    random.u32(..99)
                ),
            }
        })?;
    writer.advance(20)?;
    assert_eq!(warehouse.fields(&orders)?.len(), 16, "it was written before it was handed over");

    let adoption = scenario.spawn(&["adopt", &pattern, "--yes", "--json"])?;
    let mut fewest = u32::MAX;
    scenario.wait_until("the adoption ends", || {
        fewest =
            fewest.min(warehouse.value(&format!("SELECT COUNT(*) FROM {orders} WHERE id > 100"))?);
        ensure!(adoption.has_ended()?);
        Ok(())
    })?;
    assert!((199..=200).contains(&fewest), "at one time it had only {fewest} of its quiet rows");
    let report: Value = serde_json::from_str(&adoption.finish()?.exited(0)?.stdout)?;
    assert_eq!(
        crate::verify::named(&report["verified"]["before_repair"]),
        [
            format!("missing {missing}"),
            format!("extra {extra}"),
            format!("different {stale} total")
        ]
    );
    writer.stop()?;
    scenario.command(&["wait"])?.exited(0)?;

    let in_mysql = "SELECT CONCAT(COUNT(*), ' ', FLOOR(SUM(total) * 100)) FROM orders";
    assert_eq!(
        warehouse.value::<String>(&old_query)?,
        scenario.session()?.value::<String>(in_mysql)?
    );
    let changes = scenario.changes("orders")?;
    let read = changes.iter().filter(|change| change.is_backfill);
    let mut read =
        read.map(|it| records::integer(&it.envelope, "payload.id")).collect::<Result<Vec<_>>>()?;
    read.sort();
    assert_eq!(read, [missing, stale, extra].map(i64::from));
    let untouched = format!(
        "SELECT COUNT(*) FROM {orders} WHERE id > 100 AND _metadata_uuid = 'old' AND _skidway_loaded_at IS NOT NULL"
    );
    assert_eq!(warehouse.value::<u32>(&untouched)?, 198);
    adopt(&["--yes"])?.says(&["is Skidway's already"])?;
    service.terminate()?.exited(0).map(drop)
}
