//! Changing a column's type. Snowflake can only widen one, so any other is replaced.

use skidway_core::Fault;
use skidway_warehouse::{Column, Dialect, PhysicalName, Replacement, Session};

use crate::catalog::{Described, describe};
use crate::convert::{column_type, from_stored, is_widening};
use crate::dialect::{quote, text};
use crate::session::SnowflakeSession;

pub(crate) fn retype(
    session: &mut SnowflakeSession,
    name: &PhysicalName,
    column: &Column,
    found: &str,
) -> Result<(), Fault> {
    let dialect = session.account.dialect.clone();
    let (table, spelled) = (dialect.table(name), dialect.spell(&column.name));
    let (old, wanted) = (quote(&spelled), column_type(column.kind));
    if is_widening(found, &wanted) {
        let widen = format!("ALTER TABLE {table} ALTER COLUMN {old} SET DATA TYPE {wanted}");
        return session.execute(&[widen]);
    }
    let described = settled_columns(session, name)?.into_iter().find(|it| it.name == spelled);
    if described.as_ref().is_some_and(|column| column.is_masked) {
        return Err(Fault::table(
            "snowflake_policy",
            format!("{name}.{spelled} must become {wanted}, which would remove its masking policy"),
            "Unset the policy, let the table resume, and set one for the new type.",
        ));
    }
    let comment = described.and_then(|column| column.comment);
    let comment = comment.map(|comment| format!(" COMMENT {}", text(&comment))).unwrap_or_default();
    let (definition, value) = (format!("{wanted}{comment}"), from_stored(found, column.kind, &old));
    let replacement = Replacement { dialect: &*dialect, table: name };
    session.execute(&replacement.statements(&spelled, &definition, &value))
}

/// A table's columns, once no replacement is left half done.
pub(crate) fn settled_columns(
    session: &mut SnowflakeSession,
    name: &PhysicalName,
) -> Result<Vec<Described>, Fault> {
    let table = session.account.dialect.table(name);
    let columns = describe(session, &format!("TABLE {table}"))?;
    let names = Vec::from_iter(columns.iter().map(|column| column.name.as_str()));
    let repairs = Replacement { dialect: &*session.account.dialect, table: name }.repairs(&names);
    if repairs.is_empty() {
        return Ok(columns);
    }
    session.execute(&repairs)?;
    describe(session, &format!("TABLE {table}"))
}
