use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer,
};
use rdkafka::{ClientContext, Message};
use skidway_core::{Batch, Fault, Writer};

use crate::Cluster;
use crate::client::{Logging, MAX_MESSAGE_BYTES, coded_fault, topic_fault, unusable_settings};

/// About what librdkafka allocates for a record, beyond its key and value.
const RECORD_OVERHEAD: usize = 400;

/// What became of records. For each lane, deliveries come in the order in which they were sent.
#[derive(Debug)]
pub enum Delivery {
    /// The lane's next `count` records have the offsets just below `end`.
    Stored {
        lane: usize,
        count: u64,
        end: i64,
    },
    Failed {
        lane: usize,
        fault: Fault,
        key: Vec<u8>,
        value: Vec<u8>,
    },
}

/// An idempotent producer that never gives up on a record, so that a topic has no gaps.
pub struct Producer {
    inner: ThreadedProducer<Tracker>,
    header: String,
    budget: usize,
}

#[derive(Default)]
struct Tracker {
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Default)]
struct Progress {
    deliveries: Vec<Delivery>,
    bytes_in_flight: usize,
    /// Set while the sender waits for `bytes_in_flight` to fall this low.
    wake_at: Option<usize>,
}

impl Producer {
    /// `budget` bounds the bytes in flight. `linger` lets batches grow, so that they compress.
    pub fn new(cluster: &Cluster, budget: usize, linger: Duration) -> Result<Self, Fault> {
        let inner = cluster
            .settings()
            .set("enable.idempotence", "true")
            .set("message.timeout.ms", "0")
            .set("message.max.bytes", MAX_MESSAGE_BYTES)
            .set("compression.codec", "zstd")
            .set("compression.level", "1")
            .set("linger.ms", linger.as_millis().to_string())
            // Below a broker's default limit, so a batch that is too large holds one record.
            .set("batch.size", "524288")
            // `budget` is the limit. librdkafka's own would refuse a large record for ever.
            .set("queue.buffering.max.messages", "0")
            .set("queue.buffering.max.kbytes", i32::MAX.to_string())
            .create_with_context(Tracker::default())
            .map_err(unusable_settings)?;
        Ok(Self { inner, header: Writer { source: "", generation: 0 }.header(), budget })
    }

    /// Puts an extractor's name in the header of every later record. It is apart from `new` because
    /// librdkafka takes half a second to get ready, which is best spent while the claim is made.
    pub fn sign(&mut self, writer: Writer<'_>) {
        self.header = writer.header();
    }

    /// Queues the records, first waiting for room. `lane` comes back in their deliveries.
    pub fn send(&self, topic: &str, lane: usize, batch: &Batch) -> Result<(), Fault> {
        self.reserve(batch.byte_size() + batch.len() * RECORD_OVERHEAD);
        batch.iter().try_for_each(|(key, value)| self.produce(topic, lane, key, Some(value)))
    }

    pub(crate) fn send_one(
        &self,
        topic: &str,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), Fault> {
        self.reserve(key.len() + value.map_or(0, <[u8]>::len) + RECORD_OVERHEAD);
        self.produce(topic, 0, key, value)
    }

    /// The deliveries since the last call.
    pub fn deliveries(&self) -> Vec<Delivery> {
        std::mem::take(&mut self.inner.context().lock().deliveries)
    }

    /// Waits until every record has a delivery.
    pub(crate) fn drain(&self) {
        drop(self.inner.context().wait_until_at_most(0));
    }

    fn reserve(&self, bytes: usize) {
        self.inner.context().wait_until_at_most(self.budget).bytes_in_flight += bytes;
    }

    fn produce(
        &self,
        topic: &str,
        lane: usize,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), Fault> {
        let header = Header { key: Writer::HEADER, value: Some(&self.header) };
        let mut record = BaseRecord::<[u8], [u8], _>::with_opaque_to(topic, lane)
            .partition(0)
            .key(key)
            .headers(OwnedHeaders::new_with_capacity(1).insert(header));
        record.payload = value;
        self.inner.send(record).map_err(|(error, _)| topic_fault(topic, &error))
    }
}

impl Tracker {
    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_until_at_most(&self, bytes: usize) -> MutexGuard<'_, Progress> {
        let mut progress = self.lock();
        while progress.bytes_in_flight > bytes {
            // Waking well below the limit saves a switch of threads for every record.
            progress.wake_at = Some(bytes - bytes / 4);
            progress = self.changed.wait(progress).unwrap_or_else(PoisonError::into_inner);
        }
        progress
    }
}

impl ClientContext for Tracker {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        Logging.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Logging.error(error, reason);
    }
}

impl ProducerContext for Tracker {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, lane: usize) {
        let (Ok(message) | Err((_, message))) = result;
        let failed = |fault| Delivery::Failed {
            lane,
            fault,
            key: message.key().unwrap_or_default().to_vec(),
            value: message.payload().unwrap_or_default().to_vec(),
        };
        let mut progress = self.lock();
        match (result, progress.deliveries.last_mut()) {
            (Err((error, _)), _) => {
                progress.deliveries.push(failed(topic_fault(message.topic(), error)))
            }
            // A retry that the broker knew for a duplicate, but too long ago to say where it is.
            _ if message.offset() < 0 => {
                progress
                    .deliveries
                    .push(failed(coded_fault(message.topic(), Code::DuplicateSequenceNumber)));
            }
            (_, Some(Delivery::Stored { lane: last, count, end }))
                if *last == lane && *end == message.offset() =>
            {
                *count += 1;
                *end += 1;
            }
            _ => progress.deliveries.push(Delivery::Stored {
                lane,
                count: 1,
                end: message.offset() + 1,
            }),
        }
        progress.bytes_in_flight -= message.key_len() + message.payload_len() + RECORD_OVERHEAD;
        if progress.wake_at.is_some_and(|level| progress.bytes_in_flight <= level) {
            progress.wake_at = None;
            self.changed.notify_one();
        }
    }
}
