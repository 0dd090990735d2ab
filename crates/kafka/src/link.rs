use skidway_core::{Fault, Writer};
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
    /// `control` is a tail of the control topic, which may have been read from already.
    pub fn new(cluster: Cluster, control: Tail, writer: Writer<'_>) -> Result<Self, Fault> {
        let journal = Journal::new(&cluster, writer)?;
        Ok(Self { cluster, journal, control, schemas: SchemaStore::default() })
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
