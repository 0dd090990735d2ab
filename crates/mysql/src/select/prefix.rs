//! Ranges of a key whose index holds only the start of a column.
//!
//! Whole values need not be in their prefixes' order: `aß` follows `as`, yet `aßb` precedes `asz`.
//! A range of whole values therefore loses rows, or scans. So such a key is ordered by its
//! prefixes, as its index is, and they are unique too.

use std::collections::BTreeMap;

use super::literal::literal;
use super::{Misfit, Select, quote, quote_table, string_literal};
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

    /// The conditions that the column's prefix is greater or less than that of a cursor's part,
    /// and equal to it.
    pub(super) fn compare_prefix(
        &self,
        part: KeyPart,
        column: &Column,
        stored: &str,
        greater: bool,
    ) -> Result<(String, String), Misfit> {
        let name = quote(&column.name);
        let value = literal(&column.data_type, stored)?;
        let (own, other) = (indexed(part, column, &name), indexed(part, column, &value));
        // Only a bound on the bare column lets MySQL seek.
        let bound = self.lower_bound(part, stored, &other);
        let seek = bound.map_or_else(String::new, |bound| format!(" AND {name} >= {bound}"));
        let differs = match greater {
            true => format!("{own} > {other}{seek}"),
            false => format!("{own} < {other}"),
        };
        Ok((differs, format!("{own} = {other}{seek}")))
    }

    /// Something that is below every whole value whose prefix is at least `prefix`.
    ///
    /// For text, `prefix` itself will not do: a tab after it sorts below the spaces that pad it.
    /// What comes before its last letter or digit is below it whatever follows.
    fn lower_bound(&self, part: KeyPart, stored: &str, prefix: &str) -> Option<String> {
        let Some(codec) = &self.codecs[part.column] else {
            return Some(prefix.to_owned());
        };
        let collation = self.prefixes.collations.get(&part.column)?;
        let text = codec.decode(&hex::decode(stored).ok()?);
        let indexed = text.chars().take(part.prefix? as usize);
        // Thai and Lao sort some letters after the one that follows them.
        let in_order = indexed.take_while(|c| !('\u{e00}'..='\u{eff}').contains(c));
        let is_letter = |c: char| {
            c.is_ascii_alphanumeric() || c.is_lowercase() || c.is_uppercase() || is_east_asian(c)
        };
        let (before, _) = in_order.enumerate().filter(|&(_, c)| is_letter(c)).last()?;
        let prefix = format!("{prefix} COLLATE {collation}");
        Some(format!("LEAST({prefix}, LEFT({prefix}, {before}))"))
    }
}

/// Kana, ideographs and Hangul. Other scripts without case have letters that collations ignore.
fn is_east_asian(c: char) -> bool {
    matches!(c, 'ぁ'..='ん' | 'ァ'..='ン' | '一'..='龥' | '가'..='힣')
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
