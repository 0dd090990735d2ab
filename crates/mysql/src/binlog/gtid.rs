use std::fmt;

use skidway_core::Millis;

use crate::wire::{Damage, Reader};

/// A transaction's global id. It displays as MySQL spells it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gtid {
    uuid: [u8; 16],
    /// Usually empty, and otherwise only letters, digits and underscores.
    tag: String,
    number: u64,
}

impl Gtid {
    pub fn new(uuid: [u8; 16], number: u64) -> Self {
        let tag = String::new();
        Self { uuid, tag, number }
    }
}

impl fmt::Display for Gtid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, byte) in self.uuid.iter().enumerate() {
            let dash = if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
            write!(f, "{dash}{byte:02x}")?;
        }
        if !self.tag.is_empty() {
            write!(f, ":{}", self.tag)?;
        }
        write!(f, ":{}", self.number)
    }
}

/// The event that starts each transaction, whether or not GTIDs are on.
#[derive(Debug, Default)]
pub(super) struct Announcement {
    pub gtid: Option<Gtid>,
    /// When it was committed on the server where it ran.
    pub time: Option<Millis>,
}

impl Announcement {
    pub fn parse(body: &[u8]) -> Result<Self, Damage> {
        const ORIGINAL_FOLLOWS: u64 = 1 << 55;
        let mut reader = Reader(body);
        let (_flags, uuid, number) = (reader.byte()?, reader.array()?, reader.little(8)?);
        // Before MySQL 8 the event ends with its logical clock.
        let immediate = reader.take(17).and_then(|_| reader.little(7)).unwrap_or(0);
        let original = match immediate & ORIGINAL_FOLLOWS {
            0 => 0,
            _ => reader.little(7)?,
        };
        Ok(Self {
            gtid: (number != 0).then(|| Gtid::new(uuid, number)),
            time: commit_time(original, immediate & !ORIGINAL_FOLLOWS),
        })
    }

    /// A tagged GTID has a format of its own: numbered fields, of numbers of varying length.
    pub fn parse_tagged(body: &[u8]) -> Result<Self, Damage> {
        let reader = &mut Reader(body);
        let (_version, _size, _last_required) =
            (varying(reader)?, varying(reader)?, varying(reader)?);
        let mut gtid = Gtid::new([0; 16], 0);
        let (mut immediate, mut original) = (0, 0);
        while !reader.is_empty() {
            match varying(reader)? {
                1 => {
                    for byte in &mut gtid.uuid {
                        *byte = varying(reader)? as u8;
                    }
                }
                // The lowest bit is the sign.
                2 => gtid.number = varying(reader)? >> 1,
                3 => {
                    let length = varying(reader)? as usize;
                    gtid.tag = reader.take(length)?.iter().map(|&c| char::from(c)).collect();
                }
                6 => immediate = varying(reader)?,
                7 => original = varying(reader)?,
                0 | 4 | 5 => drop(varying(reader)?),
                _ => break,
            }
        }
        let legal = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if gtid.number == 0 || !gtid.tag.chars().all(legal) {
            return Err(Damage("a tagged GTID is malformed"));
        }
        Ok(Self { gtid: Some(gtid), time: commit_time(original, immediate) })
    }
}

fn commit_time(original: u64, immediate: u64) -> Option<Millis> {
    let micros = [original, immediate].into_iter().find(|&time| time != 0)?;
    Some(micros / 1000)
}

/// The first byte's trailing ones count the bytes that follow it.
fn varying(reader: &mut Reader<'_>) -> Result<u64, Damage> {
    let first = reader.byte()?;
    let more = first.trailing_ones() as usize;
    let rest = reader.little(more)?;
    Ok(match more {
        8 => rest,
        _ => (rest << 8 | u64::from(first)) >> (more + 1),
    })
}
