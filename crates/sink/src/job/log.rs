//! A load by way of the log: always in `append` mode, and otherwise to spare a MERGE.

use skidway_core::{Fault, Mode};
use skidway_warehouse::{Floor, Loader, Part};

use super::Job;
use crate::Progress;
use crate::pass::Pass;
use crate::spool::Slice;

impl Job {
    /// Puts the changes in the log, and then the floors that follow them.
    pub(super) fn append(
        &self,
        loader: &mut Loader<'_>,
        pass: &mut Pass<'_>,
        floors: &[Floor<'_>],
        progress: &mut Progress,
    ) -> Result<(), Fault> {
        let log = &mut progress.log;
        // A replay goes over floors that any batch may have marked.
        let first_unrecorded = if self.loaded.replaying.is_some() { 0 } else { log.newest + 1 };
        if self.is_in_doubt && self.place.has(Part::Log) {
            // A predecessor's clock may have been ahead of this one's.
            log.newest = log.newest.max(loader.newest_batch()?);
        }
        let next_batch = |newest: u64| self.shared.now.max(newest + 1);
        for Slice { span, bytes, .. } in self.records.slices(self.merge_bytes()) {
            log.newest = next_batch(log.newest);
            pass.append(loader, span, log.newest)?;
            if let Some(limit) = self.shared.merge_bytes {
                log.uncut_bytes += bytes;
                if log.uncut_bytes >= limit {
                    log.cuts.push(log.newest);
                    log.uncut_bytes = 0;
                }
            }
        }
        if !floors.is_empty() {
            log.newest = next_batch(log.newest);
            loader.mark_floors(floors, first_unrecorded..log.newest)?;
            log.floors.extend(floors.iter().map(|floor| floor.origin.clone()));
            log.floors.sort();
            log.floors.dedup();
        }
        Ok(())
    }

    pub(super) fn merge_log(
        &self,
        loader: &mut Loader<'_>,
        progress: &mut Progress,
        is_empty: bool,
    ) -> Result<(), Fault> {
        let marked = std::mem::take(&mut progress.log.floors);
        let floor = |origin| Some(Floor { origin, stamp: progress.member(origin)?.floor? });
        let floors: Vec<_> = marked.iter().filter(|_| !is_empty).filter_map(floor).collect();
        // The view hides what is below a floor only until the floor's batch is merged. A table that
        // users read must instead get a copy's rows before it loses those that they replace.
        let is_append = self.plan.writing.mode == Mode::Append;
        let (before, after) = floors.split_at(if is_append { floors.len() } else { 0 });

        let log = &mut progress.log;
        loader.apply_floors(before)?;
        for last in std::mem::take(&mut log.cuts).into_iter().chain([log.newest]) {
            if last > log.merged {
                loader.merge_log(log.merged + 1..=last)?;
                log.merged = last;
            }
        }
        (log.merged_at, log.uncut_bytes) = (self.shared.now, 0);
        loader.apply_floors(after)
    }
}
