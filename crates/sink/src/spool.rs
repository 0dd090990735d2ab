//! Records that wait for a load: in memory while they fit, and on disk after that.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use skidway_core::{Fault, Record};

const BLOCK_BYTES: usize = 1 << 20;
const FILE_BYTES: u64 = 256 << 20;
const ABSENT: u32 = u32::MAX;

/// One topic's records, in order.
#[derive(Debug, Default)]
pub(crate) struct Spool {
    blocks: VecDeque<Block>,
}

#[derive(Debug)]
struct Block {
    last_offset: i64,
    bytes: Bytes,
}

#[derive(Debug)]
enum Bytes {
    Memory(Vec<u8>),
    Disk { file: Arc<File>, start: u64, compressed: usize, plain: usize },
}

/// The file that every spool spills into. It has no name, so even `kill -9` leaves nothing behind.
#[derive(Debug, Default)]
pub(crate) struct SpillFile(Option<Arc<File>>);

impl SpillFile {
    /// Closes the file if nothing in it is still needed.
    pub fn tidy(&mut self) {
        self.0.take_if(|file| Arc::strong_count(file) == 1);
    }

    fn append(&mut self, plain: &[u8]) -> io::Result<Bytes> {
        // Space is freed a file at a time, when its last block has been loaded.
        self.0.take_if(|file| file.stream_position().is_ok_and(|size| size > FILE_BYTES));
        let file = match &mut self.0 {
            Some(file) => file,
            none => none.insert(Arc::new(tempfile::tempfile()?)),
        };
        let compressed = zstd::bulk::compress(plain, 1)?;
        let start = file.stream_position()?;
        file.write_all(&compressed)?;
        Ok(Bytes::Disk {
            file: Arc::clone(file),
            start,
            compressed: compressed.len(),
            plain: plain.len(),
        })
    }
}

impl Spool {
    /// Returns the bytes of memory that the record takes.
    pub fn push(&mut self, record: Record<'_>) -> usize {
        let mut bytes = match self.blocks.pop_back() {
            Some(Block { bytes: Bytes::Memory(bytes), .. }) if bytes.len() < BLOCK_BYTES => bytes,
            mut full => {
                if let Some(Block { bytes: Bytes::Memory(bytes), .. }) = &mut full {
                    bytes.shrink_to_fit();
                }
                self.blocks.extend(full);
                Vec::new()
            }
        };
        let before = bytes.len();
        bytes.extend_from_slice(&record.offset.to_le_bytes());
        for part in [record.header, record.key, record.value] {
            bytes.extend_from_slice(&part.map_or(ABSENT, |part| part.len() as u32).to_le_bytes());
            bytes.extend_from_slice(part.unwrap_or_default());
        }
        let added = bytes.len() - before;
        self.blocks.push_back(Block { last_offset: record.offset, bytes: Bytes::Memory(bytes) });
        added
    }

    pub fn bytes_in_memory(&self) -> usize {
        let in_memory = |block: &Block| match &block.bytes {
            Bytes::Memory(bytes) => bytes.len(),
            Bytes::Disk { .. } => 0,
        };
        self.blocks.iter().map(in_memory).sum()
    }

    pub fn spill(&mut self, file: &mut SpillFile) -> Result<(), Fault> {
        for block in self.blocks.iter_mut().rev() {
            let Bytes::Memory(plain) = &block.bytes else {
                break;
            };
            block.bytes = file.append(plain).map_err(disk_fault)?;
        }
        Ok(())
    }

    /// Cuts the offsets into runs of about `limit` bytes, or of one block if that is more.
    pub fn slices(&self, offsets: Range<i64>, limit: usize) -> Vec<Range<i64>> {
        let (mut cuts, mut bytes) = (vec![offsets.start], 0);
        for block in self.blocks.iter().filter(|block| offsets.contains(&block.last_offset)) {
            bytes += match &block.bytes {
                Bytes::Memory(plain) => plain.len(),
                Bytes::Disk { plain, .. } => *plain,
            };
            if bytes >= limit {
                cuts.push(block.last_offset + 1);
                bytes = 0;
            }
        }
        cuts.push(offsets.end);
        cuts.windows(2).map(|cut| cut[0]..cut[1]).filter(|slice| !slice.is_empty()).collect()
    }

    pub fn for_each(
        &self,
        offsets: Range<i64>,
        mut take: impl FnMut(Record<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for block in self.blocks.iter().skip_while(|block| block.last_offset < offsets.start) {
            let unpacked;
            let mut rest = match &block.bytes {
                Bytes::Memory(bytes) => bytes.as_slice(),
                Bytes::Disk { file, start, compressed, plain } => {
                    let mut packed = vec![0; *compressed];
                    file.read_exact_at(&mut packed, *start).map_err(disk_fault)?;
                    unpacked = zstd::bulk::decompress(&packed, *plain).map_err(disk_fault)?;
                    &unpacked
                }
            };
            while !rest.is_empty() {
                let record = next_record(&mut rest)
                    .ok_or_else(|| disk_fault(io::ErrorKind::InvalidData.into()))?;
                if record.offset >= offsets.end {
                    return Ok(());
                }
                if record.offset >= offsets.start {
                    take(record)?;
                }
            }
        }
        Ok(())
    }

    /// Frees the blocks that hold nothing from `offset` on.
    pub fn discard_below(&mut self, offset: i64) {
        while self.blocks.pop_front_if(|block| block.last_offset < offset).is_some() {}
    }
}

fn next_record<'a>(rest: &mut &'a [u8]) -> Option<Record<'a>> {
    let offset = i64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
    let mut part = || match u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) {
        ABSENT => Some(None),
        length => rest.split_off(..length as usize).map(Some),
    };
    Some(Record { offset, header: part()?, key: part()?, value: part()? })
}

fn disk_fault(error: io::Error) -> Fault {
    Fault::transient(
        "spill_failed",
        format!("the sink cannot spill to {}: {error}", std::env::temp_dir().display()),
        "Free some space there, or set TMPDIR to a folder that has some.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_order_from_disk_and_memory() {
        let value = vec![7; 300_000];
        let record =
            |offset| Record { offset, header: None, key: Some(&[][..]), value: Some(&value[..]) };
        let (mut spool, mut file) = (Spool::default(), SpillFile::default());
        for offset in 0..20 {
            spool.push(record(offset * 2));
            if offset % 9 == 8 {
                spool.spill(&mut file).unwrap();
                assert_eq!(spool.bytes_in_memory(), 0);
                file.tidy();
            }
        }
        spool.discard_below(11);
        let mut offsets = Vec::new();
        let mut note = |read: Record<'_>| {
            assert_eq!(read, record(read.offset));
            offsets.push(read.offset);
            Ok(())
        };
        spool.for_each(11..37, &mut note).unwrap();
        assert_eq!(offsets, Vec::from_iter((12..=36).step_by(2)));
        assert_eq!(spool.slices(11..37, 1_400_000), [11..17, 17..33, 33..37]);
        assert_eq!(spool.slices(11..37, usize::MAX).len(), 1);
    }
}
