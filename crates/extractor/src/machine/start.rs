//! Resumes from a checkpoint, and distrusts each table that the control topic shows to have moved on.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use skidway_core::control::{Command, State};
use skidway_core::{
    Boundary, FIRST_STREAMED_ORDINAL, Fault, Millis, Position, Route, SourceLedger, TableLedger,
    TableName, next_by_clock,
};
use skidway_mysql::{Bookmark, Head, TableModel};

use super::forms::RULES_CHANGED;
use super::roster::Roster;
use super::{Action, Extractor, Settings, barriers, copies, stream, topics};
use crate::Checkpoint;
use crate::checkpoint::{SavedTable, StreamState};
use crate::fence::Visibility;
use crate::outbox::Outbox;
use crate::table::{Phase, Table, Tracked};

pub(super) const FAILOVER: &str = "the new server may lack its last changes";

pub struct Start<'a> {
    pub settings: Settings,
    /// The last checkpoint, and the generation that wrote it.
    pub restored: Option<(u64, Checkpoint)>,
    pub footing: Footing,
    /// The control topic, read up to this generation's first record.
    pub ledger: &'a mut SourceLedger,
    /// Read after that, so that it is beyond all that a predecessor has published.
    pub head: Head,
    /// The answer to the source's `databases` query, if it has one.
    pub databases: Option<Result<BTreeSet<String>, Fault>>,
    pub now: Millis,
}

/// How the checkpoint's position relates to the binlog that the server has now.
#[derive(Debug, Clone, PartialEq)]
pub enum Footing {
    Same,
    Lost,
    /// It is another server's, which has all that precedes it.
    Moved {
        to: Bookmark,
        /// Whether that server is known to have all that was published after the checkpoint too.
        is_complete: bool,
    },
}

/// The last reset or move that the checkpoint does not reflect, with its offset.
pub fn pending_reset<'a>(
    ledger: &'a SourceLedger,
    restored: Option<&(u64, Checkpoint)>,
) -> Option<(i64, &'a Command)> {
    let commands = ledger.commands.range(commands_below(ledger, restored)..);
    let mut commands = commands.map(|(offset, command)| (*offset, command));
    commands.rfind(|(_, command)| matches!(command, Command::Reset | Command::Move { .. }))
}

/// In a control topic that is new, offsets have started over.
fn commands_below(ledger: &SourceLedger, restored: Option<&(u64, Checkpoint)>) -> i64 {
    let known = restored.filter(|(generation, _)| ledger.started.contains(generation));
    known.map_or(0, |(_, checkpoint)| checkpoint.stream.commands_below)
}

impl Extractor {
    pub fn start(start: Start<'_>) -> Self {
        let Start { settings, restored, footing, ledger, head, databases, now } = start;
        ledger.settle();
        let commands_below = commands_below(ledger, restored.as_ref());
        let reset = pending_reset(ledger, restored.as_ref());
        let resets_below = reset.map_or(0, |(offset, _)| offset + 1);
        let is_reset = matches!(reset, Some((_, Command::Reset)));
        let (stream, saved) = restored.map(|(_, it)| (it.stream, it.tables)).unzip();
        let published_epoch = published_epoch(ledger);
        let is_given_up = footing == Footing::Lost || is_reset;
        let resumed =
            stream.as_ref().filter(|stream| !is_given_up && stream.epoch >= published_epoch);
        let in_place = resumed.filter(|_| footing == Footing::Same);
        let left_behind = resumed.filter(|_| footing != Footing::Same);
        let last_epoch = stream.as_ref().map_or(0, |stream| stream.epoch).max(published_epoch);
        let (bookmark, may_have_lost) = match (resumed, footing) {
            (Some(_), Footing::Moved { to, is_complete }) => (to, !is_complete),
            _ => (resumed.map_or(&head.bookmark, |stream| &stream.bookmark).clone(), false),
        };
        // A user's word for a position says nothing of the ids there.
        let has_same_ids = in_place.is_some() || reset.is_none();

        let mut extractor = Self {
            settings,
            now,
            next_chores: 0,
            actions: VecDeque::new(),
            epoch: in_place.map_or(next_by_clock(last_epoch, now), |stream| stream.epoch),
            bookmark,
            next_ordinal: None,
            open_xa: resumed.map(|stream| stream.open_xa.clone()).unwrap_or_default(),
            xa_starts: in_place.map(|stream| stream.xa_starts.clone()).unwrap_or_default(),
            gtids: resumed.filter(|_| has_same_ids).and_then(|stream| stream.gtids.clone()),
            lag: stream::Lag::new(head.bookmark.position),
            visibility: Visibility::default(),
            commands_below,
            resets_below,
            tables: HashMap::default(),
            models: HashMap::new(),
            roster: None,
            numbered_layouts: Default::default(),
            routes: Default::default(),

            has_vetted_rules: false,
            unread: BTreeSet::new(),
            next_listing: None,
            next_describes: Some(0),
            outbox: Outbox::default(),
            topics: topics::Topics::new(
                stream.iter().flat_map(|stream| stream.topics.iter().cloned()),
                may_have_lost,
            ),
            copies: copies::Copies::new(stream.as_ref().map_or(0, |stream| stream.run)),
            cascades: Default::default(),
            barriers: barriers::Barriers::default(),
        };
        let distrust = match (&stream, resumed) {
            (_, Some(_)) => None,
            (Some(_), None) if is_reset => Some("the source's position was reset"),
            (Some(_), None) => {
                Some("the binlog no longer has the position where the extractor stopped")
            }
            (None, None) => Some("the extractor's state was lost"),
        };

        let mut saved: BTreeMap<_, _> =
            saved.into_iter().flatten().map(|table| (table.name.clone(), table)).collect();
        let names: BTreeSet<_> = saved.keys().chain(ledger.tables.keys()).cloned().collect();
        if let Some(answer) = databases {
            let is_replicated =
                |name: &&TableName| match (saved.get(*name), ledger.tables.get(*name)) {
                    (Some(saved), _) => saved.table.phase != Phase::Excluded,
                    (None, published) => published
                        .and_then(|it| it.status.as_ref())
                        .is_none_or(|it| it.state != State::Excluded),
                };
            let databases =
                names.iter().filter(is_replicated).map(|name| name.database.clone()).collect();
            extractor.roster = Some(Roster { databases, trouble: None });
            extractor.enrol(answer);
        }

        for name in names {
            // Nothing else needs what the ledger says of it, and memory is scarcest now.
            let (mut saved, published) = (saved.remove(&name), ledger.tables.remove(&name));
            let published = published.as_deref();
            let mut distrust = distrust;
            if let (Some(left), Some(SavedTable { table, .. })) = (left_behind, &mut saved) {
                let is_ahead = table.valid_from > left.bookmark.position
                    || (may_have_lost && published.is_some_and(|it| is_past(it, table, left)));
                (distrust, table.valid_from) = (is_ahead.then_some(FAILOVER), Position::default());
            }
            extractor.restore(&name, saved, published, distrust);
        }
        for tracked in extractor.tables.values_mut() {
            tracked.is_as_on_last_server = left_behind.is_some();
            tracked.table.is_copy_approved |= is_reset && tracked.table.is_unread();
        }
        extractor.observed(head, 0, now);
        extractor.actions.push_back(Action::FindForeignKeys);
        extractor
    }

    fn restore(
        &mut self,
        name: &TableName,
        saved: Option<SavedTable>,
        published: Option<&TableLedger>,
        distrust: Option<&str>,
    ) {
        let route = self.settings_of(name).map(|settings| self.share(settings.route));
        let (table, model) = match saved {
            Some(SavedTable { table, model, .. }) => (table.restored(), model),
            None => (Table::new(Arc::new(Route::direct(name)), Phase::Excluded), None),
        };
        let mut tracked = Tracked::new(table, self.position());
        if let Some(published) = published {
            tracked.published.clone_from(&published.status);
            tracked.highest_shape =
                tracked.highest_shape.max(published.shapes.keys().last().copied().unwrap_or(0));
            tracked.is_first_capture = tracked.highest_shape == 0;
            tracked.is_adopted = published.lacks_first_copy();
            tracked.last_shaped = published
                .newest()
                .and_then(|it| Some((Arc::clone(&it.layout), it.shaped.clone()?)));
        }
        let table = &mut tracked.table;
        let has_its_shape = published.is_some_and(|published| {
            published.unreadable.is_none()
                && published.shapes.contains_key(&table.shape)
                && published.newest_fresh_shape().is_some_and(|fresh| fresh.number <= table.shape)
        });
        let is_known = distrust.is_none() && has_its_shape;
        let is_intact = is_known && route.as_ref() == Some(&table.route);
        if distrust.is_some() {
            table.valid_from = Position::default();
        }
        let (phase, has_topic) = (table.phase.clone(), tracked.highest_shape > 0);
        self.tables.insert(name.clone(), Box::new(tracked));
        self.edit(name);

        let Some(route) = route else {
            return self.retire(name, Phase::Excluded);
        };
        if has_topic {
            self.ensure_topic(&route, name);
        }
        if let Some(tracked) = self.edit(name) {
            tracked.table.route = route;
        }
        match (phase, model) {
            (Phase::Streaming, Some(model)) if is_intact && let Some(published) = published => {
                self.resume(name, model, published)
            }
            (Phase::Streaming, _) if is_known => self.forget(name, RULES_CHANGED),
            (Phase::Dropped, _) if is_intact => {}
            (Phase::Unread { reason }, _) if distrust.is_none() => self.forget(name, &reason),
            _ => self.forget(name, distrust.unwrap_or("its changes have not been followed")),
        }
    }

    fn resume(&mut self, name: &TableName, mut model: Arc<TableModel>, published: &TableLedger) {
        let table = &self.tables[name].table;
        if !table.knows_generated {
            Arc::make_mut(&mut model).assume_generated();
        }
        if !self.resume_form(name, model, &published.shapes[&table.shape]) {
            return;
        }
        self.reconsider_clearance(name);
        self.note_whether_wanted(name);
        let table = &self.tables[name].table;
        // A zombie finished a copy that the checkpoint knows nothing of. Changes replayed from
        // below its floor would displace its rows in a compacted topic.
        if let Some(floor) = published.floor
            && floor.0[3] < FIRST_STREAMED_ORDINAL
            && Some(floor) > table.last_copy
        {
            self.copies.run = self.copies.run.max(floor.0[3]);
            self.want_copy(name, "a superseded extractor copied it");
        }
    }
}

/// Whether the control topic has DDL from beyond the checkpoint.
fn is_past(published: &TableLedger, table: &Table, checkpoint: &StreamState) -> bool {
    let boundary = Boundary { epoch: checkpoint.epoch, position: checkpoint.bookmark.position };
    published.shapes.keys().next_back() > Some(&table.shape)
        || published.floor >= Some(boundary.sort_key(FIRST_STREAMED_ORDINAL))
}

fn published_epoch(ledger: &SourceLedger) -> u64 {
    let shapes =
        ledger.tables.values().flat_map(|table| table.shapes.values()).map(|shape| shape.at.epoch);
    shapes
        .chain(ledger.watermark.iter().map(|(_, watermark)| watermark.boundary.epoch))
        .max()
        .unwrap_or(0)
}
