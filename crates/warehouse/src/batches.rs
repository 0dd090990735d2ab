//! Staged rows as Arrow's columns, a few at a time.

use std::mem::replace;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, Float64Builder, Int64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use skidway_core::Fault;

use crate::{Cell, Rows, Staged};

/// DuckDB's own unit of work.
const BATCH_ROWS: usize = 2048;
/// So that a batch is still in the processor's cache when it is taken.
const BATCH_BYTES: usize = 1 << 20;
/// A number, or a text's offset.
const CELL_BYTES: usize = 8;

/// Hands over each batch with about its size. Its columns are `c0`, `c1` and so on.
pub fn write_batches(
    columns: &[Staged],
    rows: &mut Rows<'_>,
    take: &mut dyn FnMut(RecordBatch, usize) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut builders = Vec::from_iter(columns.iter().copied().map(Builder::new));
    let (mut count, mut bytes) = (0, 0);
    rows(&mut |cells| {
        if cells.len() != builders.len() {
            return Err(misfit());
        }
        for (builder, cell) in builders.iter_mut().zip(cells) {
            bytes += CELL_BYTES + builder.push(cell).ok_or_else(misfit)?;
        }
        count += 1;
        if count < BATCH_ROWS && bytes < BATCH_BYTES {
            return Ok(());
        }
        count = 0;
        take(finish(&mut builders)?, std::mem::take(&mut bytes))
    })?;
    if count == 0 { Ok(()) } else { take(finish(&mut builders)?, bytes) }
}

enum Builder {
    Int(Int64Builder),
    Float(Float64Builder),
    Text(StringBuilder),
}

impl Builder {
    fn new(staged: Staged) -> Self {
        match staged {
            Staged::Int => Self::Int(Int64Builder::with_capacity(0)),
            Staged::Float => Self::Float(Float64Builder::with_capacity(0)),
            Staged::Text => Self::Text(StringBuilder::with_capacity(0, 0)),
        }
    }

    /// Returns the bytes of its text. None if it is of another type.
    #[inline]
    fn push(&mut self, cell: &Cell<'_>) -> Option<usize> {
        match (self, cell) {
            (Self::Text(texts), Cell::Text(text)) => {
                texts.append_value(text);
                return Some(text.len());
            }
            (Self::Int(numbers), Cell::Int(number)) => numbers.append_value(*number),
            (Self::Float(numbers), Cell::Float(number)) => numbers.append_value(*number),
            (Self::Text(texts), Cell::Null) => texts.append_null(),
            (Self::Int(numbers), Cell::Null) => numbers.append_null(),
            (Self::Float(numbers), Cell::Null) => numbers.append_null(),
            _ => return None,
        }
        Some(0)
    }

    /// Starts again, with room for as much as it had.
    fn take(&mut self) -> ArrayRef {
        match self {
            Self::Int(it) => Arc::new(replace(it, Int64Builder::with_capacity(it.len())).finish()),
            Self::Float(it) => {
                Arc::new(replace(it, Float64Builder::with_capacity(it.len())).finish())
            }
            Self::Text(it) => {
                let bytes = it.values_slice().len().min(BATCH_BYTES) * 9 / 8;
                Arc::new(replace(it, StringBuilder::with_capacity(it.len(), bytes)).finish())
            }
        }
    }
}

fn finish(builders: &mut [Builder]) -> Result<RecordBatch, Fault> {
    let column = |(index, builder): (_, &mut Builder)| (format!("c{index}"), builder.take(), true);
    RecordBatch::try_from_iter_with_nullable(builders.iter_mut().enumerate().map(column))
        .map_err(|_| misfit())
}

fn misfit() -> Fault {
    let cause = "a row does not fit the columns that it is staged in";
    Fault::table("warehouse_error", cause, "Report this as a bug.")
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::Int64Type;

    use super::*;
    use crate::RowWriter;

    #[test]
    fn batches_end_at_a_count_or_a_size_and_have_every_row() {
        let (long, mut batches) = ("x".repeat(BATCH_BYTES), Vec::new());
        let text = |id| if id == 2050 { Cell::text(&long) } else { Cell::Null };
        let mut rows = |write: &mut RowWriter<'_>| {
            (0..2060).try_for_each(|id| write(&[Cell::Int(id), text(id)]))
        };
        write_batches(&[Staged::Int, Staged::Text], &mut rows, &mut |batch, _| {
            batches.push(batch);
            Ok(())
        })
        .unwrap();
        assert_eq!(Vec::from_iter(batches.iter().map(RecordBatch::num_rows)), [2048, 3, 9]);
        let ids = batches.iter().flat_map(|it| it.column(0).as_primitive::<Int64Type>());
        assert!(ids.eq((0..2060).map(Some)));
        assert!(batches[1].column(1).as_string::<i32>().iter().eq([None, None, Some(&*long)]));
    }

    #[test]
    fn a_row_of_other_types_or_another_length_is_an_error() {
        for cells in [&[Cell::text("1")][..], &[], &[Cell::Null, Cell::Null]] {
            let mut rows = |write: &mut RowWriter<'_>| write(cells);
            assert_eq!(write_batches(&[Staged::Int], &mut rows, &mut |_, _| Ok(())), Err(misfit()));
        }
    }
}
