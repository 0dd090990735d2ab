//! The oracle judges every other test, so this one judges the oracle.

use anyhow::{Result, ensure};
use skidway_tests::destination::Kind;
use skidway_tests::oracle::Expected;
use skidway_tests::warehouse::Warehouse;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::Shared, [notices_the_smallest_differences]);
    for kind in [Kind::BigQuery, Kind::Snowflake, Kind::Databricks] {
        add!(suite, on kind, [notices_them_in_the_cloud]);
    }
}

fn create_source(scenario: &Scenario) -> Result<Expected> {
    scenario.sql(
        "CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, f FLOAT, d DECIMAL(2,2), day DATE,
           at TIMESTAMP(6), span TIME(6), s CHAR(3) INVISIBLE, b BINARY(2), j JSON);
         INSERT INTO t (id, f, d, day, at, span, s, b, j) VALUES (18446744073709551615, 1.0000001,
           -0.5, '0001-01-01', '2020-01-01 00:00:00.000001', '-25:00:00.5', '', 'a', '[1]')",
    )?;
    scenario.source_table("t")
}

fn notices_the_smallest_differences(scenario: &mut Scenario) -> Result<()> {
    let expected = create_source(scenario)?;
    let warehouse = Warehouse::write(&scenario.warehouse_path())?;
    warehouse.execute(&format!(
        r#"CREATE TABLE _skidway_status AS SELECT '{}' AS source_database, 't' AS source_table,
             'main' AS target_schema, 't' AS target_table, 'live' AS state, NULL AS reason;
           CREATE TABLE t (id UBIGINT, f FLOAT, d DECIMAL(2,2), day DATE, "at" TIMESTAMPTZ,
             span INTERVAL, s VARCHAR, b BLOB, j JSON, former INT, _skidway_own INT);
           INSERT INTO t VALUES (18446744073709551615, '1.0000001', -0.5, '0001-01-01',
             '2020-01-01 00:00:00.000001+00', '-25:00:00.5', '', 'a\x00', '[ 1 ]', NULL, 1)"#,
        scenario.name
    ))?;
    expected.compare(&warehouse, "live")?;

    for damage in [
        "UPDATE t SET id = id - 1",
        "UPDATE t SET f = 1",
        "UPDATE t SET d = 0.5",
        "UPDATE t SET day = NULL",
        r#"UPDATE t SET "at" = '2020-01-01 00:00:00+00'"#,
        "UPDATE t SET span = -span",
        "UPDATE t SET s = NULL",
        "UPDATE t SET s = ' '",
        "UPDATE t SET b = 'a'",
        r#"UPDATE t SET j = '["1"]'"#,
        "INSERT INTO t FROM t",
        "DELETE FROM t",
        "ALTER TABLE t DROP s",
        "ALTER TABLE t ALTER f TYPE DOUBLE",
        "UPDATE _skidway_status SET state = 'copying'",
    ] {
        warehouse.execute(&format!("BEGIN; {damage}"))?;
        ensure!(expected.compare(&warehouse, "live").is_err(), "missed: {damage}");
        warehouse.execute("ROLLBACK")?;
    }
    expected.compare(&warehouse, "live")
}

fn notices_them_in_the_cloud(scenario: &mut Scenario) -> Result<()> {
    // Each column's value, and one that is nearly the same.
    const BIGQUERY: &[(&str, &str, &str)] = &[
        ("id", "NUMERIC '18446744073709551615'", "NUMERIC '18446744073709551614'"),
        ("f", "CAST('1.0000001192092896' AS FLOAT64)", "CAST('1.0000001192092898' AS FLOAT64)"),
        ("d", "NUMERIC '-0.5'", "CAST(-0.5 AS FLOAT64)"),
        ("day", "DATE '0001-01-01'", "CAST(NULL AS DATE)"),
        ("at", "TIMESTAMP '2020-01-01 00:00:00.000001'", "TIMESTAMP '2020-01-01 00:00:00'"),
        ("span", "INTERVAL -90000500 MILLISECOND", "INTERVAL 90000500 MILLISECOND"),
        ("s", "''", "CAST(NULL AS STRING)"),
        ("b", "FROM_HEX('6100')", "FROM_HEX('61')"),
        ("j", "PARSE_JSON('[ 1 ]')", r#"PARSE_JSON('["1"]')"#),
    ];
    const SNOWFLAKE: &[(&str, &str, &str)] = &[
        ("id", "'18446744073709551615'::NUMBER(20,0)", "'18446744073709551614'::NUMBER(20,0)"),
        ("f", "'1.0000001192092896'::FLOAT", "'1.0000001192092898'::FLOAT"),
        ("d", "'-0.5'::NUMBER(2,2)", "'-0.5'::NUMBER(2,1)"),
        ("day", "'0001-01-01'::DATE", "NULL::DATE"),
        ("at", "'2020-01-01 00:00:00.000001Z'::TIMESTAMP_TZ", "'2020-01-01'::TIMESTAMP_TZ"),
        ("span", "'-25:00:00.5'", "'25:00:00.5'"),
        ("s", "''", "NULL::VARCHAR"),
        ("b", "TO_BINARY('6100', 'HEX')", "TO_BINARY('61', 'HEX')"),
        ("j", "PARSE_JSON('[ 1 ]')", r#"PARSE_JSON('["1"]')"#),
    ];
    const DATABRICKS: &[(&str, &str, &str)] = &[
        ("id", "18446744073709551615BD", "18446744073709551614BD"),
        ("f", "1.0000001F", "1.0000002F"),
        ("d", "CAST(-0.5 AS DECIMAL(2,2))", "CAST(-0.5 AS DECIMAL(2,1))"),
        ("day", "DATE '0001-01-01'", "CAST(NULL AS DATE)"),
        ("at", "TIMESTAMP '2020-01-01 00:00:00.000001Z'", "TIMESTAMP '2020-01-01 00:00:00Z'"),
        ("span", "'-25:00:00.5'", "'25:00:00.5'"),
        ("s", "''", "CAST(NULL AS STRING)"),
        ("b", "X'6100'", "X'61'"),
        ("j", "'[ 1 ]'", r#"'["1"]'"#),
    ];
    let columns = match scenario.kind() {
        Kind::BigQuery => BIGQUERY,
        Kind::Databricks => DATABRICKS,
        _ => SNOWFLAKE,
    };
    let (expected, warehouse) = (create_source(scenario)?, scenario.warehouse()?);
    let compare = |damaged: &str| {
        let select = |&(name, right, wrong): &(&str, &str, &str)| {
            format!("{} AS {}", if name == damaged { wrong } else { right }, warehouse.quote(name))
        };
        let list: Vec<String> = columns.iter().map(select).collect();
        expected.compare_with(&warehouse, &format!("(SELECT {})", list.join(", ")))
    };
    compare("")?;
    for (name, _, wrong) in columns {
        let report = compare(name).err().map(|error| format!("{error:#}")).unwrap_or_default();
        let blames = |phrase: String| report.contains(&phrase);
        ensure!(
            blames(format!("{name}: from")) || blames(format!("column {name} should")),
            "missed: {wrong} ({report})"
        );
    }
    Ok(())
}
