//! What every destination asks of a record before it looks at the row. Pure.

use std::collections::HashMap;

use skidway_core::control::Shape;
use skidway_core::stored::Unreadable;
use skidway_core::{Class, Fault, Generations, Layout, Record, Writer};
use skidway_envelope::{Envelope, Malformed, Schemas};

use crate::plan::Plan;

/// Its envelope, and the index of its source table among the plan's members. None if it is
/// superseded, purged, or of a table that does not own the target.
pub(crate) fn screen<'r>(
    plan: &Plan,
    seen: &mut Generations,
    record: Record<'r>,
) -> Result<Option<(usize, Envelope<'r>)>, Fault> {
    let writer = Writer::parse(record.header.unwrap_or_default()).map_err(|error| match error {
        Unreadable::TooNew(_) => error.fault(Class::Table, &format!("a record in {}", plan.topic)),
        Unreadable::Damaged => garbage(plan, Malformed("it lacks Skidway's header")),
    })?;
    let envelope =
        Envelope::decode(record.value.unwrap_or_default()).map_err(|why| garbage(plan, why))?;
    if !seen.admit(writer) {
        return Ok(None);
    }
    let wanted = [writer.source, envelope.database, envelope.table];
    let found = plan.members.binary_search_by(|member| member.origin.parts().cmp(&wanted)).ok();
    let found = found.filter(|&index| envelope.shape > plan.members[index].purged_through);
    Ok(found.map(|index| (index, envelope)))
}

pub(crate) fn garbage(plan: &Plan, why: Malformed) -> Fault {
    let cause = format!("a record in {} is not an envelope: {why}", plan.topic);
    Fault::record("not_an_envelope", cause, "Let nothing but Skidway write to the topic.")
}

pub(crate) const OTHER_SCHEMA: Malformed =
    Malformed("its schema is not the one that its shape has");

/// By layout, which tenants share.
#[derive(Default)]
pub(crate) struct SchemaCache(HashMap<*const Layout, Schemas>);

impl SchemaCache {
    pub fn of(&mut self, plan: &Plan, shape: &Shape) -> &Schemas {
        let new = || Schemas::new(&plan.route.target, &shape.layout);
        self.0.entry(&*shape.layout).or_insert_with(new)
    }
}
