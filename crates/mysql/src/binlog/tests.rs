//! Replays a binlog that a real server wrote, whole and damaged.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use skidway_core::{Kind, Layout, TableName};
use skidway_envelope::{Change, Row, Value};

use super::framer::Framer;
use super::raw::{FORMAT_DESCRIPTION, Raw};
use super::tracker::{Stop, Tracker};
use super::*;
use crate::value::decimal::Unscaled;
use crate::value::temporal::{Civil, Span};
use crate::{Effect, TableModel, Transcoder, fuzzing};

const RECORDED: &[u8] = include_bytes!("../../fixtures/recorded.binlog");

/// A file's events, up to the first that is damaged.
fn frames(file: &[u8]) -> Vec<Raw<'_>> {
    let (mut framer, mut rest) = (Framer::default(), &file[4..]);
    let next = || framer.frame(rest).ok().inspect(|event| rest = &rest[event.size as usize..]);
    std::iter::from_fn(next).collect()
}

fn tracker(offset: u64, created: Option<u32>) -> Tracker {
    let log = LogIdentity { stem: "binlog".into(), created, ..LogIdentity::default() };
    Tracker::new(&Bookmark { position: Position { file: 1, offset }, log }, false)
}

fn show(row: &Row, layout: &Layout) -> String {
    let fields = layout.fields.iter().enumerate().map(|(index, field)| {
        match (field.kind, Value::decode(field.kind, row.field(index)).unwrap()) {
            (Kind::Time, Value::Long(micros)) => Span(micros).to_string(),
            (Kind::Date | Kind::Datetime | Kind::Timestamp, Value::Long(micros)) => {
                Civil::from_micros(micros).unwrap().to_string()
            }
            (Kind::Decimal { scale, .. }, Value::Decimal(bytes)) => {
                Unscaled::from_avro(bytes).unwrap().to_text(scale)
            }
            (_, Value::Long(number)) => number.to_string(),
            (_, Value::Text(text)) => format!("'{text}'"),
            (_, other) => format!("{other:?}"),
        }
    });
    Vec::from_iter(fields).join(" | ")
}

/// A line for each change, effect and boundary, as an extractor would see them.
#[derive(Default)]
struct Transcript {
    models: HashMap<TableName, Arc<TableModel>>,
    text: String,
}

impl Transcript {
    fn of(events: &[Raw<'_>]) -> (String, Option<Stop>) {
        let (mut transcript, mut tracker) = (Self::default(), tracker(4, None));
        for event in events {
            if let Err(stop) = tracker.accept(event) {
                return (transcript.text, Some(stop));
            }
            while let Some(event) = tracker.take(event.body) {
                transcript.event(event).unwrap();
            }
        }
        (transcript.text, None)
    }

    fn event(&mut self, event: Event<'_>) -> std::fmt::Result {
        match event {
            Event::Rows(rows) => self.rows(&rows),
            Event::Statement(statement) => {
                let effects = statement.effects(&|table| self.models.get(table).cloned());
                effects.into_iter().try_for_each(|effect| self.effect(effect))
            }
            Event::Boundary(Commit { next, gtid, rolled_back, .. }) => {
                let gtid = gtid.map(|gtid| format!(" {gtid}")).unwrap_or_default();
                writeln!(
                    self.text,
                    "-- {next}{gtid}{}",
                    if rolled_back { " rolled back" } else { "" }
                )
            }
            other => writeln!(self.text, "{other:?}"),
        }
    }

    fn effect(&mut self, effect: Effect) -> std::fmt::Result {
        let (Effect::Created { table, model } | Effect::Altered { table, model, .. }) = effect
        else {
            return writeln!(self.text, "{effect:?}");
        };
        writeln!(self.text, "{table} is {}", serde_json::to_string(&model).unwrap())?;
        self.models.insert(table, Arc::new(model));
        Ok(())
    }

    fn rows(&mut self, rows: &Rows<'_>) -> std::fmt::Result {
        let xid = rows.xid.map(|xid| format!(" in {xid}")).unwrap_or_default();
        writeln!(
            self.text,
            "{} images of {} at {}{xid}",
            rows.count_images(),
            rows.table,
            rows.transaction
        )?;
        let Some(model) = self.models.get(rows.table) else {
            return Ok(());
        };
        let layout = model.layout();
        let mut transcoder = Transcoder::new(model.clone(), Arc::default());
        fuzzing::assert_same_by_key(&mut transcoder, rows, &layout);
        let outcome = transcoder.transcode(rows, |change| {
            self.text += &match change {
                Change::Insert(row) => format!("  + {}\n", show(row, &layout)),
                Change::Delete(row) => format!("  - {}\n", show(row, &layout)),
                Change::Update { before, after } => {
                    format!("  < {}\n  > {}\n", show(before, &layout), show(after, &layout))
                }
            }
        });
        outcome.or_else(|error| writeln!(self.text, "  {error}"))
    }
}

/// This also pins the JSON form of models, which checkpoints hold.
#[test]
fn the_recording_reads_as_its_sql_says() {
    let (text, stop) = Transcript::of(&frames(RECORDED));
    assert_eq!(stop, None);
    assert!(text == include_str!("../../fixtures/recorded.txt"), "it now reads:\n{text}");
}

#[test]
fn any_damaged_byte_stops_the_stream_before_a_wrong_row() {
    let (whole, _) = Transcript::of(&frames(RECORDED));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut file = RECORDED.to_vec();
        file[rng.usize(4..RECORDED.len())] ^= rng.u8(1..);
        let events = frames(&file);
        let (text, stop) = Transcript::of(&events);
        assert!(whole.starts_with(&text));
        assert!(matches!(stop, Some(Stop::Damaged(_))) || events.len() < frames(RECORDED).len());
    }
}

#[test]
fn damage_that_no_checksum_catches_never_panics() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let mut events = frames(RECORDED);
        let victim = rng.usize(..events.len());
        let body = fuzzing::mutate(events[victim].body, &mut rng);
        events[victim].body = &body;
        if rng.u8(..4) == 0 {
            events[victim].event_type = if rng.bool() { rng.u8(..45) } else { rng.u8(160..172) };
        }
        let mut tracker = tracker(4, None);
        for event in events.iter().take(victim + 4) {
            if tracker.accept(event).is_err() {
                break;
            }
            while tracker.take(event.body).is_some() {}
        }
    }
}

#[test]
fn mutated_row_events_never_panic_the_transcoder() {
    let (mut tracker, mut seeds) = (tracker(4, None), Vec::new());
    for event in frames(RECORDED) {
        tracker.accept(&event).unwrap();
        while let Some(found) = tracker.take(event.body) {
            if let Event::Rows(rows) = found {
                let length = (rows.map.len() as u16).to_le_bytes();
                seeds.push([&[event.event_type], &length[..], rows.map, rows.body].concat());
            }
        }
    }
    let mut rng = fastrand::Rng::with_seed(3);
    let mut mutant = || fuzzing::mutate(&seeds[rng.usize(..seeds.len())], &mut rng);
    let changes: usize = (0..30_000).map(|_| fuzzing::transcode(&mutant())).sum();
    assert!(changes > 3000, "the mutants do not reach the rows: {changes}");
}

/// Makes up events, and feeds them to a tracker.
struct Feed {
    tracker: Tracker,
    offset: u64,
}

impl Feed {
    fn new(resume_at: u64) -> Self {
        let tracker = tracker(resume_at, None);
        let offset = tracker.position().1.offset;
        Self { tracker, offset }
    }

    /// Returns the boundaries that the event yields. One of no size is out of a payload.
    fn send(&mut self, event_type: u8, body: &[u8], size: u32) -> Result<Vec<Commit>, Stop> {
        self.offset += u64::from(size);
        self.tracker.accept(&Raw {
            event_type,
            body,
            size,
            end: self.offset as u32,
            unpacked: size == 0,
            flags: 0,
            ..frames(RECORDED)[1]
        })?;
        let mut commits = Vec::new();
        while let Some(event) = self.tracker.take(body) {
            if let Event::Boundary(commit) = event {
                commits.push(commit);
            }
        }
        Ok(commits)
    }

    fn announce(&mut self) -> Result<Vec<Commit>, Stop> {
        self.send(34, &[0; 42], 10)
    }

    fn query(&mut self, text: &str, size: u32) -> Result<Vec<Commit>, Stop> {
        self.send(2, &[&[0; 14], text.as_bytes()].concat(), size)
    }

    fn transaction(&mut self, size: u32) -> Vec<u64> {
        let early = [self.announce(), self.query("BEGIN", 10)].map(Result::unwrap);
        let commits = [early.concat(), self.query("COMMIT", size - 20).unwrap()].concat();
        commits.iter().map(|commit| commit.next.offset).collect()
    }
}

#[test]
fn positions_count_past_4_gib_and_can_be_resumed_there() {
    const SIZE: u32 = 3 << 30;
    let ends = [1, 2, 3].map(|count| 4 + count * u64::from(SIZE));
    let mut feed = Feed::new(4);
    assert_eq!([(); 3].map(|()| feed.transaction(SIZE)).concat(), ends);
    let mut resumed = Feed::new(ends[1]);
    assert_eq!([(); 3].map(|()| resumed.transaction(SIZE)).concat(), ends[1..]);
}

#[test]
fn a_compressed_transaction_ends_where_its_payload_does() {
    let mut feed = Feed::new(4);
    feed.announce().unwrap();
    feed.send(40, &[], 100).unwrap();
    feed.query("BEGIN", 0).unwrap();
    assert_eq!(feed.send(16, &[], 0).unwrap()[0].next.offset, 114);

    feed.announce().unwrap();
    feed.send(40, &[], 100).unwrap();
    assert!(matches!(feed.announce(), Err(Stop::Damaged(_))));
}

#[test]
fn mariadb_may_withhold_events_and_their_ends() {
    let (mut feed, first) = (Feed::new(4), frames(RECORDED)[0]);
    feed.send(FORMAT_DESCRIPTION, b"\x04\x0011.4.2-MariaDB\0", 10).unwrap();
    feed.send(162, &[0; 19], 10).unwrap();
    let unplaced = Raw { event_type: 160, size: 10, end: 0, flags: 0, ..first };
    feed.tracker.accept(&unplaced).unwrap();
    feed.offset += 10 + (2 << 30);
    assert_eq!(feed.send(16, &[], 10).unwrap()[0].next.offset, 44 + (2 << 30));
    feed.offset += 1000;
    assert!(matches!(feed.send(162, &[0; 19], 10), Err(Stop::Damaged(_))));
}

#[test]
fn a_rollback_counts_only_after_rows() {
    let events = frames(RECORDED);
    let body =
        |event_type| events.iter().find(|event| event.event_type == event_type).unwrap().body;
    for with_rows in [false, true] {
        let mut feed = Feed::new(4);
        feed.announce().unwrap();
        feed.query("BEGIN", 10).unwrap();
        if with_rows {
            feed.send(19, body(19), 10).unwrap();
            feed.send(30, body(30), 10).unwrap();
        }
        assert!(feed.query("ROLLBACK TO `a`", 10).unwrap().is_empty());
        assert_eq!(feed.query("COMMIT", 10).unwrap()[0].rolled_back, with_rows);
    }
}

#[test]
fn what_may_hide_changes_is_never_skipped() {
    assert!(matches!(Feed::new(4).send(26, &[], 10), Err(Stop::Lost(_))));
    assert_eq!(Feed::new(4).send(100, &[], 10), Err(Stop::UnknownEvent(100)));
    let mut events = frames(RECORDED);
    events.remove(2);
    assert!(matches!(Transcript::of(&events).1, Some(Stop::Damaged(_))));
}

#[test]
fn a_file_that_was_made_anew_is_noticed() {
    let first = frames(RECORDED)[0];
    assert_eq!(first.event_type, FORMAT_DESCRIPTION);
    assert_eq!(tracker(4, Some(first.timestamp)).accept(&first), Ok(()));
    assert!(matches!(tracker(4, Some(1)).accept(&first), Err(Stop::Lost(_))));
}

#[test]
fn bookmarks_keep_their_stored_form() {
    let json = r#"{"position":{"file":3,"offset":158},"log":{"server_uuid":"u","stem":"binlog","created":7}}"#;
    let bookmark: Bookmark = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&bookmark).unwrap(), json);
    assert_eq!(bookmark.log.file_name(3), "binlog.000003");
}
