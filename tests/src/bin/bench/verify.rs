//! `verify`, beside the backfill of the same table.

use anyhow::{Result, ensure};
use skidway_tests::pipeline::{Pipeline, Settings};

use crate::Bench;
use crate::measure::{measure, measure_command};

const ROWS: u64 = 10_000_000;

pub fn run(Bench { directory, mysql, kafka }: &Bench) -> Result<()> {
    eprintln!("Writing {ROWS} rows");
    mysql
        .session()?
        .execute(&format!("SET sql_log_bin = 0; TRUNCATE shop.orders; CALL shop.fill({ROWS})"))?;
    let settings =
        Settings { tables: vec!["shop.orders".into()], ..Settings::new("verify", mysql, kafka) };
    let pipelines = [Pipeline::new(directory.join("verify"), settings)?];
    measure(&pipelines, ("extract", ROWS), |_| Ok(()))?.print("backfill, into Kafka");
    measure(&pipelines, ("sink", ROWS), |_| Ok(()))?.print("backfill, on into DuckDB");
    let rounds = measure_command(&pipelines, (&["verify"], ROWS), |pipeline| {
        let status = pipeline.table_status("shop", "orders")?;
        let found = &status["destinations"][0]["verification"];
        ensure!(found["verdict"] == "equal" && found["rows"] == ROWS, "{found}");
        Ok(())
    })?;
    rounds.print("verify");
    Ok(())
}
