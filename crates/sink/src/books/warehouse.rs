//! The books as tables. Each call is a few statements, for any number of targets.

use std::collections::HashMap;
use std::sync::Arc;

use skidway_core::{Fault, Millis, Mode, Usage, stored};
use skidway_warehouse::{
    Books, Claim, Dialect, Part, Purpose, Session, StatusRow, Survey, Warehouse, mode_changed,
};

use super::{Findings, Keeper, Site, Unstored, progress_in};
use crate::feed::Feed;
use crate::job::{Job, Loaded};
use crate::plan::Plan;
use crate::{Progress, Settings};

pub(super) struct WarehouseKeeper {
    session: Box<dyn Session>,
    dialect: Arc<dyn Dialect>,
    is_service: bool,
    pipeline: String,
    /// Whether this session has shown that Skidway's own tables exist.
    has_own_tables: bool,
}

impl WarehouseKeeper {
    pub fn open(warehouse: &dyn Warehouse, settings: &Settings) -> Result<Self, Fault> {
        Ok(Self {
            session: warehouse.connect(&Purpose::new(&settings.name, "", "bookkeeping"))?,
            dialect: warehouse.dialect(),
            is_service: warehouse.terms().is_service,
            pipeline: settings.pipeline.clone(),
            has_own_tables: false,
        })
    }

    fn books(&mut self) -> Books<'_> {
        Books { session: &mut *self.session, dialect: &*self.dialect }
    }

    fn claim(&mut self, feeds: &mut [(&Plan, &mut Feed)], now: Millis) -> Result<(), Fault> {
        let mut unclaimed = Vec::from_iter(feeds.iter_mut().filter(|(_, it)| it.claim.is_none()));
        if unclaimed.is_empty() {
            return Ok(());
        }
        let highest = self.books().read_claims()?;
        let claims = Vec::from_iter(unclaimed.iter().map(|(Plan { topic, .. }, _)| {
            // The random part keeps two sinks that race from taking the same number.
            let least = highest.get(topic).map_or(0, |number| number + 1).max(now * 1000);
            Claim { topic: topic.clone(), number: least + fastrand::u64(..1000) }
        }));
        self.books().write_claims(&claims)?;
        for ((_, feed), claim) in unclaimed.iter_mut().zip(claims) {
            (feed.claim, feed.is_in_doubt, feed.may_have_strays) = (Some(claim), true, true);
        }
        Ok(())
    }

    fn site(
        &self,
        (plan, feed): (&Plan, &Feed),
        text: Option<&String>,
        survey: &mut Survey,
    ) -> Result<Site, Fault> {
        let (stored, mode, dialect) = (progress_in(text, plan)?, plan.writing.mode, &*self.dialect);
        let spent = [stored.as_ref().and_then(|it| it.handover), feed.account.spent_handover];
        if let Some(handover) = plan.handover.as_ref().filter(|it| !spent.contains(&Some(it.time)))
        {
            survey.hand_over(dialect, plan.occupant(), &handover.identity);
        }
        let place = survey.place(dialect, plan.occupant(), stored.as_ref().map(|it| &it.tables));
        let place = place.map_err(|fault| plan.as_awaiting_adoption(fault))?;
        let needs_log = |progress: &Progress| mode == Mode::Append || progress.log.has_unmerged();
        let progress = stored.filter(|progress| {
            place.is_as_loaded(Part::Rows)
                && (place.is_as_loaded(Part::Log) || !needs_log(progress))
        });
        // A table that equals its source can start to keep deleted rows, but not the reverse.
        if progress.as_ref().is_some_and(|it| it.mode != mode && it.mode != Mode::Merge) {
            return Err(mode_changed(&place.names.visible, mode));
        }
        let progress = progress.unwrap_or_default();
        Ok(Site { place, progress, has_stored_progress: text.is_some() })
    }
}

impl Keeper for WarehouseKeeper {
    fn survey(
        &mut self,
        mut feeds: Vec<(&Plan, &mut Feed)>,
        now: Millis,
    ) -> Result<Findings, Fault> {
        let targets = feeds.iter().map(|(plan, _)| &plan.route.target);
        let mut survey =
            Survey::take(&mut *self.session, &*self.dialect, self.is_service, targets)?;
        self.has_own_tables = true;
        feeds.retain(|(_, feed)| feed.loading.is_none());
        if self.is_service {
            self.claim(&mut feeds, now)?;
        }
        // Only now, when no predecessor can start to change it.
        let stored = self.books().read_progress()?;
        let sites = feeds.into_iter().map(|(plan, feed)| {
            (plan.topic.clone(), self.site((plan, feed), stored.get(&plan.topic), &mut survey))
        });
        Ok(Findings { sites: sites.collect(), is_status_lost: survey.status_is_new })
    }

    fn store(&mut self, loads: &[(Job, Loaded)]) -> Result<HashMap<String, Unstored>, Fault> {
        let number = |job: &Job| job.claim.as_ref().map(|claim| claim.number);
        let entries = loads.iter().map(|(job, loaded)| {
            (job.plan.topic.as_str(), stored::encode(&loaded.progress), number(job))
        });
        self.books().write_progress(&Vec::from_iter(entries))?;
        self.has_own_tables = true;
        // A statement whose claim is void changes nothing, and does not say so.
        let claims = if self.is_service { self.books().read_claims()? } else { Default::default() };
        let mut void = HashMap::new();
        for (job, _) in loads {
            let topic = &job.plan.topic;
            let drops_log =
                job.uses_log() && job.task.merges && job.plan.writing.mode != Mode::Append;
            if claims.get(topic).copied() != number(job) {
                void.insert(topic.clone(), Unstored::Void);
            } else if drops_log && let Err(fault) = self.books().drop_table(&job.place.names.log) {
                // The table's next load drops it.
                let code = fault.code;
                tracing::warn!(topic, code, "a merged backlog was left behind: {fault}");
            }
        }
        Ok(void)
    }

    fn write_status(
        &mut self,
        rows: &[StatusRow],
        _: Option<&[StatusRow]>,
        now: Millis,
    ) -> Result<(), Fault> {
        if !self.has_own_tables {
            Survey::take(&mut *self.session, &*self.dialect, self.is_service, std::iter::empty())?;
        }
        let (pipeline, is_whole) = (self.pipeline.clone(), !self.is_service);
        match is_whole || !rows.is_empty() {
            true => self.books().write_status(&pipeline, rows, is_whole, now),
            false => Ok(()),
        }
    }

    fn take_usage(&mut self) -> Usage {
        self.session.take_usage()
    }
}
