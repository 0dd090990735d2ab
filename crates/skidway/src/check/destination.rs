//! Whether a destination can be loaded, shown by loading it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use skidway_config::Config;
use skidway_core::{Finding, Kind};
use skidway_duckdb::Duckdb;
use skidway_extractor::CapturedTable;
use skidway_files::Files;
use skidway_sink::{OWN_FOLDER, vet_folder};
use skidway_warehouse::{Bucket, Dialect, schema_name, trial_load};

use super::tables::some_of;
use crate::plan::Feed;
use crate::warehouses;

/// A trial costs several statements, and a server may have thousands of databases.
const SCHEMAS_TRIED: usize = 20;
const FOLDERS_TRIED: usize = 100;

/// `schemas` are those that the sources would fill, by their names in MySQL.
pub fn check(
    config: &Config,
    name: &str,
    schemas: &BTreeSet<String>,
    tables: &[CapturedTable],
) -> Vec<Finding> {
    if let Some(files) = &config.destinations[name].files {
        return check_bucket(config, files, tables);
    }
    let warehouse = match warehouses::open(config, name) {
        Ok(warehouse) => warehouse,
        Err(fault) => return vec![fault.into()],
    };
    let dialect = warehouse.dialect();
    let schemas: Vec<_> =
        schemas.iter().take(SCHEMAS_TRIED).map(|schema| schema_name(&*dialect, schema)).collect();
    let mut findings = match &config.destinations[name].duckdb {
        Some(file) => check_file(config, file, &schemas),
        None => trial_load(&*warehouse, &schemas),
    };
    findings.extend(ignored_partitions(config, &*dialect));
    findings.extend(some_of(misfits(config, name, &*dialect, tables)));
    findings
}

fn check_bucket(
    config: &Config,
    files: &skidway_config::Files,
    tables: &[CapturedTable],
) -> Vec<Finding> {
    let files = match Files::new(files) {
        Ok(files) => files,
        Err(fault) => return vec![fault.into()],
    };
    let (mut findings, feeds) = (files.check(OWN_FOLDER), Feed::all(tables));
    if !findings.iter().any(Finding::is_problem) {
        let bucket: Arc<dyn Bucket> = Arc::new(files);
        let targets = feeds.iter().take(FOLDERS_TRIED).map(|feed| &feed.owner().route.target);
        let refusals = targets.filter_map(|target| vet_folder(&bucket, &config.name, target).err());
        findings.extend(some_of(refusals.map(Finding::from).collect()));
    }
    let taken = feeds.iter().flat_map(|feed| feed.outsiders.iter().map(|it| feed.taken(it).into()));
    findings.extend(some_of(taken.collect()));
    findings
}

fn misfits(
    config: &Config,
    name: &str,
    dialect: &dyn Dialect,
    tables: &[CapturedTable],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for feed in Feed::all(tables) {
        let writing = config.destinations[name].writing(&config.rules, &feed.owner().origin);
        findings.extend(feed.outsiders.iter().map(|it| feed.taken(it).into()));
        match feed.spec(dialect, &writing) {
            Ok((_, conflicts)) => {
                findings.extend(feed.members.iter().filter_map(|it| Some(conflicts.of(it)?.into())))
            }
            Err(fault) => findings.push(fault.into()),
        }
    }
    findings
}

fn check_file(config: &Config, file: &skidway_config::Duckdb, schemas: &[String]) -> Vec<Finding> {
    let mut findings = Duckdb::new(file).check();
    if !findings.iter().any(Finding::is_problem) {
        findings.extend(trial_beside(file, schemas));
    }
    findings.extend(ambiguous_file_name(config, &file.path));
    findings
}

/// In the same folder, to prove that it can be written, but never in the user's file.
fn trial_beside(file: &skidway_config::Duckdb, schemas: &[String]) -> Vec<Finding> {
    let folder = file.path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    match tempfile::Builder::new().prefix(".skidway-check-").tempdir_in(folder) {
        Ok(scratch) => {
            let path = scratch.path().join("trial.duckdb");
            trial_load(&Duckdb::new(&skidway_config::Duckdb { path, ..file.clone() }), schemas)
        }
        Err(error) => vec![Finding::problem(
            "warehouse_unavailable",
            format!("cannot write in the folder {}: {}", folder.display(), error.kind()),
            "Let Skidway's user write there, or correct duckdb.path.",
        )],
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

fn ignored_partitions(config: &Config, dialect: &dyn Dialect) -> Vec<Finding> {
    let ignored = config.rules.iter().filter(|rule| {
        let partitioning = rule.partition_by.as_ref();
        partitioning
            .is_some_and(|by| dialect.partition(Kind::Date, &by.column, by.period).is_none())
    });
    let advice = |rule: &skidway_config::Rule| {
        let patterns: Vec<_> = rule.patterns.iter().map(|it| format!("`{it}`")).collect();
        Finding::advice(
            "partition_ignored",
            format!(
                "the rule for {} has a partition_by, which this destination ignores",
                patterns.join(", ")
            ),
            "Remove it, unless it is meant for a BigQuery destination.",
        )
    };
    ignored.map(advice).collect()
}
