//! A sink process on a real DuckDB file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use skidway_config::Config;
use skidway_core::control::{Command, Control};
use skidway_core::{Fault, Ledger, Millis};
use skidway_duckdb::Duckdb;
use skidway_envelope::DeadLetter;
use skidway_sink::{Bus, Job, Outcome, Settings, Sink};
use skidway_warehouse::{Depot, Purpose, Warehouse};
use tempfile::TempDir;

use crate::kafka::{CONTROL, DLQ, Kafka, PIPELINE};
use crate::warehouse::Watched;

pub struct SinkProcess {
    pub sink: Sink,
    pub warehouse: Arc<Watched>,
    config: Config,
    /// The next offset of each topic being followed.
    following: BTreeMap<String, i64>,
    folder: Arc<TempDir>,
}

struct SimulatedBus<'a> {
    kafka: &'a mut Kafka,
    following: &'a mut BTreeMap<String, i64>,
}

/// So little that most loads read from disk.
const MEMORY: usize = 2000;

/// `keys` are more of the destination's, and `rules` is a YAML list.
pub fn config(keys: &str, rules: &str) -> Config {
    let yaml = format!(
        "{{name: {PIPELINE}, kafka: {{brokers: 'k:1'}}, rules: [{rules}], \
         destinations: {{local: {{duckdb: {{path: db.duckdb, memory: 256MiB}}, {keys}}}}}}}"
    );
    let mut config = Config::parse(&yaml, "".as_ref()).unwrap();
    config.destinations.values_mut().for_each(|destination| destination.memory = MEMORY);
    config
}

impl SinkProcess {
    pub fn new() -> Self {
        Self::with_duckdb_memory(256 << 20)
    }

    pub fn with_duckdb_memory(memory: usize) -> Self {
        Self::with(config("", ""), memory, Watched::new)
    }

    pub fn with(config: Config, memory: usize, watch: impl FnOnce(Duckdb) -> Watched) -> Self {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let path = folder.path().join("db.duckdb");
        let warehouse = Arc::new(watch(Duckdb::new(&skidway_config::Duckdb { path, memory })));
        let sink = Sink::new(Settings::new(&config, "local"), Depot::Warehouse(warehouse.clone()));
        Self { sink, warehouse, config, following: BTreeMap::new(), folder }
    }

    /// Another process on the same warehouse.
    pub fn successor(&self, config: Option<Config>) -> Self {
        let (config, warehouse) = (config.unwrap_or(self.config.clone()), self.warehouse.clone());
        let sink = Sink::new(Settings::new(&config, "local"), Depot::Warehouse(warehouse.clone()));
        Self { sink, warehouse, config, following: BTreeMap::new(), folder: self.folder.clone() }
    }

    pub fn crash(&mut self) {
        *self = self.successor(None);
    }

    pub fn delete_file(&self) {
        std::fs::remove_file(self.folder.path().join("db.duckdb")).ok();
    }

    /// Reads up to `limit` records of each topic.
    pub fn read(&mut self, kafka: &Kafka, limit: usize) {
        for (topic, next) in &mut self.following {
            for stored in kafka.from(topic, *next).iter().take(limit) {
                self.sink.accept(topic, stored.record()).unwrap();
                *next = stored.offset + 1;
            }
        }
    }

    /// A round that loads everything, whatever the clock says.
    pub fn tick(&mut self, kafka: &mut Kafka, limit: usize, now: Millis) {
        let jobs = self.dispatch(kafka, limit, now, true);
        self.settle(kafka, jobs.into_iter().map(Job::run), now);
    }

    /// A round that loads what is due.
    pub fn round(&mut self, kafka: &mut Kafka, now: Millis) {
        let jobs = self.dispatch(kafka, usize::MAX, now, false);
        self.settle(kafka, jobs.into_iter().map(Job::run), now);
    }

    pub fn dispatch(
        &mut self,
        kafka: &mut Kafka,
        limit: usize,
        now: Millis,
        is_urgent: bool,
    ) -> Vec<Job> {
        self.sink
            .aim(&mut SimulatedBus { kafka, following: &mut self.following }, now, is_urgent)
            .unwrap();
        self.read(kafka, limit);
        self.sink
            .dispatch(&mut SimulatedBus { kafka, following: &mut self.following }, now)
            .unwrap()
    }

    pub fn collect(
        &mut self,
        kafka: &mut Kafka,
        outcomes: impl IntoIterator<Item = Outcome>,
        now: Millis,
    ) {
        for outcome in outcomes {
            let bus = &mut SimulatedBus { kafka, following: &mut self.following };
            self.sink.collect(outcome, bus, now).unwrap();
        }
    }

    pub fn settle(
        &mut self,
        kafka: &mut Kafka,
        outcomes: impl IntoIterator<Item = Outcome>,
        now: Millis,
    ) {
        self.collect(kafka, outcomes, now);
        self.sink.settle(now).unwrap();
        let report = self.sink.report(now);
        assert_eq!(self.sink.outage(), None);
        report.into_iter().for_each(|report| kafka.publish(&Control::Report(report)));
    }

    /// As a user would, with the file attached as `_skidway`.
    pub fn execute(&self, sql: &str) {
        let session = self.warehouse.duckdb.connect(&Purpose::new("", "", "user"));
        session.unwrap().execute(&[sql.to_owned()]).unwrap();
    }

    pub fn query(&mut self, sql: &str) -> Vec<Vec<Option<String>>> {
        self.warehouse.duckdb.query(sql).unwrap().rows
    }

    /// Each row as one line.
    pub fn lines(&mut self, sql: &str) -> Vec<String> {
        let line = |row: Vec<Option<String>>| {
            row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>().join("|")
        };
        self.query(sql).into_iter().map(line).collect()
    }
}

impl Bus for SimulatedBus<'_> {
    fn update(&mut self, ledger: &mut Ledger) -> Result<(), Fault> {
        self.kafka.update(ledger);
        Ok(())
    }

    fn share(&mut self, topics: BTreeSet<String>) -> Result<BTreeSet<String>, Fault> {
        Ok(&topics - &self.kafka.others_share)
    }

    fn span(&mut self, topic: &str) -> Result<Option<Range<i64>>, Fault> {
        Ok(self
            .kafka
            .topics
            .contains_key(topic)
            .then(|| self.kafka.starts.get(topic).copied().unwrap_or(0)..self.kafka.end(topic)))
    }

    fn follow(&mut self, topic: &str, offset: i64) -> Result<(), Fault> {
        assert_eq!(self.following.insert(topic.to_owned(), offset), None);
        Ok(())
    }

    fn unfollow(&mut self, topic: &str) -> Result<(), Fault> {
        assert!(self.following.remove(topic).is_some());
        Ok(())
    }

    fn command(&mut self, commands: Vec<(String, Command)>) -> Result<(), Fault> {
        for (source, command) in commands {
            self.kafka.count(if matches!(command, Command::Reread { .. }) {
                "reread command"
            } else {
                "copy command"
            });
            let id = self.kafka.end(CONTROL).to_string();
            self.kafka.publish(&Control::Command { source, id, command });
        }
        Ok(())
    }

    fn dead_letter(&mut self, letters: Vec<DeadLetter>) -> Result<(), Fault> {
        if self.kafka.refuses_dead_letters {
            return Err(Fault::transient("kafka_error", "no leader", "Wait."));
        }
        let id = self.kafka.schema_id(&DeadLetter::schema());
        for letter in letters {
            self.kafka.append(DLQ, None, letter.topic.as_bytes(), Some(&letter.encode(id)));
        }
        Ok(())
    }
}
