//! One topic on its way to one table: what is loaded, what is spooled, and whether it is paused.

use std::sync::Arc;

use skidway_core::control::Account;
use skidway_core::{Backoff, Class, Fault, Millis, Mode, Signal};
use skidway_warehouse::{Claim, Part, Place};

use crate::books::Site;
use crate::budget::Delay;
use crate::plan::{Marks, Plan};
use crate::reading::Reading;
use crate::requests::Requests;
use crate::{Bus, Progress};

const PAUSED_BY_USER: &str = "paused_by_user";

#[derive(Debug)]
pub(crate) struct Feed {
    /// None until the warehouse has been looked at, and when it must be again.
    pub place: Option<Place>,
    pub progress: Progress,
    /// Whether the last look found any, true or not.
    pub has_stored_progress: bool,
    /// None until the topic is followed, and while the table is paused: its data waits in Kafka.
    pub reading: Option<Reading>,
    pub pause: Option<Pause>,
    pub delay: Option<Delay>,
    /// Whether a tick has come since its last load.
    pub is_due: bool,
    /// The plan of the load that is under way, or has yet to be recorded.
    pub loading: Option<Arc<Plan>>,
    /// The watermarks that the table was last known to be complete through.
    pub complete_at: Option<Marks>,
    pub claim: Option<Claim>,
    /// Whether statements that `progress` knows nothing of may have run.
    pub is_in_doubt: bool,
    /// Whether some that read an older claim may still be running.
    pub may_have_strays: bool,
    pub account: Account,
    /// Raised when the topic goes to another sink, so that a job that has not begun never does.
    pub lost: Signal,
    /// The id of the last order to replay that it has seen.
    pub replay_seen: Option<String>,
    /// The time of the last handover that it has seen.
    handover_seen: Option<Millis>,
    backoff: Backoff,
    /// The offset of the last order to resume that has been obeyed.
    resumed_at: i64,
}

/// Trouble with one table. If it is transient, the table counts as loading, and keeps its spool.
#[derive(Debug)]
pub(crate) struct Pause {
    pub fault: Fault,
    pub probe_at: Millis,
}

impl Feed {
    pub fn new(account: Account, backoff: Backoff) -> Self {
        Self {
            place: None,
            progress: Progress::default(),
            has_stored_progress: false,
            reading: None,
            pause: None,
            delay: None,
            is_due: true,
            loading: None,
            complete_at: None,
            claim: None,
            is_in_doubt: true,
            may_have_strays: false,
            account,
            lost: Signal::default(),
            replay_seen: None,
            handover_seen: None,
            backoff,
            resumed_at: 0,
        }
    }

    /// Follows the orders to pause and resume. A load under way ends first.
    pub fn steer(&mut self, plan: &Plan, bus: &mut dyn Bus) -> Result<(), Fault> {
        let (topic, steering) = (&plan.topic, &plan.steering);
        if self.loading.is_some() {
            return Ok(());
        }
        let replay = steering.replay.as_ref().map(|replay| replay.id.clone());
        let handover = plan.handover.as_ref().map(|handover| handover.time);
        let is_new_replay = std::mem::replace(&mut self.replay_seen, replay) != self.replay_seen;
        if self.handover_seen != handover {
            (self.handover_seen, self.place) = (handover, None);
            self.is_due |= self.pause.take().is_some();
        }
        if is_new_replay {
            // It may be the remedy, so any pause from here on is its own.
            self.is_due |= self.pause.take().is_some();
        }
        if steering.is_paused {
            let cause = format!("{} was paused with `skidway pause`", plan.route.target);
            self.rest(topic, Fault::table(PAUSED_BY_USER, cause, "Run `skidway resume`."), 0);
            self.pause.iter_mut().for_each(|pause| pause.probe_at = Millis::MAX);
            return self.stop_reading(bus);
        }
        if std::mem::replace(&mut self.resumed_at, steering.resumed_at) != steering.resumed_at {
            // Whatever paused it may have been mended, so it is tried at once.
            self.is_due |= self.pause.is_some();
            self.pause.take_if(|pause| pause.fault.code == PAUSED_BY_USER);
            self.pause.iter_mut().for_each(|pause| pause.probe_at = 0);
            self.backoff.reset();
        }
        if plan.new_replay(&self.progress).is_some() {
            // It is taken up with the next look at the warehouse.
            (self.place, self.complete_at) = (None, None);
        }
        Ok(())
    }

    /// A paused table is tried only on a tick, so that it does not keep a warehouse awake.
    pub fn is_resting(&self, now: Millis) -> bool {
        self.pause.as_ref().is_some_and(|pause| !self.is_due || now < pause.probe_at)
    }

    /// Whether the warehouse has all that the plan asks for, if only in the log.
    pub fn has_uploaded(&self, plan: &Plan) -> bool {
        let mode = plan.writing.mode;
        let is_whole =
            |place: &Place| place.has(Part::Rows) && (place.has_view || mode != Mode::Append);
        self.place.as_ref().is_some_and(is_whole)
            && self.progress.mode == mode
            && !self.reading.as_ref().is_some_and(|reading| reading.has_gap)
            && plan.continues(&self.progress.lives)
            && !plan.is_ahead_of(&self.progress)
    }

    /// Whether users see all that the plan asks for.
    pub fn has_loaded(&self, plan: &Plan) -> bool {
        self.has_uploaded(plan) && !self.has_backlog()
    }

    /// Whether the next load takes a source table back, whose records earlier ones passed over.
    pub fn readmits(&self, plan: &Plan) -> bool {
        !self.progress.skipped.is_empty()
            && plan.members.iter().any(|it| self.progress.has_skipped(&it.origin))
    }

    /// Whether changes wait in the log, where users do not see them.
    pub fn has_backlog(&self) -> bool {
        self.progress.mode != Mode::Append && self.progress.log.has_unmerged()
    }

    pub fn has_read(&self, plan: &Plan) -> bool {
        self.reading.as_ref().is_some_and(|reading| reading.short_of(&plan.end) == 0)
    }

    /// Goes by the warehouse. If someone has dropped, restored or loaded the table, reading starts
    /// over, and it returns true.
    pub fn believe(
        &mut self,
        plan: &Plan,
        site: Result<Site, Fault>,
        bus: &mut dyn Bus,
    ) -> Result<bool, Fault> {
        let topic = &plan.topic;
        let was_placed = self.place.take().is_some_and(|place| place.has(Part::Rows));
        let Site { place, progress, has_stored_progress } = site?;
        self.has_stored_progress = has_stored_progress;
        let is_ordered = plan.new_replay(&self.progress).is_some();
        let progress = progress.obeying(plan);
        let is_new = progress != self.progress;
        if is_new {
            if was_placed {
                let offset = progress.offset.get(0);
                let why =
                    if is_ordered { "as ordered" } else { "as it has changed outside this sink" };
                tracing::info!(topic, offset, "replaying the table, {why}");
            }
            (self.progress, self.complete_at) = (progress, None);
            (self.is_due, self.is_in_doubt) = (true, true);
            self.stop_reading(bus)?;
        }
        self.place = Some(place);
        Ok(is_new)
    }

    /// Moves past a load whose progress is stored. `is_complete` if it reached the plan's end.
    pub fn record(&mut self, plan: &Plan, is_complete: bool, progress: Progress) {
        if let Some(reading) = &mut self.reading {
            reading.record(&progress);
        }
        let is_append = progress.mode == Mode::Append;
        if let Some(place) = &mut self.place {
            place.note_loaded(is_append);
        }
        self.account.spent_handover = progress.handover;
        (self.progress, self.is_in_doubt) = (progress, false);
        if is_complete && !self.has_backlog() {
            self.complete_at = Some(Arc::clone(&plan.marks));
        } else if is_append {
            // Its view may show half of a transaction.
            self.complete_at = None;
        }
        self.resume(&plan.topic);
    }

    /// Follows the topic if need be. With `doubt`, first makes sure that it has what is being read.
    pub fn start_reading(
        &mut self,
        plan: &Plan,
        bus: &mut dyn Bus,
        requests: &mut Requests,
        doubt: bool,
    ) -> Result<(), Fault> {
        // The control topic has just answered, so trouble here is this topic's alone.
        let own = |fault| Fault { class: Class::Table, ..fault };
        if let Some(reading) = self.reading.as_ref().filter(|reading| reading.suits(plan))
            && (!doubt || reading.is_sound(bus).map_err(own)?)
        {
            return Ok(());
        }
        self.stop_reading(bus)?;
        self.reading = Reading::begin(plan, &self.progress, bus).map_err(own)?;
        if self.reading.is_some() {
            return Ok(());
        }
        requests.send_copies(plan, bus)?;
        Err(Fault::table(
            Fault::TOPIC_LOST,
            format!("topic {} was deleted, or has lost records", plan.topic),
            "Keep the extractor running: it makes the topic again, and copies the table.",
        ))
    }

    pub fn stop_reading(&mut self, bus: &mut dyn Bus) -> Result<(), Fault> {
        self.reading.take().map_or(Ok(()), |mut reading| reading.hold(true, bus))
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
        self.rest(topic, fault, now);
        self.stop_reading(bus)
    }

    pub fn rest(&mut self, topic: &str, fault: Fault, now: Millis) {
        if self.pause.as_ref().is_none_or(|pause| pause.fault != fault) {
            match fault.class {
                Class::Transient => {
                    tracing::warn!(topic, code = fault.code, "load failed: {fault}")
                }
                _ => tracing::warn!(topic, code = fault.code, "table paused: {fault}"),
            }
        }
        let probe_at = now + self.backoff.next_delay().as_millis() as Millis;
        (self.pause, self.is_due) = (Some(Pause { fault, probe_at }), false);
    }

    pub fn resume(&mut self, topic: &str) {
        if self.pause.take().is_some() {
            tracing::info!(topic, "table resumed");
            self.backoff.reset();
        }
    }
}
