use std::collections::HashMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rdkafka::Message;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use skidway_core::{Address, Batch, Class, Fault, Writer, now};

use crate::Cluster;
use crate::client::{Context, coded_fault, delegate_to_context, topic_fault};
use crate::cluster::TIMEOUT;
use crate::native::Partition;

/// About what librdkafka allocates for a record, beyond its key and value.
const RECORD_OVERHEAD: usize = 400;
/// An idempotent librdkafka has one batch of a partition in flight, so a longer queue gains
/// nothing. Its records would only fall out of the CPU's cache, and become overdue.
const LANE_BYTES: usize = 4 << 20;
/// A larger batch is queued in parts of this size, so that it keeps to the limits too.
const PART_BYTES: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(1);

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
    /// By address.
    partitions: Mutex<HashMap<String, Partition<Tracker>>>,
    inner: ThreadedProducer<Tracker>,
    /// The source and generation that each record's header names.
    signer: (String, u64),
    budget: usize,
}

struct Tracker {
    context: Context,
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Default)]
struct Progress {
    deliveries: Vec<Delivery>,
    bytes_in_flight: usize,
    /// Each lane's part of that.
    lanes: Vec<Lane>,
    /// Set while the sender waits for the bytes in flight to fall this low.
    wake_at: Option<Level>,
}

#[derive(Clone, Copy, Default)]
struct Lane {
    bytes: usize,
    /// Until its next delivery it may fill the whole budget, so that other lanes go on for longer.
    is_stalled: bool,
}

#[derive(Clone, Copy)]
struct Level {
    in_all: usize,
    lane: usize,
    in_lane: usize,
}

impl Level {
    const EMPTY: Self = Self { in_all: 0, lane: 0, in_lane: 0 };
}

impl Progress {
    fn is_within(&self, Level { in_all, lane, in_lane }: Level) -> bool {
        self.bytes_in_flight <= in_all
            && self.lanes.get(lane).is_none_or(|it| it.is_stalled || it.bytes <= in_lane)
    }

    fn add(&mut self, lane: usize, bytes: usize) {
        if self.lanes.len() <= lane {
            self.lanes.resize(lane + 1, Lane::default());
        }
        self.bytes_in_flight += bytes;
        self.lanes[lane].bytes += bytes;
    }

    fn remove(&mut self, lane: usize, bytes: usize) {
        self.bytes_in_flight -= bytes;
        self.lanes[lane] = Lane { bytes: self.lanes[lane].bytes - bytes, is_stalled: false };
    }
}

impl Producer {
    /// `budget` bounds the bytes in flight. `linger` lets batches grow, so that they compress.
    pub fn new(cluster: &Cluster, budget: usize, linger: Duration) -> Result<Self, Fault> {
        let settings = cluster.access.producer(&[
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "0"),
            ("compression.codec", "zstd"),
            ("compression.level", "1"),
            ("linger.ms", &linger.as_millis().to_string()),
            // Below a broker's default limit, so a batch that is too large holds one record.
            ("batch.size", "524288"),
            // `budget` is the limit. librdkafka's own would refuse a large record for ever.
            ("queue.buffering.max.messages", "0"),
            ("queue.buffering.max.kbytes", &i32::MAX.to_string()),
        ]);
        let (progress, changed) = Default::default();
        let tracker = Tracker { context: Context::new(&cluster.access), progress, changed };
        let inner = cluster.access.client(settings.create_with_context(tracker))?;
        Ok(Self { partitions: Mutex::default(), inner, signer: Default::default(), budget })
    }

    /// Puts an extractor's name in the header of every later record. It is apart from `new` because
    /// librdkafka takes half a second to get ready, which is best spent while the claim is made.
    pub fn sign(&mut self, source: &str, generation: u64) {
        (self.signer, self.partitions) = ((source.to_owned(), generation), Mutex::default());
    }

    /// For a topic that may have gained partitions since it was last written to.
    pub fn refresh(&self, address: &str) {
        // If this fails, so does the send, with the reason.
        self.inner.client().fetch_metadata(Some(Address::parse(address).topic), TIMEOUT).ok();
    }

    /// Queues the records, first waiting for room. `lane` comes back in their deliveries.
    pub fn send(&self, address: &str, lane: usize, batch: &Batch) -> Result<(), Fault> {
        let mut records = batch.iter().map(|(key, value)| (key, Some(value)));
        loop {
            let (mut count, mut bytes) = (0, 0);
            for (key, value) in records.clone() {
                (count, bytes) = (count + 1, bytes + size(key, value));
                if bytes >= PART_BYTES {
                    break;
                }
            }
            if count == 0 {
                return Ok(());
            }
            self.send_all(address, lane, bytes, records.by_ref().take(count))?;
        }
    }

    pub(crate) fn send_one(
        &self,
        topic: &str,
        lane: usize,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), Fault> {
        self.send_all(topic, lane, size(key, value), [(key, value)])
    }

    /// The deliveries since the last call.
    pub fn deliveries(&self) -> Vec<Delivery> {
        std::mem::take(&mut self.inner.context().lock().deliveries)
    }

    /// Waits until every record has a delivery.
    pub(crate) fn drain(&self) -> Result<(), Fault> {
        self.inner.context().wait_until_within(Level::EMPTY).map(drop)
    }

    fn send_all<'a>(
        &self,
        address: &str,
        lane: usize,
        mut unsent_bytes: usize,
        records: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> Result<(), Fault> {
        let tracker = self.inner.context();
        let mut partitions = self.partitions.lock().unwrap_or_else(PoisonError::into_inner);
        let partition = match partitions.get(address) {
            Some(partition) => partition,
            None => partitions.entry(address.to_owned()).or_insert(self.open(address)?),
        };
        let limit = Level { in_all: self.budget, lane, in_lane: LANE_BYTES };
        tracker.wait_until_within(limit)?.add(lane, unsent_bytes);
        let time = now();
        for (key, value) in records {
            if let Err(code) = partition.produce((key, value), time, lane) {
                let fault = coded_fault(Address::parse(address).topic, code);
                tracker.lock().remove(lane, unsent_bytes);
                if fault.class != Class::Record {
                    return Err(fault);
                }
                // It is above `message.max.bytes`, and gets the delivery that a broker would give, in its turn.
                let mut progress = tracker.wait_until_within(Level::EMPTY)?;
                progress.add(lane, unsent_bytes - size(key, value));
                let (key, value) = (key.to_vec(), value.unwrap_or_default().to_vec());
                progress.deliveries.push(Delivery::Failed { lane, fault, key, value });
            }
            unsent_bytes -= size(key, value);
        }
        Ok(())
    }

    fn open(&self, address: &str) -> Result<Partition<Tracker>, Fault> {
        let (Address { topic, tag, partition }, (source, generation)) =
            (Address::parse(address), &self.signer);
        let header = Writer { source, generation: *generation, tag }.header();
        Partition::open(&self.inner, topic, partition, header)
            .map_err(|code| coded_fault(topic, code))
    }
}

fn size(key: &[u8], value: Option<&[u8]>) -> usize {
    key.len() + value.map_or(0, <[u8]>::len) + RECORD_OVERHEAD
}

impl Tracker {
    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails if the wait may be for a password that has been replaced.
    fn wait_until_within(&self, limit: Level) -> Result<MutexGuard<'_, Progress>, Fault> {
        let mut progress = self.lock();
        while !progress.is_within(limit) {
            // Waking well below the limit saves a switch of threads for every record.
            let [in_all, in_lane] = [limit.in_all, limit.in_lane].map(|bytes| bytes - bytes / 4);
            progress.wake_at = Some(Level { in_all, in_lane, ..limit });
            let waited = self.changed.wait_timeout(progress, PATIENCE);
            let timeout;
            (progress, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
            if timeout.timed_out() {
                self.context.access.ensure_current()?;
                progress.lanes.get_mut(limit.lane).into_iter().for_each(|it| it.is_stalled = true);
            }
        }
        Ok(progress)
    }
}

delegate_to_context!(Tracker);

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
        progress.remove(lane, message.key_len() + message.payload_len() + RECORD_OVERHEAD);
        if progress.wake_at.is_some_and(|level| progress.is_within(level)) {
            progress.wake_at = None;
            self.changed.notify_one();
        }
    }
}
