//! The MERGE of each write mode.

use skidway_core::Mode;

use super::changes::Changes;
use super::{TARGET, TableSql, join, list};
use crate::Part;
use crate::spec::{BATCH, DELETED, LOADED_AT, SEQ, SHAPE};

const SOURCE: &str = "_skidway_s";

/// Where the rows that a MERGE changes can be, so that the warehouse need not read the rest.
#[derive(Debug, Default)]
pub(crate) struct Scope {
    /// The lowest and highest value of the key's first column, if that is a number.
    pub keys: Option<(i64, i64)>,
    /// What [`TableSql::find_partitions`] gave.
    pub partitions: Option<Vec<Vec<Option<String>>>>,
}

impl TableSql<'_> {
    /// Keeps each key's newest change, and applies it only if it is newer than the stored row.
    /// `batch` is the last of an `append` table's log that is merged.
    pub fn merge(&self, changes: &Changes, scope: &Scope, batch: u64) -> String {
        let values =
            (0..self.spec.columns.len()).map(|index| (self.column(index), format!("v{index}")));
        let mut stamp = vec![(SEQ, "newest_seq"), (LOADED_AT, "written_at")];
        match self.spec.mode {
            Mode::SoftDelete => stamp.push((DELETED, "is_deleted")),
            Mode::Append => stamp.push((BATCH, "merged_batch")),
            Mode::Merge | Mode::SkipDeletes => {}
        }
        let own = |&(name, value): &(&str, &str)| (self.quote(name), value.to_owned());
        let stamp: Vec<_> = stamp.iter().map(own).collect();
        let all: Vec<_> = values.chain([own(&(SHAPE, "shape"))]).chain(stamp.clone()).collect();

        let assign = |(name, value): &(String, String)| format!("{name} = {SOURCE}.{value}");
        let changeable = all.iter().enumerate().filter(|(index, _)| !self.spec.key.contains(index));
        let newer = if self.overwrites { ">=" } else { ">" };
        let matched = format!("WHEN MATCHED AND {SOURCE}.newest_seq {newer} {}", self.stored_seq());
        let (removal, insert_if) = match self.spec.mode {
            Mode::Merge | Mode::Append => (
                format!("{matched} AND {SOURCE}.is_gone = 1 THEN DELETE "),
                format!(" AND {SOURCE}.is_gone = 0"),
            ),
            Mode::SoftDelete => {
                let flags = list(stamp.iter().map(assign));
                (
                    format!("{matched} AND {SOURCE}.is_delete = 1 THEN UPDATE SET {flags} "),
                    String::new(),
                )
            }
            Mode::SkipDeletes => Default::default(),
        };
        format!(
            "MERGE INTO {} USING ({}) AS {SOURCE} ON {} {removal}{matched} THEN UPDATE SET {} \
             WHEN NOT MATCHED{insert_if} THEN INSERT ({}) VALUES ({})",
            self.aliased(Part::Rows),
            self.newest(changes, batch),
            self.same_key(scope),
            list(changeable.map(|(_, pair)| assign(pair))),
            list(all.iter().map(|(name, _)| name.clone())),
            list(all.iter().map(|(_, value)| format!("{SOURCE}.{value}"))),
        )
    }

    /// One row for each key. Only that row's values are converted, so an older one cannot fail.
    fn newest(&self, changes: &Changes, batch: u64) -> String {
        let values = (0..self.spec.columns.len())
            .map(|index| format!("{} AS v{index}", self.value(index, changes.is_staged)));
        let key = self.grouped_key();
        let now = self.dialect.instant(self.now);
        let (own, windows, order) = match self.spec.mode {
            // A delete may have only its key, so the values are those of the last change before it.
            Mode::SoftDelete => (
                format!(
                    "last_seq AS newest_seq, {now} AS written_at, is_delete, \
                     COALESCE(gone_seq = last_seq, FALSE) AS is_deleted"
                ),
                format!(
                    ", MAX(seq) OVER (PARTITION BY {key}) AS last_seq, \
                     MAX(CASE WHEN is_gone = 1 THEN seq END) OVER (PARTITION BY {key}) AS gone_seq"
                ),
                "is_delete, ",
            ),
            // The view has shown the row since it was logged, so a merge must not move the cursor.
            Mode::Append => (
                format!(
                    "seq AS newest_seq, loaded_at AS written_at, is_gone, {batch} AS merged_batch"
                ),
                String::new(),
                "",
            ),
            Mode::Merge | Mode::SkipDeletes => {
                (format!("seq AS newest_seq, {now} AS written_at, is_gone"), String::new(), "")
            }
        };
        let from = format!("({}) AS arrived WHERE {}", changes.select, self.fence);
        let window = format!("PARTITION BY {key} ORDER BY {order}seq DESC, arrival DESC");
        // Only among staged rows is an arrival one row's own, and other windows need every row.
        let newest = if self.dialect.ranks_keys_alone() && changes.is_staged && windows.is_empty() {
            let arrivals = self.first_rows("arrival", &from, &window);
            format!(
                "SELECT * FROM {from} AND arrival IN (SELECT arrival FROM ({arrivals}) AS firsts)"
            )
        } else {
            self.first_rows(&format!("*{windows}"), &from, &window)
        };
        format!("SELECT {}, shape, {own} FROM ({newest}) AS newest", list(values))
    }

    /// The lowest and highest value in each partition that now holds one of the changed rows.
    /// It reads only the key and that column. None if the table is not partitioned.
    pub fn find_partitions(&self, changes: &Changes) -> Option<String> {
        let (index, period) = self.spec.partition?;
        let column = format!("{TARGET}.{}", self.column(index));
        let partition = self.dialect.partition(self.spec.columns[index].kind, &column, period)?;
        Some(format!(
            "SELECT CAST(MIN({column}) AS STRING), CAST(MAX({column}) AS STRING) FROM {} \
             GROUP BY {partition}",
            self.changed_rows(changes, &Scope::default()),
        ))
    }

    pub fn count_updates(&self, changes: &Changes, keys: Option<(i64, i64)>) -> String {
        let scope = Scope { keys, partitions: None };
        format!("SELECT CAST(COUNT(*) AS STRING) FROM {}", self.changed_rows(changes, &scope))
    }

    /// The stored rows, each joined to the keys of its changes.
    fn changed_rows(&self, changes: &Changes, scope: &Scope) -> String {
        let values = (self.spec.key.iter())
            .map(|&index| format!("{} AS v{index}", self.value(index, changes.is_staged)));
        format!(
            "{} JOIN (SELECT {} FROM ({}) AS arrived) AS {SOURCE} ON {}",
            self.aliased(Part::Rows),
            list(values),
            changes.select,
            self.same_key(scope),
        )
    }

    fn same_key(&self, scope: &Scope) -> String {
        let same = (self.spec.key.iter())
            .map(|&index| format!("{TARGET}.{} = {SOURCE}.v{index}", self.column(index)));
        join(same.chain(self.narrow(scope)), " AND ")
    }

    /// Conditions on the target. They hold only constants, which is what a warehouse prunes by.
    fn narrow(&self, scope: &Scope) -> impl Iterator<Item = String> {
        let keys = scope.keys.map(|(lowest, highest)| {
            format!("{TARGET}.{} BETWEEN {lowest} AND {highest}", self.column(self.spec.key[0]))
        });
        let partitions =
            self.spec.partition.zip(scope.partitions.as_ref()).map(|((index, _), found)| {
                let column = format!("{TARGET}.{}", self.column(index));
                let of = self.dialect.column_type(self.spec.columns[index].kind);
                let constant = |text: &str| format!("CAST({} AS {of})", self.dialect.text(text));
                let holds = |bounds: &Vec<Option<String>>| match &bounds[..] {
                    [Some(lowest), Some(highest)] => {
                        format!("{column} BETWEEN {} AND {}", constant(lowest), constant(highest))
                    }
                    _ => format!("{column} IS NULL"),
                };
                match &found[..] {
                    // Every row is new, so no partition need be read. One must be named all the same.
                    [] => holds(&Vec::new()),
                    found => format!("({})", join(found.iter().map(holds), " OR ")),
                }
            });
        keys.into_iter().chain(partitions)
    }
}
