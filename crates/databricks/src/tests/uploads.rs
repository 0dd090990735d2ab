use serde_json::json;
use skidway_core::now;
use skidway_warehouse::Staged;

use super::mock::*;

fn deleted(mock: &Mock) -> Vec<String> {
    let deletes = mock.requests("DELETE", "/");
    deletes.iter().map(|it| it.url.path().replace("/Volumes/raw/skidway/staging", "")).collect()
}

#[test]
fn files_are_read_in_place_and_last_until_the_next_rows() {
    let mock = Mock::start(|_| None);
    let mut session = mock.session();
    let relation = stage_one_row(&mut *session).unwrap();
    let folder = relation.strip_prefix("parquet.`/Volumes/raw/skidway/staging/").unwrap();
    let folder = folder.strip_suffix("/`").unwrap();
    assert_eq!(mock.requests("PUT", &format!("/{folder}/0.parquet")).len(), 1);
    assert_eq!(deleted(&mock), [""; 0]);

    let empty = session.stage(&[Staged::Int], &mut |_| Ok(())).unwrap();
    assert_eq!(empty, "(SELECT CAST(NULL AS BIGINT) AS c0 WHERE FALSE)");
    let removed = [
        format!("/api/2.0/fs/files/{folder}/0.parquet"),
        format!("/api/2.0/fs/directories/{folder}"),
    ];
    assert_eq!(deleted(&mock), removed);
    stage_one_row(&mut *session).unwrap();
    drop(session);
    assert_eq!((deleted(&mock).len(), mock.statements().len()), (4, 0));
}

#[test]
fn an_upload_outlasts_a_missing_volume_and_an_outage() {
    let mock = Mock::start(|request| match (request.method.as_str(), request.repeats) {
        ("PUT", 0) => Some(refused(404, "NOT_FOUND")),
        ("PUT", 1) => Some(refused(503, "TEMPORARILY_UNAVAILABLE")),
        ("POST", _) => Some(refused(409, "RESOURCE_ALREADY_EXISTS")),
        _ => None,
    });
    stage_one_row(&mut *mock.session()).unwrap();
    assert_eq!(mock.requests("POST", "/unity-catalog/volumes")[0].json["name"], "staging");
    let bodies = Vec::from_iter(mock.requests("PUT", "/").into_iter().map(|it| it.body));
    assert!(bodies[0].starts_with(b"PAR1") && bodies[0].ends_with(b"PAR1"));
    assert_eq!(bodies, [&bodies[0][..]; 3]);
}

#[test]
fn a_refused_upload_gives_the_grant() {
    let mock = Mock::start(|_| Some(refused(403, "PERMISSION_DENIED")));
    let fault = stage_one_row(&mut *mock.session()).unwrap_err();
    assert_eq!(fault.code, "databricks_denied");
    assert!(fault.fix.contains("WRITE VOLUME ON SCHEMA `raw`.`skidway`"), "{fault}");
}

#[test]
fn only_old_folders_of_skidways_are_swept_and_only_once() {
    let mock = Mock::start(|request| {
        let recent = format!("skidway-{}-a", now() - 3_600_000);
        let names = match request.url.path().rsplit('/').next()? {
            "staging" => vec!["skidway-1000-a", "backup-1000-a", "skidway-notes", &recent],
            _ => vec!["0.parquet"],
        };
        let entries = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
        request.is("GET", "/directories").then(|| (200, json!({"contents": entries})))
    });
    let mut session = mock.session();
    stage_one_row(&mut *session).unwrap();
    assert_eq!(
        deleted(&mock),
        ["/api/2.0/fs/files/skidway-1000-a/0.parquet", "/api/2.0/fs/directories/skidway-1000-a"]
    );
    stage_one_row(&mut *session).unwrap();
    assert_eq!(mock.requests("GET", "/directories").len(), 2);
}
