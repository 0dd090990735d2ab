//! Readers for the values that are more than a plain string or number.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use skidway_core::{Mode, Partitioning, Pattern, Period};

pub const MODES: [&str; 4] = ["merge", "soft_delete", "skip_deletes", "append"];

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text or a list of texts")]
#[schemars(inline)]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
        match Self::deserialize(input)? {
            Self::One(text) => Ok(vec![text]),
            Self::More(texts) if texts.is_empty() => {
                Err(D::Error::custom("the list is empty: add an item"))
            }
            Self::More(texts) => Ok(texts),
        }
    }
}

/// Replaces each `${NAME}` with that environment variable.
fn expand(mut text: &str) -> Result<String, String> {
    let mut out = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((name, after)) = rest.split_once('}')
    {
        let value = std::env::var(name).map_err(|_| {
            format!("the environment variable {name} is not set: set it, or write the value")
        })?;
        out.extend([before, &value]);
        text = after;
    }
    Ok(out + text)
}

pub fn expanded<'de, D: Deserializer<'de>, T: From<String>>(input: D) -> Result<T, D::Error> {
    match expand(&String::deserialize(input)?).map_err(D::Error::custom)?.trim() {
        "" => Err(D::Error::custom("the value is empty: fill it in")),
        text => Ok(T::from(text.to_owned())),
    }
}

/// A whole number from 1 to `MAX`, which may be quoted or come from a variable.
pub fn count<'de, D: Deserializer<'de>, T: TryFrom<u64>, const MAX: u64>(
    input: D,
) -> Result<T, D::Error> {
    let text: String = expanded(input)?;
    let count = text.replace('_', "").parse().ok().filter(|count| (1..=MAX).contains(count));
    count.and_then(|count| T::try_from(count).ok()).ok_or_else(|| {
        D::Error::custom(format!(
            "`{text}` cannot be used here: write a whole number from 1 to {MAX}"
        ))
    })
}

pub fn some_count<'de, D: Deserializer<'de>, T: TryFrom<u64>, const MAX: u64>(
    input: D,
) -> Result<Option<T>, D::Error> {
    count::<D, T, MAX>(input).map(Some)
}

pub fn brokers<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let list = expand(&OneOrMore::read(input)?.join(",")).map_err(D::Error::custom)?;
    let brokers: Vec<_> = list.split(',').map(str::trim).collect();
    for broker in &brokers {
        if broker
            .rsplit_once(':')
            .is_none_or(|(host, port)| host.is_empty() || port.parse::<u16>().is_err())
        {
            let message =
                format!("`{broker}` is not a broker: write host:port, such as `kafka:9092`");
            return Err(D::Error::custom(message));
        }
    }
    Ok(brokers.join(","))
}

pub fn patterns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Pattern>, D::Error> {
    OneOrMore::read(input)?
        .iter()
        .map(|text| text.trim().parse().map_err(D::Error::custom))
        .collect()
}

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    const RANGE: std::ops::RangeInclusive<Duration> =
        Duration::from_millis(1)..=Duration::from_hours(100 * 365 * 24);
    let text = String::deserialize(input)?;
    let duration =
        humantime::parse_duration(&text).ok().filter(|duration| RANGE.contains(duration));
    duration.ok_or_else(|| {
        D::Error::custom(format!(
            "`{text}` is not a duration from 1ms to 100 years: write a number and a unit, such as `5s` or `7d`"
        ))
    })
}

pub fn some_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    duration(input).map(Some)
}

pub fn size<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    size_up_to(input, ByteSize::tib(1), "1TiB")
}

pub fn some_budget<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    size_up_to(input, ByteSize::pib(100), "100PiB").map(Some)
}

fn size_up_to<'de, D: Deserializer<'de>, T: TryFrom<u64>>(
    input: D,
    most: ByteSize,
    most_spelled: &str,
) -> Result<T, D::Error> {
    let text = String::deserialize(input)?;
    let size = text.parse::<ByteSize>().ok().filter(|size| (ByteSize::mb(1)..=most).contains(size));
    size.and_then(|size| T::try_from(size.as_u64()).ok()).ok_or_else(|| {
        D::Error::custom(format!(
            "`{text}` is not a size from 1MB to {most_spelled}: write a number and a unit, such as `64MiB`"
        ))
    })
}

pub fn mebibytes<const COUNT: usize>() -> usize {
    COUNT << 20
}

/// The default name of what Skidway keeps for itself in a warehouse.
pub fn skidway() -> String {
    "skidway".into()
}

pub fn some_expanded<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    expanded(input).map(Some)
}

pub fn some_url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    url(input).map(Some)
}

/// Without the slash that may end it.
pub fn url<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text: String = expanded(input)?;
    match text.split_once("://") {
        Some(("http" | "https", rest))
            if !rest.is_empty() && !rest.contains([' ', '?', '#', '@']) =>
        {
            Ok(text.trim_end_matches('/').to_owned())
        }
        _ => {
            Err(D::Error::custom("that is not an endpoint: write https://host or http://host:port"))
        }
    }
}

pub fn some_mode<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Mode>, D::Error> {
    named(input, "mode", &MODES).map(Some)
}

pub fn some_partitioning<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<Partitioning>, D::Error> {
    let usage = || {
        D::Error::custom(
            "partition_by takes one of day, month or year, and a column: write { month: created_at }",
        )
    };
    let pairs = BTreeMap::<Period, String>::deserialize(input).map_err(|_| usage())?;
    let [(period, column)] = Vec::from_iter(pairs).try_into().map_err(|_| usage())?;
    Ok(Some(Partitioning { period, column: column.trim().to_owned() }))
}

pub fn named<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned>(
    input: D,
    what: &str,
    names: &[&str],
) -> Result<T, D::Error> {
    let text: String = expanded(input)?;
    serde_json::from_value(text.to_ascii_lowercase().into()).map_err(|_| {
        D::Error::custom(format!("`{text}` is not a {what}: write one of {}", names.join(", ")))
    })
}

pub fn texts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    OneOrMore::read(input)
}

pub fn some_parsed<'de, D: Deserializer<'de>, T: std::str::FromStr<Err = String>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(input)?.parse().map(Some).map_err(D::Error::custom)
}
