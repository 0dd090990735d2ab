//! Copies a table again when a foreign key may have changed its rows with no trace in the binlog,
//! and when it has no key and has changed. Both are drift, which is repaired within an allowance.
//!
//! The children of a deleted row are gone from MySQL, and only a floor removes rows by no key.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use skidway_core::control::Drift;
use skidway_core::{Millis, TableName};
use skidway_mysql::{ForeignKey, Rows, Statement, Touch};

use super::{Action, Extractor};
use crate::allowance::Allowance;
use crate::key_graph::{Impact, KeyGraph};
use crate::table::Tracked;

const REASON: &str = "a foreign key may have changed its rows";
const KEYLESS_REASON: &str = "it has no key, and has changed";
/// A copy costs the source and the warehouse more than its rows.
const OVERHEAD_ROWS: u64 = 1000;
/// Tens of thousands of tables may be waiting.
const REVIEW_INTERVAL: Millis = 1000;

#[derive(Debug, Default)]
pub(super) struct Cascades {
    pub graph: KeyGraph,
    /// False until the catalog has been read, and on a server that logs them.
    are_unlogged: bool,
    has_read_keys: bool,
    /// The tables with drift that is to be repaired.
    waiting: BTreeSet<TableName>,
    /// Whether a rename has changed some keys since they were read.
    are_keys_stale: bool,
    pub allowance: Allowance,
    pub next_review: Millis,
}

impl Extractor {
    /// The keys that cascade. None if the server logs what they do.
    pub fn found_foreign_keys(&mut self, keys: Option<Vec<ForeignKey>>) {
        self.cascades.are_unlogged = keys.is_some();
        let (now, streamed_to) = (self.now, self.lag.reached_at);
        let (gained, lost) = self.cascades.graph.update(keys.unwrap_or_default(), now, streamed_to);
        if !std::mem::replace(&mut self.cascades.has_read_keys, true) {
            return self.compare_restored_keys();
        }
        // No statement has declared these, so they may have acted unnoticed.
        for name in self.with_descendants(gained) {
            self.note_drift(&name);
        }
        self.store_digests(lost);
    }

    /// A key that was dropped while no extractor ran may have acted first.
    fn compare_restored_keys(&mut self) {
        let (mut changed, mut drifted) = (Vec::new(), Vec::new());
        for (name, tracked) in &mut self.tables {
            if tracked.table.keys_above.take() != self.cascades.graph.digest(name) {
                changed.push(name.clone());
            } else if tracked.table.drift.is_some() {
                drifted.push(name.clone());
            }
        }
        changed.iter().for_each(|name| self.note_drift(name));
        drifted.iter().for_each(|name| self.plan_repair(name));
    }

    /// Call it for each rows event that takes effect, captured or not.
    pub fn follow_cascades(&mut self, rows: &Rows<'_>) {
        let graph = &self.cascades.graph;
        let Some(touch) = rows.touch().filter(|_| graph.is_parent(rows.table)) else { return };
        let reached = match touch {
            Touch::Delete => graph.reach(rows.table, Impact::Deleted),
            Touch::Update => {
                let (model, changed) = (self.present_model(rows.table), OnceCell::new());
                let has_changed = |column: &str| {
                    let index = model.as_ref()?.position(column)?;
                    changed.get_or_init(|| rows.changed_columns()).as_ref()?.get(index).copied()
                };
                graph.reach(rows.table, Impact::Updated(&|it| has_changed(it).unwrap_or(true)))
            }
        };
        for name in Vec::from_iter(reached.into_iter().cloned()) {
            self.note_drift(&name);
        }
    }

    /// For a table that may have been changed without row events.
    pub(super) fn suspect_cascades(&mut self, parent: &TableName) {
        for name in Vec::from_iter(self.cascades.graph.below(parent).into_iter().cloned()) {
            self.note_drift(&name);
        }
    }

    pub(super) fn follow_keys(&mut self, statement: &Statement) {
        if !self.cascades.are_unlogged {
            return;
        }
        for key in statement.foreign_keys() {
            let child = key.child.clone();
            if self.cascades.graph.add(key) {
                self.store_digests(vec![child]);
            }
        }
    }

    /// Keys follow a table to its new name, where they may act before they have been read again.
    pub(super) fn follow_renames(&mut self, names: &[TableName]) {
        for name in names {
            self.suspect_cascades(name);
            let graph = &self.cascades.graph;
            if graph.is_parent(name) || graph.is_child(name) {
                self.cascades.are_keys_stale = true;
            }
        }
    }

    fn with_descendants(&self, names: Vec<TableName>) -> BTreeSet<TableName> {
        let below = names.iter().flat_map(|name| self.cascades.graph.below(name));
        names.iter().chain(below).cloned().collect()
    }

    fn store_digests(&mut self, children: Vec<TableName>) {
        for name in self.with_descendants(children) {
            self.edit(&name);
        }
    }

    pub(super) fn note_drift(&mut self, name: &TableName) {
        let (position, lag) = (self.position(), &self.lag);
        let drift = Drift { source_time: lag.source_time, observed_below: lag.observed_below };
        // Any other table is copied when its catalog entry has been read.
        let Some(tracked) = self.tables.get_mut(name).filter(|it| it.form.is_some()) else {
            return;
        };
        tracked.changed_at = tracked.changed_at.max(position);
        let table = &tracked.table;
        let is_copying =
            table.copy.as_ref().is_some_and(|it| it.began.is_some() && it.later_drift.is_none());
        let is_known =
            table.drift.is_some() && (tracked.keeps_drift || self.cascades.waiting.contains(name));
        if is_known && !is_copying {
            return;
        }
        if let Some(Tracked { table, .. }) = self.edit(name) {
            table.drift.get_or_insert_with(|| Box::new(drift));
            if let Some(copy) = table.copy.as_mut().filter(|_| is_copying) {
                copy.later_drift = Some(Box::new(drift));
            }
        }
        self.plan_repair(name);
    }

    fn plan_repair(&mut self, name: &TableName) {
        let is_keyless = self.tables.get(name).is_some_and(|it| it.is_keyless());
        let keeps_drift = self
            .settings_of(name)
            .is_some_and(|it| !if is_keyless { it.repairs_keyless } else { it.repairs_cascades });
        self.edit(name).into_iter().for_each(|tracked| tracked.keeps_drift = keeps_drift);
        if !keeps_drift {
            self.cascades.waiting.insert(name.clone());
            self.review_repair_soon(name);
        }
    }

    pub(super) fn review_repair_soon(&mut self, name: &TableName) {
        if self.cascades.waiting.contains(name) && !self.cascades.allowance.is_in_debt(name) {
            self.cascades.next_review = 0;
        }
    }

    /// A copy under way is let finish, or a busy parent would keep any from ending.
    pub(super) fn start_repairs(&mut self) {
        if std::mem::take(&mut self.cascades.are_keys_stale) {
            self.actions.push_back(Action::FindForeignKeys);
        }
        if self.now < self.cascades.next_review || !self.has_reached_start_head() {
            return;
        }
        let (tables, cascades) = (&self.tables, &mut self.cascades);
        cascades.next_review = self.now + REVIEW_INTERVAL;
        cascades.allowance.pay(self.now, self.settings.repair_rows_per_second);
        cascades.waiting.retain(|name| tables[name].table.drift.is_some());
        let is_due = |name: &&TableName| {
            tables[*name].table.copy.is_none() && !cascades.allowance.is_in_debt(name)
        };
        for name in Vec::from_iter(cascades.waiting.iter().filter(is_due).cloned()) {
            if self.must_let_sinks_load(&self.tables[&name]) {
                continue;
            }
            let table = &self.tables[&name].table;
            let is_repair = table.reread.is_none() && !table.is_incomplete;
            self.want_copy(
                &name,
                if self.tables[&name].is_keyless() { KEYLESS_REASON } else { REASON },
            );
            self.cascades.allowance.charge(&name, OVERHEAD_ROWS);
            if let Some(Tracked { table, reads, .. }) = self.edit(&name)
                && let Some(copy) = &mut table.copy
            {
                (copy.is_repair, copy.is_optional, reads.is_charged) = (is_repair, is_repair, true);
            }
        }
    }
}
