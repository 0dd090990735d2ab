//! Records that wait for a load: in memory while they fit, and on disk after that.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use skidway_core::{Fault, Record};

const BLOCK_BYTES: usize = 1 << 20;
const FILE_BYTES: u64 = 256 << 20;
/// One of zstd's fast levels: envelopes are so alike that they shrink well at any.
const SPILL_LEVEL: i32 = -3;
const ABSENT: u32 = u32::MAX;

/// One topic's records, in order.
#[derive(Debug, Default)]
pub(crate) struct Spool {
    sealed: Snapshot,
    /// The block that is being filled.
    open: Vec<u8>,
    last_offset: i64,
    longest_open: usize,
}

/// Some records in a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Slice {
    /// Their offsets, or their positions.
    pub span: Range<i64>,
    pub bytes: usize,
    /// No record of it has more bytes.
    pub longest: usize,
}

impl Slice {
    /// Takes in the records that follow it.
    pub fn extend(&mut self, next: &Self) {
        self.span.end = next.span.end;
        self.bytes += next.bytes;
        self.longest = self.longest.max(next.longest);
    }
}

/// The records of a spool at one moment, for a load to read while the spool goes on filling.
#[derive(Debug, Default, Clone)]
pub(crate) struct Snapshot {
    blocks: VecDeque<Arc<Block>>,
}

#[derive(Debug)]
struct Block {
    last_offset: i64,
    plain_bytes: usize,
    longest: usize,
    /// A block may be spilled while a load that has it is still waiting for its turn.
    bytes: Mutex<Bytes>,
}

#[derive(Debug, Clone)]
enum Bytes {
    Memory(Arc<Vec<u8>>),
    Disk { file: Arc<File>, start: u64, compressed: usize },
}

impl Block {
    fn bytes(&self) -> MutexGuard<'_, Bytes> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self) -> io::Result<Arc<Vec<u8>>> {
        let bytes = self.bytes().clone();
        match bytes {
            Bytes::Memory(plain) => Ok(plain),
            Bytes::Disk { file, start, compressed } => {
                let mut packed = vec![0; compressed];
                file.read_exact_at(&mut packed, start)?;
                zstd::bulk::decompress(&packed, self.plain_bytes).map(Arc::new)
            }
        }
    }
}

/// Frees a spilled block's space at once, so that a slow table's few blocks keep no others on disk.
#[cfg(target_os = "linux")]
impl Drop for Block {
    fn drop(&mut self) {
        use rustix::fs::{FallocateFlags, fallocate};
        if let Bytes::Disk { file, start, compressed } = &*self.bytes() {
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(&**file, hole, *start, *compressed as u64).ok();
        }
    }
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
        // Where holes cannot be punched, space is freed a file at a time.
        self.0.take_if(|file| file.stream_position().is_ok_and(|size| size > FILE_BYTES));
        let file = match &mut self.0 {
            Some(file) => file,
            none => none.insert(Arc::new(tempfile::tempfile()?)),
        };
        let compressed = zstd::bulk::compress(plain, SPILL_LEVEL)?;
        let start = file.stream_position()?;
        file.write_all(&compressed)?;
        Ok(Bytes::Disk { file: Arc::clone(file), start, compressed: compressed.len() })
    }
}

impl Spool {
    /// Returns the bytes of memory that the record takes.
    pub fn push(&mut self, record: Record<'_>) -> usize {
        if self.open.len() >= BLOCK_BYTES {
            self.seal();
            // The next is likely to fill too, and growing to that would copy it again and again.
            self.open.reserve(BLOCK_BYTES + BLOCK_BYTES / 16);
        }
        let bytes = &mut self.open;
        let before = bytes.len();
        bytes.extend_from_slice(&record.offset.to_le_bytes());
        for part in [record.header, record.key, record.value] {
            bytes.extend_from_slice(&part.map_or(ABSENT, |part| part.len() as u32).to_le_bytes());
            bytes.extend_from_slice(part.unwrap_or_default());
        }
        let size = bytes.len() - before;
        (self.last_offset, self.longest_open) = (record.offset, self.longest_open.max(size));
        size
    }

    pub fn bytes(&self) -> usize {
        self.open.len() + self.sealed.blocks.iter().map(|block| block.plain_bytes).sum::<usize>()
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.open.len() + self.in_memory().map(|block| block.plain_bytes).sum::<usize>()
    }

    pub fn spill(&mut self, file: &mut SpillFile) -> Result<(), Fault> {
        self.seal();
        for block in self.in_memory() {
            let spilled = block.read().and_then(|plain| file.append(&plain));
            *block.bytes() = spilled.map_err(disk_fault)?;
        }
        Ok(())
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.seal();
        self.sealed.clone()
    }

    /// Frees the blocks that hold nothing from `offset` on.
    pub fn discard_below(&mut self, offset: i64) {
        while self.sealed.blocks.pop_front_if(|block| block.last_offset < offset).is_some() {}
    }

    /// They follow all those on disk.
    fn in_memory(&self) -> impl Iterator<Item = &Arc<Block>> {
        let newest_first = self.sealed.blocks.iter().rev();
        newest_first.take_while(|block| matches!(*block.bytes(), Bytes::Memory(_)))
    }

    fn seal(&mut self) {
        let (mut bytes, last_offset) = (std::mem::take(&mut self.open), self.last_offset);
        let longest = std::mem::take(&mut self.longest_open);
        if !bytes.is_empty() {
            bytes.shrink_to_fit();
            let (plain_bytes, bytes) = (bytes.len(), Mutex::new(Bytes::Memory(Arc::new(bytes))));
            self.sealed.blocks.push_back(Arc::new(Block {
                last_offset,
                plain_bytes,
                longest,
                bytes,
            }));
        }
    }
}

impl Snapshot {
    /// Cuts the offsets into slices of about `limit` bytes, or of one block if that is more.
    pub fn slices(&self, offsets: Range<i64>, limit: usize) -> Vec<Slice> {
        let (mut slices, mut start) = (Vec::<Slice>::new(), offsets.start);
        for block in self.blocks.iter().skip_while(|block| block.last_offset < offsets.start) {
            if start >= offsets.end {
                break;
            }
            let span = start..offsets.end.min(block.last_offset + 1);
            start = span.end;
            let slice = Slice { span, bytes: block.plain_bytes, longest: block.longest };
            match slices.last_mut().filter(|last| last.bytes < limit) {
                Some(last) => last.extend(&slice),
                None => slices.push(slice),
            }
        }
        slices
    }

    pub fn for_each(
        &self,
        offsets: Range<i64>,
        mut take: impl FnMut(Record<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for block in self.blocks.iter().skip_while(|block| block.last_offset < offsets.start) {
            let plain = block.read().map_err(disk_fault)?;
            let mut rest = plain.as_slice();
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
    Fault::cannot_spill(&error, "the sink")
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
        let snapshot = spool.snapshot();
        spool.spill(&mut file).unwrap();
        spool.discard_below(100);
        snapshot.for_each(11..37, &mut note).unwrap();
        assert_eq!(offsets, Vec::from_iter((12..=36).step_by(2)));
        let cut =
            |limit| Vec::from_iter(snapshot.slices(11..37, limit).into_iter().map(|it| it.span));
        assert_eq!(cut(1_400_000), [11..17, 17..33, 33..37]);
        assert_eq!(cut(usize::MAX).len(), 1);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_spool_that_waits_keeps_only_its_own_blocks_on_disk() {
        use std::os::unix::fs::MetadataExt;
        let mut random = fastrand::Rng::with_seed(1);
        let noise = Vec::from_iter((0..BLOCK_BYTES).map(|_| random.u8(..)));
        let (mut slow, mut busy, mut file) = <(Spool, Spool, SpillFile)>::default();
        for (spool, bytes) in [(&mut slow, 10), (&mut busy, BLOCK_BYTES)] {
            spool.push(Record { offset: 0, header: None, key: None, value: Some(&noise[..bytes]) });
            spool.spill(&mut file).unwrap();
        }
        busy.discard_below(1);
        let on_disk = file.0.unwrap().metadata().unwrap().blocks() * 512;
        assert!(on_disk < BLOCK_BYTES as u64 / 4, "{on_disk}");
        slow.snapshot()
            .for_each(0..1, |record| {
                assert_eq!(record.value, Some(&noise[..10]));
                Ok(())
            })
            .unwrap();
    }
}
