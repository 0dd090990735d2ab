mod polled;
mod window;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{DeliveryResult, Producer as _, ProducerContext};
use skidway_core::{Address, Batch, Class, Fault, Writer, now};

use self::polled::Polled;
use self::window::Window;
use crate::Cluster;
use crate::client::{Context, coded_fault, delegate_to_context, locked, topic_fault};
use crate::cluster::TIMEOUT;
use crate::native::Partition;

/// About what librdkafka allocates for a record, beyond its key and value.
const RECORD_OVERHEAD: usize = 400;
/// A larger batch is queued in parts of this size, so that it keeps to the limits too.
const PART_BYTES: usize = 256 << 10;
/// A lane that has had no room for this long has stalled.
const PATIENCE: Duration = Duration::from_secs(1);
const SHORTEST_NAP: Duration = Duration::from_micros(500);
const LONGEST_NAP: Duration = Duration::from_millis(50);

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
    inner: Polled<Tracker>,
    /// The source and generation that each record's header names.
    signer: (String, u64),
    budget: usize,
}

struct Tracker {
    context: Context,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    deliveries: Vec<Delivery>,
    window: Window,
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
        let tracker =
            Tracker { context: Context::new(&cluster.access), progress: Mutex::default() };
        let inner = Polled::new(cluster.access.client(settings.create_with_context(tracker))?);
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
        self.inner
            .producer
            .client()
            .fetch_metadata(Some(Address::parse(address).topic), TIMEOUT)
            .ok();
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
        self.inner.poll();
        std::mem::take(&mut self.tracker().lock().deliveries)
    }

    /// Waits until every record has a delivery.
    pub(crate) fn drain(&self) -> Result<(), Fault> {
        self.wait_until(|window, _| window.is_empty()).map(drop)
    }

    fn send_all<'a>(
        &self,
        address: &str,
        lane: usize,
        mut unsent_bytes: usize,
        records: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> Result<(), Fault> {
        let mut partitions = locked(&self.partitions);
        let partition = match partitions.get(address) {
            Some(partition) => partition,
            None => partitions.entry(address.to_owned()).or_insert(self.open(address)?),
        };
        let find_room = |window: &mut Window, waited| {
            if waited > PATIENCE {
                window.stall(lane);
            }
            window.has_room(lane, self.budget)
        };
        self.wait_until(find_room)?.window.add(lane, unsent_bytes);
        let time = now();
        for (key, value) in records {
            if let Err(code) = partition.produce((key, value), time, lane) {
                let fault = coded_fault(Address::parse(address).topic, code);
                self.tracker().lock().window.remove(lane, unsent_bytes);
                if fault.class != Class::Record {
                    return Err(fault);
                }
                // It is above `message.max.bytes`, and gets the delivery that a broker would give, in its turn.
                let mut progress = self.wait_until(|window, _| window.is_empty())?;
                progress.window.add(lane, unsent_bytes - size(key, value));
                let (key, value) = (key.to_vec(), value.unwrap_or_default().to_vec());
                progress.deliveries.push(Delivery::Failed { lane, fault, key, value });
            }
            unsent_bytes -= size(key, value);
        }
        Ok(())
    }

    /// `is_met` is also told how long it has been. Fails if the wait may be for a password that
    /// has been replaced.
    fn wait_until(
        &self,
        is_met: impl Fn(&mut Window, Duration) -> bool,
    ) -> Result<MutexGuard<'_, Progress>, Fault> {
        let mut since = None::<Instant>;
        loop {
            let waited = since.map_or(Duration::ZERO, |since| since.elapsed());
            self.inner.poll();
            let mut progress = self.tracker().lock();
            if is_met(&mut progress.window, waited) {
                return Ok(progress);
            }
            drop(progress);
            if waited > PATIENCE {
                self.tracker().context.access.ensure_current()?;
            }
            since.get_or_insert_with(Instant::now);
            std::thread::sleep((waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    fn tracker(&self) -> &Tracker {
        self.inner.producer.context()
    }

    fn open(&self, address: &str) -> Result<Partition<Tracker>, Fault> {
        let (Address { topic, tag, partition }, (source, generation)) =
            (Address::parse(address), &self.signer);
        let header = Writer { source, generation: *generation, tag }.header();
        Partition::open(&self.inner.producer, topic, partition, header)
            .map_err(|code| coded_fault(topic, code))
    }
}

fn size(key: &[u8], value: Option<&[u8]>) -> usize {
    key.len() + value.map_or(0, <[u8]>::len) + RECORD_OVERHEAD
}

impl Tracker {
    fn lock(&self) -> MutexGuard<'_, Progress> {
        locked(&self.progress)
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
        progress.window.remove(lane, message.key_len() + message.payload_len() + RECORD_OVERHEAD);
    }
}
