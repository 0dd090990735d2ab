//! The loop that drives a [`Sink`] from Kafka and the clock.

use std::ops::Range;
use std::time::{Duration, Instant};

use skidway_config::Config;
use skidway_core::control::{Command, Control, State};
use skidway_core::{Class, Fault, Ledger, Signal, now, supervise};
use skidway_envelope::DeadLetter;
use skidway_kafka::{Link, Reader};
use skidway_warehouse::{StatusRow, Warehouse};

use crate::{Bus, Sink};

/// How long a load waits for a topic that is behind, before it goes on with the rest.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// When a sink ends, if it is not told to stop.
#[derive(Debug, Clone)]
pub enum Finish {
    Never,
    /// Once it has loaded up to the newest watermarks.
    Drained,
    /// Once these extractors have caught up, and it has loaded that and any copies it asks for.
    After(Vec<Signal>),
}

/// Runs a destination's sink. If it finishes by itself, returns why it is not caught up, if it is not.
pub fn run(
    config: &Config,
    destination: &str,
    warehouse: &mut dyn Warehouse,
    finish: &Finish,
    stop: &Signal,
) -> Result<Vec<String>, Fault> {
    supervise(stop, || {
        let settings = &config.destinations[destination];
        let bus = KafkaBus::connect(config, destination)?;
        let sink = Sink::new(
            &config.name,
            destination,
            config.sources.keys().cloned().collect(),
            warehouse.dialect(),
            settings.memory,
        );
        tracing::info!("sink started");
        Session { config, tick: settings.tick(), sink, bus, warehouse, finish, stop }.run()
    })
}

struct Session<'a> {
    config: &'a Config,
    tick: Duration,
    sink: Sink,
    bus: KafkaBus,
    warehouse: &'a mut dyn Warehouse,
    finish: &'a Finish,
    stop: &'a Signal,
}

impl Session<'_> {
    fn run(mut self) -> Result<Vec<String>, Fault> {
        loop {
            // Read before the tick, so that the tick sees all that came before them.
            let (started, stopping, finishing) =
                (Instant::now(), self.stop.is_raised(), self.may_finish());
            if finishing {
                self.sink.probe_now();
            }
            self.sink.aim(self.warehouse, &mut self.bus, now())?;
            let grace = if finishing { GRACE * 12 } else { GRACE };
            self.read_until(grace, |session| {
                session.sink.has_reached_goals() || session.stop.is_raised() != stopping
            })?;
            let report = self.sink.load(self.warehouse, &mut self.bus, now())?;
            self.bus.link.journal.publish([Control::Report(report)])?;
            self.bus.data.commit(self.sink.offsets());

            if finishing && let Some(shortfalls) = self.shortfalls() {
                return Ok(shortfalls);
            }
            if stopping {
                return self.sink.outage().cloned().map_or(Ok(Vec::new()), Err);
            }
            // However long a load takes, readers of a DuckDB file get a turn before the next.
            let rest = if finishing {
                POLL * 4
            } else {
                self.tick.saturating_sub(started.elapsed()).max(POLL * 2)
            };
            self.read_until(rest, |session| {
                session.stop.is_raised() || session.may_finish() != finishing
            })?;
        }
    }

    fn read_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<(), Fault> {
        let started = Instant::now();
        while !done(self) && started.elapsed() < limit {
            match self.bus.data.poll(POLL, |topic, record| self.sink.accept(topic, record)) {
                Err(fault) if fault.class == Class::Table => self.sink.note_read_error(fault),
                accepted => accepted?.unwrap_or(Ok(()))?,
            }
        }
        Ok(())
    }

    fn may_finish(&self) -> bool {
        match self.finish {
            Finish::Never => false,
            Finish::Drained => true,
            Finish::After(extractors) => extractors.iter().all(Signal::is_raised),
        }
    }

    /// None while waiting can still help.
    fn shortfalls(&self) -> Option<Vec<String>> {
        let sources = &self.config.sources;
        let is_ours = |source: &str| sources.is_empty() || sources.contains_key(source);
        let tables_in =
            |state| self.sink.tables_in(state).filter(|row| is_ours(&row.origin.source));
        if let Some(outage) = self.sink.outage() {
            return (outage.class != Class::Transient).then(|| vec![outage.to_string()]);
        }
        let extractors_are_busy = tables_in(State::Copying).next().is_some()
            || self.sink.sources().any(|(source, has_commands)| is_ours(source) && has_commands);
        if tables_in(State::Loading).next().is_some()
            || (extractors_are_busy && matches!(self.finish, Finish::After(_)))
        {
            return None;
        }
        let describe = |row: &StatusRow| {
            format!(
                "{} is {}: {}",
                row.origin,
                row.state,
                row.reason.as_deref().unwrap_or("no reason given")
            )
        };
        let silent =
            sources.keys().filter(|name| !self.sink.sources().any(|(source, _)| source == *name));
        let silent =
            silent.map(|name| format!("source {name} has published nothing: run its extractor"));
        Some(
            tables_in(State::Paused)
                .chain(tables_in(State::Copying))
                .map(describe)
                .chain(silent)
                .collect(),
        )
    }
}

struct KafkaBus {
    link: Link,
    data: Reader,
}

impl KafkaBus {
    fn connect(config: &Config, destination: &str) -> Result<Self, Fault> {
        let link = Link::open(config)?;
        let data = Reader::new(&link.cluster, &link.cluster.topics.group(destination))?;
        Ok(Self { link, data })
    }
}

impl Bus for KafkaBus {
    fn update(&mut self, ledger: &mut Ledger) -> Result<(), Fault> {
        self.link.update(ledger)
    }

    fn span(&mut self, topic: &str) -> Result<Option<Range<i64>>, Fault> {
        self.link.cluster.span(topic)
    }

    fn follow(&mut self, topic: &str, offset: i64) -> Result<(), Fault> {
        self.data.follow(topic, offset)
    }

    fn unfollow(&mut self, topic: &str) -> Result<(), Fault> {
        self.data.unfollow(topic)
    }

    fn command(&mut self, commands: Vec<(String, Command)>) -> Result<(), Fault> {
        let record = |(source, command)| Control::command(source, command);
        self.link.journal.publish(commands.into_iter().map(record)).map(drop)
    }

    fn dead_letter(&mut self, letters: Vec<DeadLetter>) -> Result<(), Fault> {
        self.link.dead_letter(&letters)
    }
}
