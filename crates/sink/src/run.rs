//! How much of a backlog is staged at once, and merged at once. Pure.
//!
//! A warehouse's limit on a MERGE is for what it must hold in memory: long values, and the rows that
//! it updates. Short new rows it streams to disk, and in one large MERGE far faster than in several.

use std::ops::Range;

use crate::spool::Slice;

const MOST_SLICES: usize = 8;
const SHORT_RECORD_BYTES: usize = 4096;

/// Slices in a row that are staged together.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run<'a> {
    /// Never empty.
    pub slices: &'a [Slice],
    /// Of a MERGE, in bytes.
    limit: usize,
}

impl<'a> Run<'a> {
    /// Takes one slice, or more if they are likely to be new rows. None if there is none.
    pub fn take(rest: &mut &'a [Slice], limit: usize, expects_new_rows: bool) -> Option<Self> {
        let is_short = |slice: &&Slice| expects_new_rows && slice.longest <= SHORT_RECORD_BYTES;
        let count = rest.iter().take(MOST_SLICES).take_while(is_short).count();
        rest.split_off(..count.max(1)).map(|slices| Self { slices, limit })
    }

    pub fn positions(&self) -> Range<i64> {
        self.slices[0].span.start..self.slices[self.slices.len() - 1].span.end
    }

    /// Whether one MERGE may take it all, if so many of its changes are to stored rows.
    pub fn fits(&self, updates: usize) -> bool {
        self.slices.len() == 1 || self.has_room_for(updates)
    }

    /// Whether the longest run would fit too, if its changes were like these.
    pub fn is_mostly_new(&self, updates: usize) -> bool {
        self.has_room_for(updates.saturating_mul(MOST_SLICES) / self.slices.len())
    }

    fn has_room_for(&self, updates: usize) -> bool {
        self.slices.iter().all(|slice| updates.saturating_mul(slice.longest) <= self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_new_rows_are_staged_together() {
        let longest = |index| if index == 3 { 5000 } else { 100 };
        let slice = |index| Slice { span: index..index + 1, bytes: 1, longest: longest(index) };
        let slices = Vec::from_iter((0..13).map(slice));
        let mut rest = &slices[..];
        let runs =
            [false, true, true, true, true].map(|it| Run::take(&mut rest, 4000, it).unwrap());
        assert_eq!(runs.map(|it| it.positions()), [0..1, 1..3, 3..4, 4..12, 12..13]);
        assert!(Run::take(&mut rest, 4000, true).is_none());
        assert!(runs[0].fits(41) && runs[1].fits(40) && !runs[1].fits(41));
        assert!(runs[1].is_mostly_new(10) && !runs[1].is_mostly_new(11));
    }
}
