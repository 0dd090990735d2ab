use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use skidway_core::Millis;
use skidway_envelope::{Encoder, RecordKey, Records, Row, Stamp};
use skidway_mysql::{Chunk, Read, Selection};

use crate::Outcome;

/// Turns the rows that one read finds into the records that fill its place.
pub struct ChunkBuilder {
    encoder: Arc<Encoder>,
    stamp: Stamp<'static>,
    max_bytes: usize,
    records: Records,
}

impl ChunkBuilder {
    pub fn new(
        encoder: Arc<Encoder>,
        sort_key: skidway_core::SortKey,
        max_bytes: usize,
        now: Millis,
    ) -> Self {
        let stamp = Stamp { sort_key, read_time: now, source_time: now, log_file: None };
        Self { encoder, stamp, max_bytes, records: Records::default() }
    }

    /// False if it lists keys that were written under another key schema, and so cannot be read.
    pub fn can_read(&self, read: &Read) -> bool {
        let is_current = |key: &Vec<u8>| self.encoder.decode_key(key).is_some();
        !matches!(&read.selection, Selection::Keys(keys) if !keys.iter().all(is_current))
    }

    pub fn add(&mut self, row: &Row) -> ControlFlow<()> {
        self.encoder.copied(row, &self.stamp, &mut self.records);
        if self.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn finish(mut self, read: &Read, chunk: Chunk) -> Outcome {
        if let Selection::Keys(keys) = &read.selection {
            if self.is_full() {
                return Outcome::NeedsCopy;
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
        Outcome::Read { records: self.records, chunk }
    }

    fn is_full(&self) -> bool {
        let rejected: usize = self.records.rejects.iter().map(|reject| reject.value.len()).sum();
        self.records.batch.byte_size() + rejected >= self.max_bytes
    }
}
