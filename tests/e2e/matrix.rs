//! Divides the tests between `make test` and `make test-cases`, so that CI stays short.

use std::env;

use skidway_tests::live;

/// Whether this run has the test of that name.
pub fn is_due(name: &str) -> bool {
    live::is_wanted() || is_in_ci(name) == env::var_os("SKIDWAY_MATRIX").is_none()
}

/// What CI leaves out repeats one of its tests on another server, destination or seed, or
/// at another size, or over REST.
fn is_in_ci(name: &str) -> bool {
    match name.split("::").collect::<Vec<_>>()[..] {
        // Spark is installed only for `make test-cases`.
        [_, "databricks", ..] => false,
        ["cases", "mysql84", _, _, "stopped" | "same_bytes"] => true,
        ["cases", "mysql84", group, _, "live"] => !matches!(group, "values" | "keys"),
        // Every server has its own values, and MariaDB its own DDL too.
        ["cases", _, "values", _, "stopped"] | ["cases", "mariadb", "ddl", _, "stopped"] => true,
        ["cases", server, group, _, pass] => {
            server == "mysql84" && pass == "full_stopped" && group == "ddl"
        }
        ["random_ddl", server, seed] => server == "mysql84" && seed == "seed_1",
        ["servers", server, _] => matches!(server, "mysql84" | "mariadb"),
        ["steering", "rest", test] => {
            matches!(test, "a_paused_table_waits_alone" | "reports_and_dead_letters")
        }
        ["verify", .., "among_a_million"]
        | ["verify", "bigquery" | "snowflake", "rules", _]
        | ["adoption" | "dbt", "bigquery" | "snowflake", _]
        | ["keyless", "bigquery" | "snowflake", _]
        | ["approvals", "bigquery" | "snowflake", _]
        | ["faults", "bigquery", "interruptions" | "pauses", _]
        | ["faults", "snowflake", "isolation" | "owners" | "bills", _] => false,
        ["conformance", "bigquery" | "snowflake", group, test] => match group {
            "modes" => matches!(test, "merge" | "append"),
            "log" => false,
            "schemas" => test == "change_a_merged_table",
            _ => test == "names-reserved-and-special-characters",
        },
        ["fan_in", "bigquery" | "snowflake", _, test] => {
            test == "tenants_migrate_one_by_one_in_a_log"
        }
        _ => true,
    }
}
