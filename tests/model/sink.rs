//! A sink process on a real DuckDB file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use skidway_core::control::{Command, Control};
use skidway_core::{Fault, Ledger, Millis};
use skidway_duckdb::Duckdb;
use skidway_envelope::DeadLetter;
use skidway_sink::{Bus, Sink};
use skidway_warehouse::{Dialect, Session, Warehouse};
use tempfile::TempDir;

use crate::kafka::{CONTROL, DLQ, Kafka, PIPELINE};

pub struct SinkProcess {
    pub sink: Sink,
    warehouse: Counted,
    /// The next offset of each topic being followed.
    following: BTreeMap<String, i64>,
    folder: TempDir,
}

struct Counted {
    duckdb: Duckdb,
    sessions: usize,
}

impl Warehouse for Counted {
    fn dialect(&self) -> Arc<dyn Dialect> {
        self.duckdb.dialect()
    }

    fn connect(&mut self) -> Result<Box<dyn Session + '_>, Fault> {
        self.sessions += 1;
        self.duckdb.connect()
    }

    fn may_have_changed(&self) -> bool {
        self.duckdb.may_have_changed()
    }
}

struct SimulatedBus<'a> {
    kafka: &'a mut Kafka,
    following: &'a mut BTreeMap<String, i64>,
}

/// So little that most loads read from disk.
const MEMORY: usize = 2000;

fn new_sink(duckdb: &Duckdb) -> Sink {
    Sink::new(PIPELINE, "local", Default::default(), duckdb.dialect(), MEMORY)
}

impl SinkProcess {
    pub fn new() -> Self {
        Self::with_duckdb_memory(256 << 20)
    }

    pub fn with_duckdb_memory(memory: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let duckdb =
            Duckdb::new(&skidway_config::Duckdb { path: folder.path().join("db.duckdb"), memory });
        Self {
            sink: new_sink(&duckdb),
            warehouse: Counted { duckdb, sessions: 0 },
            following: BTreeMap::new(),
            folder,
        }
    }

    pub fn crash(&mut self) {
        self.sink = new_sink(&self.warehouse.duckdb);
        self.following.clear();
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

    pub fn tick(&mut self, kafka: &mut Kafka, limit: usize, now: Millis) {
        self.sink
            .aim(
                &mut self.warehouse,
                &mut SimulatedBus { kafka, following: &mut self.following },
                now,
            )
            .unwrap();
        self.read(kafka, limit);
        let bus = &mut SimulatedBus { kafka, following: &mut self.following };
        let report = self.sink.load(&mut self.warehouse, bus, now).unwrap();
        assert_eq!(self.sink.outage(), None);
        kafka.publish(&Control::Report(report));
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

    /// How many times the sink has connected to the warehouse.
    pub fn sessions(&self) -> usize {
        self.warehouse.sessions
    }
}

impl Bus for SimulatedBus<'_> {
    fn update(&mut self, ledger: &mut Ledger) -> Result<(), Fault> {
        self.kafka.update(ledger);
        Ok(())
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
        let id = self.kafka.schema_id(&DeadLetter::schema());
        for letter in letters {
            self.kafka.append(DLQ, None, letter.topic.as_bytes(), Some(&letter.encode(id)));
        }
        Ok(())
    }
}
