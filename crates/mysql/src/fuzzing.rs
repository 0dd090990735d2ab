//! Entry points for `fuzz/`, and for the seeded tests that do the same in brief. Whatever their
//! input, they must neither panic nor hang, and every row that they yield must be valid Avro.

use std::sync::Arc;

use skidway_core::{Layout, Position, TableName};
use skidway_envelope::{Change, Row, Value};

use crate::binlog::rows::Format;
use crate::binlog::table_map::{Mapped, Storage, TableMap};
use crate::charset::Charset;
use crate::ddl::Session;
use crate::model::{Column, DataType, Key, TableModel};
use crate::server::Server;
use crate::wire::Reader;
use crate::{Effect, Rows, Statement, Transcoder, Untranscodable};

/// Takes an event's type, two bytes of length, a table map from its columns on, and the row
/// event's body. Returns how many changes were transcoded.
pub fn transcode(input: &[u8]) -> usize {
    let mut reader = Reader(input);
    let format = reader.byte().map(|event_type| Format::of(event_type, Server::default()));
    let (Ok(Some(format)), Ok(map)) = (format, reader.prefixed(2)) else {
        return 0;
    };
    let rows = Rows {
        table: &TableName::new("d", "t"),
        transaction: Position::default(),
        log_file: "",
        time: 0,
        xid: None,
        format,
        map,
        body: reader.0,
    };
    let counted = rows.count_images();
    let Ok(map) = TableMap::parse(map, format.server) else {
        return 0;
    };
    let model = Arc::new(model_like(&map));
    let layout = model.layout();
    let (mut changes, mut images) = (0, 0);
    let mut check = |change: Change<'_>| {
        changes += 1;
        let rows: &[&Row] = match change {
            Change::Insert(row) | Change::Delete(row) => &[row],
            Change::Update { before, after } => &[before, after],
        };
        images += rows.len() as u64;
        rows.iter().for_each(|row| assert_valid(row, &layout));
    };
    let mut transcoder = Transcoder::new(model, Arc::default());
    let outcome = match transcoder.transcode(&rows, &mut check) {
        Err(Untranscodable::PartialImage) => transcoder.salvage(&rows, |change, _| check(change)),
        other => other,
    };
    assert_same_by_key(&mut transcoder, &rows, &layout);
    assert!(if outcome.is_ok() { images == counted } else { images <= counted });
    changes
}

/// Takes a byte of session settings, and a statement's text. Returns how many effects it has.
pub fn ddl(input: &[u8]) -> usize {
    let Some((&settings, text)) = input.split_first() else {
        return 0;
    };
    let session = Session {
        sql_mode: u64::from(settings & 0b101) | u64::from(settings & 0b10) << 19,
        folds_names: settings & 8 != 0,
        explicit_timestamps: settings & 16 == 0,
        client: if settings & 32 == 0 { Charset::UTF8MB4 } else { Charset::LATIN1 },
        server: Server::named(if settings & 64 == 0 { "8.4.2" } else { "10.11.0" }),
        ..Session::default()
    };
    let create = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(9), c INT) CHARSET utf8mb4";
    let known = match Statement::new("d", create).effects(&|_| None).pop() {
        Some(Effect::Created { model, .. }) => Some(Arc::new(model)),
        _ => None,
    };
    let statement = Statement::logged("d".into(), text, session);
    let effects = statement.effects(&|name| known.clone().filter(|_| name.table == "t"));
    for effect in &effects {
        if let Effect::Created { model, .. } | Effect::Altered { model, .. } = effect {
            let layout = model.layout();
            assert_eq!(layout.key_fields().count(), layout.key.len());
        }
        if let Effect::Altered { model, lineage, .. } = effect {
            for addition in lineage.added() {
                let column = model.position(&addition.column).map(|index| &model.columns[index]);
                let fill =
                    column.map(|column| Value::decode(column.data_type.kind(), &addition.fill.0));
                assert!(matches!(fill, Some(Ok(_))));
            }
        }
    }
    effects.len()
}

/// Passing over an old row's values must change nothing that goes into a record.
pub(crate) fn assert_same_by_key(transcoder: &mut Transcoder, rows: &Rows<'_>, layout: &Layout) {
    let recorded = |change: Change<'_>| match change {
        Change::Insert(row) | Change::Delete(row) => (None, row.clone()),
        Change::Update { before, after } => {
            let has_moved = layout.key.iter().any(|&it| before.field(it) != after.field(it));
            ((has_moved || layout.key.is_empty()).then(|| before.clone()), after.clone())
        }
    };
    let (mut whole, mut by_key) = (Vec::new(), Vec::new());
    if transcoder.transcode(rows, |change| whole.push(recorded(change))).is_ok() {
        let outcome = transcoder.transcode_by_key(rows, |change| by_key.push(recorded(change)));
        assert!(outcome.is_ok() && by_key == whole);
    }
}

fn assert_valid(row: &Row, layout: &Layout) {
    for (index, field) in layout.fields.iter().enumerate() {
        assert!(Value::decode(field.kind, row.field(index)).is_ok());
    }
}

/// A model that agrees with the map, so that inputs get past the plan and on to their rows.
pub(crate) fn model_like(map: &TableMap<'_>) -> TableModel {
    let column = |mapped: &Mapped<'_>| Column {
        name: String::from_utf8_lossy(mapped.name.unwrap_or(b"c")).into(),
        data_type: type_like(mapped),
        nullable: mapped.nullable,
        auto_increment: false,
        generated: false,
        is_flag: false,
    };
    let part = |&column: &usize| crate::model::KeyPart { column, prefix: None, descending: false };
    TableModel {
        columns: map.columns.iter().map(column).collect(),
        key: Key {
            primary: map.key.is_some(),
            parts: map.key.iter().flatten().map(part).collect(),
            is_named: false,
        },
        engine: "innodb".into(),
        charset: None,
        hash_columns: 0,
    }
}

fn type_like(mapped: &Mapped<'_>) -> DataType {
    let known = mapped.charset.unwrap_or(Charset::LATIN1);
    let (charset, length) = (Some(known), |bytes: u16| u32::from(bytes) / known.max_bytes());
    let labels = |count: usize| match &mapped.labels {
        Some(logged) => logged.iter().map(|label| String::from_utf8(label.to_vec()).ok()).collect(),
        None => (0..count).map(|index| Some(index.to_string())).collect(),
    };
    match mapped.storage {
        Storage::Int { bytes } => DataType::Int { bytes, unsigned: mapped.unsigned == Some(true) },
        Storage::Year => DataType::Year,
        Storage::Bit { bits } => DataType::Bit { bits: bits.min(64) as u8 },
        Storage::Float => DataType::Float,
        Storage::Double => DataType::Double,
        Storage::Decimal { precision, scale } => DataType::Decimal { precision, scale },
        Storage::Date | Storage::OldTemporal { .. } => DataType::Date,
        Storage::Datetime { digits } => DataType::Datetime { digits },
        Storage::Timestamp { digits } => DataType::Timestamp { digits },
        Storage::Time { digits } => DataType::Time { digits },
        Storage::Char { max_bytes } => DataType::Char { length: length(max_bytes), charset },
        Storage::Varchar { max_bytes } => DataType::Varchar { length: length(max_bytes), charset },
        Storage::Blob { size } => DataType::Text { size, charset },
        Storage::Json { .. } => DataType::Json,
        Storage::Spatial { .. } => DataType::Spatial { shape: "geometry".into() },
        Storage::Vector { .. } => DataType::Vector { dimensions: 1 },
        Storage::Enum { bytes } => DataType::Enum { labels: labels(200 * usize::from(bytes)) },
        Storage::Set { bytes } => DataType::Set { labels: labels(8 * usize::from(bytes) - 1) },
    }
}

/// Changes, inserts, removes or repeats a few bytes.
#[cfg(test)]
pub(crate) fn mutate(input: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for _ in 0..rng.usize(1..4) {
        if bytes.is_empty() {
            break;
        }
        let at = rng.usize(..bytes.len());
        let end = bytes.len().min(at + rng.usize(1..12));
        match rng.u8(..6) {
            0 => bytes[at] ^= 1 << rng.u8(..8),
            1 => bytes[at] = [0, 0x7f, 0x80, 0xfe, 0xff][rng.usize(..5)],
            2 => bytes[at] = input[rng.usize(..input.len())],
            3 => bytes.insert(at, rng.u8(..)),
            4 => drop(bytes.drain(at..end)),
            _ => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        }
    }
    bytes
}
