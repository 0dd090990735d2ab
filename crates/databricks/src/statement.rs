//! One statement through the Statement Execution API, from its sending to its end.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use skidway_core::{Backoff, Fault, now};

use crate::api::{Answer, Api, segment};
use crate::history;
use crate::label::Label;
use crate::refusal::{self, Refusal, unreadable};
use crate::result::{Chunk, Manifest};
use crate::workspace::Workspace;

const PATH: &str = "/api/2.0/sql/statements";
const POLLING: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sending {
    /// It must not run twice, and the API has no key by which to tell a repeat.
    Write,
    Read,
    /// For a result that is too large to come in the replies themselves.
    ReadByLinks,
}

#[derive(Deserialize)]
pub(crate) struct Reply {
    pub statement_id: String,
    status: Status,
    pub manifest: Option<Manifest>,
    pub result: Option<Chunk>,
}

#[derive(Deserialize)]
struct Status {
    state: State,
    error: Option<ServiceError>,
    sql_state: Option<String>,
}

#[derive(Deserialize, PartialEq, Eq)]
#[serde(rename_all = "UPPERCASE")]
enum State {
    Pending,
    Running,
    Succeeded,
    /// It succeeded, and its result has expired.
    Closed,
    Failed,
    Canceled,
}

#[derive(Default, Deserialize)]
struct ServiceError {
    error_code: Option<String>,
    message: Option<String>,
}

impl Reply {
    fn has_ended(&self) -> bool {
        !matches!(self.status.state, State::Pending | State::Running)
    }

    fn outcome(mut self) -> Result<Self, Refusal> {
        let error = self.status.error.take().unwrap_or_default();
        let code = match self.status.state {
            State::Succeeded | State::Closed => return Ok(self),
            State::Canceled => "CANCELLED".to_owned(),
            _ => error.error_code.unwrap_or_default(),
        };
        let (message, sql_state) = (error.message, self.status.sql_state);
        Err(Refusal::new(code, message.unwrap_or_default(), sql_state.unwrap_or_default()))
    }
}

/// A statement whose end was not seen.
pub(crate) struct Failure {
    pub fault: Fault,
    pub may_be_running: bool,
    /// The API's, if that was seen.
    pub id: Option<String>,
}

pub(crate) fn run(
    workspace: &Workspace,
    label: &Label<'_>,
    sql: &str,
    sending: Sending,
) -> Result<Result<Reply, Refusal>, Failure> {
    let (api, warehouse_id, sent_at) = (&workspace.api, &workspace.warehouse_id, now());
    let answer = submit(workspace, label, sql, sending).map_err(|fault| Failure {
        fault,
        may_be_running: false,
        id: None,
    })?;
    let mut id = None;
    let follow = || {
        let mut reply: Reply = match answer {
            Some(answer) => answer.json("a statement's status")?,
            None => {
                let id = history::await_entry(api, warehouse_id, &label.id, sent_at)?;
                look_up(api, &id.ok_or_else(lost)?)?.ok_or_else(lost)?
            }
        };
        id = Some(reply.statement_id.clone());
        let mut pause = POLLING;
        while !reply.has_ended() {
            std::thread::sleep(pause.next_delay());
            reply = look_up(api, &reply.statement_id)?.ok_or_else(lost)?;
        }
        Ok(reply.outcome())
    };
    follow().map_err(|fault| Failure { fault, may_be_running: true, id })
}

/// None if the reply was lost.
fn submit(
    workspace: &Workspace,
    label: &Label<'_>,
    sql: &str,
    sending: Sending,
) -> Result<Option<Answer>, Fault> {
    let Workspace { api, warehouse_id, .. } = workspace;
    let body = json!({
        "warehouse_id": warehouse_id,
        "statement": format!("{} {sql}", label.comment()),
        "query_tags": label.tags(),
        "wait_timeout": "10s",
        "on_wait_timeout": "CONTINUE",
        "format": "JSON_ARRAY",
        "disposition": if sending == Sending::ReadByLinks { "EXTERNAL_LINKS" } else { "INLINE" },
    });
    let answer = match sending {
        Sending::Write => api.send_once(PATH, &body)?,
        _ => Some(api.send(Method::POST, PATH, &|request| Ok(request.json(&body)))?),
    };
    match answer {
        Some(answer) if !answer.status.is_success() => {
            Err(refusal::of_warehouse(&answer, warehouse_id))
        }
        answer => Ok(answer),
    }
}

/// False too if that cannot be told, as of another principal's statement.
pub(crate) fn has_ended(api: &Api, id: &str) -> Result<bool, Fault> {
    Ok(look_up(api, id)?.is_some_and(|reply| reply.has_ended()))
}

/// False too once the API has forgotten it.
pub(crate) fn is_running(api: &Api, id: &str) -> Result<bool, Fault> {
    Ok(look_up(api, id)?.is_some_and(|reply| !reply.has_ended()))
}

/// Its answer says nothing of whether the statement will stop.
pub(crate) fn cancel(api: &Api, id: &str) -> Result<(), Fault> {
    let path = format!("{}/cancel", path_of(id));
    api.send(Method::POST, &path, &|request| Ok(request.json(&json!({})))).map(drop)
}

fn look_up(api: &Api, id: &str) -> Result<Option<Reply>, Fault> {
    let answer = api.get(&path_of(id), &[])?;
    match answer.status {
        StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => Ok(None),
        StatusCode::OK => answer.json("a statement's status").map(Some),
        _ => Err(unreadable(&format!("a statement's status ({})", answer.reason()))),
    }
}

pub(crate) fn path_of(id: &str) -> String {
    format!("{PATH}/{}", segment(id))
}

pub(crate) fn lost() -> Fault {
    Fault::transient(
        "databricks_statement_lost",
        "a statement's reply or result was lost, and Databricks has no record of it",
        "The load is repeated. If it keeps happening, look for a proxy that cuts requests short.",
    )
}
