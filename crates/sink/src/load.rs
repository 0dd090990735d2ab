//! One table's load: its columns, then its rows, then its floors, then its offset.

use std::ops::Range;

use skidway_core::{Class, Fault, Millis, Record, stored};
use skidway_envelope::DeadLetter;
use skidway_warehouse::{Dialect, Fill, Floor, Loader, PhysicalName, TableSpec};

use crate::arrivals::{Arrivals, Verdict, added_columns};
use crate::feed::Feed;
use crate::plan::{Member, Plan};
use crate::requests::Requests;
use crate::spool::Spool;
use crate::{Bus, Progress};

/// What the loads of one tick share.
pub(crate) struct Tick<'a, 'w> {
    pub loader: &'a mut Loader<'w>,
    pub dialect: &'a dyn Dialect,
    pub bus: &'a mut dyn Bus,
    pub requests: &'a mut Requests,
    pub destination: &'a str,
    pub now: Millis,
}

impl Tick<'_, '_> {
    /// Loads what the feed has read, up to the plan's end. Returns the rows staged.
    pub fn load(&mut self, plan: &Plan<'_>, feed: &mut Feed) -> Result<u64, Fault> {
        let Some(reading) = &mut feed.reading else {
            return Ok(0);
        };
        let spec = plan.spec(self.dialect)?;
        let name = self.prepare_table(plan, &spec, &feed.progress)?;
        feed.table = Some(name.clone());

        let end = plan.end.max(reading.start);
        let mut pass = Pass {
            name: &name,
            spec: &spec,
            spool: &reading.spool,
            arrivals: Arrivals::new(plan, &spec, self.dialect, reading.generations_loaded.clone()),
            letters: Letters::new(self.destination, plan.topic, self.now),
            rows: 0,
        };
        for slice in reading.spool.slices(reading.start..end, self.loader.merge_limit()) {
            self.merge(&mut pass, slice)?;
        }
        let Pass { arrivals, letters, rows, .. } = pass;

        // Before the offset is stored, since after it nobody would see these records again.
        self.requests.send_rereads(self.bus)?;
        if reading.has_gap {
            // Not sooner, or each probe of a table that cannot load would cost MySQL a copy.
            self.requests.send_copies(plan, self.bus)?;
        }
        let progress = Progress {
            offset: end,
            lives: plan.lives.clone(),
            generations: arrivals.generations,
            members: plan.members.iter().map(Member::progress).collect(),
            dead_letters: feed.progress.dead_letters + letters.count,
        };
        let floors = new_floors(plan, &feed.progress);
        self.loader.finish(&name, &spec, &floors, plan.topic, &stored::encode(&progress))?;
        tracing::debug!(table = %name, rows, offset = end, "loaded");

        (reading.start, reading.has_gap) = (end, false);
        reading.generations_loaded = progress.generations.clone();
        reading.spool.discard_below(end);
        feed.progress = progress;
        Ok(rows)
    }

    fn prepare_table(
        &mut self,
        plan: &Plan<'_>,
        spec: &TableSpec,
        loaded: &Progress,
    ) -> Result<PhysicalName, Fault> {
        let place = self.loader.place(&plan.route.target, plan.topic)?;
        let name = place.name;
        if !place.exists {
            self.loader.create(&name, spec, &plan.route.target, plan.topic)?;
            tracing::info!(table = %name, "created the table");
            return Ok(name);
        }
        let (mut fills, mut changed, mut key_may_differ) = (Vec::new(), false, false);
        for Member { origin, shapes, .. } in &plan.members {
            let applied = loaded.member(origin).map(|member| member.shape);
            // A tenant that joins has no rows here yet. Without any progress, nothing is known.
            let has_rows = applied.is_some() || loaded.members.is_empty();
            key_may_differ |= has_rows && applied < Some(shapes[0].number);
            for shape in shapes.iter().filter(|shape| applied < Some(shape.number)) {
                changed = true;
                if has_rows {
                    fills.push(Fill {
                        origin,
                        shape: shape.number,
                        values: added_columns(self.dialect, shape)?,
                    });
                }
            }
        }
        if changed {
            self.loader.evolve(&name, spec, fills, key_may_differ)?;
        }
        Ok(name)
    }

    /// Stages the records at these offsets, and merges all but those that go to the DLQ.
    fn merge(&mut self, pass: &mut Pass<'_>, offsets: Range<i64>) -> Result<(), Fault> {
        let rows_before = pass.rows;
        let staging = self.loader.stage(pass.spec, &mut |write| {
            pass.spool.for_each(offsets.clone(), |record| match pass.arrivals.judge(record) {
                Ok(Verdict::Stage(cells)) => {
                    pass.rows += 1;
                    write(&cells)
                }
                Ok(Verdict::Drop) => Ok(()),
                Ok(Verdict::Reread) => {
                    self.requests.reread(record.key);
                    Ok(())
                }
                Err(fault) if fault.class == Class::Record => {
                    pass.letters.add(&fault, record, self.bus)
                }
                Err(fault) => Err(fault),
            })
        })?;
        let merged = (pass.rows > rows_before)
            .then(|| self.loader.merge(pass.name, pass.spec, &staging, &[]));
        match merged.transpose() {
            Err(fault) if fault.class == Class::Record => {
                let refused = self.loader.find_refused(pass.name, pass.spec, &staging)?;
                self.loader.merge(
                    pass.name,
                    pass.spec,
                    &staging,
                    &Vec::from_iter(refused.keys().copied()),
                )?;
                pass.spool.for_each(offsets, |record| {
                    let Some(column) = refused.get(&record.offset) else { return Ok(()) };
                    let cause = format!("column {column} of {}: {}", pass.name, fault.cause);
                    pass.letters.add(&Fault { cause, ..fault.clone() }, record, self.bus)
                })?;
            }
            Err(fault) => return Err(fault),
            Ok(_) => {}
        }
        pass.letters.send(self.bus)
    }
}

/// One table's way through its spool.
struct Pass<'a> {
    name: &'a PhysicalName,
    spec: &'a TableSpec,
    spool: &'a Spool,
    arrivals: Arrivals<'a>,
    letters: Letters<'a>,
    rows: u64,
}

fn new_floors<'a>(plan: &'a Plan<'_>, loaded: &Progress) -> Vec<Floor<'a>> {
    let is_new = |member: &&Member<'_>| {
        member.floor > loaded.member(&member.origin).and_then(|member| member.floor)
    };
    let floor =
        |member: &'a Member<'_>| Some(Floor { origin: &member.origin, stamp: member.floor? });
    plan.members.iter().filter(is_new).filter_map(floor).collect()
}

/// Dead letters on their way out, a few megabytes at a time.
struct Letters<'a> {
    destination: &'a str,
    topic: &'a str,
    now: Millis,
    unsent: Vec<DeadLetter>,
    unsent_bytes: usize,
    count: u64,
}

impl<'a> Letters<'a> {
    fn new(destination: &'a str, topic: &'a str, now: Millis) -> Self {
        Self { destination, topic, now, unsent: Vec::new(), unsent_bytes: 0, count: 0 }
    }

    fn add(&mut self, fault: &Fault, record: Record<'_>, bus: &mut dyn Bus) -> Result<(), Fault> {
        self.unsent.push(DeadLetter {
            destination: Some(self.destination.to_owned()),
            offset: Some(record.offset),
            ..DeadLetter::new(fault, self.topic, record.key, record.value, self.now)
        });
        self.count += 1;
        self.unsent_bytes += 500 + record.value.map_or(0, <[u8]>::len);
        if self.unsent_bytes > 4 << 20 { self.send(bus) } else { Ok(()) }
    }

    fn send(&mut self, bus: &mut dyn Bus) -> Result<(), Fault> {
        let Some(first) = self.unsent.first() else {
            return Ok(());
        };
        let (topic, records) = (self.topic, self.unsent.len());
        tracing::warn!(
            topic,
            records,
            code = first.code,
            offset = first.offset,
            "sent to the DLQ: {}",
            first.reason
        );
        self.unsent_bytes = 0;
        bus.dead_letter(std::mem::take(&mut self.unsent))
    }
}
