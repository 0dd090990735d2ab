//! What DDL, and DML that was logged as text, does to the tables.

use std::sync::Arc;

use skidway_core::{FIRST_STREAMED_ORDINAL, SortKey, TableName};
use skidway_mysql::{Effect, Statement, TableModel};

use super::Extractor;
use crate::table::Tracked;

impl Extractor {
    pub fn statement(&mut self, statement: &Statement) {
        self.next_ordinal.get_or_insert(FIRST_STREAMED_ORDINAL);
        let effects = statement
            .effects(&|name| self.present_model(name).cloned().or_else(|| self.shadow_model(name)));
        let unclear =
            effects.iter().filter(|it| matches!(it, Effect::Unclear(_) | Effect::Replaced { .. }));
        let renamed = Vec::from_iter(unclear.filter_map(Effect::table).cloned());
        self.follow_keys(statement);
        for effect in effects {
            if let Some(tracked) = effect.table().and_then(|name| self.tables.get_mut(name)) {
                tracked.is_as_on_last_server = false;
            }
            if let Effect::Written(table) = &effect {
                self.suspect_cascades(table);
            }
            self.follow_shadow(&effect);
            self.apply(effect);
        }
        if renamed.len() > 1 {
            self.pass_on_hidden(&renamed);
            self.follow_renames(&renamed);
        }
    }

    /// A model read from further on says nothing of the table here.
    pub(super) fn present_model(&self, name: &TableName) -> Option<&Arc<TableModel>> {
        let tracked = self.tables.get(name).filter(|it| it.table.valid_from <= self.position())?;
        Some(&tracked.form.as_ref()?.model)
    }

    /// Whether the table's catalog entry was read after this transaction, and so includes it.
    pub(super) fn is_covered(&self, name: &TableName) -> bool {
        self.tables.get(name).is_some_and(|tracked| self.position() < tracked.table.valid_from)
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::DatabaseDropped(database) => {
                let inside = self.tables.keys().filter(|name| name.database == database);
                inside
                    .cloned()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|name| self.apply(Effect::Dropped(name)));
            }
            Effect::Created { table, .. }
            | Effect::Altered { table, .. }
            | Effect::Dropped(table)
            | Effect::Unclear(table)
                if self.is_covered(&table) && self.tables[&table].table.is_surveyed =>
            {
                self.describe_now(&table, "it was changed while its columns were being read");
            }
            // If its first copy was left out, nothing else covers the rows that it has gained since.
            Effect::Created { table, .. } | Effect::Unclear(table) if self.is_covered(&table) => {
                let Tracked { table: state, .. } = &*self.tables[&table];
                if state.copy.is_none() && state.last_copy.is_none() {
                    self.want_copy(&table, "first copy");
                }
            }
            Effect::Altered { table, .. }
            | Effect::Truncated(table)
            | Effect::Dropped(table)
            | Effect::Written(table)
                if self.is_covered(&table) => {}
            Effect::Created { table, model } => {
                if self.track(&table) && self.stream_afresh(&table, Arc::new(model)) {
                    self.empty(&table);
                }
            }
            Effect::Altered { table, model, lineage, redefines_key } => {
                self.alter(&table, model, lineage);
                if redefines_key
                    && self.tables.get(&table).is_some_and(|it| it.table.copy.is_some())
                {
                    self.want_copy(
                        &table,
                        "its key may have been given another order during a copy",
                    );
                }
            }
            Effect::Replaced { table, by } => {
                self.cut_over(&table, &by).into_iter().for_each(|effect| self.apply(effect));
            }
            Effect::Truncated(table) => self.empty(&table),
            Effect::Dropped(table) => self.dropped(&table, self.statement_stamp()),
            Effect::Unclear(table) => {
                self.describe_now(&table, "a statement changed it in a way that needs a new copy");
                if let Some(tracked) = self.edit(&table) {
                    tracked.is_first_capture = false;
                }
            }
            Effect::Written(table) => {
                self.want_copy(&table, "a statement changed it without row events")
            }
        }
    }

    /// The table has no rows here, so a floor does the work of any copy.
    fn empty(&mut self, name: &TableName) {
        if self.tables.get(name).is_some_and(|tracked| tracked.form.is_some()) {
            self.cancel_copies(name);
            self.edit(name).into_iter().for_each(|tracked| tracked.table.drift = None);
            self.publish_floor(name, self.statement_stamp(), self.topic_end(name));
        }
    }

    /// Above any chunk that was stamped where the statement starts.
    fn statement_stamp(&self) -> SortKey {
        self.boundary().sort_key(FIRST_STREAMED_ORDINAL)
    }
}
