//! The queries of `verify`. They spell each value as text in one way, whatever the warehouse, and
//! digest that text. Nothing in them sorts or compares values, so no collation plays a part.

use std::collections::BTreeMap;

use skidway_core::{Fault, Kind, Origin};

use crate::spec::{BIGINT, DELETED, ORIGIN};
use crate::sql::{join, list};
use crate::{Column, Dialect, PhysicalName, Session};

/// Between the values of a digested text.
pub const SEPARATOR: &str = "\u{1f}";
pub const NULL: &str = "\u{1e}";
/// A float is spelled `MpK`, for M × 4^K / 2^54. M is whole, so nothing is rounded.
pub const FLOAT_SCALE: f64 = (1_u64 << 54) as f64;
/// K is the floor of this plus the logarithm to base 4. No round number falls on that edge.
pub const EXPONENT_BIAS: f64 = 0.29;
/// The characters that are listed of each value, where a table has no key.
pub const SHOWN_CHARS: usize = 64;
/// Of a column's digest in a listing.
pub const COLUMN_DIGESTS: u64 = 1_000_000_000;

/// Some of a table's rows and columns.
pub struct Audit<'a> {
    pub dialect: &'a dyn Dialect,
    pub table: &'a PhysicalName,
    /// Each must be [`is_comparable`].
    pub columns: &'a [Column],
    /// Indexes into `columns`. With none, the whole row is its key.
    pub key: &'a [usize],
    /// Empty unless the table is fan-in.
    pub origins: Vec<&'a Origin>,
    pub has_deleted_flag: bool,
    /// A staging table of keys' digests.
    pub keys: Option<(Keys, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    Only,
    Except,
}

/// The rows whose keys' digests leave one of these remainders.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slice {
    pub modulus: u64,
    /// In order.
    pub remainders: Vec<u64>,
}

impl Slice {
    pub fn all() -> Self {
        Self { modulus: 1, remainders: vec![0] }
    }

    pub fn has(&self, key: u64) -> bool {
        self.remainders.binary_search(&(key % self.modulus)).is_ok()
    }
}

/// A count of rows and the sum of their digests, by remainder.
pub type Summary = BTreeMap<u64, (u64, u128)>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedRow {
    pub key: u64,
    pub digest: u64,
    /// Empty unless the table is fan-in.
    pub origin: Vec<String>,
    pub key_texts: Vec<String>,
    pub column_digests: Vec<u32>,
    /// How many rows are just like it.
    pub copies: u64,
}

pub fn is_comparable(dialect: &dyn Dialect, kind: Kind) -> bool {
    text_of(dialect, kind, "").is_some()
}

/// One text of a row's values in these columns, as for a test that they are unique together.
pub fn joined_text(dialect: &dyn Dialect, columns: &[&Column]) -> String {
    let text = |column: &&Column| text_of(dialect, column.kind, &dialect.identifier(&column.name));
    joined(dialect, columns.iter().filter_map(text))
}

fn joined(dialect: &dyn Dialect, texts: impl Iterator<Item = String>) -> String {
    format!("CONCAT({})", join(texts, &format!(", {}, ", dialect.text(SEPARATOR))))
}

impl Audit<'_> {
    pub fn summarize(
        &self,
        session: &mut dyn Session,
        slice: &Slice,
        modulus: u64,
    ) -> Result<Summary, Fault> {
        let wide = self.dialect.column_type(Kind::Decimal { precision: 29, scale: 0 });
        let sql = format!(
            "SELECT CAST(bucket AS STRING), CAST(COUNT(*) AS STRING), CAST(SUM(CAST(row_digest AS {wide})) AS STRING) \
             FROM (SELECT MOD(key_digest, {modulus}) AS bucket, row_digest FROM {}) AS buckets GROUP BY bucket",
            self.digested(slice),
        );
        let entry = |row: Vec<Option<String>>| {
            let whole = |index: usize| row.get(index)?.as_ref()?.split('.').next();
            Some((whole(0)?.parse().ok()?, (whole(1)?.parse().ok()?, whole(2)?.parse().ok()?)))
        };
        session
            .query(&sql)?
            .into_iter()
            .map(entry)
            .collect::<Option<_>>()
            .ok_or_else(|| self.garbled())
    }

    pub fn list(
        &self,
        session: &mut dyn Session,
        slice: &Slice,
        limit: u64,
    ) -> Result<Vec<ListedRow>, Fault> {
        let digests = (0..self.columns.len()).map(|index| {
            format!(
                "CAST(MOD({}, {COLUMN_DIGESTS}) AS STRING)",
                self.dialect.digest(&format!("t{index}"))
            )
        });
        let key_texts: Vec<_> = match self.key {
            [] => (0..self.columns.len())
                .map(|it| format!("SUBSTR(t{it}, 1, {SHOWN_CHARS})"))
                .collect(),
            key => key.iter().map(|index| format!("t{index}")).collect(),
        };
        let digested = ["key_digest", "row_digest"].map(|it| format!("CAST({it} AS STRING)"));
        let values = Vec::from_iter(
            digested
                .into_iter()
                .chain([joined(self.dialect, digests)])
                .chain(self.origin_texts())
                .chain(key_texts),
        );
        let names = || (0..values.len()).map(|index| format!("v{index}"));
        let sql = format!(
            "SELECT CAST(COUNT(*) AS STRING), {0} FROM (SELECT {1} FROM {2}) AS listed GROUP BY {0} LIMIT {limit}",
            list(names()),
            list(values.iter().zip(names()).map(|(value, name)| format!("{value} AS {name}"))),
            self.digested(slice),
        );
        let listed = |row: Vec<Option<String>>| {
            let mut texts = row.into_iter().map(Option::unwrap_or_default);
            Some(ListedRow {
                copies: texts.next()?.parse().ok()?,
                key: texts.next()?.parse().ok()?,
                digest: texts.next()?.parse().ok()?,
                column_digests: texts
                    .next()?
                    .split(SEPARATOR)
                    .map(|it| it.parse().ok())
                    .collect::<Option<_>>()?,
                origin: texts.by_ref().take(self.origin_texts().count()).collect(),
                key_texts: texts.collect(),
            })
        };
        session
            .query(&sql)?
            .into_iter()
            .map(listed)
            .collect::<Option<_>>()
            .ok_or_else(|| self.garbled())
    }

    /// A relation, and its WHERE. It has `key_digest`, `row_digest`, and the texts.
    fn digested(&self, slice: &Slice) -> String {
        let digest = |indexes: Vec<usize>| {
            let texts = indexes.into_iter().map(|index| format!("t{index}"));
            self.dialect.digest(&joined(self.dialect, self.origin_texts().chain(texts)))
        };
        let all = || Vec::from_iter(0..self.columns.len());
        let staged = self.keys.as_ref().map(|(which, staging)| {
            let not = if *which == Keys::Except { "NOT " } else { "" };
            format!(" AND {not}EXISTS (SELECT 1 FROM {staging} AS _skidway_k WHERE _skidway_k.c0 = digested.key_digest)")
        });
        format!(
            "(SELECT *, {} AS key_digest, {} AS row_digest FROM ({}) AS spelled) AS digested WHERE {}{}",
            digest(if self.key.is_empty() { all() } else { self.key.to_vec() }),
            digest(all()),
            self.spelled(),
            match slice.modulus {
                1 => "TRUE".to_owned(),
                modulus => format!(
                    "MOD(key_digest, {modulus}) IN ({})",
                    list(slice.remainders.iter().map(u64::to_string))
                ),
            },
            staged.unwrap_or_default(),
        )
    }

    /// The rows, with the columns `t0`, `t1` and so on, and `o0` to `o2` for their origin.
    fn spelled(&self) -> String {
        let dialect = self.dialect;
        let stored = |name: &str| format!("_skidway_t.{}", dialect.identifier(name));
        let texts = self.columns.iter().enumerate().filter_map(|(index, column)| {
            let text = text_of(dialect, column.kind, &stored(&column.name))?;
            Some(format!("COALESCE({text}, {}) AS t{index}", dialect.text(NULL)))
        });
        let [source, database, table] = ORIGIN.map(stored);
        let origin = [&source, &database, &table].into_iter().zip(self.origin_texts());
        let mut databases = BTreeMap::<_, Vec<_>>::new();
        for [source, database, table] in self.origins.iter().map(|it| it.parts()) {
            databases.entry([source, table]).or_default().push(dialect.text(database));
        }
        let tenants = databases.into_iter().map(|(names, databases)| {
            let [own_source, own_table] = names.map(|name| dialect.text(name));
            format!(
                "({source} = {own_source} AND {table} = {own_table} AND {database} IN ({}))",
                list(databases)
            )
        });
        let tenants =
            if self.origins.is_empty() { "TRUE".to_owned() } else { join(tenants, " OR ") };
        let present =
            self.has_deleted_flag.then(|| format!(" AND NOT COALESCE({}, FALSE)", stored(DELETED)));
        format!(
            "SELECT {} FROM {} AS _skidway_t WHERE ({tenants}){}",
            list(texts.chain(origin.map(|(column, alias)| format!("{column} AS {alias}")))),
            dialect.table(self.table),
            present.unwrap_or_default(),
        )
    }

    fn origin_texts(&self) -> impl Iterator<Item = String> {
        (0..ORIGIN.len()).filter(|_| !self.origins.is_empty()).map(|index| format!("o{index}"))
    }

    fn garbled(&self) -> Fault {
        let cause = format!("the warehouse did not answer with the digests of {}", self.table);
        Fault::table("warehouse_error", cause, "Undo any change to the table's columns.")
    }
}

fn text_of(dialect: &dyn Dialect, kind: Kind, value: &str) -> Option<String> {
    let cast = |value: &str| format!("CAST({value} AS STRING)");
    let is_decimal =
        matches!(kind, Kind::Int { bytes: 8, unsigned: true } | Kind::Bit | Kind::Decimal { .. });
    if is_decimal && let Some(text) = dialect.decimal_text(kind, value) {
        return Some(text);
    }
    Some(match kind {
        Kind::Text => value.to_owned(),
        // BigQuery keeps these as decimals.
        Kind::Int { bytes: 8, unsigned: true } | Kind::Bit => without_zeros(&cast(value)),
        Kind::Int { .. } | Kind::Year => cast(value),
        // Where every digit is after the point, a cast may leave out the zero before it.
        Kind::Decimal { precision, scale } if precision == scale => {
            let roomy = dialect.column_type(Kind::Decimal { precision: scale + 1, scale });
            without_zeros(&cast(&format!("CAST({value} AS {roomy})")))
        }
        Kind::Decimal { .. } => without_zeros(&cast(value)),
        Kind::Bool => format!("CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END"),
        Kind::Float | Kind::Double => float_text(dialect, value),
        Kind::Date | Kind::Datetime | Kind::Timestamp | Kind::Time => {
            cast(&dialect.unconvert(kind, value)?)
        }
        Kind::Binary | Kind::Json | Kind::Vector => dialect.unconvert(kind, value)?,
    })
}

/// Takes off the zeros that end a fraction.
fn without_zeros(text: &str) -> String {
    format!("CASE WHEN {text} LIKE '%.%' THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END")
}

/// No two warehouses print a float alike, but all multiply by a power of two exactly.
pub fn float_text(dialect: &dyn Dialect, value: &str) -> String {
    let [double, whole] = [Kind::Double, BIGINT].map(|kind| dialect.column_type(kind));
    let value = format!("CAST({value} AS {double})");
    let exponent = format!("FLOOR(LN(ABS(NULLIF({value}, 0))) / LN(4) + {EXPONENT_BIAS})");
    // In two steps, as 4^K itself may be out of range.
    let half = format!("POW(2, -{exponent})");
    format!(
        "CASE WHEN {value} = 0 THEN '0' ELSE CAST(CAST({value} * {half} * {half} * {} AS {whole}) AS STRING) \
         || 'p' || CAST(CAST({exponent} AS {whole}) AS STRING) END",
        FLOAT_SCALE as u64
    )
}
