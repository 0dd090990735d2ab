//! What the catalog holds, from Unity Catalog's API, which needs no running warehouse.

use std::collections::HashSet;

use reqwest::StatusCode;
use serde::Deserialize;
use skidway_core::Fault;
use skidway_warehouse::{Dialect, Listed, PhysicalName};

use crate::api::segment;
use crate::refusal::{self, grants};
use crate::workspace::Workspace;

pub(crate) const PATH: &str = "/api/2.1/unity-catalog";

#[derive(Deserialize)]
pub(crate) struct TableInfo {
    name: String,
    table_type: String,
    table_id: String,
    comment: Option<String>,
    #[serde(default)]
    pub columns: Vec<ColumnInfo>,
}

#[derive(Deserialize)]
pub(crate) struct ColumnInfo {
    pub name: String,
    type_text: String,
    pub nullable: Option<bool>,
    pub comment: Option<String>,
    pub mask: Option<serde_json::Value>,
}

impl ColumnInfo {
    /// As the dialect spells it. Any other collation stays, as it makes another type.
    pub fn column_type(&self) -> String {
        self.type_text.to_uppercase().replace(" COLLATE UTF8_BINARY", "")
    }
}

pub(crate) fn list(
    workspace: &Workspace,
    schema: &str,
    names: &[String],
) -> Result<Option<Vec<Listed>>, Fault> {
    let Workspace { api, dialect, .. } = workspace;
    let query = [
        ("catalog_name", dialect.catalog.as_str()),
        ("schema_name", schema),
        // Pages of the size that the service prefers.
        ("max_results", "0"),
        ("omit_columns", "true"),
        ("omit_properties", "true"),
    ];
    let tables: Vec<TableInfo> = match api.list(&format!("{PATH}/tables"), &query, "tables")? {
        Ok(tables) => tables,
        Err(answer) if answer.status == StatusCode::NOT_FOUND => {
            return require_catalog(workspace).map(|()| None);
        }
        Err(answer) => {
            let object = format!("the schema {}", dialect.schema(schema));
            return Err(refusal::of_request(&answer, &object, &grants(&dialect.catalog)));
        }
    };
    let wanted: HashSet<_> = names.iter().map(|name| dialect.fold(name)).collect();
    let listed = |table: TableInfo| Listed {
        name: table.name,
        is_view: table.table_type.ends_with("VIEW"),
        comment: table.comment,
        identity: table.table_id,
    };
    let tables = tables.into_iter().filter(|table| wanted.contains(&dialect.fold(&table.name)));
    Ok(Some(tables.map(listed).collect()))
}

fn require_catalog(workspace: &Workspace) -> Result<(), Fault> {
    let catalog = &workspace.dialect.catalog;
    let answer = workspace.api.get(&format!("{PATH}/catalogs/{}", segment(catalog)), &[])?;
    match answer.status.is_success() {
        true => Ok(()),
        false => {
            Err(refusal::of_request(&answer, &format!("the catalog {catalog}"), &grants(catalog)))
        }
    }
}

/// None if there is no such table or view.
pub(crate) fn find(workspace: &Workspace, name: &PhysicalName) -> Result<Option<TableInfo>, Fault> {
    let catalog = &workspace.dialect.catalog;
    let path = format!("{PATH}/tables/{}", segment(&format!("{catalog}.{name}")));
    let answer = workspace.api.get(&path, &[])?;
    match answer.status {
        StatusCode::OK => answer.json("a table's description").map(Some),
        StatusCode::NOT_FOUND => Ok(None),
        _ => {
            let table = workspace.dialect.table(name);
            let grant = format!("Run: ALTER TABLE {table} OWNER TO `<principal>`;");
            Err(refusal::of_request(&answer, &table, &grant))
        }
    }
}

pub(crate) fn columns(
    workspace: &Workspace,
    name: &PhysicalName,
) -> Result<Vec<ColumnInfo>, Fault> {
    find(workspace, name)?.map(|table| table.columns).ok_or_else(|| {
        let cause = format!("{} does not exist", workspace.dialect.table(name));
        Fault::table("databricks_missing", cause, "A table that was dropped is made again.")
    })
}
