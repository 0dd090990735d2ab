//! From an event's bytes to a checked [`Raw`], and from a compressed transaction to its events.

use std::io::{BufRead, BufReader, Cursor, Read};

use super::raw::{FORMAT_DESCRIPTION, Raw};
use crate::wire::{Damage, Reader};

pub(crate) const HEADER_BYTES: usize = 19;
const WRONG_LENGTH: Damage = Damage("its length is wrong");
const WRONG_CHECKSUM: Damage = Damage("its checksum is wrong");
const UNPACKABLE: Damage = Damage("a compressed transaction cannot be unpacked");

/// Takes one file's or one stream's events, in order.
#[derive(Debug, Default)]
pub(crate) struct Framer {
    /// As the last format description said.
    has_checksums: bool,
}

impl Framer {
    /// The event that `bytes` start with.
    #[inline]
    pub fn frame<'a>(&mut self, bytes: &'a [u8]) -> Result<Raw<'a>, Damage> {
        let mut event = split(bytes)?;
        if event.event_type == FORMAT_DESCRIPTION {
            (event.body, self.has_checksums) = describe(&bytes[..HEADER_BYTES], event.body)?;
        } else if self.has_checksums {
            let (body, checksum) = event.body.split_last_chunk().ok_or(WRONG_LENGTH)?;
            if crc32fast::hash(&bytes[..HEADER_BYTES + body.len()]).to_le_bytes() != *checksum {
                return Err(WRONG_CHECKSUM);
            }
            event.body = body;
        }
        Ok(event)
    }
}

#[inline]
fn split(bytes: &[u8]) -> Result<Raw<'_>, Damage> {
    let mut reader = Reader(bytes);
    let (timestamp, event_type) = (u32::from_le_bytes(reader.array()?), reader.byte()?);
    let [server_id, size, end] =
        [reader.array()?, reader.array()?, reader.array()?].map(u32::from_le_bytes);
    let flags = u16::from_le_bytes(reader.array()?);
    let body = bytes.get(HEADER_BYTES..size as usize).ok_or(WRONG_LENGTH)?;
    Ok(Raw { timestamp, event_type, server_id, size, end, flags, body, unpacked: false })
}

/// A format description's own body, and whether the events after it have checksums.
fn describe<'a>(header: &[u8], rest: &'a [u8]) -> Result<(&'a [u8], bool), Damage> {
    const CRC32: u8 = 1;
    const FILE_IN_USE: u8 = 1;
    // Its table of each type's length has its own too.
    let length = rest.get(56 + usize::from(FORMAT_DESCRIPTION)).ok_or(WRONG_LENGTH)?;
    let (body, footer) = rest.split_at_checked(usize::from(*length)).ok_or(WRONG_LENGTH)?;
    let (algorithm, checksum) = match footer {
        // Files from before MySQL 5.6 say nothing of checksums.
        [] => return Ok((body, false)),
        [algorithm, checksum @ ..] if checksum.len() == 4 => (*algorithm, checksum),
        _ => return Err(WRONG_LENGTH),
    };
    let mut covered = [header, body, &[CRC32]].concat();
    covered[HEADER_BYTES - 2] &= !FILE_IN_USE;
    // If it denies that there are checksums, that must be true of its own.
    let has_one = crc32fast::hash(&covered).to_le_bytes() == checksum;
    (algorithm == if has_one { CRC32 } else { 0 }).then_some((body, has_one)).ok_or(WRONG_CHECKSUM)
}

/// Unpacks a compressed transaction an event at a time, so that it is never in memory whole.
pub(crate) struct Unpacker {
    rest: Box<dyn BufRead + Send>,
    event: Vec<u8>,
}

impl Unpacker {
    /// `body` is that of the event which holds them.
    pub fn new(body: &[u8]) -> Result<Self, Damage> {
        const COMPRESSION: usize = 2;
        const ZSTD: usize = 0;
        const NONE: usize = 255;
        let (mut reader, mut compression) = (Reader(body), NONE);
        while let field @ 1.. = reader.packed()? {
            let value = reader.packed_bytes()?;
            if field == COMPRESSION {
                compression = Reader(value).packed()?;
            }
        }
        let packed = Cursor::new(reader.0.to_vec());
        let rest: Box<dyn BufRead + Send> = match compression {
            NONE => Box::new(packed),
            ZSTD => {
                Box::new(BufReader::new(zstd::Decoder::with_buffer(packed).or(Err(UNPACKABLE))?))
            }
            _ => return Err(UNPACKABLE),
        };
        Ok(Self { rest, event: Vec::new() })
    }

    /// Moves to the next event. False if there is none.
    pub fn advance(&mut self) -> Result<bool, Damage> {
        if self.rest.fill_buf().or(Err(UNPACKABLE))?.is_empty() {
            return Ok(false);
        }
        self.event.clear();
        self.read_up_to(HEADER_BYTES as u64)?;
        let size = Reader(self.event.get(9..).unwrap_or_default()).little(4)?;
        self.read_up_to(size).map(|()| true)
    }

    pub fn event(&self) -> Result<Raw<'_>, Damage> {
        Ok(Raw { unpacked: true, ..split(&self.event)? })
    }

    fn read_up_to(&mut self, size: u64) -> Result<(), Damage> {
        let mut missing = (&mut self.rest).take(size.saturating_sub(self.event.len() as u64));
        missing.read_to_end(&mut self.event).map(drop).or(Err(UNPACKABLE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzzing::mutate;

    fn event(body: &[u8]) -> Vec<u8> {
        let size = (HEADER_BYTES + body.len()) as u32;
        [&[0; 9][..], &size.to_le_bytes(), &[0; 6], body].concat()
    }

    fn unpack(body: &[u8]) -> Result<Vec<Vec<u8>>, Damage> {
        let (mut unpacker, mut bodies) = (Unpacker::new(body)?, Vec::new());
        while unpacker.advance()? {
            bodies.push(unpacker.event()?.body.to_vec());
        }
        Ok(bodies)
    }

    #[test]
    fn a_compressed_transaction_gives_all_of_its_events_or_an_error() {
        let bodies = [b"first".to_vec(), Vec::new(), vec![7; 300_000]];
        let events = bodies.each_ref().map(|body| event(body)).concat();
        let packed = |events| [&[2, 1, 0, 0][..], &zstd::encode_all(events, 1).unwrap()].concat();
        let whole = packed(&events[..]);
        assert_eq!(unpack(&whole), Ok(bodies.to_vec()));
        assert_eq!(unpack(&[&[2, 3, 252, 255, 0, 0], &events[..]].concat()), Ok(bodies.to_vec()));
        assert_eq!(unpack(&whole[..whole.len() - 1]), Err(UNPACKABLE));
        assert_eq!(unpack(&packed(&events[..events.len() - 1])), Err(WRONG_LENGTH));
        assert_eq!(unpack(&[2, 1, 9, 0]), Err(UNPACKABLE));
    }

    #[test]
    fn a_damaged_event_is_refused_or_unchanged() {
        let mut whole = event(b"some rows, and room for a sum");
        let (covered, checksum) = whole.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(covered).to_le_bytes();
        let mut framer = Framer { has_checksums: true };
        let (body, mut rng) = (framer.frame(&whole).unwrap().body, fastrand::Rng::with_seed(1));
        for _ in 0..10_000 {
            let damaged = mutate(&whole, &mut rng);
            if let Ok(event) = framer.frame(&damaged) {
                assert!(event.body == body && damaged.starts_with(&whole));
            }
        }
    }
}
