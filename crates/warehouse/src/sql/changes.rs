//! Changes as one relation, whether they are staged or in the log.

use std::ops::RangeInclusive;

use super::{TableSql, join, list};
use crate::spec::{BATCH, BELOW_FLOOR, LOADED_AT, OPERATION, SEQ, SHAPE};
use crate::{Operation, Part, Tail};

pub(super) const LOG: &str = "_skidway_l";
/// The operation of a row of the log that marks a floor.
pub(super) const FLOOR: &str = "'floor'";

/// A query with the columns `c0`, `c1` and so on, then `seq`, `shape`, `loaded_at`, `arrival`,
/// `is_delete`, and `is_gone`, which is 1 for a delete and for a change below a floor.
pub(crate) struct Changes {
    pub(super) select: String,
    /// Whether the values have yet to be converted to their columns' types.
    pub(super) is_staged: bool,
}

impl TableSql<'_> {
    pub fn staged(&self, staging: &str) -> Changes {
        let [seq, shape, operation, offset, _] = self.tail();
        let delete = Operation::Delete as i64;
        let select = format!(
            "SELECT {}, {seq} AS seq, {shape} AS shape, {} AS loaded_at, {offset} AS arrival, \
             {} AS is_delete, {} AS is_gone FROM {staging}",
            list((0..self.spec.columns.len()).map(|index| format!("c{index}"))),
            self.dialect.instant(self.now),
            flag(&format!("{operation} IN ({delete}, {})", delete + Operation::BELOW_FLOOR)),
            flag(&format!("{operation} >= {delete}")),
        );
        Changes { select, is_staged: true }
    }

    /// The log's changes of these batches. Those after them matter only for their floors.
    pub fn logged(&self, batches: RangeInclusive<u64>) -> Changes {
        let batch = self.of_log(BATCH);
        let (first, last) = batches.into_inner();
        let select = self.stored(Part::Log, &first.to_string());
        Changes { select: format!("{select} AND {batch} <= {last}"), is_staged: false }
    }

    /// A table's rows in the form of [`Changes`], where `first` is the first unmerged batch.
    pub(super) fn stored(&self, part: Part, first: &str) -> String {
        let values = (0..self.spec.columns.len())
            .map(|index| format!("{LOG}.{} AS c{index}", self.column(index)));
        let [seq, shape, loaded_at, batch, operation] =
            [SEQ, SHAPE, LOADED_AT, BATCH, OPERATION].map(|name| self.of_log(name));
        let is_below = format!("{seq} < _skidway_f.stamp");
        let (is_delete, is_gone, filter) = match part {
            Part::Log => (
                flag(&format!("{operation} = 'delete'")),
                flag(&format!(
                    "{operation} = 'delete' OR {} OR {is_below}",
                    self.of_log(BELOW_FLOOR)
                )),
                format!(" WHERE {operation} <> {FLOOR} AND {batch} >= {first}"),
            ),
            Part::Rows => ("0".to_owned(), flag(&is_below), String::new()),
        };
        format!(
            "SELECT {}, {seq} AS seq, {shape} AS shape, {loaded_at} AS loaded_at, {batch} AS arrival, \
             {is_delete} AS is_delete, {is_gone} AS is_gone FROM {} AS {LOG} {}{filter}",
            list(values),
            self.table(part),
            self.join_floors(first),
        )
    }

    /// Joins each row to its source table's highest floor that has not been merged.
    fn join_floors(&self, first: &str) -> String {
        let origin = || self.origin_columns();
        let floors = format!(
            "SELECT {} FROM {} AS _skidway_m WHERE {} = {FLOOR} AND {} >= {first}",
            list(origin().chain([format!("MAX({}) AS stamp", self.quote(SEQ))])),
            self.table(Part::Log),
            self.quote(OPERATION),
            self.quote(BATCH),
        );
        if !self.spec.fan_in {
            return format!("CROSS JOIN ({floors}) AS _skidway_f");
        }
        let same = origin().map(|name| format!("{LOG}.{name} = _skidway_f.{name}"));
        let (group, same) = (list(origin()), join(same, " AND "));
        format!("LEFT JOIN ({floors} GROUP BY {group}) AS _skidway_f ON {same}")
    }

    /// The key of [`Changes`] or of staged rows, for PARTITION BY.
    pub(super) fn grouped_key(&self) -> String {
        let groupable = |&index: &usize| {
            self.dialect.groupable(self.spec.columns[index].kind, &format!("c{index}"))
        };
        list(self.spec.key.iter().map(groupable))
    }

    /// A column of [`Changes`] or of staged rows, in its own type.
    pub(super) fn value(&self, index: usize, is_staged: bool) -> String {
        let value = format!("c{index}");
        if is_staged { self.dialect.convert(self.spec.columns[index].kind, &value) } else { value }
    }

    /// The staging table's columns that hold the [`Tail`].
    pub(super) fn tail(&self) -> [String; Tail::COLUMNS] {
        std::array::from_fn(|index| format!("c{}", self.spec.columns.len() + index))
    }

    pub(super) fn of_log(&self, column: &str) -> String {
        format!("{LOG}.{}", self.quote(column))
    }

    /// The offset of each staged row that has a value the warehouse refuses, and its column's index.
    pub fn find_refused(&self, staging: &str) -> String {
        // The key first: a delete can do without any other column.
        let others = (0..self.spec.columns.len()).filter(|index| !self.spec.key.contains(index));
        let cases = self.spec.key.iter().copied().chain(others).map(|index| {
            let value =
                self.dialect.try_convert(self.spec.columns[index].kind, &format!("c{index}"));
            format!("WHEN c{index} IS NOT NULL AND {value} IS NULL THEN '{index}'")
        });
        let [.., offset, _] = self.tail();
        format!(
            "SELECT CAST({offset} AS STRING), refused FROM (SELECT {offset}, CASE {} END AS refused \
             FROM {staging}) AS judged WHERE refused IS NOT NULL",
            join(cases, " "),
        )
    }
}

fn flag(condition: &str) -> String {
    format!("CASE WHEN {condition} THEN 1 ELSE 0 END")
}
