//! Finding statements whose ids are unknown: a killed sink's, and one whose reply was lost.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::Value;
use skidway_core::{Fault, Millis, now};

use crate::api::Api;
use crate::label::has_mark;
use crate::{refusal, statement};

const PATH: &str = "/api/2.0/sql/history/queries";
/// How far this machine's clock may be from the workspace's.
const CLOCK_SKEW: Millis = 5 * 60 * 1000;

#[derive(Deserialize)]
struct Entry {
    query_id: String,
    query_text: Option<String>,
    query_tags: Option<Vec<Value>>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Write {
    /// Its label's id.
    pub mark: String,
    /// The API's, by which it is found though the history lags.
    pub id: Option<String>,
}

/// The writes that may still be running, by their purposes' keys.
#[derive(Default)]
pub(crate) struct Unsettled(Mutex<HashMap<String, Vec<Write>>>);

impl Unsettled {
    pub fn add(&self, key: &str, write: Write) {
        self.lock().entry(key.to_owned()).or_default().push(write);
    }

    /// They have this sink's own claim, so nothing else would keep one from landing late.
    pub fn stop(&self, api: &Api, key: &str) -> Result<(), Fault> {
        let writes = self.lock().get(key).cloned().unwrap_or_default();
        for write in writes {
            stop(api, &write.mark, write.id.as_deref())?;
            self.lock().entry(key.to_owned()).or_default().retain(|other| *other != write);
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Vec<Write>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The API's id of the statement with this label's id. The history may take a while to show it.
pub(crate) fn await_entry(
    api: &Api,
    warehouse_id: &str,
    label_id: &str,
    sent_at: Millis,
) -> Result<Option<String>, Fault> {
    let [start, end] =
        [sent_at.saturating_sub(CLOCK_SKEW), now() + CLOCK_SKEW].map(|it| it.to_string());
    let filter = [
        ("filter_by.warehouse_ids", warehouse_id),
        ("filter_by.query_start_time_range.start_time_ms", &start),
        ("filter_by.query_start_time_range.end_time_ms", &end),
    ];
    let mut patience = api.patience();
    loop {
        let found = find(api, &filter, label_id)?.pop();
        if found.is_some() || !patience.wait() {
            return Ok(found);
        }
    }
}

/// Cancels the unfinished statements that have this mark or id. A cancel may fail without saying so.
pub(crate) fn stop(api: &Api, mark: &str, known: Option<&str>) -> Result<(), Fault> {
    let mut patience = api.patience();
    loop {
        let mut is_any_left = false;
        if let Some(id) = known
            && statement::is_running(api, id)?
        {
            statement::cancel(api, id)?;
            is_any_left = true;
        }
        // In the order that a statement goes through them, so that none slips between the two.
        for status in ["QUEUED", "RUNNING"] {
            for id in find(api, &[("filter_by.statuses", status)], mark)? {
                statement::cancel(api, &id)?;
                is_any_left |= !statement::has_ended(api, &id)?;
            }
        }
        if !is_any_left {
            return Ok(());
        }
        if !patience.wait() {
            return Err(Fault::transient(
                "databricks_busy",
                "an earlier statement on this table has not stopped, though it was cancelled",
                "If it lasts, cancel it in Query History, or restart the SQL warehouse.",
            ));
        }
    }
}

fn find(api: &Api, filter: &[(&str, &str)], mark: &str) -> Result<Vec<String>, Fault> {
    let query = [filter, &[("max_results", "1000")]].concat();
    let entries: Vec<Entry> = api.list(PATH, &query, "res")?.map_err(|answer| {
        let fix = "Give Skidway's principal the Databricks SQL access entitlement.";
        refusal::of_request(&answer, "the query history", fix)
    })?;
    let is_marked = |entry: &Entry| {
        let text = entry.query_text.as_deref().unwrap_or_default();
        has_mark(text, entry.query_tags.as_deref().unwrap_or_default(), mark)
    };
    Ok(entries.into_iter().filter(is_marked).map(|entry| entry.query_id).collect())
}
