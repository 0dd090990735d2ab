//! Which tables there are, and what columns they have.

use std::collections::BTreeSet;
use std::sync::Arc;

use skidway_core::control::{Lineage, Shape};
use skidway_core::{Class, Fault, Millis, TableName, next_by_clock};
use skidway_mysql::{Description, TableModel};

use super::{Action, Extractor};
use crate::table::{Form, Phase, Table, Tracked, no_key};

/// The stream finds new tables by itself. Listing finds those that a new grant has revealed.
/// It holds the stream up, so a server with many tables is listed less often.
const LISTING_INTERVAL: Millis = 10_000;
const LISTING_INTERVAL_PER_TABLE: Millis = 5;
/// The stream waits while the catalog is read, so 50,000 tables are read a few at a time.
const DESCRIBED_AT_ONCE: usize = 20;
const TIME_BETWEEN_DESCRIBES: Millis = 50;

impl Extractor {
    /// `names` are all the tables on the server, and `cascading` those that foreign keys change unseen.
    pub fn listed(&mut self, names: Vec<TableName>, cascading: &BTreeSet<TableName>) {
        self.next_listing =
            Some(self.now + LISTING_INTERVAL + LISTING_INTERVAL_PER_TABLE * names.len() as Millis);
        self.next_chores = 0;
        for name in names {
            if !self.tables.contains_key(&name) && self.track(&name) {
                self.forget(&name, "first copy");
            }
            let has_cascades = cascading.contains(&name);
            if self.tables.get(&name).is_some_and(|tracked| tracked.has_cascades != has_cascades)
                && let Some(tracked) = self.edit(&name)
            {
                tracked.has_cascades = has_cascades;
            }
        }
    }

    pub fn described(&mut self, name: &TableName, description: Result<Description, Fault>) {
        let backfill = (self.settings.capture)(name).is_none_or(|settings| settings.backfill);
        let Description { model, at, estimated_rows } = match description {
            Ok(description) => description,
            Err(fault) => return self.fail(name, &fault),
        };
        let Some(tracked) = self.edit(name) else {
            return;
        };
        tracked.table.valid_from = at;
        tracked.table.estimated_rows = estimated_rows;
        tracked.changed_at = at;
        let needs_copy = backfill || !tracked.is_first_capture;
        let reason = match &tracked.table.phase {
            Phase::Unread { reason } => reason.clone(),
            _ => "it was paused".to_owned(),
        };
        match model {
            None => self.retire(name, Phase::Dropped),
            Some(model) => {
                if self.adopt(name, model) && needs_copy {
                    self.want_copy(name, &reason);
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
        self.actions.extend(due.take(DESCRIBED_AT_ONCE).cloned().map(Action::Describe));
        self.next_describes.take_if(|_| self.actions.len() > before);
    }

    /// Starts tracking the table if the config captures it.
    pub(super) fn track(&mut self, name: &TableName) -> bool {
        let Some(settings) = (self.settings.capture)(name) else {
            return false;
        };
        let new = Tracked::new(Table::new(settings.route, Phase::Dropped), self.position());
        self.tables.entry(name.clone()).or_insert(new);
        true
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

    /// Stops streaming the table.
    pub(super) fn retire(&mut self, name: &TableName, phase: Phase) {
        self.cancel_copies(name);
        self.unread.remove(name);
        if let Some(tracked) = self.edit(name) {
            if phase == Phase::Dropped && tracked.form.is_some() {
                tracing::info!(table = %name, "table dropped; the warehouse keeps its rows");
            }
            tracked.form = None;
            tracked.table.phase = phase;
        }
    }

    /// Streams the table in a fresh shape, unless it cannot be replicated.
    pub(super) fn adopt(&mut self, name: &TableName, model: TableModel) -> bool {
        let has_key = !model.layout().key.is_empty();
        if has_key {
            self.retire(name, Phase::Streaming);
            self.reshape(name, model, Lineage::Fresh);
        } else {
            self.fail(name, &no_key(name));
        }
        has_key
    }

    pub(super) fn reshape(&mut self, name: &TableName, model: TableModel, lineage: Lineage) {
        // Reads in flight may have seen either shape. Their copies go on from where they were.
        self.abandon_jobs(name);
        let (now, mut at) = (self.now, self.boundary());
        // Later than the boundary before this transaction, which a watermark may name.
        at.position.offset += u64::from(self.is_in_transaction());
        let Some(tracked) =
            self.edit(name).filter(|tracked| tracked.table.phase == Phase::Streaming)
        else {
            return;
        };
        let is_new = lineage != Lineage::Added(Vec::new());
        tracked.table.shape = match lineage {
            Lineage::Fresh => next_by_clock(tracked.highest_shape, now),
            Lineage::Added(_) => tracked.table.shape + u64::from(is_new),
        };
        tracked.highest_shape = tracked.highest_shape.max(tracked.table.shape);
        tracked.is_first_capture = false;
        let route = tracked.table.route.clone();
        if let Some(form) = self.set_form(name, model).filter(|_| is_new) {
            let layout = Arc::clone(&form.layout);
            self.announce(Shape {
                table: name.clone(),
                number: form.shape,
                at,
                route,
                topic: String::new(),
                layout,
                lineage,
            });
        }
    }

    pub(super) fn set_form(&mut self, name: &TableName, model: TableModel) -> Option<Arc<Form>> {
        let entry = self.models.entry(Arc::new(model));
        let model = Arc::clone(entry.key());
        let layout = Arc::clone(entry.or_insert_with(|| Arc::new(model.layout())));
        let tracked = self.tables.get_mut(name)?;
        let target = tracked.table.route.target.clone();
        tracked.lane = self.topics.lane(&target);
        tracked.form = Some(Arc::new(Form { shape: tracked.table.shape, target, model, layout }));
        tracked.form.clone()
    }
}
