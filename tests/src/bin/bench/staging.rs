//! One tick of a million rows, into each emulated warehouse.

use std::env;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use skidway_tests::destination::Kind;
use skidway_tests::emulator::Emulator;
use skidway_tests::pipeline::{Pipeline, Settings};

use crate::Bench;
use crate::measure::measure;

const ROWS: u64 = 1_000_000;

pub fn run(Bench { directory, mysql, kafka }: &Bench) -> Result<()> {
    let wanted = env::var("SKIDWAY_BENCH_STAGED_ROWS").map_or(Ok(ROWS), |rows| rows.parse());
    let wanted = wanted.ok().filter(|&rows| rows > 0 && rows % 1000 == 0);
    let wanted = wanted.context("SKIDWAY_BENCH_STAGED_ROWS must be a multiple of 1000")?;
    eprintln!("Writing {wanted} rows");
    let mut session = mysql.session()?;
    session
        .execute(&format!("SET sql_log_bin = 0; TRUNCATE shop.orders; CALL shop.fill({wanted})"))?;
    let mut settings = Settings::new("staging", mysql, kafka);
    settings.tables = vec!["shop.orders".to_owned()];
    let mut pipeline = Pipeline::new(directory.join("staging"), settings)?;
    pipeline.catch_up("extract")?;

    for kind in [Kind::BigQuery, Kind::Snowflake] {
        let emulator = Arc::new(Emulator::start(kind, directory.join(kind.key()))?);
        let (proxy, destination) = emulator.connect(&pipeline.directory)?;
        pipeline.configure(|settings| settings.destination = destination)?;
        let rounds = measure(std::slice::from_ref(&pipeline), ("sink", wanted), |pipeline| {
            let warehouse = pipeline.warehouse()?;
            let orders = warehouse.table("shop", "orders");
            let rows: u64 = warehouse.value(&format!("SELECT count(*) FROM {orders}"))?;
            let loads = proxy.count(|request| request.runs(&["MERGE INTO", &orders]));
            ensure!((rows, loads) == (wanted, 1), "{rows} rows in {loads} MERGEs");
            Ok(())
        })?;
        rounds.print(&format!("sink, {wanted} rows staged for {kind}"));
    }
    Ok(())
}
