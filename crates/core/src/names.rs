use std::fmt;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

/// A table on one MySQL server.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self { database: database.into(), table: table.into() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// A source table: a table, and the configured source that it is on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub source: String,
    pub name: TableName,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.name, self.source)
    }
}

/// A warehouse table, as asked for. A destination may have to spell it differently.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    pub schema: String,
    pub table: String,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

/// Where a source table goes. Any number of source tables may have the same route.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Route {
    pub target: Target,
    /// Whether rows carry their origin as part of their key, so that tables can share the target.
    pub fan_in: bool,
}

impl Route {
    pub fn direct(name: &TableName) -> Self {
        let target = Target { schema: name.database.clone(), table: name.table.clone() };
        Self { target, fan_in: false }
    }
}

/// Eight hex digits that keep a replacement name apart from its neighbours.
pub fn short_hash(parts: &[&str]) -> String {
    // MySQL allows no NUL in a name, so the join is unambiguous.
    hex::encode(&Sha1::digest(parts.join("\0"))[..4])
}

/// The names of one pipeline's topics.
#[derive(Debug, Clone)]
pub struct Topics {
    prefix: String,
}

impl Topics {
    pub fn new(pipeline: &str) -> Self {
        Self { prefix: pipeline.to_owned() }
    }

    pub fn state(&self) -> String {
        format!("{}._state", self.prefix)
    }

    pub fn control(&self) -> String {
        format!("{}._control", self.prefix)
    }

    pub fn schemas(&self) -> String {
        format!("{}._schemas", self.prefix)
    }

    pub fn dlq(&self) -> String {
        format!("{}._dlq", self.prefix)
    }

    pub fn group(&self, destination: &str) -> String {
        format!("{}.{destination}", self.prefix)
    }

    /// A target's topic names, best first. The next is for when Kafka finds that one collides.
    pub fn data(&self, target: &Target) -> Vec<String> {
        // Two parts of 64, a prefix of 64 and the hash stay under Kafka's 249.
        let clean = |part: &str| -> String {
            let legal = |c: char| c.is_ascii_alphanumeric() || c == '-';
            part.chars().take(64).map(|c| if legal(c) { c } else { '_' }).collect()
        };
        let (schema, table) = (clean(&target.schema), clean(&target.table));
        let plain = format!("{}.{schema}.{table}", self.prefix);
        // A fourth part sets a replacement apart from every plain name.
        let replacement = format!("{plain}.{}", short_hash(&[&target.schema, &target.table]));
        if schema == target.schema && table == target.table {
            vec![plain, replacement]
        } else {
            vec![replacement]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topics(schema: &str, table: &str) -> Vec<String> {
        Topics::new("p").data(&Route::direct(&TableName::new(schema, table)).target)
    }

    #[test]
    fn legal_names_are_kept_and_others_replaced_for_good() {
        assert_eq!(topics("shop", "line_items")[0], "p.shop.line_items");
        assert_eq!(topics("shop", "line.items"), ["p.shop.line_items.cae6c1e6"]);
        assert_ne!(topics("shop", "订单"), topics("shop", "客户"));
        assert!(topics(&"é".repeat(300), &"x".repeat(300))[0].len() < 249 - 63);
    }
}
