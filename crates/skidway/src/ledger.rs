//! The control topic, for the commands that only report.

use skidway_config::Config;
use skidway_core::control::State;
use skidway_core::{Fault, Ledger, SourceLedger, TableLedger};
use skidway_kafka::{Cluster, Tail};

/// What the topic says now. It creates nothing, so a pipeline that never ran has an empty ledger.
pub fn read(cluster: &Cluster) -> Result<Ledger, Fault> {
    let (topic, mut ledger) = (cluster.topics.control(), Ledger::default());
    if cluster.span(&topic)?.is_some() {
        Tail::open(cluster, topic)?.read_all(cluster, |record| ledger.read(record))?;
    }
    // An extractor that is catching up publishes states, but no watermark yet.
    ledger.sources.values_mut().for_each(SourceLedger::settle);
    Ok(ledger)
}

/// Whether an extractor has captured the table, and it is neither dropped nor excluded.
pub fn is_replicated(table: &TableLedger) -> bool {
    table.status.as_ref().is_some_and(|it| !matches!(it.state, State::Dropped | State::Excluded))
}

/// A ledger that is brought up to date again and again.
pub struct Follower {
    cluster: Cluster,
    control: Tail,
    pub ledger: Ledger,
}

impl Follower {
    pub fn open(config: &Config) -> Result<Self, Fault> {
        let cluster = Cluster::connect(config)?;
        let topic = cluster.topics.control();
        if cluster.span(&topic)?.is_none() {
            let cause = "no service of this pipeline has run yet";
            return Err(Fault::transient("never_run", cause, "Start them."));
        }
        Ok(Self { control: Tail::open(&cluster, topic)?, cluster, ledger: Ledger::default() })
    }

    /// `watch` sees the ledger after each record.
    pub fn update(&mut self, mut watch: impl FnMut(&Ledger)) -> Result<(), Fault> {
        self.control.read_all(&self.cluster, |record| {
            self.ledger.read(record);
            watch(&self.ledger);
        })
    }
}
