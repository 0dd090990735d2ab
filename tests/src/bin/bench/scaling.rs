//! Ten times the rows, and ten times the columns: from the binlog to Kafka, and on into DuckDB.

use anyhow::{Result, ensure};

use crate::Bench;
use crate::measure::measure;

const ROWS: u64 = 300_000;
const COLUMNS: usize = 10;

pub fn run(bench: &Bench) -> Result<()> {
    let mut session = bench.mysql.session()?;
    session.execute("CREATE DATABASE scaled")?;
    for (rows, columns) in [(ROWS, COLUMNS), (10 * ROWS, COLUMNS), (ROWS, 10 * COLUMNS)] {
        let name = format!("t{rows}x{columns}");
        let each = |spell: &dyn Fn(usize) -> String| String::from_iter((1..columns).map(spell));
        let definitions = each(&|at| format!(", c{at} {}", ["INT", "VARCHAR(20)"][at % 2]));
        session
            .execute(&format!("CREATE TABLE scaled.{name} (id INT PRIMARY KEY{definitions})"))?;
        let pipeline = [bench.pipeline(&name, |it| it.tables = vec![format!("scaled.{name}")])?];
        pipeline[0].catch_up("run")?;
        let values = each(&|at| {
            [", FLOOR(RAND() * 1e6)", ", CONV(FLOOR(RAND() * 1e15), 10, 36)"][at % 2].into()
        });
        for first in (0..rows).step_by(1000) {
            session.execute(&format!(
                "INSERT INTO scaled.{name} SELECT {first} + n{values} FROM shop.seq"
            ))?;
        }
        let title = format!("{rows} rows of {columns} columns");
        measure(&pipeline, ("extract", rows), |_| Ok(()))?.print(&format!("{title}: extractor"));
        let rounds = measure(&pipeline, ("sink", rows), |pipeline| {
            let found: u64 =
                pipeline.warehouse()?.value(&format!("SELECT count(*) FROM scaled.{name}"))?;
            ensure!(found == rows, "the warehouse has {found} rows");
            Ok(())
        })?;
        rounds.print(&format!("{title}: sink into DuckDB"));
    }
    Ok(())
}
