use std::time::Duration;

use skidway_core::control::Control;
use skidway_core::{Fault, stored};

use crate::{Cluster, Delivery, Producer};

/// Writes to Skidway's own topics, and returns only once Kafka has acknowledged.
pub struct Journal {
    producer: Producer,
    control: String,
}

impl Journal {
    pub(crate) fn new(cluster: &Cluster) -> Result<Self, Fault> {
        let producer = Producer::new(cluster, 4 << 20, Duration::from_millis(1))?;
        Ok(Self { producer, control: cluster.topics.control() })
    }

    /// Appends keys and values, where no value is a tombstone. Returns the offset after the last.
    /// After an error, use a new journal.
    pub fn append<K: AsRef<[u8]>, V: AsRef<[u8]>>(
        &self,
        topic: &str,
        records: impl IntoIterator<Item = (K, Option<V>)>,
    ) -> Result<i64, Fault> {
        for (key, value) in records {
            let value = value.as_ref().map(AsRef::as_ref);
            self.producer.send_one(topic, key.as_ref(), value).map_err(Fault::restart)?;
        }
        self.producer.drain();
        self.producer.deliveries().into_iter().try_fold(0, |_, delivery| match delivery {
            Delivery::Stored { end, .. } => Ok(end),
            Delivery::Failed { fault, .. } => Err(fault.restart()),
        })
    }

    pub fn publish(&self, records: impl IntoIterator<Item = Control>) -> Result<i64, Fault> {
        let records =
            records.into_iter().map(|record| (record.key(), Some(stored::encode(&record))));
        self.append(&self.control, records)
    }
}
