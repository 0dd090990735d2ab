use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedHeaders, Headers};
use rdkafka::{Message, Offset, TopicPartitionList};
use skidway_core::{Address, Class, Fault, Millis, Record, Writer};

use crate::Cluster;
use crate::access::Access;
use crate::client::{Context, coded_fault, is_connection_trouble, topic_fault};
use crate::closing::Closing;
use crate::cluster::TIMEOUT;

/// Reads topics from offsets that the caller keeps. It joins no group.
pub struct Reader {
    consumer: Closing<BaseConsumer<Context>>,
}

impl Reader {
    /// After the pipeline's name, the group of readers that commit nothing.
    pub(crate) const GROUP: &str = "_reader";

    /// `group` is where `commit` notes offsets.
    pub fn new(cluster: &Cluster, group: &str) -> Result<Self, Fault> {
        Self::sized(&cluster.access, group, ["1048576", "16384"])
    }

    /// With the bytes to fetch from a partition at once, and the KiB to queue.
    fn sized(access: &Arc<Access>, group: &str, [fetch, queue]: [&str; 2]) -> Result<Self, Fault> {
        let settings = access.consumer(&[
            ("group.id", group),
            ("enable.auto.commit", "false"),
            // Jumping over an offset that is gone would lose rows in silence.
            ("auto.offset.reset", "error"),
            ("check.crcs", "true"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.error.backoff.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
            ("fetch.max.bytes", "4194304"),
            ("max.partition.fetch.bytes", fetch),
            ("queued.max.messages.kbytes", queue),
        ]);
        let consumer: BaseConsumer<_> =
            access.client(settings.create_with_context(Context::new(access)))?;
        // Only a poll gives it a token, which any other call may need.
        if access.bearer()?.is_some() {
            consumer.poll(Duration::from_millis(10));
        }
        Ok(Self { consumer: Closing::new(consumer) })
    }

    /// The offset of the partition's first record from `time` on, if it has one.
    pub fn offset_at(cluster: &Cluster, address: &str, time: Millis) -> Result<Option<i64>, Fault> {
        let Address { topic, partition, .. } = Address::parse(address);
        let reader = Self::new(cluster, &cluster.topics.group(Self::GROUP))?;
        let found = partitions([(address, time.cast_signed())])
            .and_then(|times| reader.consumer.offsets_for_times(times, TIMEOUT))
            .map_err(|error| topic_fault(topic, &error))?;
        let Some(found) = found.find_partition(topic, partition.cast_signed()) else {
            return Ok(None);
        };
        found.error().map_err(|error| topic_fault(topic, &error))?;
        Ok(if let Offset::Offset(offset) = found.offset() { Some(offset) } else { None })
    }

    /// Whether ACLs hide its group from it.
    pub(crate) fn is_group_denied(&self, topic: &str) -> bool {
        let is_denial =
            |error: KafkaError| error.rdkafka_error_code() == Some(Code::GroupAuthorizationFailed);
        let asked = partitions([(topic, 0)])
            .and_then(|list| self.consumer.committed_offsets(list, TIMEOUT / 5));
        // Without its coordinator, the request only times out, and the reason comes by a poll.
        let polled = std::iter::from_fn(|| self.consumer.poll(Duration::from_millis(100))?.err());
        asked
            .err()
            .is_some_and(|error| std::iter::once(error).chain(polled.take(10)).any(is_denial))
    }

    pub fn follow(&self, address: &str, offset: i64) -> Result<(), Fault> {
        let Address { topic, partition, .. } = Address::parse(address);
        if partition > 0 {
            // It may be new, and librdkafka would take minutes to find out. A failure costs only those.
            self.consumer.fetch_metadata(Some(topic), TIMEOUT).ok();
        }
        partitions([(address, offset)])
            .and_then(|list| self.consumer.incremental_assign(&list))
            .map_err(|error| topic_fault(topic, &error))
    }

    pub fn unfollow(&self, address: &str) -> Result<(), Fault> {
        partitions([(address, 0)])
            .and_then(|list| self.consumer.incremental_unassign(&list))
            .map_err(|error| topic_fault(address, &error))
    }

    /// Hands over the next record, if one comes in time. A table error concerns one topic, though
    /// rdkafka does not say which, and the rest can still be read. After any other, use a new reader.
    pub fn poll<T>(
        &self,
        timeout: Duration,
        take: impl FnOnce(Address<'_>, Record<'_>) -> T,
    ) -> Result<Option<T>, Fault> {
        match self.consumer.poll(timeout) {
            None => Ok(None),
            Some(Err(error)) if is_connection_trouble(&error) => Ok(None),
            Some(Err(error)) => Err(Fault::new(
                if matches!(error, KafkaError::MessageConsumption(_)) {
                    Class::Table
                } else {
                    Class::Transient
                },
                "kafka_read",
                format!("reading from Kafka failed: {error}"),
                "Check that the topic is there. `skidway check` names the ACLs that are missing.",
            )),
            Some(Ok(message)) => {
                let record = Record {
                    offset: message.offset(),
                    header: message.headers().and_then(our_header),
                    key: message.key(),
                    value: message.payload(),
                };
                let (topic, partition) = (message.topic(), message.partition().cast_unsigned());
                Ok(Some(take(Address { topic, tag: None, partition }, record)))
            }
        }
    }

    /// Tells the group how far we are, for lag tools. Nothing depends on it.
    pub fn commit<'a>(&self, offsets: impl IntoIterator<Item = (&'a str, i64)>) {
        commit(&self.consumer, offsets);
    }
}

/// A topic that targets share has no one offset, and is left out.
pub(crate) fn commit<'a, C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    offsets: impl IntoIterator<Item = (&'a str, i64)>,
) {
    let offsets = offsets.into_iter().filter(|(address, _)| Address::parse(address).tag.is_none());
    if let Err(error) =
        partitions(offsets).and_then(|list| consumer.commit(&list, CommitMode::Async))
    {
        tracing::debug!("the group's offsets were not stored: {error}");
    }
}

fn our_header(headers: &BorrowedHeaders) -> Option<&[u8]> {
    // rdkafka panics on a header whose name is not UTF-8. That record is garbage, and no more.
    let find = || headers.iter().find(|header| header.key == Writer::HEADER)?.value;
    catch_unwind(AssertUnwindSafe(find)).ok().flatten()
}

fn partitions<'a>(
    offsets: impl IntoIterator<Item = (&'a str, i64)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (address, offset) in offsets {
        let Address { topic, partition, .. } = Address::parse(address);
        list.add_partition_offset(topic, partition.cast_signed(), Offset::Offset(offset))?;
    }
    Ok(list)
}

/// Follows one partition.
pub struct Tail {
    reader: Reader,
    topic: String,
    next: i64,
}

impl Tail {
    /// From its beginning.
    pub fn open(cluster: &Cluster, topic: String) -> Result<Self, Fault> {
        let start = span(cluster, &topic)?.start;
        Self::open_at(cluster, topic, start)
    }

    pub fn open_at(cluster: &Cluster, topic: String, next: i64) -> Result<Self, Fault> {
        // A fetch is unpacked whole, and tenants' records are so alike that it grows fiftyfold.
        let group = cluster.topics.group(Reader::GROUP);
        let reader = Reader::sized(&cluster.access, &group, ["65536", "2048"])?;
        reader.follow(&topic, next)?;
        Ok(Self { reader, topic, next })
    }

    /// Follows another partition instead, with no new connection.
    pub fn move_to(mut self, topic: String, next: i64) -> Result<Self, Fault> {
        self.reader.unfollow(&self.topic)?;
        self.reader.follow(&topic, next)?;
        (self.topic, self.next) = (topic, next);
        Ok(self)
    }

    /// Reads every record below `end`.
    pub fn read_below(&mut self, end: i64, mut take: impl FnMut(Record<'_>)) -> Result<(), Fault> {
        let mut last_progress = Instant::now();
        while self.next < end {
            if self.read_one(Duration::from_millis(100), &mut take)? {
                last_progress = Instant::now();
            } else if last_progress.elapsed() > Duration::from_secs(30) {
                return Err(coded_fault(&self.topic, Code::RequestTimedOut));
            }
        }
        Ok(())
    }

    /// Reads every record that the topic holds now.
    pub fn read_all(
        &mut self,
        cluster: &Cluster,
        take: impl FnMut(Record<'_>),
    ) -> Result<(), Fault> {
        cluster.ensure_current()?;
        let end = span(cluster, &self.topic)?.end;
        if end < self.next {
            return Err(coded_fault(&self.topic, Code::OffsetOutOfRange));
        }
        self.read_below(end, take)
    }

    /// Reads what has already arrived.
    pub fn read_arrived(&mut self, mut take: impl FnMut(Record<'_>)) -> Result<(), Fault> {
        while self.read_one(Duration::ZERO, &mut take)? {}
        Ok(())
    }

    fn read_one(
        &mut self,
        timeout: Duration,
        take: &mut impl FnMut(Record<'_>),
    ) -> Result<bool, Fault> {
        let read = self.reader.poll(timeout, |_, record| {
            self.next = record.offset + 1;
            take(record);
        });
        Ok(read.map_err(Fault::restart)?.is_some())
    }
}

fn span(cluster: &Cluster, topic: &str) -> Result<std::ops::Range<i64>, Fault> {
    let span = cluster.span(topic)?.ok_or_else(|| coded_fault(topic, Code::UnknownTopic));
    span.map_err(Fault::restart)
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::mpsc;

    use skidway_config::Config;

    use super::*;

    #[test]
    fn a_commit_that_cannot_be_delivered_does_not_hold_up_its_owner() {
        // librdkafka keeps the commit for as long as a session lasts.
        let text = "{name: p, destinations: {d: {duckdb: {path: d}}}, kafka: {brokers: '127.0.0.1:1', \
                    properties: {session.timeout.ms: 1800000, max.poll.interval.ms: 1800000}}}";
        let access = Access::new(&Config::parse(text, Path::new("")).unwrap().kafka).unwrap();
        let reader = Reader::sized(&Arc::new(access), "p.d", ["65536", "2048"]).unwrap();
        reader.commit([("p.items", 7)]);
        let (sender, dropped) = mpsc::channel();
        std::thread::spawn(move || {
            drop(reader);
            sender.send(())
        });
        assert_eq!(dropped.recv_timeout(Duration::from_secs(60)), Ok(()));
    }
}
