//! Where each source table stands in the warehouse, for `_skidway_status` and for the report.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use skidway_core::control::{Applied, Report, State, TableReport};
use skidway_core::{Class, Fault, Ledger, Millis, Origin};
use skidway_warehouse::StatusRow;

use crate::feed::Feed;
use crate::plan::Plan;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Standing {
    pub row: StatusRow,
    pub dead_letters: u64,
    /// Whether the table is as its extractor says, so that the report need not list it.
    follows_source: bool,
}

pub(crate) struct Scene<'a> {
    pub ledger: &'a Ledger,
    pub plans: &'a [Plan<'a>],
    /// The sources in the config. If it has none, all count.
    pub configured: &'a BTreeSet<String>,
    pub awaiting_copy: &'a HashSet<Origin>,
    pub feeds: &'a HashMap<String, Feed>,
    /// How far each table had got, for those that have since fallen behind.
    pub previously_through: HashMap<&'a Origin, Option<Millis>>,
    /// Why the warehouse as a whole cannot be reached, if it cannot.
    pub outage: Option<&'a Fault>,
}

impl Scene<'_> {
    pub fn standings(&self) -> Vec<Standing> {
        let mut seats = HashMap::new();
        let unseen = Feed::default();
        for plan in self.plans {
            let feed = self.feeds.get(plan.topic).unwrap_or(&unseen);
            let loaded = feed.has_loaded(plan);
            seats.extend(plan.members.iter().map(|member| (&member.origin, Ok((feed, loaded)))));
            seats.extend(plan.outsiders.iter().map(|origin| (origin, Err(plan))));
        }

        let mut standings = Vec::new();
        for (origin, source, table) in self.ledger.tables() {
            let (Some(status), Some((_, watermark))) = (&table.status, &source.watermark) else {
                continue;
            };
            let seat = seats.get(&origin);
            let feed = seat.and_then(|seat| seat.ok()).map(|(feed, _)| feed);
            let paused = |fault: &Fault| Some((State::Paused, Some(fault.to_string())));
            let own = match (
                seat,
                source.unreadable.as_ref().or(table.unreadable.as_ref()),
                feed.and_then(|feed| feed.pause.as_ref()),
            ) {
                (_, Some(why), _) => paused(&why.fault(Class::Table, "a control record")),
                (Some(Err(_)), ..) if !self.is_configured(&origin) => Some((State::Excluded, None)),
                (Some(Err(plan)), ..) => paused(&plan.taken(&origin, &plan.members[0].origin)),
                (.., Some(pause)) => paused(&pause.fault),
                _ if status.state == State::Paused => None,
                (Some(Ok((_, false))), ..) => {
                    Some((State::Loading, self.outage.map(Fault::to_string)))
                }
                (None, ..) if status.state == State::Live => Some((State::Loading, None)),
                _ if status.state == State::Live && self.awaiting_copy.contains(&origin) => {
                    Some((State::Copying, Some("a copy has been asked for".to_owned())))
                }
                _ => None,
            };
            let (state, reason) =
                own.clone().unwrap_or_else(|| (status.state, status.reason.clone()));
            let name = feed.and_then(|feed| feed.table.clone());
            let complete_through = match state {
                _ if name.is_none() => None,
                State::Live => Some(watermark.source_time),
                _ => self.previously_through.get(&origin).copied().flatten(),
            };
            let dead_letters = feed.map_or(0, |feed| feed.progress.dead_letters);
            let reason = reason.or_else(|| dead_letter_note(dead_letters + status.dead_letters));
            let follows_source = own.is_none()
                && dead_letters == 0
                && (state == State::Live) == complete_through.is_some();
            let boundary = (state == State::Live).then_some(watermark.boundary);
            let row = StatusRow { origin, table: name, state, reason, complete_through, boundary };
            standings.push(Standing { row, dead_letters, follows_source });
        }
        standings
    }

    fn is_configured(&self, origin: &Origin) -> bool {
        self.configured.is_empty() || self.configured.contains(&origin.source)
    }

    pub fn report(
        &self,
        standings: &[Standing],
        destination: &str,
        behind: bool,
        now: Millis,
    ) -> Report {
        let applied = self.ledger.sources.iter().filter_map(|(name, source)| {
            let (offset, watermark) = source.watermark.as_ref()?;
            Some((name.clone(), Applied { offset: *offset, source_time: watermark.source_time }))
        });
        let exception = |Standing { row, dead_letters, .. }: &Standing| TableReport {
            origin: row.origin.clone(),
            state: row.state,
            reason: row.reason.clone(),
            complete_through: row.complete_through,
            dead_letters: *dead_letters,
        };
        Report {
            destination: destination.to_owned(),
            time: now,
            behind,
            sources: BTreeMap::from_iter(applied),
            exceptions: standings
                .iter()
                .filter(|standing| !standing.follows_source)
                .map(exception)
                .collect(),
        }
    }
}

fn dead_letter_note(count: u64) -> Option<String> {
    (count > 0).then(|| format!("records sent to the DLQ topic: {count}"))
}
