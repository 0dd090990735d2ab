//! The reads of a copy: each takes a place, passes a fence, and fills the place or gives it up.

use std::sync::Arc;

use skidway_core::control::Turn;
use skidway_core::stored::Hex;
use skidway_core::{Batch, Class, Condition, Fault, Millis, Position, SortKey, TableName};
use skidway_envelope::Records;
use skidway_mysql::{Chunk, Cursor, Fence, Read, Selection, TABLE_CHANGED};

use super::{Action, Extractor};
use crate::outbox::LaneId;
use crate::table::{FAILURES_BEFORE_PAUSE, KeyRange, Tracked};
use crate::{Form, Page};

/// The longest that changes wait behind a place.
const PATIENCE: Millis = 5000;
/// Rows may be huge, so a table's reads start small and grow.
const FIRST_LIMIT: u64 = 1024;
const CHUNKS_PER_RANGE: u64 = 8;
const KEYS_PER_READ: usize = 500;
const RETRY_STEP: Millis = 250;
const SLOW_JOB_INTERVAL: Millis = 1000;

pub type JobId = u64;

#[derive(Debug)]
pub struct Job {
    pub id: JobId,
    pub table: TableName,
    pub form: Arc<Form>,
    pub work: Work,
}

#[derive(Debug)]
pub enum Work {
    /// Answer with what a [`crate::ChunkBuilder`] makes of the rows.
    Read { read: Read, stamp: SortKey, max_bytes: usize },
    /// The same for a table without a key. Only the first page of a snapshot does the `read`.
    Page { read: Read, page: Page, stamp: SortKey, max_bytes: usize },
    /// Find the key that is `skip` rows on, so that what precedes it can be read in parallel.
    Split { after: Option<Cursor>, skip: u64, conditions: Vec<Condition> },
}

#[derive(Debug)]
pub enum Outcome {
    Read {
        records: Records,
        chunk: Chunk,
        /// With those that a filter has left out.
        rows_read: u64,
    },
    Split(Option<Cursor>),
    /// The listed keys cannot be read one by one.
    NeedsCopy,
    /// The rows of this many keys do not fit in a chunk.
    TooMany(usize),
}

#[derive(Debug, Clone, PartialEq)]
enum Task {
    Range(KeyRange),
    Split(KeyRange),
    Keys(Vec<Hex>),
}

#[derive(Debug)]
pub(super) struct Running {
    table: TableName,
    lane: LaneId,
    /// None once it has been abandoned. It keeps its slot until it returns.
    task: Option<Task>,
    started: Millis,
    /// The transaction that its fence proves to be visible.
    proof: Option<Position>,
    /// Read, but waiting for the stream to reach the head that it saw.
    result: Option<(Records, Chunk)>,
}

impl Extractor {
    pub fn finished(&mut self, id: JobId, outcome: Result<Outcome, Fault>) {
        self.next_chores = 0;
        let Some(mut job) = self.copies.jobs.remove(&id) else {
            return;
        };
        if let (Ok(Outcome::Read { rows_read, .. }), Some(rate)) =
            (&outcome, self.settings.max_rows_per_second)
        {
            let millis = *rows_read as f64 * 1000.0 / rate as f64;
            self.copies.paid_until = self.copies.paid_until.max(job.started as f64) + millis;
        }
        if let Ok(Outcome::Read { rows_read, .. }) = &outcome
            && self
                .tables
                .get(&job.table)
                .is_some_and(|it| it.reads.is_charged && it.table.copy.is_some())
        {
            self.cascades.allowance.charge(&job.table, *rows_read);
        }
        match (outcome, &job.task) {
            (_, None) => {}
            (Ok(Outcome::Read { records, chunk, .. }), _) => {
                self.visibility.passed(job.proof.filter(|_| chunk.fenced));
                job.result = Some((records, chunk));
                self.copies.jobs.insert(id, job);
            }
            (Ok(Outcome::Split(at)), Some(Task::Split(range))) => self.split(&job.table, range, at),
            (Err(_), Some(Task::Split(range))) => self.split(&job.table, range, None),
            (outcome, _) => {
                self.outbox.fill(job.lane, id, Batch::default());
                match outcome {
                    Err(fault) => self.read_failed(&job.table, fault),
                    Ok(Outcome::TooMany(count)) => {
                        let fewer = Some(count.div_ceil(4));
                        self.tables.entry(job.table).and_modify(|it| it.reads.key_limit = fewer);
                    }
                    Ok(_) => self.want_copy(&job.table, "some rows could not be read again by key"),
                }
            }
        }
    }

    pub(super) fn start_jobs(&mut self) {
        if self.copies.wanted.is_empty() || self.barriers.closed || !self.is_nearly_caught_up() {
            return;
        }
        if self.copies.is_replica_behind || (self.now as f64) < self.copies.paid_until {
            return;
        }
        while self.copies.jobs.len() < self.settings.parallel && self.now >= self.copies.next_job {
            // Idle tables first, so that one large table does not keep the rest waiting.
            let is_idle = |name: &&TableName| self.tasks_of(name).next().is_none();
            let mut names = self.copies.wanted.iter().filter(is_idle).chain(&self.copies.wanted);
            let Some((name, (task, run))) =
                names.find_map(|name| Some((name.clone(), self.next_task(name)?)))
            else {
                return;
            };
            self.start_job(name, task, run);
            if self.now < self.copies.slow_until {
                self.copies.next_job = self.now + SLOW_JOB_INTERVAL;
            }
        }
    }

    /// Fills each place whose chunk has been read, once no DDL can have come before that read.
    pub(super) fn fill_places(&mut self) {
        let position = self.position();
        let is_due =
            |job: &Running| job.result.as_ref().is_some_and(|(_, chunk)| chunk.head <= position);
        while let Some((&id, _)) = self.copies.jobs.iter().find(|(_, job)| is_due(job)) {
            let job = self.copies.jobs.remove(&id);
            let Some(Running {
                table,
                lane,
                task: Some(task),
                result: Some((mut records, chunk)),
                ..
            }) = job
            else {
                continue;
            };
            self.note_flaws(&table, lane, &mut records);
            self.note_progress(&table, &task, &records.batch, chunk.resume_after);
            if self.tables[&table].is_keyless() {
                self.note_page(&table);
                self.outbox.push(lane, &mut records.batch);
            } else {
                self.outbox.fill(lane, id, records.batch);
            }
            self.conclude_copies(&table);
            self.note_pace(&table);
            self.next_chores = 0;
        }
    }

    /// The stream never waits long for a chunk: that is read again later, smaller.
    pub(super) fn give_up_slow_places(&mut self) {
        let is_full = self.outbox.held_bytes() > self.settings.queue_memory;
        let slow = self.copies.jobs.iter().filter(|(id, job)| {
            (is_full || self.now > job.started + PATIENCE)
                && self.outbox.holds_back_records(job.lane, **id)
        });
        for (id, name) in slow.map(|(id, job)| (*id, job.table.clone())).collect::<Vec<_>>() {
            tracing::debug!(table = %name, "gave up a chunk's place");
            self.abandon(id);
            if let Some(tracked) = self.tables.get_mut(&name) {
                tracked.reads.limit = tracked.reads.limit.div_ceil(2);
            }
        }
    }

    pub(super) fn abandon_jobs(&mut self, name: &TableName) {
        let of_table = self.copies.jobs.iter().filter(|(_, job)| job.table == *name);
        of_table.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.abandon(id));
        self.discard_snapshot(name);
    }

    pub(super) fn abandon(&mut self, id: JobId) {
        let Some(job) = self.copies.jobs.get_mut(&id) else {
            return;
        };
        job.task = None;
        self.outbox.fill(job.lane, id, Batch::default());
        if job.result.is_some() {
            self.copies.jobs.remove(&id);
        }
    }

    fn tasks_of(&self, name: &TableName) -> impl Iterator<Item = &Task> {
        self.copies
            .jobs
            .values()
            .filter(move |job| job.table == *name)
            .filter_map(|job| job.task.as_ref())
    }

    /// The table's next task, and its run.
    fn next_task(&self, name: &TableName) -> Option<(Task, u64)> {
        let tracked @ Tracked { table, reads, .. } =
            &**self.tables.get(name).filter(|tracked| tracked.retry_at <= self.now)?;
        let is_stored = |run: &u64| *run <= self.copies.stored_run;
        if let Some(reread) = &table.reread
            && let Some(run) = reread.run.filter(is_stored)
            && !self.tasks_of(name).any(|task| matches!(task, Task::Keys(_)))
        {
            let count = reads.key_limit.unwrap_or(KEYS_PER_READ);
            return Some((Task::Keys(reread.keys.iter().take(count).cloned().collect()), run));
        }
        let copy = table.running_copy()?;
        let run = copy.began.map(|stamp| stamp.0[3]).filter(is_stored)?;
        let is_busy = |range: &KeyRange| {
            self.tasks_of(name)
                .any(|task| matches!(task, Task::Range(busy) | Task::Split(busy) if busy == range))
        };
        let range = copy.ranges.iter().find(|range| !is_busy(range))?.clone();
        // Most tables end within their first chunk, and are never split. With conditions, only a
        // range's end keeps a read from scanning the whole table for a few rows.
        let is_worth_it =
            !copy.conditions.is_empty() || (range.after.is_some() && self.settings.parallel > 1);
        let splits =
            is_worth_it && range.through.is_none() && !reads.unsplittable && !tracked.is_keyless();
        Some((if splits { Task::Split(range) } else { Task::Range(range) }, run))
    }

    fn start_job(&mut self, name: TableName, task: Task, run: u64) {
        self.copies.last_job += 1;
        let (id, stamp, chunk_rows) =
            (self.copies.last_job, self.boundary().sort_key(run), self.settings.chunk_rows);
        let tracked = self.tables.get_mut(&name);
        let Some((form, lane, tracked)) =
            tracked.and_then(|it| Some((it.form.clone()?, it.lane?, it)))
        else {
            self.copies.wanted.remove(&name);
            return;
        };
        let Tracked { changed_at, reads, table, .. } = &mut **tracked;
        if reads.limit == 0 {
            reads.limit = chunk_rows.min(FIRST_LIMIT);
        }
        let (fence, proof) = match form.model.is_transactional() {
            true => self.visibility.fence(*changed_at),
            // Other engines change a row before they log it.
            false => (Fence::None, None),
        };
        let max_bytes = self.settings.chunk_memory / self.settings.parallel;
        let conditions = table.copy.as_ref().map(|it| it.conditions.clone()).unwrap_or_default();
        let request = |selection| Read {
            table: name.clone(),
            model: Arc::clone(&form.model),
            selection,
            conditions: conditions.clone(),
            fence: fence.clone(),
            as_shown: false,
        };
        let mut read = |selection| {
            self.outbox.take_place(lane, id);
            Work::Read { read: request(selection), stamp, max_bytes }
        };
        let work = match task.clone() {
            // It takes no place, as no change has the key of any of its rows.
            Task::Range(KeyRange { after, .. }) if form.layout.is_numbered() => Work::Page {
                read: request(Selection::Whole),
                page: tracked.next_page(after),
                stamp,
                max_bytes,
            },
            Task::Range(KeyRange { after, through }) => {
                read(Selection::Range { after, through, limit: reads.limit })
            }
            Task::Keys(keys) => read(Selection::Keys(keys.into_iter().map(|key| key.0).collect())),
            Task::Split(KeyRange { after, .. }) => {
                Work::Split { after, skip: reads.limit * CHUNKS_PER_RANGE, conditions }
            }
        };
        self.actions.push_back(Action::Run(Job { id, table: name.clone(), form, work }));
        let running =
            Running { table: name, lane, task: Some(task), started: self.now, proof, result: None };
        self.copies.jobs.insert(id, running);
    }

    fn split(&mut self, name: &TableName, range: &KeyRange, at: Option<Cursor>) {
        let Some(tracked) = self.edit(name) else {
            return;
        };
        tracked.reads.unsplittable = at.is_none();
        if let Some(copy) = tracked.table.copy.as_mut().filter(|_| at.is_some())
            && let Some(tail) = copy.ranges.last_mut().filter(|tail| *tail == range)
        {
            tail.through.clone_from(&at);
            copy.ranges.push(KeyRange { after: at, through: None });
        }
    }

    fn note_progress(
        &mut self,
        name: &TableName,
        task: &Task,
        batch: &Batch,
        resume_after: Option<Cursor>,
    ) {
        let (max_bytes, chunk_rows) =
            (self.settings.chunk_memory / self.settings.parallel, self.settings.chunk_rows);
        let Some(Tracked { table, reads, .. }) = self.edit(name) else {
            return;
        };
        (reads.failures, reads.last_failure) = (0, None);
        match (task, &mut table.copy, &mut table.reread) {
            (Task::Keys(keys), _, Some(reread)) => {
                reads.key_limit = reads.key_limit.map(|limit| KEYS_PER_READ.min(limit * 2));
                reread.keys.retain(|key| keys.binary_search(key).is_err())
            }
            (Task::Range(range), Some(copy), _) => {
                let Some(index) = copy.ranges.iter().position(|known| known == range) else {
                    return;
                };
                match resume_after {
                    Some(cursor) => copy.ranges[index].after = Some(cursor),
                    None => drop(copy.ranges.remove(index)),
                }
                table.copied_rows += batch.len() as u64;
                // As many rows of this size as would nearly fill a chunk, but no sudden jump.
                let fitting = (max_bytes * 3 / 4 * batch.len())
                    .checked_div(batch.byte_size())
                    .map_or(u64::MAX, |rows| rows as u64);
                reads.limit = fitting.min(reads.limit * 2).clamp(1, chunk_rows);
            }
            _ => {}
        }
    }

    fn note_pace(&mut self, name: &TableName) {
        let Some(Tracked { table, reads, .. }) = self.tables.get_mut(name).map(Box::as_mut) else {
            return;
        };
        // How many rows meet a condition is not known.
        if table.copy.as_ref().is_none_or(|copy| !copy.conditions.is_empty()) {
            return;
        }
        let Some((since, rows_then)) = reads.measured_since else {
            reads.measured_since = Some((self.now, table.copied_rows));
            // Not sooner, since most tables end within their first chunk.
            return self.actions.push_back(Action::Estimate(name.clone(), None));
        };
        let left = table.estimated_rows.checked_sub(table.copied_rows);
        let rate = table.copied_rows.saturating_sub(rows_then) as f64
            / self.now.saturating_sub(since) as f64;
        reads.seconds_left = left
            .filter(|_| rate.is_normal())
            .map(|rows| (rows as f64 / rate / 1000.0).ceil() as u64);
    }

    /// A read may fail only because the stream has yet to show some DDL, so it is tried again first.
    fn read_failed(&mut self, name: &TableName, fault: Fault) {
        let now = self.now;
        let Some(Tracked { reads, retry_at, table, .. }) = self.edit(name) else {
            return;
        };
        // Reads that were in flight together fail together, and count once.
        reads.failures += u32::from(*retry_at <= now);
        // DDL under sql_log_bin=0 never shows in the stream.
        let is_lasting = fault.class != Class::Transient || fault.code == TABLE_CHANGED;
        if is_lasting && reads.failures > FAILURES_BEFORE_PAUSE {
            // The conditions may be at fault, and the table does not need what they choose.
            let is_partial = table.copy.as_ref().is_some_and(|copy| !copy.conditions.is_empty());
            return if is_partial {
                self.give_up_part(name, &fault)
            } else {
                self.fail(name, &fault)
            };
        }
        tracing::warn!(table = %name, code = fault.code, "a chunk will be read again: {fault}");
        *retry_at = now + (RETRY_STEP << reads.failures.min(6));
        reads.limit = reads.limit.div_ceil(2);
        reads.last_failure = Some(Box::new(fault));
    }

    fn give_up_part(&mut self, name: &TableName, why: &Fault) {
        let fault = Fault::table(
            "backfill_failed",
            format!("the backfill of part of {name} was given up, as {}", why.cause),
            "Check that each value fits its column's type and charset, and start it again.",
        );
        tracing::warn!(table = %name, code = fault.code, "{fault}");
        self.steer_copy(name, Turn::Cancel);
        if let Some(tracked) = self.edit(name) {
            tracked.reads.last_failure = Some(Box::new(fault));
        }
    }
}
