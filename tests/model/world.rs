//! One history: writes and faults in a seeded order, and the checks on what comes of them.

use fastrand::Rng;
use skidway_core::control::State;
use skidway_core::{Ledger, Millis};

use crate::extractor::{Claimant, Process, SOURCE};
use crate::kafka::{CONTROL, DLQ, Kafka, SCHEMAS, STATE};
use crate::mysql::{Mysql, TABLES, Table};
use crate::sink::SinkProcess;

const STEPS: usize = 6000;
const KEYS: i64 = 30;

pub struct World {
    pub mysql: Mysql,
    pub kafka: Kafka,
    pub sink: SinkProcess,
    pub now: Millis,
    pub fan_in: bool,
    rng: Rng,
    extractor: Option<Process>,
    claimant: Option<Claimant>,
    zombies: Vec<Process>,
    /// A zombie's records, and compaction, may put changes from beyond a watermark before it.
    keeps_boundaries: bool,
}

impl World {
    pub fn new(seed: u64, rows: i64) -> Self {
        // Back-off takes its jitter from here.
        fastrand::seed(seed);
        Self {
            mysql: Mysql::new(rows),
            kafka: Kafka::default(),
            sink: SinkProcess::new(),
            now: 1_800_000_000_000,
            fan_in: false,
            rng: Rng::with_seed(seed),
            extractor: None,
            claimant: None,
            zombies: Vec::new(),
            keeps_boundaries: true,
        }
    }

    pub fn random(seed: u64) -> Self {
        Self {
            fan_in: seed % 2 == 1,
            keeps_boundaries: seed.is_multiple_of(3),
            ..Self::new(seed, KEYS - 5)
        }
    }

    pub fn run_to_the_end(&mut self) -> Result<(), String> {
        self.kafka.refuses_deletes = self.keeps_boundaries;
        for _ in 0..STEPS {
            self.random_step()?;
        }
        // A zombie's last records land after all its successor's, where they do most harm.
        self.step_extractor(300);
        for mut zombie in std::mem::take(&mut self.zombies) {
            zombie.land(&mut self.kafka, usize::MAX);
        }
        self.settle();
        self.compare(self.mysql.binlog.len(), "live")?;

        self.compact();
        self.sink = SinkProcess::new();
        self.sink.tick(&mut self.kafka, usize::MAX, self.now);
        self.compare(self.mysql.binlog.len(), "replayed")?;
        if self.kafka.end(DLQ) > 0 { Err("the DLQ has records".into()) } else { Ok(()) }
    }

    /// Runs without faults until there is nothing left to do.
    pub fn settle(&mut self) {
        self.mysql.visible = self.mysql.binlog.len();
        for _ in 0..100 {
            self.step_extractor(600);
            self.sink.tick(&mut self.kafka, usize::MAX, self.now);
            let is_busy = [State::Copying, State::Loading, State::Paused]
                .iter()
                .any(|state| self.sink.sink.tables_in(*state).next().is_some());
            let has_commands = self.sink.sink.sources().any(|(_, has_commands)| has_commands);
            let is_caught_up =
                self.extractor.as_ref().is_some_and(|process| process.machine.is_caught_up());
            if is_caught_up
                && !is_busy
                && !has_commands
                && self.watermark() == Some(self.mysql.binlog.len())
            {
                return;
            }
        }
        panic!("the pipeline does not settle");
    }

    pub fn step_extractor(&mut self, steps: usize) {
        for _ in 0..steps {
            self.now += self.rng.u64(..20);
            match (&mut self.extractor, self.claimant.take()) {
                (_, Some(claimant)) => {
                    self.extractor =
                        Some(claimant.start(&mut self.kafka, &self.mysql, self.fan_in, self.now))
                }
                (Some(process), None) => assert!(process.step(
                    &mut self.kafka,
                    &mut self.mysql,
                    &mut self.rng,
                    self.now,
                    false
                )),
                (None, None) => self.claimant = Some(Claimant::new(&mut self.kafka, self.now)),
            }
        }
    }

    pub fn crash_extractor(&mut self) {
        self.kafka.count("extractor crash");
        (self.extractor, self.claimant) = (None, None);
    }

    fn random_step(&mut self) -> Result<(), String> {
        let table = self.rng.usize(..2);
        match self.rng.u32(..6000) {
            0..150 => self.write(),
            150..250 => self.mysql.visible = (self.mysql.visible + 1).min(self.mysql.binlog.len()),
            250 => self.count("truncate").mysql.truncate(table),
            251..253 => {
                let default = self.rng.bool().then(|| self.rng.i64(..100).rem_euclid(100));
                self.count("add column").mysql.add_column(table, default);
            }
            253..256 => self.count("rewrite").mysql.rewrite(table),
            256..260 => self.crash_extractor(),
            260..264 if !self.keeps_boundaries && self.extractor.is_some() => {
                self.kafka.count("zombie");
                self.zombies.extend(self.extractor.take());
            }
            264 if self.rng.bool() => {
                self.count("state lost").crash_extractor();
                self.kafka.topics.remove(STATE);
            }
            265..267 => self.count("sink crash").sink.crash(),
            267 if self.rng.bool() => self.sink.delete_file(),
            // Compaction comes days late, when every zombie's record has been answered.
            268..270 if !self.keeps_boundaries && self.zombies.is_empty() => {
                self.settle();
                self.compact();
            }
            270..278 => return self.tick(),
            278..300 => self.sink.read(&self.kafka, self.rng.usize(..20)),
            // The stream stalls for longer than a place may be held.
            300..302 => self.now += 6000,
            302..1800 if !self.zombies.is_empty() => {
                let index = self.rng.usize(..self.zombies.len());
                let deaf = self.rng.u32(..20) > 0;
                for _ in 0..if self.claimant.is_some() { self.rng.usize(..600) } else { 1 } {
                    self.now += self.rng.u64(..10);
                    if !self.zombies[index].step(
                        &mut self.kafka,
                        &mut self.mysql,
                        &mut self.rng,
                        self.now,
                        deaf,
                    ) {
                        self.zombies.remove(index);
                        break;
                    }
                }
            }
            _ => self.step_extractor(1),
        }
        Ok(())
    }

    fn count(&mut self, what: &'static str) -> &mut Self {
        self.kafka.count(what);
        self
    }

    fn write(&mut self) {
        let write = |rng: &mut Rng| {
            let (table, id) = (rng.usize(..2), Some(rng.i64(0..KEYS)));
            match rng.u32(..6) {
                0 => (table, id, None),
                1 => (table, id, Some(rng.i64(0..KEYS))),
                _ => (table, id, id),
            }
        };
        let writes: Vec<_> = (0..self.rng.usize(1..4)).map(|_| write(&mut self.rng)).collect();
        self.mysql.write(&writes);
    }

    /// After any load, each live table must equal MySQL's at the watermark's boundary.
    fn tick(&mut self) -> Result<(), String> {
        let limit = if self.rng.u32(..4) == 0 { self.rng.usize(..30) } else { usize::MAX };
        self.sink.tick(&mut self.kafka, limit, self.now);
        let Some(boundary) = self.watermark().filter(|_| self.keeps_boundaries) else {
            return Ok(());
        };
        let live: Vec<_> = self
            .sink
            .sink
            .tables_in(State::Live)
            .map(|row| row.origin.name.table.clone())
            .collect();
        for table in
            (0..TABLES.len()).filter(|&table| live.iter().any(|name| name == TABLES[table]))
        {
            self.count("boundary checked").compare_table(table, boundary, "at a watermark")?;
        }
        Ok(())
    }

    fn watermark(&self) -> Option<usize> {
        let mut ledger = Ledger::default();
        self.kafka.update(&mut ledger);
        Some(ledger.sources.get(SOURCE)?.watermark.as_ref()?.1.boundary.position.offset as usize)
    }

    fn compact(&mut self) {
        let topics = self.kafka.topics.keys().filter(|topic| *topic != SCHEMAS && *topic != DLQ);
        topics.cloned().collect::<Vec<_>>().iter().for_each(|topic| self.kafka.compact(topic));
        assert!(self.kafka.end(CONTROL) > 0);
    }

    pub fn compare(&mut self, boundary: usize, when: &str) -> Result<(), String> {
        (0..TABLES.len()).try_for_each(|table| self.compare_table(table, boundary, when))
    }

    fn compare_table(&mut self, table: usize, boundary: usize, when: &str) -> Result<(), String> {
        let (name, Table { columns, rows }) = (TABLES[table], &self.mysql.history[boundary][table]);
        let from = if self.fan_in {
            format!("db.\"both\" WHERE _skidway_table = '{name}'")
        } else {
            format!("db.{name}")
        };
        let found =
            self.sink.query(&format!("SELECT {} FROM {from} ORDER BY id", columns.join(", ")));
        let text = |row: &Vec<Option<i64>>| {
            row.iter().map(|value| value.map(|value| value.to_string())).collect::<Vec<_>>()
        };
        let expected: Vec<_> = rows.values().map(text).collect();
        let only = |these: &[Vec<Option<String>>], not: &[_]| {
            format!("{:?}", Vec::from_iter(these.iter().filter(|row| !not.contains(*row))))
        };
        match found == expected {
            true => Ok(()),
            false => Err(format!(
                "{when}, {name} at {boundary} lacks {} and has {}",
                only(&expected, &found),
                only(&found, &expected)
            )),
        }
    }
}
