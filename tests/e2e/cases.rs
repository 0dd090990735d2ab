//! Runs each file of `tests/cases` through several passes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use skidway_tests::records::{self, Change};
use skidway_tests::{mysql, oracle, paths};

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite};

const GROUPS: [&str; 5] = ["transactions", "values", "keys", "names", "ddl"];

type Pass = fn(&Case, &mut Scenario) -> Result<()>;

#[derive(Clone)]
struct Case {
    setup: String,
    changes: String,
    chunk_rows: u32,
    /// A new copy would hide a fault of the binlog decoder, so some groups forbid one.
    may_copy_again: bool,
}

pub fn register(suite: &mut Suite) -> Result<()> {
    for group in GROUPS {
        let is_about_decoding = matches!(group, "values" | "keys");
        let mut passes: Vec<(&str, Servers, Pass)> =
            vec![("live", Servers::Shared, live), ("stopped", Servers::Shared, stopped)];
        // GTIDs forbid the MyISAM writes that `transactions` mixes in.
        if group != "transactions" {
            passes.push(("full_metadata", Servers::SharedFullMetadata, stopped));
        }
        if is_about_decoding {
            passes.push(("same_bytes", Servers::Shared, same_bytes));
        }

        let files = fs::read_dir(paths::checkout().join("tests/cases").join(group))?;
        let mut files = (files.map(|entry| Ok(entry?.path()))).collect::<Result<Vec<_>>>()?;
        files.sort();
        for path in files {
            let case = Case::read(&path, !is_about_decoding)
                .with_context(|| path.display().to_string())?;
            let stem = path.file_stem().unwrap_or_default().display();
            for &(pass_name, servers, pass) in &passes {
                let case = case.clone();
                let name = format!("cases::{group}::{stem}::{pass_name}");
                suite.add(name, servers, move |scenario| pass(&case, scenario));
            }
        }
    }
    Ok(())
}

impl Case {
    fn read(path: &Path, may_copy_again: bool) -> Result<Self> {
        let text = fs::read_to_string(path)?;
        let (header, body) = text.split_once("-- setup\n").context("no `-- setup`")?;
        let (setup, changes) = body.split_once("-- changes\n").context("no `-- changes`")?;
        let chunk_rows = (header.lines()).find_map(|line| line.strip_prefix("-- chunk_rows: "));
        Ok(Self {
            setup: setup.to_owned(),
            changes: changes.to_owned(),
            chunk_rows: chunk_rows.map_or(Ok(3), str::parse)?,
            may_copy_again,
        })
    }

    fn set_up(&self, scenario: &mut Scenario) -> Result<()> {
        scenario.configure(|settings| settings.chunk_rows = Some(self.chunk_rows))?;
        scenario.mysql.script(Some(&scenario.name), &self.setup)
    }

    fn change(&self, scenario: &Scenario) -> Result<()> {
        // XA ids belong to the whole server.
        static XA: Mutex<()> = Mutex::new(());
        let _alone = self.changes.contains("XA START").then(|| XA.lock());
        scenario.mysql.script(Some(&scenario.name), &self.changes)
    }

    /// The number of copied records in each table that must not be copied again.
    fn copies(&self, scenario: &Scenario) -> Result<BTreeMap<String, usize>> {
        let mut copies = BTreeMap::new();
        if !self.may_copy_again {
            for table in oracle::table_names(&mut scenario.session()?, &scenario.name)? {
                copies.insert(table.clone(), scenario.copied_records(&table)?);
            }
        }
        Ok(copies)
    }
}

fn ensure_not_copied_again(scenario: &Scenario, before: BTreeMap<String, usize>) -> Result<()> {
    for (table, records) in before {
        let now = scenario.copied_records(&table)?;
        ensure!(now == records, "{table} was copied again");
    }
    Ok(())
}

fn live(case: &Case, scenario: &mut Scenario) -> Result<()> {
    case.set_up(scenario)?;
    let service = scenario.start("run")?;
    scenario.converge().context("after setup")?;
    let copies = case.copies(scenario)?;
    case.change(scenario)?;
    scenario.finish(&[&service]).context("after changes")?;
    ensure_not_copied_again(scenario, copies)
}

/// The extractor meets yesterday's events with today's catalog.
fn stopped(case: &Case, scenario: &mut Scenario) -> Result<()> {
    case.set_up(scenario)?;
    scenario.catch_up_and_compare().context("after setup")?;
    let copies = case.copies(scenario)?;
    case.change(scenario)?;
    scenario.catch_up_and_compare().context("after changes")?;
    ensure_not_copied_again(scenario, copies)
}

/// Copies every row and then deletes it. A delete carries the whole row, read from the binlog.
fn same_bytes(case: &Case, scenario: &mut Scenario) -> Result<()> {
    case.set_up(scenario)?;
    case.change(scenario)?;
    let tables = scenario.source()?;
    scenario.catch_up("extract")?;
    for table in &tables {
        scenario.sql(&format!("DELETE FROM {}", mysql::quote(&table.table)))?;
    }
    scenario.catch_up("extract")?;

    let schemas = scenario.schemas()?;
    for table in &tables {
        let name = &table.table;
        let changes = scenario.changes(name)?;
        let by_key = |is_backfill: bool| -> BTreeMap<&[u8], &Change> {
            let half = changes.iter().filter(|it| it.is_backfill == is_backfill);
            half.map(|it| (it.message.key.as_slice(), it)).collect()
        };
        let (copied, streamed) = (by_key(true), by_key(false));
        ensure!(
            copied.len() == table.row_count() && copied.keys().eq(streamed.keys()),
            "{name} has {} rows, but the {} copied and {} streamed keys are not the same",
            table.row_count(),
            copied.len(),
            streamed.len()
        );
        for (copy, event) in copied.values().zip(streamed.values()) {
            let bytes =
                |change: &Change| schemas.payload_bytes(&change.message.value).map(Vec::from);
            ensure!(
                bytes(copy)? == bytes(event)?,
                "a payload of {name} differs:\nbackfill {:.2000}\nbinlog   {:.2000}",
                format!("{:?}", records::field(&copy.envelope, "payload")?),
                format!("{:?}", records::field(&event.envelope, "payload")?)
            );
        }
    }
    Ok(())
}
