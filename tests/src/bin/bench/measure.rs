//! Rounds of one load, and how they are printed.

use std::time::Instant;

use anyhow::Result;
use serde_json::Value;
use skidway_tests::paths;
use skidway_tests::pipeline::Pipeline;

/// One round, for each row.
#[derive(Debug, Clone, Copy)]
pub struct Round {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
}

#[derive(Default)]
pub struct Rounds(pub Vec<Round>);

/// The lowest, the median and the highest.
pub fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|index| values[index])
}

impl Rounds {
    pub fn rows_a_second(&self) -> [f64; 3] {
        spread(self.0.iter().map(|round| 1.0 / round.seconds))
    }

    pub fn rows_a_cpu_second(&self) -> [f64; 3] {
        spread(self.0.iter().map(|round| 1.0 / round.cpu_seconds))
    }

    pub fn peak_mebibytes(&self) -> f64 {
        self.0.iter().map(|round| round.peak_bytes).max().unwrap_or(0) as f64 / f64::from(1 << 20)
    }

    pub fn print(&self, name: &str) {
        let thousands = |[low, median, high]: [f64; 3]| {
            format!("{:.1} ({:.1} to {:.1})", median / 1e3, low / 1e3, high / 1e3)
        };
        let peak = Some(self.peak_mebibytes()).filter(|&peak| peak > 0.0);
        println!(
            "{name:<56}{:>26}{:>26}{:>8.2}{:>10}",
            thousands(self.rows_a_second()),
            thousands(self.rows_a_cpu_second()),
            1e6 / self.rows_a_cpu_second()[1],
            peak.map_or(String::new(), |peak| format!("{peak:.0}")),
        );
    }
}

pub fn print_header() {
    println!(
        "{:<56}{:>26}{:>26}{:>8}{:>10}",
        "", "1000 rows/s", "1000 rows/CPU-second", "µs/row", "peak MiB"
    );
}

/// Runs a service in each pipeline until it has caught up.
pub fn measure(
    pipelines: &[Pipeline],
    (service, rows): (&str, u64),
    verify: impl Fn(&Pipeline) -> Result<()>,
) -> Result<Rounds> {
    measure_command(pipelines, (&[service, "--until-caught-up"], rows), verify)
}

/// Over the whole process, from its start to its exit.
pub fn measure_command(
    pipelines: &[Pipeline],
    (arguments, rows): (&[&str], u64),
    verify: impl Fn(&Pipeline) -> Result<()>,
) -> Result<Rounds> {
    let mut rounds = Rounds::default();
    for pipeline in pipelines {
        let start = Instant::now();
        let process = pipeline.spawn(arguments)?;
        let usage = process.usage()?;
        rounds.0.push(Round {
            seconds: start.elapsed().as_secs_f64() / rows as f64,
            cpu_seconds: usage.cpu_seconds / rows as f64,
            peak_bytes: usage.peak_bytes,
        });
        process.finish()?.exited(0)?;
        verify(pipeline)?;
    }
    Ok(rounds)
}

/// Asks the program of `tests/probes`, which is built beside the binary under test.
pub fn probe(pipeline: &Pipeline, request: &Value) -> Result<Value> {
    let (program, config) = (paths::skidway()?.with_file_name("probe"), pipeline.config_path());
    let arguments = [&*config.to_string_lossy(), &request.to_string()];
    Ok(serde_json::from_str(&pipeline.program(&program, &arguments)?.exited(0)?.stdout)?)
}
