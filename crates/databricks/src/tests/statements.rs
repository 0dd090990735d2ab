use serde_json::{Value, json};
use skidway_core::Class;
use skidway_warehouse::Warehouse;

use super::mock::*;

fn texts(rows: &[&str]) -> Vec<Vec<Option<String>>> {
    rows.iter().map(|text| vec![Some(text.to_string())]).collect()
}

#[test]
fn a_statement_is_labelled_and_polled_to_its_end() {
    let mock = Mock::start(|request| match (request.method.as_str(), request.repeats) {
        ("POST", _) => Some(in_state("PENDING")),
        (_, 0) => Some((503, json!({}))),
        _ => Some(rows(json!([["a"], [null]]))),
    });
    let mut session = mock.session();
    assert_eq!(session.query("SELECT 1").unwrap(), [[Some("a".into())], [None]]);
    assert_eq!(session.take_usage().statements, 1);

    let [sent] = &mock.requests("POST", "/api/2.0/sql/statements")[..] else { panic!() };
    assert_eq!(sent.headers["authorization"], "Bearer dapi-secret");
    assert_eq!((sent.sql(), &sent.json["warehouse_id"]), ("SELECT 1", &json!("w1")));
    assert_eq!(
        sent.json["query_tags"][1],
        json!({"key": "skidway_table", "value": "shop.it_s_____"})
    );
}

#[test]
fn a_write_whose_reply_is_lost_is_found_in_the_history_and_not_sent_again() {
    let mut sent = Value::Null;
    let mock = Mock::start(move |request| {
        if request.is("POST", "/statements") {
            sent = request.json["query_tags"].clone();
            return Some((504, json!({})));
        }
        let other = json!({"query_id": "other", "query_text": "/* skidway 00ff 123 */ INSERT"});
        let ours = json!({"query_id": "s1", "query_text": "<Redacted>", "query_tags": sent});
        Some(match request.url.path() {
            "/api/2.0/sql/statements/s1" => in_state("SUCCEEDED"),
            // The history is behind at first.
            _ if request.repeats < 2 => (200, json!({"res": [other]})),
            _ => (200, json!({"res": [ours, other]})),
        })
    });
    insert(&mut *mock.session()).unwrap();
    assert_eq!(mock.statements().len(), 1);
}

#[test]
fn a_write_that_was_not_seen_to_end_keeps_its_files_and_is_stopped_before_the_next() {
    let (mut first, mut has_failed) = (String::new(), false);
    let mock = Mock::start(move |request| {
        if request.is("POST", "/statements") && first.is_empty() {
            first = request.text().to_owned();
            return Some((502, json!({})));
        }
        if request.is("GET", "/statements/late") {
            return Some(in_state(if has_failed { "CANCELED" } else { "RUNNING" }));
        }
        has_failed |= request.is("POST", "/late/cancel");
        let is_running = request.parameter("filter_by.statuses").is_some_and(|it| it == "RUNNING");
        is_running.then(|| (200, json!({"res": [{"query_id": "late", "query_text": first}]})))
    });
    let warehouse = mock.warehouse(json!({}));
    let mut session = warehouse.connect(&purpose()).unwrap();
    stage_one_row(&mut *session).unwrap();
    let fault = insert(&mut *session).unwrap_err();
    drop(session);
    assert_eq!((fault.class, fault.code), (Class::Transient, "databricks_statement_lost"));
    assert_eq!((mock.statements().len(), mock.requests("DELETE", "/").len()), (1, 0));

    let mut session = warehouse.connect(&purpose()).unwrap();
    insert(&mut *session).and_then(|()| insert(&mut *session)).unwrap();
    let posts = mock.requests("POST", "/statements");
    let are_cancels = posts.iter().map(|it| it.is("POST", "/late/cancel"));
    assert_eq!(Vec::from_iter(are_cancels), [false, true, false, false]);
}

#[test]
fn a_write_whose_id_is_known_is_stopped_though_the_history_lacks_it() {
    let (mut is_reachable, mut is_cancelled) = (false, false);
    let mock = Mock::start(move |request| {
        is_cancelled |= request.is("POST", "/s1/cancel");
        if request.is("GET", "/statements/s1") {
            return Some(match std::mem::replace(&mut is_reachable, true) {
                false => (400, json!({})),
                true => in_state(if is_cancelled { "CANCELED" } else { "RUNNING" }),
            });
        }
        (request.is("POST", "/statements") && !is_reachable).then(|| in_state("RUNNING"))
    });
    let mut session = mock.session();
    insert(&mut *session).unwrap_err();
    insert(&mut *session).unwrap();
    let posts = mock.requests("POST", "/statements");
    assert_eq!(
        Vec::from_iter(posts.iter().map(|it| it.is("POST", "/cancel"))),
        [false, true, false]
    );
}

#[test]
fn what_surely_changed_nothing_is_sent_again() {
    let mock = Mock::start(|request| match request.repeats {
        0 => Some(refused(429, "REQUEST_LIMIT_EXCEEDED")),
        1 => Some(failed("BAD_REQUEST", "[DELTA_CONCURRENT_APPEND.WITHOUT_HINT] Files were added")),
        3 => Some((502, json!({}))),
        _ => None,
    });
    let mut session = mock.session();
    insert(&mut *session).unwrap();
    session.query("SELECT 1").unwrap();
    assert_eq!(mock.statements().len(), 5);
}

#[test]
fn strays_are_cancelled_until_they_have_stopped() {
    let stubborn = |cancels_needed: usize| {
        let mut cancels = 0;
        Mock::start(move |request| {
            cancels += usize::from(request.is("POST", "/cancel"));
            let entry =
                |id, key| json!({"query_id": id, "query_text": format!("/* skidway {key} 1 */")});
            Some(match (request.parameter("filter_by.statuses"), request.parameter("page_token")) {
                (Some(status), _) if status == "QUEUED" => (200, json!({})),
                (Some(_), None) => {
                    (200, json!({"res": [entry("theirs", "00ff0")], "next_page_token": "+"}))
                }
                (Some(_), Some(_)) => (200, json!({"res": [entry("stray", "00ff")]})),
                _ => in_state(if cancels < cancels_needed { "RUNNING" } else { "CANCELED" }),
            })
        })
    };
    let mock = stubborn(3);
    mock.session().stop_strays().unwrap();
    assert_eq!(["/cancel", "/stray/cancel"].map(|it| mock.requests("POST", it).len()), [3, 3]);
    assert_eq!(stubborn(usize::MAX).session().stop_strays().unwrap_err().code, "databricks_busy");
}

#[test]
fn a_result_is_whole_or_a_fault() {
    let query = |manifest: Value| {
        let mock = Mock::start(move |request| match request.is("GET", "/s1/result/chunks/1") {
            true => Some((200, json!({"data_array": [["b"]]}))),
            false => Some(succeeded(
                manifest.clone(),
                json!({"data_array": [["a"]], "next_chunk_index": 1}),
            )),
        });
        mock.session().query("SELECT 1").map_err(|fault| fault.code)
    };
    assert_eq!(query(json!({"total_row_count": 2})), Ok(texts(&["a", "b"])));
    assert_eq!(query(json!({"total_row_count": 3})), Err("databricks_reply"));
    assert_eq!(query(json!({"total_row_count": 2, "truncated": true})), Err("databricks_reply"));
    assert_eq!(query(Value::Null), Err("databricks_statement_lost"));
}

#[test]
fn a_large_result_is_downloaded_without_the_token() {
    let mock = Mock::start(|request| {
        let link = |path: &str, next: Option<u8>| {
            let url = request.url.join(path).unwrap().to_string();
            let link = json!({"external_link": url, "http_headers": {"x-key": "k"}, "next_chunk_index": next});
            json!({"external_links": [link]})
        };
        Some(match request.json["disposition"].as_str() {
            Some("INLINE") => failed("BAD_REQUEST", "Inline byte limit exceeded."),
            Some(_) => succeeded(json!({"total_row_count": 2}), link("/bucket/a", Some(1))),
            None if request.is("GET", "/chunks/1") => (200, link("/bucket/b", None)),
            None => (200, json!([[request.url.path()]])),
        })
    });
    assert_eq!(mock.session().query("SELECT 1").unwrap(), texts(&["/bucket/a", "/bucket/b"]));
    for download in mock.requests("GET", "/bucket") {
        assert_eq!(
            (download.headers.get("authorization"), &*download.headers["x-key"]),
            (None, "k")
        );
    }
}
