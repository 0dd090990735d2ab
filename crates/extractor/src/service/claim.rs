use skidway_config::Config;
use skidway_core::control::{Control, Notice};
use skidway_core::{Fault, Ledger, Writer, next_by_clock, now};
use skidway_kafka::{Cluster, Journal, Link, Tail};

use crate::{Checkpoint, StateLog, StateWriter};

/// The right to extract a source, and what its last holder left.
pub(super) struct Claim {
    pub generation: u64,
    pub previous_generation: u64,
    pub link: Link,
    pub ledger: Ledger,
    pub writer: StateWriter,
    pub restored: Option<(u64, Checkpoint)>,
}

/// `own` is the last generation that this process claimed. If a newer one has come since, it has lost.
pub(super) fn claim(config: &Config, source: &str, own: &mut Option<u64>) -> Result<Claim, Fault> {
    let cluster = Cluster::connect(config)?;
    cluster.open_own_topics()?;
    let (mut control, mut ledger) =
        (Tail::open(&cluster, cluster.topics.control())?, Ledger::default());
    control.update(&cluster, &mut ledger)?;
    let (mut state, mut log) =
        (Tail::open(&cluster, cluster.topics.state())?, StateLog::new(source));
    state.read_all(&cluster, |record| log.read(record))?;
    log.ensure_readable()?;

    let previous_generation = ledger.sources.get(source).map_or(0, |source| source.generation);
    let newest = previous_generation.max(log.claimed());
    if own.is_some_and(|own| newest > own) {
        return Err(superseded(source));
    }
    let generation = *own.insert(next_by_clock(newest.max(own.unwrap_or(0)), now()));
    let identity = Writer { source, generation };
    let end = Journal::new(&cluster, identity)?
        .append(&cluster.topics.state(), [log.claim(generation)])?;
    state.read_below(end - 1, |record| log.read(record))?;
    if log.claimed() >= generation {
        return Err(superseded(source));
    }
    let (writer, restored) = log.succeed(generation);

    let mut link = Link::new(cluster, control, identity)?;
    let end = link.journal.publish([Control::Notice {
        source: source.to_owned(),
        generation,
        notice: Notice::Started,
    }])?;
    link.control.read_below(end, |record| ledger.read(record))?;
    Ok(Claim { generation, previous_generation, link, ledger, writer, restored })
}

pub(super) fn superseded(source: &str) -> Fault {
    Fault::fatal(
        "superseded",
        format!("a newer extractor has claimed source {source}"),
        "Run one extractor for each source. This one has stopped, and nothing is lost.",
    )
}
