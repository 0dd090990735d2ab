//! What every librdkafka client shares: its logging, its token and the meaning of its errors.

use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use skidway_core::Fault;

use crate::access::Access;

/// Sends librdkafka's log to ours. It reconnects by itself, so errors here are only warnings.
pub(crate) struct Context {
    pub access: Arc<Access>,
    /// The last failure to log in, or else to connect.
    trouble: Mutex<Option<Fault>>,
}

impl Context {
    pub fn new(access: &Arc<Access>) -> Self {
        Self { access: Arc::clone(access), trouble: Mutex::default() }
    }

    pub fn why_unreachable(&self) -> Fault {
        let trouble = locked(&self.trouble).clone();
        trouble.unwrap_or_else(|| {
            Fault::transient(
                "kafka_unreachable",
                format!("no Kafka broker answers at {}", self.access.config.brokers),
                "Check kafka.brokers, that the broker is running and reachable from here, \
                 and whether it needs kafka.tls or kafka.sasl.",
            )
        })
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let fix = match error.rdkafka_error_code() {
            Some(Code::Authentication) => Some("Check kafka.sasl."),
            Some(Code::SSL) => {
                Some("Check kafka.tls, and that the broker's certificate has its name.")
            }
            _ => None,
        };
        let login = fix.map(|fix| {
            Fault::transient("kafka_login", format!("Kafka refuses the login: {reason}"), fix)
        });
        let code = login.as_ref().map_or("kafka_unreachable", |fault| fault.code);
        if login.is_some() {
            *locked(&self.trouble) = login;
        }
        // Every client reports every failed connection.
        static LAST_WARNING: Mutex<Option<Instant>> = Mutex::new(None);
        let mut last = locked(&LAST_WARNING);
        if is_connection_trouble(&error)
            && last.is_none_or(|at| at.elapsed() > Duration::from_secs(10))
        {
            *last = Some(Instant::now());
            tracing::warn!(code, "waiting for Kafka: {reason}");
        }
    }

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        let bearer = self.access.bearer()?.ok_or("kafka.sasl does not say where to get a token")?;
        let lifetime_ms = bearer.expires_at.cast_signed();
        Ok(OAuthToken { token: bearer.token, principal_name: bearer.principal, lifetime_ms })
    }
}

impl ConsumerContext for Context {}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

/// Implements `ClientContext` for a type that has a [`Context`] in its field `context`.
macro_rules! delegate_to_context {
    ($type:ty) => {
        impl rdkafka::ClientContext for $type {
            const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

            fn log(&self, level: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
                self.context.log(level, facility, message);
            }

            fn error(&self, error: rdkafka::error::KafkaError, reason: &str) {
                self.context.error(error, reason);
            }

            fn generate_oauth_token(
                &self,
                config: Option<&str>,
            ) -> Result<rdkafka::client::OAuthToken, Box<dyn std::error::Error>> {
                self.context.generate_oauth_token(config)
            }
        }
    };
}
pub(crate) use delegate_to_context;

/// No lock here guards anything that a panic could leave half changed.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Blocking HTTP clients panic on a thread that runs async code, as an extractor's does.
pub(crate) fn off_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let span = tracing::Span::current();
    let outcome = std::thread::scope(|scope| scope.spawn(|| span.in_scope(work)).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(crate) fn is_connection_trouble(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(
            Code::BrokerTransportFailure
                | Code::AllBrokersDown
                | Code::Resolve
                | Code::OperationTimedOut
                | Code::Authentication
                | Code::SSL
        )
    )
}

pub(crate) fn unusable_settings(error: KafkaError) -> Fault {
    let why = match error {
        // Its own text has the value, which may be a password.
        KafkaError::ClientConfig(_, why, ..) => why,
        other => other.to_string(),
    };
    Fault::fatal(
        "kafka_settings",
        format!("cannot start a Kafka client: {why}"),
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
            "Run `skidway check`, which names the ACLs that are missing.",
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
        | Code::UnsupportedCompressionType
        | Code::UnsupportedForMessageFormat
        | Code::PolicyViolation => Fault::table(
            "topic_refused",
            cause,
            "Check kafka.replication_factor, the property message.max.bytes and the cluster's limit on \
             topics, or create the topic yourself.",
        ),
        _ => Fault::transient("kafka_error", cause, RETRYING),
    }
}

const RETRYING: &str = "Skidway keeps trying. Check that the brokers are up.";
