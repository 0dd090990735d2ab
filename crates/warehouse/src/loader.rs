use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use skidway_core::{Fault, Kind, Millis, Mode, Origin, Usage};

use crate::bookkeeping::{Books, Claim};
use crate::evolution::{Evolution, Reshape};
use crate::spec::BIGINT;
use crate::sql::{Changes, Cohort, Scope, TableSql};
use crate::survey::Identities;
use crate::{Cell, Dialect, Fit, Floor, Names, Part, Rows, Session, Staged, TableSpec, Tail};

/// Rows in a staging table.
#[derive(Debug)]
pub struct Staging {
    table: String,
    pub rows: u64,
    /// The lowest and highest value of the key's first column, if that is an integer.
    keys: Option<(i64, i64)>,
    /// The time of the oldest change, in microseconds.
    earliest: i64,
}

/// One session with one target, in the sink's terms.
pub struct Loader<'a> {
    sql: TableSql<'a>,
    session: &'a mut dyn Session,
}

impl<'a> Loader<'a> {
    /// With a claim, no statement changes a row once another sink has claimed the topic.
    pub fn new(
        session: &'a mut dyn Session,
        dialect: &'a dyn Dialect,
        names: &'a Names,
        spec: &'a TableSpec,
        claim: Option<&Claim>,
        now: Millis,
    ) -> Self {
        let fence = claim.map_or("TRUE".to_owned(), |claim| claim.fence(dialect));
        Self { sql: TableSql { dialect, names, spec, fence, now, overwrites: false }, session }
    }

    /// For a replay: a change then replaces a row that claims to have it already.
    pub fn overwrite(&mut self) {
        self.sql.overwrites = true;
    }

    /// Begins a rebuild. Rows that share a key go at once, as a MERGE would keep them all.
    pub fn outdate_rows(&mut self) -> Result<(), Fault> {
        self.delete_shared_keys()?;
        self.session.sweep(&self.sql.outdate_rows())
    }

    pub fn remove_outdated_rows(&mut self) -> Result<(), Fault> {
        self.sql.remove_outdated_rows().map_or(Ok(()), |sweep| self.session.sweep(&sweep))
    }

    pub fn clear_rows(&mut self) -> Result<(), Fault> {
        self.run(self.sql.clear_rows())
    }

    pub fn create(&mut self, part: Part, comment: &str) -> Result<(), Fault> {
        self.session.execute(&self.sql.create(part, comment))
    }

    /// Gives another tool's table Skidway's columns, and its rows this shape and an age that any
    /// change outranks.
    pub fn take_over(&mut self, shape: u64, comment: &str) -> Result<(), Fault> {
        let TableSql { dialect, names, spec, .. } = self.sql;
        let Fit { conflicts, has_been_loaded, .. } =
            Fit::new(dialect, spec, &self.session.columns(&names.rows)?);
        // A load that was cut short may have been followed by a wider type.
        if let Some(conflict) = conflicts.first().filter(|_| !has_been_loaded) {
            let cause = format!("{} cannot be adopted: {conflict}", names.rows);
            let fix = "Change the column's type, or convert it with a rule.";
            return Err(Fault::table("type_conflict", cause, fix));
        }
        self.evolve(Part::Rows, &[], None)?;
        self.session.sweep(&self.sql.stamp_foreign_rows(shape))?;
        self.session.make_identifiable(&names.rows, comment)
    }

    pub fn drop_table(&mut self, part: Part) -> Result<(), Fault> {
        Books { session: self.session, dialect: self.sql.dialect }.drop_table(self.sql.name(part))
    }

    pub fn is_empty(&mut self) -> Result<bool, Fault> {
        let count = format!("SELECT CAST(COUNT(*) AS STRING) FROM {}", self.sql.table(Part::Rows));
        Ok(self.session.query(&count)? == [[Some("0".to_owned())]])
    }

    /// What tells these tables from any that later take their names.
    pub fn identify(&mut self, parts: &[Part]) -> Result<Identities, Fault> {
        let names: Vec<_> = parts.iter().map(|&part| self.sql.name(part).table.clone()).collect();
        let listed = self.session.list(&self.sql.names.rows.schema, &names)?.into_iter().flatten();
        let ours = listed.filter(|listed| names.contains(&listed.name));
        Ok(ours.map(|listed| (listed.name, listed.identity)).collect())
    }

    pub fn probe(&mut self, part: Part) -> Result<(), Fault> {
        self.run(self.sql.probe(part))
    }

    /// Gives a table the spec's columns, and its rows their newer shapes. A column that the source
    /// no longer has keeps its data. `owner` has any rows from before the table was fan-in.
    pub fn evolve(
        &mut self,
        part: Part,
        steps: &[Reshape<'_>],
        owner: Option<&Origin>,
    ) -> Result<(), Fault> {
        Evolution::begin(&self.sql, self.session, part)?.run(steps, owner)
    }

    /// Deletes each source table's rows, up to a shape number.
    pub fn purge(&mut self, part: Part, tables: &[(&Origin, u64)]) -> Result<(), Fault> {
        let tables = Vec::from_iter(
            tables.iter().map(|&(origin, shape)| (origin, vec![Cell::Int(shape.cast_signed())])),
        );
        let cohort = Cohort::gather(&self.sql, self.session, &[BIGINT], &tables)?;
        cohort.map_or(Ok(()), |cohort| self.session.sweep(&self.sql.purge(part, &cohort)))
    }

    /// Those of them that the table has and the spec lacks.
    pub fn drop_columns(&mut self, part: Part, names: &[String]) -> Result<(), Fault> {
        let TableSql { dialect, spec, .. } = self.sql;
        let mut unwanted = BTreeSet::from_iter(names.iter().map(|name| dialect.fold(name)));
        for column in &spec.columns {
            unwanted.remove(&dialect.fold(&column.name));
        }
        if unwanted.is_empty() {
            return Ok(());
        }
        let columns = self.session.columns(self.sql.name(part))?.into_iter();
        for (name, _) in columns.filter(|(name, _)| unwanted.contains(&dialect.fold(name))) {
            match self.session.can_drop(self.sql.name(part), &name)? {
                true => self.run(self.sql.drop_column(part, &name))?,
                false => self.session.sweep(&self.sql.blank_column(part, &name))?,
            }
        }
        Ok(())
    }

    /// For when some source table's columns were read afresh, and its key may differ.
    pub fn delete_shared_keys(&mut self) -> Result<(), Fault> {
        self.run(self.sql.delete_shared_keys())
    }

    /// For a table that has just become `soft_delete`.
    pub fn flag_as_present(&mut self) -> Result<(), Fault> {
        self.session.sweep(&self.sql.flag_as_present())
    }

    pub fn define_view(&mut self) -> Result<(), Fault> {
        self.session.define_view(&self.sql.names.visible, &self.sql.current_rows())
    }

    /// Stages rows that are the spec's columns, then a [`Tail`].
    pub fn stage(&mut self, rows: &mut Rows<'_>) -> Result<Staging, Fault> {
        let spec = self.sql.spec;
        let first = spec.columns[spec.key[0]].kind;
        let is_integer = matches!(first, Kind::Int { .. }) && Staged::of(first) == Staged::Int;
        let (mut count, mut keys, mut earliest) = (0, None, i64::MAX);
        let table = self.session.stage(&spec.staged_columns(), &mut |write| {
            rows(&mut |cells| {
                count += 1;
                if let (true, &Cell::Int(key)) = (is_integer, &cells[spec.key[0]]) {
                    let (lowest, highest) = keys.unwrap_or((key, key));
                    keys = Some((lowest.min(key), highest.max(key)));
                }
                if let Cell::Int(changed_at) = cells[spec.columns.len() + Tail::COLUMNS - 1] {
                    earliest = earliest.min(changed_at);
                }
                write(cells)
            })
        })?;
        Ok(Staging { table, rows: count, keys, earliest })
    }

    pub fn merge(&mut self, staging: &Staging) -> Result<(), Fault> {
        self.merge_changes(&self.sql.staged(&staging.table), staging.keys, 0)
    }

    /// How many of the staged rows have a key that the table has. It may fail as `merge` does.
    pub fn count_updates(&mut self, staging: &Staging) -> Result<usize, Fault> {
        let changes = self.sql.staged(&staging.table);
        let rows = self.session.query(&self.sql.count_updates(&changes, staging.keys))?;
        let count = rows.into_iter().flatten().flatten().find_map(|text| text.parse().ok());
        Ok(count.unwrap_or(usize::MAX))
    }

    pub fn append(&mut self, staging: &Staging, batch: u64) -> Result<(), Fault> {
        self.run(self.sql.append(&staging.table, batch, staging.earliest))
    }

    /// For after `merge` or `append` has failed with a record error: the column at fault, by the
    /// row's offset. One statement finds them all.
    pub fn find_refused(&mut self, staging: &Staging) -> Result<BTreeMap<i64, String>, Fault> {
        let rows = self.session.query(&self.sql.find_refused(&staging.table))?;
        let refused = |row: Vec<Option<String>>| {
            let [offset, index] = <[_; 2]>::try_from(row).ok()?;
            let column = self.sql.spec.columns.get(index?.parse::<usize>().ok()?)?;
            Some((offset?.parse().ok()?, column.name.clone()))
        };
        Ok(rows.into_iter().filter_map(refused).collect())
    }

    pub fn merge_log(&mut self, batches: RangeInclusive<u64>) -> Result<(), Fault> {
        let last = *batches.end();
        self.merge_changes(&self.sql.logged(batches), None, last)
    }

    pub fn apply_floors(&mut self, floors: &[Floor<'_>]) -> Result<(), Fault> {
        let sweep = self.gather(floors)?.and_then(|floors| self.sql.apply_floors(&floors));
        sweep.map_or(Ok(()), |sweep| self.session.sweep(&sweep))
    }

    /// Puts floors in the log, in batch `unrecorded.end`, unless one of those batches has them.
    pub fn mark_floors(
        &mut self,
        floors: &[Floor<'_>],
        unrecorded: Range<u64>,
    ) -> Result<(), Fault> {
        self.gather(floors)?
            .map_or(Ok(()), |floors| self.run(self.sql.mark_floors(&floors, unrecorded)))
    }

    pub fn newest_batch(&mut self) -> Result<u64, Fault> {
        let rows = self.session.query(&self.sql.newest_batch())?;
        Ok(rows.into_iter().flatten().flatten().find_map(|text| text.parse().ok()).unwrap_or(0))
    }

    pub fn trim(&mut self, through_batch: u64) -> Result<(), Fault> {
        self.run(self.sql.trim(through_batch))
    }

    pub fn take_usage(&mut self) -> Usage {
        self.session.take_usage()
    }

    fn gather(&mut self, floors: &[Floor<'_>]) -> Result<Option<Cohort>, Fault> {
        let floors = if self.sql.spec.mode == Mode::SkipDeletes { &[] } else { floors };
        let tables = Vec::from_iter(
            floors.iter().map(|it| (it.origin, vec![Cell::text(it.stamp.to_string())])),
        );
        Cohort::gather(&self.sql, self.session, &[Kind::Text], &tables)
    }

    fn merge_changes(
        &mut self,
        changes: &Changes,
        keys: Option<(i64, i64)>,
        batch: u64,
    ) -> Result<(), Fault> {
        // The partitions that the rows are in, not those that they are going to: a row may move.
        let find = self.sql.find_partitions(changes);
        let partitions = find.map(|sql| self.session.query(&sql)).transpose()?;
        self.run(self.sql.merge(changes, &Scope { keys, partitions }, batch))
    }

    /// One at a time: warehouses do not mix DDL and DML in a transaction.
    fn run(&mut self, statement: String) -> Result<(), Fault> {
        self.session.execute(&[statement])
    }
}
