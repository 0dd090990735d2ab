use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedHeaders, Headers};
use rdkafka::{Message, Offset, TopicPartitionList};
use skidway_core::{Class, Fault, Record, Writer};

use crate::Cluster;
use crate::client::{Logging, coded_fault, is_connection_trouble, topic_fault, unusable_settings};

/// Reads topics from offsets that the caller keeps. It joins no group, so a restart never waits.
pub struct Reader {
    consumer: BaseConsumer<Logging>,
}

impl Reader {
    /// `group` is where `commit` notes offsets.
    pub fn new(cluster: &Cluster, group: &str) -> Result<Self, Fault> {
        let consumer = cluster
            .settings()
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            // Jumping over an offset that is gone would lose rows in silence.
            .set("auto.offset.reset", "error")
            .set("check.crcs", "true")
            .set("fetch.wait.max.ms", "100")
            .set("fetch.error.backoff.ms", "100")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.max.bytes", "4194304")
            .set("queued.max.messages.kbytes", "16384")
            .create_with_context(Logging)
            .map_err(unusable_settings)?;
        Ok(Self { consumer })
    }

    pub fn follow(&self, topic: &str, offset: i64) -> Result<(), Fault> {
        partitions([(topic, offset)])
            .and_then(|list| self.consumer.incremental_assign(&list))
            .map_err(|error| topic_fault(topic, &error))
    }

    pub fn unfollow(&self, topic: &str) -> Result<(), Fault> {
        partitions([(topic, 0)])
            .and_then(|list| self.consumer.incremental_unassign(&list))
            .map_err(|error| topic_fault(topic, &error))
    }

    /// Hands over the next record, if one comes in time. A table error concerns one topic, though
    /// rdkafka does not say which, and the rest can still be read. After any other, use a new reader.
    pub fn poll<T>(
        &self,
        timeout: Duration,
        take: impl FnOnce(&str, Record<'_>) -> T,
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
                "Check that the topic is there, and that Skidway may read it.",
            )),
            Some(Ok(message)) => {
                let record = Record {
                    offset: message.offset(),
                    header: message.headers().and_then(our_header),
                    key: message.key(),
                    value: message.payload(),
                };
                Ok(Some(take(message.topic(), record)))
            }
        }
    }

    /// Tells the group how far we are, for lag tools. Nothing depends on it.
    pub fn commit<'a>(&self, offsets: impl IntoIterator<Item = (&'a str, i64)>) {
        if let Err(error) =
            partitions(offsets).and_then(|list| self.consumer.commit(&list, CommitMode::Async))
        {
            tracing::debug!("the group's offsets were not stored: {error}");
        }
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
    for (topic, offset) in offsets {
        list.add_partition_offset(topic, 0, Offset::Offset(offset))?;
    }
    Ok(list)
}

/// Follows one of Skidway's own topics from its beginning.
pub struct Tail {
    reader: Reader,
    topic: String,
    next: i64,
}

impl Tail {
    pub fn open(cluster: &Cluster, topic: String) -> Result<Self, Fault> {
        let next = span(cluster, &topic)?.start;
        let reader = Reader::new(cluster, &cluster.topics.group("_reader"))?;
        reader.follow(&topic, next)?;
        Ok(Self { reader, topic, next })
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
