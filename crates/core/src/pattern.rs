use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatchPattern;

use crate::TableName;

/// MySQL allows no NUL in a name, so this leaves `*` as the only wildcard.
type Glob = WildMatchPattern<'*', '\0'>;

const SYSTEM_DATABASES: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

/// `database.table`, split at the first dot, with `*` for any run of characters in either part.
#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    database: Glob,
    table: Glob,
}

impl Pattern {
    /// MySQL's own databases match only a pattern that spells them out.
    pub fn matches(&self, name: &TableName) -> bool {
        let hidden = SYSTEM_DATABASES.contains(&name.database.as_str())
            && self.database.pattern_chars().contains(&'*');
        !hidden && self.database.matches(&name.database) && self.table.matches(&name.table)
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('.') {
            Some((database, table)) if !database.is_empty() && !table.is_empty() => Ok(Self {
                text: text.to_owned(),
                database: Glob::new(database),
                table: Glob::new(table),
            }),
            _ => Err(format!(
                "`{text}` is not a table pattern: write database.table, such as `shop.orders` or `shop.*`"
            )),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_match_within_their_own_part() {
        for (pattern, database, table, expected) in [
            ("shop.*", "shop", "orders", true),
            ("shop.*", "shop2", "orders", false),
            ("tenant_*.user*", "tenant_9", "users", true),
            ("*.orders", "shop", "Orders", false),
            ("shop.a.b", "shop", "a.b", true),
            ("shop.wh?", "shop", "why", false),
            ("*.*", "mysql", "user", false),
            ("mysql.*", "mysql", "user", true),
        ] {
            let matches =
                pattern.parse::<Pattern>().unwrap().matches(&TableName::new(database, table));
            assert_eq!(matches, expected, "{pattern} against {database}.{table}");
        }
    }

    #[test]
    fn both_parts_are_required() {
        for text in ["shop", "shop.", ".orders", ""] {
            assert!(text.parse::<Pattern>().unwrap_err().contains("database.table"));
        }
    }
}
