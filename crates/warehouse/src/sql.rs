//! The statements that change a target. Each can be run twice without harm.

use skidway_core::{Millis, Origin};

use crate::table::{LOADED_AT, ORIGIN, SEQ, SHAPE};
use crate::{Column, Dialect, Fill, Floor, PhysicalName, TableSpec};

/// Keeps a statement for 1,500 tenants far below any warehouse's limit on length or depth.
const FLOORS_PER_STATEMENT: usize = 200;

pub(crate) struct TableSql<'a> {
    dialect: &'a dyn Dialect,
    name: &'a PhysicalName,
    spec: &'a TableSpec,
    table: String,
}

impl<'a> TableSql<'a> {
    pub fn new(dialect: &'a dyn Dialect, name: &'a PhysicalName, spec: &'a TableSpec) -> Self {
        Self { dialect, name, spec, table: dialect.table(name) }
    }

    pub fn create(&self, comment: &str) -> Vec<String> {
        let schema =
            format!("CREATE SCHEMA IF NOT EXISTS {}", self.dialect.schema(&self.name.schema));
        let columns = definitions(self.dialect, self.spec.stored_columns());
        [vec![schema], self.dialect.create_table(&self.table, &columns, comment)].concat()
    }

    /// Adds and retypes columns. A column that the source no longer has keeps its data.
    pub fn evolve(&self, existing: &[(String, String)]) -> Vec<String> {
        let mut statements = Vec::new();
        for column in self.spec.stored_columns() {
            let (name, wanted) = (self.quote(&column.name), self.dialect.column_type(column.kind));
            match find_column(self.dialect, existing, &column.name) {
                None => statements
                    .push(format!("ALTER TABLE {} ADD COLUMN {name} {wanted}", self.table)),
                Some(found) if found != wanted => {
                    statements.extend(self.dialect.retype(&self.table, &name, &wanted))
                }
                Some(_) => {}
            }
        }
        statements
    }

    /// Brings stored rows to a newer shape. The shape number on each row guards against a repeat.
    pub fn fill(&self, fill: &Fill<'_>, now: Millis) -> String {
        let values = fill.values.iter().map(|(column, cell)| {
            format!("{} = {}", self.quote(&column.name), self.dialect.literal(column.kind, cell))
        });
        let shape = self.quote(SHAPE);
        format!(
            "UPDATE {} SET {}, {shape} = {number}, {} = {} WHERE {}{shape} < {number}",
            self.table,
            list(values),
            self.quote(LOADED_AT),
            self.dialect.instant(now),
            self.within(fill.origin),
            number = fill.shape,
        )
    }

    /// After a change of key, old rows may share a new key, and a MERGE would keep them all.
    /// The copy that follows brings back the one that is real.
    pub fn delete_shared_keys(&self) -> String {
        let key = || self.spec.key.iter().map(|&index| self.quote(&self.spec.columns[index].name));
        format!(
            "DELETE FROM {table} AS T WHERE EXISTS (SELECT 1 FROM \
             (SELECT {key} FROM {table} GROUP BY {key} HAVING COUNT(*) > 1) AS S WHERE {same})",
            table = self.table,
            key = list(key()),
            same = join(key().map(|name| format!("T.{name} = S.{name}")), " AND "),
        )
    }

    /// Keeps each key's newest staged row, and applies it only if it is newer than the stored one.
    pub fn merge(&self, staging: &str, except_offsets: &[i64], now: Millis) -> String {
        let count = self.spec.columns.len();
        let [seq, shape, deleted, offset] = [0, 1, 2, 3].map(|index| format!("c{}", count + index));
        let converted =
            self.conversions().enumerate().map(|(index, value)| format!("{value} AS v{index}"));
        let filter = match except_offsets {
            [] => "TRUE".to_owned(),
            offsets => format!("{offset} NOT IN ({})", list(offsets.iter().map(i64::to_string))),
        };
        let source = format!(
            "SELECT {}, {seq} AS v{count}, {shape} AS v{}, {} AS v{}, {deleted} AS deleted FROM \
             (SELECT * FROM {staging} WHERE {filter} \
             QUALIFY ROW_NUMBER() OVER (PARTITION BY {} ORDER BY {seq} DESC, {offset} DESC) = 1) AS newest",
            list(converted),
            count + 1,
            self.dialect.instant(now),
            count + 2,
            list(self.spec.key.iter().map(|index| format!("c{index}"))),
        );
        let names: Vec<_> =
            self.spec.stored_columns().map(|column| self.quote(&column.name)).collect();
        let changeable =
            names.iter().enumerate().filter(|(index, _)| !self.spec.key.contains(index));
        format!(
            "MERGE INTO {} AS T USING ({source}) AS S ON {} \
             WHEN MATCHED AND {newer} AND S.deleted = 1 THEN DELETE \
             WHEN MATCHED AND {newer} THEN UPDATE SET {} \
             WHEN NOT MATCHED AND S.deleted = 0 THEN INSERT ({}) VALUES ({})",
            self.table,
            join(
                self.spec.key.iter().map(|&index| format!("T.{} = S.v{index}", names[index])),
                " AND "
            ),
            list(changeable.map(|(index, name)| format!("{name} = S.v{index}"))),
            names.join(", "),
            list((0..names.len()).map(|index| format!("S.v{index}"))),
            newer = format!("S.v{count} > T.{}", self.quote(SEQ)),
        )
    }

    /// The offset of each staged row that has a value the warehouse refuses, and its column's index.
    pub fn find_refused(&self, staging: &str) -> String {
        let cases = self.conversions().enumerate().map(|(index, value)| {
            format!(
                "WHEN c{index} IS NOT NULL AND {} IS NULL THEN '{index}'",
                self.dialect.or_null(&value)
            )
        });
        format!(
            "SELECT CAST(c{} AS STRING), refused FROM \
             (SELECT *, CASE {} END AS refused FROM {staging}) AS judged WHERE refused IS NOT NULL",
            self.spec.columns.len() + 3,
            join(cases, " "),
        )
    }

    pub fn delete_below(&self, floors: &[Floor<'_>]) -> Vec<String> {
        let below = |floor: &Floor<'_>| {
            format!("({}{} < '{}')", self.within(floor.origin), self.quote(SEQ), floor.stamp)
        };
        let statement = |floors: &[Floor<'_>]| {
            format!("DELETE FROM {} WHERE {}", self.table, join(floors.iter().map(below), " OR "))
        };
        floors.chunks(FLOORS_PER_STATEMENT).map(statement).collect()
    }

    fn conversions(&self) -> impl Iterator<Item = String> {
        let columns = self.spec.columns.iter().enumerate();
        columns.map(|(index, column)| self.dialect.convert(column.kind, &format!("c{index}")))
    }

    /// The start of a condition that keeps to one source table's rows.
    fn within(&self, origin: &Origin) -> String {
        if !self.spec.fan_in {
            return String::new();
        }
        let values = [&origin.source, &origin.name.database, &origin.name.table];
        let equal = |(name, value): (&str, &String)| {
            format!("{} = {} AND ", self.quote(name), self.dialect.text(value))
        };
        ORIGIN.into_iter().zip(values).map(equal).collect()
    }

    fn quote(&self, name: &str) -> String {
        self.dialect.identifier(name)
    }
}

pub(crate) fn find_column<'a>(
    dialect: &dyn Dialect,
    existing: &'a [(String, String)],
    name: &str,
) -> Option<&'a str> {
    let name = dialect.fold(name);
    existing.iter().find(|(known, _)| dialect.fold(known) == name).map(|(_, found)| found.as_str())
}

pub(crate) fn definitions(dialect: &dyn Dialect, columns: impl Iterator<Item = Column>) -> String {
    list(columns.map(|column| {
        format!("{} {}", dialect.identifier(&column.name), dialect.column_type(column.kind))
    }))
}

pub(crate) fn list(items: impl Iterator<Item = String>) -> String {
    join(items, ", ")
}

fn join(items: impl Iterator<Item = String>, between: &str) -> String {
    items.collect::<Vec<_>>().join(between)
}
