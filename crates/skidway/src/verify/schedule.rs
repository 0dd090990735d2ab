//! Verifies a source's tables whenever they are due. When that is, the control topic says, so a
//! restart neither repeats a round nor puts one off.

use std::collections::BTreeMap;
use std::time::Duration;

use skidway_config::{Config, Verify};
use skidway_core::control::Verdict;
use skidway_core::{Backoff, Fault, Ledger, Millis, Origin, Signal, TableLedger, now};
use skidway_verify::{Checked, Options, Pipeline};

use super::Report;
use super::round::Round;
use crate::call::{Call, is_named};
use crate::http::Board;
use crate::ledger::is_replicated;
use crate::output::Output;
use crate::warehouses;

const LONGEST_REST: Duration = Duration::from_secs(15);
/// A table that was skipped or could not be compared is due again after this, if that is sooner.
const RETRY: Duration = Duration::from_hours(1);

/// By destination and target.
pub type Tallies = BTreeMap<(String, String), Tally>;

/// The last verifications of a target's source tables.
#[derive(Debug, Default)]
pub struct Tally {
    pub verdicts: BTreeMap<Verdict, u64>,
    pub wrong_rows: u64,
    pub oldest: Option<Millis>,
}

struct Schedule<'a> {
    config: &'a Config,
    source: &'a str,
    settings: &'a Verify,
    destinations: Vec<&'a str>,
}

/// Nothing that goes wrong here ends the service.
pub fn run(config: &Config, source: &str, board: &Board) {
    let Some(settings) = &config.sources[source].verify else { return };
    let destinations = warehouses::select(config, &settings.destination).unwrap_or_default();
    let (schedule, mut backoff) =
        (Schedule { config, source, settings, destinations }, Backoff::PROBE);
    while let Err(fault) = schedule.follow(board, &mut backoff)
        && !board.stopping.is_raised()
    {
        tracing::warn!(code = fault.code, "cannot verify: {fault}");
        board.stopping.wait(backoff.next_delay());
    }
}

impl Schedule<'_> {
    fn follow(&self, board: &Board, backoff: &mut Backoff) -> Result<(), Fault> {
        let mut pipeline = Pipeline::open(self.config, board.stopping.clone(), |_| {})?;
        self.warn_of_idle_patterns(pipeline.ledger());
        while !board.stopping.is_raised() {
            for destination in &self.destinations {
                pipeline.refresh()?;
                board.post_verified(self.source, self.tallies(pipeline.ledger()));
                let due = self.due(pipeline.ledger(), destination, now());
                if !due.is_empty() {
                    self.verify(&mut pipeline, destination, &due, &board.stopping)?;
                }
            }
            pipeline.refresh()?;
            board.post_verified(self.source, self.tallies(pipeline.ledger()));
            backoff.reset();
            board.stopping.wait(LONGEST_REST.min(self.settings.every));
        }
        Ok(())
    }

    fn verify(
        &self,
        pipeline: &mut Pipeline,
        destination: &str,
        tables: &[Origin],
        stop: &Signal,
    ) -> Result<(), Fault> {
        let Verify { sample, max_rows_per_second, repair, .. } = *self.settings;
        let round = Round {
            config: self.config,
            options: Options { sample, max_rows_per_second },
            repairs: repair,
            timeout: None,
        };
        let (mut unused, mut report) = (Vec::new(), Report::default());
        let call = Call {
            config: self.config,
            out: Output::buffer(&mut unused, 0),
            abandoned: stop.clone(),
            is_remote: true,
        };
        round.run(&call, pipeline, destination, tables, |_, _| {}, &mut report)?;
        let is_amiss =
            |it: &&Checked| matches!(it.verification.verdict, Verdict::Different | Verdict::Failed);
        for checked in report.before_repair.iter().chain(&report.tables).filter(is_amiss) {
            tracing::warn!(table = %checked.origin().name, destination, "verified: {}", checked.verification);
        }
        let equal =
            report.tables.iter().filter(|it| it.verification.verdict == Verdict::Equal).count();
        tracing::info!(
            destination,
            tables = tables.len(),
            equal,
            repairs_tried = report.before_repair.len(),
            "verified"
        );
        Ok(())
    }

    fn warn_of_idle_patterns(&self, ledger: &Ledger) {
        let known = ledger.sources.get(self.source).into_iter().flat_map(|it| it.tables.keys());
        for pattern in self.settings.tables.iter().filter(|_| known.clone().next().is_some()) {
            if !known.clone().any(|name| pattern.matches(name)) {
                tracing::warn!(
                    code = "pattern_matches_nothing",
                    "`{pattern}`, under verify.tables, matches no table that is replicated"
                );
            }
        }
    }

    fn tables<'l>(&self, ledger: &'l Ledger) -> impl Iterator<Item = (Origin, &'l TableLedger)> {
        let patterns = &self.settings.tables;
        let is_wanted = move |(origin, table): &(Origin, &TableLedger)| {
            origin.source == self.source && is_replicated(table) && is_named(patterns, &origin.name)
        };
        ledger.tables().map(|(origin, _, table)| (origin, table)).filter(is_wanted)
    }

    /// Once any is due, so are those that soon will be, as tenants share the warehouse's scan.
    fn due(&self, ledger: &Ledger, destination: &str, now: Millis) -> Vec<Origin> {
        let share_of_interval = |origin: &Origin, table: &TableLedger| {
            let Some(last) = table.verification_in(destination) else {
                let applied = ledger
                    .report_on(destination, table.topic())?
                    .applied(table.topic(), &origin.source)?;
                return (table.is_whole_in(destination) && applied.offset > table.state_offset)
                    .then_some(1.0);
            };
            let every = match last.verdict {
                Verdict::Equal | Verdict::Different => self.settings.every,
                Verdict::Skipped | Verdict::Failed => self.settings.every.min(RETRY),
            };
            Some(now.abs_diff(last.time) as f64 / every.as_millis() as f64)
        };
        let tables = self
            .tables(ledger)
            .filter_map(|(origin, table)| Some((share_of_interval(&origin, table)?, origin)));
        let mut tables = Vec::from_iter(tables.filter(|(share, _)| *share >= 0.5));
        if tables.iter().all(|(share, _)| *share < 1.0) {
            tables.clear();
        }
        tables.into_iter().map(|(_, origin)| origin).collect()
    }

    fn tallies(&self, ledger: &Ledger) -> Tallies {
        let mut tallies = Tallies::new();
        for (_, table) in self.tables(ledger) {
            for &destination in &self.destinations {
                let Some((last, shape)) = table.verification_in(destination).zip(table.newest())
                else {
                    continue;
                };
                let tally = tallies
                    .entry((destination.to_owned(), shape.route.target.to_string()))
                    .or_default();
                *tally.verdicts.entry(last.verdict).or_default() += 1;
                tally.wrong_rows += last.wrong_rows();
                tally.oldest = Some(tally.oldest.map_or(last.time, |it| it.min(last.time)));
            }
        }
        tallies
    }
}
