//! Ranges of a key whose index holds only the start of a column.
//!
//! Whole values need not be in their prefixes' order: `aß` follows `as`, yet `aßb` precedes `asz`.
//! A range of whole values therefore loses rows, or scans. So such a key is ordered by its
//! prefixes, as its index is, and they are unique too.

use std::collections::BTreeMap;

use super::{Select, quote, quote_table, string_literal};
use crate::charset::Charset;
use crate::model::{Column, DataType, KeyPart};

/// What the server has told us beyond the model. Without it, ranges are right but slow.
#[derive(Default)]
pub(super) struct Prefixes {
    /// By column.
    collations: BTreeMap<usize, String>,
    /// Whether rows come in key order unasked. Asked, MySQL would sort all that remain.
    pub scans_in_order: bool,
}

impl Select<'_> {
    /// Each column with a prefix, and a query for its collation and whether there are partitions.
    pub fn prefix_queries(&self) -> Vec<(usize, String)> {
        let [database, name] = [&self.table.database, &self.table.table]
            .map(|name| string_literal(Charset::UTF8MB3, name.as_bytes()));
        let query = |column: &Column| {
            format!(
                "SELECT COLLATION(MAX({})), EXISTS (SELECT 1 FROM information_schema.tables \
                 WHERE table_schema = {database} AND table_name = {name} \
                 AND create_options LIKE '%partitioned%') FROM {} WHERE FALSE",
                quote(&column.name),
                quote_table(self.table)
            )
        };
        let prefixed = self.model.key_columns().filter(|(part, _)| part.prefix.is_some());
        prefixed.map(|(part, column)| (part.column, query(column))).collect()
    }

    pub fn learn_prefix(&mut self, column: usize, collation: &str, partitioned: bool) {
        self.prefixes.collations.insert(column, quote(collation));
        // Only then is the table one tree, in the order of this key.
        self.prefixes.scans_in_order =
            self.model.key.primary && self.model.is_transactional() && !partitioned;
    }

    /// The conditions that the column's prefix is greater or less than `value`'s, and equal to it.
    pub(super) fn compare_prefix(
        &self,
        part: KeyPart,
        column: &Column,
        value: &str,
        greater: bool,
    ) -> (String, String) {
        let name = quote(&column.name);
        let (own, other) = (indexed(part, column, &name), indexed(part, column, value));
        // Only a bound on the bare column lets MySQL seek. This one is a character looser than the
        // prefix, because what follows a prefix can sort below the spaces that pad it.
        let known = self.prefixes.collations.get(&part.column);
        let seek = known.zip(part.prefix).map_or_else(String::new, |(collation, length)| {
            let other = format!("{other} COLLATE {collation}");
            let lower = format!("CONCAT(LEFT({other}, {}), '\\0')", length.saturating_sub(1));
            format!(" AND {name} >= LEAST({other}, {lower})")
        });
        let differs = match greater {
            true => format!("{own} > {other}{seek}"),
            false => format!("{own} < {other}"),
        };
        (differs, format!("{own} = {other}{seek}"))
    }
}

/// As much of `value` as the index compares.
pub(super) fn indexed(part: KeyPart, column: &Column, value: &str) -> String {
    match (part.prefix, &column.data_type) {
        (None, _) => value.to_owned(),
        (Some(length), text @ DataType::Char { .. }) if !text.is_binary() => {
            format!("RTRIM(LEFT({value}, {length}))")
        }
        (Some(length), _) => format!("LEFT({value}, {length})"),
    }
}
