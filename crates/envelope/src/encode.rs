use std::sync::Arc;

use sha1::{Digest, Sha1};
use skidway_core::{Batch, Fault, Layout, Millis, Origin, SortKey};

use crate::avro::{Malformed, NULL, PRESENT, put_bytes, put_frame, put_long};
use crate::{Change, RecordKey, Row};

/// The values of `read_method`.
pub(crate) const STREAMED: &str = "mysql-cdc-binlog";
pub(crate) const COPIED: &str = "mysql-backfill-fulldump";

/// The most that a record's key and value may come to. Topics are made to take it.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
const KEPT_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SchemaIds {
    pub key: u32,
    pub value: u32,
}

/// Where and when a row was read.
#[derive(Debug, Clone, Copy)]
pub struct Stamp<'a> {
    pub sort_key: SortKey,
    pub read_time: Millis,
    pub source_time: Millis,
    /// The binlog file's name. None for a row read by a copy.
    pub log_file: Option<&'a str>,
}

/// What an [`Encoder`] has made of some rows.
#[derive(Debug, Default)]
pub struct Records {
    pub batch: Batch,
    pub rejects: Vec<Reject>,
    pub invalid_dates: u64,
}

impl Records {
    /// Keeps a little room, but not so much that one huge row pins its memory.
    pub fn clear(&mut self) {
        self.batch.clear();
        self.batch.shrink_to(KEPT_BYTES);
        self.rejects.clear();
        self.invalid_dates = 0;
    }
}

/// A record that cannot go to its topic, and is for the DLQ.
#[derive(Debug)]
pub struct Reject {
    pub fault: Fault,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

#[derive(Clone, Copy)]
enum ChangeType {
    Insert,
    UpdateInsert,
    UpdateDelete,
    Delete,
}

/// Wraps one shape of one source table in envelopes. What every row shares is encoded once.
#[derive(Debug)]
pub struct Encoder {
    origin: Origin,
    layout: Arc<Layout>,
    ids: SchemaIds,
    key_prefix: Vec<u8>,
    /// From `object` to `schema_key`.
    streamed_names: Vec<u8>,
    copied_names: Vec<u8>,
    /// From `table` to `primary_keys`.
    table_metadata: Vec<u8>,
    origin_hash: u64,
}

impl Encoder {
    pub fn new(
        pipeline: &str,
        origin: Origin,
        layout: Arc<Layout>,
        schema_key: &str,
        ids: SchemaIds,
    ) -> Self {
        let (source, database, table) = (&origin.source, &origin.name.database, &origin.name.table);
        let names = |read_method| {
            let (object, stream) = (format!("{database}_{table}"), format!("{pipeline}/{source}"));
            strings([object.as_str(), read_method, &stream, schema_key])
        };
        let key_prefix = record_key(ids.key, &origin, &[]);

        // Datastream sorts them by name. The key's order is a property in the schema.
        let own_key = layout.key_fields().filter(|field| !field.is_row_number());
        let mut key_names: Vec<_> = own_key.map(|field| field.name.as_str()).collect();
        key_names.sort_unstable();
        let mut table_metadata = strings([table.as_str(), database]);
        if !key_names.is_empty() {
            put_long(&mut table_metadata, key_names.len() as i64);
            table_metadata.extend(strings(key_names));
        }
        table_metadata.push(0);

        let digest = Sha1::digest(&key_prefix[5..]);
        Self {
            streamed_names: names(STREAMED),
            copied_names: names(COPIED),
            origin_hash: digest[..8].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte)),
            origin,
            layout,
            ids,
            key_prefix,
            table_metadata,
        }
    }

    /// None unless this encoder could have written the key.
    pub fn decode_key<'a>(&self, key: &'a [u8]) -> Option<RecordKey<'a>> {
        let decoded = RecordKey::decode(key).ok()?;
        (key.starts_with(&self.key_prefix) && decoded.fields(&self.layout).is_ok())
            .then_some(decoded)
    }

    /// Encodes a streamed change, and moves `stamp` past its row images.
    #[inline]
    pub fn change(&self, change: Change<'_>, stamp: &mut Stamp<'_>, out: &mut Records) {
        match change {
            Change::Insert(row) => self.record(ChangeType::Insert, row, stamp, out),
            Change::Delete(row) => self.record(ChangeType::Delete, row, stamp, out),
            Change::Update { before, after } => {
                self.delete_if_moved(before, after, stamp, out);
                self.record(ChangeType::UpdateInsert, after, stamp, out);
            }
        }
        stamp.sort_key.0[3] += 1;
    }

    /// The same for a change that has only the key of the row that it leaves. Encodes the delete of
    /// a key that has moved, and returns the Kafka key of the row, which must be read.
    pub fn partial_change(
        &self,
        change: Change<'_>,
        stamp: &mut Stamp<'_>,
        out: &mut Records,
    ) -> Option<Vec<u8>> {
        let (Change::Insert(row) | Change::Update { after: row, .. } | Change::Delete(row)) =
            change;
        if self.layout.key.iter().any(|&index| row.field(index) == [NULL]) {
            // No read finds a key that no calendar has, and this sends it to the DLQ.
            self.change(change, stamp, out);
            return None;
        }
        if let Change::Update { before, after } = change {
            self.delete_if_moved(before, after, stamp, out);
        }
        stamp.sort_key.0[3] += 1;
        let mut key = Vec::new();
        self.key(row, &mut key);
        Some(key)
    }

    /// Moves `stamp` past an update's first image.
    #[inline]
    fn delete_if_moved(&self, before: &Row, after: &Row, stamp: &mut Stamp<'_>, out: &mut Records) {
        // Bytes, not MySQL's collation: to a warehouse, `a` and `A` are different keys.
        if self.layout.key.iter().any(|&index| before.field(index) != after.field(index)) {
            self.record(ChangeType::UpdateDelete, before, stamp, out);
        }
        stamp.sort_key.0[3] += 1;
    }

    /// Encodes a row that a copy has read.
    pub fn copied(&self, row: &Row, stamp: &Stamp<'_>, out: &mut Records) {
        self.record(ChangeType::Insert, row, stamp, out);
    }

    /// Encodes the delete of a key that a read did not find. Its other columns are NULL.
    pub fn gone(
        &self,
        key: &RecordKey<'_>,
        stamp: &Stamp<'_>,
        out: &mut Records,
    ) -> Result<(), Malformed> {
        let row = self.key_only(&key.fields(&self.layout)?);
        self.record(ChangeType::Delete, &row, stamp, out);
        Ok(())
    }

    /// A row with these key columns, and NULL in the rest.
    fn key_only(&self, key_fields: &[&[u8]]) -> Row {
        let mut row = Row::default();
        for index in 0..self.layout.fields.len() {
            match self.layout.key.iter().position(|&key| key == index) {
                Some(order) => row.encoded(key_fields[order]),
                None => row.null(),
            }
        }
        row
    }

    fn record(&self, change: ChangeType, row: &Row, stamp: &Stamp<'_>, out: &mut Records) {
        let size_before = out.batch.byte_size();
        out.batch
            .push_with(|bytes| self.key(row, bytes), |bytes| self.value(change, row, stamp, bytes));
        let size = out.batch.byte_size() - size_before;
        let Some(fault) = self.objection(row, size) else {
            out.invalid_dates += row.invalid_dates();
            return;
        };
        let Some((key, value)) = out.batch.pop() else { return };
        if size > MAX_RECORD_BYTES
            && matches!(change, ChangeType::Delete | ChangeType::UpdateDelete)
        {
            // The warehouse may have the row from when it was smaller, and no later change will come.
            let key: Vec<_> = self.layout.key.iter().map(|&index| row.field(index)).collect();
            let row = self.key_only(&key);
            if row.as_bytes().len() < MAX_RECORD_BYTES / 4 {
                return self.record(change, &row, stamp, out);
            }
        }
        out.rejects.push(Reject { fault, key, value });
    }

    #[inline]
    fn objection(&self, row: &Row, size: usize) -> Option<Fault> {
        let table = &self.origin.name;
        if size > MAX_RECORD_BYTES {
            let cause =
                format!("a row of {table} encodes to {size} bytes, above the limit of 64 MiB");
            return Some(Fault::record(
                "record_too_large",
                cause,
                "Make the row smaller in MySQL.",
            ));
        }
        let null = self.layout.key.iter().find(|&&index| row.field(index) == [NULL])?;
        let column = &self.layout.fields[*null].name;
        if row.invalid_date_at(*null).is_none() {
            let cause = format!("key column {column} of {table} is NULL");
            let fix = "Give the row a value there in MySQL, or correct the rule's `key`.";
            return Some(Fault::record("null_in_key", cause, fix));
        }
        let cause = format!("key column {column} of {table} holds a date that no calendar has");
        Some(Fault::record("invalid_date_in_key", cause, "Give the row a real date in MySQL."))
    }

    #[inline]
    fn key(&self, row: &Row, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key_prefix);
        for &index in &self.layout.key {
            out.extend_from_slice(row.field(index));
        }
    }

    #[inline]
    fn value(&self, change: ChangeType, row: &Row, stamp: &Stamp<'_>, out: &mut Vec<u8>) {
        put_frame(out, self.ids.value);
        put_bytes(out, self.uuid(row, stamp));
        put_long(out, stamp.read_time as i64);
        put_long(out, (stamp.source_time - stamp.source_time % 1000) as i64);
        out.extend_from_slice(if stamp.log_file.is_some() {
            &self.streamed_names
        } else {
            &self.copied_names
        });

        put_long(out, 4);
        for part in stamp.sort_key.0 {
            out.push(PRESENT);
            put_long(out, part as i64);
        }
        out.push(0);

        out.extend_from_slice(&self.table_metadata);
        out.push(PRESENT);
        put_bytes(out, stamp.log_file.unwrap_or_default());
        out.push(PRESENT);
        put_long(out, stamp.log_file.map_or(0, |_| stamp.sort_key.0[2] as i64));
        let (name, deleted) = match change {
            ChangeType::Insert => ("INSERT", false),
            ChangeType::UpdateInsert => ("UPDATE-INSERT", false),
            ChangeType::UpdateDelete => ("UPDATE-DELETE", true),
            ChangeType::Delete => ("DELETE", true),
        };
        out.push(PRESENT);
        put_bytes(out, name);
        out.extend_from_slice(&[PRESENT, u8::from(deleted)]);

        out.extend_from_slice(row.as_bytes());
    }

    /// A version 8 UUID that is the same whenever the change is read. Rows of one transaction
    /// differ only in their last digits, which compresses far better than a hash of each.
    #[inline]
    fn uuid(&self, row: &Row, stamp: &Stamp<'_>) -> [u8; 36] {
        let [epoch, file, position, ordinal] = stamp.sort_key.0;
        let place = |seed| [epoch, file, position].into_iter().fold(seed, mix);
        let (high, mut low) = (place(self.origin_hash), place(!self.origin_hash) ^ ordinal);
        if stamp.log_file.is_none() {
            // The rows of a chunk share one sort key, so their own keys set them apart.
            for chunk in self.layout.key.iter().flat_map(|&index| row.field(index).chunks(8)) {
                low = mix(low, chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
            }
        }
        let bits =
            u128::from(high & !0xf000 | 0x8000) << 64 | u128::from(low & !(3 << 62) | 2 << 62);

        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        const BYTE_STARTS: [usize; 16] =
            [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
        let mut text = [b'-'; 36];
        for (byte, start) in bits.to_be_bytes().into_iter().zip(BYTE_STARTS) {
            text[start] = DIGITS[usize::from(byte >> 4)];
            text[start + 1] = DIGITS[usize::from(byte & 15)];
        }
        text
    }
}

/// A row's Kafka key. `columns` are the key's fields in order, encoded.
pub fn record_key(schema_id: u32, origin: &Origin, columns: &[u8]) -> Vec<u8> {
    let mut key = Vec::new();
    put_frame(&mut key, schema_id);
    key.extend(strings(origin.parts()));
    key.extend_from_slice(columns);
    key
}

/// SplitMix64's finaliser: for a given `hash`, no two words give the same result.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let mut x = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

fn strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let mut out = Vec::new();
    texts.into_iter().for_each(|text| put_bytes(&mut out, text));
    out
}
