//! How a client reaches the cluster: its properties, its token, and whether its secrets have changed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::error::KafkaResult;
use rdkafka::producer::BaseProducer;
use secrecy::ExposeSecret;
use skidway_config::{Kafka, Mechanism, Preset, Secret};
use skidway_core::{Fault, Millis, now};
use skidway_identity::{Bearer, LoginError};

use crate::client::{locked, off_runtime, unusable_settings};

/// Room for a record of 64 MiB, and for the DLQ record or the batch round it.
const MAX_MESSAGE_BYTES: usize = 68_157_440;
const LOOK_FOR_NEW_SECRETS: Duration = Duration::from_secs(1);

const COMMON: [(&str, &str); 7] = [
    ("client.id", "skidway"),
    // A broker would make the topic with its own defaults, and hide that one was lost.
    ("allow.auto.create.topics", "false"),
    ("topic.metadata.propagation.max.ms", "5000"),
    ("enable.metrics.push", "false"),
    ("socket.keepalive.enable", "true"),
    ("socket.nagle.disable", "true"),
    ("reconnect.backoff.max.ms", "2000"),
];

/// It cuts connections that are idle for four minutes, and its Standard tier takes no compression.
const EVENT_HUBS: [(&str, &str); 6] = [
    ("compression.codec", "none"),
    ("message.max.bytes", "1000000"),
    ("metadata.max.age.ms", "180000"),
    ("connections.max.idle.ms", "180000"),
    ("request.timeout.ms", "60000"),
    ("session.timeout.ms", "30000"),
];

/// Given under both of its names, a property would take either value.
const ALIASES: [(&str, &str); 6] = [
    ("compression.type", "compression.codec"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("sasl.mechanism", "sasl.mechanisms"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("max.partition.fetch.bytes", "fetch.message.max.bytes"),
];

/// The fingerprint of the first settings that made a client in this process.
static PROVEN: OnceLock<u64> = OnceLock::new();

type Properties = BTreeMap<String, String>;

pub(crate) struct Access {
    pub config: Kafka,
    /// What the config comes to, with its secrets. They override each client's own.
    properties: Properties,
    fingerprint: u64,
    last_look: Mutex<Instant>,
    /// With the time to replace it.
    bearer: Mutex<Option<(Bearer, Millis)>>,
}

impl Access {
    pub fn new(config: &Kafka) -> Result<Self, Fault> {
        let properties = properties(config)?;
        let access = Self {
            config: config.clone(),
            fingerprint: fingerprint(&properties),
            properties,
            last_look: Mutex::new(Instant::now()),
            bearer: Mutex::default(),
        };
        access.producer(&[]).create_native_config().map_err(unusable_settings)?;
        Ok(access)
    }

    pub fn producer(&self, own: &[(&str, &str)]) -> ClientConfig {
        let mut settings = self.settings(own);
        settings.set("message.max.bytes", self.max_message_bytes().to_string());
        // Without idempotence, only this keeps a retry from passing a later record.
        if settings.get("enable.idempotence").is_some_and(|it| !it.eq_ignore_ascii_case("true")) {
            settings.set("max.in.flight", "1");
        }
        settings
    }

    pub fn consumer(&self, own: &[(&str, &str)]) -> ClientConfig {
        let mut settings = self.settings(own);
        // It would have to be below what one fetch takes, which a larger record exceeds anyway.
        settings.remove("message.max.bytes");
        settings
    }

    /// A failure is worth another try if the files have changed: they may be half replaced.
    pub fn client<T>(&self, made: KafkaResult<T>) -> Result<T, Fault> {
        let have_changed = || PROVEN.get().is_some_and(|&it| it != fingerprint(&self.properties));
        match made.map_err(unusable_settings) {
            Ok(client) => {
                PROVEN.get_or_init(|| self.fingerprint);
                Ok(client)
            }
            Err(fault) if have_changed() => Err(fault.restart()),
            Err(fault) => Err(fault),
        }
    }

    pub fn max_message_bytes(&self) -> usize {
        let given = self.properties.get("message.max.bytes");
        given.and_then(|bytes| bytes.parse().ok()).unwrap_or(MAX_MESSAGE_BYTES)
    }

    /// A token with at least half of its life left. None unless the mechanism takes one.
    pub fn bearer(&self) -> Result<Option<Bearer>, Fault> {
        let Some(sasl) = &self.config.sasl else { return Ok(None) };
        let mut kept = locked(&self.bearer);
        if kept.as_ref().is_none_or(|(_, renew_at)| now() >= *renew_at) {
            let minted = off_runtime(|| skidway_identity::mint(sasl)).map_err(no_token)?;
            *kept = minted.map(|bearer| (bearer.clone(), now().midpoint(bearer.expires_at)));
        }
        Ok(kept.as_ref().map(|(bearer, _)| bearer.clone()))
    }

    /// Fails once a password, key or certificate has been replaced, so that its caller starts over.
    /// Files that are half replaced, and make no client, are left for the next look.
    pub fn ensure_current(&self) -> Result<(), Fault> {
        let mut last_look = locked(&self.last_look);
        if last_look.elapsed() < LOOK_FOR_NEW_SECRETS {
            return Ok(());
        }
        let is_usable = |new: &Self| {
            new.producer(&[]).remove("bootstrap.servers").create::<BaseProducer>().is_ok()
        };
        if properties(&self.config).is_ok_and(|new| fingerprint(&new) != self.fingerprint)
            && Self::new(&self.config).is_ok_and(|new| is_usable(&new))
        {
            let cause = "a password, key or certificate for Kafka has changed";
            return Err(Fault::transient("kafka_secrets_changed", cause, "Skidway logs in again."));
        }
        *last_look = Instant::now();
        Ok(())
    }

    fn settings(&self, own: &[(&str, &str)]) -> ClientConfig {
        let defaults = COMMON.iter().chain(own).map(|&(name, value)| (name.into(), value.into()));
        defaults.chain(self.properties.clone()).collect()
    }
}

fn properties(config: &Kafka) -> Result<Properties, Fault> {
    let reveal = |secret: &Secret| Ok::<_, Fault>(secret.reveal()?.expose_secret().to_owned());
    let mut all = Properties::new();
    let mut set = |name: &str, value: &str| all.insert(name.to_owned(), value.to_owned());
    set("bootstrap.servers", &config.brokers);
    let protocol = match (&config.sasl, config.tls()) {
        (None, None) => "plaintext",
        (None, Some(_)) => "ssl",
        (Some(_), None) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    };
    set("security.protocol", protocol);
    if let Some(tls) = config.tls() {
        for (name, path) in [
            ("ssl.ca.location", &tls.ca_file),
            ("ssl.certificate.location", &tls.cert_file),
            ("ssl.key.location", &tls.key_file),
        ] {
            path.as_ref().map(|path| set(name, &path.to_string_lossy()));
        }
        if let Some(password) = &tls.key_password {
            set("ssl.key.password", &reveal(password)?);
        }
    }
    if let Some(sasl) = &config.sasl {
        let mechanism = match sasl.mechanism {
            Mechanism::Plain => "PLAIN",
            Mechanism::ScramSha256 => "SCRAM-SHA-256",
            Mechanism::ScramSha512 => "SCRAM-SHA-512",
            Mechanism::ClientCredentials | Mechanism::AwsMskIam | Mechanism::Google => {
                "OAUTHBEARER"
            }
        };
        set("sasl.mechanisms", mechanism);
        if let Some(password) = &sasl.password {
            // Only Event Hubs may leave the name out.
            let name = sasl.username.as_ref().map(reveal).transpose()?;
            set("sasl.username", name.as_deref().unwrap_or("$ConnectionString"));
            set("sasl.password", &reveal(password)?);
        }
        if sasl.mechanism == Mechanism::AwsMskIam {
            // MSK limits the rate of new IAM connections.
            set("reconnect.backoff.ms", "1000");
        }
    }
    if config.preset == Some(Preset::EventHubs) {
        EVENT_HUBS.iter().for_each(|(name, value)| drop(set(name, value)));
    }
    for (name, value) in &config.properties {
        let alias = ALIASES.iter().find(|(alias, _)| alias == name);
        set(alias.map_or(name, |(_, usual)| usual), &reveal(value)?);
    }
    Ok(all)
}

/// Of the properties, and of the files that they name.
fn fingerprint(properties: &Properties) -> u64 {
    let mut hasher = DefaultHasher::new();
    properties.hash(&mut hasher);
    for (_, path) in properties.iter().filter(|(name, _)| name.ends_with(".location")) {
        std::fs::read(Path::new(path)).ok().hash(&mut hasher);
    }
    hasher.finish()
}

fn no_token(error: LoginError) -> Fault {
    let (cause, fix) = error.into_cause_and_fix();
    Fault::transient("kafka_login", format!("there is no token for Kafka: {cause}"), fix)
}

#[cfg(test)]
mod tests {
    use skidway_config::Config;

    use super::*;

    fn access(keys: &str) -> Result<Access, Fault> {
        let text = format!(
            "{{name: p, kafka: {{brokers: '127.0.0.1:1', {keys}}}, destinations: {{d: {{duckdb: {{path: d}}}}}}}}"
        );
        Access::new(&Config::parse(&text, Path::new("")).unwrap().kafka)
    }

    #[test]
    fn librdkafka_is_built_with_all_that_the_config_offers() {
        let built = ClientConfig::new().create_native_config().unwrap();
        let built = built.get("builtin.features").unwrap();
        for feature in ["ssl", "sasl_plain", "sasl_scram", "sasl_oauthbearer", "zstd", "gzip"] {
            assert!(built.split(',').any(|it| it == feature), "{feature} is not in {built}");
        }
    }

    #[test]
    fn a_users_property_overrides_the_preset_and_skidway_under_either_name() {
        let keys = "preset: event_hubs, sasl: {mechanism: PLAIN, password: 007}, \
                    properties: {compression.type: gzip, enable.idempotence: false, linger.ms: 5}";
        let settings = access(keys).unwrap().producer(&[("linger.ms", "100")]);
        for (name, value) in [
            ("security.protocol", "sasl_ssl"),
            ("sasl.username", "$ConnectionString"),
            ("sasl.password", "007"),
            ("compression.codec", "gzip"),
            ("message.max.bytes", "1000000"),
            ("linger.ms", "5"),
            ("max.in.flight", "1"),
        ] {
            assert_eq!(settings.get(name), Some(value), "{name}");
        }
    }

    #[test]
    fn an_unknown_property_is_named_and_its_value_is_not() {
        let fault = access("properties: {sasl.pasword: hunter2}").err().unwrap().to_string();
        assert!(fault.contains("sasl.pasword") && !fault.contains("hunter2"), "{fault}");
    }
}
