//! One generation's main loop.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use skidway_config::Config;
use skidway_core::control::Control;
use skidway_core::{Class, Fault, Finding, Ledger, Millis, Placement, now};
use skidway_envelope::{DeadLetter, Reject};
use skidway_kafka::{Delivery, Link, Producer};
use skidway_mysql::{Binlog, ForeignKey, Gtid, GtidSet, Head, SERVER_CHANGED, Source};
use skidway_shaping::Rulebook;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::claim::{Claim, claim, superseded};
use super::codecs::Codecs;
use super::databases::Lister;
use super::rows::Prepared;
use super::{Controls, Memory, check, footing};
use crate::{
    Action, ChunkBuilder, Extractor, Job, JobId, Outcome, Settings, Start, StateWriter, Vitals,
    Work,
};

const TICK: Duration = Duration::from_millis(20);
const VITALS_INTERVAL: Duration = Duration::from_secs(2);
const HEAD_INTERVAL: Duration = Duration::from_millis(500);
/// Longer than the queue takes to drain: librdkafka spins while it holds records that are overdue.
const LINGER: Duration = Duration::from_millis(40);
/// The most events that are read before the loop looks at its timers and tasks again.
const BURST: usize = 64;
/// How long a stop waits for a transaction to end, and then again for Kafka.
const STOP_PATIENCE: Duration = Duration::from_secs(5);
/// A sink that has said nothing for this long is not healthy, and slows nothing down.
const REPORT_LIFETIME: Millis = 30_000;

enum Done {
    ForeignKeys(Result<Option<Vec<ForeignKey>>, Fault>),
    Job(JobId, Result<Outcome, Fault>),
    /// With how far the control topic had been read before it was asked for.
    Head(Result<Head, Fault>, i64),
    Databases(Result<BTreeSet<String>, Fault>),
}

pub(super) struct Session<'a> {
    source: &'a str,
    generation: u64,
    pub machine: Extractor,
    pub mysql: &'a Source,
    pub codecs: Codecs<'a>,
    pub prepared: Prepared,
    lister: Option<Lister>,
    tasks: JoinSet<Done>,
    is_reading_keys: bool,
    producer: Producer,
    pub link: Link,
    ledger: Ledger,
    writer: StateWriter,
    memory: &'a mut Memory,
    pub now: Millis,
    /// How long the server keeps its binlog.
    retention: Option<Duration>,
}

pub(super) async fn run(
    config: &Config,
    source: &str,
    mysql: &Source,
    memory: &mut Memory,
    controls: &Controls,
) -> Result<Vec<String>, Fault> {
    preflight(config, source, mysql, memory.generation.is_none()).await?;
    let settings = &config.sources[source];
    let (mut rulebook, lister) =
        (Rulebook::new(config)?, Lister::new(config, source, mysql, &controls.ask));
    let databases = match &lister {
        Some(lister) => Some(lister.list().await),
        None => None,
    };
    let mut link = Link::open(config)?;
    if memory.generation.is_none() {
        link.warn_of_policies();
    }
    let mut producer = Producer::new(&link.cluster, settings.memory / 4, LINGER)?;
    let Claim { generation, mut ledger, writer, restored } =
        claim(&mut link, source, &mut memory.generation)?;
    producer.sign(source, generation);
    let (captured, name) = (config.clone(), source.to_owned());
    rulebook.recall(&ledger);
    ledger.sources.retain(|name, _| name == source);
    let own_ledger = ledger.sources.entry(source.to_owned()).or_default();
    let footing =
        footing::find(mysql, restored.as_ref(), own_ledger, memory, settings.on_gap).await?;
    let machine = Extractor::start(Start {
        settings: Settings {
            capture: Box::new(move |table| captured.table_settings(&name, table)),
            rulebook,
            // So that one chunk is no more than a second's worth.
            chunk_rows: settings
                .backfill
                .chunk_rows
                .min(settings.backfill.max_rows_per_second.unwrap_or(u64::MAX)),
            max_rows_per_second: settings.backfill.max_rows_per_second,
            max_replica_lag: settings.backfill.max_replica_lag,
            repair_rows_per_second: settings.backfill.repair_rows_per_second,
            parallel: settings.backfill.parallel,
            approve_above_rows: settings.backfill.approve_above_rows,
            // As many again may have been read, and wait for the producer.
            chunk_memory: settings.memory / 4,
            queue_memory: settings.memory / 4,
        },
        restored,
        footing,
        ledger: own_ledger,
        head: mysql.head().await?,
        databases,
        now: now(),
    });
    tracing::info!(generation, position = %machine.bookmark().position, "extractor started");
    let codecs = Codecs::new(&config.name, source, mysql);
    let (tasks, now) = (JoinSet::new(), now());
    let mut session = Session {
        source,
        generation,
        machine,
        mysql,
        codecs,
        prepared: Prepared::default(),
        lister,
        tasks,
        is_reading_keys: false,
        producer,
        link,
        ledger,
        writer,
        memory,
        now,
        retention: mysql.binlog_retention().await?,
    };

    let interruption = session.follow(controls).await?;
    session.flush().await?;
    match interruption {
        Some(fault) => Err(session.memory.note(fault, session.machine.bookmark().position)),
        None => Ok(session
            .machine
            .paused()
            .into_iter()
            .map(|(name, reason)| format!("{name} on {source} is paused: {reason}"))
            .chain(session.machine.list_trouble())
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
        findings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }
    Ok(())
}

impl Session<'_> {
    /// Returns when told to stop, or with a fault after which it is still worth flushing.
    async fn follow(&mut self, controls: &Controls) -> Result<Option<Fault>, Fault> {
        self.perform().await?;
        // A new epoch is checkpointed before any change is published in it.
        self.advance();
        self.perform().await?;
        let mut binlog = match self.mysql.stream(self.machine.bookmark()).await {
            Ok(binlog) => binlog,
            Err(fault) => return Ok(Some(fault)),
        };
        let outcome = self.read(&mut binlog, controls).await;
        self.remember(binlog.newest().0);
        match outcome {
            Err(fault) if fault.code == SERVER_CHANGED => Ok(Some(fault)),
            other => other,
        }
    }

    /// Notes what has been published, for a failover. `newest` may have been, in part.
    fn remember(&mut self, newest: Option<&Gtid>) {
        let is_all = self.machine.has_reached_start_head();
        let earlier = if is_all { Some(GtidSet::default()) } else { self.memory.published.take() };
        self.memory.published = earlier.zip(self.machine.gtids()).map(|(mut all, own)| {
            all.extend(own);
            newest.into_iter().for_each(|gtid| all.insert(gtid));
            all
        });
    }

    async fn read(
        &mut self,
        binlog: &mut Binlog,
        controls: &Controls,
    ) -> Result<Option<Fault>, Fault> {
        self.watch_head();
        self.watch_databases();
        let [mut ticks, mut reports] = [TICK, VITALS_INTERVAL].map(|period| {
            let mut ticks = interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        let mut stopping: Option<Instant> = None;
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    self.listen()?;
                    self.collect_deliveries()?;
                    if let Err(interruption) = self.obey().and(self.link.cluster.ensure_current()) {
                        return Ok(Some(interruption));
                    }
                    stopping = stopping.or(controls.stop.is_raised().then(Instant::now));
                }
                _ = reports.tick() => {
                    (controls.show)(Vitals { binlog_retention: self.retention, ..self.machine.vitals() });
                }
                Some(done) = self.tasks.join_next() => self.take(done)?,
                ready = binlog.ready() => match ready {
                    Ok(()) => self.read_burst(binlog, if stopping.is_some() { 1 } else { BURST }).await?,
                    Err(fault) => return Ok(Some(fault)),
                },
            }
            self.perform().await?;
            if self.machine.is_caught_up() && !controls.caught_up.is_raised() {
                tracing::info!("caught up");
                controls.caught_up.raise();
            }
            if stopping.is_some_and(|since| {
                !self.machine.is_in_transaction() || since.elapsed() > STOP_PATIENCE
            }) {
                return Ok(None);
            }
        }
    }

    /// A failure of the stream only ends the burst: its next `ready` gives that again.
    async fn read_burst(&mut self, binlog: &mut Binlog, most: usize) -> Result<(), Fault> {
        self.read_event(binlog).await?;
        for _ in 1..most {
            self.perform().await?;
            if !binlog.is_ready() {
                break;
            }
            self.read_event(binlog).await?;
        }
        Ok(())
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

    pub(super) async fn perform(&mut self) -> Result<(), Fault> {
        while let Some(action) = self.machine.next_action() {
            match action {
                Action::Send { lane, topic, batch } => {
                    self.producer
                        .send(&topic, lane, &batch)
                        .map_err(|fault| self.quarantine(self.machine.placement(lane), fault))?;
                }
                Action::Run(job) => self.spawn(job).await?,
                Action::List => {
                    self.machine.listed(self.mysql.list_tables().await?);
                    self.retention = self.mysql.binlog_retention().await?;
                    self.watch_foreign_keys();
                }
                Action::FindForeignKeys => {
                    self.machine.found_foreign_keys(self.mysql.foreign_keys().await?)
                }
                Action::Estimate(name, limit) => match self.mysql.estimate_rows(&name, limit).await
                {
                    Ok(rows) => self.machine.estimated(&name, rows),
                    Err(fault) => self.machine.estimate_failed(&name, &fault),
                },
                Action::Describe(name) => match self.mysql.describe(&name).await {
                    Err(fault) if fault.class == Class::Fatal => return Err(fault),
                    description => self.machine.described(&name, description),
                },
                Action::Survey(names) => match self.mysql.survey(&names).await {
                    Err(fault) if fault.class == Class::Fatal => return Err(fault),
                    // Each is then read by itself, which tells what is wrong with it.
                    survey => self.machine.surveyed(&names, survey.unwrap_or_default()),
                },
                Action::OpenTopic(placement, partitions) => {
                    let topic = self.open_topic(&placement, partitions)?;
                    self.machine
                        .opened(&placement, topic)
                        .map_err(|fault| self.quarantine(placement, fault))?;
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
        let encoder = match self.codecs.encoder(&table, &form, &self.machine, &mut self.link).await
        {
            Ok(encoder) => Ok(encoder),
            Err(fault) => Err(confined(fault)?),
        };
        let mysql = self.mysql.clone();
        let outcome = async move {
            match work {
                Work::Split { after, skip, conditions } => {
                    let key = mysql.split(&table, &form.model, after.as_ref(), skip, &conditions);
                    key.await.map(Outcome::Split)
                }
                Work::Read { mut read, stamp, max_bytes } => {
                    let mut builder = ChunkBuilder::new(form, encoder?, stamp, max_bytes, now());
                    if !builder.prepare(&mut read) {
                        return Ok(Outcome::NeedsCopy);
                    }
                    let chunk = mysql.read(&read, |row| builder.add(row)).await?;
                    Ok(builder.finish(chunk))
                }
                Work::Page { read, page, stamp, max_bytes } => {
                    let builder =
                        ChunkBuilder::new(form.clone(), encoder?, stamp, max_bytes, now());
                    page.read(&mysql, &read, &form, builder).await
                }
            }
        };
        self.tasks.spawn(async move { Done::Job(id, outcome.await) });
        Ok(())
    }

    fn watch_head(&mut self) {
        let (mysql, control_below) = (self.mysql.clone(), self.ledger.next_offset);
        self.tasks.spawn(async move {
            tokio::time::sleep(HEAD_INTERVAL).await;
            Done::Head(mysql.head().await, control_below)
        });
    }

    /// On MariaDB it takes a query for each child table, which the stream must not wait for.
    fn watch_foreign_keys(&mut self) {
        if !std::mem::replace(&mut self.is_reading_keys, true) {
            let mysql = self.mysql.clone();
            self.tasks.spawn(async move { Done::ForeignKeys(mysql.foreign_keys().await) });
        }
    }

    fn watch_databases(&mut self) {
        if let Some(lister) = self.lister.clone() {
            self.tasks.spawn(async move {
                tokio::time::sleep(lister.every).await;
                Done::Databases(lister.list().await)
            });
        }
    }

    fn take(&mut self, done: Result<Done, tokio::task::JoinError>) -> Result<(), Fault> {
        match done.map_err(|_| {
            Fault::fatal("internal", "a read of MySQL crashed", "Report this as a bug.")
        })? {
            Done::Job(id, outcome) => self.machine.finished(id, outcome),
            Done::ForeignKeys(keys) => {
                self.is_reading_keys = false;
                self.machine.found_foreign_keys(keys?);
            }
            Done::Databases(answer) => {
                self.machine.enrol(answer);
                self.watch_databases();
            }
            Done::Head(head, control_below) => {
                match head {
                    // The stream may be alive, on a server that is no longer written to.
                    Err(fault) if fault.code == SERVER_CHANGED => return Err(fault),
                    Ok(head) => self.machine.observed(head, control_below, now()),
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
        self.link.control.read_arrived(|record| self.ledger.skim(record))?;
        if self
            .ledger
            .reports()
            .any(|report| report.behind && self.now < report.time + REPORT_LIFETIME)
        {
            self.machine.slow_down(self.now);
        }
        match self.ledger.sources.get(self.source) {
            Some(ledger) if ledger.generation > self.generation => Err(superseded(self.source)),
            _ => Ok(()),
        }
    }

    fn obey(&mut self) -> Result<(), Fault> {
        let ledger = self.ledger.sources.get_mut(self.source);
        ledger.map_or(Ok(()), |ledger| self.machine.obey(ledger, self.ledger.next_offset))
    }

    pub(super) fn collect_deliveries(&mut self) -> Result<(), Fault> {
        for delivery in self.producer.deliveries() {
            match delivery {
                Delivery::Stored { lane, count, end } => {
                    self.machine
                        .stored(lane, count, end)
                        .map_err(|fault| self.quarantine(self.machine.placement(lane), fault))?;
                }
                Delivery::Failed { lane, fault, key, value } if fault.class == Class::Record => {
                    self.machine.refused(lane, Reject { fault, key, value });
                }
                Delivery::Failed { lane, fault, .. } => {
                    return Err(self.quarantine(self.machine.placement(lane), fault));
                }
            }
        }
        self.advance();
        Ok(())
    }

    pub(super) fn advance(&mut self) {
        self.now = now();
        self.machine.advance(self.now);
    }

    fn open_topic(
        &mut self,
        placement: &Placement,
        partitions: u32,
    ) -> Result<Result<(String, i64), Fault>, Fault> {
        if let Some(fault) = self.memory.quarantine.remove(placement) {
            return Ok(Err(fault));
        }
        let opened = self.link.cluster.open_data_topic(placement, partitions);
        if let (Ok((address, _)), 1..) = (&opened, placement.partition) {
            self.producer.refresh(address);
        }
        opened.map(Ok).or_else(|fault| confined(fault).map(Err))
    }

    /// The topic now has a gap, so this session must end. The next pauses that topic's tables.
    fn quarantine(&mut self, placement: Placement, fault: Fault) -> Fault {
        if fault.class == Class::Table {
            self.memory.quarantine.insert(placement, fault.clone());
        }
        fault
    }
}

/// Keeps a fault that concerns one table, and passes on any other.
pub(super) fn confined(fault: Fault) -> Result<Fault, Fault> {
    if fault.class == Class::Table { Ok(fault) } else { Err(fault) }
}
