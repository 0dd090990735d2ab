//! What users are told of a table: its state, and why.

use skidway_core::control::{State, TableStatus};

use super::{Copy, FAILURES_BEFORE_PAUSE, Phase, Tracked};

const DRIFT_KEPT: &str = "may differ from MySQL, which does not log what a cascading foreign key changes here. \
    Run `skidway backfill start`, or remove `repair_cascades: false`. [cascading_foreign_keys]";
const DRIFT_WAITS: &str = "may lack what a foreign key has changed, until it has been copied again, in its turn. \
    To hasten that, run `skidway backfill start`, or raise backfill.repair_rows_per_second. [cascade_pending]";
const KEYLESS_KEPT: &str = "has no key, and its rows are those of its last copy. \
    Run `skidway backfill start`, or remove `repair_keyless: false`. [keyless_not_copied]";
const KEYLESS_WAITS: &str = "has no key, so its changes show once it has been copied again, in its turn. \
    To hasten that, name a `key` in a rule, or raise backfill.repair_rows_per_second. [keyless_pending]";
const LEFT_TORN: &str =
    "has no key, and left in the middle of a copy, so the rows that are kept may be of two copies";
const COPY_PAUSED: &str = "its copy is paused, though its changes still flow. \
    Run `skidway backfill resume`. [backfill_paused]";
const COPY_CANCELLED: &str = "may differ from MySQL, as a copy that it needed was cancelled. \
    Its changes still flow. Run `skidway backfill start`. [backfill_cancelled]";

impl Tracked {
    /// None for a name that has never been a table worth reporting.
    pub fn status(&self) -> Option<TableStatus> {
        let table = &self.table;
        let (drift_kept, drift_waits) = if self.is_keyless() {
            (KEYLESS_KEPT, KEYLESS_WAITS)
        } else {
            (DRIFT_KEPT, DRIFT_WAITS)
        };
        let (state, reason) = match &table.phase {
            Phase::Dropped | Phase::Excluded if table.shape == 0 && self.published.is_none() => {
                return None;
            }
            Phase::Dropped => (State::Dropped, table.is_torn.then(|| LEFT_TORN.to_owned())),
            Phase::Excluded => (State::Excluded, table.is_torn.then(|| LEFT_TORN.to_owned())),
            Phase::Paused { reason } => (State::Paused, Some(reason.clone())),
            Phase::Unread { reason } => (State::Copying, Some(reason.clone())),
            Phase::Streaming => match (&table.copy, &table.reread, &self.reads.last_failure) {
                (Some(copy), ..) if table.awaits_approval() => {
                    (State::Paused, Some(awaiting_approval(copy)))
                }
                (Some(copy), ..) if copy.is_paused => (State::Paused, Some(COPY_PAUSED.to_owned())),
                (copy, ..)
                    if table.is_incomplete
                        && copy.as_ref().is_none_or(|it| !it.conditions.is_empty()) =>
                {
                    (State::Paused, Some(COPY_CANCELLED.to_owned()))
                }
                (None, None, Some(fault)) => (State::Live, Some(fault.to_string())),
                (None, None, _) => (State::Live, {
                    let reason = if self.keeps_drift { drift_kept } else { drift_waits };
                    table.drift.as_ref().map(|_| reason.to_owned())
                }),
                (Some(copy), None, None) if copy.is_repair => {
                    (State::Live, Some(drift_waits.to_owned()))
                }
                (.., Some(fault)) => (State::Copying, Some(fault.to_string())),
                (Some(copy), ..) => (State::Copying, Some(copy.reason.clone())),
                (None, Some(_), _) => {
                    (State::Copying, Some("some rows are being read again".to_owned()))
                }
            },
        };
        Some(TableStatus {
            state,
            reason,
            copied_rows: table.copied_rows,
            estimated_rows: table.estimated_rows,
            invalid_dates: table.invalid_dates,
            dead_letters: table.dead_letters,
            seconds_left: table.running_copy().and(self.reads.seconds_left),
            copied_at: table.copied_at,
            is_streaming: state == State::Paused && table.phase == Phase::Streaming,
            is_copy_paused: table.copy.as_ref().is_some_and(|copy| copy.is_paused),
            awaits_approval: table.awaits_approval(),
            dropped_at: table.dropped_at.filter(|_| state == State::Dropped),
            drift: table.drift.clone().filter(|_| !self.keeps_drift),
            // A copy that is held up must not hold up the other tables of its target.
            is_torn: table.is_torn
                && table.running_copy().is_some()
                && self.reads.failures <= FAILURES_BEFORE_PAUSE,
        })
    }
}

fn awaiting_approval(copy: &Copy) -> String {
    format!(
        "may differ from MySQL until it is copied, as {}. It has more rows than approve_above_rows. \
         Its changes still flow. Run `skidway approve`. [copy_awaits_approval]",
        copy.reason
    )
}
