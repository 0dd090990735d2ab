//! The bulk load from Kafka into DuckDB, beside DuckDB's own MERGE of the same rows from Parquet.

use std::time::Instant;

use anyhow::{Result, ensure};
use duckdb::Connection;
use skidway_tests::mysql::literal;
use skidway_tests::pipeline::Pipeline;

use crate::measure::{measure, spread};
use crate::race::BULK;
use crate::{Bench, ROUNDS};

const COLUMNS: &str = "id, customer_id, order_no, status, total, qty, weight, currency, email, note, \
                       created_at, updated_at, _skidway_seq, _skidway_shape, _skidway_loaded_at";
const CENSUS: &str =
    "SELECT count(*) || ' rows, ' || count_if(status = 'shipped') || ' updated' FROM";
const EXPECTED: &str = "550000 rows, 300000 updated";

pub fn run(bench: &Bench) -> Result<()> {
    bench.mysql.session()?.execute("TRUNCATE shop.orders")?;
    let pipelines = (0..ROUNDS).map(|round| bench.pipeline(&format!("sink{round}"), |_| {}));
    let pipelines = pipelines.collect::<Result<Vec<_>>>()?;
    let roomy = (0..ROUNDS).map(|round| {
        bench.pipeline(&format!("roomy{round}"), |it| it.account_lines.push("memory: 4GiB".into()))
    });
    let roomy = roomy.collect::<Result<Vec<_>>>()?;
    let log = bench.pipeline("log", |settings| settings.mode = Some("append"))?;
    let all = || pipelines.iter().chain(&roomy).chain([&log]);
    all().try_for_each(|pipeline| pipeline.catch_up("run").map(drop))?;
    bench.mysql.session()?.execute("CALL shop.bulk()")?;
    all().try_for_each(|pipeline| pipeline.catch_up("extract").map(drop))?;

    log.catch_up("sink")?;
    let [low, own, high] = spread(merge_from_parquet(&log)?.into_iter());
    println!("DuckDB's own MERGE: {own:.2} s ({low:.2} to {high:.2})");
    for (pipelines, title) in [(&pipelines, "DuckDB"), (&roomy, "DuckDB with 4 GiB")] {
        let rounds = measure(pipelines, ("sink", BULK.records), |pipeline| {
            let found: String = pipeline.warehouse()?.value(&format!("{CENSUS} shop.orders"))?;
            ensure!(found == EXPECTED, "the warehouse has {found}");
            Ok(())
        })?;
        let times = BULK.records as f64 / rounds.rows_a_second()[1] / own;
        rounds.print(&format!("sink, bulk into {title}: {times:.1} times that"));
    }
    Ok(())
}

/// The seconds of each round. The file has every change, in its column's own type.
fn merge_from_parquet(log: &Pipeline) -> Result<Vec<f64>> {
    let file = literal(&log.directory.join("changes.parquet").to_string_lossy());
    Connection::open(log.warehouse_path())?.execute_batch(&format!(
        "COPY (SELECT {COLUMNS}, _skidway_operation = 'delete' AS is_gone FROM shop.orders__changes
         WHERE id IS NOT NULL) TO {file}"
    ))?;
    let list =
        |spell: fn(&str) -> String| Vec::from_iter(COLUMNS.split(", ").map(spell)).join(", ");
    let merge = format!(
        "MERGE INTO orders AS t USING (SELECT * FROM {file}
           QUALIFY row_number() OVER (PARTITION BY id ORDER BY _skidway_seq DESC) = 1) AS s ON t.id = s.id
         WHEN MATCHED AND s._skidway_seq > t._skidway_seq AND is_gone THEN DELETE
         WHEN MATCHED AND s._skidway_seq > t._skidway_seq THEN UPDATE SET {}
         WHEN NOT MATCHED AND NOT is_gone THEN INSERT VALUES ({}); CHECKPOINT",
        list(|name| format!("{name} = s.{name}")),
        list(|name| format!("s.{name}")),
    );
    let round = |round| {
        let duckdb = Connection::open(log.directory.join(format!("own{round}.duckdb")))?;
        duckdb.execute_batch(&format!(
            "CREATE TABLE orders AS SELECT {COLUMNS} FROM {file} LIMIT 0"
        ))?;
        let started = Instant::now();
        duckdb.execute_batch(&merge)?;
        let seconds = started.elapsed().as_secs_f64();
        let found: String = duckdb.query_row(&format!("{CENSUS} orders"), [], |row| row.get(0))?;
        ensure!(found == EXPECTED, "DuckDB's own MERGE left {found}");
        Ok(seconds)
    };
    (0..ROUNDS).map(round).collect()
}
