//! The middle of a round: the loads that are due, and that the budget has room for.

use std::sync::Arc;

use skidway_core::control::Account;
use skidway_core::{Class, Cost, Fault, Millis, Mode, Usage};

use super::Sink;
use crate::Bus;
use crate::budget::{Budget, Demand};
use crate::job::{Job, Shared};
use crate::plan::Plan;
use crate::settings::millis;
use crate::task::Task;

impl Sink {
    /// A job for every table that has been read as far as its goal. The others wait for a later
    /// round. Each job's outcome must be given to `collect`.
    pub fn dispatch(&mut self, bus: &mut dyn Bus, now: Millis) -> Result<Vec<Job>, Fault> {
        self.requests.send_rereads(bus)?;
        self.pause_stalled(bus, now)?;
        let has_work = !self.admit_tasks().is_empty();
        let is_probing = self.plans.iter().any(|plan| {
            self.feeds.get(&plan.topic).is_some_and(|feed| {
                feed.pause.is_some() && feed.is_due && feed.has_read(plan) && feed.delay.is_none()
            })
        });
        if !((has_work || is_probing) && self.look_at_warehouse(bus, now)?) {
            self.end_idle_ticks(false);
            return Ok(Vec::new());
        }

        let shared = Arc::new(Shared {
            depot: self.depot.clone(),
            destination: self.settings.name.clone(),
            merge_bytes: self
                .terms
                .merge_bytes
                .map(|all| all / self.settings.destination.parallel()),
            new_schemas: Default::default(),
            now,
        });
        let mut jobs = Vec::new();
        // The look may have shown that some are not as they were thought to be.
        for (plan, task) in self.admit_tasks() {
            let Some(feed) = self.feeds.get_mut(&plan.topic) else { continue };
            let (Some(place), Some(reading)) = (&feed.place, &mut feed.reading) else { continue };
            feed.is_due &= !task.is_complete;
            feed.loading = Some(Arc::clone(&plan));
            let (records, generations) = reading.snapshot(&task.offsets);
            jobs.push(Job {
                shared: Arc::clone(&shared),
                has_stored_progress: feed.has_stored_progress,
                plan,
                task,
                place: place.clone(),
                loaded: feed.progress.clone(),
                records,
                has_gap: reading.has_gap,
                generations,
                claim: feed.claim.clone(),
                lost: feed.lost.clone(),
                is_in_doubt: feed.is_in_doubt,
                may_have_strays: feed.may_have_strays,
                is_probe: feed.pause.as_ref().is_some_and(|it| it.fault.class != Class::Transient),
            });
        }
        self.jobs_running += jobs.len();
        self.end_idle_ticks(true);
        Ok(jobs)
    }

    /// A topic that yields nothing would make every tick wait for it.
    fn pause_stalled(&mut self, bus: &mut dyn Bus, now: Millis) -> Result<(), Fault> {
        let behind = self.feeds.iter_mut().filter(|(topic, _)| self.goals.contains_key(*topic));
        for (topic, feed) in behind {
            if feed.reading.as_mut().is_some_and(|reading| reading.has_stalled(now)) {
                let error = self.read_error.as_ref();
                let detail =
                    error.map_or(String::new(), |(fault, _)| format!(" ({})", fault.cause));
                let cause = format!("no record comes from topic {topic}{detail}");
                let fix = "Check that the topic has a leader, and that Skidway may read it.";
                feed.contain(topic, Fault::table("topic_stalled", cause, fix), bus, now)?;
            }
        }
        Ok(())
    }

    /// A table with nothing to do has had its tick, and its next change waits for another.
    /// If it was paused, and the warehouse has just been looked at, its trouble is over.
    fn end_idle_ticks(&mut self, has_looked: bool) {
        for plan in &self.plans {
            let Some(feed) = self.feeds.get_mut(&plan.topic) else { continue };
            let is_idle = feed.is_due
                && feed.loading.is_none()
                && feed.has_read(plan)
                && !plan.is_torn()
                && self.occasion.task(feed, plan).is_none();
            if is_idle && (has_looked || feed.pause.is_none()) {
                (feed.is_due, feed.delay) = (false, None);
                feed.resume(&plan.topic);
            }
        }
    }

    /// The tasks that the budget has room for. A table that it has none for loses its tick.
    fn admit_tasks(&mut self) -> Vec<(Arc<Plan>, Task)> {
        let (occasion, mut budget) = (self.occasion, self.budget());
        let mut tasks = Vec::new();
        for plan in &self.plans {
            let Some(feed) = self.feeds.get_mut(&plan.topic) else { continue };
            let Some(mut task) = occasion.task(feed, plan) else { continue };
            let mut admit = |last| budget.admit(last, occasion.is_urgent, occasion.now);
            let load = admit(feed.account.last_load);
            let is_extra = task.merges && plan.writing.mode == Mode::Append && load.is_ok();
            // The view is right without the merge, so the changes need not wait for it.
            let merge = if is_extra { admit(feed.account.last_merge) } else { Ok(()) };
            let delay = load.and(merge).err();
            if let Some(delay) = delay.filter(|delay| feed.delay != Some(*delay)) {
                tracing::warn!(topic = plan.topic, "{}", delay.reason());
            }
            // A table that is being slowed stays so, on the ticks when it does load too.
            let is_overdue =
                occasion.now > feed.account.last_load.at + millis(plan.writing.flush_every) * 3 / 2;
            feed.delay = delay.or(feed.delay.filter(|delay| is_overdue && !delay.is_spent));
            if merge.is_err() {
                (task.merges, task.trim_through) = (false, None);
            }
            if load.is_ok() && (merge.is_ok() || !feed.has_uploaded(plan)) {
                tasks.push((Arc::clone(plan), task));
            } else {
                feed.is_due = false;
            }
        }
        tasks
    }

    /// From what every sink of this destination has spent and wants to.
    fn budget(&self) -> Budget {
        let (now, destination) = (self.occasion.now, &self.settings.name);
        let (share, own) = self.bookkeeping.clone().unwrap_or_default();
        let others =
            self.ledger.reports().filter(|it| it.destination == *destination && it.share != share);
        let mut spent = own.today(now) + others.map(|it| it.bookkeeping.today(now)).sum::<Usage>();
        let mut demands = Vec::new();
        for plan in &self.plans {
            let feed = self.feeds.get(&plan.topic);
            let reported =
                || self.ledger.report_on(destination, Some(&plan.topic))?.topics.get(&plan.topic);
            let (Account { spending, last_load, last_merge, .. }, is_waiting) = match feed {
                Some(feed) => (feed.account, !feed.has_uploaded(plan)),
                None => reported().map(|it| (it.account, it.sources.is_some())).unwrap_or_default(),
            };
            spent += spending.today(now);
            if feed.is_some_and(|feed| feed.loading.is_some()) {
                spent += last_load.usage;
            }
            let repeats = [
                (last_load, Some(plan.writing.flush_every)),
                (last_merge, plan.writing.merge_every),
            ];
            demands.extend(repeats.into_iter().filter_map(|(Cost { at, usage }, every)| {
                let every = every.filter(|&every| is_waiting || now < at + 2 * millis(every))?;
                Some(Demand { usage, every })
            }));
        }
        Budget::new(&self.terms, spent, &demands, now)
    }
}
