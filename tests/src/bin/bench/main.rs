//! `make bench`: speed, CPU and memory of the extractor and the sink. See docs/performance.md.

mod chart;
mod debezium;
mod latency;
mod measure;
mod race;
mod scaling;
mod sink;
mod staging;
mod tenants;
mod transaction;
mod verify;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use skidway_tests::kafka::Kafka;
use skidway_tests::mysql::Mysql;
use skidway_tests::paths;
use skidway_tests::pipeline::{Pipeline, Settings};

use crate::debezium::Debezium;

/// Each round is a pipeline of its own, reading the same binlog or table.
const ROUNDS: usize = 3;

type Part = fn(&Bench) -> Result<()>;

const USUAL_PARTS: [(&str, Part); 5] = [
    ("debezium", beside_debezium),
    ("sink", sink::run),
    ("staging", staging::run),
    ("latency", latency::run),
    ("scaling", scaling::run),
];
const OTHER_PARTS: [(&str, Part); 3] = [
    ("changes", |bench| race::run(bench, None).map(drop)),
    ("transaction", transaction::run),
    ("verify", verify::run),
];

pub struct Bench {
    directory: PathBuf,
    mysql: Mysql,
    kafka: Kafka,
}

impl Bench {
    /// For `shop.orders`, without TLS.
    fn pipeline(&self, name: &str, change: impl FnOnce(&mut Settings)) -> Result<Pipeline> {
        let mut settings = Settings::new(name, &self.mysql, &self.kafka);
        settings.tables = vec!["shop.orders".to_owned()];
        settings.mysql_keys = "ssl_mode: DISABLED".to_owned();
        change(&mut settings);
        Pipeline::new(self.directory.join(name), settings)
    }
}

fn main() -> Result<()> {
    let (directory, only) = (paths::scratch("bench")?, Vec::from_iter(std::env::args().skip(1)));
    if only == ["tenants"] {
        tenants::run(&directory)?;
    } else {
        run(directory.clone(), &only)?;
    }
    Ok(fs::remove_dir_all(directory)?)
}

fn run(directory: PathBuf, only: &[String]) -> Result<()> {
    let named = |(name, _): &(&str, Part)| only.iter().any(|it| it == name);
    let mut parts = Vec::from_iter(USUAL_PARTS.into_iter().chain(OTHER_PARTS).filter(named));
    ensure!(parts.len() == only.len(), "no part has such a name: see docs/performance.md");
    if parts.is_empty() {
        parts.extend(USUAL_PARTS);
    }
    eprintln!("Starting MySQL and Kafka");
    let mysql = Mysql::start(directory.join("mysql"), &["--innodb-buffer-pool-size=512M"])?;
    let kafka = Kafka::start(directory.join("kafka"), &[])?;
    mysql.script(None, include_str!("load.sql"))?;
    measure::print_header();
    let bench = Bench { directory, mysql, kafka };
    parts.into_iter().try_for_each(|(_, part)| part(&bench))
}

fn beside_debezium(bench: &Bench) -> Result<()> {
    let debezium = Debezium::start(&bench.directory, &bench.mysql, &bench.kafka)?;
    let chart = chart::draw(&race::run(bench, Some(&debezium))?);
    let path = paths::skidway()?.with_file_name("performance.svg");
    println!("The chart is {}", path.display());
    Ok(fs::write(path, chart)?)
}
