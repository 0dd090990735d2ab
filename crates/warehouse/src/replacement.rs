//! Changing a column's type where ALTER cannot: a new column is added and filled, the old one is
//! dropped, and the new one takes its name. Pure.

use crate::{Dialect, PhysicalName};

/// Before the name of a column's replacement.
const NEW: &str = "_skidway_new_";

pub struct Replacement<'a> {
    pub dialect: &'a dyn Dialect,
    pub table: &'a PhysicalName,
}

impl Replacement<'_> {
    /// `definition` is the new column's type and whatever follows it, and `value` fills it.
    pub fn statements(&self, column: &str, definition: &str, value: &str) -> [String; 4] {
        let (table, new) = (self.dialect.table(self.table), format!("{NEW}{column}"));
        let quoted = self.dialect.identifier(&new);
        [
            format!("ALTER TABLE {table} ADD COLUMN {quoted} {definition}"),
            format!("UPDATE {table} SET {quoted} = {value}"),
            self.drop(column),
            self.rename(&new, column),
        ]
    }

    /// What undoes or completes each replacement that was cut short in a table of these columns.
    pub fn repairs(&self, columns: &[&str]) -> Vec<String> {
        let prefix = self.dialect.spell(NEW);
        let repair = |new: &&str| {
            let old = new.strip_prefix(&prefix)?;
            // While the old column is there, the new one may be unfilled or out of date.
            let has_old = columns.iter().any(|it| self.dialect.fold(it) == self.dialect.fold(old));
            Some(if has_old { self.drop(new) } else { self.rename(new, old) })
        };
        columns.iter().filter_map(repair).collect()
    }

    fn drop(&self, column: &str) -> String {
        let (table, column) = (self.dialect.table(self.table), self.dialect.identifier(column));
        format!("ALTER TABLE {table} DROP COLUMN {column}")
    }

    fn rename(&self, from: &str, to: &str) -> String {
        let [from, to] = [from, to].map(|name| self.dialect.identifier(name));
        format!("ALTER TABLE {} RENAME COLUMN {from} TO {to}", self.dialect.table(self.table))
    }
}
