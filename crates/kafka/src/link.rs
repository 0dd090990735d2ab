use skidway_config::Config;
use skidway_core::{Fault, Ledger};
use skidway_envelope::DeadLetter;

use crate::schemas::SchemaStore;
use crate::{Cluster, Journal, Tail};

/// What both services hold of Kafka, besides their data: the control topic, schemas and the DLQ.
pub struct Link {
    pub cluster: Cluster,
    pub journal: Journal,
    pub control: Tail,
    schemas: SchemaStore,
}

impl Link {
    /// Connects, and creates whichever of Skidway's own topics are missing.
    pub fn open(config: &Config) -> Result<Self, Fault> {
        let cluster = Cluster::connect(config)?;
        let journal = Journal::new(&cluster)?;
        cluster.open_own_topics()?;
        let control = Tail::open(&cluster, cluster.topics.control())?;
        Ok(Self { cluster, journal, control, schemas: SchemaStore::default() })
    }

    /// Brings a ledger up to the control topic's end.
    pub fn update(&mut self, ledger: &mut Ledger) -> Result<(), Fault> {
        self.control.read_all(&self.cluster, |record| ledger.read(record))
    }

    pub fn schema_id(&mut self, schema: &str) -> Result<u32, Fault> {
        self.schemas.id_of(&self.cluster, &self.journal, schema)
    }

    pub fn dead_letter(&mut self, letters: &[DeadLetter]) -> Result<(), Fault> {
        let id = self.schema_id(&DeadLetter::schema())?;
        let records = letters.iter().map(|letter| (&letter.topic, Some(letter.encode(id))));
        self.journal.append(&self.cluster.topics.dlq(), records).map(drop)
    }
}
