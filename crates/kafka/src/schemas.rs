use std::collections::HashMap;

use skidway_core::{Fault, Record, short_hash};

use crate::{Cluster, Journal, Tail};

/// A registry's ids start at 1, so one can be added later without a clash.
const FIRST_ID: u32 = 1 << 30;

/// Gives each schema its id: 2^30 plus the offset at which the schema topic first has its text.
/// Writers that race may both append it, but they agree on the first.
#[derive(Default)]
pub struct SchemaStore {
    ids: HashMap<Vec<u8>, u32>,
    /// Opened on first use, as a sink needs one only for its first dead letter.
    tail: Option<Tail>,
}

impl SchemaStore {
    pub fn id_of(
        &mut self,
        cluster: &Cluster,
        journal: &Journal,
        schema: &str,
    ) -> Result<u32, Fault> {
        if let Some(&id) = self.ids.get(schema.as_bytes()) {
            return Ok(id);
        }
        let topic = cluster.topics.schemas();
        let tail = match &mut self.tail {
            Some(tail) => tail,
            none => none.insert(Tail::open(cluster, topic.clone())?),
        };
        tail.read_all(cluster, |record| note(&mut self.ids, record))?;
        if !self.ids.contains_key(schema.as_bytes()) {
            let end = journal.append(&topic, [(short_hash(&[schema]), Some(schema))])?;
            tail.read_below(end, |record| note(&mut self.ids, record))?;
        }
        self.ids.get(schema.as_bytes()).copied().ok_or_else(|| {
            Fault::transient(
                Fault::TOPIC_LOST,
                format!("topic {topic} has lost a schema"),
                "Skidway writes it again.",
            )
        })
    }
}

fn note(ids: &mut HashMap<Vec<u8>, u32>, record: Record<'_>) {
    if let (Some(schema), Ok(offset @ ..FIRST_ID)) = (record.value, u32::try_from(record.offset)) {
        ids.entry(schema.to_vec()).or_insert(FIRST_ID + offset);
    }
}
