use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode as Code;
use skidway_config::Config;
use skidway_core::{Backoff, Class, Fault, Target, Topics};

use crate::client::{self, Logging, MAX_MESSAGE_BYTES, coded_fault, topic_fault};

const TIMEOUT: Duration = Duration::from_secs(10);

type TopicSettings = Vec<(&'static str, String)>;

/// One pipeline's view of a Kafka cluster: its topics, and the settings for other clients.
pub struct Cluster {
    pub topics: Topics,
    config: skidway_config::Kafka,
    admin: AdminClient<Logging>,
}

impl Cluster {
    /// Fails unless a broker answers.
    pub fn connect(config: &Config) -> Result<Self, Fault> {
        let brokers = &config.kafka.brokers;
        let admin: AdminClient<_> = client::settings(brokers)
            .create_with_context(Logging)
            .map_err(client::unusable_settings)?;
        let topics = Topics::new(&config.name);
        admin.inner().fetch_metadata(Some(&topics.control()), TIMEOUT / 2).map_err(|_| {
            Fault::transient(
                "kafka_unreachable",
                format!("no Kafka broker answers at {brokers}"),
                "Check kafka.brokers, and that the broker is running and reachable from here.",
            )
        })?;
        Ok(Self { topics, config: config.kafka.clone(), admin })
    }

    pub(crate) fn settings(&self) -> ClientConfig {
        client::settings(&self.config.brokers)
    }

    /// The offsets that a topic holds, or None if there is no such topic.
    pub fn span(&self, topic: &str) -> Result<Option<Range<i64>>, Fault> {
        let client = self.admin.inner();
        let metadata = client
            .fetch_metadata(Some(topic), TIMEOUT)
            .map_err(|error| topic_fault(topic, &error))?;
        match metadata.topics().first().and_then(|topic| topic.error()).map(Code::from) {
            Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => Ok(None),
            Some(code) => Err(coded_fault(topic, code)),
            None => match client.fetch_watermarks(topic, 0, TIMEOUT) {
                Ok((start, end)) => Ok(Some(start..end)),
                // The topic is there, so its leader is just not ready.
                Err(error) => Err(topic_fault(topic, &error).restart()),
            },
        }
    }

    /// Creates whichever of the state, control, schema and DLQ topics are missing.
    pub(crate) fn open_own_topics(&self) -> Result<(), Fault> {
        for (topic, settings) in self.own_topics() {
            if self.open(&topic, &settings)?.is_none() {
                return Err(coded_fault(&topic, Code::InvalidTopic));
            }
        }
        Ok(())
    }

    /// Asks whether `open_own_topics` would work, and changes nothing.
    pub fn check_own_topics(&self) -> Result<(), Fault> {
        for (topic, settings) in self.own_topics() {
            if self.span(&topic)?.is_none() && !self.create(&topic, &settings, true)? {
                return Err(coded_fault(&topic, Code::InvalidTopic));
            }
        }
        Ok(())
    }

    /// Creates a target's topic if it is missing. Returns its name and its end offset.
    pub fn open_data_topic(&self, target: &Target) -> Result<(String, i64), Fault> {
        let settings = match self.config.retention {
            Some(retention) => kept_for(retention.as_millis().to_string()),
            None => compacted_after(self.config.compact_after),
        };
        let mut names = self.topics.data(target);
        // Once a replacement has been needed it stays, even if the topic that collided has gone.
        if matches!(&names[..], [_, replacement] if self.span(replacement).is_ok_and(|span| span.is_some()))
        {
            names.reverse();
        }
        for topic in names {
            if let Some(span) = self.open(&topic, &settings)? {
                return Ok((topic, span.end));
            }
        }
        Err(coded_fault(&target.to_string(), Code::InvalidTopic))
    }

    fn own_topics(&self) -> [(String, TopicSettings); 4] {
        // Every start reads these whole, and only closed segments are compacted.
        let mut small = compacted_after(Duration::from_mins(10));
        small.push(("segment.ms", "600000".into()));
        [
            (self.topics.state(), small.clone()),
            (self.topics.control(), small),
            // An id is an offset here, so no record may ever go.
            (self.topics.schemas(), kept_for("-1".into())),
            (self.topics.dlq(), kept_for("-1".into())),
        ]
    }

    /// None if the name collides with another topic's.
    fn open(&self, topic: &str, settings: &TopicSettings) -> Result<Option<Range<i64>>, Fault> {
        if let Ok(Some(span)) = self.span(topic) {
            return Ok(Some(span));
        }
        if !self.create(topic, settings, false)? {
            return Ok(None);
        }
        // Brokers learn of a new topic a moment after the controller has accepted it.
        let (deadline, mut backoff) = (Instant::now() + TIMEOUT, Backoff::TRANSIENT);
        loop {
            let fault = match self.span(topic) {
                Ok(Some(span)) => return Ok(Some(span)),
                Ok(None) => coded_fault(topic, Code::LeaderNotAvailable),
                Err(fault) => fault,
            };
            if fault.class != Class::Transient || Instant::now() > deadline {
                return Err(fault);
            }
            std::thread::sleep(backoff.next_delay() / 10);
        }
    }

    fn create(
        &self,
        topic: &str,
        settings: &TopicSettings,
        validate_only: bool,
    ) -> Result<bool, Fault> {
        let replicas = self.config.replication_factor.map_or(-1, i32::from);
        let new = NewTopic::new(topic, 1, TopicReplication::Fixed(replicas))
            .set("max.message.bytes", MAX_MESSAGE_BYTES);
        let new = settings.iter().fold(new, |new, (key, value)| new.set(key, value));
        let options = AdminOptions::new()
            .request_timeout(Some(TIMEOUT * 2))
            .operation_timeout(Some(TIMEOUT))
            .validate_only(validate_only);
        let results = futures_executor::block_on(self.admin.create_topics([&new], &options))
            .map_err(|error| topic_fault(topic, &error))?;
        match results.into_iter().find_map(Result::err) {
            None | Some((_, Code::TopicAlreadyExists)) => Ok(true),
            Some((_, Code::InvalidTopic)) => Ok(false),
            Some((_, code)) => Err(coded_fault(topic, code)),
        }
    }
}

fn compacted_after(lag: Duration) -> TopicSettings {
    vec![
        ("cleanup.policy", "compact".into()),
        ("min.compaction.lag.ms", lag.as_millis().to_string()),
    ]
}

fn kept_for(millis: String) -> TopicSettings {
    vec![
        ("cleanup.policy", "delete".into()),
        ("retention.ms", millis),
        ("retention.bytes", "-1".into()),
    ]
}
