use skidway_core::control::{Control, Notice};
use skidway_core::{Fault, Ledger, next_by_clock, now};
use skidway_kafka::{Link, Tail};

use crate::{Checkpoint, StateLog, StateWriter};

/// The right to extract a source, and what its last holder left.
pub(super) struct Claim {
    pub generation: u64,
    pub ledger: Ledger,
    pub writer: StateWriter,
    pub restored: Option<(u64, Checkpoint)>,
}

/// `own` is the last generation that this process claimed. If a newer one has come since, it has lost.
pub(super) fn claim(link: &mut Link, source: &str, own: &mut Option<u64>) -> Result<Claim, Fault> {
    let (mut ledger, mut log) = (Ledger::default(), StateLog::new(source));
    let mut state = Tail::open(&link.cluster, link.cluster.topics.state())?;
    link.update(&mut ledger)?;
    state.read_all(&link.cluster, |record| log.read(record))?;
    log.ensure_readable()?;

    let announced = ledger.sources.get(source).map_or(0, |source| source.generation);
    let newest = announced.max(log.claimed());
    if own.is_some_and(|own| newest > own) {
        return Err(superseded(source));
    }
    let generation = *own.insert(next_by_clock(newest.max(own.unwrap_or(0)), now()));
    let end = link.journal.append(&link.cluster.topics.state(), [log.claim(generation)])?;
    state.read_below(end - 1, |record| log.read(record))?;
    if log.claimed() >= generation {
        return Err(superseded(source));
    }
    let (writer, restored) = log.succeed(generation);

    let started =
        Control::Notice { source: source.to_owned(), generation, notice: Notice::Started };
    let end = link.journal.publish([started])?;
    link.control.read_below(end, |record| ledger.read(record))?;
    Ok(Claim { generation, ledger, writer, restored })
}

pub(super) fn superseded(source: &str) -> Fault {
    Fault::fatal(
        "superseded",
        format!("a newer extractor has claimed source {source}"),
        "Run one extractor for each source. This one has stopped, and nothing is lost.",
    )
}
