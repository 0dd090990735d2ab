//! The start of a round: which topics are this sink's, which are due, and what the warehouse has.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use skidway_core::{Backoff, Fault, Millis};

use super::Sink;
use crate::Bus;
use crate::approval::AWAITS_APPROVAL;
use crate::feed::Feed;
use crate::plan::{marks, plans};
use crate::settings::next_tick;

impl Sink {
    /// Fixes the goals at the newest watermarks, and follows every topic that is not paused.
    /// If `is_urgent`, every table is due, whatever the clock says.
    pub fn aim(&mut self, bus: &mut dyn Bus, now: Millis, is_urgent: bool) -> Result<(), Fault> {
        bus.update(&mut self.ledger)?;
        self.requests.refresh(&self.ledger);
        self.goals.clear();
        self.make_plans();
        self.take_share(bus)?;
        for plan in &self.plans {
            self.feeds.get_mut(&plan.topic).map(|feed| feed.steer(plan, bus)).transpose()?;
        }
        self.mark_due(now, is_urgent);

        let needs_a_look = |feed: &Feed| feed.place.is_none() && !feed.is_resting(now);
        if self.depot.may_have_changed() || self.feeds.values().any(needs_a_look) {
            let has_looked = self.look_at_warehouse(bus, now)?;
            self.keeper = None;
            if !has_looked {
                return self.hold_full_spools(bus);
            }
        }
        self.follow_topics(bus, now)?;
        self.hold_full_spools(bus)?;
        self.set_goals();
        Ok(())
    }

    fn make_plans(&mut self) {
        let loaded = |topic: &str| self.feeds.get(topic).map(|feed| &feed.progress);
        self.plans = plans(&self.ledger, &self.settings, self.dialect.as_deref(), loaded);
    }

    /// Gains and loses feeds. A lost one's running job goes on, until its new owner's claim stops it.
    fn take_share(&mut self, bus: &mut dyn Bus) -> Result<(), Fault> {
        let mut share: BTreeSet<_> = self.plans.iter().map(|plan| plan.topic.clone()).collect();
        if self.terms.is_service {
            share = bus.share(share)?;
        }
        for (_, mut feed) in self.feeds.extract_if(|topic, _| !share.contains(topic)) {
            feed.lost.raise();
            feed.stop_reading(bus)?;
        }
        let destination = &self.settings.name;
        for plan in self.plans.iter().filter(|plan| share.contains(&plan.topic)) {
            self.feeds.entry(plan.topic.clone()).or_insert_with(|| {
                let report = self.ledger.report_on(destination, Some(&plan.topic));
                let account =
                    report.and_then(|report| Some(report.topics.get(&plan.topic)?.account));
                // Each probe of a service may wake it, and be billed.
                let tick =
                    if self.terms.is_service { plan.writing.flush_every } else { Duration::ZERO };
                Feed::new(account.unwrap_or_default(), Backoff::PROBE.at_least(tick / 2, tick * 3))
            });
        }

        let key = share.first().filter(|_| self.terms.is_service).cloned();
        if self.bookkeeping.as_ref().is_none_or(|(known, _)| *known != key) {
            let mut reports = self.ledger.reports();
            let last =
                reports.find(|report| report.destination == *destination && report.share == key);
            self.bookkeeping =
                Some((key, last.map(|report| report.bookkeeping).unwrap_or_default()));
        }
        Ok(())
    }

    fn mark_due(&mut self, now: Millis, is_urgent: bool) {
        let last = std::mem::replace(&mut self.occasion.now, now);
        // A clock that has been set back brings a tick too, or tables would wait for it to return.
        let has_ticked = |every| is_urgent || next_tick(every, last) != next_tick(every, now);
        self.occasion.is_urgent = is_urgent;
        if is_urgent && self.urgent_since.is_none() {
            self.urgent_since = Some((now, marks(&self.ledger)));
        }
        self.is_status_due |= has_ticked(self.settings.destination.tick());
        for plan in &self.plans {
            let Some(feed) = self.feeds.get_mut(&plan.topic) else { continue };
            // A first copy that has ended is shown at once.
            let is_gathered = feed.progress.is_gathering && !plan.is_copying();
            let is_held_up = feed.pause.is_some() || feed.delay.is_some() || feed.loading.is_some();
            let has_ticked = has_ticked(plan.writing.flush_every);
            feed.is_due |= has_ticked || (is_gathered && !is_held_up);
            // A tick that a table cannot use is not saved up, or its next load would be off the tick.
            if feed.is_resting(now) || feed.loading.is_some() {
                feed.is_due = false;
            }
        }
    }

    /// Claims the topics, and brings every idle feed in line with what the warehouse then holds.
    /// False if the warehouse cannot be used.
    pub(super) fn look_at_warehouse(
        &mut self,
        bus: &mut dyn Bus,
        now: Millis,
    ) -> Result<bool, Fault> {
        let findings = self.keep_books(now, |sink, keeper| {
            let mut feeds = HashMap::<_, _>::from_iter(&mut sink.feeds);
            let ours = sink.plans.iter().filter_map(|it| Some((&**it, feeds.remove(&it.topic)?)));
            keeper.survey(ours.collect(), now)
        })?;
        let Some(mut findings) = findings else { return Ok(false) };
        if findings.is_status_lost {
            self.status_written = None;
        }
        let mut has_new_progress = false;
        for plan in &self.plans {
            let found = self.feeds.get_mut(&plan.topic).zip(findings.sites.remove(&plan.topic));
            let Some((feed, site)) = found else { continue };
            match feed.believe(plan, site, bus) {
                Err(fault) if !feed.is_resting(now) => {
                    feed.contain(&plan.topic, fault, bus, now)?
                }
                is_new => has_new_progress |= is_new.unwrap_or(false),
            }
        }
        // Which source tables a target takes depends on what it has.
        if has_new_progress {
            self.make_plans();
        }
        Ok(true)
    }

    fn follow_topics(&mut self, bus: &mut dyn Bus, now: Millis) -> Result<(), Fault> {
        let doubt =
            self.read_error.as_mut().is_some_and(|(_, seen)| !std::mem::replace(seen, true));
        for plan in &self.plans {
            let is_active = |feed: &&mut Feed| feed.place.is_some() && !feed.is_resting(now);
            let Some(feed) = self.feeds.get_mut(&plan.topic) else { continue };
            if feed.loading.is_none() && is_active(&&mut *feed) {
                let spec = || self.dialect.as_deref().map(|it| plan.spec(it, &feed.progress));
                let vetted = plan.vet(&feed.progress).and_then(|()| spec().transpose());
                if let Err(fault) =
                    vetted.and_then(|_| feed.start_reading(plan, bus, &mut self.requests, doubt))
                {
                    // The remedy may be to drop the table, which only another look would show.
                    feed.place.take_if(|_| fault.code != AWAITS_APPROVAL);
                    feed.contain(&plan.topic, fault, bus, now)?;
                }
            }
        }
        Ok(())
    }

    fn hold_full_spools(&mut self, bus: &mut dyn Bus) -> Result<(), Fault> {
        let Some(limit) = self.occasion.upload_at else { return Ok(()) };
        for plan in &self.plans {
            if let Some(reading) =
                self.feeds.get_mut(&plan.topic).and_then(|it| it.reading.as_mut())
            {
                reading.hold(reading.has_spooled(limit.saturating_mul(2), plan), bus)?;
            }
        }
        Ok(())
    }

    fn set_goals(&mut self) {
        for plan in &self.plans {
            let due = self.feeds.get(&plan.topic).filter(|feed| feed.is_due);
            let reading = due.and_then(|feed| feed.reading.as_ref());
            if reading.is_some_and(|reading| !reading.is_held && reading.short_of(&plan.end) > 0) {
                self.goals.insert(plan.topic.clone(), plan.end.clone());
            }
        }
    }
}
