//! How many of a load's slices go into each MERGE. Pure.
//!
//! A warehouse's limit on a MERGE is for what it must hold in memory: long values, and the rows that
//! it updates. Short new rows it streams to disk, and in one large MERGE far faster than in several.

use std::ops::Range;

use crate::spool::Slice;

const MOST_SLICES: usize = 8;
const SHORT_RECORD_BYTES: usize = 4096;

#[derive(Debug)]
pub(crate) struct Backlog<'a> {
    /// Those that have yet to be merged.
    rest: &'a [Slice],
    /// Of a MERGE, in bytes.
    limit: usize,
    /// How many of them are next.
    width: usize,
    /// Whether those after them are likely to be new rows.
    expects_new_rows: bool,
    has_narrowed: bool,
}

impl<'a> Backlog<'a> {
    pub fn new(slices: &'a [Slice], limit: usize, expects_new_rows: bool) -> Self {
        let mut new = Self { rest: slices, limit, width: 0, expects_new_rows, has_narrowed: false };
        new.advance();
        new
    }

    /// Those of the next MERGE. None at the end.
    pub fn positions(&self) -> Option<Range<i64>> {
        Some(self.rest.first()?.span.start..self.rest[self.width - 1].span.end)
    }

    /// Whether anything depends on how many of its changes are to stored rows.
    pub fn needs_count(&self) -> bool {
        self.width > 1 || self.widest(&self.rest[self.width..]) > 1
    }

    /// False if so many are too many for that MERGE.
    pub fn admit(&mut self, updates: usize) -> bool {
        let longest = self.rest[..self.width].iter().map(|slice| slice.longest).max();
        let bytes = updates.saturating_mul(longest.unwrap_or(0));
        self.expects_new_rows = bytes.saturating_mul(MOST_SLICES) / self.width <= self.limit;
        self.width == 1 || bytes <= self.limit
    }

    /// That MERGE was too large, so the rest go one by one. False if it had only one slice.
    pub fn narrow(&mut self) -> bool {
        self.has_narrowed = true;
        std::mem::replace(&mut self.width, 1) > 1
    }

    pub fn advance(&mut self) {
        self.rest = &self.rest[self.width..];
        self.width = if self.expects_new_rows { self.widest(self.rest).max(1) } else { 1 };
    }

    fn widest(&self, slices: &[Slice]) -> usize {
        let may_join = |slice: &&Slice| !self.has_narrowed && slice.longest <= SHORT_RECORD_BYTES;
        slices.iter().take(MOST_SLICES).take_while(may_join).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where each MERGE ends, if the slices have so many updates each. The fourth has long records.
    fn ends(updates: &[usize]) -> Vec<i64> {
        let longest = |index| if index == 3 { 5000 } else { 100 };
        let slice = |index| Slice { span: index..index + 1, bytes: 1, longest: longest(index) };
        let slices = Vec::from_iter((0..updates.len() as i64).map(slice));
        let (mut backlog, mut ends) = (Backlog::new(&slices, 4000, false), Vec::new());
        while let Some(Range { start, end }) = backlog.positions() {
            let count = updates[start as usize..end as usize].iter().sum();
            if backlog.needs_count() && !backlog.admit(count) {
                assert!(backlog.narrow());
            } else {
                ends.push(end);
                backlog.advance();
            }
        }
        ends
    }

    #[test]
    fn only_short_new_rows_are_merged_together() {
        assert_eq!(ends(&[0; 14]), [1, 3, 4, 12, 14]);
        assert_eq!(ends(&[5, 20, 20]), [1, 3]);
        assert_eq!(ends(&[6, 0, 0]), [1, 2, 3]);
        assert_eq!(ends(&[0, 21, 20, 0, 0, 0]), [1, 2, 3, 4, 5, 6]);
    }
}
