use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use skidway_core::{Batch, Millis, SortKey};
use skidway_envelope::{Change, Encoder, RecordKey, Records, Row, Stamp};
use skidway_mysql::{Chunk, Read, Selection};

use crate::{Form, Outcome};

const ROWS_OF_A_LARGE_CHUNK: u64 = 128;
const MOST_RESERVED_BYTES: usize = 16 << 20;
/// A chunk is full only once it has passed its limit.
const LAST_ROW_BYTES: usize = 64 << 10;

/// Turns the rows that one read finds into the records that fill its place.
pub struct ChunkBuilder {
    form: Arc<Form>,
    encoder: Encoder,
    /// The Kafka keys of the rows that were asked for, if any were.
    keys: Vec<Vec<u8>>,
    rows_read: u64,
    shaped: Row,
    stamp: Stamp<'static>,
    max_bytes: usize,
    records: Records,
}

impl ChunkBuilder {
    pub fn new(
        form: Arc<Form>,
        encoder: Encoder,
        sort_key: SortKey,
        max_bytes: usize,
        now: Millis,
    ) -> Self {
        let stamp = Stamp { sort_key, read_time: now, source_time: now, log_file: None };
        let (keys, rows_read, shaped) = Default::default();
        Self {
            form,
            encoder,
            keys,
            rows_read,
            shaped,
            stamp,
            max_bytes,
            records: Records::default(),
        }
    }

    /// Builds in an earlier chunk's memory. The allocator would keep that, and hand out more.
    pub fn reusing(mut self, mut spent: Batch) -> Self {
        spent.clear();
        spent.shrink_to(self.room());
        self.records.batch = spent;
        self
    }

    /// Gives the read its keys as MySQL has them. False if one was written under another key
    /// schema, or is masked, and so cannot be read.
    pub fn prepare(&mut self, read: &mut Read) -> bool {
        let Selection::Keys(keys) = &mut read.selection else { return true };
        self.keys = std::mem::take(keys);
        let current = self.keys.iter().filter(|key| self.encoder.decode_key(key).is_some());
        keys.extend(current.filter_map(|key| self.form.source_key(key)));
        keys.len() == self.keys.len()
    }

    pub fn add(&mut self, row: &Row) -> ControlFlow<()> {
        self.rows_read += 1;
        if self.rows_read == ROWS_OF_A_LARGE_CHUNK {
            // Doubling would copy it again and again, and leave blocks of every size behind.
            self.records.batch.grow_to(self.room());
        }
        let shaped = self.form.shape_row(row, &mut self.shaped);
        shaped.into_iter().for_each(|row| self.encoder.copied(row, &self.stamp, &mut self.records));
        if self.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// A row of a table without a key, shaped and with its number, or else only a number to delete.
    pub(crate) fn add_numbered(&mut self, row: &Row, is_there: bool) {
        self.note_read(is_there.into());
        let change = if is_there { Change::Insert(row) } else { Change::Delete(row) };
        self.encoder.change(change, &mut self.stamp.clone(), &mut self.records);
    }

    pub(crate) fn note_read(&mut self, rows: u64) {
        self.rows_read += rows;
    }

    pub fn finish(mut self, chunk: Chunk) -> Outcome {
        let keys = &self.keys;
        if !keys.is_empty() {
            if self.is_full() && keys.len() > 1 {
                return Outcome::TooMany(keys.len());
            }
            // By bytes: asked for `a`, MySQL may find `A`, and then `a` is gone.
            let found = self.records.batch.iter().map(|(key, _)| key);
            let found: HashSet<_> =
                found.chain(self.records.rejects.iter().map(|reject| &reject.key[..])).collect();
            let gone: Vec<RecordKey<'_>> = keys
                .iter()
                .filter(|key| !found.contains(&key[..]))
                .filter_map(|key| self.encoder.decode_key(key))
                .collect();
            if gone
                .iter()
                .try_for_each(|key| self.encoder.gone(key, &self.stamp, &mut self.records))
                .is_err()
            {
                return Outcome::NeedsCopy;
            }
        }
        Outcome::Read { records: self.records, chunk, rows_read: self.rows_read }
    }

    fn room(&self) -> usize {
        self.max_bytes.min(MOST_RESERVED_BYTES) + LAST_ROW_BYTES
    }

    pub(crate) fn is_full(&self) -> bool {
        let rejected: usize = self.records.rejects.iter().map(|reject| reject.value.len()).sum();
        self.records.batch.byte_size() + rejected >= self.max_bytes
    }
}
