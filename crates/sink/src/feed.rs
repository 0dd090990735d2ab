//! One topic on its way to one table: what is loaded, what is spooled, and whether it is paused.

use std::collections::BTreeMap;

use skidway_core::stored::{self, Unreadable};
use skidway_core::{Backoff, Class, Fault, Generations, Millis, Record, Writer};
use skidway_warehouse::{PhysicalName, Place};

use crate::plan::Plan;
use crate::requests::Requests;
use crate::spool::Spool;
use crate::{Bus, Progress};

const STALL: Millis = 15_000;

#[derive(Debug)]
pub(crate) struct Feed {
    /// None while the table does not exist.
    pub table: Option<PhysicalName>,
    pub progress: Progress,
    /// None until the topic is followed, and while the table is paused: its data waits in Kafka.
    pub reading: Option<Reading>,
    pub pause: Option<Pause>,
    backoff: Backoff,
}

#[derive(Debug)]
pub(crate) struct Reading {
    /// The first offset that has not been loaded.
    pub start: i64,
    /// The first offset that has not been read.
    pub next: i64,
    pub lives: BTreeMap<String, u64>,
    /// Those seen below `start`.
    pub generations_loaded: Generations,
    pub spool: Spool,
    /// Whether retention has taken records that the table needs.
    pub has_gap: bool,
    /// The offset at which reading was last found short of its goal, and since when.
    stalled: Option<(i64, Millis)>,
    generations_read: Generations,
}

#[derive(Debug)]
pub(crate) struct Pause {
    pub fault: Fault,
    pub probe_at: Millis,
}

impl Default for Feed {
    fn default() -> Self {
        Self {
            table: None,
            progress: Progress::default(),
            reading: None,
            pause: None,
            backoff: Backoff::PROBE,
        }
    }
}

impl Feed {
    pub fn is_resting(&self, now: Millis) -> bool {
        self.pause.as_ref().is_some_and(|pause| now < pause.probe_at)
    }

    /// Whether the table holds all that the plan asks for.
    pub fn has_loaded(&self, plan: &Plan<'_>) -> bool {
        self.table.is_some()
            && !self.reading.as_ref().is_some_and(|reading| reading.has_gap)
            && plan.continues(&self.progress.lives)
            && !plan.is_ahead_of(&self.progress)
    }

    pub fn has_read(&self, plan: &Plan<'_>) -> bool {
        self.reading.as_ref().is_some_and(|reading| reading.next >= plan.end)
    }

    /// Believes the warehouse. If someone has dropped, restored or loaded the table, reading starts over.
    pub fn adopt(
        &mut self,
        topic: &str,
        place: &Place<'_>,
        bus: &mut dyn Bus,
    ) -> Result<(), Fault> {
        let progress = match place.progress.map(|text| stored::decode(text.as_bytes())) {
            Some(Ok(progress)) => progress,
            Some(Err(too_new @ Unreadable::TooNew(_))) => {
                return Err(
                    too_new.fault(Class::Table, &format!("the progress of table {}", place.name))
                );
            }
            Some(Err(Unreadable::Damaged)) | None => Progress::default(),
        };
        if progress != self.progress {
            if self.table.is_some() {
                tracing::info!(
                    topic,
                    offset = progress.offset,
                    "the table has changed outside this sink; replaying"
                );
            }
            self.progress = progress;
            self.stop_reading(topic, bus)?;
        }
        self.table = place.exists.then(|| place.name.clone());
        Ok(())
    }

    /// Follows the topic if need be. With `doubt`, first makes sure that it has what is being read.
    pub fn start_reading(
        &mut self,
        plan: &Plan<'_>,
        bus: &mut dyn Bus,
        requests: &mut Requests,
        doubt: bool,
    ) -> Result<(), Fault> {
        // The control topic has just answered, so trouble here is this topic's alone.
        let span = |bus: &mut dyn Bus| {
            bus.span(plan.topic).map_err(|fault| Fault { class: Class::Table, ..fault })
        };
        if let Some(Reading { next, .. }) =
            self.reading.as_ref().filter(|reading| plan.continues(&reading.lives))
            && (!doubt || span(bus)?.is_some_and(|span| (span.start..=span.end).contains(next)))
        {
            return Ok(());
        }
        self.stop_reading(plan.topic, bus)?;
        let (wanted, generations) = match plan.continues(&self.progress.lives) {
            true => (self.progress.offset, self.progress.generations.clone()),
            false => (0, Generations::default()),
        };
        let Some(span) = span(bus)?.filter(|span| span.end >= wanted.max(plan.end)) else {
            requests.send_copies(plan, bus)?;
            return Err(Fault::table(
                Fault::TOPIC_LOST,
                format!("topic {} was deleted, or has lost records", plan.topic),
                "Keep the extractor running: it makes the topic again, and copies the table.",
            ));
        };
        let start = wanted.max(span.start);
        bus.follow(plan.topic, start)?;
        self.reading = Some(Reading {
            start,
            next: start,
            lives: plan.lives.clone(),
            generations_loaded: generations.clone(),
            generations_read: generations,
            spool: Spool::default(),
            has_gap: span.start > wanted,
            stalled: None,
        });
        Ok(())
    }

    pub fn stop_reading(&mut self, topic: &str, bus: &mut dyn Bus) -> Result<(), Fault> {
        self.reading.take().map_or(Ok(()), |_| bus.unfollow(topic))
    }

    /// Keeps a table's trouble in that table. Any other kind is passed on.
    pub fn contain(
        &mut self,
        topic: &str,
        fault: Fault,
        bus: &mut dyn Bus,
        now: Millis,
    ) -> Result<(), Fault> {
        if !matches!(fault.class, Class::Table | Class::Record) {
            return Err(fault);
        }
        if self.pause.as_ref().is_none_or(|pause| pause.fault != fault) {
            tracing::warn!(topic, code = fault.code, "table paused: {fault}");
        }
        self.pause =
            Some(Pause { fault, probe_at: now + self.backoff.next_delay().as_millis() as Millis });
        self.stop_reading(topic, bus)
    }

    pub fn resume(&mut self, topic: &str) {
        if self.pause.take().is_some() {
            tracing::info!(topic, "table resumed");
            self.backoff.reset();
        }
    }
}

impl Reading {
    /// Notes that the goal was missed. True if not one record has come for a long time.
    pub fn has_stalled(&mut self, now: Millis) -> bool {
        self.stalled.take_if(|(offset, _)| *offset != self.next);
        now >= self.stalled.get_or_insert((self.next, now)).1 + STALL
    }

    /// Spools a record, and returns the memory that it takes.
    pub fn accept(&mut self, record: Record<'_>, requests: &mut Requests) -> usize {
        if record.offset < self.next {
            return 0;
        }
        self.next = record.offset + 1;
        // Not left to the load: a zombie's record may lie beyond every watermark for good.
        if let Ok(writer) = Writer::parse(record.header.unwrap_or_default())
            && !self.generations_read.admit(writer)
        {
            requests.reread(record.key);
        }
        self.spool.push(record)
    }
}
