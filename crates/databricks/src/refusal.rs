//! Databricks' errors as faults. Its messages quote values and SQL, so nothing is passed on but
//! their codes, and the names of objects as Skidway wrote them.

use reqwest::StatusCode;
use skidway_core::Fault;

use crate::api::Answer;
use crate::dialect::{FEATURES, quote};

/// `USER_RAISED_EXCEPTION` is Skidway's own, from `convert`.
const BAD_VALUE: [&str; 6] = [
    "USER_RAISED_EXCEPTION",
    "ARITHMETIC_OVERFLOW",
    "CAST_INVALID_INPUT",
    "CAST_OVERFLOW",
    "DATETIME_OVERFLOW",
    "NUMERIC_VALUE_OUT_OF_RANGE",
];
/// Another writer committed first, and this one committed nothing.
const CONFLICTS: [&str; 6] = [
    "DELTA_CONCURRENT_APPEND",
    "DELTA_CONCURRENT_DELETE_DELETE",
    "DELTA_CONCURRENT_DELETE_READ",
    "DELTA_CONCURRENT_WRITE",
    "DELTA_METADATA_CHANGED",
    "DELTA_PROTOCOL_CHANGED",
];
const DENIED_STATE: &str = "42501";
const MISSING: [&str; 5] = [
    "CATALOG_NOT_FOUND",
    "NO_SUCH_CATALOG_EXCEPTION",
    "PATH_NOT_FOUND",
    "SCHEMA_NOT_FOUND",
    "TABLE_OR_VIEW_NOT_FOUND",
];
const LACKS_FEATURE: [&str; 5] = [
    "DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT",
    "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAME",
    "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
    "DELTA_UNSUPPORTED_DROP_COLUMN",
    "DELTA_UNSUPPORTED_RENAME_COLUMN",
];
const TAMPERED: [&str; 8] = [
    "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE",
    "DELTA_MERGE_UNRESOLVED_EXPRESSION",
    "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
    "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES",
    "FIELD_ALREADY_EXISTS",
    "FIELDS_ALREADY_EXISTS",
    "TABLE_OR_VIEW_ALREADY_EXISTS",
    "UNRESOLVED_COLUMN",
];
/// The API's own codes, for a statement that the service could not see through.
const PASSING: [&str; 8] = [
    "ABORTED",
    "CANCELLED",
    "INTERNAL_ERROR",
    "IO_ERROR",
    "RESOURCE_EXHAUSTED",
    "SERVICE_UNDER_MAINTENANCE",
    "TEMPORARILY_UNAVAILABLE",
    "WORKSPACE_TEMPORARILY_UNAVAILABLE",
];

/// Why a statement failed.
pub(crate) struct Refusal {
    /// The API's, such as `BAD_REQUEST`.
    code: String,
    /// Spark's error condition without its sub-condition, such as `UNRESOLVED_COLUMN`, or empty.
    condition: String,
    sql_state: String,
    message: String,
}

impl Refusal {
    pub fn new(code: String, message: String, sql_state: String) -> Self {
        let kept = |code: &str| if is_code(code) { code.to_owned() } else { String::new() };
        Self {
            code: kept(&code),
            condition: kept(condition_of(&message).unwrap_or_default()),
            sql_state: kept(&sql_state),
            message,
        }
    }

    /// The statement did nothing, and may work if it is sent anew.
    pub fn is_conflict(&self) -> bool {
        // Without a condition, the state is all there is. It is not only of conflicts.
        self.is_one_of(&CONFLICTS) || (self.condition.is_empty() && self.sql_state == "2D521")
    }

    pub fn is_too_large_for_inline(&self) -> bool {
        self.condition.is_empty() && self.message.to_lowercase().contains("inline byte limit")
    }

    pub fn explain(&self, sql: &str, catalog: &str) -> Fault {
        let object = object_of(sql, catalog);
        let converts = sql.starts_with("MERGE") || sql.starts_with("INSERT");
        if converts && self.is_one_of(&BAD_VALUE) {
            let cause = self.cause("Databricks refused a value");
            return Fault::record("value_refused", cause, "Correct the value in MySQL.");
        }
        if self.is_conflict() {
            return Fault::transient(
                "databricks_busy",
                self.cause(&format!("other writers keep changing {object}")),
                "If it lasts, look in the table's DESCRIBE HISTORY for who they are.",
            );
        }
        if self.condition.is_empty() && PASSING.contains(&self.code.as_str()) {
            return Fault::transient(
                "databricks_busy",
                self.cause("a statement was cancelled, or the warehouse could not finish it"),
                "If it lasts, look at the SQL warehouse's state, and at Query History.",
            );
        }
        let (code, cause, fix) = self.of_table(&object, catalog);
        Fault::table(code, self.cause(&cause), fix)
    }

    fn of_table(&self, object: &str, catalog: &str) -> (&'static str, String, String) {
        if self.sql_state == DENIED_STATE
            || self.is_one_of(&["INSUFFICIENT_PERMISSIONS", "UNAUTHORIZED_ACCESS"])
            || self.message.starts_with("PERMISSION_DENIED")
        {
            let fix = format!(
                "{} Skidway must own the tables that it writes. With databricks.location, it needs CREATE EXTERNAL TABLE on the external location.",
                grants(catalog)
            );
            return (
                "databricks_denied",
                format!("a statement on {object} lacks a privilege"),
                fix,
            );
        }
        if self.is_one_of(&MISSING) {
            let cause = format!("{object}, or something that its statement reads, does not exist");
            let fix = "Check databricks.catalog. A table that was dropped is made again.";
            return ("databricks_missing", cause, fix.into());
        }
        if self.is_one_of(&LACKS_FEATURE) {
            let cause = format!("{object} lacks a Delta feature that a change of columns needs");
            let fix = format!("Run: ALTER TABLE {object} SET TBLPROPERTIES ({FEATURES});");
            return ("databricks_feature", cause, fix);
        }
        if self.code == "DEADLINE_EXCEEDED" || self.condition == "QUERY_EXECUTION_TIMEOUT_EXCEEDED"
        {
            let cause = "a statement ran for longer than Databricks allows";
            let fix = "Raise STATEMENT_TIMEOUT, or use a larger SQL warehouse.";
            return ("databricks_timeout", cause.into(), fix.into());
        }
        if self.is_one_of(&TAMPERED) {
            let fix = "Undo any change to the table, or drop it and Skidway fills it again.";
            return ("warehouse_table", format!("{object} is not as Skidway left it"), fix.into());
        }
        let fix = "Read its message in Query History, where the statement's tags name the table.";
        ("warehouse_error", format!("Databricks refused a statement on {object}"), fix.into())
    }

    fn is_one_of(&self, conditions: &[&str]) -> bool {
        conditions.contains(&self.condition.as_str())
    }

    fn cause(&self, cause: &str) -> String {
        let codes = [&self.condition, &self.sql_state, &self.code];
        let code = codes.into_iter().find(|code| !code.is_empty());
        code.map_or(cause.to_owned(), |code| format!("{cause} ({code})"))
    }
}

/// It starts the message, perhaps after the names of exceptions. Later brackets may hold a value.
fn condition_of(message: &str) -> Option<&str> {
    let (before, rest) = message.split_once('[')?;
    let is_exception = |word: &str| word.ends_with("Exception:");
    before.split_whitespace().all(is_exception).then_some(rest.split([']', '.']).next()?)
}

pub(crate) fn is_code(text: &str) -> bool {
    text.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
}

/// The first table or schema that a statement names, or else the catalog.
fn object_of(sql: &str, catalog: &str) -> String {
    let start = quote(catalog);
    // No schema or table has a space in its name.
    let name = sql.split(' ').find(|word| word.starts_with(&format!("{start}.")));
    name.and_then(|name| name.get(..=name.rfind('`')?)).map_or(start, str::to_owned)
}

pub(crate) fn grants(catalog: &str) -> String {
    format!(
        "Run: GRANT USE CATALOG, CREATE SCHEMA ON CATALOG {} TO `<principal>`; and for a schema that exists, grant USE SCHEMA and CREATE TABLE.",
        quote(catalog)
    )
}

/// A token that is wrong or has expired may get either status.
pub(crate) fn is_of_login(answer: &Answer) -> bool {
    let phrases = ["access token", "invalid token", "token is expired", "ip acl"];
    answer.status == StatusCode::UNAUTHORIZED
        || (answer.status == StatusCode::FORBIDDEN && phrases.iter().any(|it| answer.mentions(it)))
}

pub(crate) fn of_warehouse(answer: &Answer, id: &str) -> Fault {
    if answer.status.is_redirection() {
        return redirected(answer);
    }
    Fault::table(
        "databricks_warehouse",
        format!("the SQL warehouse {id} is missing, or refused a request ({})", answer.reason()),
        "Check databricks.warehouse, and give Skidway's principal CAN USE on that warehouse.",
    )
}

/// Of a request about `object`. `grant` says how to allow it.
pub(crate) fn of_request(answer: &Answer, object: &str, grant: &str) -> Fault {
    let reason = answer.reason();
    match answer.status {
        StatusCode::FORBIDDEN => {
            let cause = format!("Skidway lacks a privilege on {object} ({reason})");
            Fault::table("databricks_denied", cause, grant)
        }
        StatusCode::NOT_FOUND => {
            let cause = format!("{object} does not exist ({reason})");
            Fault::table(
                "databricks_missing",
                cause,
                "Check databricks.host and databricks.catalog.",
            )
        }
        status if status.is_redirection() => redirected(answer),
        _ => {
            let cause = format!("Databricks refused a request about {object} ({reason})");
            Fault::table("warehouse_error", cause, "Look for the request in the audit log.")
        }
    }
}

fn redirected(answer: &Answer) -> Fault {
    Fault::table(
        "databricks_login",
        format!("the workspace sent a request elsewhere ({})", answer.reason()),
        "Check that databricks.host is the workspace's own, and that its private link takes the sink's network.",
    )
}

pub(crate) fn unreachable(trouble: &str) -> Fault {
    Fault::transient(
        "databricks_unreachable",
        format!("cannot reach Databricks: {trouble}"),
        "If it lasts, check databricks.host and the network.",
    )
}

pub(crate) fn unreadable(what: &str) -> Fault {
    Fault::table(
        "databricks_reply",
        format!("cannot read {what} from Databricks"),
        "Check databricks.host, and that no proxy rewrites its replies.",
    )
}
