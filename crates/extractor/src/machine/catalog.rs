//! Which tables there are, and what columns they have.

use std::sync::Arc;

use skidway_core::control::Turn;
use skidway_core::{Boundary, Class, Fault, Millis, Route, SortKey, TableName, intern};
use skidway_mysql::{Description, Survey};

use super::{Action, Extractor};
use crate::SURVEYED_AT_ONCE;
use crate::table::{Phase, Table, Tracked};

/// The stream finds new tables by itself. Listing finds those that a new grant has revealed.
/// It holds the stream up, so a server with many tables is listed less often.
const LISTING_INTERVAL: Millis = 10_000;
const LISTING_INTERVAL_PER_TABLE: Millis = 5;
/// The stream waits while the catalog is read, so 50,000 tables are read a few at a time.
const DESCRIBED_AT_ONCE: usize = 20;
const TIME_BETWEEN_DESCRIBES: Millis = 50;
/// From this many on, tables are read together.
const WORTH_A_SURVEY: usize = 40;

impl Extractor {
    /// `names` are all the tables on the server.
    pub fn listed(&mut self, names: Vec<TableName>) {
        self.next_listing =
            Some(self.now + LISTING_INTERVAL + LISTING_INTERVAL_PER_TABLE * names.len() as Millis);
        self.next_chores = 0;
        for name in names {
            let is_new = self.tables.get(&name).is_none_or(|it| it.table.phase == Phase::Excluded);
            if is_new && self.track(&name) {
                self.forget(&name, "first copy");
            }
        }
    }

    pub fn described(&mut self, name: &TableName, description: Result<Description, Fault>) {
        match description {
            Ok(description) => self.take_up(name, description, false),
            Err(fault) => self.fail(name, &fault),
        }
    }

    /// `names` are those that were asked for.
    pub fn surveyed(&mut self, names: &[TableName], Survey { mut models, at }: Survey) {
        for name in names {
            match (models.remove(name), self.tables.get_mut(name)) {
                (None, Some(tracked)) => tracked.is_hard_to_read = true,
                (model, _) => {
                    self.take_up(name, Description { model, at, estimated_rows: 0 }, true)
                }
            }
        }
    }

    fn take_up(&mut self, name: &TableName, description: Description, is_surveyed: bool) {
        let backfill = self.settings_of(name).is_none_or(|settings| settings.backfill);
        let Description { model, at, estimated_rows } = description;
        let Some(tracked) = self.edit(name) else {
            return;
        };
        (tracked.table.valid_from, tracked.table.is_surveyed) = (at, is_surveyed);
        tracked.table.estimated_rows = estimated_rows;
        tracked.changed_at = at;
        let needs_copy = (backfill && !tracked.is_adopted) || !tracked.is_first_capture;
        tracked.table.is_copy_approved |=
            needs_copy && model.is_some() && tracked.highest_shape == 0;
        let reason = match &tracked.table.phase {
            Phase::Unread { reason } => reason.clone(),
            _ => "it was paused".to_owned(),
        };
        match model {
            None => self.dropped(name, Boundary { epoch: self.epoch, position: at }.sort_key(0)),
            Some(model) => {
                if self.stream_afresh(name, Arc::new(model)) && needs_copy {
                    self.want_copy(name, &reason);
                }
                if let Some(turn) = self.edit(name).and_then(|it| it.table.next_turn.take()) {
                    self.steer_copy(name, turn);
                }
            }
        }
    }

    /// Stops following a table until a later look at the catalog works.
    pub fn fail(&mut self, name: &TableName, fault: &Fault) {
        let (now, reason) = (self.now, fault.to_string());
        let phase = match fault.class {
            // These mend themselves, so nobody need be told to act.
            Class::Transient => Phase::Unread { reason },
            _ if fault.code == Fault::TOPIC_LOST => Phase::Unread { reason },
            _ => Phase::Paused { reason },
        };
        if self.tables.get(name).is_some_and(|tracked| tracked.table.phase != phase) {
            tracing::warn!(table = %name, code = fault.code, "the table will be tried again: {fault}");
        }
        self.retire(name, phase);
        if let Some(tracked) = self.edit(name) {
            tracked.retry_at = now + tracked.probes.next_delay().as_millis() as Millis;
            self.unread.insert(name.clone());
        }
    }

    pub(super) fn read_catalog(&mut self) {
        // Not before: the stream shows a new table's whole history, and a copy only its end.
        if self.has_reached_start_head() && self.next_listing.is_none_or(|due| self.now >= due) {
            self.actions.push_back(Action::List);
        }
        // Counted from the end of the last batch, which is now if there was one.
        if self.now < *self.next_describes.get_or_insert(self.now + TIME_BETWEEN_DESCRIBES) {
            return;
        }
        let before = self.actions.len();
        let due = self.unread.iter().filter(|name| self.tables[*name].retry_at <= self.now);
        let easy = due.clone().filter(|name| !self.tables[*name].is_hard_to_read);
        let easy = Vec::from_iter(easy.take(SURVEYED_AT_ONCE).cloned());
        if easy.len() >= WORTH_A_SURVEY {
            self.actions.push_back(Action::Survey(easy));
        } else {
            self.actions.extend(due.take(DESCRIBED_AT_ONCE).cloned().map(Action::Describe));
        }
        self.next_describes.take_if(|_| self.actions.len() > before);
        self.vet_rules();
    }

    /// Whether every table whose columns are still to be read is paused.
    pub(super) fn has_read_all_it_can(&self) -> bool {
        self.unread.iter().all(|name| matches!(self.tables[name].table.phase, Phase::Paused { .. }))
    }

    /// Starts tracking the table if the config captures it.
    pub(super) fn track(&mut self, name: &TableName) -> bool {
        let Some(settings) = self.settings_of(name) else { return false };
        let (route, position) = (self.share(settings.route), self.position());
        let new =
            || Box::new(Tracked::new(Table::new(Arc::clone(&route), Phase::Dropped), position));
        self.tables.entry(name.clone()).or_insert_with(new).table.route = route.clone();
        true
    }

    pub(super) fn share(&mut self, route: Route) -> Arc<Route> {
        let mut route = Arc::new(route);
        intern(&mut self.routes, &mut route);
        route
    }

    /// Gives up what is known of the table's columns, and has them read soon.
    pub(super) fn forget(&mut self, name: &TableName, reason: &str) {
        self.retire(name, Phase::Unread { reason: reason.to_owned() });
        self.unread.insert(name.clone());
    }

    pub(super) fn describe_now(&mut self, name: &TableName, reason: &str) {
        if self.track(name) {
            self.forget(name, reason);
            self.actions.push_back(Action::Describe(name.clone()));
        }
    }

    /// `stamp` is above all the rows that it had.
    pub(super) fn dropped(&mut self, name: &TableName, stamp: SortKey) {
        // Its CREATE would go unseen, and only an excluded table is looked for when it is wanted again.
        if self.tables.get(name).is_some_and(|it| it.table.phase == Phase::Excluded) {
            return;
        }
        if let Some(tracked) =
            self.edit(name).filter(|it| it.highest_shape > 0 && it.table.dropped_at.is_none())
        {
            tracing::info!(table = %name, "table dropped");
            tracked.table.dropped_at = Some(stamp);
        }
        self.retire(name, Phase::Dropped);
    }

    /// Stops streaming the table.
    pub(super) fn retire(&mut self, name: &TableName, phase: Phase) {
        if let Some(Tracked { table, .. }) = self.edit(name) {
            let is_paused = table.copy.as_ref().is_some_and(|copy| copy.is_paused);
            let turn = is_paused.then_some(Turn::Pause).or(table.next_turn);
            let will_be_copied = !matches!(phase, Phase::Dropped | Phase::Excluded);
            table.next_turn = turn.filter(|_| will_be_copied);
            table.is_copy_approved &= will_be_copied;
        }
        self.cancel_copies(name);
        self.unread.remove(name);
        if let Some(tracked) = self.edit(name) {
            (tracked.form, tracked.table.shadow, tracked.table.drift) = (None, None, None);
            tracked.table.phase = phase;
        }
    }
}
