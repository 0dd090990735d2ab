//! `make bench`: speed, CPU and memory of the extractor and the sink. See docs/benchmarks.md.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use skidway_tests::kafka::Kafka;
use skidway_tests::mysql::Mysql;
use skidway_tests::pipeline::{Pipeline, Settings};
use skidway_tests::{paths, process};

/// Each round is a pipeline of its own, reading the same binlog or table.
const ROUNDS: usize = 3;

const BULK_CHANGES: u64 = 1_000_000;
const SMALL_TRANSACTIONS: u64 = 200_000;
const TABLE_ROWS: u64 = 550_000;

fn main() -> Result<()> {
    process::become_child_if_asked();
    let directory = paths::scratch("bench")?;
    run(&directory)?;
    Ok(fs::remove_dir_all(directory)?)
}

fn run(directory: &Path) -> Result<()> {
    eprintln!("Starting MySQL and Kafka, and writing {BULK_CHANGES} changes");
    let mysql = Mysql::start(directory.join("mysql"), &["--innodb-buffer-pool-size=512M"])?;
    let kafka = Kafka::start(directory.join("kafka"), &[])?;
    mysql.script(None, include_str!("load.sql"))?;
    let pipelines = |purpose: &str| -> Result<Vec<Pipeline>> {
        let pipeline = |round| {
            let name = format!("{purpose}{round}");
            let mut settings = Settings::new(&name, &mysql, &kafka);
            settings.tables = vec!["shop.orders".to_owned()];
            Pipeline::new(directory.join(name), settings)
        };
        (1..=ROUNDS).map(pipeline).collect()
    };
    let topic_holds = |expected: u64| {
        let kafka = &kafka;
        move |pipeline: &Pipeline| {
            let records = kafka.end_offset(&format!("{}.shop.orders", pipeline.name()))?;
            ensure!(records == expected as i64, "{records} records, not {expected}");
            Ok(())
        }
    };
    let warehouse_is_full = |pipeline: &Pipeline| {
        let rows: u64 = (pipeline.warehouse()?).value("SELECT count(*) FROM shop.orders")?;
        ensure!(rows == TABLE_ROWS, "{rows} rows, not {TABLE_ROWS}");
        Ok(())
    };

    let streams = pipelines("stream")?;
    for pipeline in &streams {
        pipeline.catch_up("run")?;
    }
    mysql.session()?.execute("CALL shop.bulk()")?;

    println!(
        "{:<30}{:>10}{:>10}{:>12}{:>18}{:>10}",
        format!("median of {ROUNDS}"),
        "rows",
        "rows/s",
        "CPU µs/row",
        "rows/CPU-second",
        "peak MiB"
    );
    let bulk = measure(&streams, "extract", topic_holds(BULK_CHANGES))?;
    report("binlog, bulk", BULK_CHANGES, &bulk);
    let sink = measure(&streams, "sink", warehouse_is_full)?;

    mysql.session()?.execute("CALL shop.oltp()")?;
    let total = BULK_CHANGES + SMALL_TRANSACTIONS;
    let small = measure(&streams, "extract", topic_holds(total))?;
    report("binlog, one-row transactions", SMALL_TRANSACTIONS, &small);

    let backfill = measure(&pipelines("backfill")?, "extract", topic_holds(TABLE_ROWS))?;
    report("backfill", TABLE_ROWS, &backfill);
    report("sink, bulk into DuckDB", BULK_CHANGES, &sink);
    Ok(())
}

/// Over a whole process, from its start to its exit.
#[derive(Default)]
struct Rounds {
    seconds: Vec<f64>,
    cpu_seconds: Vec<f64>,
    peak_bytes: u64,
}

fn measure(
    pipelines: &[Pipeline],
    service: &str,
    verify: impl Fn(&Pipeline) -> Result<()>,
) -> Result<Rounds> {
    let mut rounds = Rounds::default();
    for pipeline in pipelines {
        let start = Instant::now();
        let process = pipeline.spawn(&[service, "--until-caught-up"])?;
        let usage = process.usage()?;
        rounds.seconds.push(start.elapsed().as_secs_f64());
        rounds.cpu_seconds.push(usage.cpu_seconds);
        rounds.peak_bytes = rounds.peak_bytes.max(usage.peak_bytes);
        process.finish()?.exited(0)?;
        verify(pipeline)?;
    }
    Ok(rounds)
}

fn report(name: &str, rows: u64, rounds: &Rounds) {
    let per_second = |seconds: &[f64]| {
        let mut seconds = seconds.to_vec();
        seconds.sort_by(f64::total_cmp);
        rows as f64 / seconds[seconds.len() / 2]
    };
    let per_cpu_second = per_second(&rounds.cpu_seconds);
    println!(
        "{name:<30}{rows:>10}{:>10.0}{:>12.2}{per_cpu_second:>18.0}{:>10}",
        per_second(&rounds.seconds),
        1e6 / per_cpu_second,
        rounds.peak_bytes >> 20
    );
}
