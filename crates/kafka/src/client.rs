//! What every librdkafka client shares: base settings, logging and the meaning of its errors.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};
use skidway_core::Fault;

/// Room for a record of 64 MiB, and for the DLQ record or the batch round it.
pub(crate) const MAX_MESSAGE_BYTES: &str = "68157440";

pub(crate) fn settings(brokers: &str) -> ClientConfig {
    let mut settings = ClientConfig::new();
    settings
        .set("bootstrap.servers", brokers)
        .set("client.id", "skidway")
        // A broker would make the topic with its own defaults, and hide that one was lost.
        .set("allow.auto.create.topics", "false")
        .set("topic.metadata.propagation.max.ms", "5000")
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("socket.nagle.disable", "true")
        .set("reconnect.backoff.max.ms", "2000");
    settings
}

/// Sends librdkafka's log to ours. It reconnects by itself, so errors here are only warnings.
pub(crate) struct Logging;

impl ClientContext for Logging {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // Every client reports every failed connection.
        static LAST_WARNING: Mutex<Option<Instant>> = Mutex::new(None);
        let Ok(mut last) = LAST_WARNING.lock() else {
            return;
        };
        if is_connection_trouble(&error)
            && last.is_none_or(|at| at.elapsed() > Duration::from_secs(10))
        {
            *last = Some(Instant::now());
            tracing::warn!(code = "kafka_unreachable", "waiting for Kafka: {reason}");
        }
    }
}

impl ConsumerContext for Logging {}

pub(crate) fn is_connection_trouble(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(
            Code::BrokerTransportFailure
                | Code::AllBrokersDown
                | Code::Resolve
                | Code::OperationTimedOut
        )
    )
}

pub(crate) fn unusable_settings(error: KafkaError) -> Fault {
    Fault::fatal(
        "kafka_settings",
        format!("cannot start a Kafka client: {error}"),
        "Check the config's `kafka` section.",
    )
}

pub(crate) fn topic_fault(topic: &str, error: &KafkaError) -> Fault {
    match error.rdkafka_error_code() {
        Some(code) => coded_fault(topic, code),
        None => Fault::transient(
            "kafka_error",
            format!("Kafka failed on topic {topic}: {error}"),
            RETRYING,
        ),
    }
}

pub(crate) fn coded_fault(topic: &str, code: Code) -> Fault {
    let cause = format!("Kafka failed on topic {topic}: {code}");
    match code {
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Fault::record(
            "record_too_large",
            cause,
            "Raise the topic's max.message.bytes, then change the row again.",
        ),
        Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed => Fault::table(
            "topic_denied",
            cause,
            "Let Skidway create, describe, read and write the topic.",
        ),
        Code::UnknownTopic | Code::UnknownPartition | Code::UnknownTopicOrPartition => {
            Fault::table(
                Fault::TOPIC_LOST,
                cause,
                "The extractor makes the topic again, and refills it.",
            )
        }
        Code::InvalidTopic
        | Code::InvalidRecord
        | Code::InvalidConfig
        | Code::InvalidReplicationFactor
        | Code::PolicyViolation => Fault::table(
            "topic_refused",
            cause,
            "Check kafka.replication_factor and the cluster's rules, or create the topic yourself.",
        ),
        _ => Fault::transient("kafka_error", cause, RETRYING),
    }
}

const RETRYING: &str = "Skidway keeps trying. Check that the brokers are up.";
