//! One generation's main loop.

mod actions;
mod rows;
mod start;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use skidway_core::{Class, Fault, Ledger, Millis, now};
use skidway_envelope::{Records, Reject};
use skidway_kafka::{Delivery, Link, Producer};
use skidway_mysql::{Binlog, ForeignKey, Gtid, GtidSet, Head, SERVER_CHANGED, Source};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use self::rows::Prepared;
pub(super) use self::start::run;
use super::claim::superseded;
use super::codecs::Codecs;
use super::databases::Lister;
use super::{Controls, Memory};
use crate::{Extractor, JobId, Outcome, StateWriter, Vitals};

const TICK: Duration = Duration::from_millis(20);
const VITALS_INTERVAL: Duration = Duration::from_secs(2);
const HEAD_INTERVAL: Duration = Duration::from_millis(500);
/// The most events that are read before the loop looks at its timers and tasks again.
const BURST: usize = 256;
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

struct Session<'a> {
    source: &'a str,
    generation: u64,
    machine: Extractor,
    mysql: &'a Source,
    codecs: Codecs<'a>,
    prepared: Prepared,
    /// Those of the last event, kept for their room.
    records: Records,
    lister: Option<Lister>,
    tasks: JoinSet<Done>,
    is_reading_keys: bool,
    producer: Producer,
    link: Link,
    ledger: Ledger,
    writer: StateWriter,
    memory: &'a mut Memory,
    now: Millis,
    /// How long the server keeps its binlog.
    retention: Option<Duration>,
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
        self.now = now();
        self.read_event(binlog).await?;
        for _ in 1..most {
            if self.machine.is_pressing() {
                self.perform().await?;
                self.now = now();
            }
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

    fn collect_deliveries(&mut self) -> Result<(), Fault> {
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

    fn advance(&mut self) {
        self.now = now();
        self.machine.advance(self.now);
    }
}
