//! One generation's main loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_config::Config;
use skidway_core::control::Control;
use skidway_core::{Class, Fault, Finding, Ledger, Millis, Target, Writer, now};
use skidway_envelope::{DeadLetter, Records, Reject, Stamp};
use skidway_kafka::{Delivery, Link, Producer};
use skidway_mysql::{Binlog, Event, Head, POSITION_LOST, Rows, Source};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::claim::{Claim, claim, superseded};
use super::codecs::Codecs;
use super::{Ending, Memory, check};
use crate::{
    Action, ChunkBuilder, Extractor, Job, JobId, Outcome, Settings, Start, StateWriter, Work,
};

const TICK: Duration = Duration::from_millis(20);
const HEAD_INTERVAL: Duration = Duration::from_millis(500);
/// Longer than the queue takes to drain: librdkafka spins while it holds records that are overdue.
const LINGER: Duration = Duration::from_millis(100);
/// How long a stop waits for a transaction to end, and then again for Kafka.
const STOP_PATIENCE: Duration = Duration::from_secs(5);
/// A sink that has said nothing for this long is not healthy, and slows nothing down.
const REPORT_LIFETIME: Millis = 30_000;

enum Done {
    Job(JobId, Result<Outcome, Fault>),
    Head(Result<Head, Fault>),
}

struct Session<'a> {
    source: &'a str,
    generation: u64,
    machine: Extractor,
    mysql: &'a Source,
    codecs: Codecs<'a>,
    tasks: JoinSet<Done>,
    producer: Producer,
    link: Link,
    ledger: Ledger,
    writer: StateWriter,
    memory: &'a mut Memory,
    now: Millis,
}

pub(super) async fn run(
    config: &Config,
    source: &str,
    mysql: &Source,
    memory: &mut Memory,
    ending: &Ending,
) -> Result<Vec<String>, Fault> {
    preflight(config, source, mysql, memory.generation.is_none()).await?;
    let settings = &config.sources[source];
    let mut link = Link::open(config)?;
    let mut producer = Producer::new(&link.cluster, settings.memory / 4, LINGER)?;
    let Claim { generation, mut ledger, writer, restored } =
        claim(&mut link, source, &mut memory.generation)?;
    producer.sign(Writer { source, generation });
    let (captured, rules) = (settings.clone(), config.rules.clone());
    let machine = Extractor::start(Start {
        settings: Settings {
            capture: Box::new(move |name| captured.table_settings(&rules, name)),
            chunk_rows: settings.backfill.chunk_rows,
            parallel: settings.backfill.parallel,
            chunk_memory: settings.memory / 2,
            queue_memory: settings.memory / 4,
        },
        restored,
        position_lost: memory.position_lost,
        ledger: ledger.sources.entry(source.to_owned()).or_default(),
        head: mysql.head().await?,
        now: now(),
    });
    tracing::info!(generation, position = %machine.bookmark().position, "extractor started");
    let codecs = Codecs { pipeline: &config.name, source, mysql, known: Default::default() };
    let (tasks, now) = (JoinSet::new(), now());
    let mut session = Session {
        source,
        generation,
        machine,
        mysql,
        codecs,
        tasks,
        producer,
        link,
        ledger,
        writer,
        memory,
        now,
    };

    let interruption = session.follow(ending).await?;
    session.flush().await?;
    match interruption {
        Some(fault) => Err(session.memory.note(fault, session.machine.bookmark().position)),
        None => Ok(session
            .machine
            .paused()
            .map(|(name, reason)| format!("{name} on {source} is paused: {reason}"))
            .collect()),
    }
}

async fn preflight(
    config: &Config,
    source: &str,
    mysql: &Source,
    is_first: bool,
) -> Result<(), Fault> {
    let mut findings = mysql.preflight().await?;
    if let Some(Finding::Problem { code, cause, fix }) =
        findings.iter().find(|finding| finding.is_problem())
    {
        return Err(Fault::fatal(code, cause, fix));
    }
    if is_first {
        findings.iter().for_each(|advice| tracing::info!("{advice}"));
        findings = check::unmatched_patterns(&config.sources[source], &mysql.list_tables().await?);
        findings.extend(check::cascades(config, source, mysql).await?);
        findings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }
    Ok(())
}

impl Session<'_> {
    /// Returns when told to stop, or with the fault that ended the binlog stream.
    async fn follow(&mut self, ending: &Ending) -> Result<Option<Fault>, Fault> {
        self.perform().await?;
        let mut binlog = match self.mysql.stream(self.machine.bookmark()).await {
            Ok(binlog) => binlog,
            Err(fault) => return Ok(Some(fault)),
        };
        self.watch_head();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut stopping: Option<Instant> = None;
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    self.listen()?;
                    self.collect_deliveries()?;
                    stopping = stopping.or(ending.stop.is_raised().then(Instant::now));
                }
                Some(done) = self.tasks.join_next() => self.take(done)?,
                ready = binlog.ready() => match ready {
                    Ok(()) => self.read_event(&mut binlog).await?,
                    Err(fault) => return Ok(Some(fault)),
                },
            }
            self.perform().await?;
            if self.machine.is_caught_up() && !ending.caught_up.is_raised() {
                tracing::info!("caught up");
                ending.caught_up.raise();
            }
            if stopping.is_some_and(|since| {
                !self.machine.is_in_transaction() || since.elapsed() > STOP_PATIENCE
            }) {
                return Ok(None);
            }
        }
    }

    async fn flush(&mut self) -> Result<(), Fault> {
        self.machine.close();
        let started = Instant::now();
        while !self.machine.is_flushed() && started.elapsed() < STOP_PATIENCE {
            tokio::time::sleep(TICK / 4).await;
            self.collect_deliveries()?;
            self.perform().await?;
        }
        Ok(())
    }

    async fn read_event(&mut self, binlog: &mut Binlog) -> Result<(), Fault> {
        match binlog.event() {
            Event::Rows(rows) => self.read_rows(&rows).await?,
            Event::Statement(statement) => self.machine.statement(&statement),
            Event::XaCommitted(xid) => self.machine.xa_ended(&xid, true),
            Event::XaRolledBack(xid) => self.machine.xa_ended(&xid, false),
            Event::Boundary(commit) => {
                self.machine.reached(commit, binlog.log());
                self.advance();
            }
        }
        Ok(())
    }

    async fn read_rows(&mut self, rows: &Rows<'_>) -> Result<(), Fault> {
        let mut images = None;
        if let Some((form, sort_key)) = self.machine.admit(rows.table, rows.xid) {
            let codec = match self.codecs.current(rows.table, &form) {
                Some(codec) => Ok(codec),
                None => self.codecs.make(rows.table, &form, &mut self.link).await,
            };
            match codec {
                Ok(codec) => {
                    let mut records = Records::default();
                    let mut stamp = Stamp {
                        sort_key,
                        read_time: self.now,
                        source_time: rows.time,
                        log_file: Some(rows.log_file),
                    };
                    match codec.transcoder.transcode(rows, |change| {
                        codec.encoder.change(change, &mut stamp, &mut records)
                    }) {
                        Ok(()) => {
                            images = Some(stamp.sort_key.0[3] - sort_key.0[3]);
                            self.machine.publish(rows.table, records);
                        }
                        Err(why) => self.machine.untranscodable(rows.table, &why),
                    }
                }
                Err(fault) => self.machine.fail(rows.table, &confined(fault)?),
            }
        }
        self.machine.count(images.unwrap_or_else(|| rows.count_images()));
        Ok(())
    }

    async fn perform(&mut self) -> Result<(), Fault> {
        while let Some(action) = self.machine.next_action() {
            match action {
                Action::Send { lane, topic, batch } => {
                    self.producer
                        .send(&topic, lane, &batch)
                        .map_err(|fault| self.quarantine(self.machine.target(lane), fault))?;
                }
                Action::Run(job) => self.spawn(job).await?,
                Action::List => {
                    let tables = self.mysql.list_tables().await?;
                    let cascading = self.mysql.cascading_tables().await?;
                    self.machine.listed(tables, &cascading.into_iter().collect());
                }
                Action::Describe(name) => match self.mysql.describe(&name).await {
                    Err(fault) if fault.class == Class::Fatal => return Err(fault),
                    description => self.machine.described(&name, description),
                },
                Action::OpenTopic(target) => {
                    let topic = self.open_topic(&target)?;
                    self.machine
                        .opened(&target, topic)
                        .map_err(|fault| self.quarantine(target, fault))?;
                }
                Action::Announce(notices) => {
                    let (source, generation) = (self.source, self.generation);
                    let record =
                        |notice| Control::Notice { source: source.to_owned(), generation, notice };
                    self.link.journal.publish(notices.into_iter().map(record))?;
                }
                Action::Store(checkpoint) => {
                    self.link.journal.append(
                        &self.link.cluster.topics.state(),
                        self.writer.records(checkpoint),
                    )?;
                    self.memory.position_lost = false;
                }
                Action::DeadLetter { topic, rejects } => {
                    let letter = |Reject { fault, key, value }: &Reject| {
                        DeadLetter::new(fault, &topic, Some(key), Some(value), now())
                    };
                    if let Some(Reject { fault, .. }) = rejects.first() {
                        tracing::warn!(
                            records = rejects.len(),
                            code = fault.code,
                            "sent to the DLQ: {fault}"
                        );
                    }
                    self.link.dead_letter(&rejects.iter().map(letter).collect::<Vec<_>>())?;
                }
            }
        }
        Ok(())
    }

    async fn spawn(&mut self, Job { id, table, form, work }: Job) -> Result<(), Fault> {
        let encoder = match self.codecs.current(&table, &form) {
            Some(codec) => Ok(Arc::clone(&codec.encoder)),
            None => match self.codecs.make(&table, &form, &mut self.link).await {
                Ok(codec) => Ok(Arc::clone(&codec.encoder)),
                Err(fault) => Err(confined(fault)?),
            },
        };
        let mysql = self.mysql.clone();
        let outcome = async move {
            match work {
                Work::Split { after, skip } => {
                    mysql.split(&table, &form.model, after.as_ref(), skip).await.map(Outcome::Split)
                }
                Work::Read { read, stamp, max_bytes } => {
                    let mut builder = ChunkBuilder::new(encoder?, stamp, max_bytes, now());
                    if !builder.can_read(&read) {
                        return Ok(Outcome::NeedsCopy);
                    }
                    let chunk = mysql.read(&read, |row| builder.add(row)).await?;
                    Ok(builder.finish(&read, chunk))
                }
            }
        };
        self.tasks.spawn(async move { Done::Job(id, outcome.await) });
        Ok(())
    }

    fn watch_head(&mut self) {
        let mysql = self.mysql.clone();
        self.tasks.spawn(async move {
            tokio::time::sleep(HEAD_INTERVAL).await;
            Done::Head(mysql.head().await)
        });
    }

    fn take(&mut self, done: Result<Done, tokio::task::JoinError>) -> Result<(), Fault> {
        match done.map_err(|_| {
            Fault::fatal("internal", "a read of MySQL crashed", "Report this as a bug.")
        })? {
            Done::Job(id, outcome) => self.machine.finished(id, outcome),
            Done::Head(head) => {
                match head {
                    // The stream may still be on the old server, while chunks come from the new.
                    Ok(head) if !head.bookmark.log.same_server(&self.machine.bookmark().log) => {
                        let cause = "another MySQL server now answers at the source's address";
                        return Err(Fault::transient(
                            POSITION_LOST,
                            cause,
                            "Skidway copies every table again.",
                        ));
                    }
                    Ok(head) => self.machine.observed(head, now()),
                    Err(fault) => {
                        tracing::warn!(code = fault.code, "cannot read the binlog's head: {fault}")
                    }
                }
                self.watch_head();
            }
        }
        self.advance();
        Ok(())
    }

    /// Reads the control topic for commands, a successor, and sinks that are behind.
    fn listen(&mut self) -> Result<(), Fault> {
        self.link.control.read_arrived(|record| self.ledger.read(record))?;
        let mut reports = self.ledger.reports.values();
        if reports.any(|report| report.behind && self.now < report.time + REPORT_LIFETIME) {
            self.machine.slow_down(self.now);
        }
        let Some(ledger) = self.ledger.sources.get_mut(self.source) else {
            return Ok(());
        };
        if ledger.generation > self.generation {
            return Err(superseded(self.source));
        }
        self.machine.obey(ledger, self.ledger.next_offset);
        Ok(())
    }

    fn collect_deliveries(&mut self) -> Result<(), Fault> {
        for delivery in self.producer.deliveries() {
            match delivery {
                Delivery::Stored { lane, count, end } => {
                    self.machine
                        .stored(lane, count, end)
                        .map_err(|fault| self.quarantine(self.machine.target(lane), fault))?;
                }
                Delivery::Failed { lane, fault, key, value } if fault.class == Class::Record => {
                    self.machine.refused(lane, Reject { fault, key, value });
                }
                Delivery::Failed { lane, fault, .. } => {
                    return Err(self.quarantine(self.machine.target(lane), fault));
                }
            }
        }
        self.advance();
        Ok(())
    }

    fn advance(&mut self) {
        self.now = now();
        self.machine.advance(self.now);
    }

    fn open_topic(&mut self, target: &Target) -> Result<Result<(String, i64), Fault>, Fault> {
        match self.memory.quarantine.remove(target) {
            Some(fault) => Ok(Err(fault)),
            None => self
                .link
                .cluster
                .open_data_topic(target)
                .map(Ok)
                .or_else(|fault| confined(fault).map(Err)),
        }
    }

    /// The topic now has a gap, so this session must end. The next pauses that topic's tables.
    fn quarantine(&mut self, target: Target, fault: Fault) -> Fault {
        if fault.class == Class::Table {
            self.memory.quarantine.insert(target, fault.clone());
        }
        fault
    }
}

/// Keeps a fault that concerns one table, and passes on any other.
fn confined(fault: Fault) -> Result<Fault, Fault> {
    if fault.class == Class::Table { Ok(fault) } else { Err(fault) }
}
