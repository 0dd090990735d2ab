//! The records of one load, from all of its topic's partitions, as one sequence.

use std::ops::Range;

use skidway_core::{Fault, Record};

use crate::spool::{Slice, Snapshot};

const OFFSET_BITS: u32 = 48;

/// A record's place in that sequence: its partition, and then its offset.
pub(crate) fn position(partition: u32, offset: i64) -> i64 {
    (i64::from(partition) << OFFSET_BITS) + offset
}

/// By partition: its spool, and the offsets to load.
pub(crate) struct Records(pub Vec<(Snapshot, Range<i64>)>);

impl Records {
    /// Each has about `limit` bytes of records, and spans their positions.
    pub fn slices(&self, limit: usize) -> Vec<Slice> {
        let mut slices: Vec<Slice> = Vec::new();
        for (partition, (snapshot, offsets)) in (0..).zip(&self.0) {
            for mut slice in snapshot.slices(offsets.clone(), limit) {
                slice.span =
                    position(partition, slice.span.start)..position(partition, slice.span.end);
                match slices.last_mut().filter(|it| it.bytes.saturating_add(slice.bytes) <= limit) {
                    Some(last) => last.extend(&slice),
                    None => slices.push(slice),
                }
            }
        }
        slices
    }

    /// Gives each record with its partition.
    pub fn for_each(
        &self,
        positions: Range<i64>,
        mut take: impl FnMut(u32, Record<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for (partition, (snapshot, offsets)) in (0..).zip(&self.0) {
            let first = position(partition, 0);
            let wanted =
                offsets.start.max(positions.start - first)..offsets.end.min(positions.end - first);
            if !wanted.is_empty() {
                snapshot.for_each(wanted, |record| take(partition, record))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spool::Spool;

    #[test]
    fn slices_cover_each_record_once_in_any_size() {
        let (value, wanted) = (vec![0; 400_000], [2..7, 5..5, 0..9]);
        let spooled = |offsets: &Range<i64>| {
            let mut spool = Spool::default();
            for offset in 0..10 {
                spool.push(Record { offset, header: None, key: None, value: Some(&value) });
            }
            (spool.snapshot(), offsets.clone())
        };
        let records = Records(wanted.iter().map(spooled).collect());
        let expected =
            (0..).zip(wanted).flat_map(|(partition, it)| it.map(move |offset| (partition, offset)));
        for (limit, count) in [(1, 6), (usize::MAX, 1)] {
            let (slices, mut found) = (records.slices(limit), Vec::new());
            for slice in &slices {
                records
                    .for_each(slice.span.clone(), |partition, record| {
                        found.push((partition, record.offset));
                        Ok(())
                    })
                    .unwrap();
            }
            assert_eq!((slices.len(), found), (count, Vec::from_iter(expected.clone())));
        }
    }
}
