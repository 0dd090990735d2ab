//! Divides tables into batches, and gives each table its verdict.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use skidway_config::{Config, Percent};
use skidway_core::control::{Shape, Verdict, Verification};
use skidway_core::{Address, Fault, Ledger, Origin};
use skidway_mysql::TABLE_CHANGED;
use skidway_warehouse::Warehouse;

use crate::batch::{Batch, Findings};
use crate::digest::Compared;
use crate::in_flight::InFlight;
use crate::outcome::{failed, skipped};
use crate::pipeline::rest;
use crate::scan::{Described, Scanner};
use crate::spill::Spill;
use crate::target::{Target, not_loaded};
use crate::{Checked, Pipeline, Wrong};

/// A statement names each of a batch's tables, and its rows are on disk until it ends.
const BATCH_TABLES: usize = 2000;
const BATCH_ROWS: u64 = 200_000_000;
/// Of a table that has too many to name them all.
const EXAMPLES: usize = 100;

const UNSTEADY: &str = "a copy of it, or a change of its columns, is on its way to the warehouse";
const CROWDED_OUT: &str =
    "too many rows of its target differ to look at them all: repair the others, and verify again";

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub sample: Option<Percent>,
    /// In place of each source's `backfill.max_rows_per_second`.
    pub max_rows_per_second: Option<u64>,
}

pub struct Verifier<'a> {
    config: &'a Config,
    scanner: Scanner<'a>,
}

/// Source tables in order, each with its newest shape. Those differ only in their numbers.
type Group = Vec<(Origin, Arc<Shape>)>;

impl<'a> Verifier<'a> {
    /// `progress` is told of the rows of each read of MySQL.
    pub fn new(
        config: &'a Config,
        pipeline: &Pipeline,
        options: Options,
        progress: impl FnMut(&Origin, u64) + 'a,
    ) -> Result<Self, Fault> {
        let scanner = Scanner::new(
            config,
            options,
            &pipeline.ledger,
            pipeline.stop.clone(),
            Box::new(progress),
        )?;
        Ok(Self { config, scanner })
    }

    /// One table's trouble is in its verdict. Each batch is recorded as it ends.
    pub fn verify(
        &mut self,
        pipeline: &mut Pipeline,
        (destination, warehouse): (&str, &dyn Warehouse),
        tables: &[Origin],
    ) -> Result<Vec<Checked>, Fault> {
        pipeline.refresh()?;
        let (groups, left_out) = self.groups(&pipeline.ledger, destination, tables);
        pipeline.record(&left_out)?;
        let mut all = left_out;
        for group in groups {
            let mut checked = BTreeMap::new();
            if let Err(fault) =
                self.verify_group(pipeline, (destination, warehouse), &group, &mut checked)
            {
                for (origin, _) in &group {
                    checked
                        .entry(origin.clone())
                        .or_insert_with(|| Checked::new(origin, destination, failed(&fault)));
                }
            }
            rest(&pipeline.stop, Duration::ZERO)?;
            let checked = Vec::from_iter(checked.into_values());
            pipeline.record(&checked)?;
            all.extend(checked);
        }
        all.sort_by_cached_key(Checked::origin);
        Ok(all)
    }

    /// Also gives the tables that cannot be compared.
    fn groups(
        &self,
        ledger: &Ledger,
        destination: &str,
        tables: &[Origin],
    ) -> (Vec<Group>, Vec<Checked>) {
        let (mut by_layout, mut left_out) = (BTreeMap::<_, Vec<(Group, u64)>>::new(), Vec::new());
        let mut tables =
            Vec::from_iter(tables.iter().filter_map(|it| Some((it, ledger.table(it)?))));
        tables.sort_by_key(|(origin, _)| *origin);
        for (origin, table) in tables {
            let settings = self.config.table_settings(&origin.source, &origin.name);
            let has_sink = ledger.report_on(destination, table.topic()).is_some();
            let is_whole = table.is_whole_in(destination);
            let verification = match (table.newest().zip(table.status.as_ref()), is_whole) {
                (_, false) if settings.as_ref().is_some_and(|it| !it.backfill) => {
                    skipped("a rule leaves out the rows that it had at first")
                }
                (Some((shape, _)), _)
                    if shape.layout.is_numbered()
                        && settings.is_some_and(|it| !it.repairs_keyless) =>
                {
                    skipped("it has no key, and a rule keeps it at its last copy")
                }
                (Some((shape, status)), true) if has_sink => {
                    // A scan would be paid for in vain.
                    if status.drift.is_some() || status.seconds_left.is_some() {
                        skipped(UNSTEADY)
                    } else {
                        let owner = (!shape.route.fan_in).then_some(origin);
                        let groups = by_layout
                            .entry((&shape.topic, Arc::as_ptr(&shape.layout), owner))
                            .or_default();
                        if groups.last().is_none_or(|(it, rows)| {
                            it.len() == BATCH_TABLES || *rows >= BATCH_ROWS
                        }) {
                            groups.push(Default::default());
                        }
                        if let Some((group, rows)) = groups.last_mut() {
                            group.push((origin.clone(), Arc::clone(shape)));
                            *rows += status.copied_rows;
                        }
                        continue;
                    }
                }
                _ => failed(&not_loaded()),
            };
            left_out.push(Checked::new(origin, destination, verification));
        }
        (by_layout.into_values().flatten().map(|(group, _)| group).collect(), left_out)
    }

    fn verify_group(
        &mut self,
        pipeline: &mut Pipeline,
        (destination, warehouse): (&str, &dyn Warehouse),
        group: &Group,
        checked: &mut BTreeMap<Origin, Checked>,
    ) -> Result<(), Fault> {
        let (shape, dialect) = (&group[0].1, &*warehouse.dialect());
        let target = Target::find(warehouse, destination, shape)?;
        let column_of = |field: &_| target.progress.column_of(dialect, field);
        let compared =
            Compared::new(Arc::clone(&shape.layout), shape.route.fan_in, dialect, column_of);
        let (mut spill, mut members) = (Spill::new()?, Vec::new());
        for (origin, shape) in group {
            let mark = spill.mark();
            match self.scan(
                pipeline,
                &target,
                (origin, shape),
                members.len() as u16,
                &compared,
                &mut spill,
            ) {
                Ok(described) => members.push(described),
                Err(verification) => {
                    spill.rewind(mark)?;
                    checked
                        .insert(origin.clone(), Checked::new(origin, destination, *verification));
                }
            }
        }
        if members.is_empty() {
            return Ok(());
        }
        // Without a key, every change is drift.
        let partitions =
            group.iter().map(|(_, shape)| shape.partition()).filter(|_| !compared.key.is_empty());
        let start = |it| (Address::join(&shape.topic, it), target.progress.first_unloaded(it));
        let batch = Batch {
            in_flight: InFlight::new(partitions.map(start).collect()),
            pipeline: &mut *pipeline,
            scanner: &mut self.scanner,
            warehouse,
            dialect,
            target: &target,
            compared: &compared,
            members: &members,
            spill,
        };
        let findings = batch.compare();
        pipeline.refresh()?;
        let is_steady = |origin: &Origin| target.is_steady(&pipeline.ledger, origin);
        let mut findings = match findings {
            Ok(findings) if findings.iter().all(Findings::are_clean) => findings,
            // A column may have been altered under a statement.
            _ if target.may_be_widened(&pipeline.ledger, shape, &compared) => Vec::new(),
            Err(fault)
                if fault.code == TABLE_CHANGED
                    || !members.iter().any(|it| is_steady(&it.origin)) =>
            {
                Vec::new()
            }
            findings => findings?,
        }
        .into_iter();
        for member in &members {
            let origin = &member.origin;
            let mut result = Checked::new(origin, destination, skipped(UNSTEADY));
            if let Some(findings) = findings.next().filter(|it| it.are_clean() || is_steady(origin))
            {
                judge(findings, &mut result);
                result.verification.sample_percent = self.scanner.sample_of(member);
                result.columns_not_compared.clone_from(&compared.left_out);
            }
            checked.insert(origin.clone(), result);
        }
        Ok(())
    }

    /// Gives a table that cannot be compared its verdict.
    fn scan(
        &mut self,
        pipeline: &mut Pipeline,
        target: &Target,
        (origin, shape): (&Origin, &Shape),
        member: u16,
        compared: &Compared,
        spill: &mut Spill,
    ) -> Result<Described, Box<Verification>> {
        let verdict = |fault: Fault| {
            if fault.code == TABLE_CHANGED { skipped(UNSTEADY) } else { failed(&fault) }
        };
        let (loaded_shape, _) =
            target.progress.stage_of(origin).ok_or_else(|| failed(&not_loaded()))?;
        if loaded_shape != shape.number || !target.progress.is_shown() {
            return Err(skipped(UNSTEADY).into());
        }
        if compared.columns.is_empty() {
            return Err(skipped("none of its columns can be compared in this warehouse").into());
        }
        let Some(described) = self.scanner.describe(origin, shape).map_err(verdict)? else {
            let head = self.scanner.head(&origin.source).map_err(verdict)?;
            pipeline
                .await_extractor(&origin.source, |it| it.boundary.position == head)
                .map_err(verdict)?;
            let is_steady = target.is_steady(&pipeline.ledger, origin);
            return Err(if is_steady { failed(&other_columns()) } else { skipped(UNSTEADY) }.into());
        };
        self.scanner.scan(&described, member, compared, spill).map_err(verdict)?;
        Ok(described)
    }
}

fn judge(findings: Findings, checked: &mut Checked) {
    let Findings { rows, rows_in_flight, mut differences, are_partial } = findings;
    let count = |kind| differences.iter().filter(|it| it.kind == kind).map(|it| it.rows).sum();
    let verdict = match (differences.is_empty(), are_partial) {
        (false, _) => Verification::new(Verdict::Different, None),
        (true, false) if rows == 0 && rows_in_flight > 0 => {
            skipped("every row has a change on its way to the warehouse")
        }
        (true, false) => Verification::new(Verdict::Equal, None),
        (true, true) => Verification::new(Verdict::Failed, Some(CROWDED_OUT.into())),
    };
    checked.verification = Verification {
        rows,
        rows_in_flight,
        missing: count(Wrong::Missing),
        extra: count(Wrong::Extra),
        different: count(Wrong::Different),
        has_more: are_partial,
        ..verdict
    };
    differences.truncate(if are_partial { EXAMPLES } else { usize::MAX });
    checked.differences = differences;
}

fn other_columns() -> Fault {
    Fault::table(
        "columns_differ",
        "MySQL's columns and this config's rules do not give the columns that its extractor publishes",
        "Use the extractor's config. If the table was altered with no trace in the binlog, exclude it and include it again.",
    )
}
