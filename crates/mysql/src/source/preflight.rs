//! What `check` asks of the server.

use std::collections::HashMap;

use mysql_async::Conn;
use skidway_core::{Fault, Finding};

use super::error::{DENIED, Result, log_bin_off};
use super::{QUERY_DEADLINE, Source, head, query};

/// Enough to outlast an outage over a long weekend.
const ADVISED_RETENTION_SECONDS: u64 = 3 * 86_400;

/// A setting, the value that it should have, a code, and what any other value costs.
const ADVICE: [(&str, &str, &str, &str); 6] = [
    (
        "binlog_row_image",
        "FULL",
        "mysql_partial_row_image",
        "each change that leaves out a column costs a copy of its table",
    ),
    (
        "binlog_row_value_options",
        "",
        "mysql_partial_json",
        "each edit of a JSON value costs a copy of its table",
    ),
    (
        "binlog_row_metadata",
        "FULL",
        "mysql_minimal_metadata",
        "column names and labels cannot be checked against the binlog",
    ),
    ("gtid_mode", "ON", "mysql_gtids_off", "copies wait for commits by taking a row's share lock"),
    ("binlog_checksum", "CRC32", "mysql_checksums_off", "a damaged event can go unnoticed"),
    (
        "binlog_order_commits",
        "ON",
        "mysql_unordered_commits",
        "copies take share locks on the rows that they read",
    ),
];

impl Source {
    /// Everything that is wrong or could be better. An error means that it could not log in.
    pub async fn preflight(&self) -> std::result::Result<Vec<Finding>, Fault> {
        self.call(QUERY_DEADLINE, None, async {
            let mut lease = self.0.pool.take().await?;
            let records = query::all(lease.conn(), "SHOW GLOBAL VARIABLES").await?;
            let settings =
                records.iter().filter_map(|record| record.optional(0).zip(record.optional(1)));
            let settings: HashMap<_, _> = settings.collect();
            let mut findings = judge_settings(&settings);
            let user = &self.0.pool.config.user;
            try_grants(lease.conn(), user, &settings, &mut findings).await?;
            self.0.pool.give_back(lease);
            findings.sort_by_key(|finding| !finding.is_problem());
            Ok(findings)
        })
        .await
    }
}

fn judge_settings(settings: &HashMap<&str, &str>) -> Vec<Finding> {
    let setting = |name: &str| settings.get(name).copied().unwrap_or_default();
    let mut findings = Vec::new();
    let version = setting("version");
    if version.contains("MariaDB") || version.starts_with("5.") {
        findings.push(Finding::problem(
            "mysql_version",
            format!("the server's version is {version}"),
            "Use MySQL 8.0 or later.",
        ));
    }
    if setting("log_bin") != "ON" {
        findings.push(log_bin_off().into());
    }
    if let format @ ("STATEMENT" | "MIXED") = setting("binlog_format") {
        findings.push(Finding::problem(
            "mysql_binlog_format",
            format!("binlog_format is {format}, so the binlog does not hold the rows that change"),
            "Run SET PERSIST binlog_format = 'ROW', and reconnect the applications.",
        ));
    }
    for (name, wanted, code, cost) in ADVICE {
        if let Some(value) = settings.get(name).filter(|&&value| value != wanted) {
            let cause = format!("{name} is {value}, so {cost}");
            findings.push(Finding::advice(code, cause, format!("Set {name} to '{wanted}'.")));
        }
    }
    if let Ok(seconds @ 1..ADVISED_RETENTION_SECONDS) =
        setting("binlog_expire_logs_seconds").parse()
    {
        findings.push(Finding::advice(
            "mysql_short_retention",
            format!("the binlog is kept for {seconds} seconds, and a longer outage costs a copy of every table"),
            "Run SET PERSIST binlog_expire_logs_seconds = 604800.",
        ));
    }
    findings
}

/// Tries what each grant allows, since roles and proxies hide the grants themselves.
async fn try_grants(
    conn: &mut Conn,
    user: &str,
    settings: &HashMap<&str, &str>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let replicas = query::spelling(conn, (8, 0, 22), "SHOW SLAVE HOSTS", "SHOW REPLICAS");
    if allowed(query::all(conn, replicas).await)?.is_none() {
        findings.push(may_not_replicate(user).into());
    }
    if !may_select(conn).await? {
        findings.push(missing_grant(user, "SELECT", "`<database>`.*").into());
    }
    let Some(status) = allowed(head::log_status(conn).await)? else {
        findings.push(missing_grant(user, "REPLICATION CLIENT", "*.*").into());
        return Ok(());
    };
    for (column, option) in
        [("Binlog_Do_DB", "binlog-do-db"), ("Binlog_Ignore_DB", "binlog-ignore-db")]
    {
        let databases = status.as_ref().and_then(|status| status.named(column));
        if let Some(databases) = databases.filter(|databases| !databases.is_empty()) {
            findings.push(Finding::advice(
                "mysql_binlog_filtered",
                format!("{option} is {databases}, so changes to some databases are not logged"),
                "Remove the option, unless it keeps every database that you replicate.",
            ));
        }
    }
    let unlogged = ["log_replica_updates", "log_slave_updates"]
        .iter()
        .any(|name| settings.get(name) == Some(&"OFF"));
    if unlogged && !head::replica_channels(conn).await?.is_empty() {
        findings.push(Finding::problem(
            "mysql_replica_updates_off",
            "the server is a replica, and does not log the changes that it applies",
            "Set log_replica_updates to ON, and restart it.",
        ));
    }
    Ok(())
}

/// Whether the user may select anything at all. Each table is tried when it is described.
async fn may_select(conn: &mut Conn) -> Result<bool> {
    // Without FOR, this has the privileges of the session's roles too.
    let grants = query::all(conn, "SHOW GRANTS").await?;
    let mut privileges = grants.iter().filter_map(|grant| grant.optional(0)?.split(" ON ").next());
    Ok(privileges.any(|list| list.contains("SELECT") || list.contains("ALL PRIVILEGES")))
}

fn allowed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_any(&DENIED) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn may_not_replicate(user: &str) -> Fault {
    missing_grant(user, "REPLICATION SLAVE", "*.*")
}

fn missing_grant(user: &str, privilege: &str, scope: &str) -> Fault {
    Fault::fatal(
        "mysql_grant_missing",
        format!("the MySQL user {user} lacks {privilege}"),
        format!("Run GRANT {privilege} ON {scope} TO '{user}'."),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(settings: &[(&str, &str)]) -> Vec<(&'static str, bool)> {
        let all = [("log_bin", "ON")].iter().chain(settings).copied().collect();
        let code = |finding: Finding| match finding {
            Finding::Problem { code, .. } => (code, true),
            Finding::Advice { code, .. } => (code, false),
        };
        judge_settings(&all).into_iter().map(code).collect()
    }

    #[test]
    fn mysqls_defaults_get_only_advice() {
        let defaults = [
            ("binlog_format", "ROW"),
            ("binlog_row_metadata", "MINIMAL"),
            ("binlog_row_value_options", ""),
            ("gtid_mode", "OFF"),
            ("binlog_expire_logs_seconds", "2592000"),
        ];
        assert_eq!(
            codes(&defaults),
            [("mysql_minimal_metadata", false), ("mysql_gtids_off", false)]
        );
    }

    #[test]
    fn a_binlog_without_rows_is_a_problem() {
        assert_eq!(codes(&[("log_bin", "OFF")]), [("mysql_log_bin_off", true)]);
        assert_eq!(codes(&[("binlog_format", "MIXED")]), [("mysql_binlog_format", true)]);
    }
}
