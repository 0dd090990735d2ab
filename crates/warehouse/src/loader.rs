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

/// A staged row with a value that the warehouse will not take.
#[derive(Debug, PartialEq, Eq)]
pub struct Refused {
    pub offset: i64,
    pub column: String,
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

    /// For after `commit` has failed with a record error.
    pub fn find_refused(
        &mut self,
        name: &PhysicalName,
        spec: &TableSpec,
        staging: &str,
    ) -> Result<Vec<Refused>, Fault> {
        let rows =
            self.session.query(&TableSql::new(self.dialect, name, spec).find_refused(staging))?;
        let refused = |row: Vec<Option<String>>| {
            let [offset, index] = <[_; 2]>::try_from(row).ok()?;
            let column = spec.columns.get(index?.parse::<usize>().ok()?)?.name.clone();
            Some(Refused { offset: offset?.parse().ok()?, column })
        };
        Ok(rows.into_iter().filter_map(refused).collect())
    }

    /// Merges the staged rows, applies the floors, and only then stores the progress.
    pub fn commit(&mut self, load: &Load<'_>) -> Result<(), Fault> {
        let sql = TableSql::new(self.dialect, load.name, load.spec);
        let mut statements = Vec::from_iter(
            load.staging.map(|staging| sql.merge(staging, load.except_offsets, self.now)),
        );
        statements.extend(sql.delete_below(load.floors));
        let values = format!(
            "VALUES ({}, {})",
            self.dialect.text(load.topic),
            self.dialect.text(load.progress)
        );
        statements.extend(PROGRESS.replace(self.dialect, load.topic, &values));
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

/// One table's part of a tick.
#[derive(Debug, Clone, Copy)]
pub struct Load<'a> {
    pub name: &'a PhysicalName,
    pub spec: &'a TableSpec,
    /// None if no row arrived: there is then no MERGE.
    pub staging: Option<&'a str>,
    /// Staged rows that have gone to the DLQ.
    pub except_offsets: &'a [i64],
    pub floors: &'a [Floor<'a>],
    pub topic: &'a str,
    pub progress: &'a str,
}
