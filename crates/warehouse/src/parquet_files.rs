//! Staged rows as Parquet files, for a warehouse that is loaded by upload.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use skidway_core::Fault;

use crate::{Cell, Rows, Staged};

/// The memory that each load takes.
const ROW_GROUP_BYTES: usize = 8 << 20;

/// A finished file with no name, open at its start. Its columns are `c0`, `c1` and so on.
#[derive(Debug)]
pub struct ParquetFile {
    pub file: File,
    pub bytes: u64,
    pub rows: u64,
}

/// Hands over a file whenever one has reached `file_bytes`, and none if there are no rows.
pub fn write_parquet(
    columns: &[Staged],
    file_bytes: usize,
    rows: &mut Rows<'_>,
    take: &mut dyn FnMut(ParquetFile) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut files = Files { columns, group: RowGroup::new(columns), open: None };
    rows(&mut |cells| {
        files.group.push(cells);
        if files.group.bytes < ROW_GROUP_BYTES {
            return Ok(());
        }
        files.flush(file_bytes).map_err(disk_fault)?.map_or(Ok(()), &mut *take)
    })?;
    files.flush(0).map_err(disk_fault)?.map_or(Ok(()), take)
}

struct Files<'a> {
    columns: &'a [Staged],
    group: RowGroup,
    /// With the rows written to it.
    open: Option<(SerializedFileWriter<File>, u64)>,
}

impl Files<'_> {
    /// Writes the row group, and closes the file if it has `file_bytes`.
    fn flush(&mut self, file_bytes: usize) -> ParquetResult<Option<ParquetFile>> {
        if self.group.rows > 0 {
            let (writer, rows) = match &mut self.open {
                Some(open) => open,
                none => none.insert((new_writer(self.columns)?, 0)),
            };
            *rows += self.group.rows;
            self.group.write(writer)?;
        }
        let full = self.open.take_if(|(writer, _)| writer.bytes_written() >= file_bytes);
        let Some((writer, rows)) = full else { return Ok(None) };
        let mut file = writer.into_inner()?;
        let bytes = file.stream_position()?;
        file.rewind()?;
        Ok(Some(ParquetFile { file, bytes, rows }))
    }
}

fn new_writer(columns: &[Staged]) -> ParquetResult<SerializedFileWriter<File>> {
    let field = |(index, staged): (usize, &Staged)| {
        let (physical, logical) = match staged {
            Staged::Int => (Physical::INT64, None),
            Staged::Float => (Physical::DOUBLE, None),
            Staged::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        Type::primitive_type_builder(&format!("c{index}"), physical)
            .with_logical_type(logical)
            .with_repetition(Repetition::OPTIONAL)
            .build()
            .map(Arc::new)
    };
    let fields = columns.iter().enumerate().map(field).collect::<ParquetResult<_>>()?;
    let schema = Type::group_type_builder("staged").with_fields(fields).build()?;
    // The file is read once and whole, so dictionaries and statistics would only cost time.
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    SerializedFileWriter::new(tempfile::tempfile()?, Arc::new(schema), Arc::new(properties.build()))
}

struct RowGroup {
    columns: Vec<ColumnBuffer>,
    rows: u64,
    bytes: usize,
}

struct ColumnBuffer {
    staged: Staged,
    /// Parquet's definition levels: 0 for NULL, and 1 for a value.
    levels: Vec<i16>,
    ints: Vec<i64>,
    floats: Vec<f64>,
    /// End to end, so that a value costs no allocation.
    texts: Vec<u8>,
    text_lengths: Vec<usize>,
}

impl ColumnBuffer {
    fn clear(&mut self) {
        self.levels.clear();
        self.ints.clear();
        self.floats.clear();
        self.texts.clear();
        self.text_lengths.clear();
    }
}

impl RowGroup {
    fn new(columns: &[Staged]) -> Self {
        let buffer = |&staged| ColumnBuffer {
            staged,
            levels: Vec::new(),
            ints: Vec::new(),
            floats: Vec::new(),
            texts: Vec::new(),
            text_lengths: Vec::new(),
        };
        Self { columns: columns.iter().map(buffer).collect(), rows: 0, bytes: 0 }
    }

    fn push(&mut self, cells: &[Cell<'_>]) {
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            column.levels.push((*cell != Cell::Null).into());
            self.bytes += 10;
            match cell {
                Cell::Null => {}
                Cell::Int(number) => column.ints.push(*number),
                Cell::Float(number) => column.floats.push(*number),
                Cell::Text(text) => {
                    self.bytes += text.len();
                    column.texts.extend_from_slice(text.as_bytes());
                    column.text_lengths.push(text.len());
                }
            }
        }
        self.rows += 1;
    }

    /// Empties it, and keeps its room.
    fn write(&mut self, file: &mut SerializedFileWriter<File>) -> ParquetResult<()> {
        let mut group = file.next_row_group()?;
        for buffer in &mut self.columns {
            let mut column = group.next_column()?.expect("the schema has a field for each buffer");
            let levels = Some(&buffer.levels[..]);
            match buffer.staged {
                Staged::Int => column.typed::<Int64Type>().write_batch(&buffer.ints, levels, None),
                Staged::Float => {
                    column.typed::<DoubleType>().write_batch(&buffer.floats, levels, None)
                }
                Staged::Text => {
                    let room = Vec::with_capacity(buffer.texts.len());
                    let mut rest = Bytes::from(std::mem::replace(&mut buffer.texts, room));
                    let texts = buffer.text_lengths.iter().map(|&length| rest.split_to(length));
                    let texts = Vec::from_iter(texts.map(ByteArray::from));
                    column.typed::<ByteArrayType>().write_batch(&texts, levels, None)
                }
            }?;
            column.close()?;
            buffer.clear();
        }
        (self.rows, self.bytes) = (0, 0);
        group.close().map(drop)
    }
}

fn disk_fault(error: ParquetError) -> Fault {
    Fault::cannot_spill(&error, "the sink")
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::RowAccessor;

    use super::*;

    #[test]
    fn every_row_is_in_exactly_one_file() {
        let (long, mut files) = ("x".repeat(ROW_GROUP_BYTES / 2), Vec::new());
        let text = |id| if id % 3 == 1 { Cell::Null } else { Cell::text(&long) };
        let mut rows = |write: &mut crate::RowWriter<'_>| {
            (0..7).try_for_each(|id| write(&[Cell::Int(id), text(id)]))
        };
        write_parquet(&[Staged::Int, Staged::Text], 1, &mut rows, &mut |file| {
            files.push(file);
            Ok(())
        })
        .unwrap();
        assert_eq!(files.iter().map(|file| file.rows).collect::<Vec<_>>(), [3, 3, 1]);

        let mut read = Vec::new();
        for ParquetFile { file, bytes, .. } in files {
            assert_eq!(file.metadata().unwrap().len(), bytes);
            for row in SerializedFileReader::new(file).unwrap().get_row_iter(None).unwrap() {
                let row = row.unwrap();
                read.push((row.get_long(0).unwrap(), row.get_string(1).ok() == Some(&long)));
            }
        }
        assert_eq!(read, Vec::from_iter((0..7).map(|id| (id, id % 3 != 1))));
    }
}
