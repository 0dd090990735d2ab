//! The extractor's decisions. Each file adds one concern to [`Extractor`].

mod barriers;
mod catalog;
mod copies;
mod jobs;
mod start;
mod stream;
mod topics;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use skidway_config::TableSettings;
use skidway_core::control::Notice;
use skidway_core::{Batch, Boundary, Layout, Millis, Position, TableName, Target};
use skidway_envelope::Reject;
use skidway_mysql::{Bookmark, TableModel};

use crate::Checkpoint;
use crate::fence::Visibility;
use crate::outbox::Outbox;
use crate::table::{Phase, Tracked};

pub use jobs::{Job, JobId, Outcome, Work};
pub use start::Start;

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
    /// Answer with [`Extractor::listed`].
    List,
    /// Answer with [`Extractor::described`].
    Describe(TableName),
    /// Answer with [`Extractor::opened`].
    OpenTopic(Target),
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
    pub chunk_rows: u64,
    pub parallel: usize,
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
    open_xa: BTreeMap<String, BTreeSet<TableName>>,
    lag: stream::Lag,
    visibility: Visibility,
    commands_below: i64,

    tables: HashMap<TableName, Tracked>,
    /// Tenants share a model, so 50,000 tables need only a few.
    models: HashMap<Arc<TableModel>, Arc<Layout>>,
    /// Tables whose catalog entry must be read.
    unread: BTreeSet<TableName>,
    /// None until the tables have been listed once.
    next_listing: Option<Millis>,
    /// None while a batch of catalog reads is in hand.
    next_describes: Option<Millis>,

    outbox: Outbox,
    topics: topics::Topics,
    copies: copies::Copies,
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

    pub fn is_in_transaction(&self) -> bool {
        self.next_ordinal.is_some()
    }

    /// Each paused table, with its reason.
    pub fn paused(&self) -> impl Iterator<Item = (&TableName, &str)> {
        self.unread.iter().filter_map(|name| match &self.tables.get(name)?.table.phase {
            Phase::Paused { reason } => Some((name, reason.as_str())),
            _ => None,
        })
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
        self.copies.next_job = 0;
        self.barriers.last_cut = 0;
        self.tables.values_mut().for_each(|tracked| tracked.retry_at = 0);
    }
}
