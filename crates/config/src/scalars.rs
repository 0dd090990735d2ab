//! Readers for the values that are more than a plain string or number.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use skidway_core::Pattern;

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text or a list of texts")]
#[schemars(inline)]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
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
    let text = String::deserialize(input)?;
    let size = text
        .parse::<ByteSize>()
        .ok()
        .filter(|size| (ByteSize::mb(1)..=ByteSize::tib(1)).contains(size));
    size.and_then(|size| usize::try_from(size.as_u64()).ok()).ok_or_else(|| {
        D::Error::custom(format!(
            "`{text}` is not a size from 1MB to 1TiB: write a number and a unit, such as `64MiB`"
        ))
    })
}
