//! The hot path: from a row event's bytes straight to Avro's.

mod partial;
mod plan;
mod step;

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use skidway_envelope::{Change, Row};

use crate::binlog::rows::Operation;
use crate::value::Scratch;
use crate::value::labels::UNKNOWN_LABEL;
use crate::wire::{Damage, MAX_KEPT_BYTES, Reader, bit};
use crate::{Charsets, Rows, TableModel};
use step::Step;

const HASH_BYTES: u8 = 8;

thread_local! {
    /// Shared by all the thread's transcoders, which keeps an idle one small.
    static BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Buffers {
    first: Row,
    second: Row,
    scratch: Scratch,
}

/// How much of a row image is read. The rest is NULL.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Whole,
    Key,
}

/// Reads the row events of tables that have one model.
#[derive(Debug)]
pub struct Transcoder {
    model: Arc<TableModel>,
    charsets: Arc<Charsets>,
    /// The table map that `steps` were planned for.
    planned: Option<Box<[u8]>>,
    steps: Box<[Step]>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Untranscodable {
    /// The table map differs from the model. The text says how.
    Mismatch(String),
    /// Neither the table's DDL nor the table map tells a column's charset.
    OpenCharset,
    /// The event lacks some columns, or logs edits to a JSON value. From
    /// [`Transcoder::salvage`], it does not even have a row's key.
    PartialImage,
    Damaged(&'static str),
}

impl Transcoder {
    pub fn new(model: Arc<TableModel>, charsets: Arc<Charsets>) -> Self {
        Self { model, charsets, planned: None, steps: Box::default() }
    }

    /// Emits each change in order. An error may follow changes that were good.
    pub fn transcode(
        &mut self,
        rows: &Rows<'_>,
        emit: impl FnMut(Change<'_>),
    ) -> Result<(), Untranscodable> {
        self.run(rows, Extent::Whole, emit)
    }

    /// The same, but the row before an update may have only its key, unless that changes.
    pub fn transcode_by_key(
        &mut self,
        rows: &Rows<'_>,
        emit: impl FnMut(Change<'_>),
    ) -> Result<(), Untranscodable> {
        self.run(rows, Extent::Key, emit)
    }

    fn run(
        &mut self,
        rows: &Rows<'_>,
        before: Extent,
        emit: impl FnMut(Change<'_>),
    ) -> Result<(), Untranscodable> {
        if self.planned.as_deref() != Some(rows.map) {
            self.steps = plan::plan(&self.model, &self.charsets, rows)?;
            self.planned = Some(rows.map.into());
        }
        let images = rows.images()?;
        if images.columns != self.logged_columns() {
            return Err(Untranscodable::Damaged("its columns are not its table map's"));
        }
        if !images.are_full() || rows.format.operation == Operation::PartialUpdate {
            return Err(Untranscodable::PartialImage);
        }
        let mut buffers = BUFFERS.take().unwrap_or_default();
        let result =
            self.changes((rows.format.operation, before), images.bytes, &mut buffers, emit);
        if rows.body.len() <= MAX_KEPT_BYTES {
            BUFFERS.set(Some(buffers));
        }
        Ok(result?)
    }

    fn changes(
        &self,
        (operation, before): (Operation, Extent),
        mut bytes: Reader<'_>,
        Buffers { first, second, scratch }: &mut Buffers,
        mut emit: impl FnMut(Change<'_>),
    ) -> Result<(), Damage> {
        while !bytes.is_empty() {
            if matches!(operation, Operation::Insert | Operation::Delete) {
                self.image(&mut bytes, Extent::Whole, scratch, first)?;
                let is_insert = operation == Operation::Insert;
                emit(if is_insert { Change::Insert(first) } else { Change::Delete(first) });
                continue;
            }
            let mut start = bytes;
            self.image(&mut bytes, before, scratch, first)?;
            self.image(&mut bytes, Extent::Whole, scratch, second)?;
            let mut key = self.model.key.parts.iter().map(|part| part.column);
            if before == Extent::Key && key.any(|index| first.field(index) != second.field(index)) {
                self.image(&mut start, Extent::Whole, scratch, first)?;
            }
            emit(Change::Update { before: first, after: second });
        }
        Ok(())
    }

    fn image(
        &self,
        bytes: &mut Reader<'_>,
        extent: Extent,
        scratch: &mut Scratch,
        row: &mut Row,
    ) -> Result<(), Damage> {
        row.clear();
        let nulls = bytes.take(self.logged_columns().div_ceil(8))?;
        for (index, (step, column)) in self.steps.iter().zip(&self.model.columns).enumerate() {
            if !bit(nulls, index) {
                match step.spare.filter(|_| extent == Extent::Key) {
                    Some(storage) => storage.skip(bytes).map(|()| row.null())?,
                    None => step.run(&column.data_type, bytes, scratch, row)?,
                }
            } else if column.nullable {
                row.null();
            } else {
                return Err(Damage("a NOT NULL column is NULL"));
            }
        }
        skip_hashes(bytes, nulls, self.steps.len()..self.logged_columns())
    }

    fn logged_columns(&self) -> usize {
        self.steps.len() + self.model.hash_columns
    }
}

/// `places` are those of the hash columns in an image's bitmap of NULLs.
#[inline]
fn skip_hashes(bytes: &mut Reader<'_>, nulls: &[u8], places: Range<usize>) -> Result<(), Damage> {
    let count = places.filter(|&place| !bit(nulls, place)).count();
    bytes.take(count * usize::from(HASH_BYTES)).map(drop)
}

impl From<Damage> for Untranscodable {
    fn from(damage: Damage) -> Self {
        match damage {
            UNKNOWN_LABEL => Self::Mismatch(damage.0.into()),
            _ => Self::Damaged(damage.0),
        }
    }
}

impl fmt::Display for Untranscodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch(how) => write!(f, "the binlog disagrees with the table's model: {how}"),
            Self::OpenCharset => f.write_str("the binlog does not tell its charset"),
            Self::PartialImage => f.write_str("the binlog holds only part of a changed row"),
            Self::Damaged(how) => write!(f, "a row event cannot be read: {how}"),
        }
    }
}

impl std::error::Error for Untranscodable {}
