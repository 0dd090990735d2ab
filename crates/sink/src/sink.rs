use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use skidway_core::control::{Report, State};
use skidway_core::{Class, Fault, Ledger, Millis, Record};
use skidway_warehouse::{Dialect, Loader, StatusRow, Warehouse};

use crate::Bus;
use crate::feed::Feed;
use crate::load::Tick;
use crate::plan::{Plan, plans};
use crate::requests::Requests;
use crate::spool::SpillFile;
use crate::standing::{Scene, Standing};

/// One destination's sink. A tick is `aim`, then `accept` until `has_reached_goals`, then `load`.
/// After an error from any of them, start a new one: the warehouse has all that counts.
pub struct Sink {
    pipeline: String,
    destination: String,
    /// The sources in the config. It may have none, and then all count.
    configured: BTreeSet<String>,
    dialect: Arc<dyn Dialect>,
    memory: usize,
    ledger: Ledger,
    /// By topic.
    feeds: HashMap<String, Feed>,
    /// The topics that have not been read as far as this tick's watermarks, and how far that is.
    goals: HashMap<String, i64>,
    requests: Requests,
    /// The last error in reading some topic, and whether the topics have been looked at since.
    read_error: Option<(Fault, bool)>,
    spill_file: SpillFile,
    bytes_in_memory: usize,
    standings: Vec<Standing>,
    /// What `_skidway_status` holds, if that is known.
    status_written: Option<Vec<StatusRow>>,
    outage: Option<Fault>,
}

impl Sink {
    pub fn new(
        pipeline: &str,
        destination: &str,
        configured: BTreeSet<String>,
        dialect: Arc<dyn Dialect>,
        memory: usize,
    ) -> Self {
        Self {
            pipeline: pipeline.to_owned(),
            destination: destination.to_owned(),
            configured,
            dialect,
            memory,
            ledger: Ledger::default(),
            feeds: HashMap::new(),
            goals: HashMap::new(),
            requests: Requests::default(),
            read_error: None,
            spill_file: SpillFile::default(),
            bytes_in_memory: 0,
            standings: Vec::new(),
            status_written: None,
            outage: None,
        }
    }

    /// Takes the next record of a topic that is being followed.
    pub fn accept(&mut self, topic: &str, record: Record<'_>) -> Result<(), Fault> {
        let Some(reading) = self.feeds.get_mut(topic).and_then(|feed| feed.reading.as_mut()) else {
            return Ok(());
        };
        self.bytes_in_memory += reading.accept(record, &mut self.requests);
        if !self.goals.is_empty() && self.goals.get(topic).is_some_and(|&goal| reading.next >= goal)
        {
            self.goals.remove(topic);
        }
        if self.bytes_in_memory > self.memory {
            for reading in self.feeds.values_mut().filter_map(|feed| feed.reading.as_mut()) {
                reading.spool.spill(&mut self.spill_file)?;
            }
            self.bytes_in_memory = 0;
        }
        Ok(())
    }

    /// Fixes this tick's goals at the newest watermarks, and follows every topic that is not paused.
    pub fn aim(
        &mut self,
        warehouse: &mut dyn Warehouse,
        bus: &mut dyn Bus,
        now: Millis,
    ) -> Result<(), Fault> {
        bus.update(&mut self.ledger)?;
        self.requests.refresh(&self.ledger);
        self.goals.clear();
        let needs_a_look = |plan: &Plan<'_>| {
            self.feeds
                .get(plan.topic)
                .is_none_or(|feed| feed.reading.is_none() && !feed.is_resting(now))
        };
        if warehouse.may_have_changed() || self.plans().iter().any(needs_a_look) {
            let dialect = Arc::clone(&self.dialect);
            match Loader::open(warehouse, &*dialect, now) {
                Ok(loader) => self.adopt(&loader, bus, now)?,
                Err(fault) => return self.note_outage(fault),
            }
        }

        let doubt =
            self.read_error.as_mut().is_some_and(|(_, seen)| !std::mem::replace(seen, true));
        for plan in plans(&self.ledger, &self.configured, |topic| {
            self.feeds.get(topic).map(|feed| &feed.progress)
        }) {
            let Some(feed) = self.feeds.get_mut(plan.topic).filter(|feed| !feed.is_resting(now))
            else {
                continue;
            };
            let vetted = plan.vet(&feed.progress, &*self.dialect);
            match vetted.and_then(|()| feed.start_reading(&plan, bus, &mut self.requests, doubt)) {
                Ok(()) if feed.has_read(&plan) => {}
                Ok(()) => drop(self.goals.insert(plan.topic.to_owned(), plan.end)),
                Err(fault) => feed.contain(plan.topic, fault, bus, now)?,
            }
        }
        Ok(())
    }

    /// Some topic cannot be read. The next tick finds out which, and pauses only that table.
    pub fn note_read_error(&mut self, fault: Fault) {
        self.read_error = Some((fault, false));
    }

    /// A topic that yields nothing would make every tick wait for it.
    fn pause_stalled(&mut self, bus: &mut dyn Bus, now: Millis) -> Result<(), Fault> {
        for (topic, feed) in
            self.feeds.iter_mut().filter(|(topic, _)| self.goals.contains_key(*topic))
        {
            if feed.reading.as_mut().is_some_and(|reading| reading.has_stalled(now)) {
                let detail = self
                    .read_error
                    .as_ref()
                    .map_or(String::new(), |(fault, _)| format!(" ({})", fault.cause));
                let fix = "Check that the topic has a leader, and that Skidway may read it.";
                feed.contain(
                    topic,
                    Fault::table(
                        "topic_stalled",
                        format!("no record comes from topic {topic}{detail}"),
                        fix,
                    ),
                    bus,
                    now,
                )?;
            }
        }
        Ok(())
    }

    pub fn has_reached_goals(&self) -> bool {
        self.goals.is_empty()
    }

    /// Loads every table that has been read as far as its goal. The others wait for a later tick.
    pub fn load(
        &mut self,
        warehouse: &mut dyn Warehouse,
        bus: &mut dyn Bus,
        now: Millis,
    ) -> Result<Report, Fault> {
        self.requests.send_rereads(bus)?;
        self.pause_stalled(bus, now)?;
        self.review(now);
        let is_due = |plan: &Plan<'_>| {
            self.feeds.get(plan.topic).is_some_and(|feed| {
                feed.has_read(plan) && (feed.pause.is_some() || !feed.has_loaded(plan))
            })
        };
        if self.plans().iter().any(is_due) || self.status_is_stale() {
            let dialect = Arc::clone(&self.dialect);
            match Loader::open(warehouse, &*dialect, now) {
                Ok(loader) => self.write(loader, bus, now)?,
                Err(fault) => self.note_outage(fault)?,
            }
        }
        self.spill_file.tidy();
        let spools = self.feeds.values().filter_map(|feed| feed.reading.as_ref());
        self.bytes_in_memory = spools.map(|reading| reading.spool.bytes_in_memory()).sum();
        Ok(self.review(now))
    }

    fn write(
        &mut self,
        mut loader: Loader<'_>,
        bus: &mut dyn Bus,
        now: Millis,
    ) -> Result<(), Fault> {
        let (mut tables, mut rows) = (0, 0);
        self.adopt(&loader, bus, now)?;
        for plan in plans(&self.ledger, &self.configured, |topic| {
            self.feeds.get(topic).map(|feed| &feed.progress)
        }) {
            let Some(feed) = self.feeds.get_mut(plan.topic).filter(|feed| feed.has_read(&plan))
            else {
                continue;
            };
            let (dialect, requests, destination) =
                (&*self.dialect, &mut self.requests, &self.destination);
            let mut tick = Tick { loader: &mut loader, dialect, bus, requests, destination, now };
            match (!feed.has_loaded(&plan)).then(|| tick.load(&plan, feed)).transpose() {
                Ok(loaded) => {
                    tables += usize::from(loaded.is_some());
                    rows += loaded.unwrap_or_default();
                    feed.resume(plan.topic);
                }
                Err(fault) => feed.contain(plan.topic, fault, bus, now)?,
            }
        }
        if tables > 0 {
            tracing::info!(tables, rows, "loaded");
        }
        self.review(now);
        let rows: Vec<_> = self.standings.iter().map(|standing| standing.row.clone()).collect();
        match loader.write_status(&self.pipeline, &rows) {
            Ok(()) => self.status_written = Some(rows),
            Err(fault) => self.note_outage(fault)?,
        }
        Ok(())
    }

    /// Brings every feed in line with what the warehouse holds.
    fn adopt(&mut self, loader: &Loader<'_>, bus: &mut dyn Bus, now: Millis) -> Result<(), Fault> {
        self.outage = None;
        if loader.survey.status_is_new {
            self.status_written = None;
        }
        for plan in plans(&self.ledger, &self.configured, |_| None) {
            let feed = self.feeds.entry(plan.topic.to_owned()).or_default();
            match loader
                .place(&plan.route.target, plan.topic)
                .and_then(|place| feed.adopt(plan.topic, &place, bus))
            {
                Ok(()) => {}
                Err(_) if feed.is_resting(now) => {}
                Err(fault) => feed.contain(plan.topic, fault, bus, now)?,
            }
        }
        Ok(())
    }

    /// The data waits in the spools and in Kafka, and the next tick tries again.
    fn note_outage(&mut self, fault: Fault) -> Result<(), Fault> {
        if fault.class == Class::Fatal {
            return Err(fault);
        }
        if self.outage.as_ref() != Some(&fault) {
            tracing::warn!(code = fault.code, "waiting for the warehouse: {fault}");
        }
        self.outage = Some(fault);
        Ok(())
    }

    fn plans(&self) -> Vec<Plan<'_>> {
        plans(&self.ledger, &self.configured, |topic| {
            self.feeds.get(topic).map(|feed| &feed.progress)
        })
    }

    /// Works out where every table stands.
    fn review(&mut self, now: Millis) -> Report {
        let reported = self
            .ledger
            .reports
            .get(&self.destination)
            .into_iter()
            .flat_map(|report| &report.exceptions);
        let mut previously_through: HashMap<_, _> =
            reported.map(|table| (&table.origin, table.complete_through)).collect();
        previously_through.extend(
            self.standings.iter().map(|Standing { row, .. }| (&row.origin, row.complete_through)),
        );
        let scene = Scene {
            ledger: &self.ledger,
            plans: &self.plans(),
            configured: &self.configured,
            awaiting_copy: &self.requests.awaiting_copy,
            feeds: &self.feeds,
            previously_through,
            outage: self.outage.as_ref(),
        };
        let standings = scene.standings();
        let is_behind = self.goals.keys().any(|topic| self.feeds[topic].pause.is_none());
        let report = scene.report(&standings, &self.destination, is_behind, now);
        self.standings = standings;
        report
    }

    /// Time passing is no reason to write: an idle pipeline costs the warehouse nothing.
    fn status_is_stale(&self) -> bool {
        let timeless =
            |row: &StatusRow| StatusRow { complete_through: None, boundary: None, ..row.clone() };
        let current = self.standings.iter().map(|standing| timeless(&standing.row));
        self.status_written.as_ref().is_none_or(|written| !written.iter().map(timeless).eq(current))
    }

    /// Makes the next tick try every paused table.
    pub fn probe_now(&mut self) {
        self.feeds
            .values_mut()
            .filter_map(|feed| feed.pause.as_mut())
            .for_each(|pause| pause.probe_at = 0);
    }

    /// Why the warehouse could not be reached on the last tick.
    pub fn outage(&self) -> Option<&Fault> {
        self.outage.as_ref()
    }

    /// The tables in a given state after the last load.
    pub fn tables_in(&self, state: State) -> impl Iterator<Item = &StatusRow> {
        self.standings.iter().map(|standing| &standing.row).filter(move |row| row.state == state)
    }

    /// The sources that have published a watermark, each with whether it has commands to act on.
    pub fn sources(&self) -> impl Iterator<Item = (&str, bool)> {
        let heard = self.ledger.sources.iter().filter(|(_, source)| source.watermark.is_some());
        heard.map(|(name, _)| (name.as_str(), self.requests.busy_sources.contains(name)))
    }

    pub fn offsets(&self) -> impl Iterator<Item = (&str, i64)> {
        self.feeds.iter().map(|(topic, feed)| (topic.as_str(), feed.progress.offset))
    }
}
