//! `make demo`: a shop in MySQL that keeps selling, and Skidway keeping a warehouse equal to it.
//!
//! Usage: `demo [SECONDS]`. Without an argument it runs until Ctrl-C.
//! `SKIDWAY_DEMO_DESTINATION` chooses an emulated `bigquery`, `snowflake` or `databricks`.

mod display;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result};
use skidway_tests::api::Api;
use skidway_tests::destination::Kind;
use skidway_tests::emulator::Emulator;
use skidway_tests::kafka::{self, Kafka};
use skidway_tests::mysql::Mysql;
use skidway_tests::pipeline::{Pipeline, Settings};
use skidway_tests::writer::Writer;
use skidway_tests::{block_on, oracle, paths};
use tokio::signal::unix::{Signal, SignalKind, signal};

const DATABASE: &str = "shop";

fn main() -> Result<()> {
    let seconds = env::args().nth(1).map(|text| text.parse()).transpose();
    let duration =
        (seconds.context("DEMO_SECONDS must be a whole number")?).map(Duration::from_secs);
    let kind = env::var("SKIDWAY_DEMO_DESTINATION").map_or(Ok(Kind::DuckDb), |key| key.parse())?;
    let (directory, _lock) = claim_directory()?;

    println!("Starting MySQL and Kafka on 127.0.0.1");
    let mysql = Mysql::start(directory.join("mysql"), &[])?;
    let kafka = Kafka::start(directory.join("kafka"), kafka::FRUGAL)?;
    let mut settings = Settings::new(DATABASE, &mysql, &kafka);
    settings.flush_every = Some("1s");
    let token = format!("{:08x}", fastrand::u32(..));
    settings.top_lines.push(format!("http: {{ token: '{token}' }}"));
    let _proxy;
    if kind != Kind::DuckDb {
        println!("Starting an emulator of {kind} on 127.0.0.1");
        let emulator = Arc::new(Emulator::start(kind, directory.join(kind.key()))?);
        (_proxy, settings.destination) = emulator.connect(&directory)?;
        settings.flush_every = Some("5s");
    }
    println!("Filling the shop, and opening it for business");
    mysql.script(None, include_str!("shop.sql"))?;
    let writer = Writer::start(&mysql, DATABASE, Duration::from_millis(50), next_event)?;

    let pipeline = Pipeline::new(directory, settings)?;
    let mut ctrl_c = block_on(async { signal(SignalKind::interrupt()) })?;
    let skidway = pipeline.start("run")?;
    println!("Skidway is running from {}", display::path(&pipeline.config_path()));
    println!(
        "Its dashboard is at {}/ and the token for its buttons is {token}\n",
        Api::of(&skidway)?.url
    );

    let interrupted = watch(&pipeline, &mysql, duration, &mut ctrl_c)?;
    writer.stop()?;
    if !interrupted {
        println!("\nClosing the shop, and comparing every value");
        let tables = oracle::read_database(&mut mysql.session()?, DATABASE)?;
        pipeline.wait_until_equal(&tables)?;
        let rows: usize = tables.iter().map(|table| table.row_count()).sum();
        println!("MySQL and {kind} are equal: {} tables, {rows} rows", tables.len());
    }
    skidway.terminate()?.exited(0)?;
    let (what, file) = match kind {
        Kind::DuckDb => ("The warehouse remains", pipeline.warehouse_path()),
        _ => ("Every statement that Skidway ran is", pipeline.directory.join("requests.sql")),
    };
    println!("Stopped. {what} in {}", display::path(&file));
    Ok(())
}

/// Empties the demo's directory, unless another demo is using it.
fn claim_directory() -> Result<(PathBuf, File)> {
    let root = env::var_os("SKIDWAY_DEMO_DIR");
    let root = root.map_or_else(|| paths::checkout().join(".demo"), PathBuf::from);
    fs::create_dir_all(&root)?;
    let lock = File::open(&root)?;
    (lock.try_lock().map_err(io::Error::from)).context("another demo is running: stop it first")?;
    for name in ["warehouse.duckdb", "warehouse.duckdb.wal"] {
        match fs::remove_file(root.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok((root, lock))
}

/// Prints progress every second. Returns whether Ctrl-C ended it, rather than `duration`.
fn watch(
    pipeline: &Pipeline,
    mysql: &Mysql,
    duration: Option<Duration>,
    ctrl_c: &mut Signal,
) -> Result<bool> {
    let start = Instant::now();
    let mut screen = display::Screen::new(pipeline, mysql)?;
    while duration.is_none_or(|duration| start.elapsed() < duration) {
        pipeline.ensure_services_alive()?;
        screen.refresh(start.elapsed());
        let a_second = async { tokio::time::timeout(Duration::from_secs(1), ctrl_c.recv()).await };
        if block_on(a_second).is_ok() {
            println!();
            return Ok(true);
        }
    }
    Ok(false)
}

fn next_event() -> String {
    let advance = |from, to| {
        format!("UPDATE orders SET status = '{to}' WHERE status = '{from}' ORDER BY id LIMIT 1")
    };
    let (customer, product) = (fastrand::u32(1..=5000), fastrand::u32(1..=200));
    match fastrand::u8(0..10) {
        0..4 => format!(
            "BEGIN;
             INSERT INTO orders (customer_id, product_id, total)
             SELECT {customer}, id, price FROM products WHERE id = {product};
             UPDATE products SET sold = sold + 1 WHERE id = {product};
             COMMIT"
        ),
        4..7 => advance("new", "paid"),
        7..9 => advance("paid", "shipped"),
        _ => "DELETE FROM orders WHERE status = 'new' ORDER BY id LIMIT 1".to_owned(),
    }
}
