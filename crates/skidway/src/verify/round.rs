//! One verification of some tables in one destination, with their repair.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use skidway_config::Config;
use skidway_core::control::{State, Verdict, Verification};
use skidway_core::{Fault, Origin, now};
use skidway_verify::{Checked, Options, Pipeline, Verifier, repair};

use super::Report;
use crate::call::Call;
use crate::status::summarize;
use crate::{wait, warehouses};

const REPAIR_PATIENCE: Duration = Duration::from_hours(1);

pub struct Round<'a> {
    pub config: &'a Config,
    pub options: Options,
    pub repairs: bool,
    pub timeout: Option<Duration>,
}

impl<'a> Round<'a> {
    pub fn run(
        &self,
        call: &Call<'_>,
        pipeline: &mut Pipeline,
        destination: &str,
        tables: &[Origin],
        progress: impl FnMut(&Origin, u64) + 'a,
        report: &mut Report,
    ) -> Result<(), Fault> {
        let warehouse = warehouses::open(self.config, destination)?;
        let mut verifier = Verifier::new(self.config, pipeline, self.options, progress)?;
        let mut paused = self.paused(pipeline, destination);
        let held = Vec::from_iter(tables.iter().filter_map(|origin| {
            let verification = Verification::new(Verdict::Failed, Some(paused.remove(origin)?));
            Some(Checked::new(origin, destination, verification))
        }));
        pipeline.record(&held)?;
        let held_origins = BTreeSet::from_iter(held.iter().map(Checked::origin));
        let tables = Vec::from_iter(tables.iter().filter(|it| !held_origins.contains(it)).cloned());
        let mut checked = verifier.verify(pipeline, (destination, &*warehouse), &tables)?;

        let is_wrong =
            |it: &mut Checked| self.repairs && it.verification.verdict == Verdict::Different;
        let mut wrong = Vec::from_iter(checked.extract_if(.., is_wrong));
        if !wrong.is_empty() {
            wrong.iter().try_for_each(|it| repair(pipeline, it))?;
            let origins = BTreeSet::from_iter(wrong.iter().map(Checked::origin));
            match self.await_repair(call, pipeline, destination, &origins) {
                Ok(()) => {
                    let mut again = verifier.verify(
                        pipeline,
                        (destination, &*warehouse),
                        &Vec::from_iter(origins),
                    )?;
                    for (now, before) in again.iter_mut().zip(&wrong) {
                        if now.verification.verdict == Verdict::Skipped {
                            let why = now.verification.reason.take().unwrap_or_default();
                            now.clone_from(before);
                            now.verification.reason = Some(format!(
                                "its repair was loaded, and cannot be confirmed: {why}"
                            ));
                        } else {
                            now.verification.found_before_repair = before.verification.wrong_rows();
                        }
                    }
                    report.before_repair.append(&mut wrong);
                    wrong = again;
                }
                Err(why) => {
                    let reason = format!("its repair is recorded, and has not been loaded: {why}");
                    wrong.iter_mut().for_each(|it| it.verification.reason = Some(reason.clone()));
                }
            }
            pipeline.record(&wrong)?;
        }
        let mut all = [held, checked, wrong].concat();
        all.sort_by_cached_key(Checked::origin);
        report.tables.extend(all);
        Ok(())
    }

    /// With their reasons.
    fn paused(&self, pipeline: &Pipeline, destination: &str) -> BTreeMap<Origin, String> {
        let tables = summarize(self.config, pipeline.ledger(), now()).tables;
        let paused = tables.iter().filter_map(|table| {
            let here = table
                .destinations
                .iter()
                .find(|it| it.name == destination && it.state == State::Paused)?;
            let reason = here.reason.as_ref().or(table.reason.as_ref());
            Some((table.origin(), format!("it is paused: {}", reason.map_or("", String::as_str))))
        });
        paused.collect()
    }

    fn await_repair(
        &self,
        call: &Call<'_>,
        pipeline: &mut Pipeline,
        destination: &str,
        tables: &BTreeSet<Origin>,
    ) -> Result<(), String> {
        for source in BTreeSet::from_iter(tables.iter().map(|it| &it.source)) {
            pipeline.await_extractor(source, |_| false).map_err(|fault| fault.cause)?;
        }
        let writing =
            |origin| self.config.destinations[destination].writing(&self.config.rules, origin);
        let tick = tables.iter().map(|it| writing(it).flush_every).max().unwrap_or_default();
        let limit = self.timeout.unwrap_or(REPAIR_PATIENCE + 2 * tick);
        wait::until_loaded(call, destination, tables, limit)
            .map_err(|it| it.into_reasons().join("; "))
    }
}
