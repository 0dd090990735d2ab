//! How each kind of topic must keep its records. Pure.

use std::time::Duration;

use skidway_config::{Kafka, Preset};

const WEEK: Duration = Duration::from_hours(7 * 24);

pub(crate) type TopicSettings = Vec<(&'static str, String)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// The state and control topics, which need each key's last record.
    Ledger,
    /// An id is an offset there, so no record may ever go. No two have the same key.
    Schemas,
    DeadLetters,
    Data,
}

impl Use {
    /// What a topic is created with.
    pub fn settings(self, config: &Kafka, max_message_bytes: usize) -> TopicSettings {
        let retention = config.retention.filter(|_| self == Self::Data);
        if config.preset == Some(Preset::EventHubs) {
            // It takes few settings, and keeps nothing for over a week unless it is compacted.
            let week = (self == Self::DeadLetters).then_some(WEEK);
            return match retention.or(week) {
                Some(time) => kept_for(time.as_millis().to_string()),
                None => vec![("cleanup.policy", "compact".into())],
            };
        }
        let mut settings = match (self, retention) {
            (Self::Ledger, _) => compacted_after(Duration::from_mins(10)),
            (Self::Data, None) => compacted_after(config.compact_after),
            (_, Some(time)) => kept_for(time.as_millis().to_string()),
            (Self::Schemas | Self::DeadLetters, None) => kept_for("-1".into()),
        };
        match self {
            // Every start reads these whole, and only closed segments are compacted.
            Self::Ledger => settings.push(("segment.ms", "600000".into())),
            // A quiet topic would otherwise take a week to close one.
            Self::Data if retention.is_none() && config.compact_after < WEEK => {
                let millis = config.compact_after.as_millis().max(1000);
                settings.push(("segment.ms", millis.to_string()));
            }
            _ => {}
        }
        if settings[0].1 == "delete" {
            settings.push(("retention.bytes", "-1".into()));
        }
        settings.push(("max.message.bytes", max_message_bytes.to_string()));
        settings
    }

    /// What a topic with these settings would lose, and the settings that it should have.
    pub fn harm(
        self,
        setting: impl Fn(&str) -> Option<String>,
    ) -> Option<(&'static str, &'static str)> {
        let policy = setting("cleanup.policy")?;
        let is_limited = |name| setting(name).is_some_and(|limit| limit != "-1");
        let expires = policy.contains("delete")
            && ["retention.ms", "retention.bytes"].into_iter().any(is_limited);
        match self {
            Self::Ledger | Self::Schemas if expires => {
                Some(("deletes old records, which Skidway needs", "cleanup.policy=compact"))
            }
            Self::DeadLetters if policy.contains("compact") => Some((
                "is compacted, which would keep one letter for each table",
                "cleanup.policy=delete",
            )),
            _ => None,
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
    vec![("cleanup.policy", "delete".into()), ("retention.ms", millis)]
}
