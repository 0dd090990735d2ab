//! A table with a column of every kind, and one of each record that Skidway writes about it.

use std::sync::Arc;

use skidway_core::{FIRST_STREAMED_ORDINAL, Fault, Route, SortKey, TableName};
use skidway_envelope::{Change, DeadLetter, InvalidDate, Records, Row, Stamp};
use skidway_extractor::Form;

use crate::extractor::encoder;
use crate::kafka::Kafka;
use crate::mysql::model;

const EVERY_KIND: &str = "region CHAR(2) CHARACTER SET latin1, id BIGINT UNSIGNED, small SMALLINT, big BIGINT, born YEAR, \
    flags BIT(9), ratio FLOAT, weight DOUBLE, total DECIMAL(12,2), due DATE, placed DATETIME(6), updated TIMESTAMP NULL, \
    took TIME(3), `note €` TEXT, state ENUM('new','paid'), tags SET('a','b'), token BINARY(4), spot POINT, doc JSON, \
    embedding VECTOR(2), PRIMARY KEY (region, id)";

pub fn every_kind() -> Form {
    let model = Arc::new(model(EVERY_KIND));
    Form {
        shape: 7,
        route: Arc::new(Route::direct(&TableName::new("shop", "orders"))),
        shaper: None,
        layout: Arc::new(model.layout()),
        model,
    }
}

fn row_of_every_kind(id: u64) -> Row {
    let mut row = Row::default();
    row.text("é");
    row.big_unsigned(id);
    [-3, i64::MIN, 2024, 257].into_iter().for_each(|number| row.long(number));
    row.float(0.5);
    row.double(-0.1);
    row.bytes(&[0x00, 0xb2, 0x2c]);
    [86_400_000_000, 1_700_000_000_000_001].into_iter().for_each(|micros| row.long(micros));
    row.invalid_date(InvalidDate { year: 0, month: 0, day: 0, micros: 0 });
    row.long(-1_500_000);
    ["a\0b", "paid", "a,b"].into_iter().for_each(|text| row.text(text));
    row.binary(b"A", 4);
    row.null();
    row.text("{\"k\": 1}");
    row.vector(&[1.5f32.to_le_bytes(), (-2f32).to_le_bytes()]);
    row
}

/// An insert, an update, a change of key, a delete, and a copied row.
pub fn records_of_every_change() -> Records {
    let encoder = encoder(&mut Kafka::default(), &TableName::new("shop", "orders"), &every_kind());
    let (row, moved, mut records) =
        (&row_of_every_kind(u64::MAX), &row_of_every_kind(1), Records::default());
    let sort_key = SortKey([1_800_000_000_000, 14, 51287, FIRST_STREAMED_ORDINAL]);
    let mut stamp = Stamp {
        sort_key,
        read_time: 1_800_000_001_234,
        source_time: 1_800_000_000_999,
        log_file: Some("binlog.000014"),
    };
    for change in [
        Change::Insert(row),
        Change::Update { before: row, after: row },
        Change::Update { before: row, after: moved },
        Change::Delete(moved),
    ] {
        encoder.change(change, &mut stamp, &mut records);
    }
    (stamp.log_file, stamp.sort_key.0[3]) = (None, 2);
    encoder.copied(row, &stamp, &mut records);
    records
}

pub fn dead_letter() -> Vec<u8> {
    let fault = Fault::record("not_an_envelope", "It is not", "Mend it.");
    let letter =
        DeadLetter::new(&fault, "shop.shop.orders", None, Some(b"junk"), 1_800_000_000_000);
    DeadLetter { destination: Some("local".into()), offset: Some(41), ..letter }.encode(1 << 30)
}
