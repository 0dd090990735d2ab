//! The change log, and the view of current rows that is made from it.

use std::ops::Range;

use skidway_core::{Kind, Mode};

use super::changes::{FLOOR, LOG};
use super::{Cohort, TableSql, join, list};
use crate::spec::{BATCH, CHANGED_AT, LOADED_AT, OPERATION, SEQ};
use crate::{Cell, Operation, Part};

impl TableSql<'_> {
    /// Adds the staged changes to the log. `earliest` is the time of the oldest, in microseconds.
    pub fn append(&self, staging: &str, batch: u64, earliest: i64) -> String {
        let [seq, shape, operation, offset, changed_at] = self.tail();
        let count = self.spec.columns.len();
        let cases = Operation::NAMES.iter().zip(0..).map(|(name, number)| {
            format!(
                "WHEN {operation} IN ({number}, {}) THEN '{name}'",
                number + Operation::BELOW_FLOOR
            )
        });
        // In the order of the log's columns.
        let values = (0..count).map(|index| self.value(index, true)).chain([
            seq.clone(),
            shape,
            self.dialect.instant(self.now),
            format!("CASE {} END", join(cases, " ")),
            self.dialect.convert(Kind::Timestamp, &changed_at),
            batch.to_string(),
            format!("{operation} >= {}", Operation::BELOW_FLOOR),
        ]);
        let names = self.spec.definitions(self.dialect, Part::Log);
        let arrived = self.first_rows(
            "*",
            &format!("{staging} WHERE {}", self.fence),
            &format!("PARTITION BY {}, {seq} ORDER BY {offset} DESC", self.grouped_key()),
        );
        format!(
            "INSERT INTO {} ({}) SELECT * FROM (SELECT {} FROM ({arrived}) AS arrived) AS _skidway_s{}",
            self.table(Part::Log),
            list(names.iter().map(|(name, _)| self.quote(name))),
            list(values.enumerate().map(|(index, value)| format!("{value} AS v{index}"))),
            // Any other log is read only by a MERGE, to which a repeat is nothing.
            if self.spec.mode == Mode::Append {
                self.unless_logged(earliest)
            } else {
                String::new()
            },
        )
    }

    /// Leaves out a change that the log has, and one that was trimmed while a later one stayed.
    fn unless_logged(&self, earliest: i64) -> String {
        let same_key = (self.spec.key.iter())
            .map(|&index| format!("{LOG}.{} = _skidway_s.v{index}", self.column(index)));
        format!(
            " WHERE NOT EXISTS (SELECT 1 FROM {} AS {LOG} WHERE {} >= {} AND {} AND {} >= _skidway_s.v{})",
            self.table(Part::Log),
            self.of_log(CHANGED_AT),
            self.dialect.literal(Kind::Timestamp, &Cell::Int(earliest)),
            join(same_key, " AND "),
            self.of_log(SEQ),
            self.spec.columns.len(),
        )
    }

    /// Marks floors in the log, in the batch that ends `unrecorded`. Only the batches in that
    /// range, which a crash has kept from the table's progress, can have the marks already.
    pub fn mark_floors(&self, floors: &Cohort, unrecorded: Range<u64>) -> String {
        let (log, now) = (self.table(Part::Log), self.dialect.instant(self.now));
        let names: Vec<_> = self.origin_columns().chain([self.quote(SEQ)]).collect();
        let same =
            names.iter().zip(0..).map(|(name, at)| format!("{LOG}.{name} = _skidway_s.v{at}"));
        let same = join(same, " AND ");

        format!(
            "INSERT INTO {log} ({}, {}) SELECT _skidway_s.*, {FLOOR}, {now}, {now}, {end} FROM ({}) AS _skidway_s \
                 WHERE {} AND NOT EXISTS (SELECT 1 FROM {log} AS {LOG} WHERE {} = {FLOOR} \
                 AND {batch} >= {} AND {batch} < {end} AND {same})",
            names.join(", "),
            list([OPERATION, CHANGED_AT, LOADED_AT, BATCH].map(|name| self.quote(name))),
            floors.select(),
            self.fence,
            self.of_log(OPERATION),
            unrecorded.start,
            batch = self.of_log(BATCH),
            end = unrecorded.end,
        )
    }

    /// The merged rows and the changes since. Which those are is read from the merged rows, so
    /// the view is right at every moment of a merge, and need not be replaced after one.
    pub fn current_rows(&self) -> String {
        let first = format!(
            "(SELECT COALESCE(MAX({}), 0) + 1 FROM {} AS _skidway_r)",
            self.quote(BATCH),
            self.table(Part::Rows)
        );
        let values = (0..self.spec.columns.len())
            .map(|index| format!("_skidway_n.c{index} AS {}", self.column(index)));
        let [merged, logged] = [Part::Rows, Part::Log].map(|part| self.stored(part, &first));
        let newest = self.first_rows(
            "*",
            &format!("({merged} UNION ALL {logged}) AS known WHERE TRUE"),
            &format!("PARTITION BY {} ORDER BY seq DESC, arrival DESC", self.grouped_key()),
        );
        format!(
            "SELECT {}, _skidway_n.seq AS {}, _skidway_n.loaded_at AS {} FROM ({newest}) AS _skidway_n \
             WHERE _skidway_n.is_gone = 0",
            list(values),
            self.quote(SEQ),
            self.quote(LOADED_AT),
        )
    }

    pub fn newest_batch(&self) -> String {
        format!(
            "SELECT CAST(MAX({}) AS STRING) FROM {}",
            self.quote(BATCH),
            self.aliased(Part::Log)
        )
    }

    /// Whole batches go, oldest first, so that no insert outlasts its delete.
    pub fn trim(&self, through_batch: u64) -> String {
        let condition = format!("{} <= {through_batch}", self.quote(BATCH));
        self.sweep(Part::Log, None, &condition).to_string()
    }
}
