//! Gives each streaming table its form, by way of the rules, and publishes its shapes.

use std::collections::BTreeSet;
use std::sync::Arc;

use skidway_config::TableSettings;
use skidway_core::control::{Lineage, Shape};
use skidway_core::{Fault, Layout, TableName, intern, next_by_clock};
use skidway_mysql::TableModel;
use skidway_shaping::{Shaper, shaped_lineage};

use super::Extractor;
use crate::Form;
use crate::form::{records_layout, with_key};
use crate::table::Phase;

pub(super) const RULES_CHANGED: &str = "the rules for it have changed";

/// A model, and what the rules make of it. Tenants share each part.
struct Mould {
    model: Arc<TableModel>,
    /// As MySQL has it.
    columns: Arc<Layout>,
    shaper: Option<Arc<Shaper>>,
    /// Of the records.
    layout: Arc<Layout>,
}

impl Extractor {
    /// Streams the table in a fresh shape, unless it cannot be replicated.
    pub(super) fn stream_afresh(&mut self, name: &TableName, model: Arc<TableModel>) -> bool {
        let Some(mould) = self.mould(name, model, true) else { return false };
        self.retire(name, Phase::Streaming);
        self.edit(name).into_iter().for_each(|tracked| tracked.table.knows_flags = true);
        self.reshape(name, mould, Lineage::Fresh);
        true
    }

    /// Follows an ALTER that has kept the rows' values.
    pub(super) fn alter(&mut self, name: &TableName, model: TableModel, lineage: Lineage) {
        let Some(old) = self.tables.get(name).and_then(|it| it.form.clone()) else { return };
        if let Some(shaper) = &old.shaper {
            self.settings.rulebook.note_renames(&old.route.target, shaper, lineage.renamed());
        }
        let Some(new) = self.mould(name, Arc::new(model), false) else { return };
        let before = (&*self.models[&old.model], old.shaper.as_deref());
        // A rule finds its key by name, which may now be another column's.
        let keeps_key =
            old.model.has_own_key() || old.layout.is_numbered() || lineage.renamed().is_empty();
        match shaped_lineage(before, (&new.columns, new.shaper.as_deref()), lineage)
            .filter(|_| keeps_key)
        {
            Some(lineage) => self.reshape(name, new, lineage),
            None => {
                self.describe_now(name, "a change of its columns has changed what the rules do")
            }
        }
    }

    /// Goes on in the checkpoint's shape. False unless the rules still give that.
    pub(super) fn resume_form(
        &mut self,
        name: &TableName,
        model: Arc<TableModel>,
        shape: &Shape,
    ) -> bool {
        let lacks_flags = !self.tables[name].table.knows_flags
            && model.may_have_flags()
            && self
                .settings_of(name)
                .is_some_and(|it| self.settings.rulebook.reads_flags(&it.shaping));
        let Some(mould) = self.mould(name, model, false) else { return false };
        let is_same = !lacks_flags
            && mould.layout.key == shape.layout.key
            && mould.shaper.as_ref().map(|it| it.shaped.fingerprint.as_str())
                == shape.fingerprint();
        if is_same {
            self.set_form(name, mould);
        } else {
            self.forget(name, RULES_CHANGED);
        }
        is_same
    }

    /// For the tables of one RENAME: the rules for a new name may hide less than those for the old.
    pub(super) fn pass_on_hidden(&mut self, names: &[TableName]) {
        let shapes = names.iter().filter_map(|name| self.tables.get(name)?.last_shaped.as_ref());
        let inherited = names
            .iter()
            .filter_map(|name| self.tables.get(name))
            .flat_map(|it| &it.table.inherited_hidden);
        let hidden = BTreeSet::from_iter(
            shapes.flat_map(|(_, shaped)| shaped.hidden.keys()).chain(inherited).cloned(),
        );
        for name in names.iter().filter(|_| !hidden.is_empty()) {
            self.edit(name)
                .into_iter()
                .for_each(|it| it.table.inherited_hidden.clone_from(&hidden));
        }
    }

    /// Logs, once every table has been read, what the rules name in vain.
    pub(super) fn vet_rules(&mut self) {
        if !self.has_vetted_rules && self.next_listing.is_some() && self.has_read_all_it_can() {
            self.has_vetted_rules = true;
            tracing::info!(
                tables = self.tables.values().filter(|it| it.form.is_some()).count(),
                "streaming"
            );
            self.settings.rulebook.unmatched().iter().for_each(|it| tracing::warn!("{it}"));
        }
    }

    /// None if it has paused the table instead.
    fn mould(&mut self, name: &TableName, model: Arc<TableModel>, is_fresh: bool) -> Option<Mould> {
        let mould = self.try_mould(name, model, is_fresh);
        mould.inspect_err(|fault| self.fail(name, fault)).ok()
    }

    fn try_mould(
        &mut self,
        name: &TableName,
        mut model: Arc<TableModel>,
        is_fresh: bool,
    ) -> Result<Mould, Fault> {
        if !model.has_own_key()
            && let Some(settings) = self.settings_of(name)
        {
            model = Arc::new(with_key(name, Arc::unwrap_or_clone(model), &settings)?);
        }
        let entry = self.models.entry(model);
        let model = Arc::clone(entry.key());
        let columns = Arc::clone(entry.or_insert_with(|| Arc::new(model.layout())));
        let shaper = self.shaper(name, &model, &columns, is_fresh)?;
        let mut layout = records_layout(Arc::clone(&columns), shaper.as_deref());
        if layout.is_numbered() {
            intern(&mut self.numbered_layouts, &mut layout);
        }
        Ok(Mould { model, columns, shaper, layout })
    }

    fn shaper(
        &mut self,
        name: &TableName,
        model: &TableModel,
        columns: &Arc<Layout>,
        is_fresh: bool,
    ) -> Result<Option<Arc<Shaper>>, Fault> {
        let inherited =
            self.tables.get(name).map(|it| &it.table.inherited_hidden).filter(|it| !it.is_empty());
        let is_ruled = |it: &TableSettings| !it.shaping.is_empty() || inherited.is_some();
        let Some(settings) = self.settings_of(name).filter(is_ruled) else { return Ok(None) };
        let subject = self.settings.rulebook.subject(&settings, columns, model.flags());
        inherited.map_or(Ok(()), |hidden| {
            self.settings.rulebook.vet_inherited(name, &subject, hidden)
        })?;
        let earlier = self.tables.get(name).and_then(|it| it.last_shaped.as_ref());
        if let Some((layout, shaped)) = earlier.filter(|_| is_fresh) {
            self.settings.rulebook.vet_new_columns(name, &subject, (layout, shaped))?;
        }
        self.settings.rulebook.shaper(name, subject)
    }

    fn reshape(&mut self, name: &TableName, mould: Mould, lineage: Lineage) {
        // Reads in flight may have seen either shape. Their copies go on from where they were.
        self.abandon_jobs(name);
        let (now, mut at) = (self.now, self.boundary());
        // Later than the boundary before this transaction, which a watermark may name.
        at.position.offset += u64::from(self.is_in_transaction());
        let Some(tracked) = self.edit(name) else { return };
        let is_new = lineage != Lineage::Added(Vec::new());
        tracked.table.shape = match lineage {
            Lineage::Fresh => next_by_clock(tracked.highest_shape, now),
            Lineage::Added(_) | Lineage::Changed { .. } => tracked.table.shape + u64::from(is_new),
        };
        tracked.highest_shape = tracked.highest_shape.max(tracked.table.shape);
        tracked.is_first_capture = false;
        if let Some(form) = self.set_form(name, mould).filter(|_| is_new) {
            self.announce(Shape {
                table: name.clone(),
                number: form.shape,
                at,
                route: Arc::clone(&form.route),
                topic: String::new(),
                layout: Arc::clone(&form.layout),
                lineage,
                shaped: form.shaped().cloned(),
            });
        }
    }

    fn set_form(
        &mut self,
        name: &TableName,
        Mould { model, shaper, layout, .. }: Mould,
    ) -> Option<Arc<Form>> {
        let tracked = self.tables.get_mut(name)?;
        let (shape, route) = (tracked.table.shape, Arc::clone(&tracked.table.route));
        (tracked.table.knows_generated, tracked.table.dropped_at) = (true, None);
        tracked.last_shaped =
            shaper.as_ref().map(|it| (Arc::clone(&layout), Arc::clone(&it.shaped)));
        shaper.iter().for_each(|shaper| self.settings.rulebook.note_use(&route.target, shaper));
        tracked.table.inherited_hidden.clear();
        tracked.lane = self.topics.lane_for(&route, name);
        tracked.form = Some(Arc::new(Form { shape, route, model, layout, shaper }));
        tracked.form.clone()
    }
}
