//! How long a commit takes to reach a Kafka consumer and a DuckDB query, under steady writes.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use skidway_tests::pipeline::Pipeline;
use skidway_tests::wait::PATIENCE;

use crate::Bench;
use crate::measure::probe;

const TRANSACTIONS_A_SECOND: u32 = 2000;
const TRANSACTIONS: u32 = 30 * TRANSACTIONS_A_SECOND;
const QUERY_INTERVAL: Duration = Duration::from_millis(200);

pub fn run(bench: &Bench) -> Result<()> {
    bench.mysql.session()?.execute(
        "CREATE DATABASE steady; CREATE TABLE steady.beats (id INT PRIMARY KEY, written CHAR(16))",
    )?;
    let pipeline = bench.pipeline("steady", |settings| {
        (settings.tables, settings.flush_every) = (vec!["steady.beats".to_owned()], Some("1s"));
    })?;
    let _services = [pipeline.start("extract")?, pipeline.start("sink")?];
    pipeline.wait_until("the table exists", || newest_row(&pipeline))?;

    let request =
        json!({"probe": "latency", "topic": "steady.steady.beats", "records": TRANSACTIONS});
    let (written, in_kafka, in_duckdb) = thread::scope(|scope| {
        let consumer = scope.spawn(|| probe(&pipeline, &request));
        let reader = scope.spawn(|| first_seen(&pipeline));
        (write(bench), consumer.join(), reader.join())
    });
    let (written, panicked) = (written?, |_| anyhow!("a reader panicked"));
    let in_kafka = in_kafka.map_err(panicked)??;
    let in_kafka = in_kafka.as_array().into_iter().flatten().map(Value::as_f64);
    report("commit to a Kafka consumer", in_kafka.collect::<Option<_>>().context("no time")?);
    let delays = in_duckdb.map_err(panicked)??.into_iter().zip(&written);
    report(
        "commit to a DuckDB query",
        delays.map(|(seen, at)| (seen - *at).as_secs_f64() * 1e3).collect(),
    );
    Ok(())
}

/// Gives the moment just before each transaction, which its row has too.
fn write(bench: &Bench) -> Result<Vec<Instant>> {
    let (mut session, mut written) = (bench.mysql.session()?, Vec::new());
    // The consumer needs a moment to find the topic.
    let started = Instant::now() + Duration::from_secs(2);
    for id in 1..=TRANSACTIONS {
        let due = started + Duration::from_secs(1) * id / TRANSACTIONS_A_SECOND;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        written.push(Instant::now());
        let micros = SystemTime::UNIX_EPOCH.elapsed()?.as_micros();
        session.execute(&format!("INSERT INTO steady.beats VALUES ({id}, '{micros}')"))?;
    }
    let rate = f64::from(TRANSACTIONS) / started.elapsed().as_secs_f64();
    ensure!(rate > 0.98 * f64::from(TRANSACTIONS_A_SECOND), "only {rate:.0} were written a second");
    Ok(written)
}

/// When a query first showed each row.
fn first_seen(pipeline: &Pipeline) -> Result<Vec<Instant>> {
    let (mut seen, started) = (Vec::new(), Instant::now());
    while seen.len() < TRANSACTIONS as usize {
        ensure!(started.elapsed() < PATIENCE, "only {} rows have come", seen.len());
        thread::sleep(QUERY_INTERVAL);
        let rows = pipeline.wait_until("the file can be read", || newest_row(pipeline))?;
        seen.resize(rows, Instant::now());
    }
    Ok(seen)
}

fn newest_row(pipeline: &Pipeline) -> Result<usize> {
    pipeline.warehouse()?.value("SELECT coalesce(max(id), 0) FROM steady.beats")
}

fn report(name: &str, mut millis: Vec<f64>) {
    millis.sort_by(f64::total_cmp);
    let [median, p99, most] = [50, 99, 100].map(|share| millis[(millis.len() - 1) * share / 100]);
    println!("{name}: median {median:.0} ms, p99 {p99:.0} ms, at most {most:.0} ms");
}
