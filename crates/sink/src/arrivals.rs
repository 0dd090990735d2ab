//! Decides what becomes of each record in a load, and turns those that count into staged rows.

use std::collections::HashMap;
use std::sync::Arc;

use skidway_core::control::{Lineage, Shape};
use skidway_core::stored::Unreadable;
use skidway_core::{Class, Fault, Generations, Layout, Record, Writer};
use skidway_envelope::{Envelope, Malformed, Schemas, Value};
use skidway_warehouse::{Cell, Column, Dialect, TableSpec, column_name};

use crate::cells::cell;
use crate::plan::{Member, Plan};

pub(crate) enum Verdict<'a> {
    Stage(Vec<Cell<'a>>),
    /// Superseded, below a floor, or of a table that does not own the target.
    Drop,
    /// A zombie wrote it in a shape that was never accepted, and it may be its key's last record.
    Reread,
}

pub(crate) struct Arrivals<'a> {
    plan: &'a Plan<'a>,
    spec: &'a TableSpec,
    dialect: &'a dyn Dialect,
    pub generations: Generations,
    /// By member and shape number. Made on first use, as most tenants have no row in a load.
    conversions: HashMap<(usize, u64), Arc<Conversion<'a>>>,
}

/// From one shape's payload to a row of the target.
struct Conversion<'a> {
    layout: &'a Layout,
    schema_key: String,
    /// The target column of each payload field.
    columns: Vec<Option<usize>>,
    /// What the row holds before its payload is read: its origin, and columns added since.
    template: Vec<Cell<'a>>,
}

impl<'a> Arrivals<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        spec: &'a TableSpec,
        dialect: &'a dyn Dialect,
        generations: Generations,
    ) -> Self {
        Self { plan, spec, dialect, generations, conversions: HashMap::new() }
    }

    /// Takes the topic's next record. A record error is about that record alone.
    pub fn judge<'r>(&mut self, record: Record<'r>) -> Result<Verdict<'r>, Fault>
    where
        'a: 'r,
    {
        let topic = self.plan.topic;
        let garbage = |why: Malformed| {
            let cause = format!("a record in {topic} is not an envelope: {why}");
            Fault::record("not_an_envelope", cause, "Let nothing but Skidway write to the topic.")
        };
        let writer =
            Writer::parse(record.header.unwrap_or_default()).map_err(|error| match error {
                Unreadable::TooNew(_) => error.fault(Class::Table, &format!("a record in {topic}")),
                Unreadable::Damaged => garbage(Malformed("it lacks Skidway's header")),
            })?;
        let envelope = Envelope::decode(record.value.unwrap_or_default()).map_err(garbage)?;
        if !self.generations.admit(writer) {
            return Ok(Verdict::Drop);
        }

        let wanted = (writer.source, envelope.database, envelope.table);
        let found = self.plan.members.binary_search_by(|Member { origin, .. }| {
            (origin.source.as_str(), origin.name.database.as_str(), origin.name.table.as_str())
                .cmp(&wanted)
        });
        let Ok(index) = found else {
            return Ok(Verdict::Drop);
        };
        let member = &self.plan.members[index];
        if Some(envelope.sort_key) < member.floor || envelope.shape < member.shapes[0].number {
            return Ok(Verdict::Drop);
        }
        let Some(conversion) = self.conversion(index, envelope.shape)? else {
            return Ok(Verdict::Reread);
        };
        if envelope.schema_key != conversion.schema_key {
            return Err(garbage(Malformed("its schema is not the one that its shape has")));
        }

        let mut cells = Vec::with_capacity(conversion.template.len() + 4);
        cells.extend_from_slice(&conversion.template);
        let place = |index: usize, value| {
            // A delete needs only its key, so no other value can keep it from the warehouse.
            let is_needed = |column: &usize| !envelope.deleted || self.spec.key.contains(column);
            if let Some(column) = conversion.columns[index].filter(is_needed) {
                cells[column] = cell(conversion.layout.fields[index].kind, value)?;
            }
            Ok(())
        };
        envelope.read_payload(conversion.layout, place).map_err(garbage)?;
        if self.spec.key.iter().any(|&column| cells[column] == Cell::Null) {
            return Err(garbage(Malformed("its key is NULL")));
        }
        cells.extend([
            Cell::text(envelope.sort_key.to_string()),
            Cell::Int(member.current().number as i64),
            Cell::Int(envelope.deleted.into()),
            Cell::Int(record.offset),
        ]);
        Ok(Verdict::Stage(cells))
    }

    fn conversion(
        &mut self,
        index: usize,
        number: u64,
    ) -> Result<Option<Arc<Conversion<'a>>>, Fault> {
        if let Some(known) = self.conversions.get(&(index, number)) {
            return Ok(Some(Arc::clone(known)));
        }
        let member = &self.plan.members[index];
        let Some(position) = member.shapes.iter().position(|shape| shape.number == number) else {
            return Ok(None);
        };
        let shape = member.shapes[position];
        let column_of = |name: &str| {
            let name = self.dialect.fold(name);
            self.spec.columns.iter().position(|column| self.dialect.fold(&column.name) == name)
        };

        let mut template = vec![Cell::Null; self.spec.columns.len()];
        for later in &member.shapes[position + 1..] {
            for (column, fill) in added_columns(self.dialect, later)? {
                if let Some(column) = column_of(&column.name) {
                    template[column] = fill;
                }
            }
        }
        if self.spec.fan_in {
            let origin =
                [&member.origin.source, &member.origin.name.database, &member.origin.name.table];
            template.splice(template.len() - origin.len().., origin.map(Cell::text));
        }
        let conversion = Arc::new(Conversion {
            layout: &shape.layout,
            schema_key: Schemas::new(&shape.route.target, &shape.layout).schema_key(number),
            columns: shape
                .layout
                .fields
                .iter()
                .map(|field| column_of(&column_name(self.dialect, &field.name)))
                .collect(),
            template,
        });
        self.conversions.insert((index, number), Arc::clone(&conversion));
        Ok(Some(conversion))
    }
}

/// The columns that a shape added, each with what older rows hold there.
pub(crate) fn added_columns<'a>(
    dialect: &dyn Dialect,
    shape: &'a Shape,
) -> Result<Vec<(Column, Cell<'a>)>, Fault> {
    let Lineage::Added(additions) = &shape.lineage else {
        return Ok(Vec::new());
    };
    let columns = additions.iter().map(|addition| {
        let kind = shape.layout.fields.iter().find(|field| field.name == addition.column)?.kind;
        let fill =
            Value::decode(kind, &addition.fill.0).and_then(|value| cell(kind, value)).ok()?;
        Some((Column { name: column_name(dialect, &addition.column), kind }, fill))
    });
    let damaged =
        || Unreadable::Damaged.fault(Class::Table, &format!("a shape record of {}", shape.table));
    columns.collect::<Option<_>>().ok_or_else(damaged)
}
