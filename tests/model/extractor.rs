//! An extractor process, cut into steps between any two of which it can crash or freeze.

use std::collections::VecDeque;
use std::sync::Arc;

use skidway_config::TableSettings;
use skidway_core::control::{Control, Notice};
use skidway_core::stored::Hex;
use skidway_core::{
    Address, Fault, Ledger, Millis, Origin, Route, TableName, Target, Topics, Writer, next_by_clock,
};
use skidway_envelope::{Change, Encoder, Envelope, Records, Reject, SchemaIds, Schemas, Stamp};
use skidway_extractor::{
    Action, Checkpoint, ChunkBuilder, Extractor, Footing, Form, Job, JobId, Outcome, Settings,
    Start, StateLog, StateRecord, StateWriter, Work,
};
use skidway_mysql::{Commit, Statement};

use crate::kafka::{Kafka, PIPELINE, STATE};
use crate::mysql::{DATABASE, Logged, Mysql, encode, name, position};

/// Of the fan-in route: the fewest that part its two tables.
pub const PARTITIONS: u32 = 4;
pub const SOURCE: &str = "main";

/// A lane, its topic, a key and a value.
type Unsent = (usize, Arc<str>, Vec<u8>, Vec<u8>);

/// An extractor that has claimed its source, but not yet told the control topic.
pub struct Claimant {
    generation: u64,
    ledger: Ledger,
    writer: StateWriter,
    restored: Option<(u64, Checkpoint)>,
}

pub struct Process {
    pub machine: Extractor,
    generation: u64,
    ledger: Ledger,
    writer: StateWriter,
    /// The entries already read of the transaction at the machine's position.
    entries_read: usize,
    /// What is left of the action in hand.
    unwritten_state: VecDeque<StateRecord>,
    unwritten_notices: VecDeque<Notice>,
    in_flight: VecDeque<Unsent>,
    /// Each record's lane, and the offset after it unless the broker refused it.
    unacknowledged: VecDeque<(usize, Result<i64, Reject>)>,
    jobs: Vec<Job>,
    outcomes: Vec<(JobId, Outcome)>,
}

impl Claimant {
    pub fn new(kafka: &mut Kafka, now: Millis) -> Self {
        let (mut ledger, mut log) = (Ledger::default(), StateLog::new(SOURCE));
        kafka.update(&mut ledger);
        kafka.from(STATE, 0).iter().for_each(|stored| log.read(stored.record()));
        let generation = next_by_clock(
            ledger.sources.entry(SOURCE.into()).or_default().generation.max(log.claimed()),
            now,
        );
        write_state(kafka, log.claim(generation));
        let (writer, restored) = log.succeed(generation);
        Self { generation, ledger, writer, restored }
    }

    pub fn start(self, kafka: &mut Kafka, mysql: &Mysql, fan_in: bool, now: Millis) -> Process {
        let Self { generation, mut ledger, writer, restored } = self;
        kafka.publish(&Control::Notice {
            source: SOURCE.into(),
            generation,
            notice: Notice::Started,
        });
        kafka.update(&mut ledger);
        let capture = move |name: &TableName| {
            let shared = Route {
                target: Target { schema: DATABASE.into(), table: "both".into() },
                fan_in,
                topic: None,
                last_partition: PARTITIONS - 1,
            };
            Some(TableSettings {
                route: if fan_in { shared } else { Route::direct(name) },
                backfill: true,
                trusts_cut_overs: false,
                repairs_keyless: true,
                key: Vec::new(),
                repairs_cascades: true,
                shaping: Vec::new(),
            })
        };
        let machine = Extractor::start(Start {
            settings: Settings {
                capture: Box::new(capture),
                rulebook: Default::default(),
                max_rows_per_second: None,
                max_replica_lag: None,
                repair_rows_per_second: 1000,
                chunk_rows: 2,
                parallel: 3,
                approve_above_rows: None,
                chunk_memory: 1 << 20,
                queue_memory: 1500,
            },
            restored,
            footing: Footing::Same,
            databases: Default::default(),
            ledger: ledger.sources.get_mut(SOURCE).unwrap(),
            head: mysql.head(now),
            now,
        });
        Process {
            machine,
            generation,
            ledger,
            writer,
            entries_read: 0,
            unwritten_state: VecDeque::new(),
            unwritten_notices: VecDeque::new(),
            in_flight: VecDeque::new(),
            unacknowledged: VecDeque::new(),
            jobs: Vec::new(),
            outcomes: Vec::new(),
        }
    }
}

impl Process {
    /// Takes one step. Returns false once it has seen a successor or a reset, and exits.
    pub fn step(
        &mut self,
        kafka: &mut Kafka,
        mysql: &mut Mysql,
        rng: &mut fastrand::Rng,
        now: Millis,
        deaf: bool,
    ) -> bool {
        // The producer and the reads go on while the main loop waits.
        match rng.u32(..10) {
            0..3 => self.land(kafka, rng.usize(1..4)),
            3 if !self.jobs.is_empty() => {
                let job = self.jobs.remove(rng.usize(..self.jobs.len()));
                self.outcomes.push((job.id, run(job, kafka, mysql, now)));
            }
            _ => {}
        }
        let is_writing = !(self.unwritten_state.is_empty() && self.unwritten_notices.is_empty());
        let gathers = !is_writing && !self.machine.is_pressing() && rng.bool();
        if !gathers && self.perform(kafka, mysql) {
            return true;
        }
        match rng.u32(..10) {
            0..5 => self.read_binlog(kafka, mysql, now),
            5 => self.machine.observed(mysql.head(now), self.ledger.next_offset, now),
            6 if !deaf => {
                kafka.update(&mut self.ledger);
                let ledger = self.ledger.sources.get_mut(SOURCE).unwrap();
                if ledger.generation > self.generation {
                    return false;
                }
                return self.machine.obey(ledger, self.ledger.next_offset).is_ok();
            }
            7 if !self.outcomes.is_empty() => {
                let (id, outcome) = self.outcomes.remove(rng.usize(..self.outcomes.len()));
                self.machine.finished(id, Ok(outcome));
                self.machine.advance(now);
            }
            _ => {
                for (lane, delivery) in self.unacknowledged.drain(..) {
                    match delivery {
                        Ok(end) => self.machine.stored(lane, 1, end).unwrap(),
                        Err(reject) => self.machine.refused(lane, reject),
                    }
                }
                self.machine.advance(now);
            }
        }
        true
    }

    pub fn land(&mut self, kafka: &mut Kafka, count: usize) {
        let header = Writer { source: SOURCE, generation: self.generation, tag: None }.header();
        for (lane, topic, key, value) in self.in_flight.drain(..count.min(self.in_flight.len())) {
            let is_delete =
                Envelope::decode(&value).unwrap().operation == skidway_envelope::Operation::Delete;
            let delivery = if is_delete && kafka.refuses_deletes && fastrand::u32(..8) == 0 {
                kafka.count("delete refused");
                let fault = Fault::record("record_too_large", "", "");
                Err(Reject { fault, key, value: [value, vec![0; 100_000]].concat() })
            } else {
                Ok(kafka.append(&topic, Some(&header), &key, Some(&value)))
            };
            self.unacknowledged.push_back((lane, delivery));
        }
    }

    /// Does a part of the next action. False if there is none.
    fn perform(&mut self, kafka: &mut Kafka, mysql: &Mysql) -> bool {
        if let Some(record) = self.unwritten_state.pop_front() {
            write_state(kafka, record);
            return true;
        }
        if let Some(notice) = self.unwritten_notices.pop_front() {
            kafka.publish(&Control::Notice {
                source: SOURCE.into(),
                generation: self.generation,
                notice,
            });
            return true;
        }
        match self.machine.next_action() {
            None => return false,
            Some(Action::Send { lane, topic, batch }) => {
                self.in_flight.extend(
                    batch
                        .iter()
                        .map(|(key, value)| (lane, topic.clone(), key.to_vec(), value.to_vec())),
                );
            }
            Some(Action::Run(job)) => self.jobs.push(job),
            Some(Action::List) => self.machine.listed(vec![name(0), name(1)]),
            Some(Action::FindForeignKeys) => self.machine.found_foreign_keys(None),
            Some(Action::Describe(name)) => {
                self.machine.described(&name, Ok(mysql.describe(&name)))
            }
            Some(Action::Estimate(name, _)) => self.machine.estimated(&name, 30),
            Some(Action::Survey(names)) => self.machine.surveyed(&names, Default::default()),
            Some(Action::OpenTopic(placement, partitions)) => {
                let topic = Topics::new(PIPELINE).data(&placement).remove(0);
                for partition in 0..partitions {
                    kafka
                        .topics
                        .entry(Address::join(Address::split(&topic).0, partition))
                        .or_default();
                }
                self.machine.opened(&placement, Ok((topic.clone(), kafka.end(&topic)))).unwrap();
            }
            Some(Action::Announce(notices)) => self.unwritten_notices.extend(notices),
            Some(Action::Store(checkpoint)) => {
                self.unwritten_state.extend(self.writer.records(checkpoint))
            }
            Some(Action::DeadLetter { rejects, .. }) => panic!("{rejects:?}"),
        }
        true
    }

    fn read_binlog(&mut self, kafka: &mut Kafka, mysql: &Mysql, now: Millis) {
        let index = self.machine.bookmark().position.offset as usize;
        let Some(transaction) = mysql.binlog.get(index) else { return };
        self.entries_read += 1;
        match transaction.get(self.entries_read - 1) {
            Some(Logged::Ddl { sql, .. }) => self.machine.statement(&Statement::new(DATABASE, sql)),
            Some(Logged::Change { table, before, after }) => {
                let (name, before, after) =
                    (name(*table), before.as_ref().map(encode), after.as_ref().map(encode));
                if let Some((form, sort_key)) = self.machine.admit(&name) {
                    let change = match (&before, &after) {
                        (Some(before), Some(after)) => Change::Update { before, after },
                        (Some(row), None) => Change::Delete(row),
                        (None, row) => Change::Insert(row.as_ref().unwrap()),
                    };
                    let mut stamp = Stamp {
                        sort_key,
                        read_time: now,
                        // The same whenever the change is read, as in a binlog.
                        source_time: 1_800_000_000_000 + sort_key.0[2] * 1000,
                        log_file: Some("binlog.000001"),
                    };
                    let mut records = Records::default();
                    let (encoder, mut unread) = (encoder(kafka, &name, &form), None);
                    if mysql.is_awkward && index.is_multiple_of(9) && after.is_some() {
                        kafka.count("partial row");
                        unread = encoder.partial_change(change, &mut stamp, &mut records);
                    } else {
                        encoder.change(change, &mut stamp, &mut records);
                    }
                    self.machine.publish(&name, &mut records);
                    self.machine.want_reread(&name, Vec::from_iter(unread.map(Hex)));
                }
                self.machine.count(before.iter().chain(&after).count() as u64);
            }
            None => {
                self.entries_read = 0;
                let commit = Commit {
                    next: position(index + 1),
                    time: None,
                    gtid: None,
                    rolled_back: false,
                };
                self.machine.reached(commit, &Default::default());
                self.machine.advance(now);
            }
        }
    }
}

fn run(
    Job { table, form, work, .. }: Job,
    kafka: &mut Kafka,
    mysql: &mut Mysql,
    now: Millis,
) -> Outcome {
    match work {
        Work::Split { after, skip, .. } => {
            Outcome::Split(mysql.split(&table, after.as_ref(), skip))
        }
        Work::Page { .. } => unreachable!("every table of the model has a key"),
        Work::Read { mut read, stamp, max_bytes } => {
            let mut builder = ChunkBuilder::new(
                Arc::clone(&form),
                encoder(kafka, &table, &form),
                stamp,
                max_bytes,
                now,
            );
            assert!(builder.prepare(&mut read));
            if mysql.pass_fence(&read) {
                kafka.count("fence waited");
            }
            let chunk = mysql.read(&read, now, |row| builder.add(row).is_continue());
            builder.finish(chunk)
        }
    }
}

pub fn encoder(kafka: &mut Kafka, name: &TableName, form: &Form) -> Encoder {
    let schemas = Schemas::new(&form.route.target, &form.layout);
    let ids =
        SchemaIds { key: kafka.schema_id(&schemas.key), value: kafka.schema_id(&schemas.value) };
    let origin = Origin { source: SOURCE.into(), name: name.clone() };
    Encoder::new(PIPELINE, origin, form.layout.clone(), &schemas.schema_key(form.shape), ids)
}

fn write_state(kafka: &mut Kafka, (key, value): StateRecord) {
    kafka.append(STATE, None, key.as_bytes(), value.as_deref().map(str::as_bytes));
}
