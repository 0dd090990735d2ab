//! One table's load, which runs on a thread of its own: its columns, its rows, then its floors.

mod files;
mod log;
mod replay;
mod tables;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use skidway_core::{ByPartition, Fault, Generations, Millis, Mode, Origin, Signal, Usage};
use skidway_warehouse::{Claim, Depot, Floor, Loader, Part, Place, Purpose, Session, Warehouse};

use crate::Progress;
use crate::arrivals::Arrivals;
use crate::member::Member;
use crate::pass::{Pass, SetAside};
use crate::plan::Plan;
use crate::progress::MemberProgress;
use crate::records::Records;
use crate::reshaping::Reshaping;
use crate::task::Task;

/// What the loads that start together have in common.
pub(crate) struct Shared {
    pub depot: Depot,
    pub destination: String,
    pub merge_bytes: Option<usize>,
    /// The schemas that one of them has created.
    pub new_schemas: Mutex<HashSet<String>>,
    pub now: Millis,
}

/// It needs nothing of the sink, and changes nothing in it.
pub struct Job {
    pub(crate) shared: Arc<Shared>,
    pub(crate) plan: Arc<Plan>,
    pub(crate) task: Task,
    pub(crate) place: Place,
    pub(crate) loaded: Progress,
    pub(crate) records: Records,
    /// Whether retention has taken records from before those.
    pub(crate) has_gap: bool,
    /// Those seen below the task's offsets.
    pub(crate) generations: ByPartition<Generations>,
    pub(crate) claim: Option<Claim>,
    pub(crate) lost: Signal,
    pub(crate) is_in_doubt: bool,
    pub(crate) may_have_strays: bool,
    /// Whether the last try failed, so that this one should find out cheaply if it would too.
    pub(crate) is_probe: bool,
    /// Whether the warehouse has progress for the topic, true or not.
    pub(crate) has_stored_progress: bool,
}

pub struct Outcome {
    pub(crate) job: Job,
    pub(crate) result: Result<Loaded, Fault>,
    pub(crate) has_stopped_strays: bool,
    pub(crate) load_usage: Usage,
    /// What merging an `append` table's log used besides.
    pub(crate) merge_usage: Usage,
}

pub(crate) struct Loaded {
    /// To be stored, once what was set aside has been dealt with.
    pub progress: Progress,
    pub rows: u64,
    pub set_aside: SetAside,
    /// The source tables that must be copied again.
    pub copies: Vec<Origin>,
}

impl Job {
    pub fn run(self) -> Outcome {
        let (mut has_stopped_strays, mut load_usage, mut merge_usage) = Default::default();
        let mut load = |warehouse: &dyn Warehouse| {
            let name = self.place.names.visible.to_string();
            let purpose = Purpose::new(&self.shared.destination, &self.plan.topic, name);
            let mut session = warehouse.connect(&purpose)?;
            let mut before_merge = None;
            let strays = if self.may_have_strays { session.stop_strays() } else { Ok(()) };
            has_stopped_strays = strays.is_ok();
            let result =
                strays.and_then(|()| self.load(warehouse, &mut *session, &mut before_merge));
            (load_usage, merge_usage) = match (before_merge, session.take_usage()) {
                (Some(before), rest) => (before, rest),
                (None, all) => (all, Usage::default()),
            };
            result
        };
        let result = match &self.shared.depot {
            _ if self.lost.is_raised() => Err(Claim::lost(&self.place.names.visible)),
            Depot::Warehouse(warehouse) => load(&**warehouse),
            Depot::Bucket(bucket) => self.write_files(&**bucket),
        };
        Outcome { job: self, result, has_stopped_strays, load_usage, merge_usage }
    }

    fn load(
        &self,
        warehouse: &dyn Warehouse,
        session: &mut dyn Session,
        before_merge: &mut Option<Usage>,
    ) -> Result<Loaded, Fault> {
        let (plan, task, now) = (&*self.plan, &self.task, self.shared.now);
        let dialect = &*warehouse.dialect();
        // The plan may have come while another load was under way, and so not have been vetted.
        plan.vet(&self.loaded)?;
        let spec = plan.spec(dialect, &self.loaded)?;
        let is_append = spec.mode == Mode::Append;
        self.make_way(warehouse, session)?;

        let names = &self.place.names;
        let mut loader = Loader::new(session, dialect, names, &spec, self.claim.as_ref(), now);
        let mut progress = self.loaded.clone();
        progress.joined =
            spec.fan_in.then(|| progress.joined.take().unwrap_or_default().with(dialect, &spec));
        let reshaping = Reshaping::new(
            plan,
            &self.loaded,
            (self.place.has(Part::Rows), self.is_in_doubt),
            progress.joined.as_ref(),
            dialect,
        )?;
        self.prepare_tables(&mut loader, dialect, &spec, &reshaping, &mut progress)?;
        if self.loaded.replaying.is_some() {
            loader.overwrite();
        }
        self.begin_rebuild(&mut loader)?;
        let floors = self.new_floors();
        // Changes below a floor are told apart as they are merged, so an empty table needs none.
        let is_empty = !self.place.has(Part::Rows)
            || (task.merges && self.loaded.is_gathering && loader.is_empty()?);

        let (generations, row_bytes) = (self.generations.clone(), warehouse.terms().row_bytes);
        let arrivals =
            Arrivals::new(plan, &self.loaded, &spec, dialect, generations, row_bytes, now);
        let mut pass = Pass::new(&self.records, arrivals, &names.visible);
        if self.uses_log() {
            self.append(&mut loader, &mut pass, &floors, &mut progress)?;
        } else {
            pass.merge(&mut loader, self.merge_bytes())?;
            loader.apply_floors(if is_empty { &[] } else { &floors })?;
        }
        self.advance_members(&mut progress);
        if self.uses_log() && task.merges && !(is_append && self.rebuilds()) {
            *before_merge = is_append.then(|| loader.take_usage());
            self.merge_log(&mut loader, &mut progress, is_empty)?;
        }
        self.end_rebuild(&mut loader, &mut progress)?;
        let through = task.trim_through.map(|through| through.min(progress.log.merged));
        if let Some(through) = through.filter(|&through| through > progress.log.trimmed) {
            loader.trim(through)?;
            progress.log.trimmed = through;
        }
        (progress.is_gathering, progress.style) = (task.is_gathering, dialect.style());
        Ok(self.conclude(progress, pass.finish(), reshaping.copies))
    }

    fn advance_members(&self, progress: &mut Progress) {
        progress.members = self.plan.members.iter().map(|member| self.advance(member)).collect();
        progress.skipped = self.plan.skipped().into_iter().cloned().collect();
    }

    /// Moves the progress past the records, given what became of them.
    fn conclude(
        &self,
        mut progress: Progress,
        (rows, generations, set_aside): (u64, ByPartition<Generations>, SetAside),
        copies: Vec<&Origin>,
    ) -> Loaded {
        let (plan, task) = (&*self.plan, &self.task);
        // With no watermark there was nothing to read.
        if !plan.lives.is_empty() {
            progress.offset = task.offsets.iter().map(|offsets| offsets.end).collect();
            (progress.lives, progress.generations) = (plan.lives.clone(), generations);
        }
        progress.count_letters(&set_aside.counts);
        progress.replaying.take_if(|_| self.ends_replay());
        progress.replaying.iter_mut().for_each(|replaying| replaying.is_whole &= !self.has_gap);
        progress.mode = plan.writing.mode;
        progress.handover = plan.handover.as_ref().map(|handover| handover.time);
        let copies = copies.into_iter().chain(self.lacking_rows()).cloned().collect();
        Loaded { progress, rows, set_aside, copies }
    }

    /// The source tables that were streamed to be adopted, if this load began with no such table.
    fn lacking_rows(&self) -> impl Iterator<Item = &Origin> {
        let is_new = |member: &&Member| {
            member.lacks_first_copy
                && !self.place.is_handed_over
                && self.loaded.member(&member.origin).is_none()
        };
        self.plan.members.iter().filter(is_new).map(|member| &member.origin)
    }

    /// Whether what it costs says little about the table's next load.
    pub(crate) fn is_exceptional(&self) -> bool {
        let is_append = self.plan.writing.mode == Mode::Append;
        match self.loaded.is_first_load() {
            true => self.loaded.is_gathering && self.task.merges && !is_append,
            false => {
                self.has_new_shapes()
                    || self.loaded.replaying.is_some()
                    || (!is_append && (!self.task.merges || !self.new_floors().is_empty()))
            }
        }
    }

    /// Whether changes go through the log. Once one has, the rest must follow it.
    pub(crate) fn uses_log(&self) -> bool {
        self.plan.writing.mode == Mode::Append
            || self.loaded.log.has_unmerged()
            || !(self.task.merges || self.task.offsets.iter().all(Range::is_empty))
    }

    fn advance(&self, member: &Member) -> MemberProgress {
        let before = self.loaded.member(&member.origin).and_then(|member| member.floor);
        MemberProgress {
            floor: if self.task.is_complete || self.loaded.has_skipped(&member.origin) {
                member.floor
            } else {
                before
            },
            ..member.progress()
        }
    }

    fn new_floors(&self) -> Vec<Floor<'_>> {
        let applied = |member: &Member| self.loaded.member(&member.origin).and_then(|it| it.floor);
        // A table whose records were passed over keeps its rows until the copy that it now gets.
        let is_new = |member: &&Member| {
            self.task.is_complete
                && member.floor > applied(member)
                && !self.loaded.has_skipped(&member.origin)
        };
        let members = self.plan.members.iter().filter(is_new);
        members
            .filter_map(|member| Some(Floor { origin: &member.origin, stamp: member.floor? }))
            .collect()
    }

    fn merge_bytes(&self) -> usize {
        self.shared.merge_bytes.unwrap_or(usize::MAX)
    }
}
