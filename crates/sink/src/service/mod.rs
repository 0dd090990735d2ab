//! The loop that drives a [`Sink`] from Kafka and the clock.

mod kafka;
mod workers;

use std::iter;
use std::time::{Duration, Instant};

use skidway_config::Config;
use skidway_core::control::Control;
use skidway_core::{Backoff, Class, Fault, Record, Signal, now, supervise};
use skidway_warehouse::Depot;

use self::kafka::KafkaBus;
use self::workers::Workers;
use crate::{Bulletin, Settings, Sink};

/// How long a load waits for a topic that is behind, before it goes on with the rest.
const GRACE: Duration = Duration::from_secs(5);
/// The longest between rounds. One that finds no table due only reports.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long a sink that is told to stop waits for a service's statements. They are safe to leave.
const FAREWELL: Duration = Duration::from_secs(15);
/// The longest between the rounds of a service's sink that is to finish.
const FINISHING_REST: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);
/// The most records that are read before the loop looks at its clock and its jobs again.
const BURST: usize = 256;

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
/// `show` is called after each round.
pub fn run(
    config: &Config,
    destination: &str,
    depot: &Depot,
    finish: &Finish,
    stop: &Signal,
    show: &mut dyn FnMut(Bulletin),
) -> Result<Vec<String>, Fault> {
    supervise(stop, || {
        let (settings, is_service) = (Settings::new(config, destination), depot.terms().is_service);
        let bus = KafkaBus::connect(config, destination, is_service)?;
        let workers = Workers::start(settings.destination.parallel(), !is_service);
        let sink = Sink::new(settings.clone(), depot.clone());
        tracing::info!("sink started");
        Service { settings, is_service, workers, sink, bus, finish, stop, show }.run()
    })
}

struct Service<'a> {
    settings: Settings,
    is_service: bool,
    workers: Workers,
    sink: Sink,
    bus: KafkaBus,
    finish: &'a Finish,
    stop: &'a Signal,
    show: &'a mut dyn FnMut(Bulletin),
}

impl Service<'_> {
    fn run(mut self) -> Result<Vec<String>, Fault> {
        let mut finishing_pace = Backoff::new(POLL * 10, FINISHING_REST);
        loop {
            // Read before the round, so that the round sees all that came before them.
            let (started, stopping, finishing) = (now(), self.stop.is_raised(), self.may_finish());
            let has_news =
                |it: &Self| it.stop.is_raised() != stopping || it.may_finish() != finishing;
            let until_next_round = || {
                let tick = self.settings.next_tick(started).saturating_sub(started);
                Duration::from_millis(tick).min(HEARTBEAT)
            };
            let next_round = Instant::now() + until_next_round();
            // A last load would be billed, and the next sink will do it anyway.
            if !(stopping && self.is_service) {
                self.start_loads(stopping, finishing)?;
            }
            // One table's slow statement must not cost the others their next tick.
            let patience = match (self.is_service, stopping) {
                (false, _) => Duration::MAX,
                (true, true) => FAREWELL,
                (true, false) if finishing => Duration::MAX,
                (true, false) => next_round.saturating_duration_since(Instant::now()),
            };
            self.read_until(patience, |it| {
                !it.sink.has_jobs_running() || (it.is_service && has_news(it))
            })?;
            if stopping {
                self.sink.stop_waiting();
            }
            self.sink.settle(now())?;
            (self.show)(self.sink.bulletin());
            if let Some(report) = self.sink.report(now()) {
                self.bus.link.journal.publish([Control::Report(report)])?;
            }
            self.bus.commit(&self.sink.offsets());
            self.bus.data.regroup()?;

            let has_extractors = matches!(self.finish, Finish::After(_));
            if finishing && let Some(shortfalls) = self.sink.shortfalls(has_extractors) {
                return Ok(shortfalls);
            }
            if stopping {
                return self.sink.outage().cloned().map_or(Ok(Vec::new()), Err);
            }
            // However long a load takes, readers of a DuckDB file get a turn before the next.
            let rest = match finishing {
                // Each of these rounds loads and probes every table, and is billed.
                true if self.is_service => finishing_pace.next_delay(),
                true => POLL * 10,
                false => next_round.saturating_duration_since(Instant::now()).max(POLL * 5),
            };
            self.read_until(rest, |it| has_news(it) || it.bus.has_new_share())?;
        }
    }

    fn start_loads(&mut self, stopping: bool, finishing: bool) -> Result<(), Fault> {
        if finishing {
            self.sink.probe_now();
        }
        self.sink.aim(&mut self.bus, now(), stopping || finishing)?;
        let grace = if finishing { GRACE * 12 } else { GRACE };
        self.read_until(grace, |it| {
            it.sink.has_reached_goals() || it.stop.is_raised() != stopping
        })?;
        self.workers.submit(self.sink.dispatch(&mut self.bus, now())?);
        Ok(())
    }

    /// Spools records, and collects the jobs that end meanwhile.
    fn read_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<(), Fault> {
        let (started, mut last_look) = (Instant::now(), Instant::now());
        while !done(self) && started.elapsed() < limit {
            self.read_burst()?;
            if last_look.elapsed() >= POLL {
                self.bus
                    .data
                    .positions()
                    .for_each(|(address, offset)| self.sink.skip_to(address, offset));
                last_look = Instant::now();
            }
            while let Some(outcome) = self.workers.outcome() {
                self.sink.collect(outcome, &mut self.bus, now())?;
            }
        }
        Ok(())
    }

    /// Waits a little for the first record, and not for the rest.
    fn read_burst(&mut self) -> Result<(), Fault> {
        for timeout in iter::once(POLL).chain([Duration::ZERO; BURST]) {
            let accept = |address: &str, record: Record<'_>| self.sink.accept(address, record);
            match self.bus.data.poll(timeout, accept) {
                Ok(Some(accepted)) => accepted?,
                Ok(None) => break,
                Err(fault) if fault.class == Class::Table => self.sink.note_read_error(fault),
                Err(fault) => return Err(fault),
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
}
