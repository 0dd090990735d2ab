//! The runbook keeps up with the code and the chart.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex_lite::Regex;
use skidway_tests::paths::checkout;

/// The product's source, without its tests.
fn source_under(folder: &Path) -> String {
    let text = |path: &Path| match path.file_stem().and_then(|name| name.to_str()) {
        Some("tests" | "fixtures") => String::new(),
        _ if path.is_dir() => source_under(path),
        _ => fs::read_to_string(path).unwrap().split("\nmod tests {").next().unwrap().to_owned(),
    };
    fs::read_dir(folder).unwrap().map(|entry| text(&entry.unwrap().path())).collect()
}

fn captured(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn each_alert_and_error_code_has_one_entry() {
    let read = |file| fs::read_to_string(checkout().join(file)).unwrap();
    let (runbook, source) = (read("docs/runbook.md"), source_under(&checkout().join("crates")));
    let mut wanted = captured(r"- alert: (\w+)", &read("deploy/helm/files/alerts.yaml"));
    for spelling in [
        r#"(?:Fault|Finding)::\w+\(\s*(?:[\w:]+,\s*)?"([a-z_]+)""#,
        r#"\(code = "([a-z_]+)""#,
        r#" \[([a-z]+_[a-z_]+)\]""#,
        r#""((?:snowflake|databricks|dataset)_[a-z_]+)""#,
    ] {
        wanted.extend(captured(spelling, &source));
    }
    let entries: Vec<_> = runbook.lines().filter_map(|line| line.split('|').nth(1)).collect();
    let count =
        |name: &String| entries.iter().filter(|it| it.contains(&format!("`{name}`"))).count();
    assert!(wanted.len() > 100, "the codes are no longer found");
    assert_eq!(Vec::from_iter(wanted.iter().filter(|name| count(name) != 1)), [""; 0]);

    let listed = captured("`([a-z_]+)`", &entries.concat());
    assert_eq!(Vec::from_iter(listed.iter().filter(|code| !source.contains(*code))), [""; 0]);
}
