//! The oracle judges every other test, so this one judges the oracle.

use anyhow::{Result, ensure};
use skidway_tests::warehouse::Warehouse;

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::Shared, [notices_the_smallest_differences]);
}

fn notices_the_smallest_differences(scenario: &mut Scenario) -> Result<()> {
    scenario.sql(
        "CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, f FLOAT, d DECIMAL(2,2), day DATE,
           at TIMESTAMP(6), span TIME(6), s CHAR(3) INVISIBLE, b BINARY(2), j JSON);
         INSERT INTO t (id, f, d, day, at, span, s, b, j) VALUES (18446744073709551615, 1.0000001,
           -0.5, '0001-01-01', '2020-01-01 00:00:00.000001', '-25:00:00.5', '', 'a', '[1]')",
    )?;
    let expected = scenario.source_table("t")?;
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
