use std::collections::BTreeMap;

use skidway_core::stored::{self, Unreadable};
use skidway_core::{Class, Fault, Millis, Origin, SortKey, Target};

use crate::bookkeeping::{PROGRESS, STATUS};
use crate::sql::{TableSql, find_column};
use crate::survey::{Mark, Place};
use crate::{
    Cell, Column, Dialect, PhysicalName, RowWriter, Session, StatusRow, Survey, TableSpec,
    Warehouse,
};

/// What older rows of one source table hold in the columns that a shape added.
#[derive(Debug)]
pub struct Fill<'a> {
    pub origin: &'a Origin,
    pub shape: u64,
    pub values: Vec<(Column, Cell<'a>)>,
}

#[derive(Debug)]
pub struct Floor<'a> {
    pub origin: &'a Origin,
    pub stamp: SortKey,
}

/// One session with a warehouse, in the sink's terms.
pub struct Loader<'a> {
    dialect: &'a dyn Dialect,
    session: Box<dyn Session + 'a>,
    pub survey: Survey,
    now: Millis,
}

impl<'a> Loader<'a> {
    /// Connects, makes Skidway's own tables if they are missing, and looks at what is there.
    pub fn open(
        warehouse: &'a mut dyn Warehouse,
        dialect: &'a dyn Dialect,
        now: Millis,
    ) -> Result<Self, Fault> {
        let mut session = warehouse.connect()?;
        let mut survey = Survey::default();
        for (name, comment) in session.tables()? {
            survey.note(dialect, &name, comment.as_deref());
        }
        survey.status_is_new = !survey.tables.contains_key(&STATUS.name(dialect).folded(dialect));
        for own in [STATUS, PROGRESS] {
            let name = own.name(dialect);
            match survey.tables.get(&name.folded(dialect)) {
                None => session
                    .execute(&own.create(dialect, &stored::encode(&Mark::SkidwayBookkeeping)))?,
                Some(Err(too_new @ Unreadable::TooNew(_))) => {
                    return Err(too_new.fault(Class::Table, &format!("table {name}")));
                }
                Some(_) => {}
            }
        }
        for row in session.query(&PROGRESS.select_all(dialect))? {
            if let Ok([Some(topic), Some(progress)]) = <[_; 2]>::try_from(row) {
                survey.progress.insert(topic, progress);
            }
        }
        Ok(Self { dialect, session, survey, now })
    }

    pub fn place(&self, target: &Target, topic: &str) -> Result<Place<'_>, Fault> {
        self.survey.place(self.dialect, target, topic)
    }

    pub fn create(
        &mut self,
        name: &PhysicalName,
        spec: &TableSpec,
        target: &Target,
        topic: &str,
    ) -> Result<(), Fault> {
        let comment = stored::encode(&Mark::SkidwayTarget {
            target: target.clone(),
            topic: topic.to_owned(),
        });
        // First, so that an empty table is never found beside the offset of the one that it replaces.
        let mut statements = vec![PROGRESS.delete(self.dialect, topic)];
        statements.extend(TableSql::new(self.dialect, name, spec).create(&comment));
        self.session.execute(&statements)?;
        self.survey.progress.remove(topic);
        self.survey.note(self.dialect, name, Some(&comment));
        Ok(())
    }

    /// Gives an existing table the spec's columns, and its rows their newer shapes.
    /// `key_may_differ` says that some source table's columns were read afresh.
    pub fn evolve(
        &mut self,
        name: &PhysicalName,
        spec: &TableSpec,
        mut fills: Vec<Fill<'_>>,
        key_may_differ: bool,
    ) -> Result<(), Fault> {
        let sql = TableSql::new(self.dialect, name, spec);
        let existing = self.session.columns(name)?;
        // One by one: warehouses do not mix DDL and DML in a transaction.
        let mut statements = sql.evolve(&existing);
        for fill in &mut fills {
            // A new column is NULL already, but one that a dropped column left behind is not.
            fill.values.retain(|(column, cell)| {
                *cell != Cell::Null || find_column(self.dialect, &existing, &column.name).is_some()
            });
            statements.extend((!fill.values.is_empty()).then(|| sql.fill(fill, self.now)));
        }
        statements.extend(key_may_differ.then(|| sql.delete_shared_keys()));
        statements.chunks(1).try_for_each(|statement| self.session.execute(statement))
    }

    /// Stages rows in the form that [`TableSpec`] describes, and returns the staging table.
    pub fn stage(
        &mut self,
        spec: &TableSpec,
        rows: &mut dyn FnMut(&mut RowWriter<'_>) -> Result<(), Fault>,
    ) -> Result<String, Fault> {
        self.session.stage(&spec.staged_columns(), rows)
    }

    /// See [`Session::merge_limit`].
    pub fn merge_limit(&self) -> usize {
        self.session.merge_limit()
    }

    /// Merges the staged rows, but for those at the offsets given.
    pub fn merge(
        &mut self,
        name: &PhysicalName,
        spec: &TableSpec,
        staging: &str,
        except: &[i64],
    ) -> Result<(), Fault> {
        self.session
            .execute(&[TableSql::new(self.dialect, name, spec).merge(staging, except, self.now)])
    }

    /// For after `merge` has failed with a record error: the column at fault, by the row's offset.
    pub fn find_refused(
        &mut self,
        name: &PhysicalName,
        spec: &TableSpec,
        staging: &str,
    ) -> Result<BTreeMap<i64, String>, Fault> {
        let rows =
            self.session.query(&TableSql::new(self.dialect, name, spec).find_refused(staging))?;
        let refused = |row: Vec<Option<String>>| {
            let [offset, index] = <[_; 2]>::try_from(row).ok()?;
            Some((
                offset?.parse().ok()?,
                spec.columns.get(index?.parse::<usize>().ok()?)?.name.clone(),
            ))
        };
        Ok(rows.into_iter().filter_map(refused).collect())
    }

    /// Applies the floors, and only then stores the progress. Until it has, a crash repeats the load.
    pub fn finish(
        &mut self,
        name: &PhysicalName,
        spec: &TableSpec,
        floors: &[Floor<'_>],
        topic: &str,
        progress: &str,
    ) -> Result<(), Fault> {
        let mut statements = TableSql::new(self.dialect, name, spec).delete_below(floors);
        let values =
            format!("VALUES ({}, {})", self.dialect.text(topic), self.dialect.text(progress));
        statements.extend(PROGRESS.replace(self.dialect, topic, &values));
        self.session.execute(&statements)
    }

    pub fn write_status(&mut self, pipeline: &str, rows: &[StatusRow]) -> Result<(), Fault> {
        let now = self.now;
        let staging = self.session.stage(&STATUS.staged_columns(), &mut |write| {
            rows.iter().try_for_each(|row| write(&row.cells(pipeline, now)))
        })?;
        self.session.execute(&STATUS.replace(
            self.dialect,
            pipeline,
            &STATUS.select_staged(self.dialect, &staging),
        ))
    }
}
