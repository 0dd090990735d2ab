//! The extractor's decisions. Each file adds one concern to [`Extractor`].

mod approvals;
mod barriers;
mod cascades;
mod catalog;
mod commands;
mod copies;
mod cut_overs;
mod forms;
mod jobs;
mod keyless;
mod roster;
mod start;
mod statements;
mod stream;
mod topics;
mod vitals;
mod xa;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use skidway_config::TableSettings;
use skidway_core::control::{Notice, State};
use skidway_core::{Batch, Boundary, Layout, Millis, Placement, Position, Route, TableName};
use skidway_envelope::Reject;
use skidway_mysql::{Bookmark, GtidSet, TableModel};
use skidway_shaping::Rulebook;

use crate::Checkpoint;
use crate::fence::Visibility;
use crate::outbox::Outbox;
use crate::table::Tracked;

pub use jobs::{Job, JobId, Outcome, Work};
pub use start::{Footing, Start, pending_reset};
pub use vitals::{TargetVitals, Vitals};

/// How often the extractor looks for work that no event has called for.
const CHORE_INTERVAL: Millis = 20;

/// What the extractor wants done. Do each in order, and wait for it, before giving it another event.
/// Only `Send` and `Run` may finish later.
#[derive(Debug)]
pub enum Action {
    /// Queue these records. Answer with [`Extractor::stored`] or [`Extractor::refused`].
    Send {
        lane: usize,
        topic: Arc<str>,
        batch: Batch,
    },
    /// Answer with [`Extractor::finished`].
    Run(Job),
    /// Answer with [`Extractor::listed`], and at leisure with [`Extractor::found_foreign_keys`].
    List,
    /// Answer with [`Extractor::found_foreign_keys`].
    FindForeignKeys,
    /// Answer with [`Extractor::described`].
    Describe(TableName),
    /// Answer with [`Extractor::surveyed`].
    Survey(Vec<TableName>),
    /// Answer with [`Extractor::estimated`] or [`Extractor::estimate_failed`].
    /// With a limit, the answer must not be too low to tell whether the table is above it.
    Estimate(TableName, Option<u64>),
    /// With how many partitions the topic must have. Answer with [`Extractor::opened`].
    OpenTopic(Placement, u32),
    /// Write these to the control topic.
    Announce(Vec<Notice>),
    Store(Checkpoint),
    DeadLetter {
        topic: Arc<str>,
        rejects: Vec<Reject>,
    },
}

/// Gives a table's settings, or None if it is not captured.
pub type Capture = Box<dyn Fn(&TableName) -> Option<TableSettings> + Send>;

pub struct Settings {
    pub capture: Capture,
    pub rulebook: Rulebook,
    pub chunk_rows: u64,
    pub parallel: usize,
    pub approve_above_rows: Option<u64>,
    pub max_rows_per_second: Option<u64>,
    pub max_replica_lag: Option<Duration>,
    pub repair_rows_per_second: u64,
    /// For all the chunks being read.
    pub chunk_memory: usize,
    /// For the changes that wait behind places.
    pub queue_memory: usize,
}

/// One generation of one source's extractor.
pub struct Extractor {
    settings: Settings,
    now: Millis,
    next_chores: Millis,
    actions: VecDeque<Action>,

    epoch: u64,
    /// The last boundary, which is where the present transaction starts.
    bookmark: Bookmark,
    /// The ordinal of the present transaction's next row image. None between transactions.
    next_ordinal: Option<u64>,
    /// The transactions before the bookmark. None unless the server gives each an id.
    gtids: Option<GtidSet>,
    open_xa: BTreeMap<String, BTreeSet<TableName>>,
    xa_starts: BTreeMap<String, Bookmark>,
    lag: stream::Lag,
    visibility: Visibility,
    commands_below: i64,
    /// This generation's start has done the resets below this control offset.
    resets_below: i64,

    /// Boxed, as a map keeps spare places.
    tables: FxHashMap<TableName, Box<Tracked>>,
    /// None unless a query lists the databases.
    roster: Option<roster::Roster>,
    /// Tenants share a model, so 50,000 tables need only a few.
    models: HashMap<Arc<TableModel>, Arc<Layout>>,
    numbered_layouts: HashSet<Arc<Layout>>,
    routes: HashSet<Arc<Route>>,
    has_vetted_rules: bool,
    /// Tables whose catalog entry must be read.
    unread: BTreeSet<TableName>,
    /// None until the tables have been listed once.
    next_listing: Option<Millis>,
    /// None while a batch of catalog reads is in hand.
    next_describes: Option<Millis>,

    outbox: Outbox,
    topics: topics::Topics,
    copies: copies::Copies,
    cascades: cascades::Cascades,
    barriers: barriers::Barriers,
}

impl Extractor {
    pub fn next_action(&mut self) -> Option<Action> {
        // Actions first: a shape must be acknowledged before any row that uses it is sent.
        self.actions.pop_front().or_else(|| {
            let (lane, batch) = self.outbox.take_ready()?;
            Some(Action::Send { lane, topic: self.topics.name(lane), batch })
        })
    }

    /// False if it wants nothing, or only to send a few records, which may wait for the next event's.
    pub fn is_pressing(&self) -> bool {
        !self.actions.is_empty() || self.outbox.has_gathered_enough()
    }

    /// Call it after each boundary, delivery and finished job, and every few milliseconds.
    pub fn advance(&mut self, now: Millis) {
        if now < self.now {
            self.clock_fell();
        }
        self.now = now;
        self.fill_places();
        if now >= self.next_chores {
            self.give_up_slow_places();
            if !self.is_in_transaction() {
                self.next_chores = now + CHORE_INTERVAL;
                self.read_catalog();
                self.start_repairs();
                self.ask_for_sizes();
                self.begin_copies();
                self.cut_barrier_if_due();
                self.start_jobs();
            }
        }
        self.resolve_barriers();
    }

    pub fn bookmark(&self) -> &Bookmark {
        &self.bookmark
    }

    pub fn gtids(&self) -> Option<&GtidSet> {
        self.gtids.as_ref()
    }

    pub fn is_in_transaction(&self) -> bool {
        self.next_ordinal.is_some()
    }

    /// Each paused table, with its reason.
    pub fn paused(&self) -> BTreeMap<&TableName, String> {
        let statuses = self.tables.iter().filter_map(|(name, it)| Some((name, it.status()?)));
        let paused = statuses.filter(|(_, status)| status.state == State::Paused);
        paused.map(|(name, status)| (name, status.reason.unwrap_or_default())).collect()
    }

    /// None until it is open.
    pub fn address_of(&self, placement: &Placement) -> Option<Arc<str>> {
        self.topics.lane(placement).map(|lane| self.topics.name(lane))
    }

    fn position(&self) -> Position {
        self.bookmark.position
    }

    fn boundary(&self) -> Boundary {
        Boundary { epoch: self.epoch, position: self.position() }
    }

    /// A table, to be changed: the next barrier will checkpoint it.
    fn edit(&mut self, name: &TableName) -> Option<&mut Tracked> {
        let tracked = self.tables.get_mut(name)?;
        if !std::mem::replace(&mut tracked.dirty, true) {
            self.barriers.dirty.push(name.clone());
        }
        Some(tracked)
    }

    /// Whatever was due soon would otherwise wait until the clock has made up the loss.
    fn clock_fell(&mut self) {
        self.next_chores = 0;
        self.next_describes = Some(0);
        (self.copies.next_job, self.copies.paid_until) = (0, 0.0);
        (self.barriers.last_cut, self.cascades.next_review) = (0, 0);
        self.tables.values_mut().for_each(|tracked| tracked.retry_at = 0);
    }
}
