//! Resumes from a checkpoint, and distrusts each table that the control topic shows to have moved on.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use skidway_core::{
    FIRST_STREAMED_ORDINAL, Millis, Position, SourceLedger, TableLedger, TableName, next_by_clock,
};
use skidway_mysql::{Head, TableModel};

use super::{Extractor, Settings, barriers, copies, stream, topics};
use crate::Checkpoint;
use crate::checkpoint::SavedTable;
use crate::fence::Visibility;
use crate::outbox::Outbox;
use crate::table::{Phase, Table, Tracked};

pub struct Start<'a> {
    pub settings: Settings,
    /// The last checkpoint, and the generation that wrote it.
    pub restored: Option<(u64, Checkpoint)>,
    /// Whether the binlog no longer has the checkpoint's position.
    pub position_lost: bool,
    /// The control topic, read up to this generation's first record.
    pub ledger: &'a mut SourceLedger,
    /// Read after that, so that it is beyond all that a predecessor has published.
    pub head: Head,
    pub now: Millis,
}

impl Extractor {
    pub fn start(start: Start<'_>) -> Self {
        let Start { settings, restored, position_lost, ledger, head, now } = start;
        ledger.settle();
        let (stream, saved) = match restored {
            Some((generation, Checkpoint { mut stream, tables, .. })) => {
                if !ledger.started.contains(&generation) {
                    // The control topic is new, so its offsets have started over.
                    stream.commands_below = 0;
                }
                (Some(stream), tables)
            }
            None => (None, Vec::new()),
        };
        let published_epoch = published_epoch(ledger);
        let resumed =
            stream.as_ref().filter(|stream| !position_lost && stream.epoch >= published_epoch);
        let last_epoch = stream.as_ref().map_or(0, |stream| stream.epoch).max(published_epoch);
        let bookmark = resumed.map_or(&head.bookmark, |stream| &stream.bookmark).clone();

        let mut extractor = Self {
            settings,
            now,
            next_chores: 0,
            actions: VecDeque::new(),
            epoch: resumed.map_or(next_by_clock(last_epoch, now), |stream| stream.epoch),
            bookmark,
            next_ordinal: None,
            open_xa: resumed.map(|stream| stream.open_xa.clone()).unwrap_or_default(),
            lag: stream::Lag::new(head.bookmark.position),
            visibility: Visibility::default(),
            commands_below: stream.as_ref().map_or(0, |stream| stream.commands_below),
            tables: HashMap::new(),
            models: HashMap::new(),
            unread: BTreeSet::new(),
            next_listing: None,
            next_describes: Some(0),
            outbox: Outbox::default(),
            topics: topics::Topics::new(
                stream.iter().flat_map(|stream| stream.topics.iter().cloned()),
            ),
            copies: copies::Copies::new(stream.as_ref().map_or(0, |stream| stream.run)),
            barriers: barriers::Barriers::default(),
        };
        let distrust = match (&stream, resumed) {
            (_, Some(_)) => None,
            (Some(_), None) => {
                Some("the binlog no longer has the position where the extractor stopped")
            }
            (None, None) => Some("the extractor's state was lost"),
        };

        let mut saved: BTreeMap<_, _> =
            saved.into_iter().map(|table| (table.name.clone(), table)).collect();
        let names: BTreeSet<_> = saved.keys().chain(ledger.tables.keys()).cloned().collect();
        for name in names {
            extractor.restore(&name, saved.remove(&name), ledger.tables.get(&name), distrust);
        }
        extractor.observed(head, now);
        extractor
    }

    fn restore(
        &mut self,
        name: &TableName,
        saved: Option<SavedTable>,
        published: Option<&TableLedger>,
        distrust: Option<&str>,
    ) {
        let settings = (self.settings.capture)(name);
        let (table, model) = match saved {
            Some(SavedTable { table, model, .. }) => (table, model),
            None => (Table::new(skidway_core::Route::direct(name), Phase::Excluded), None),
        };
        let mut tracked = Tracked::new(table, self.position());
        if let Some(published) = published {
            tracked.published.clone_from(&published.status);
            tracked.highest_shape =
                tracked.highest_shape.max(published.shapes.keys().last().copied().unwrap_or(0));
            tracked.is_first_capture = tracked.highest_shape == 0;
        }
        let table = &mut tracked.table;
        let has_its_shape = published.is_some_and(|published| {
            published.unreadable.is_none()
                && published.shapes.contains_key(&table.shape)
                && published.newest_fresh_shape().is_some_and(|fresh| fresh.number <= table.shape)
        });
        let is_intact = distrust.is_none()
            && has_its_shape
            && settings.as_ref().is_some_and(|settings| settings.route == table.route);
        if distrust.is_some() {
            table.valid_from = Position::default();
        }
        let (phase, has_topic) = (table.phase.clone(), tracked.highest_shape > 0);
        self.tables.insert(name.clone(), tracked);
        self.edit(name);

        let Some(settings) = settings else {
            return self.retire(name, Phase::Excluded);
        };
        if has_topic {
            self.ensure_topic(&settings.route.target);
        }
        if let Some(tracked) = self.edit(name) {
            tracked.table.route = settings.route;
        }
        match (phase, model) {
            (Phase::Streaming, Some(model)) if is_intact => self.resume(name, model, published),
            (Phase::Dropped, _) if is_intact => {}
            (Phase::Unread { reason }, _) if distrust.is_none() => self.forget(name, &reason),
            _ => self.forget(name, distrust.unwrap_or("its changes have not been followed")),
        }
    }

    fn resume(
        &mut self,
        name: &TableName,
        model: Arc<TableModel>,
        published: Option<&TableLedger>,
    ) {
        self.set_form(name, Arc::unwrap_or_clone(model));
        let table = &self.tables[name].table;
        if table.copy.is_some() || table.reread.is_some() {
            self.copies.wanted.insert(name.clone());
        }
        // A zombie finished a copy that the checkpoint knows nothing of. Changes replayed from
        // below its floor would displace its rows in a compacted topic.
        if let Some(floor) = published.and_then(|published| published.floor)
            && floor.0[3] < FIRST_STREAMED_ORDINAL
            && Some(floor) > table.last_copy
        {
            self.copies.run = self.copies.run.max(floor.0[3]);
            self.want_copy(name, "a superseded extractor copied it");
        }
    }
}

fn published_epoch(ledger: &SourceLedger) -> u64 {
    let shapes =
        ledger.tables.values().flat_map(|table| table.shapes.values()).map(|shape| shape.at.epoch);
    shapes
        .chain(ledger.watermark.iter().map(|(_, watermark)| watermark.boundary.epoch))
        .max()
        .unwrap_or(0)
}
