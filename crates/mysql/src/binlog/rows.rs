//! Row events, as far as they can be read without knowing what the values mean.

use std::fmt;

use skidway_core::{Millis, Position, TableName};

use super::table_map::{Storage, read_storage};
use crate::server::Server;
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

/// The same, kept for later.
pub struct HeldRows {
    table: TableName,
    format: Format,
    map: Vec<u8>,
    body: Vec<u8>,
}

impl HeldRows {
    pub fn byte_size(&self) -> usize {
        size_of::<Self>() + self.map.len() + self.body.len()
    }

    /// As part of a later transaction, which commits them.
    pub fn release<'a>(
        &'a self,
        transaction: Position,
        log_file: &'a str,
        time: Millis,
    ) -> Rows<'a> {
        let Self { table, format, map, body } = self;
        Rows { table, transaction, log_file, time, xid: None, format: *format, map, body }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    Update,
    /// An update that may log edits to a JSON value instead of the value.
    PartialUpdate,
    Delete,
}

/// What an event does that a foreign key can react to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Delete,
    Update,
}

/// What an event's type, and its file, say about its body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub operation: Operation,
    pub server: Server,
    has_extra_data: bool,
}

impl Format {
    pub fn of(event_type: u8, server: Server) -> Option<Self> {
        let operation = match event_type {
            23 | 30 => Operation::Insert,
            24 | 31 => Operation::Update,
            25 | 32 => Operation::Delete,
            39 => Operation::PartialUpdate,
            _ => return None,
        };
        Some(Self { operation, server, has_extra_data: event_type >= 30 })
    }

    pub fn images(self, body: &[u8]) -> Result<Images<'_>, Damage> {
        let mut reader = Reader(body);
        let _table_id_and_flags = reader.take(8)?;
        if self.has_extra_data {
            // The length counts its own two bytes.
            let length = reader.little(2)? as usize;
            reader.take(length.wrapping_sub(2))?;
        }
        let columns = reader.packed()?;
        let first = reader.take(columns.div_ceil(8))?;
        let second = match self.operation {
            Operation::Insert | Operation::Delete => first,
            Operation::Update | Operation::PartialUpdate => reader.take(first.len())?,
        };
        Ok(Images { columns, present: [first, second], bytes: reader })
    }
}

/// A row event's images, and which columns they hold.
pub(crate) struct Images<'a> {
    pub columns: usize,
    /// Bitmaps of the columns present, in the first and second image of an update.
    pub present: [&'a [u8]; 2],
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
    pub fn hold(&self) -> HeldRows {
        let (map, body) = (self.map.to_vec(), self.body.to_vec());
        HeldRows { table: self.table.clone(), format: self.format, map, body }
    }

    /// How many row images there are: an update has two. If they cannot be walked, the event's
    /// length in bytes, which is no less.
    pub fn count_images(&self) -> u64 {
        self.walk(|_, _, _| {}).unwrap_or(self.body.len() as u64)
    }

    /// None for an insert, and for a session with `foreign_key_checks=0`.
    pub fn touch(&self) -> Option<Touch> {
        const NO_FOREIGN_KEY_CHECKS: u8 = 2;
        match self.format.operation {
            _ if self.body.get(6)? & NO_FOREIGN_KEY_CHECKS != 0 => None,
            Operation::Insert => None,
            Operation::Delete => Some(Touch::Delete),
            Operation::Update | Operation::PartialUpdate => Some(Touch::Update),
        }
    }

    /// For an update, which columns may differ afterwards in some row. None if that cannot be told.
    pub fn changed_columns(&self) -> Option<Vec<bool>> {
        let columns = self.images().ok()?.columns;
        let (mut before, mut changed) = (vec![None; columns], vec![false; columns]);
        let compare = |is_second, column: usize, value| match is_second {
            false => before.get_mut(column).into_iter().for_each(|it| *it = Some(value)),
            true => changed
                .get_mut(column)
                .into_iter()
                .for_each(|it| *it |= before[column] != Some(value)),
        };
        self.walk(compare).ok().map(|_| changed)
    }

    pub(crate) fn images(&self) -> Result<Images<'a>, Damage> {
        self.format.images(self.body)
    }

    /// `visit` is told whether a value is of an odd image, its column, and its bytes, of which NULL has none.
    fn walk(&self, mut visit: impl FnMut(bool, usize, &'a [u8])) -> Result<u64, Damage> {
        let storage = read_storage(&mut Reader(self.map))?;
        let Images { present, mut bytes, .. } = self.images()?;
        let [first, second] =
            present.map(|bitmap| Vec::from_iter((0..storage.len()).filter(|&it| bit(bitmap, it))));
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
            for (index, &column) in columns.iter().enumerate() {
                let rest = bytes.0;
                if !bit(nulls, index) {
                    storage[column].skip(&mut bytes)?;
                }
                visit(is_second, column, &rest[..rest.len() - bytes.0.len()]);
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
