use super::*;
use crate::Boundary;
use crate::control::{Applied, Drift, Lineage, Shape, State, Watermark};
use crate::stored::Unreadable;
use crate::{SortKey, TableName};

fn feed(ledger: &mut Ledger, generation: u64, notice: Notice) {
    let record = Control::Notice { source: "main".into(), generation, notice };
    append(ledger, &record.key(), &stored::encode(&record));
}

fn append(ledger: &mut Ledger, key: &str, value: &str) {
    let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
    ledger.read(Record { offset: ledger.next_offset, header: None, key, value });
}

#[test]
fn a_purge_stops_short_of_the_shape_of_a_table_that_is_coming_back() {
    let (mut ledger, table) = (Ledger::default(), TableName::new("d", "t"));
    let shape = |number| {
        Notice::Shape(Shape {
            table: table.clone(),
            number,
            at: Boundary::default(),
            route: Arc::new(Route::direct(&table)),
            topic: "t".into(),
            layout: Arc::new(Layout { fields: Vec::new(), key: Vec::new() }),
            lineage: Lineage::Fresh,
            shaped: None,
        })
    };
    let left = Notice::Table { table: table.clone(), status: TableStatus::new(State::Excluded) };
    [shape(1), left, watermark(), shape(2)].into_iter().for_each(|it| feed(&mut ledger, 1, it));
    assert_eq!(ledger.sources["main"].tables[&table].last_shape_before_leaving(), Some(1));
}

fn floor(ordinal: u64) -> Notice {
    let (table, stamp) = (TableName::new("d", "t"), SortKey([1, 1, 1, ordinal]));
    Notice::Floor { table, stamp, whole_from: None }
}

fn watermark() -> Notice {
    Notice::Watermark(Watermark {
        boundary: Boundary::default(),
        source_time: 0,
        topics: BTreeMap::new(),
        commands_below: 0,
        observed_below: 0,
        list_trouble: None,
        copies_wait: false,
    })
}

fn floor_in_effect(ledger: &Ledger) -> Option<u64> {
    ledger.tables().next().and_then(|(_, _, table)| table.floor).map(|stamp| stamp.0[3])
}

#[test]
fn drift_ends_for_a_sink_when_it_has_loaded_the_repair() {
    let mut ledger = Ledger::default();
    for source_time in [Some(5), Some(15), Some(25), Some(1 << 40), None] {
        let drift =
            source_time.map(|source_time| Box::new(Drift { source_time, observed_below: 0 }));
        let status = TableStatus { drift, ..TableStatus::new(State::Live) };
        feed(&mut ledger, 1, Notice::Table { table: TableName::new("d", "t"), status });
        feed(&mut ledger, 1, watermark());
    }
    let (_, _, table) = ledger.tables().next().unwrap();
    let through = |offset| table.complete_through(&Applied { offset, source_time: 1 << 41 });
    assert_eq!([1, 3, 5, 7, 9].map(through), [5, 5, 5, 1 << 40, 1 << 41].map(Some));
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
