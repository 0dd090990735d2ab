//! A load into a bucket: its shapes, its records as they are, and then its floors.

use skidway_core::control::{Lineage, Shape};
use skidway_core::{Fault, Generations, Origin, Record};
use skidway_envelope::Envelope;
use skidway_warehouse::Bucket;

use super::{Job, Loaded};
use crate::files::{File, Floors, Shapes, Shelf};
use crate::member::Member;
use crate::pass::SetAside;
use crate::progress::MemberProgress;
use crate::records::position;
use crate::screening::{OTHER_SCHEMA, SchemaCache, garbage, screen};

#[allow(clippy::large_enum_variant, reason = "a box would cost each record an allocation")]
enum Verdict<'a> {
    Write(Envelope<'a>, &'a Shape),
    Drop,
    /// A zombie wrote it in a shape that was never accepted.
    Reread,
}

impl Job {
    pub(super) fn write_files(&self, bucket: &dyn Bucket) -> Result<Loaded, Fault> {
        let (plan, folder) = (&*self.plan, &self.place.names.visible.table);
        plan.vet(&self.loaded)?;
        let put = |(path, content): File| bucket.put(&path, content);
        Shapes::file(folder, plan.members.iter().flat_map(|it| self.new_shapes(it)))
            .map_or(Ok(()), put)?;

        let (mut shelf, mut schemas) =
            (Shelf::new(folder, bucket.packing()), SchemaCache::default());
        let (mut rows, mut generations, mut set_aside) =
            (0, self.generations.clone(), SetAside::default());
        self.records.for_each(0..i64::MAX, |partition, record| {
            let position = position(partition, record.offset);
            match self.judge(generations.at(partition), record, &mut schemas) {
                Ok(Verdict::Write(envelope, shape)) => {
                    rows += 1;
                    let schema = (shape, &*schemas.of(plan, shape).value);
                    let closed = shelf.add((partition, record.offset), &envelope, schema);
                    closed.into_iter().try_for_each(put)?;
                }
                Ok(Verdict::Drop) => {}
                Ok(Verdict::Reread) => drop(set_aside.superseded.insert(position)),
                Err(fault) => {
                    let is_new = !self.loaded.is_replayed(partition, record.offset);
                    set_aside.refuse(position, record, is_new, fault)?;
                }
            }
            Ok(())
        })?;
        shelf.finish().try_for_each(put)?;

        let mut progress = self.loaded.clone();
        self.advance_members(&mut progress);
        let is_raised = |now: &&MemberProgress| {
            let before = self.loaded.member(&now.origin).map(|it| (it.floor, it.purged));
            before != Some((now.floor, now.purged))
        };
        Floors::file(folder, plan, progress.members.iter().filter(is_raised))
            .map_or(Ok(()), put)?;

        let readmitted = plan.members.iter().filter(|it| self.loaded.has_skipped(&it.origin));
        let copies = readmitted.filter(|it| it.is_replicated).map(|it| &it.origin).collect();
        Ok(self.conclude(progress, (rows, generations, set_aside), copies))
    }

    /// The derived ones, each with the one before it: a fresh shape's copy replaces older rows.
    /// A replay may be refilling an emptied folder, so it has them all.
    fn new_shapes<'a>(
        &self,
        member: &'a Member,
    ) -> impl Iterator<Item = (&'a Origin, &'a Shape, &'a Shape)> {
        let loaded = self.loaded.member(&member.origin).filter(|_| self.loaded.replaying.is_none());
        let new = member.shapes_after(loaded.map(|it| it.shape));
        new.filter(|shape| shape.lineage != Lineage::Fresh).filter_map(|shape| {
            Some((&member.origin, member.shapes_before(shape.number).next_back()?, shape))
        })
    }

    /// A record below a floor is history, and is written like any other.
    fn judge<'a>(
        &'a self,
        seen: &mut Generations,
        record: Record<'a>,
        schemas: &mut SchemaCache,
    ) -> Result<Verdict<'a>, Fault> {
        let plan = &*self.plan;
        let Some((index, envelope)) = screen(plan, seen, record)? else { return Ok(Verdict::Drop) };
        let member = &plan.members[index];
        let Some(shape) = member.shapes_after(None).find(|it| it.number == envelope.shape) else {
            let is_current = envelope.shape >= member.shapes[0].number;
            return Ok(if is_current { Verdict::Reread } else { Verdict::Drop });
        };
        if !schemas.of(plan, shape).is_named_by(envelope.schema_key) {
            return Err(garbage(plan, OTHER_SCHEMA));
        }
        // One bad datum would cost a reader the rest of its block.
        envelope.read_payload(&shape.layout, |_, _| Ok(())).map_err(|why| garbage(plan, why))?;
        Ok(Verdict::Write(envelope, shape))
    }
}
