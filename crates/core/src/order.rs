use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Millis;

/// Ordinals below this are runs of a copy, so a change outranks any copy stamped at its position.
pub const FIRST_STREAMED_ORDINAL: u64 = 1 << 40;

/// A place in a server's binlog.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    /// The number that ends the file's name.
    pub file: u64,
    pub offset: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)
    }
}

/// A point between two transactions, comparable across resets and failovers of one source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Boundary {
    pub epoch: u64,
    pub position: Position,
}

impl Boundary {
    pub fn sort_key(self, ordinal: u64) -> SortKey {
        SortKey([self.epoch, self.position.file, self.position.offset, ordinal])
    }
}

impl fmt::Display for Boundary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.epoch, self.position)
    }
}

/// Epoch, binlog file, position and ordinal. Of two versions of a row, the higher key is newer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SortKey(pub [u64; 4]);

/// Fixed-width hex, which sorts as text in the same order. This is how warehouses store it.
impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [0; 64];
        for (part, digits) in self.0.iter().zip(text.chunks_exact_mut(16)) {
            hex::encode_to_slice(part.to_be_bytes(), digits).map_err(|_| fmt::Error)?;
        }
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

/// The next epoch, generation or shape number. The clock keeps it rising when `previous` is lost.
pub fn next_by_clock(previous: u64, now: Millis) -> u64 {
    (previous + 1).max(now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sort_keys_order_as_text_as_they_do_as_numbers() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut key = || SortKey([(); 4].map(|()| rng.u64(..3) << (rng.u32(..3) * 31)));
        for _ in 0..2000 {
            let (a, b) = (key(), key());
            assert_eq!(a.cmp(&b), a.to_string().cmp(&b.to_string()));
        }
    }

    #[test]
    fn numbers_rise_even_when_the_clock_falls() {
        assert_eq!(next_by_clock(0, 500), 500);
        assert_eq!(next_by_clock(900, 500), 901);
    }
}
