//! Copies of a table without a key. Each is one snapshot, whose rows take the places of the last
//! one's, by number. Its changes are published too, but only as drift do they reach its rows.

use skidway_core::{Millis, TableName};
use skidway_mysql::Cursor;

use super::Extractor;
use crate::Page;
use crate::table::Tracked;

/// Longer than a sink rests between two rounds.
const TIME_TO_LOAD: Millis = 7000;

impl Tracked {
    pub(super) fn next_page(&mut self, after: Option<Cursor>) -> Page {
        let snapshot = self.reads.snapshot.get_or_insert_default().clone();
        Page { snapshot, after, limit: self.reads.limit, highest: self.table.highest_number }
    }
}

impl Extractor {
    /// For after a page has been published.
    pub(super) fn note_page(&mut self, name: &TableName) {
        let Some(Tracked { table, reads, .. }) = self.edit(name) else { return };
        let Some(rows) = reads.snapshot.as_ref().and_then(|it| it.rows()) else { return };
        let was_torn = table.is_torn;
        table.is_torn = table.copy.as_ref().is_some_and(|copy| !copy.ranges.is_empty());
        table.highest_number = if table.is_torn { table.highest_number.max(rows) } else { rows };
        table.copied_rows = table.copied_rows.min(rows);
        reads.snapshot.take_if(|_| !table.is_torn);
        if was_torn || table.is_torn {
            let target = table.route.target.clone();
            self.copies.torn_at.insert(target, self.now);
        }
    }

    /// Whether a new copy could keep a sink from ever finding the table's target whole.
    pub(super) fn must_let_sinks_load(&self, Tracked { table, .. }: &Tracked) -> bool {
        let torn_at = self.copies.torn_at.get(&table.route.target);
        self.is_caught_up() && torn_at.is_some_and(|at| self.now.abs_diff(*at) < TIME_TO_LOAD)
    }

    /// Another snapshot may number the rows otherwise, so it needs a run of its own.
    pub(super) fn discard_snapshot(&mut self, name: &TableName) {
        if self.tables.get(name).is_some_and(|it| it.reads.snapshot.is_some())
            && let Some(tracked) = self.edit(name)
        {
            (tracked.reads.snapshot, tracked.reads.measured_since) = (None, None);
            tracked.table.rewind_copy();
            self.note_whether_wanted(name);
        }
    }
}
