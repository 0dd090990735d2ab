//! Changing a column's type. Delta widens some in place, and any other is replaced.

use skidway_core::Fault;
use skidway_warehouse::{Column, Dialect, PhysicalName, Replacement, Session};

use crate::catalog::{self, ColumnInfo};
use crate::convert::{column_type, from_stored, is_widening};
use crate::dialect::{quote, text};
use crate::session::DatabricksSession;

pub(crate) fn retype(
    session: &mut DatabricksSession,
    name: &PhysicalName,
    column: &Column,
    found: &str,
) -> Result<(), Fault> {
    let workspace = session.workspace.clone();
    let dialect = &*workspace.dialect;
    let (table, quoted, wanted) =
        (dialect.table(name), quote(&column.name), column_type(column.kind));
    if is_widening(found, &wanted) {
        // Not before it is needed, as older readers cannot read a table that has it.
        return session.execute(&[
            format!("ALTER TABLE {table} SET TBLPROPERTIES ('delta.enableTypeWidening' = 'true')"),
            format!("ALTER TABLE {table} ALTER COLUMN {quoted} TYPE {wanted}"),
        ]);
    }
    let is_it = |other: &ColumnInfo| dialect.fold(&other.name) == dialect.fold(&column.name);
    let described = catalog::columns(&workspace, name)?.into_iter().find(is_it);
    if described.as_ref().is_some_and(|column| column.mask.is_some()) {
        return Err(Fault::table(
            "databricks_mask",
            format!("{name}.{} must become {wanted}, which would remove its mask", column.name),
            "Drop the mask, let the table resume, and set one for the new type.",
        ));
    }
    let current = repair(session, name)?.into_iter().find(is_it).map(|it| it.column_type());
    let found = current.as_deref().unwrap_or(found);
    if found == wanted {
        return Ok(());
    }
    let comment = described.and_then(|column| column.comment);
    let definition =
        wanted + &comment.map(|it| format!(" COMMENT {}", text(&it))).unwrap_or_default();
    let value = from_stored(found, column.kind, &quoted);
    session.execute(&Replacement { dialect, table: name }.statements(
        &column.name,
        &definition,
        &value,
    ))
}

/// A table's columns, once no replacement is left half done.
pub(crate) fn settled_columns(
    session: &mut DatabricksSession,
    name: &PhysicalName,
) -> Result<Vec<ColumnInfo>, Fault> {
    let columns = catalog::columns(&session.workspace, name)?;
    if repairs(session, name, &columns).is_empty() { Ok(columns) } else { repair(session, name) }
}

/// It goes by the table itself: from a copy that is behind, it could drop a column's only values.
fn repair(session: &mut DatabricksSession, name: &PhysicalName) -> Result<Vec<ColumnInfo>, Fault> {
    let columns = session.current_columns(name)?;
    let repairs = repairs(session, name, &columns);
    if repairs.is_empty() {
        return Ok(columns);
    }
    session.execute(&repairs)?;
    session.current_columns(name)
}

fn repairs(
    session: &DatabricksSession,
    table: &PhysicalName,
    columns: &[ColumnInfo],
) -> Vec<String> {
    let names = Vec::from_iter(columns.iter().map(|column| column.name.as_str()));
    Replacement { dialect: &*session.workspace.dialect, table }.repairs(&names)
}
