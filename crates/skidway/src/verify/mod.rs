//! `skidway verify`.

mod render;
mod round;
pub mod schedule;

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skidway_config::Percent;
use skidway_core::control::Verdict;
use skidway_core::{Fault, Origin, Pattern};
use skidway_verify::{Checked, Options, Pipeline};

pub use self::render::render;
use self::round::Round;
use crate::call::{Call, parse_duration, select};
use crate::exit::Failure;
use crate::ledger::is_replicated;
use crate::output::note;
use crate::{steer, warehouses};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Verify")]
pub struct Request {
    /// As database.table; * works in both parts [default: all]
    #[serde(default)]
    tables: Vec<Pattern>,
    /// Only on this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only in this destination
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
    /// Have the wrong rows read again, wait for their load, and verify once more
    #[arg(long)]
    #[serde(default)]
    repair: bool,
    /// Read about this share of each table, such as 10%. Extra rows are then not found
    #[arg(long, value_name = "PERCENT")]
    #[schemars(with = "Option<String>")]
    sample: Option<Percent>,
    /// Read MySQL no faster [default: the source's backfill.max_rows_per_second]
    #[arg(long, value_name = "ROWS")]
    max_rows_per_second: Option<NonZeroU64>,
    /// The longest to wait for a repair to be loaded [default: 1h and two ticks]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Verified")]
pub struct Report {
    /// How each table stands in each destination, after any repair.
    pub tables: Vec<Checked>,
    /// What was found before, of the tables for which a repair was asked.
    pub before_repair: Vec<Checked>,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let config = call.config;
    let sources = select("source", &config.sources, &request.source)?;
    let destinations = warehouses::select(config, &request.destination)?;
    let round = Round {
        config,
        options: Options {
            sample: request.sample,
            max_rows_per_second: request.max_rows_per_second.map(u64::from),
        },
        repairs: request.repair,
        timeout: parse_duration(&request.timeout)?,
    };
    let mut pipeline = open(call)?;
    let is_eligible =
        |origin: &Origin, table: &_| sources.contains(&&*origin.source) && is_replicated(table);
    let tables = match &request.tables[..] {
        [] => pipeline
            .ledger()
            .tables()
            .filter(|(origin, _, table)| is_eligible(origin, table))
            .map(|it| it.0)
            .collect(),
        patterns => Vec::from_iter(
            steer::choose(pipeline.ledger(), patterns, "that is replicated", is_eligible)?
                .into_iter()
                .map(|it| it.0),
        ),
    };
    if tables.is_empty() {
        return Err(Failure::new(vec![
            "no table has been replicated yet: see `skidway status`".into(),
        ]));
    }

    let report = compare(call, &round, &mut pipeline, &destinations, &tables)?;
    call.out.show(&report, || render(&report))?;

    let count =
        |verdict| report.tables.iter().filter(|it| it.verification.verdict == verdict).count();
    let reasons =
        [(Verdict::Different, "differ from MySQL"), (Verdict::Failed, "could not be verified")];
    let reasons = reasons.into_iter().filter(|(verdict, _)| count(*verdict) > 0);
    let reasons = Vec::from_iter(
        reasons.map(|(verdict, what)| format!("tables that {what}: {}", count(verdict))),
    );
    if reasons.is_empty() { Ok(()) } else { Err(Failure::new(reasons)) }
}

/// Verifies the tables, and repairs those that differ.
pub fn mend(
    call: &Call<'_>,
    destination: &str,
    tables: &[Origin],
    timeout: Option<Duration>,
) -> Result<Report, Failure> {
    let round = Round { config: call.config, options: Options::default(), repairs: true, timeout };
    Ok(compare(call, &round, &mut open(call)?, &[destination], tables)?)
}

fn open(call: &Call<'_>) -> Result<Pipeline, Fault> {
    Pipeline::open(call.config, call.abandoned.clone(), if call.is_remote { |_| {} } else { note })
}

fn compare<'a>(
    call: &Call<'_>,
    round: &Round<'a>,
    pipeline: &mut Pipeline,
    destinations: &[&'a str],
    tables: &[Origin],
) -> Result<Report, Fault> {
    let size = |origin| {
        let status = pipeline.ledger().table(origin)?.status.as_ref()?;
        Some(if status.copied_at > 0 { status.copied_rows } else { status.estimated_rows })
    };
    let share = round.options.sample.map_or(1.0, |it| it.0 / 100.0);
    let expected = (tables.iter().filter_map(size).sum::<u64>() as f64 * share) as u64;
    let (mut report, is_remote) = (Report::default(), call.is_remote);
    for &destination in destinations {
        let (mut last_note, mut read) = (Instant::now(), 0);
        let progress = move |origin: &Origin, rows| {
            read += rows;
            if last_note.elapsed() >= PROGRESS_INTERVAL && !is_remote {
                note(&format!(
                    "{destination}: {read} rows read of about {}, now in {origin}",
                    expected.max(read)
                ));
                last_note = Instant::now();
            }
        };
        round.run(call, pipeline, destination, tables, progress, &mut report)?;
    }
    Ok(report)
}
