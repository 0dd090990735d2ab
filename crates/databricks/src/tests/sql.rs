use serde_json::json;
use skidway_core::{Kind, Mode, Target};
use skidway_warehouse::{
    Column, Dialect, Names, NewTable, PhysicalName, column_name, every_statement, schema_name,
};

use super::mock::*;
use crate::dialect::{DatabricksDialect, text};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/statements.sql");

fn dialect() -> DatabricksDialect {
    DatabricksDialect { catalog: "raw".into(), home: "skidway".into(), location: None }
}

/// What a session writes by itself to change a column's type.
fn retyping(found: &str, kind: Kind) -> Vec<String> {
    let columns = json!([{"name": "a", "type_text": found, "comment": "A's note"}]);
    let mock = Mock::start(move |request| match request.method.as_str() {
        "GET" => Some(table(columns.clone())),
        _ => Some(succeeded(json!({"schema": {"columns": columns}}), json!({}))),
    });
    mock.session().retype(&orders(), &Column::new("a", kind), found).unwrap();
    mock.statements()
}

#[test]
fn the_sql_is_as_it_was_reviewed() {
    let decimal = |precision, scale| Kind::Decimal { precision, scale };
    let changes = [
        ("DECIMAL(10,2)", decimal(12, 4)),
        ("DECIMAL(10,2)", decimal(10, 4)),
        ("BIGINT", Kind::Bit),
        ("BIGINT", Kind::Text),
        ("DATE", Kind::Datetime),
        ("TIMESTAMP", Kind::Datetime),
        ("TIMESTAMP_NTZ", Kind::Timestamp),
        ("BINARY", Kind::Text),
        ("STRING", Kind::Vector),
    ];
    let own = changes.map(|(found, kind)| retyping(found, kind)).concat();
    let sql = [own, every_statement(&dialect()).unwrap()].concat().join(";\n") + ";\n";
    if std::env::var_os("SKIDWAY_UPDATE").is_some() {
        std::fs::write(SNAPSHOT, &sql).unwrap();
    }
    let is_same = std::fs::read_to_string(SNAPSHOT).unwrap() == sql;
    assert!(is_same, "the SQL has changed: run the test with SKIDWAY_UPDATE=1, and read the diff");
}

#[test]
fn only_columns_keep_their_case_and_only_illegal_names_get_a_hash() {
    let column = |name: &str| column_name(&dialect(), name);
    let table = |name: &str| {
        let target = Target { schema: "Shop".into(), table: name.into() };
        Names::candidates(&dialect(), &target, Mode::Merge)[0].rows.to_string()
    };
    assert_eq!(["userId", "a.b c", "größe"].map(column), ["userId", "a.b c", "größe"]);
    assert_eq!(["LineItems", "Ä$-`"].map(table), ["shop.lineitems", "shop.ä$-`"]);
    for (name, start) in [
        (column("_Change_Type"), "__Change_Type_"),
        (column("${env:HOME}"), "$_env:HOME}_"),
        (table("A.b c/d"), "shop.a_b_c_d_"),
        (schema_name(&dialect(), "information_schema"), "mysql_information_schema_"),
    ] {
        assert_eq!(name.strip_prefix(start).map(str::len), Some(8), "{name}");
    }
}

#[test]
fn no_text_can_end_its_literal_or_name_a_variable() {
    assert_eq!(text("\\' \0é${a}\\"), r"'\\\' \u0000é\u0024{a}\\'");
}

#[test]
fn each_external_table_gets_a_new_folder_and_skidways_own_are_managed() {
    let dialect = DatabricksDialect { location: Some("s3://lake/it's".into()), ..dialect() };
    let create = |table: &str| {
        let name = &PhysicalName { table: table.into(), ..orders() };
        let (definitions, cluster) = ("a INT".into(), Vec::new());
        dialect
            .create_table(&NewTable { name, definitions, comment: "", cluster, partition: None })
            .concat()
    };
    assert!(create("a*b").contains(r" LOCATION 's3://lake/it\'s/shop/a_b-"));
    assert_ne!(create("orders"), create("orders"));
    assert!(!create("_skidway_backlog_1").contains("LOCATION"));
}
