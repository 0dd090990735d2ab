//! From the binlog's events to the machine's records.

use std::collections::HashMap;

use skidway_core::stored::Hex;
use skidway_core::{Fault, Millis};
use skidway_envelope::{Change, Encoder, Records, Row, Stamp};
use skidway_mysql::{
    Binlog, Bookmark, Event, HeldRows, POSITION_LOST, Rows, Transcoder, Untranscodable,
};

use super::Session;
use crate::Form;
use crate::numbering::numbered_change;

/// Past this, an XA transaction's rows are read again from the binlog when it is committed.
const MAX_HELD_BYTES: usize = 4 << 20;

/// The rows of the XA transactions that this session has seen prepared.
#[derive(Default)]
pub(super) struct Prepared {
    /// None for one that has outgrown the room.
    rows: HashMap<String, Option<Vec<HeldRows>>>,
    bytes: usize,
}

impl Prepared {
    fn hold(&mut self, xid: &str, rows: &Rows<'_>) {
        if let Some(held) = self.rows.entry(xid.to_owned()).or_insert(Some(Vec::new())) {
            self.bytes += held.push_mut(rows.hold()).byte_size();
            if self.bytes > MAX_HELD_BYTES {
                self.take(xid);
                self.rows.insert(xid.to_owned(), None);
            }
        }
    }

    fn take(&mut self, xid: &str) -> Option<Vec<HeldRows>> {
        let held = self.rows.remove(xid)??;
        self.bytes -= held.iter().map(HeldRows::byte_size).sum::<usize>();
        Some(held)
    }
}

impl Session<'_> {
    pub(super) async fn read_event(&mut self, binlog: &mut Binlog) -> Result<(), Fault> {
        let is_repeat = binlog.newest().0.is_some_and(|gtid| self.machine.is_repeat(gtid));
        match binlog.event() {
            Event::Rows(rows) if is_repeat => self.machine.repeated(rows.table),
            Event::Statement(statement) if is_repeat => self.machine.repeated_statement(&statement),
            Event::XaCommitted(_) | Event::XaRolledBack(_) if is_repeat => {}
            Event::Rows(rows @ Rows { xid: Some(xid), .. }) => {
                self.machine.xa_changed(xid, rows.table);
                self.prepared.hold(xid, &rows);
            }
            Event::Rows(rows) => self.read_rows(&rows).await?,
            Event::Statement(statement) => self.machine.statement(&statement),
            Event::XaCommitted(xid) => {
                let is_given = self.commit_xa(&xid, binlog.newest().1).await?;
                self.machine.xa_ended(&xid, !is_given);
            }
            Event::XaRolledBack(xid) => {
                self.prepared.take(&xid);
                self.machine.xa_ended(&xid, false);
            }
            Event::Boundary(commit) => {
                self.machine.reached(commit, binlog.log());
                self.machine.advance(self.now);
            }
        }
        Ok(())
    }

    /// Returns whether its rows were found.
    async fn commit_xa(&mut self, xid: &str, time: Millis) -> Result<bool, Fault> {
        let held = self.prepared.take(xid);
        let Some(start) = self.machine.xa_start(xid).cloned() else { return Ok(false) };
        let Bookmark { position, log } = self.machine.bookmark().clone();
        let file = log.file_name(position.file);
        if let Some(held) = held {
            for rows in &held {
                self.read_rows(&rows.release(position, &file, time)).await?;
                self.perform().await?;
            }
            return Ok(true);
        }
        let mut binlog = match self.mysql.side_stream(&start).await {
            Err(fault) if fault.code == POSITION_LOST => return Ok(false),
            opened => opened?,
        };
        loop {
            binlog.ready().await?;
            match binlog.event() {
                Event::Rows(rows) => {
                    self.read_rows(&rows.hold().release(position, &file, time)).await?
                }
                Event::Boundary(commit) if commit.next > start.position => return Ok(true),
                _ => {}
            }
            self.collect_deliveries()?;
            self.perform().await?;
        }
    }

    async fn read_rows(&mut self, rows: &Rows<'_>) -> Result<(), Fault> {
        self.machine.follow_cascades(rows);
        let mut images = None;
        if let Some((form, sort_key)) = self.machine.admit(rows.table) {
            let codec = match self.codecs.current(rows.table, &form) {
                Some(codec) => Ok(codec),
                None => self.codecs.make(rows.table, &form, &self.machine, &mut self.link).await,
            };
            let (source_time, log_file) = (rows.time, Some(rows.log_file));
            let mut stamp = Stamp { sort_key, read_time: self.now, source_time, log_file };
            match codec.map(|codec| encode(codec, &form, rows, &mut stamp, &mut self.records)) {
                Ok(Ok(unread)) => {
                    images = Some(stamp.sort_key.0[3] - sort_key.0[3]);
                    self.machine.publish(rows.table, &mut self.records);
                    if !unread.is_empty() {
                        self.machine.want_reread(rows.table, unread);
                    }
                }
                Ok(Err(why)) => self.machine.untranscodable(rows.table, &why),
                Err(fault) => self.machine.fail(rows.table, &fault.confine()?),
            }
        }
        self.machine.count(images.unwrap_or_else(|| rows.count_images()));
        Ok(())
    }
}

/// Replaces `records`, and gives the keys of the rows that the event does not hold whole.
fn encode(
    (transcoder, encoder): (&mut Transcoder, &Encoder),
    form: &Form,
    rows: &Rows<'_>,
    stamp: &mut Stamp<'_>,
    records: &mut Records,
) -> Result<Vec<Hex>, Untranscodable> {
    records.clear();
    let mut unread = Vec::new();
    let [shaped, numbered] = &mut <[[Row; 2]; 2]>::default();
    let (shaper, is_numbered) = (form.shaper.as_deref(), form.layout.is_numbered());
    let mut encode_whole = |change: Change<'_>, stamp: &mut Stamp<'_>, records: &mut Records| {
        let change = if is_numbered { numbered_change(change, numbered) } else { change };
        encoder.change(change, stamp, records)
    };
    let outcome = match shaper {
        None => transcoder.transcode_by_key(rows, |change| encode_whole(change, stamp, records)),
        Some(shaper) => transcoder.transcode(rows, |change| {
            in_place_of(change, shaper.change(change, shaped), stamp, |it, stamp| {
                encode_whole(it, stamp, records)
            })
        }),
    };
    match outcome {
        Err(Untranscodable::PartialImage) => transcoder.salvage(rows, |change, is_whole| {
            let shaped =
                shaper.map_or(Some(change), |it| it.partial_change(change, is_whole, shaped));
            in_place_of(change, shaped, stamp, |it, stamp| match is_whole {
                true => encode_whole(it, stamp, records),
                // Only the table's next copy can find the row.
                false if is_numbered => {}
                false => unread.extend(encoder.partial_change(it, stamp, records).map(Hex)),
            })
        })?,
        other => other?,
    }
    Ok(unread)
}

/// Encodes what a change has become, and moves `stamp` as the change itself would: a row image has
/// the same ordinal whatever a filter leaves out.
fn in_place_of(
    change: Change<'_>,
    shaped: Option<Change<'_>>,
    stamp: &mut Stamp<'_>,
    encode: impl FnOnce(Change<'_>, &mut Stamp<'_>),
) {
    let last = stamp.sort_key.0[3] + u64::from(matches!(change, Change::Update { .. }));
    if let Some(shaped) = shaped {
        if matches!(shaped, Change::Insert(_)) {
            stamp.sort_key.0[3] = last;
        }
        encode(shaped, stamp);
    }
    stamp.sort_key.0[3] = last + 1;
}
