use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};
use skidway_config::Config;
use skidway_core::{Batch, Writer};

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(60);

/// With the header that each has.
pub struct Records(Batch, Vec<u8>);

/// How many records, different keys and bytes a topic has.
pub fn count(config: &Config, topic: &str) -> Result<Value> {
    let (mut records, mut keys, mut bytes) = (0, HashSet::new(), 0);
    read(config, topic, None, |message| {
        (records, bytes) = (records + 1, bytes + message.key_len() + message.payload_len());
        keys.insert(message.key().unwrap_or_default().to_vec());
    })?;
    Ok(json!({"records": records, "keys": keys.len(), "bytes": bytes}))
}

/// The milliseconds from the time that ends each record, as 16 digits, until it is read.
pub fn latency(config: &Config, topic: &str, records: Option<u64>) -> Result<Value> {
    let mut delays = Vec::new();
    read(config, topic, records, |message| {
        let digits = message.payload().and_then(<[u8]>::last_chunk::<16>);
        let micros = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let written = micros.map(|micros| SystemTime::UNIX_EPOCH + Duration::from_micros(micros));
        delays.push(written.and_then(|it| it.elapsed().ok()).map(|it| it.as_secs_f64() * 1e3));
    })?;
    Ok(json!(delays))
}

pub fn records(config: &Config, topic: &str) -> Result<Records> {
    let mut records = Records(Batch::default(), Vec::new());
    read(config, topic, None, |message| {
        records.0.push(message.key().unwrap_or_default(), message.payload().unwrap_or_default());
        if records.1.is_empty() {
            records.1.extend(message.headers().and_then(|it| it.get(0).value).unwrap_or_default());
        }
    })?;
    Ok(records)
}

/// With Skidway's batches, linger and queue, and already connected and known to the broker.
pub fn producer(config: &Config, topic: &str, codec: &str) -> Result<BaseProducer> {
    let mut settings = ClientConfig::new();
    settings
        .set("bootstrap.servers", &config.kafka.brokers)
        .set("enable.idempotence", "true")
        .set("compression.codec", codec)
        .set("compression.level", "1")
        .set("linger.ms", "40")
        .set("batch.size", "524288")
        .set("queue.buffering.max.kbytes", "2048");
    let (producer, mut first) = (settings.create()?, Batch::default());
    first.push(b"", b"");
    produce(&producer, topic, &Records(first, Vec::new()))?;
    Ok(producer)
}

pub fn produce(producer: &BaseProducer, topic: &str, records: &Records) -> Result<()> {
    for (key, value) in records.0.iter() {
        let header = Header { key: Writer::HEADER, value: Some(&records.1) };
        let headers = OwnedHeaders::new_with_capacity(1).insert(header);
        let mut record =
            BaseRecord::to(topic).partition(0).key(key).payload(value).headers(headers);
        while let Err((error, unsent)) = producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            record = unsent;
            take_deliveries(producer);
        }
    }
    while producer.in_flight_count() > 0 {
        take_deliveries(producer);
    }
    Ok(())
}

/// A poll with a timeout would spin for its last millisecond, which is no cost of librdkafka's.
fn take_deliveries(producer: &BaseProducer) {
    std::thread::sleep(Duration::from_millis(1));
    (0..32).for_each(|_| producer.poll(Duration::ZERO));
}

/// Up to this offset, or else to the topic's present end.
fn read(
    config: &Config,
    topic: &str,
    end: Option<u64>,
    mut take: impl FnMut(&BorrowedMessage<'_>),
) -> Result<()> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", &config.kafka.brokers)
        .set("group.id", "probe")
        .set("enable.auto.commit", "false")
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    let present_end = consumer.fetch_watermarks(topic, 0, PATIENCE)?.1;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Beginning)?;
    consumer.assign(&partitions)?;
    for _ in 0..end.unwrap_or(present_end.cast_unsigned()) {
        take(&consumer.poll(PATIENCE).ok_or("a record did not come")??);
    }
    Ok(())
}
