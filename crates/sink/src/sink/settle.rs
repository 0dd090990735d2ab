//! The end of a round: storing what its loads did, in one statement for all of them.

use std::sync::Arc;
use std::time::Duration;

use skidway_core::{Class, Cost, Fault, Millis, Usage};

use super::Sink;
use crate::books::{Keeper, Unstored, timeless};
use crate::feed::Feed;
use crate::job::{Job, Outcome};
use crate::reading::Reading;
use crate::settings::millis;
use crate::spool::Spool;
use crate::{Bus, letters};

/// The longest that a finished load waits for slower ones, to be recorded with them.
const PATIENCE: Duration = Duration::from_secs(30);

impl Sink {
    /// Takes a job's outcome, and deals with the records that it set aside.
    pub fn collect(
        &mut self,
        outcome: Outcome,
        bus: &mut dyn Bus,
        now: Millis,
    ) -> Result<(), Fault> {
        let Outcome { job, result, has_stopped_strays, load_usage, merge_usage } = outcome;
        let usage = load_usage + merge_usage;
        self.jobs_running -= 1;
        let topic = &job.plan.topic;
        let Some(feed) = self.feeds.get_mut(topic).filter(|feed| is_loading(feed, &job)) else {
            return Ok(());
        };
        feed.account.spending.add(usage, now);
        feed.may_have_strays &= !has_stopped_strays;
        // Before the offset is stored, since after it nobody would see these records again.
        let result = result.and_then(|loaded| {
            letters::deal_with(&loaded.set_aside, &job, &mut self.requests, bus, now)?;
            Ok(loaded)
        });
        let loaded = match result {
            Ok(loaded) => loaded,
            Err(fault) => {
                (feed.loading, feed.is_in_doubt) = (None, true);
                if fault.class != Class::Transient {
                    return feed.contain(topic, fault, bus, now);
                }
                // A request that got no answer may yet arrive, and must then find its claim void.
                feed.claim = None;
                feed.rest(topic, fault, now);
                return Ok(());
            }
        };
        let cost = |usage| Cost { at: job.shared.now, usage };
        if !job.is_exceptional() {
            feed.account.last_load = cost(load_usage);
        }
        if merge_usage != Usage::default() {
            feed.account.last_merge = cost(merge_usage);
        }
        tracing::debug!(table = %job.place.names.visible, rows = loaded.rows, ?usage, "loaded");

        self.requests.send_rereads(bus)?;
        if job.has_gap {
            // Not sooner, or each probe of a table that cannot load would cost MySQL a copy.
            self.requests.send_copies(&job.plan, bus)?;
        }
        self.requests.ask_for_copies(
            loaded.copies.iter(),
            "a warehouse table needs its rows again",
            bus,
        )?;
        let settle_by = now + millis(PATIENCE.min(job.plan.writing.flush_every / 2));
        self.settle_by =
            if self.unsettled.is_empty() { settle_by } else { settle_by.min(self.settle_by) };
        self.round_usage += usage;
        self.unsettled.push((job, loaded));
        Ok(())
    }

    /// Makes the next `settle` store the loads that have ended, though others have not.
    pub fn stop_waiting(&mut self) {
        self.settle_by = 0;
    }

    /// Stores the progress and status of the loads that have ended. Until it has, a crash repeats
    /// them.
    pub fn settle(&mut self, now: Millis) -> Result<(), Fault> {
        let feeds = &self.feeds;
        self.unsettled.retain(|(job, _)| {
            feeds.get(&job.plan.topic).is_some_and(|feed| is_loading(feed, job))
        });
        let is_time =
            !self.unsettled.is_empty() && (self.jobs_running == 0 || now >= self.settle_by);
        let has_settled = is_time
            && self.keep_books(now, |sink, keeper| sink.store_progress(keeper, now))?.is_some();
        if !self.terms.is_service {
            // Left over only after a failure, and once the file is let go, anything may happen to it.
            for (job, _) in self.unsettled.drain(..) {
                self.feeds
                    .entry(job.plan.topic.clone())
                    .and_modify(|feed| (feed.loading, feed.is_in_doubt) = (None, true));
            }
        }
        self.review();
        // Jobs that are about to end will bring a write of their own.
        let is_awake = self.keeper.is_some() && self.jobs_running == 0 && self.unsettled.is_empty();
        let is_due = std::mem::take(&mut self.is_status_due);
        let may_write = is_awake || is_due || (self.occasion.is_urgent && self.jobs_running == 0);
        if has_settled || (may_write && self.status_is_stale()) {
            self.keep_books(now, |sink, keeper| sink.write_status(keeper, now))?;
        }
        self.keeper = None;
        if self.outage.is_none() && (has_settled || is_awake) {
            self.outage_backoff.reset();
        }

        self.spill_file.tidy();
        let readings = self.feeds.values().filter_map(|feed| feed.reading.as_ref());
        self.bytes_in_memory = readings.flat_map(Reading::spools).map(Spool::bytes_in_memory).sum();
        if self.outage.is_some() {
            self.review();
        }
        Ok(())
    }

    fn store_progress(&mut self, keeper: &mut dyn Keeper, now: Millis) -> Result<(), Fault> {
        let mut unstored = keeper.store(&self.unsettled)?;
        let (mut tables, mut rows) = (0, 0);
        for (job, loaded) in std::mem::take(&mut self.unsettled) {
            let topic = &job.plan.topic;
            let Some(feed) = self.feeds.get_mut(topic) else { continue };
            feed.loading = None;
            match unstored.remove(topic) {
                Some(Unstored::Void) => {
                    tracing::info!(topic, "another sink has claimed the table; its load is void");
                    (feed.claim, feed.place, feed.is_due) = (None, None, true);
                }
                Some(Unstored::Refused(fault)) => feed.rest(topic, fault, now),
                None => {
                    (tables, rows) = (tables + 1, rows + loaded.rows);
                    feed.account.rows_loaded += loaded.rows;
                    feed.record(&job.plan, job.task.is_complete, loaded.progress);
                }
            }
        }
        let Usage { statements, bytes_billed, warehouse_millis, .. } =
            std::mem::take(&mut self.round_usage);
        let warehouse_seconds = warehouse_millis as f64 / 1000.0;
        tracing::info!(tables, rows, statements, bytes_billed, warehouse_seconds, "loaded");
        Ok(())
    }

    fn status_is_stale(&self) -> bool {
        let current = self.standings.iter().map(|standing| timeless(&standing.row));
        let written = self.status_written.as_ref();
        match written {
            Some(written) => !written.iter().map(timeless).eq(current),
            None => !self.terms.is_service || !self.standings.is_empty(),
        }
    }

    fn write_status(&mut self, keeper: &mut dyn Keeper, now: Millis) -> Result<(), Fault> {
        let rows: Vec<_> = self.standings.iter().map(|standing| standing.row.clone()).collect();
        keeper.write_status(&rows, self.status_written.as_deref(), now)?;
        self.status_written = Some(rows);
        Ok(())
    }
}

/// False if the topic has been lost since the job began, even if it has come back.
fn is_loading(feed: &Feed, job: &Job) -> bool {
    feed.loading.as_ref().is_some_and(|plan| Arc::ptr_eq(plan, &job.plan))
}
