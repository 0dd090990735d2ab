use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::de::Error;
use serde::de::value::StringDeserializer;
use serde::{Deserialize, Deserializer};
use skidway_core::Style;

use crate::{Secret, scalars};

/// BigQuery's 64, less Skidway's own.
const MOST_LABELS: usize = 61;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bigquery {
    /// The project that holds the datasets and runs the jobs.
    #[serde(deserialize_with = "scalars::expanded")]
    pub project: String,
    /// Where datasets are created and jobs run.
    #[serde(default = "us", deserialize_with = "scalars::expanded")]
    pub location: String,
    /// A service account's JSON key. Without it, application default credentials are used.
    pub credentials: Option<Secret>,
    /// Sends no credentials, for an emulator.
    #[serde(default, deserialize_with = "flag")]
    pub anonymous: bool,
    /// The dataset for Skidway's own tables and for staging.
    #[serde(default = "scalars::skidway", deserialize_with = "scalars::expanded")]
    pub dataset: String,
    /// Put on every job.
    #[serde(default, deserialize_with = "labels")]
    pub labels: BTreeMap<String, String>,
    /// The most bytes to be billed in a UTC day. Tables load less often to keep within it.
    #[serde(default, deserialize_with = "scalars::some_budget")]
    #[schemars(with = "Option<String>")]
    pub daily_budget: Option<u64>,
    /// This destination's part of the project's 100,000 load jobs a day.
    #[serde(
        default = "most_of_the_quota",
        deserialize_with = "scalars::count::<_, _, 100_000_000>"
    )]
    pub daily_load_jobs: u64,
    /// `dataflow` gives tables the names, types and `_metadata_*` columns of Google's Datastream-to-BigQuery template.
    #[serde(default, deserialize_with = "layout")]
    #[schemars(with = "Option<String>", extend("enum" = LAYOUTS))]
    pub layout: Style,
    /// In place of `https://bigquery.googleapis.com`.
    #[serde(default, deserialize_with = "scalars::some_url")]
    pub endpoint: Option<String>,
}

const LAYOUTS: [&str; 2] = ["skidway", "dataflow"];

fn layout<'de, D: Deserializer<'de>>(input: D) -> Result<Style, D::Error> {
    scalars::named(input, "layout", &LAYOUTS)
}

impl Bigquery {
    pub(crate) fn anchor(&mut self, config: &str, folder: &Path) {
        self.credentials.iter_mut().for_each(|secret| secret.anchor(config, folder));
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        if !is_project_id(&self.project) {
            problems.push(format!(
                "`{}` is not a project's id: write the id, such as `shop-analytics`, not its name or number",
                self.project
            ));
        }
        if !is_made_of(&self.location, "-") {
            problems.push(format!(
                "`{}` is not a location: write one such as `US`, `EU` or `europe-west2`",
                self.location
            ));
        }
        if !is_made_of(&self.dataset, "_") || self.dataset.len() > 1024 {
            problems.push(format!(
                "`{}` is not a dataset's name: write only letters, digits and `_`, without the project",
                self.dataset
            ));
        }
        if self.anonymous && self.credentials.is_some() {
            problems.push("`anonymous` sends no `credentials`: remove one of the two".into());
        }
        if self.labels.len() > MOST_LABELS {
            problems.push(format!("a job takes {MOST_LABELS} of your `labels`: remove the rest"));
        }
        problems.extend(self.labels.iter().filter_map(|(name, value)| label_problem(name, value)));
        problems
    }
}

/// An old project's id may start with a domain, as in `example.com:shop`.
fn is_project_id(text: &str) -> bool {
    let (domain, id) = text.split_once(':').unwrap_or(("none", text));
    is_made_of(domain, "-.")
        && is_made_of(id, "-")
        && id.starts_with(|c: char| c.is_ascii_lowercase())
        && !text.contains(char::is_uppercase)
}

fn is_made_of(text: &str, besides_letters_and_digits: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || besides_letters_and_digits.contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

fn label_problem(name: &str, value: &str) -> Option<String> {
    let is_legal = |text: &str| {
        let is_allowed = |c: char| (c.is_alphanumeric() && !c.is_uppercase()) || "_-".contains(c);
        text.chars().count() <= 63 && text.chars().all(is_allowed)
    };
    let rule = "write at most 63 lower-case letters, digits, `_` and `-`";
    if name.starts_with("skidway_") {
        Some(format!("the label `{name}` is named like Skidway's own: choose another name"))
    } else if !is_legal(name) || !name.starts_with(char::is_alphabetic) {
        Some(format!("`{name}` is not a label's name: {rule}, starting with a letter"))
    } else if !is_legal(value) {
        Some(format!("`{value}` cannot be the value of the label `{name}`: {rule}"))
    } else {
        None
    }
}

/// It may be quoted, or come from a variable.
fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "write true or false")]
    enum Written {
        Bare(bool),
        Text(#[serde(deserialize_with = "scalars::expanded")] String),
    }
    match Written::deserialize(input)? {
        Written::Bare(flag) => Ok(flag),
        Written::Text(text) => {
            text.to_ascii_lowercase().parse().map_err(|_| D::Error::custom("write true or false"))
        }
    }
}

/// A value may be a number, be left empty, or come from a variable.
fn labels<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    let written = Option::<BTreeMap<String, Option<String>>>::deserialize(input)?;
    let read = |(name, value): (String, Option<String>)| match value {
        Some(text) if !text.trim().is_empty() => {
            Ok((name, scalars::expanded(StringDeserializer::<D::Error>::new(text))?))
        }
        _ => Ok((name, String::new())),
    };
    written.into_iter().flatten().map(read).collect()
}

fn us() -> String {
    "US".into()
}

fn most_of_the_quota() -> u64 {
    80_000
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn parse(keys: &str) -> Result<Bigquery, Vec<String>> {
        let text = format!(
            "name: p\nkafka: {{ brokers: 'k:1' }}\ndestinations:\n  bq:\n    bigquery: {{ {keys} }}\n"
        );
        let config = Config::parse(&text, Path::new("."))?;
        Ok(config.destinations.into_values().find_map(|found| found.bigquery).unwrap())
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        let keys = "project: ' example.com:shop-1 ', dataset: 2024, anonymous: 'true', \
                    daily_load_jobs: '1_000', labels: { cost: 007, live: true, bare: , équipe: '' }";
        let read = parse(keys).unwrap();
        assert_eq!((&*read.project, &*read.dataset), ("example.com:shop-1", "2024"));
        assert_eq!((read.anonymous, read.daily_load_jobs), (true, 1000));
        assert_eq!(Vec::from_iter(read.labels.values()), ["", "007", "true", ""]);
    }

    #[test]
    fn each_mistake_is_named() {
        let many: Vec<_> = (0..62).map(|number| format!("l{number}: x")).collect();
        for (keys, expected) in [
            ("project: My Project", "not a project's id"),
            ("project: 123456789012", "not its name or number"),
            ("project: 'p`; --'", "not a project's id"),
            ("project: p, location: US (multi-region)", "not a location"),
            ("project: p, dataset: p.raw", "without the project"),
            ("project: p, anonymous: true, credentials: { file: k }", "remove one"),
            ("project: p, labels: { Team: data }", "not a label's name"),
            ("project: p, labels: { 1st: data }", "starting with a letter"),
            ("project: p, labels: { version: 1.2 }", "`1.2` cannot be the value"),
            ("project: p, labels: { skidway_key: x }", "Skidway's own"),
            (&format!("project: p, labels: {{ {} }}", many.join(", ")), "takes 61"),
        ] {
            let problems = parse(keys).unwrap_err();
            assert!(matches!(&problems[..], [one] if one.contains(expected)), "{problems:?}");
        }
    }
}
