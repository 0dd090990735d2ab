//! One source's notices, and when each takes effect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::TableLedger;
use crate::TableName;
use crate::control::{Command, Lineage, Notice, NoticeKey, TableStatus, TopicEnd, Watermark};
use crate::stored::Unreadable;

#[derive(Debug, Default)]
pub struct SourceLedger {
    pub generation: u64,
    /// The generations whose first record the topic has.
    pub started: BTreeSet<u64>,
    /// Boxed, as a tree that is filled in order leaves half of its room unused.
    pub tables: BTreeMap<TableName, Box<TableLedger>>,
    /// The newest watermark, and its offset.
    pub watermark: Option<(i64, Watermark)>,
    /// By offset.
    pub commands: BTreeMap<i64, Command>,
    /// Set if the newest generation has written a watermark, or the like, that cannot be read.
    pub unreadable: Option<Unreadable>,
    awaiting_watermark: Vec<(i64, Notice)>,
}

impl SourceLedger {
    pub(super) fn note(&mut self, offset: i64, notice: Notice) {
        match notice {
            Notice::Started => {
                self.started.insert(self.generation);
                self.unreadable = None;
            }
            Notice::Shape(shape) => {
                let table = self.tables.entry(shape.table.clone()).or_default();
                if shape.lineage == Lineage::Fresh {
                    table.unreadable = None;
                }
                if !table.shapes.contains_key(&shape.number) {
                    table.shape_offsets.reserve_exact(1);
                    table.shape_offsets.insert(table.place_of(&shape), (shape.number, offset));
                }
                table.shapes.insert(shape.number, Arc::new(shape));
            }
            Notice::Floor { .. } | Notice::Table { .. } => {
                self.awaiting_watermark.push((offset, notice))
            }
            Notice::Watermark(_) if self.unreadable.is_some() => {}
            Notice::Watermark(watermark) => {
                self.settle();
                self.watermark = Some((offset, watermark));
            }
        }
    }

    pub(super) fn note_unreadable(&mut self, key: NoticeKey, why: Unreadable) {
        if key.generation >= self.generation {
            self.generation = key.generation;
            match key.table {
                Some(name) => self.tables.entry(name).or_default().unreadable = Some(why),
                None => self.unreadable = Some(why),
            }
        }
    }

    fn take_effect(&mut self, offset: i64, notice: Notice) {
        match notice {
            Notice::Floor { table, stamp, whole_from } => {
                let table = self.tables.entry(table).or_default();
                if Some(stamp) >= table.floor {
                    (table.floor, table.whole_from) = (Some(stamp), whole_from);
                }
            }
            Notice::Table { table, status } => {
                let table = self.tables.entry(table).or_default();
                let stage = |status: &TableStatus| (status.state, status.copied_at);
                if table.status.as_ref().map(stage) != Some(stage(&status)) {
                    table.state_offset = offset;
                }
                if let Some(ended) =
                    table.present_drift().filter(|it| Some(it) != status.drift.as_deref())
                {
                    table.end_drift(ended, offset);
                }
                table.status = Some(status);
            }
            Notice::Started | Notice::Shape(_) | Notice::Watermark(_) => {}
        }
    }

    /// Lets what is waiting take effect now, as the next watermark would.
    pub fn settle(&mut self) {
        for (offset, notice) in std::mem::take(&mut self.awaiting_watermark) {
            self.take_effect(offset, notice);
        }
    }

    /// At the newest watermark.
    pub fn end_of(&self, address: &str) -> Option<TopicEnd> {
        self.watermark.as_ref()?.1.topics.get(address).copied()
    }

    /// The commands that the newest watermark does not reflect.
    pub fn pending_commands(&self) -> impl Iterator<Item = &Command> {
        let handled = self.watermark.as_ref().map_or(0, |(_, watermark)| watermark.commands_below);
        self.commands.range(handled..).map(|(_, command)| command)
    }
}
