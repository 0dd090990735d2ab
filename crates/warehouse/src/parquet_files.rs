//! Staged rows as Parquet files, for a warehouse that is loaded by upload.

use std::fs::File;
use std::io::Seek;

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use skidway_core::Fault;

use crate::{Rows, Staged, write_batches};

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
    let mut open: Option<OpenFile> = None;
    write_batches(columns, rows, &mut |batch, bytes| {
        let file = match &mut open {
            Some(file) => file,
            none => none.insert(OpenFile::new(&batch).map_err(disk_fault)?),
        };
        file.write(&batch, bytes).map_err(disk_fault)?;
        let full =
            open.take_if(|it| it.group_bytes == 0 && it.writer.bytes_written() >= file_bytes);
        full.map_or(Ok(()), |file| take(file.finish().map_err(disk_fault)?))
    })?;
    open.map_or(Ok(()), |file| take(file.finish().map_err(disk_fault)?))
}

struct OpenFile {
    writer: ArrowWriter<File>,
    rows: u64,
    /// Of the row group that is still in memory, before compression.
    group_bytes: usize,
}

impl OpenFile {
    fn new(first: &RecordBatch) -> ParquetResult<Self> {
        // The file is read once and whole, so dictionaries and statistics would only cost time.
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None);
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let writer =
            ArrowWriter::try_new_with_options(tempfile::tempfile()?, first.schema(), options)?;
        Ok(Self { writer, rows: 0, group_bytes: 0 })
    }

    fn write(&mut self, batch: &RecordBatch, bytes: usize) -> ParquetResult<()> {
        self.writer.write(batch)?;
        self.rows += batch.num_rows() as u64;
        self.group_bytes += bytes;
        if self.group_bytes >= ROW_GROUP_BYTES {
            self.group_bytes = 0;
            self.writer.flush()?;
        }
        Ok(())
    }

    fn finish(self) -> ParquetResult<ParquetFile> {
        let mut file = self.writer.into_inner()?;
        let bytes = file.stream_position()?;
        file.rewind()?;
        Ok(ParquetFile { file, bytes, rows: self.rows })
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
    use crate::Cell;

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
