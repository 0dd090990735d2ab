use std::path::Path;

use serde::Serialize;
use skidway_config::Config;
use skidway_core::Finding;
use skidway_duckdb::Duckdb;
use skidway_kafka::Cluster;

use crate::exit::Failure;
use crate::output::{print, print_json, printable};

#[derive(Serialize)]
struct Report {
    ok: bool,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    subject: String,
    findings: Vec<Finding>,
}

pub fn run(config: &Config, offline: bool, json: bool) -> Result<(), Failure> {
    // A config with a problem does not load, so this one has none.
    let mut checks = vec![Check { subject: "config".into(), findings: Vec::new() }];
    if !offline {
        let runtime = tokio::runtime::Runtime::new()?;
        for name in config.sources.keys() {
            let findings = runtime.block_on(skidway_extractor::check(config, name));
            checks.push(Check { subject: format!("source {name}"), findings });
        }
        let kafka = Cluster::connect(config).and_then(|cluster| cluster.check_own_topics());
        checks.push(Check {
            subject: "kafka".into(),
            findings: kafka.err().into_iter().map(Finding::from).collect(),
        });
        for (name, destination) in &config.destinations {
            let mut findings = Duckdb::new(&destination.duckdb).check();
            findings.extend(ambiguous_file_name(config, &destination.duckdb.path));
            checks.push(Check { subject: format!("destination {name}"), findings });
        }
    }
    let problems = checks
        .iter()
        .flat_map(|check| &check.findings)
        .filter(|finding| finding.is_problem())
        .count();
    if json {
        print_json(&Report { ok: problems == 0, checks })?;
    } else {
        print(&checks.iter().flat_map(lines).collect::<Vec<_>>().join("\n"))?;
    }
    match problems {
        0 => Ok(()),
        1 => Err(Failure::new(vec!["found 1 problem".into()])),
        _ => Err(Failure::new(vec![format!("found {problems} problems")])),
    }
}

/// Other DuckDB clients name the database after its file, and then cannot tell it from a schema.
fn ambiguous_file_name(config: &Config, path: &Path) -> Option<Finding> {
    let stem = path.file_stem()?.to_str()?;
    let mut patterns = config.sources.values().flat_map(|source| &source.tables);
    patterns.any(|pattern| pattern.to_string().starts_with(&format!("{stem}."))).then(|| {
        let cause = format!("the file and a schema in it are both named {stem}, which other DuckDB clients find ambiguous");
        Finding::advice("ambiguous_file_name", cause, "Give the file another name, or write the name twice in their SQL.")
    })
}

fn lines(Check { subject, findings }: &Check) -> Vec<String> {
    let verdict = if findings.iter().any(Finding::is_problem) { "FAILED" } else { "ok" };
    let line = |finding: &Finding| {
        let level = if finding.is_problem() { "problem" } else { "advice" };
        format!("  {level}: {}", printable(&finding.to_string()))
    };
    std::iter::once(format!("{subject}: {verdict}")).chain(findings.iter().map(line)).collect()
}
