//! One transaction that is far larger than the extractor's memory.

use anyhow::{Result, ensure};
use skidway_tests::pipeline::{Pipeline, Settings};

use crate::Bench;
use crate::measure::measure;

const ROWS: u64 = 2_000_000;
const LEAST_BYTES: u64 = 2 << 30;

pub fn run(Bench { directory, mysql, kafka }: &Bench) -> Result<()> {
    eprintln!("Writing one transaction of {ROWS} rows");
    let mut session = mysql.session()?;
    session.execute(
        "CREATE DATABASE large; CREATE TABLE large.notes (id INT PRIMARY KEY, body TEXT)",
    )?;
    let pipeline = Pipeline::new(directory.join("large"), Settings::new("large", mysql, kafka))?;
    pipeline.catch_up("extract")?;
    session.execute(&format!(
        "FLUSH BINARY LOGS; SET cte_max_recursion_depth = {ROWS};
         INSERT INTO large.notes WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {ROWS})
         SELECT n, TO_BASE64(RANDOM_BYTES(800)) FROM s"
    ))?;
    let lengths = session
        .rows("SHOW BINARY LOGS")?
        .into_iter()
        .filter_map(|row| row[1].as_ref()?.parse().ok());
    let bytes: u64 = lengths.max().unwrap_or(0);
    ensure!(bytes >= LEAST_BYTES, "the transaction has only {bytes} bytes");

    let rounds = measure(&[pipeline], ("extract", ROWS), |_| {
        let records = kafka.end_offset("large.large.notes")?;
        ensure!(records == ROWS as i64, "{records} records, not {ROWS}");
        Ok(())
    })?;
    rounds.print("one 2 GiB transaction");
    Ok(())
}
