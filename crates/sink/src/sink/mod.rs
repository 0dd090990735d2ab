mod aim;
mod bulletin;
mod dispatch;
mod review;
mod settle;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use skidway_core::{
    Address, Backoff, Class, Fault, Ledger, Millis, Offsets, Record, Spending, Usage,
};
use skidway_warehouse::{Depot, Dialect, StatusRow, Terms};

use crate::Settings;
use crate::books::{self, Keeper};
use crate::feed::Feed;
use crate::job::{Job, Loaded};
use crate::plan::{Marks, Plan};
use crate::reading::{Lane, Reading};
use crate::requests::Requests;
use crate::spool::SpillFile;
use crate::standing::Standing;
use crate::task::Occasion;

pub use bulletin::{Bulletin, LoadVitals, TargetVitals};

/// One destination's sink. A round is `aim`, `accept` until `has_reached_goals`, `dispatch`,
/// `collect` as jobs end, and `settle`. With a service, the next may begin while jobs still run.
/// After an error from any of them, start a new sink: the warehouse has all that counts.
pub struct Sink {
    settings: Settings,
    depot: Depot,
    dialect: Option<Arc<dyn Dialect>>,
    terms: Terms,
    ledger: Ledger,
    /// Every topic's, whichever sink has it.
    plans: Vec<Arc<Plan>>,
    /// The topics that this sink has.
    feeds: FxHashMap<String, Feed>,
    /// The due topics that have not been read as far as their watermarks, and how far that is.
    goals: FxHashMap<String, Offsets>,
    occasion: Occasion,
    /// When the sink was first told to load everything, and the watermarks then.
    urgent_since: Option<(Millis, Marks)>,
    requests: Requests,
    /// The last error in reading some topic, and whether the topics have been looked at since.
    read_error: Option<(Fault, bool)>,
    spill_file: SpillFile,
    bytes_in_memory: usize,
    keeper: Option<Box<dyn Keeper>>,
    /// The key of the sink's reports, and what has been spent on Skidway's own tables under it.
    bookkeeping: Option<(Option<String>, Spending)>,
    jobs_running: usize,
    /// Loads whose progress has yet to be stored.
    unsettled: Vec<(Job, Loaded)>,
    /// When those are stored, even if other jobs are still running.
    settle_by: Millis,
    /// What they used, for the log.
    round_usage: Usage,
    standings: Vec<Standing>,
    /// What `_skidway_status` holds, if that is known.
    status_written: Option<Vec<StatusRow>>,
    /// Whether a tick has come since `_skidway_status` was last considered.
    is_status_due: bool,
    /// Why the warehouse as a whole cannot be used, and when to try again.
    outage: Option<(Fault, Millis)>,
    outage_backoff: Backoff,
}

impl Sink {
    pub fn new(settings: Settings, depot: Depot) -> Self {
        let terms = depot.terms();
        let upload_at = terms.is_service.then_some(settings.destination.upload_at);
        let outage_backoff = match terms.is_service {
            true => Backoff::PROBE.at_least(Duration::ZERO, settings.destination.tick()),
            // A file costs nothing to try again.
            false => Backoff::new(Duration::ZERO, Duration::ZERO),
        };
        Self {
            settings,
            dialect: depot.dialect(),
            depot,
            terms,
            ledger: Ledger::default(),
            plans: Vec::new(),
            feeds: FxHashMap::default(),
            goals: FxHashMap::default(),
            occasion: Occasion { now: 0, is_urgent: false, upload_at },
            urgent_since: None,
            requests: Requests::default(),
            read_error: None,
            spill_file: SpillFile::default(),
            bytes_in_memory: 0,
            keeper: None,
            bookkeeping: None,
            jobs_running: 0,
            unsettled: Vec::new(),
            settle_by: 0,
            round_usage: Usage::default(),
            standings: Vec::new(),
            status_written: None,
            is_status_due: true,
            outage: None,
            outage_backoff,
        }
    }

    /// Takes the next record of an address that is being followed.
    pub fn accept(&mut self, address: &str, record: Record<'_>) -> Result<(), Fault> {
        self.bytes_in_memory +=
            self.advance(address, |lane, requests| lane.accept(record, requests)).unwrap_or(0);
        if self.bytes_in_memory > self.settings.destination.memory {
            let readings = self.feeds.values_mut().filter_map(|feed| feed.reading.as_mut());
            readings
                .flat_map(Reading::spools_mut)
                .try_for_each(|spool| spool.spill(&mut self.spill_file))?;
            self.bytes_in_memory = 0;
        }
        Ok(())
    }

    /// In a shared topic, the records from an address's last to this offset were other targets'.
    pub fn skip_to(&mut self, address: &str, offset: i64) {
        self.advance(address, |lane, _| lane.skip_to(offset));
    }

    fn advance<T>(
        &mut self,
        address: &str,
        step: impl FnOnce(&mut Lane, &mut Requests) -> T,
    ) -> Option<T> {
        let (topic, partition) = Address::split(address);
        let reading = self.feeds.get_mut(topic)?.reading.as_mut()?;
        let result = step(reading.lane(partition)?, &mut self.requests);
        if !self.goals.is_empty()
            && self.goals.get(topic).is_some_and(|goal| reading.short_of(goal) == 0)
        {
            self.goals.remove(topic);
        }
        Some(result)
    }

    /// Some topic cannot be read. The next round finds out which, and pauses only that table.
    pub fn note_read_error(&mut self, fault: Fault) {
        self.read_error = Some((fault, false));
    }

    pub fn has_reached_goals(&self) -> bool {
        self.goals.is_empty()
    }

    pub fn has_jobs_running(&self) -> bool {
        self.jobs_running > 0
    }

    /// Makes the next round try every paused table.
    pub fn probe_now(&mut self) {
        let pauses = self.feeds.values_mut().filter_map(|feed| feed.pause.as_mut());
        // A service's back-off is counted in ticks, which is too long for a sink that is to finish.
        pauses
            .filter(|pause| self.terms.is_service || pause.fault.class != Class::Transient)
            .for_each(|pause| pause.probe_at = 0);
    }

    /// Why the warehouse could not be used in the last round.
    pub fn outage(&self) -> Option<&Fault> {
        self.outage.as_ref().map(|(fault, _)| fault)
    }

    /// By address.
    pub fn offsets(&self) -> Vec<(String, i64)> {
        let placed = self.feeds.iter().filter(|(_, feed)| feed.place.is_some());
        placed
            .flat_map(|(topic, feed)| {
                feed.progress
                    .offset
                    .iter()
                    .map(|(partition, offset)| (Address::join(topic, partition), *offset))
            })
            .collect()
    }

    /// Runs some bookkeeping. None after a failure, or while the last is being waited out: the data
    /// stays in the spools and in Kafka.
    fn keep_books<T>(
        &mut self,
        now: Millis,
        work: impl FnOnce(&mut Self, &mut dyn Keeper) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        if self.outage.as_ref().is_some_and(|(_, retry_at)| now < *retry_at) {
            return Ok(None);
        }
        let open = || books::open(&self.depot, &self.settings);
        let result = self.keeper.take().map_or_else(open, Ok).and_then(|mut keeper| {
            let result = work(self, &mut *keeper);
            if let Some((_, spending)) = &mut self.bookkeeping {
                spending.add(keeper.take_usage(), now);
            }
            self.keeper = result.is_ok().then_some(keeper);
            result
        });
        match result {
            Ok(value) => {
                self.outage = None;
                Ok(Some(value))
            }
            Err(fault) if fault.class == Class::Fatal => Err(fault),
            Err(fault) => {
                if self.outage() != Some(&fault) {
                    tracing::warn!(code = fault.code, "waiting for the warehouse: {fault}");
                }
                let delay = self.outage_backoff.next_delay();
                self.outage = Some((fault, now + delay.as_millis() as Millis));
                Ok(None)
            }
        }
    }
}
