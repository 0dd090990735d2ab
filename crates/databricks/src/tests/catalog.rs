use serde_json::{Value, json};
use skidway_core::{Finding, Kind};
use skidway_warehouse::{Column, PhysicalName, Warehouse};

use super::mock::*;

fn columns(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name, "type_text": "decimal(5,1)"})).collect()
}

#[test]
fn a_listing_reads_every_page_and_runs_no_statement() {
    let mock = Mock::start(|request| {
        let table = |name, of| json!({"name": name, "table_type": of, "table_id": name});
        Some((
            200,
            match request.parameter("page_token").as_deref() {
                None => {
                    json!({"tables": [table("a", "MANAGED"), table("x", "MANAGED")], "next_page_token": "1"})
                }
                Some("1") => json!({"next_page_token": "2"}),
                _ => json!({"tables": [table("b", "VIEW")]}),
            },
        ))
    });
    let listed = mock.session().list("shop", &["a".into(), "b".into()]).unwrap().unwrap();
    let listed = Vec::from_iter(listed.iter().map(|it| (it.identity.as_str(), it.is_view)));
    assert_eq!((listed, mock.statements().len()), (vec![("a", false), ("b", true)], 0));
}

#[test]
fn a_missing_catalog_is_not_taken_for_a_missing_schema() {
    let list = |missing: &'static str| {
        let mock = Mock::start(move |it| it.is("GET", missing).then(|| refused(404, "NOT_FOUND")));
        mock.session().list("shop", &[]).map_err(|fault| fault.code)
    };
    assert_eq!([list("/tables"), list("/")], [Ok(None), Err("databricks_missing")]);
}

#[test]
fn a_name_stays_one_segment_of_its_url() {
    let mock = Mock::start(|_| Some(table(columns(&["a"]))));
    let name = PhysicalName { table: "a?b#%".into(), ..orders() };
    assert_eq!(mock.session().columns(&name).unwrap(), [("a".into(), "DECIMAL(5,1)".into())]);
    assert_eq!(mock.requests("GET", "/tables/raw.shop.a%3Fb%23%25").len(), 1);
}

#[test]
fn a_replacement_that_was_cut_short_is_settled_by_what_the_table_itself_has() {
    for (current, repair) in [
        (&["a", "_skidway_new_a"][..], "DROP COLUMN `_skidway_new_a`"),
        (&["_skidway_new_a"], "RENAME COLUMN `_skidway_new_a` TO `a`"),
    ] {
        let mock = Mock::start(move |request| {
            let current = columns(if request.repeats == 0 { current } else { &["a"] });
            Some(match request.method.as_str() {
                "GET" => table(columns(&["a", "_skidway_new_a"])),
                _ => succeeded(json!({"schema": {"columns": current}}), json!({})),
            })
        });
        assert_eq!(mock.session().columns(&orders()).unwrap().len(), 1);
        assert_eq!(mock.statements()[1], format!("ALTER TABLE `raw`.`shop`.`orders` {repair}"));
    }
}

#[test]
fn a_masked_column_is_not_replaced() {
    let masked = json!([{"name": "a", "type_text": "bigint", "mask": {"function_name": "f"}}]);
    let mock = Mock::start(move |_| Some(table(masked.clone())));
    let fault = mock.session().retype(&orders(), &Column::new("a", Kind::Text), "BIGINT");
    assert_eq!((fault.unwrap_err().code, mock.statements().len()), ("databricks_mask", 0));
}

#[test]
fn check_finds_an_idle_warehouse_and_a_location_that_nothing_holds() {
    let check = |minutes: u8, location: &str| {
        let known = json!([{"url": "s3://lake/raw/"}, {"url": "s3://shut", "read_only": true}]);
        let reply = json!({"auto_stop_mins": minutes, "external_locations": known});
        let mock = Mock::start(move |_| Some((200, reply.clone())));
        let findings = mock.warehouse(json!({"location": location})).check(&[]);
        let code = |(Finding::Problem { code, .. } | Finding::Advice { code, .. })| code;
        Vec::from_iter(findings.into_iter().map(code))
    };
    assert_eq!(check(1, "s3://lake/raw"), [""; 0]);
    assert_eq!(check(0, "s3://lake/raw/mysql"), ["databricks_auto_stop"]);
    assert_eq!(check(10, "s3://lake/rawer"), ["databricks_auto_stop", "databricks_location"]);
    assert_eq!(check(5, "s3://shut/a"), ["databricks_location"]);
}
