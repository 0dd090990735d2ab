//! Row events, as far as they can be read without knowing what the values mean.

use std::fmt;

use skidway_core::{Millis, Position, TableName};

use super::table_map::{Storage, read_storage};
use crate::wire::{Damage, Reader, bit};

/// Some of one statement's changes to one table. A [`Transcoder`](crate::Transcoder) reads them.
pub struct Rows<'a> {
    pub table: &'a TableName,
    /// Where the transaction starts.
    pub transaction: Position,
    pub log_file: &'a str,
    /// When the transaction was committed.
    pub time: Millis,
    /// Set inside an XA transaction, whose outcome is not known yet.
    pub xid: Option<&'a str>,
    pub(crate) format: Format,
    /// The table map, from its columns on.
    pub(crate) map: &'a [u8],
    pub(crate) body: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    Update,
    /// An update that may log edits to a JSON value instead of the value.
    PartialUpdate,
    Delete,
}

/// What an event's type says about its body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub operation: Operation,
    has_extra_data: bool,
}

impl Format {
    pub fn of(event_type: u8) -> Option<Self> {
        let operation = match event_type {
            23 | 30 => Operation::Insert,
            24 | 31 => Operation::Update,
            25 | 32 => Operation::Delete,
            39 => Operation::PartialUpdate,
            _ => return None,
        };
        Some(Self { operation, has_extra_data: event_type >= 30 })
    }
}

/// A row event's images, and which columns they hold.
pub(crate) struct Images<'a> {
    pub columns: usize,
    /// Bitmaps of the columns present, in the first and second image of an update.
    present: [&'a [u8]; 2],
    pub bytes: Reader<'a>,
}

impl Images<'_> {
    pub fn are_full(&self) -> bool {
        self.present.iter().all(|bitmap| {
            let whole = self.columns / 8;
            bitmap.iter().take(whole).all(|&byte| byte == 0xff)
                && (whole * 8..self.columns).all(|index| bit(bitmap, index))
        })
    }
}

impl<'a> Rows<'a> {
    /// How many row images there are: an update has two. If they cannot be walked, the event's
    /// length in bytes, which is no less.
    pub fn count_images(&self) -> u64 {
        self.walk().unwrap_or(self.body.len() as u64)
    }

    pub(crate) fn images(&self) -> Result<Images<'a>, Damage> {
        let mut reader = Reader(self.body);
        let _table_id_and_flags = reader.take(8)?;
        if self.format.has_extra_data {
            // The length counts its own two bytes.
            let length = reader.little(2)? as usize;
            reader.take(length.wrapping_sub(2))?;
        }
        let columns = reader.packed()?;
        let first = reader.take(columns.div_ceil(8))?;
        let second = match self.format.operation {
            Operation::Insert | Operation::Delete => first,
            Operation::Update | Operation::PartialUpdate => reader.take(first.len())?,
        };
        Ok(Images { columns, present: [first, second], bytes: reader })
    }

    fn walk(&self) -> Result<u64, Damage> {
        let storage = read_storage(&mut Reader(self.map))?;
        let Images { present, mut bytes, .. } = self.images()?;
        let [first, second] = present.map(|bitmap| {
            let indexes = (0..storage.len()).filter(|&index| bit(bitmap, index));
            indexes.map(|index| storage[index]).collect::<Vec<_>>()
        });
        if first.is_empty() {
            return Err(Damage("a row image has no columns"));
        }
        let is_json = |storage: &&Storage| matches!(storage, Storage::Json { .. });
        let json_columns = storage.iter().filter(is_json).count();
        let mut count = 0;
        while !bytes.is_empty() {
            let is_second = count % 2 == 1;
            if is_second
                && self.format.operation == Operation::PartialUpdate
                && bytes.packed()? & 1 == 1
            {
                let _which_are_partial = bytes.take(json_columns.div_ceil(8))?;
            }
            let columns = if is_second { &second } else { &first };
            let nulls = bytes.take(columns.len().div_ceil(8))?;
            for (index, storage) in columns.iter().enumerate() {
                if !bit(nulls, index) {
                    storage.skip(&mut bytes)?;
                }
            }
            count += 1;
        }
        Ok(count)
    }
}

/// Without the bytes, which are row values.
impl fmt::Debug for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows")
            .field("table", self.table)
            .field("operation", &self.format.operation)
            .field("transaction", &self.transaction)
            .finish_non_exhaustive()
    }
}
