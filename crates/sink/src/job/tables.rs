//! What a load does before it writes rows.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use skidway_core::{Fault, Mode, Origin, stored};
use skidway_warehouse::{
    Books, Claim, Dialect, Loader, Part, Session, TableSpec, Warehouse, column_name,
};

use super::Job;
use crate::Progress;
use crate::member::Member;
use crate::plan::Plan;
use crate::reshaping::Reshaping;

impl Job {
    /// Creates the schema, and forgets progress that is not true of these tables.
    pub(super) fn make_way(
        &self,
        warehouse: &dyn Warehouse,
        session: &mut dyn Session,
    ) -> Result<(), Fault> {
        let dialect = &*warehouse.dialect();
        if !self.place.has_schema {
            let schema = &self.place.names.rows.schema;
            let mut created =
                self.shared.new_schemas.lock().unwrap_or_else(PoisonError::into_inner);
            if !created.contains(schema) {
                session.execute(&[dialect.create_schema(schema)])?;
                created.insert(schema.clone());
            }
        } else if !self.place.has(Part::Rows) {
            warehouse.vet_schema(&self.place.names.rows.schema)?;
        }
        let (mut books, topic) = (Books { session, dialect }, &self.plan.topic);
        // DDL cannot carry the claim as DML does.
        if let Some(claim) = self.claim.as_ref().filter(|_| self.alters_tables())
            && books.read_claims()?.get(topic) != Some(&claim.number)
        {
            return Err(Claim::lost(&self.place.names.visible));
        }
        // Once rows are marked as outdated, nothing but the whole replay may follow, whatever is ordered.
        if self.rebuilds() {
            let claim = self.claim.as_ref().map(|claim| claim.number);
            books.write_progress(&[(topic, stored::encode(&self.loaded), claim)])?;
        }
        if !self.has_stored_progress || !self.loaded.members.is_empty() {
            return Ok(());
        }
        match &self.claim {
            // If a user has described a table, only its stored identity says that it is ours.
            Some(claim) if self.place.has(Part::Rows) || self.place.has(Part::Log) => {
                let tables = self.place.identities.clone();
                let nothing_loaded = stored::encode(&Progress { tables, ..Progress::default() });
                books.write_progress(&[(topic, nothing_loaded, Some(claim.number))])
            }
            claim => books.forget_progress(topic, claim.as_ref()),
        }
    }

    fn alters_tables(&self) -> bool {
        let is_changing = self.has_new_shapes()
            || self.has_other_members()
            || self.rebuilds()
            || self.loaded.mode != self.plan.writing.mode;
        let drops = !self.former_columns().is_empty();
        self.is_log_stale() || (self.place.has(Part::Rows) && (is_changing || drops))
    }

    /// Whether a backlog was merged, and left behind.
    fn is_log_stale(&self) -> bool {
        self.place.has(Part::Log)
            && self.plan.writing.mode != Mode::Append
            && !self.loaded.log.has_unmerged()
    }

    /// Creates the tables that are missing, and gives the others the plan's shapes.
    pub(super) fn prepare_tables(
        &self,
        loader: &mut Loader<'_>,
        dialect: &dyn Dialect,
        spec: &TableSpec,
        reshaping: &Reshaping<'_>,
        progress: &mut Progress,
    ) -> Result<(), Fault> {
        let (place, is_append) = (&self.place, spec.mode == Mode::Append);
        let is_log_stale = self.is_log_stale();
        let parts = if self.uses_log() { &[Part::Rows, Part::Log][..] } else { &[Part::Rows] };
        let exists = |part| place.has(part) && !(part == Part::Log && is_log_stale);
        if self.is_probe && place.has(Part::Rows) {
            loader.probe(Part::Rows)?;
        }
        if is_log_stale {
            loader.drop_table(Part::Log)?;
        }
        let is_new_mode = self.loaded.mode != spec.mode;
        let has_new_columns = self.has_new_shapes() || progress.joined != self.loaded.joined;
        let purges = self.purges();
        // Rows from before the table was fan-in do not say whose they are.
        let owner = self
            .loaded
            .joined
            .is_none()
            .then(|| self.loaded.members.first().map_or(&self.plan.owner, |it| &it.origin));
        let mut steps = &reshaping.steps[..];
        if place.is_handed_over {
            // It was checked against the present columns, so no earlier shape says anything of it.
            steps = &[];
            let shape = self.plan.members[0].current().number;
            loader.take_over(shape, &self.plan.occupant().comment())?;
            tracing::info!(table = %place.names.visible, "adopted the table");
        }
        for &part in parts {
            if !exists(part) {
                loader.create(part, &self.plan.occupant().comment())?;
                continue;
            }
            // The steps would renumber the rows, and without an origin they can be purged only after them.
            let is_anonymous = spec.fan_in && owner.is_some();
            loader.purge(part, if is_anonymous { &[] } else { &purges })?;
            if has_new_columns || is_new_mode || self.rebuilds() {
                loader.evolve(part, steps, owner)?;
            }
            loader.purge(part, if is_anonymous { &purges } else { &[] })?;
        }
        if !place.has(Part::Rows) {
            tracing::info!(table = %place.names.visible, "created the table");
        } else if reshaping.key_may_differ {
            loader.delete_shared_keys()?;
        }
        if place.has(Part::Rows) && is_new_mode && spec.mode == Mode::SoftDelete {
            loader.flag_as_present()?;
        }
        if is_append && (!place.has_view || has_new_columns) {
            loader.define_view()?;
        }
        let former = Vec::from_iter(
            self.former_columns().into_iter().map(|name| column_name(dialect, name)),
        );
        for &part in parts.iter().filter(|&&part| exists(part)) {
            loader.drop_columns(part, &former)?;
        }

        if progress.members.is_empty() {
            progress.partitioning = spec.partition.and(self.plan.writing.partition_by.clone());
            progress.log.merged_at = if is_append { self.shared.now } else { 0 };
        }
        if progress.members.is_empty() || !parts.iter().all(|&part| exists(part)) {
            progress.tables = loader.identify(parts)?;
            // No entry means just this one.
            if progress.tables.iter().eq([(&self.plan.route.target.table, &String::new())]) {
                progress.tables.clear();
            }
        }
        Ok(())
    }

    /// Those that this load is to drop. Until a copy has ended, one may hold a renamed column's values.
    fn former_columns(&self) -> BTreeSet<&String> {
        let Plan { members, held, writing, .. } = &*self.plan;
        let is_due =
            (self.has_new_shapes() || self.has_other_members() || !self.new_floors().is_empty())
                && !held.iter().any(|held| held.member.is_replicated)
                && !members.iter().any(|member| {
                    member.awaits_floor && (member.is_replicated || !self.plan.route.fan_in)
                });
        members
            .iter()
            .filter(|_| is_due)
            .flat_map(|member| member.former_columns(writing.on_drop))
            .collect()
    }

    fn purges(&self) -> Vec<(&Origin, u64)> {
        let applied =
            |member: &Member| self.loaded.member(&member.origin).map_or(0, |it| it.purged);
        let members =
            self.plan.members.iter().filter(|member| member.purged_through > applied(member));
        members.map(|member| (&member.origin, member.purged_through)).collect()
    }

    /// Whether a source table has joined, left, or been purged.
    pub(super) fn has_other_members(&self) -> bool {
        let loaded = self.loaded.members.iter().map(|it| (&it.origin, it.purged));
        !self.plan.members.iter().map(|it| (&it.origin, it.purged_through)).eq(loaded)
    }

    pub(super) fn has_new_shapes(&self) -> bool {
        let applied = |member: &Member| self.loaded.member(&member.origin).map(|it| it.shape);
        self.plan.members.iter().any(|member| applied(member) < Some(member.current().number))
    }
}
