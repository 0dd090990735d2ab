use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use crate::control::{
    Command, Control, Lineage, Notice, NoticeKey, Report, Shape, TableStatus, Watermark,
};
use crate::stored::{self, Unreadable};
use crate::{Layout, Origin, Record, SortKey, TableName};

/// The control topic, folded into what it says now. Extractors, sinks and `status` all read one.
#[derive(Debug, Default)]
pub struct Ledger {
    pub sources: BTreeMap<String, SourceLedger>,
    pub reports: BTreeMap<String, Report>,
    /// The offset after the last record read.
    pub next_offset: i64,
    /// Tenants have the same columns, so 50,000 tables need only a few of these.
    layouts: HashSet<Arc<Layout>>,
}

#[derive(Debug, Default)]
pub struct SourceLedger {
    pub generation: u64,
    /// The generations whose first record the topic has.
    pub started: BTreeSet<u64>,
    pub tables: BTreeMap<TableName, TableLedger>,
    /// The newest watermark, and its offset.
    pub watermark: Option<(i64, Watermark)>,
    /// By offset.
    pub commands: BTreeMap<i64, Command>,
    /// Set if the newest generation has written a watermark, or the like, that cannot be read.
    pub unreadable: Option<Unreadable>,
    awaiting_watermark: Vec<(i64, Notice)>,
}

#[derive(Debug, Default)]
pub struct TableLedger {
    pub shapes: BTreeMap<u64, Shape>,
    /// The highest floor before the newest watermark.
    pub floor: Option<SortKey>,
    /// The status at the newest watermark.
    pub status: Option<TableStatus>,
    /// The offset of the record that gave the table its present state.
    pub state_offset: i64,
    /// Set if a record about the table cannot be read, until a fresh shape makes up for it.
    pub unreadable: Option<Unreadable>,
    /// The offset at which each shape was first published.
    shape_offsets: BTreeMap<u64, i64>,
}

impl TableLedger {
    /// The newest shape that maps no older columns.
    pub fn newest_fresh_shape(&self) -> Option<&Shape> {
        self.shapes.values().rfind(|shape| shape.lineage == Lineage::Fresh)
    }

    /// The shapes in force at a watermark, or else now: a fresh one, and those derived from it.
    pub fn shapes_at(&self, watermark: Option<&(i64, Watermark)>) -> Vec<&Shape> {
        // A watermark may follow a shape from beyond its boundary. And a successor's shape may
        // have that very boundary, but its table's state comes only with the next watermark.
        let precedes = |shape: &&Shape| {
            watermark.is_none_or(|(offset, watermark)| {
                shape.at <= watermark.boundary && self.shape_offsets[&shape.number] < *offset
            })
        };
        let mut shapes: Vec<_> = self.shapes.values().filter(precedes).collect();
        let fresh = shapes.iter().rposition(|shape| shape.lineage == Lineage::Fresh);
        shapes.split_off(fresh.unwrap_or(shapes.len()))
    }
}

impl Ledger {
    /// Folds in the topic's next record. What Skidway did not write is passed over.
    pub fn read(&mut self, Record { offset, key, value, .. }: Record<'_>) {
        self.next_offset = offset + 1;
        match stored::decode(value.unwrap_or_default()) {
            Ok(Control::Notice { source, generation, mut notice }) => {
                if let Notice::Shape(shape) = &mut notice {
                    shape.layout = self.intern(&shape.layout);
                }
                let ledger = self.sources.entry(source).or_default();
                if generation >= ledger.generation {
                    ledger.generation = generation;
                    ledger.note(offset, notice);
                }
            }
            Ok(Control::Command { source, command, .. }) => {
                self.sources.entry(source).or_default().commands.insert(offset, command);
            }
            Ok(Control::Report(report)) => {
                self.reports.insert(report.destination.clone(), report);
            }
            Err(why) => {
                if let Some(key) = key.and_then(NoticeKey::parse).filter(|_| value.is_some()) {
                    self.sources.entry(key.source.clone()).or_default().note_unreadable(key, why);
                }
            }
        }
    }

    /// Every source table that any extractor has spoken of.
    pub fn tables(&self) -> impl Iterator<Item = (Origin, &SourceLedger, &TableLedger)> {
        self.sources.iter().flat_map(|(source, ledger)| {
            ledger.tables.iter().map(move |(name, table)| {
                (Origin { source: source.clone(), name: name.clone() }, ledger, table)
            })
        })
    }

    fn intern(&mut self, layout: &Arc<Layout>) -> Arc<Layout> {
        if let Some(known) = self.layouts.get(layout) {
            return Arc::clone(known);
        }
        self.layouts.insert(Arc::clone(layout));
        Arc::clone(layout)
    }
}

impl SourceLedger {
    fn note(&mut self, offset: i64, notice: Notice) {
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
                table.shape_offsets.entry(shape.number).or_insert(offset);
                table.shapes.insert(shape.number, shape);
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

    fn note_unreadable(&mut self, key: NoticeKey, why: Unreadable) {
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
            Notice::Floor { table, stamp } => {
                let table = self.tables.entry(table).or_default();
                table.floor = table.floor.max(Some(stamp));
            }
            Notice::Table { table, status } => {
                let table = self.tables.entry(table).or_default();
                if table.status.as_ref().map(|old| old.state) != Some(status.state) {
                    table.state_offset = offset;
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

    /// The commands that the newest watermark does not reflect.
    pub fn pending_commands(&self) -> impl Iterator<Item = &Command> {
        let handled = self.watermark.as_ref().map_or(0, |(_, watermark)| watermark.commands_below);
        self.commands.range(handled..).map(|(_, command)| command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Boundary;

    fn feed(ledger: &mut Ledger, generation: u64, notice: Notice) {
        let record = Control::Notice { source: "main".into(), generation, notice };
        append(ledger, &record.key(), &stored::encode(&record));
    }

    fn append(ledger: &mut Ledger, key: &str, value: &str) {
        let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
        ledger.read(Record { offset: ledger.next_offset, header: None, key, value });
    }

    fn floor(ordinal: u64) -> Notice {
        Notice::Floor { table: TableName::new("d", "t"), stamp: SortKey([1, 1, 1, ordinal]) }
    }

    fn watermark() -> Notice {
        Notice::Watermark(Watermark {
            boundary: Boundary::default(),
            source_time: 0,
            topics: BTreeMap::new(),
            commands_below: 0,
        })
    }

    fn floor_in_effect(ledger: &Ledger) -> Option<u64> {
        ledger.tables().next().and_then(|(_, _, table)| table.floor).map(|stamp| stamp.0[3])
    }

    #[test]
    fn a_floor_waits_for_a_watermark_and_never_falls() {
        let mut ledger = Ledger::default();
        feed(&mut ledger, 1, floor(5));
        assert_eq!(floor_in_effect(&ledger), None);
        feed(&mut ledger, 1, floor(3));
        feed(&mut ledger, 1, watermark());
        assert_eq!(floor_in_effect(&ledger), Some(5));
    }

    #[test]
    fn a_zombie_is_ignored_once_its_successor_has_started() {
        let mut ledger = Ledger::default();
        feed(&mut ledger, 2, Notice::Started);
        feed(&mut ledger, 1, floor(5));
        feed(&mut ledger, 2, watermark());
        assert_eq!(floor_in_effect(&ledger), None);
    }

    #[test]
    fn a_record_that_is_too_new_stops_only_what_its_key_names() {
        const TOO_NEW: &str = r#"{"version":9,"body":1}"#;
        let mut ledger = Ledger::default();
        append(&mut ledger, "junk", "junk");
        append(&mut ledger, r#"["main",null,"command","x"]"#, TOO_NEW);
        append(&mut ledger, r#"["main",1,"shape","d","t",4]"#, TOO_NEW);
        feed(&mut ledger, 1, watermark());
        let (_, source, table) = ledger.tables().next().unwrap();
        assert_eq!((&source.unreadable, &table.unreadable), (&None, &Some(Unreadable::TooNew(9))));

        append(&mut ledger, r#"["main",2,"started"]"#, TOO_NEW);
        feed(&mut ledger, 2, watermark());
        let source = &ledger.sources["main"];
        assert_eq!((source.generation, source.watermark.as_ref().unwrap().0), (2, 3));
    }
}
