use std::fmt;

use crate::Dialect;

/// An UPDATE or DELETE that may reach every row. A row that it has changed no longer meets its
/// condition, so a warehouse may run it in parts.
#[derive(Debug)]
pub struct Sweep {
    /// With its alias.
    pub table: String,
    /// None deletes.
    pub assignments: Option<String>,
    pub condition: String,
    /// A relation, with its alias, that the condition joins. A row matches one of its rows at most.
    pub joined: Option<String>,
}

impl Sweep {
    /// Changes rows only while `fence` holds. Without a condition, it reaches them all.
    pub(crate) fn fenced(
        dialect: &dyn Dialect,
        table: String,
        assignments: Option<String>,
        condition: Option<&str>,
        fence: &str,
    ) -> Self {
        if dialect.has_subqueries_in_writes() {
            let condition = condition.map_or(fence.to_owned(), |it| format!("{it} AND {fence}"));
            return Self { table, assignments, condition, joined: None };
        }
        let joined = Some(format!("(SELECT 1 AS _skidway_held WHERE {fence}) AS _skidway_c"));
        Self { table, assignments, condition: condition.unwrap_or("TRUE").to_owned(), joined }
    }
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, assignments, condition, joined } = self;
        match (joined, assignments) {
            (None, Some(assignments)) => {
                write!(f, "UPDATE {table} SET {assignments} WHERE {condition}")
            }
            (None, None) => write!(f, "DELETE FROM {table} WHERE {condition}"),
            (Some(relation), _) => {
                let action =
                    assignments.as_ref().map_or("DELETE".into(), |it| format!("UPDATE SET {it}"));
                write!(
                    f,
                    "MERGE INTO {table} USING {relation} ON {condition} WHEN MATCHED THEN {action}"
                )
            }
        }
    }
}
