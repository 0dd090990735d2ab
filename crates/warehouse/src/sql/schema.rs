//! Creating a target's tables, and bringing them to a newer shape.

use skidway_core::{Kind, Origin, Period};

use super::{Cohort, TARGET, TableSql, define, join, list};
use crate::spec::{BATCH, BIGINT, CHANGED_AT, DELETED, LOADED_AT, ORIGIN, SHAPE};
use crate::{Column, NewTable, Part, Sweep};

impl TableSql<'_> {
    pub fn create(&self, part: Part, comment: &str) -> Vec<String> {
        let column = |index: &usize| self.spec.columns[*index].clone();
        let changed_at = Column::new(CHANGED_AT, Kind::Timestamp);
        let (cluster, partition) = match part {
            Part::Rows => (
                self.spec.key.iter().map(column).collect(),
                self.spec.partition.map(|(index, period)| (column(&index), period)),
            ),
            Part::Log => (
                vec![Column::new(BATCH, BIGINT), changed_at.clone()],
                Some((changed_at, Period::Day)),
            ),
        };
        self.dialect.create_table(&NewTable {
            name: self.name(part),
            definitions: define(self.dialect, self.spec.definitions(self.dialect, part)),
            comment,
            cluster,
            partition: partition.and_then(|(column, period)| {
                self.dialect.partition(column.kind, &self.quote(&column.name), period)
            }),
        })
    }

    pub fn add_column(&self, part: Part, column: (String, String)) -> String {
        format!(
            "ALTER TABLE {} ADD COLUMN {}",
            self.table(part),
            define(self.dialect, vec![column])
        )
    }

    pub fn rename_column(&self, part: Part, from: &str, to: &str) -> String {
        format!(
            "ALTER TABLE {} RENAME COLUMN {} TO {}",
            self.table(part),
            self.quote(from),
            self.quote(to)
        )
    }

    pub fn drop_column(&self, part: Part, name: &str) -> String {
        format!("ALTER TABLE {} DROP COLUMN {}", self.table(part), self.quote(name))
    }

    pub fn blank_column(&self, part: Part, name: &str) -> Sweep {
        let name = self.quote(name);
        self.sweep(part, Some(format!("{name} = NULL")), &format!("{name} IS NOT NULL"))
    }

    /// The lowest and the highest shape number on the rows.
    pub fn shapes_of_rows(&self, part: Part) -> String {
        let (shape, table) = (self.quote(SHAPE), self.aliased(part));
        format!("SELECT CAST(MIN({shape}) AS STRING), CAST(MAX({shape}) AS STRING) FROM {table}")
    }

    /// Brings stored rows to a newer shape, whose number is the cohort's first value. The number on
    /// each row guards against a repeat.
    pub fn reshape(&self, part: Part, cohort: &Cohort, values: &[(&String, String)]) -> Sweep {
        let values = values.iter().map(|(name, value)| format!("{} = {value}", self.quote(name)));
        let (shape, number, now) =
            (self.quote(SHAPE), &cohort.values[0], self.dialect.instant(self.now));
        let own = [format!("{shape} = {number}"), format!("{} = {now}", self.quote(LOADED_AT))];
        cohort.sweep(
            self,
            part,
            Some(list(values.chain(own))),
            format!("{} < {number}", self.of_target(SHAPE)),
        )
    }

    /// For a table that has just become fan-in.
    pub fn name_origin(&self, part: Part, owner: &Origin) -> Sweep {
        let values = self.origin_columns().zip(self.origin_values(owner));
        let values = list(values.map(|(name, value)| format!("{name} = {value}")));
        self.sweep(part, Some(values), &format!("{} IS NULL", self.quote(ORIGIN[0])))
    }

    /// For a table that has just become `soft_delete`.
    pub fn flag_as_present(&self) -> Sweep {
        let deleted = self.quote(DELETED);
        self.sweep(Part::Rows, Some(format!("{deleted} = FALSE")), &format!("{deleted} IS NULL"))
    }

    /// After a change of key, old rows may share a new key, and a MERGE would keep them all.
    /// The copy that follows brings back the one that is real.
    pub fn delete_shared_keys(&self) -> String {
        let key = |alias: &'static str| {
            self.spec.key.iter().map(move |&index| {
                let value = format!("{alias}.{}", self.column(index));
                self.dialect.groupable(self.spec.columns[index].kind, &value)
            })
        };
        let named = key("_skidway_o").enumerate().map(|(at, value)| format!("{value} AS k{at}"));
        let same = key(TARGET).enumerate().map(|(at, value)| format!("{value} = _skidway_s.k{at}"));
        let shared = format!(
            "SELECT {} FROM {} AS _skidway_o GROUP BY {} HAVING COUNT(*) > 1",
            list(named),
            self.table(Part::Rows),
            list((1..=self.spec.key.len()).map(|position| position.to_string())),
        );
        let (table, same, fence) = (self.aliased(Part::Rows), join(same, " AND "), &self.fence);
        if self.dialect.has_subqueries_in_writes() {
            return format!(
                "DELETE FROM {table} WHERE EXISTS (SELECT 1 FROM ({shared}) AS _skidway_s WHERE {same}) AND {fence}"
            );
        }
        let joined = format!("(SELECT * FROM ({shared}) AS shared WHERE {fence}) AS _skidway_s");
        Sweep { table, assignments: None, condition: same, joined: Some(joined) }.to_string()
    }
}
