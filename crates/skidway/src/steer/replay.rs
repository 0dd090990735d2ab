//! `skidway replay`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use skidway_core::control::{Control, Order, Replay, State};
use skidway_core::{Address, Ledger, Millis, Offsets, Pattern, now};
use skidway_kafka::{Cluster, Reader};

use super::{Chosen, choose, open, report};
use crate::call::{Call, only_one, parse_duration, select};
use crate::exit::Failure;
use crate::ledger::is_replicated;
use crate::output::printable;
use crate::status::summarize;
use crate::wait::{Verdict, poll};

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Replay")]
pub struct Request {
    /// As database.table; * works in both parts
    #[arg(required = true)]
    tables: Vec<Pattern>,
    /// Needed if the config has several
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
    /// `earliest` rebuilds each table. A time in UTC, such as 2026-01-31T12:00:00Z, or an age,
    /// such as 2h, applies the changes since then again [default: earliest]
    #[arg(long, value_name = "earliest|TIME")]
    from: Option<String>,
    /// Return once the tables have been rebuilt
    #[arg(long)]
    #[serde(default)]
    wait: bool,
    /// Wait, but fail after this long, such as 30m. The replay goes on
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let destination = only_one(
        "destination",
        select("destination", &call.config.destinations, &request.destination)?,
    )?;
    let since = request.from.as_deref().map_or(Ok(None), |text| parse_start(text, now()))?;
    let limit = parse_duration(&request.timeout)?;
    let (link, ledger) = open(call.config)?;
    let tables =
        choose(&ledger, &request.tables, "that is replicated and has a topic", |_, table| {
            table.topic().is_some() && is_replicated(table)
        })?;

    // Other source tables may share a topic with those that were named.
    let mut topics: BTreeMap<_, _> =
        tables.iter().filter_map(|(_, table)| Some((table.topic()?, Vec::new()))).collect();
    for (origin, _, table) in ledger.tables() {
        table
            .topic()
            .and_then(|topic| topics.get_mut(topic))
            .into_iter()
            .for_each(|it| it.push((origin.clone(), table)));
    }
    let (mut orders, mut refusals) = (Vec::new(), Vec::new());
    for (topic, members) in &topics {
        match prepare(&link.cluster, &ledger, topic, members, since)? {
            Ok(replay) => orders.push(Control::Order {
                destination: destination.to_owned(),
                topic: (*topic).to_owned(),
                order: Order::Replay(replay),
            }),
            Err(refusal) => refusals.push(printable(&refusal)),
        }
    }
    if !refusals.is_empty() {
        refusals.push("nothing was replayed".into());
        return Err(Failure::new(refusals));
    }
    link.journal.publish(orders)?;

    let count = topics.len();
    let message = match request.wait || limit.is_some() {
        true => {
            poll(call, limit, |ledger| judge(call, ledger, destination, &topics))?;
            format!("Tables replayed into {destination}: {count}.")
        }
        false => format!(
            "Tables to replay into {destination}: {count}. That is recorded, and begins as soon as \
             their sink is running. They show as `loading` until it is done."
        ),
    };
    report(call, &tables, message)
}

/// The inner error says why the topic cannot be replayed.
fn prepare(
    cluster: &Cluster,
    ledger: &Ledger,
    topic: &str,
    members: &[Chosen<'_>],
    since: Option<Millis>,
) -> Result<Result<Replay, String>, Failure> {
    let (mut lives, mut partitions) = (BTreeMap::new(), BTreeMap::new());
    for (origin, table) in members.iter().filter(|(_, table)| !table.is_purged()) {
        let state = table.status.as_ref().map(|status| status.state);
        if let Some(state @ (State::Copying | State::Paused)) = state.filter(|_| since.is_none()) {
            return Ok(Err(format!(
                "{origin} is {state}, so its topic may not have all of its rows. Replay it once it is live"
            )));
        }
        if table.lacks_first_copy() && since.is_none() {
            return Ok(Err(format!(
                "{origin} was adopted, so its topic has only its changes. Copy it from MySQL \
                 instead: skidway backfill start {} [replay_impossible]",
                origin.name
            )));
        }
        let source = &ledger.sources[&origin.source];
        let partition = table.newest().map_or(0, |shape| shape.partition());
        let mark = source.end_of(&Address::join(topic, partition));
        lives.extend(mark.map(|mark| (Address::join(&origin.source, partition), mark.life)));
        let (needs_from, end) = partitions.entry(partition).or_insert((i64::MAX, 0));
        *end = mark.map_or(0, |mark| mark.offset).max(*end);
        *needs_from = table.needs_from(source).min(*needs_from);
    }
    let lost = |what: &str| {
        let name = &members[0].0.name;
        Ok(Err(format!(
            "topic {topic} no longer has {what}. Copy it from MySQL instead: \
             skidway backfill start {name} [replay_impossible]"
        )))
    };
    let mut from = Offsets::default();
    for (partition, (needs_from, end)) in partitions {
        let address = Address::join(topic, partition);
        let Some(span) = cluster.span(&address)?.filter(|span| span.end >= end) else {
            return lost("the records that were written to it");
        };
        let is_cut = span.start > needs_from;
        *from.at(partition) = match since {
            None if is_cut => return lost("every row of its table, as retention has removed some"),
            None => 0,
            Some(time) => match Reader::offset_at(cluster, &address, time)?.unwrap_or(span.end) {
                offset if is_cut && offset <= span.start => {
                    return lost("the changes from that time");
                }
                offset => offset,
            },
        };
    }
    let from = since.map(|_| from);
    Ok(Ok(Replay { id: format!("{:032x}", fastrand::u128(..)), from, lives }))
}

fn judge<T>(
    call: &Call<'_>,
    ledger: &Ledger,
    destination: &str,
    topics: &BTreeMap<&str, T>,
) -> Verdict {
    let summary = summarize(call.config, ledger, now());
    let tables = summary
        .tables
        .iter()
        .filter(|it| it.topic.as_deref().is_some_and(|it| topics.contains_key(it)));
    let has_seen_order = |topic: &str| {
        let report = ledger.report_on(destination, Some(topic)).and_then(|it| it.topics.get(topic));
        let order = ledger.steering(destination, topic).replay.map(|replay| replay.id);
        report.is_some_and(|report| report.replay_seen == order)
    };
    let verdicts = tables.flat_map(|table| {
        let here = table.destinations.iter().filter(|it| it.name == destination);
        here.map(move |here| match here.state {
            State::Paused if table.topic.as_deref().is_some_and(has_seen_order) => {
                Verdict::Failed(vec![here.describe(table)])
            }
            State::Paused | State::Loading | State::Copying => {
                Verdict::Waiting(here.describe(table))
            }
            State::Live | State::Dropped | State::Excluded => Verdict::Done,
        })
    });
    verdicts.fold(Verdict::Done, Verdict::and)
}

/// None for the topic's start.
fn parse_start(text: &str, now: Millis) -> Result<Option<Millis>, Failure> {
    if text == "earliest" {
        return Ok(None);
    }
    let ago = humantime::parse_duration(text)
        .ok()
        .map(|age| now.saturating_sub(age.as_millis() as Millis));
    let instant = || {
        let time = humantime::parse_rfc3339_weak(text)
            .or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")));
        Some(time.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis() as Millis)
    };
    ago.or_else(instant).filter(|&time| time <= now).map(Some).ok_or_else(|| {
        Failure::usage(format!(
            "cannot replay from `{}`: write `earliest`, a past time in UTC such as \
             2026-01-31T12:00:00Z, or an age such as 2h",
            printable(text)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_earliest_a_past_time_or_an_age() {
        const NOW: Millis = 1_700_000_000_000;
        for (text, expected) in [
            ("earliest", Some(None)),
            ("2h", Some(Some(NOW - 7_200_000))),
            ("2023-11-14T22:13:19Z", Some(Some(NOW - 1000))),
            ("2023-11-14", Some(Some(1_699_920_000_000))),
            ("2023-11-14T22:13:19+02:00", None),
            ("2030-01-01", None),
            ("yesterday", None),
        ] {
            assert_eq!(parse_start(text, NOW).ok(), expected, "{text}");
        }
    }
}
