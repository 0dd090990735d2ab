//! `skidway adopt`: takes over tables that another tool has filled.

mod appraisal;
mod render;

use std::collections::BTreeSet;
use std::time::Duration;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skidway_core::control::{Control, State, Verdict};
use skidway_core::{Ledger, Origin, Pattern};
use skidway_kafka::{Cluster, Link};

use self::appraisal::{Appraisal, Step, appraise};
use crate::call::{Call, is_named, only_one, parse_duration, select};
use crate::exit::Failure;
use crate::output::{note, printable};
use crate::plan::Capture;
use crate::{ledger, verify, wait, warehouses};

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Adopt")]
pub struct Request {
    /// As database.table in MySQL; * works in both parts
    #[arg(required = true)]
    tables: Vec<Pattern>,
    /// Only on this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Needed if the config has several
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
    /// Only have their changes streamed to Kafka, with no copy. The other tool may go on writing
    #[arg(long, conflicts_with = "yes")]
    #[serde(default)]
    prepare: bool,
    /// Take them over, verify them and repair what differs. Stop the other tool first
    #[arg(long)]
    #[serde(default)]
    yes: bool,
    /// The longest to wait for the services, at each step [default: no limit]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Adopted")]
pub struct Report {
    destination: String,
    tables: Vec<Appraisal>,
    /// With `yes`, of the tables that were taken over.
    verified: Option<verify::Report>,
    message: &'static str,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let config = call.config;
    if request.tables.is_empty() || (request.prepare && request.yes) {
        return Err(Failure::usage("name some tables, and at most one of `prepare` and `yes`"));
    }
    let destination = only_one("destination", warehouses::select(config, &request.destination)?)?;
    let sources = select("source", &config.sources, &request.source)?;
    let limit = parse_duration(&request.timeout)?;
    let ledger = ledger::read(&Cluster::connect(config)?)?;
    let capture = Capture::read(config, Some(&ledger))?;
    capture.vet(&request.tables)?;
    let is_wanted = |origin: &Origin| {
        sources.contains(&&*origin.source) && is_named(&request.tables, &origin.name)
    };
    let tables = appraise(config, destination, &ledger, &capture.tables, is_wanted)?;
    let count = |step| tables.iter().filter(|it| it.step == step).count();
    let (refused, pending) = (count(Step::Refuse), count(Step::Adopt) + count(Step::Verify));
    let message = match request {
        _ if refused > 0 => {
            "Nothing was changed. Mend the tables that do not fit, or leave them out."
        }
        _ if pending == 0 => "There is nothing to adopt.",
        Request { prepare: true, .. } => {
            "That is recorded. Start the services, let the other tool catch up, stop it, and run this with --yes."
        }
        Request { yes: true, .. } => "",
        _ => {
            "Nothing was changed. Go on with --prepare, or once the other tool is stopped, with --yes."
        }
    };
    let mut report = Report { destination: destination.into(), tables, verified: None, message };
    if refused == 0 && pending > 0 && (request.prepare || request.yes) {
        Link::open(config)?.journal.publish(report.records(request.yes))?;
        if request.yes {
            report.verified = Some(take_over(call, &report, limit)?);
        }
    }
    call.out.show(&report, || render::render(&report))?;

    let checked = report.verified.iter().flat_map(|it| &it.tables);
    match (refused, checked.filter(|it| it.verification.verdict != Verdict::Equal).count()) {
        (0, 0) => Ok(()),
        (0, unproven) => Err(Failure::new(vec![format!(
            "tables that are adopted, and not shown to be equal: {unproven}. See `skidway dlq list` for rows that cannot be delivered, and run `skidway verify --repair`"
        )])),
        _ => Err(Failure::new(vec![format!("tables that cannot be adopted: {refused}")])),
    }
}

impl Report {
    fn records(&self, hands_over: bool) -> Vec<Control> {
        let mut records = Vec::new();
        for table in &self.tables {
            records
                .extend(table.goes_without_copy.then(|| Control::Adopt { origin: table.origin() }));
            records.extend(table.handover.clone().filter(|_| hands_over).map(|handover| {
                let (origin, destination) = (table.origin(), self.destination.clone());
                Control::Handover { origin, destination, handover }
            }));
        }
        records
    }
}

fn take_over(
    call: &Call<'_>,
    Report { destination, tables, .. }: &Report,
    limit: Option<Duration>,
) -> Result<verify::Report, Failure> {
    let pending = tables.iter().filter(|it| matches!(it.step, Step::Adopt | Step::Verify));
    let origins = BTreeSet::from_iter(pending.map(Appraisal::origin));
    let tell = |text| {
        if !call.is_remote {
            note(text);
        }
    };
    tell("that is recorded. Waiting for the services: start them, if they are not running");
    let unfinished = |failure: Failure| {
        let mut reasons = failure.into_reasons();
        reasons.push("the adoption is recorded, and goes on. Run this again to finish it".into());
        Failure::new(reasons)
    };
    wait::poll(call, limit, |ledger| is_captured(ledger, &origins)).map_err(unfinished)?;
    wait::until_loaded(call, destination, &origins, limit.unwrap_or(Duration::MAX))
        .map_err(unfinished)?;
    tell("the tables are being loaded. Comparing them with MySQL");
    verify::mend(call, destination, &Vec::from_iter(origins), limit)
}

fn is_captured(ledger: &Ledger, origins: &BTreeSet<Origin>) -> wait::Verdict {
    let is_unknown = |origin: &&Origin| {
        let status = ledger.table(origin).and_then(|table| table.status.as_ref());
        status.is_none_or(|status| status.state == State::Excluded)
    };
    origins.iter().find(is_unknown).map_or(wait::Verdict::Done, |origin| {
        let reason = format!("no extractor has captured {origin}: run one with this config");
        wait::Verdict::Waiting(printable(&reason))
    })
}
