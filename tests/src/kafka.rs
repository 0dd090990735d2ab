//! A real Apache Kafka broker, and a stock client's view of it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication,
    TopicResult,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};

use crate::process::{self, Process};
use crate::{block_on, paths, ports, wait};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// JVM options for a broker that starts quickly and leaves the cores to the tests.
pub const FRUGAL: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

pub struct Kafka {
    pub address: String,
    directory: PathBuf,
    jvm_options: &'static [&'static str],
    process: Mutex<Option<Process>>,
    starts: AtomicUsize,
    client: BaseConsumer,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub offset: i64,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Kafka {
    /// Makes a new single-node cluster in `directory`.
    pub fn start(directory: PathBuf, jvm_options: &'static [&'static str]) -> Result<Self> {
        Self::start_with(directory, jvm_options, &[], &[])
    }

    /// With more listeners, each a protocol and its port, and more of the broker's properties.
    pub fn start_with(
        directory: PathBuf,
        jvm_options: &'static [&'static str],
        listeners: &[(&str, u16)],
        more: &[&str],
    ) -> Result<Self> {
        Self::start_on(ports::pick(), directory, jvm_options, listeners, more)
    }

    pub fn start_on(
        port: u16,
        directory: PathBuf,
        jvm_options: &'static [&'static str],
        listeners: &[(&str, u16)],
        more: &[&str],
    ) -> Result<Self> {
        let listener = |(protocol, port): &(&str, u16)| format!(",{protocol}://127.0.0.1:{port}");
        let listeners: String = listeners.iter().map(listener).collect();
        let address = format!("127.0.0.1:{port}");
        let controller = format!("127.0.0.1:{}", ports::pick());
        let broker = Self {
            client: client_config(&address).create()?,
            directory: paths::emptied(directory)?,
            jvm_options,
            process: Mutex::new(None),
            starts: AtomicUsize::new(0),
            address,
        };
        let properties = [
            "process.roles=broker,controller",
            "node.id=1",
            &format!("controller.quorum.voters=1@{controller}"),
            &format!(
                "listeners=PLAINTEXT://{},CONTROLLER://{controller}{listeners}",
                broker.address
            ),
            "controller.listener.names=CONTROLLER",
            "log.dirs=data",
            "auto.create.topics.enable=false",
            "offsets.topic.replication.factor=1",
            "offsets.topic.num.partitions=1",
            "group.initial.rebalance.delay.ms=0",
        ];
        let path = broker.directory.join("server.properties");
        fs::write(path, [&properties, more].concat().join("\n"))?;

        let mut format = broker.java("kafka.tools.StorageTool")?;
        format.args(["format", "-t", "SkidwayLocalClusterIdA"]);
        format.args(["-c", "server.properties"]);
        Process::spawn(format, broker.directory.join("format"))?.finish()?.exited(0)?;
        broker.resume()?;
        Ok(broker)
    }

    /// Starts the stopped broker again, on the same ports and data.
    pub fn resume(&self) -> Result<()> {
        let mut command = self.java("kafka.Kafka")?;
        command.arg("server.properties");
        let number = self.starts.fetch_add(1, Ordering::Relaxed);
        let process = Process::spawn(command, self.directory.join(format!("broker-{number}")))?;
        wait::until_unless(
            "Kafka answers",
            || process.ensure_alive(),
            || {
                let metadata = self.client.fetch_metadata(None, Duration::from_secs(1))?;
                ensure!(!metadata.brokers().is_empty(), "no broker is registered");
                Ok(())
            },
        )?;
        *self.process.lock().unwrap() = Some(process);
        Ok(())
    }

    pub fn shut_down(&self) -> Result<()> {
        self.take_process()?.terminate().map(drop)
    }

    pub fn kill(&self) -> Result<()> {
        self.take_process()?.kill()
    }

    /// The offset that the topic's next record will get.
    pub fn end_offset(&self, topic: &str) -> Result<i64> {
        self.end_of(topic, 0)
    }

    fn end_of(&self, topic: &str, partition: i32) -> Result<i64> {
        let fetch = || self.client.fetch_watermarks(topic, partition, REQUEST_TIMEOUT);
        // The client may have cached a topic that was being created, with no partition.
        let refresh = |_| self.client.fetch_metadata(Some(topic), REQUEST_TIMEOUT);
        let offsets = fetch().or_else(|error| refresh(error).and_then(|_| fetch()));
        Ok(offsets.with_context(|| format!("topic {topic}"))?.1)
    }

    /// Every record that the topic holds now.
    pub fn read(&self, topic: &str) -> Result<Vec<Message>> {
        self.read_from(topic, 0)
    }

    /// Each partition's records.
    pub fn read_partitions(&self, topic: &str) -> Result<Vec<Vec<Message>>> {
        let metadata = self.client.fetch_metadata(Some(topic), REQUEST_TIMEOUT)?;
        let count = metadata.topics()[0].partitions().len() as i32;
        (0..count).map(|partition| self.read_partition(topic, partition, 0)).collect()
    }

    pub fn read_from(&self, topic: &str, start: i64) -> Result<Vec<Message>> {
        self.read_partition(topic, 0, start)
    }

    fn read_partition(&self, topic: &str, partition: i32, start: i64) -> Result<Vec<Message>> {
        let consumer: BaseConsumer = client_config(&self.address)
            .set("group.id", "harness")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "10")
            .create()?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset(topic, partition, Offset::Offset(start))?;
        consumer.assign(&partitions)?;

        let end = self.end_of(topic, partition)?;
        let deadline = Instant::now() + wait::PATIENCE;
        let mut messages: Vec<Message> = Vec::new();
        while messages.last().map_or(start, |last| last.offset + 1) < end {
            match consumer.poll(deadline.saturating_duration_since(Instant::now())) {
                Some(Ok(message)) => messages.push(Message {
                    offset: message.offset(),
                    key: message.key().unwrap_or_default().to_vec(),
                    value: message.payload().unwrap_or_default().to_vec(),
                    headers: (message.headers().iter().flat_map(|all| all.iter()))
                        .map(|header| (header.key.into(), header.value.unwrap_or_default().into()))
                        .collect(),
                }),
                Some(Err(KafkaError::PartitionEOF(_))) => break,
                Some(Err(error)) => bail!("reading {topic}: {error}"),
                None => bail!("timed out reading {topic}"),
            }
        }
        Ok(messages)
    }

    /// Appends a record, ignoring its `offset`.
    pub fn append(&self, topic: &str, message: &Message) -> Result<()> {
        self.append_all(topic, std::slice::from_ref(message))
    }

    pub fn append_all(&self, topic: &str, messages: &[Message]) -> Result<()> {
        let mut config = client_config(&self.address);
        let producer: BaseProducer = config.set("queue.buffering.max.messages", "0").create()?;
        for message in messages {
            let headers = message.headers.iter();
            let headers = headers.fold(OwnedHeaders::new(), |all, (key, value)| {
                let value = Some(value);
                all.insert(Header { key, value })
            });
            let record = BaseRecord::to(topic)
                .partition(0)
                .key(&message.key)
                .payload(&message.value)
                .headers(headers);
            producer.send(record).map_err(|(error, _)| error)?;
        }
        Ok(producer.flush(REQUEST_TIMEOUT)?)
    }

    /// With the broker's defaults, as a platform team might make it.
    pub fn create_topic(&self, topic: &str) -> Result<()> {
        self.create_topic_with(topic, &[])
    }

    pub fn create_topic_with(&self, topic: &str, settings: &[(&str, &str)]) -> Result<()> {
        let new = NewTopic::new(topic, 1, TopicReplication::Fixed(1));
        let new = settings.iter().fold(new, |new, (name, value)| new.set(name, value));
        self.administer(topic, |admin, options| block_on(admin.create_topics([&new], options)))
    }

    /// Has the broker compact the topic as soon, and as often, as it can.
    pub fn compact_eagerly(&self, topic: &str) -> Result<()> {
        let settings = [
            ("cleanup.policy", "compact"),
            ("segment.ms", "2000"),
            ("min.cleanable.dirty.ratio", "0.01"),
        ];
        let change = settings
            .iter()
            .fold(AlterConfig::new(ResourceSpecifier::Topic(topic)), |change, (name, value)| {
                change.set(name, value)
            });
        let admin: AdminClient<_> = client_config(&self.address).create()?;
        let results = block_on(admin.alter_configs([&change], &AdminOptions::new()))?;
        results.into_iter().try_for_each(|result| {
            result.map(drop).map_err(|(_, code)| anyhow!("topic {topic}: {code}"))
        })
    }

    pub fn delete_topic(&self, topic: &str) -> Result<()> {
        self.administer(topic, |admin, options| block_on(admin.delete_topics(&[topic], options)))
    }

    /// Does what retention would to the records below the offset.
    pub fn expire(&self, topic: &str, below: i64) -> Result<()> {
        let admin: AdminClient<_> = client_config(&self.address).create()?;
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(topic, 0, Offset::Offset(below))?;
        let deleted = block_on(admin.delete_records(&offsets, &AdminOptions::new()))?;
        Ok(deleted.elements().iter().try_for_each(|partition| partition.error())?)
    }

    /// The bytes of the topic's first segment file.
    pub fn first_segment(&self, topic: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.directory.join(format!("data/{topic}-0/{:020}.log", 0)))?)
    }

    fn administer(
        &self,
        topic: &str,
        request: impl FnOnce(
            &AdminClient<DefaultClientContext>,
            &AdminOptions,
        ) -> KafkaResult<Vec<TopicResult>>,
    ) -> Result<()> {
        let admin = client_config(&self.address).create()?;
        let options = AdminOptions::new().operation_timeout(Some(REQUEST_TIMEOUT));
        for result in request(&admin, &options)? {
            result.map_err(|(_, code)| anyhow!("topic {topic}: {code}"))?;
        }
        Ok(())
    }

    pub fn topics(&self) -> Result<Vec<String>> {
        let metadata = self.client.fetch_metadata(None, REQUEST_TIMEOUT)?;
        let topics = metadata.topics().iter();
        Ok(topics.map(|topic| topic.name().to_owned()).collect())
    }

    fn java(&self, class: &str) -> Result<Command> {
        let mut command = process::command(&paths::tool("java/lib/jvm/bin/java")?);
        command
            .current_dir(&self.directory)
            .args(["-Xmx1g", "-XX:-UsePerfData", "-Djava.io.tmpdir=."])
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
            .args(self.jvm_options)
            .arg("-cp")
            .arg(paths::tool("kafka/libs")?.join("*"))
            .arg(class);
        Ok(command)
    }

    fn take_process(&self) -> Result<Process> {
        let process = self.process.lock().unwrap().take();
        process.context("Kafka is not running")
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        drop(self.take_process());
        let _ = fs::remove_dir_all(self.directory.join("data"));
    }
}

fn client_config(address: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", address).set("reconnect.backoff.max.ms", "200");
    config
}
