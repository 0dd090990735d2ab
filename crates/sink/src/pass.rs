//! One load's way through its records: those that count are written, and the rest set aside.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use skidway_core::{ByPartition, Class, Fault, Generations, Origin, Record};
use skidway_warehouse::{Loader, OUT_OF_MEMORY, PhysicalName, Staging};

use crate::arrivals::{Arrivals, Verdict};
use crate::backlog::Backlog;
use crate::records::{Records, position};
use crate::requests::origin_of;

/// Records that were not loaded, by position.
#[derive(Debug, Default)]
pub(crate) struct SetAside {
    /// For the DLQ.
    pub refused: BTreeMap<i64, Arc<Fault>>,
    /// Their rows must be read again.
    pub superseded: BTreeSet<i64>,
    /// How many of the refused have not been counted before, by source table.
    pub counts: BTreeMap<Option<Origin>, u64>,
}

impl SetAside {
    /// An error that is not about the record alone is passed on.
    pub fn refuse(
        &mut self,
        position: i64,
        record: Record<'_>,
        is_new: bool,
        fault: Fault,
    ) -> Result<(), Fault> {
        if fault.class != Class::Record {
            return Err(fault);
        }
        // A flood of bad records has few reasons.
        let last = self.refused.last_key_value().map(|(_, last)| last);
        let fault =
            last.filter(|last| ***last == fault).cloned().unwrap_or_else(|| Arc::new(fault));
        if self.refused.insert(position, fault).is_none() && is_new {
            *self.counts.entry(origin_of(record.key)).or_default() += 1;
        }
        Ok(())
    }
}

pub(crate) struct Pass<'a> {
    records: &'a Records,
    arrivals: Arrivals<'a>,
    table: &'a PhysicalName,
    rows: u64,
    set_aside: SetAside,
}

impl<'a> Pass<'a> {
    pub fn new(records: &'a Records, arrivals: Arrivals<'a>, table: &'a PhysicalName) -> Self {
        Self { records, arrivals, table, rows: 0, set_aside: SetAside::default() }
    }

    /// Merges all the records, in slices of `limit` bytes.
    pub fn merge(&mut self, loader: &mut Loader<'_>, limit: usize) -> Result<(), Fault> {
        let slices = self.records.slices(limit);
        let mut backlog = Backlog::new(&slices, limit, slices.len() > 1 && loader.is_empty()?);
        while let Some(positions) = backlog.positions() {
            let generations = self.arrivals.generations.clone();
            let merged = self.write(loader, positions, |loader, staging| {
                if backlog.needs_count() && !backlog.admit(loader.count_updates(staging)?) {
                    return Err(Fault::table(
                        OUT_OF_MEMORY,
                        "too many rows are updated at once",
                        "",
                    ));
                }
                loader.merge(staging)
            });
            match merged {
                Ok(()) => backlog.advance(),
                Err(fault) if fault.code == OUT_OF_MEMORY && backlog.narrow() => {
                    self.arrivals.generations = generations;
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    pub fn append(
        &mut self,
        loader: &mut Loader<'_>,
        positions: Range<i64>,
        batch: u64,
    ) -> Result<(), Fault> {
        self.write(loader, positions, |loader, staging| loader.append(staging, batch))
    }

    /// However many rows the warehouse refuses, that costs one query and one more try.
    fn write(
        &mut self,
        loader: &mut Loader<'_>,
        positions: Range<i64>,
        mut land: impl FnMut(&mut Loader<'_>, &Staging) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut write = |loader: &mut Loader<'_>, staging: &Staging| match staging.rows {
            0 => Ok(()),
            _ => land(loader, staging),
        };
        let generations = self.arrivals.generations.clone();
        let mut staging = self.stage(loader, positions.clone(), None)?;
        match write(loader, &staging) {
            Err(fault) if fault.class == Class::Record => {
                let columns = loader.find_refused(&staging)?;
                if columns.is_empty() {
                    let cause =
                        format!("{}, and no row of {} is to blame", fault.cause, self.table);
                    let fix = "Undo any change to the table's columns, or drop it and Skidway fills it again.";
                    return Err(Fault::table("warehouse_error", cause, fix));
                }
                self.arrivals.generations = generations;
                staging = self.stage(loader, positions, Some((&fault, &columns)))?;
                write(loader, &staging)?;
            }
            written => written?,
        }
        self.rows += staging.rows;
        Ok(())
    }

    /// `refusal` is the warehouse's error, and the column at fault by the row's position.
    fn stage(
        &mut self,
        loader: &mut Loader<'_>,
        positions: Range<i64>,
        refusal: Option<(&Fault, &BTreeMap<i64, String>)>,
    ) -> Result<Staging, Fault> {
        loader.stage(&mut |write| {
            self.records.for_each(positions.clone(), |partition, record| {
                let position = position(partition, record.offset);
                let is_new = !self.arrivals.loaded.is_replayed(partition, record.offset);
                let refusal =
                    refusal.and_then(|(fault, columns)| Some((fault, columns.get(&position)?)));
                match (
                    self.arrivals.judge(
                        partition,
                        record,
                        refusal.map(|(_, column)| column.as_str()),
                    ),
                    refusal,
                ) {
                    (Ok(Verdict::Stage(cells)), _) => return write(&cells),
                    (Ok(Verdict::Refused), Some((fault, column))) => {
                        let cause = format!("column {column} of {}: {}", self.table, fault.cause);
                        self.set_aside.refuse(
                            position,
                            record,
                            is_new,
                            Fault { cause, ..fault.clone() },
                        )?;
                    }
                    (Ok(Verdict::Drop | Verdict::Refused), _) => {}
                    (Ok(Verdict::Reread), _) => drop(self.set_aside.superseded.insert(position)),
                    (Err(fault), _) => self.set_aside.refuse(position, record, is_new, fault)?,
                }
                Ok(())
            })
        })
    }

    /// The rows written, the generations seen, and what was set aside.
    pub fn finish(self) -> (u64, ByPartition<Generations>, SetAside) {
        (self.rows, self.arrivals.generations, self.set_aside)
    }
}
