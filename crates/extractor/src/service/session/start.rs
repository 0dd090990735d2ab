//! What a generation does before its loop, and after it.

use std::time::Duration;

use skidway_config::Config;
use skidway_core::{Fault, Finding, now};
use skidway_envelope::Records;
use skidway_kafka::{Link, Producer};
use skidway_mysql::Source;
use skidway_shaping::Rulebook;
use tokio::task::JoinSet;

use super::Session;
use super::rows::Prepared;
use crate::service::claim::{Claim, claim};
use crate::service::codecs::Codecs;
use crate::service::databases::Lister;
use crate::service::{Controls, Memory, check, footing};
use crate::{Extractor, Settings, Start};

/// Longer than the queue takes to drain: librdkafka spins while it holds records that are overdue.
const LINGER: Duration = Duration::from_millis(40);

pub(in crate::service) async fn run(
    config: &Config,
    source: &str,
    mysql: &Source,
    memory: &mut Memory,
    controls: &Controls,
) -> Result<Vec<String>, Fault> {
    preflight(config, source, mysql, memory.generation.is_none()).await?;
    let settings = &config.sources[source];
    let (mut rulebook, lister) =
        (Rulebook::new(config)?, Lister::new(config, source, mysql, &controls.ask));
    let databases = match &lister {
        Some(lister) => Some(lister.list().await),
        None => None,
    };
    let mut link = Link::open(config)?;
    if memory.generation.is_none() {
        link.warn_of_policies();
    }
    let mut producer = Producer::new(&link.cluster, settings.memory / 4, LINGER)?;
    let Claim { generation, mut ledger, writer, restored } =
        claim(&mut link, source, &mut memory.generation)?;
    producer.sign(source, generation);
    let (captured, name) = (config.clone(), source.to_owned());
    rulebook.recall(&ledger);
    ledger.sources.retain(|name, _| name == source);
    let own_ledger = ledger.sources.entry(source.to_owned()).or_default();
    let footing =
        footing::find(mysql, restored.as_ref(), own_ledger, memory, settings.on_gap).await?;
    let machine = Extractor::start(Start {
        settings: Settings {
            capture: Box::new(move |table| captured.table_settings(&name, table)),
            rulebook,
            // So that one chunk is no more than a second's worth.
            chunk_rows: settings
                .backfill
                .chunk_rows
                .min(settings.backfill.max_rows_per_second.unwrap_or(u64::MAX)),
            max_rows_per_second: settings.backfill.max_rows_per_second,
            max_replica_lag: settings.backfill.max_replica_lag,
            repair_rows_per_second: settings.backfill.repair_rows_per_second,
            parallel: settings.backfill.parallel,
            approve_above_rows: settings.backfill.approve_above_rows,
            chunk_memory: settings.memory / 8,
            queue_memory: settings.memory / 4,
        },
        restored,
        footing,
        ledger: own_ledger,
        head: mysql.head().await?,
        databases,
        now: now(),
    });
    tracing::info!(generation, position = %machine.bookmark().position, "extractor started");
    let codecs = Codecs::new(&config.name, source, mysql);
    let (tasks, now) = (JoinSet::new(), now());
    let mut session = Session {
        source,
        generation,
        machine,
        mysql,
        codecs,
        prepared: Prepared::default(),
        records: Records::default(),
        lister,
        tasks,
        is_reading_keys: false,
        producer,
        link,
        ledger,
        writer,
        memory,
        now,
        retention: mysql.binlog_retention().await?,
    };

    let interruption = session.follow(controls).await?;
    session.flush().await?;
    match interruption {
        Some(fault) => Err(session.memory.note(fault, session.machine.bookmark().position)),
        None => Ok(session
            .machine
            .paused()
            .into_iter()
            .map(|(name, reason)| format!("{name} on {source} is paused: {reason}"))
            .chain(session.machine.list_trouble())
            .collect()),
    }
}

async fn preflight(
    config: &Config,
    source: &str,
    mysql: &Source,
    is_first: bool,
) -> Result<(), Fault> {
    let mut findings = mysql.preflight().await?;
    if let Some(Finding::Problem { code, cause, fix }) =
        findings.iter().find(|finding| finding.is_problem())
    {
        return Err(Fault::fatal(code, cause, fix));
    }
    if is_first {
        findings.iter().for_each(|advice| tracing::info!("{advice}"));
        findings = check::unmatched_patterns(&config.sources[source], &mysql.list_tables().await?);
        findings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }
    Ok(())
}
