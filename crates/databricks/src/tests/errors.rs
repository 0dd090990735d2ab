use skidway_core::{Class, Fault};

use super::mock::*;

fn fault_of(reply: Reply) -> Fault {
    insert(&mut *Mock::start(move |_| Some(reply.clone())).session()).unwrap_err()
}

#[test]
fn each_error_has_its_class_and_quotes_no_value() {
    let spark = |condition: &str| failed("BAD_REQUEST", &format!("{condition} of 4111-1111"));
    for (reply, class, code) in [
        (spark("[USER_RAISED_EXCEPTION]"), Class::Record, "value_refused"),
        (spark("[NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION]"), Class::Record, "value_refused"),
        (
            spark("io.delta.MetadataChangedException: [DELTA_METADATA_CHANGED]"),
            Class::Transient,
            "databricks_busy",
        ),
        (in_state("CANCELED"), Class::Transient, "databricks_busy"),
        (failed("TEMPORARILY_UNAVAILABLE", "4111"), Class::Transient, "databricks_busy"),
        (refused(429, "REQUEST_LIMIT_EXCEEDED"), Class::Transient, "databricks_unreachable"),
        (spark("[INSUFFICIENT_PERMISSIONS]"), Class::Table, "databricks_denied"),
        (spark("PERMISSION_DENIED:"), Class::Table, "databricks_denied"),
        (spark("[TABLE_OR_VIEW_NOT_FOUND]"), Class::Table, "databricks_missing"),
        (spark("[DELTA_UNSUPPORTED_RENAME_COLUMN]"), Class::Table, "databricks_feature"),
        (failed("DEADLINE_EXCEEDED", "4111"), Class::Table, "databricks_timeout"),
        (spark("[UNRESOLVED_COLUMN.WITH_SUGGESTION]"), Class::Table, "warehouse_table"),
        (spark("[SOMETHING_NEW]"), Class::Table, "warehouse_error"),
        (spark("the value [4111] or [CAST_OVERFLOW]"), Class::Table, "warehouse_error"),
        (refused(404, "NOT_FOUND"), Class::Table, "databricks_warehouse"),
        (refused(403, "PERMISSION_DENIED"), Class::Table, "databricks_warehouse"),
        (refused(401, "UNAUTHENTICATED"), Class::Table, "databricks_login"),
        (refused(303, ""), Class::Table, "databricks_login"),
        ((200, "a proxy's page".into()), Class::Table, "databricks_reply"),
    ] {
        let fault = fault_of(reply.clone());
        assert_eq!((fault.class, fault.code), (class, code), "{reply:?}");
        let said = format!("{fault:?}");
        assert!(!said.contains("4111") && !said.contains("dapi-secret"), "{said}");
    }
}

#[test]
fn an_error_names_its_table_and_its_condition() {
    let fault = fault_of(failed("BAD_REQUEST", "[DELTA_UNSUPPORTED_DROP_COLUMN] No."));
    assert!(fault.cause.ends_with("(DELTA_UNSUPPORTED_DROP_COLUMN)"), "{fault}");
    assert!(fault.fix.starts_with("Run: ALTER TABLE `raw`.`shop`.`orders` SET TBLPROPERTIES ("));
}

#[test]
fn only_a_load_can_blame_a_record() {
    let mock = Mock::start(|_| Some(failed("BAD_REQUEST", "[CAST_OVERFLOW] No.")));
    assert_eq!(mock.session().query("SELECT 1").unwrap_err().class, Class::Table);
}
