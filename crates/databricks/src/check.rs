//! What a trial load does not show: a costly warehouse, and a location that cannot be used.

use serde::Deserialize;
use skidway_core::{Fault, Finding};

use crate::api::segment;
use crate::workspace::Workspace;
use crate::{catalog, refusal};

/// A warehouse that idles this long never stops between loads at the default interval.
const COSTLY_IDLE_MINUTES: u64 = 10;

#[derive(Deserialize)]
struct WarehouseInfo {
    auto_stop_mins: Option<u64>,
}

#[derive(Deserialize)]
struct ExternalLocation {
    url: String,
    read_only: Option<bool>,
}

pub(crate) fn findings(workspace: &Workspace) -> Vec<Finding> {
    let unchecked = |fault: Fault| {
        let cause = format!("cannot review the warehouse and the location: {}", fault.cause);
        Some(Finding::advice(fault.code, cause, fault.fix))
    };
    let findings = [idle_warehouse(workspace), unknown_location(workspace)];
    findings.into_iter().filter_map(|finding| finding.unwrap_or_else(unchecked)).collect()
}

fn idle_warehouse(workspace: &Workspace) -> Result<Option<Finding>, Fault> {
    let id = &workspace.warehouse_id;
    let answer = workspace.api.get(&format!("/api/2.0/sql/warehouses/{}", segment(id)), &[])?;
    if !answer.status.is_success() {
        return Err(refusal::of_warehouse(&answer, id));
    }
    let idles = match answer.json::<WarehouseInfo>("the warehouse's settings")?.auto_stop_mins {
        Some(0) => "never stops".to_owned(),
        Some(minutes @ COSTLY_IDLE_MINUTES..) => {
            format!("is billed for {minutes} idle minutes after each load")
        }
        _ => return Ok(None),
    };
    Ok(Some(Finding::advice(
        "databricks_auto_stop",
        format!("the SQL warehouse {id} {idles}"),
        "Use a serverless warehouse with auto_stop_mins at 1, or a longer flush_every.",
    )))
}

/// The trial's table is a managed one, so that it leaves no files.
fn unknown_location(workspace: &Workspace) -> Result<Option<Finding>, Fault> {
    let Some(location) = &workspace.dialect.location else { return Ok(None) };
    let fix = "Create an external location that holds it, and grant Skidway's principal CREATE EXTERNAL TABLE on that.";
    let path = format!("{}/external-locations", catalog::PATH);
    let known: Vec<ExternalLocation> = (workspace.api)
        .list(&path, &[("max_results", "0")], "external_locations")?
        .map_err(|answer| refusal::of_request(&answer, "the external locations", fix))?;
    let holds_it = |it: &ExternalLocation| {
        let folder = format!("{}/", it.url.trim_end_matches('/'));
        it.read_only != Some(true) && format!("{location}/").starts_with(&folder)
    };
    Ok((!known.iter().any(holds_it)).then(|| {
        let cause = format!("Skidway sees no writable external location that holds {location}");
        Finding::problem("databricks_location", cause, fix)
    }))
}
