use std::path::Path;
use std::time::Duration;

use secrecy::ExposeSecret;
use skidway_config::Config;
use skidway_core::{Class, Mode, Origin, TableName};

const CLEAN: &str = r#"# café
name: shop
kafka:
  brokers: 127.0.0.1:9092
sources:
  main:
    mysql: { host: db, port: 3307, user: skidway, password: PASSWORD }
    tables: ["shop.*", "crm.contacts"]
    backfill: { chunk_rows: 500 }
destinations:
  local:
    duckdb: { path: warehouse.duckdb }
"#;

fn parse(text: &str) -> Config {
    Config::parse(text, Path::new("/etc/skidway")).unwrap()
}

fn problems(from: &str, to: &str) -> String {
    assert!(CLEAN.contains(from));
    Config::parse(&CLEAN.replace(from, to), Path::new("")).unwrap_err().join("\n")
}

fn password(config: &Config) -> String {
    config.sources["main"].mysql.password.reveal().unwrap().expose_secret().to_owned()
}

#[test]
fn the_short_file_is_complete() {
    let config = parse(CLEAN);
    let (source, destination) = (&config.sources["main"], &config.destinations["local"]);
    assert_eq!((source.mysql.port, source.backfill.parallel), (3307, 4));
    assert_eq!(
        destination.duckdb.as_ref().unwrap().path,
        Path::new("/etc/skidway/warehouse.duckdb")
    );
    assert_eq!((destination.tick(), destination.memory), (Duration::from_secs(5), 64 << 20));
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let clean = format!("{:?}", parse(CLEAN));
    for text in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace("3307", "\"3307\"").replace("500", "'500'"),
        CLEAN.replace("127.0.0.1:9092", "[\" 127.0.0.1:9092 \"]"),
    ] {
        assert_eq!(format!("{:?}", parse(&text)), clean);
    }
}

#[test]
fn a_password_keeps_its_spelling_and_is_never_shown() {
    let spellings = [
        "123456",
        "007",
        "1.50",
        "1e5",
        "0x1F",
        "1_000",
        "+12",
        "true",
        "no",
        "1234567890123456789012345",
    ];
    for spelling in spellings {
        for text in [CLEAN.to_owned(), format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"))] {
            assert_eq!(password(&parse(&text.replace("PASSWORD", spelling))), spelling);
        }
    }
    assert_eq!(password(&parse(&CLEAN.replace("PASSWORD", "'a${b}c'"))), "a${b}c");
    assert!(!format!("{:?}", parse(CLEAN)).contains("PASSWORD"));
    for (from, to) in
        [("port: 3307", "prot: 3307"), ("password: ", "password:"), ("PASSWORD", "[PASSWORD]")]
    {
        assert!(!problems(from, to).contains("PASSWORD"), "{to}");
    }
}

#[test]
fn a_password_comes_from_a_variable_or_a_file_when_it_is_used() {
    let from_variable = parse(&CLEAN.replace("PASSWORD", "\"${CARGO_PKG_NAME}\""));
    assert_eq!(password(&from_variable), "skidway-config");
    let unset = parse(&CLEAN.replace("PASSWORD", "\"${SKIDWAY_UNSET}\""));
    assert!(
        unset.sources["main"].mysql.password.reveal().unwrap_err().cause.contains("SKIDWAY_UNSET")
    );

    let folder = tempfile::tempdir().unwrap();
    let config =
        Config::parse(&CLEAN.replace("PASSWORD", "{ file: secret }"), folder.path()).unwrap();
    for (saved, read) in [("first\n", "first"), ("\u{feff} second \r\n", " second ")] {
        std::fs::write(folder.path().join("secret"), saved).unwrap();
        assert_eq!(password(&config), read);
    }
}

#[test]
fn a_missing_file_is_fatal_unless_it_has_been_read_before() {
    let folder = tempfile::tempdir().unwrap();
    let config =
        Config::parse(&CLEAN.replace("PASSWORD", "{ file: secret }"), folder.path()).unwrap();
    let clone = config.sources["main"].mysql.password.clone();
    assert_eq!(clone.reveal().unwrap_err().class, Class::Fatal);

    std::fs::write(folder.path().join("secret"), "first").unwrap();
    assert_eq!(password(&config), "first");
    std::fs::remove_file(folder.path().join("secret")).unwrap();
    assert_eq!(clone.reveal().unwrap_err().class, Class::Transient);
}

#[test]
fn mistakes_name_their_cause_and_fix() {
    for (from, to, expected) in [
        ("tables:", "tabels:", "line 8: unknown key `tabels`: did you mean `tables`?"),
        ("duckdb:", "daily_budget: 1TB\n    duckdb:", "goes one level in"),
        ("chunk_rows", "zzz", "the keys here are chunk_rows, parallel"),
        ("\"crm.contacts\"", "contacts", "write database.table"),
        ("name: shop", "name:", "line 2: a key has no value"),
        ("name: shop\n", "", "the key `name` is missing"),
        ("PASSWORD", "with,comma", "unknown key: the keys here are host"),
        (CLEAN, "", "the file is empty"),
        ("3307", "70000", "from 1 to 65535"),
        ("127.0.0.1:9092", "kafka", "write host:port"),
        ("name: shop", "name: my shop", "letters, digits"),
        ("host: db", "host: \"${SKIDWAY_UNSET}\"", "SKIDWAY_UNSET is not set"),
        ("    duckdb:", "    flush_every: 5\n    duckdb:", "a number and a unit"),
        ("    duckdb:", "    memory: 64\n    duckdb:", "such as `64MiB`"),
        ("    duckdb:", "    mode: upsert\n    duckdb:", "write one of merge, soft_delete"),
        ("    duckdb:", "    merge_every: 1h\n    duckdb:", "add `mode: append`"),
        ("    duckdb:", "    mode: append\n    keep_changes: 1d\n    duckdb:", "add `merge_every`"),
        ("    duckdb:", "    bigquery: { project: acme-data }\n    duckdb:", "exactly one of"),
        ("duckdb: { path: warehouse.duckdb }", "mode: merge", "exactly one of"),
        (
            "name: shop",
            "name: s\nrules: [{ match: a.b, partition_by: at }]",
            "{ month: created_at }",
        ),
    ] {
        let problems = problems(from, to);
        assert!(problems.contains(expected), "{problems}");
    }
}

#[test]
fn the_last_matching_rule_wins() {
    let rules = "rules:\n- { match: 'shop.log*', backfill: false }\n- { match: [shop.logins], backfill: true }\n";
    let config =
        parse(&(CLEAN.replace("    backfill:", "    exclude: shop.tmp_*\n    backfill:") + rules));
    let backfill = |database, table| {
        let settings = config.table_settings("main", &TableName::new(database, table));
        settings.map(|settings| settings.backfill)
    };
    assert_eq!(backfill("shop", "logs"), Some(false));
    assert_eq!(backfill("shop", "logins"), Some(true));
    assert_eq!(backfill("shop", "orders"), Some(true));
    assert_eq!(backfill("crm", "leads"), None);
    assert_eq!(backfill("shop", "tmp_1"), None);
}

#[test]
fn each_key_of_a_table_comes_from_its_last_rule_that_has_it_or_else_the_destination() {
    let more = "    mode: soft_delete\nrules:\n- { match: 'shop.*', mode: append, flush_every: 1m }\n\
                - { match: shop.orders, flush_every: 1h }\n";
    let config = parse(&(CLEAN.to_owned() + more));
    let writing = |database, table| {
        let writing = config.destinations["local"].writing(
            &config.rules,
            &Origin { source: "main".into(), name: TableName::new(database, table) },
        );
        (writing.mode, writing.flush_every.as_secs())
    };
    assert_eq!(writing("shop", "orders"), (Mode::Append, 3600));
    assert_eq!(writing("shop", "items"), (Mode::Append, 60));
    assert_eq!(writing("crm", "contacts"), (Mode::SoftDelete, 5));
}

#[test]
fn a_route_is_fan_in_if_its_template_can_merge_tables() {
    let route = |rule: &str| {
        let config = parse(&format!("{CLEAN}rules: [{{ {rule} }}]\n"));
        let route =
            config.table_settings("main", &TableName::new("shop", "Orders_017")).unwrap().route;
        (route.target.to_string(), route.fan_in)
    };
    for (rule, target, fan_in) in [
        ("match: '*.*', into: 'all.{table}'", "all.Orders_017", true),
        (
            "match: '*.*', into: '{source}_{database}.{table}', names: snake_case",
            "main_shop.orders_017",
            false,
        ),
        ("match: 'shop.*', into: 'raw.{table}'", "raw.Orders_017", false),
        ("match: 'shop.*_*', into: 'raw.{1}'", "raw.Orders", true),
        ("match: 'shop.*_*', into: 'raw.{2}{1}'", "raw.017Orders", false),
        ("match: '/(?<d>.+)[.](.+)_[0-9]+/', into: '{d}.{2}'", "shop.Orders", true),
        ("match: '*.*', except: '*.*7', into: a.b", "shop.Orders_017", false),
        ("match: '*.*', fan_in: true", "shop.Orders_017", true),
    ] {
        assert_eq!(route(rule), (target.to_owned(), fan_in), "{rule}");
    }
}

#[test]
fn two_destinations_cannot_share_a_prefix() {
    let text = "{name: p, kafka: {brokers: 'k:1'}, destinations: \
                {a: {files: {path: 's3://lake/raw'}}, b: {files: {path: 's3://lake/raw/'}}}}";
    let problems = Config::parse(text, "".as_ref()).unwrap_err();
    assert!(problems[0].contains("a and b have the same files.path"), "{problems:?}");
}
