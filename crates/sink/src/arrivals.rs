//! Decides what becomes of each record in a load, and turns those that count into staged rows.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use skidway_core::{
    ByPartition, FIRST_STREAMED_ORDINAL, Fault, Field, Generations, Layout, Millis, Mode, Record,
    Style,
};
use skidway_envelope::{Malformed, Operation as Change};
use skidway_warehouse::{Cell, Dialect, Operation, TableSpec, Tail};

use crate::Progress;
use crate::cells::{cell, widened};
use crate::columns::folded;
use crate::dataflow;
use crate::lineage::{added_fields, descendant};
use crate::plan::Plan;
use crate::records::position;
use crate::screening::{OTHER_SCHEMA, SchemaCache, garbage, screen};

pub(crate) enum Verdict<'a> {
    Stage(Vec<Cell<'a>>),
    /// Superseded, of a table that does not own the target, or nothing to this write mode.
    Drop,
    /// A zombie wrote it in a shape that was never accepted, and it may be its key's last record.
    Reread,
    Refused,
}

pub(crate) struct Arrivals<'a> {
    plan: &'a Plan,
    spec: &'a TableSpec,
    dialect: &'a dyn Dialect,
    pub generations: ByPartition<Generations>,
    row_bytes: Option<usize>,
    now: Millis,
    style: Style,
    pub loaded: &'a Progress,
    /// The index of each of the spec's columns, by its folded name.
    indexes: FxHashMap<String, usize>,
    schemas: SchemaCache,
    /// By member and shape number. Made on first use, as most tenants have no row in a load.
    conversions: FxHashMap<(usize, u64), Arc<Conversion<'a>>>,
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
        plan: &'a Plan,
        loaded: &'a Progress,
        spec: &'a TableSpec,
        dialect: &'a dyn Dialect,
        generations: ByPartition<Generations>,
        row_bytes: Option<usize>,
        now: Millis,
    ) -> Self {
        let indexes =
            spec.columns.iter().map(|column| dialect.fold(&column.name)).zip(0..).collect();
        let (schemas, conversions) = Default::default();
        Self {
            plan,
            spec,
            dialect,
            generations,
            row_bytes,
            now,
            style: dialect.style(),
            loaded,
            indexes,
            schemas,
            conversions,
        }
    }

    /// Takes the topic's next record. A record error is about that record alone.
    /// `refused` is a column whose value the warehouse would not take.
    pub fn judge<'r>(
        &mut self,
        partition: u32,
        record: Record<'r>,
        refused: Option<&str>,
    ) -> Result<Verdict<'r>, Fault>
    where
        'a: 'r,
    {
        let plan = self.plan;
        let garbage = |why| garbage(plan, why);
        let Some((index, envelope)) = screen(plan, self.generations.at(partition), record)? else {
            return Ok(Verdict::Drop);
        };
        let member = &self.plan.members[index];
        let is_of_earlier_shape = envelope.shape < member.shapes[0].number;
        let is_below_floor = is_of_earlier_shape || Some(envelope.sort_key) < member.floor;
        let is_delete = envelope.operation == Change::Delete;
        match self.spec.mode {
            Mode::Merge if is_below_floor => return Ok(Verdict::Drop),
            Mode::SkipDeletes if is_delete => return Ok(Verdict::Drop),
            // The kept row has followed changes of its columns that this record cannot.
            Mode::SoftDelete | Mode::SkipDeletes
                if is_of_earlier_shape && self.loaded.is_replayed(partition, record.offset) =>
            {
                return Ok(Verdict::Drop);
            }
            _ => {}
        }
        let Some(conversion) = self.conversion(index, envelope.shape)? else {
            return Ok(if is_of_earlier_shape { Verdict::Drop } else { Verdict::Reread });
        };
        if envelope.schema_key != conversion.schema_key {
            return Err(garbage(OTHER_SCHEMA));
        }

        // Without a key, only copies make up the current rows.
        let is_history =
            conversion.layout.is_numbered() && envelope.sort_key.0[3] >= FIRST_STREAMED_ORDINAL;
        if is_history && self.spec.mode != Mode::Append {
            return Ok(Verdict::Drop);
        }

        // A delete needs only its key, so no other value can keep it from the warehouse.
        let size = record.value.map_or(0, <[u8]>::len);
        let too_large = self.row_bytes.filter(|&limit| size > limit);
        let is_refused = refused.is_some();
        let is_key_only =
            is_delete && (self.spec.mode == Mode::Merge || is_refused || too_large.is_some());
        if let Some(limit) = too_large.filter(|_| !is_key_only) {
            let cause = format!("a row of {} exceeds the warehouse's {limit} bytes", member.origin);
            return Err(Fault::record("row_too_large", cause, "Make the row smaller in MySQL."));
        }
        if is_refused && !is_delete {
            return Ok(Verdict::Refused);
        }
        // The warehouse can have no row with a key that it refuses.
        if self.spec.key.iter().any(|&column| refused == Some(&self.spec.columns[column].name)) {
            return Ok(Verdict::Drop);
        }
        let mut cells = Vec::with_capacity(conversion.template.len() + Tail::COLUMNS);
        cells.extend_from_slice(&conversion.template);
        let mut too_wide = Vec::new();
        let place = |index: usize, value| {
            let is_needed = |column: &usize| !is_key_only || self.spec.key.contains(column);
            if let Some(column) = conversion.columns[index].filter(is_needed) {
                match cell(self.style, conversion.layout.fields[index].kind, value)? {
                    Some(staged) => cells[column] = widened(staged, self.spec.columns[column].kind),
                    None => too_wide.push(column),
                }
            }
            Ok(())
        };
        envelope.read_payload(conversion.layout, place).map_err(garbage)?;
        if let Some(&column) = too_wide.first().filter(|_| !is_delete) {
            let (name, origin) = (&self.spec.columns[column].name, &member.origin);
            let cause = format!("column {name} of {origin} has a value that exceeds INT64");
            let fix = "Add a rule that converts the column to text.";
            return Err(Fault::record("value_too_large", cause, fix));
        }
        if self.style == Style::Dataflow {
            let (metadata, end) =
                (dataflow::metadata(&envelope, self.now), self.spec.source_columns().len());
            cells.splice(end - metadata.len()..end, metadata);
        }
        if self.spec.key.iter().any(|&column| cells[column] == Cell::Null) {
            return match is_of_earlier_shape || !too_wide.is_empty() {
                true => Ok(Verdict::Drop),
                false => Err(garbage(Malformed("its key is NULL"))),
            };
        }
        let tail = Tail {
            seq: envelope.sort_key,
            shape: member.current().number,
            operation: match envelope.operation {
                Change::Insert => Operation::Insert,
                Change::Update => Operation::Update,
                Change::Copy => Operation::Copy,
                Change::Delete => Operation::Delete,
            },
            is_below_floor: is_below_floor || is_history,
            offset: position(partition, record.offset),
            changed_at: envelope.source_time,
        };
        cells.extend(tail.cells());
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
        let Some(shape) = member.shapes_after(None).find(|shape| shape.number == number) else {
            return Ok(None);
        };
        let column_of = |field: &'a Field, after: u64| {
            let later = member.shapes_after(Some(after));
            self.indexes.get(&folded(self.dialect, descendant(field, later)?)).copied()
        };

        let mut template = vec![Cell::Null; self.spec.columns.len()];
        for later in member.shapes_after(Some(number)) {
            for (field, fill) in added_fields(self.style, later)? {
                if let Some(column) = column_of(field, later.number) {
                    template[column] = widened(fill, self.spec.columns[column].kind);
                }
            }
        }
        if self.spec.fan_in {
            let origin = member.origin.parts();
            template.splice(template.len() - origin.len().., origin.map(Cell::text));
        }
        let conversion = Arc::new(Conversion {
            layout: &shape.layout,
            schema_key: self.schemas.of(self.plan, shape).schema_key(number),
            columns: shape.layout.fields.iter().map(|field| column_of(field, number)).collect(),
            template,
        });
        self.conversions.insert((index, number), Arc::clone(&conversion));
        Ok(Some(conversion))
    }
}
