use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_saphyr::Error as YamlError;

use crate::{Config, SchemaRegistry};

const MAX_FILE_BYTES: u64 = 16 << 20;
const SECRET_KEYS: [&str; 4] = ["password", "private_key", "key_password", "token"];
const MAX_NAME_LENGTH: usize = 64;

/// All that is wrong with a config file. Each problem names its cause and its fix.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}", path.display(), problems.join("; "))]
pub struct ConfigError {
    pub path: PathBuf,
    pub problems: Vec<String>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let error = |problems| ConfigError { path: path.to_owned(), problems };
        if path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
            return Err(error(vec![
                "the file is larger than 16 MiB: give --config the YAML file".into(),
            ]));
        }
        let text = std::fs::read_to_string(path).map_err(|cause| {
            error(vec![format!(
                "cannot read the file ({cause}): give --config a YAML file saved as UTF-8"
            )])
        })?;
        Self::parse(&text, path.parent().unwrap_or(Path::new(""))).map_err(error)
    }

    /// Relative paths are taken from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, Vec<String>> {
        let text = text.trim_start_matches('\u{feff}');
        let mut config: Self =
            serde_saphyr::from_str(text).map_err(|error| vec![explain(&error)])?;
        for source in config.sources.values_mut() {
            source.mysql.anchor(text, folder);
            if source.tables.is_empty() && source.databases.is_some() {
                source.tables.extend("*.*".parse());
            }
        }
        for destination in config.destinations.values_mut() {
            destination.anchor(text, folder);
        }
        config.kafka.anchor(text, folder);
        config.schema_registry.iter_mut().for_each(|registry| registry.anchor(text, folder));
        let hooks = config.webhook.iter_mut();
        let hooks = hooks.flat_map(|hook| std::iter::once(&mut hook.url).chain(&mut hook.token));
        hooks
            .chain(&mut config.http.token)
            .chain(&mut config.mask_key)
            .for_each(|secret| secret.anchor(text, folder));
        let problems = config.problems();
        if problems.is_empty() { Ok(config) } else { Err(problems) }
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let names = std::iter::once(("name", &self.name))
            .chain(self.sources.keys().map(|name| ("source name", name)))
            .chain(self.destinations.keys().map(|name| ("destination name", name)));
        for (what, name) in names {
            let legal = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
            if !legal || !(1..=MAX_NAME_LENGTH).contains(&name.len()) {
                problems.push(format!(
                    "the {what} `{name}` cannot be used in Kafka: write 1 to {MAX_NAME_LENGTH} letters, digits, `-` or `_`"
                ));
            }
        }
        if self.sources.is_empty() && self.destinations.is_empty() {
            problems.push("there is nothing to run: add `sources`, `destinations` or both".into());
        }
        for (name, source) in &self.sources {
            let own = source.problems(self).into_iter();
            problems.extend(own.map(|problem| format!("source {name}: {problem}")));
        }
        for (index, rule) in self.rules.iter().enumerate() {
            let own = rule.problems(self).into_iter();
            problems.extend(own.map(|problem| format!("{}: {problem}", rule.title(index))));
        }
        problems.extend(self.kafka.problems().iter().map(|problem| format!("kafka: {problem}")));
        let of_registry = self.schema_registry.iter().flat_map(SchemaRegistry::problems);
        problems.extend(of_registry.map(|problem| format!("schema_registry: {problem}")));
        let (mut duckdb_paths, mut files_places) = (HashMap::new(), HashMap::new());
        for (name, destination) in &self.destinations {
            let own = destination.problems(&self.rules).into_iter();
            problems.extend(own.map(|problem| format!("destination {name}: {problem}")));
            let place = destination
                .files
                .as_ref()
                .map(|it| (it.path.to_string(), &it.endpoint, &it.account));
            if let Some(other) = place.and_then(|place| files_places.insert(place, name)) {
                problems.push(format!(
                    "destinations {other} and {name} have the same files.path: give each its own"
                ));
            }
            let path = destination.duckdb.as_ref().map(|duckdb| &duckdb.path);
            if let Some(other) = path.and_then(|path| duckdb_paths.insert(path, name)) {
                problems.push(format!(
                    "destinations {other} and {name} have the same path: give each its own file"
                ));
            }
        }
        problems
    }
}

/// Leaves out the library's excerpt of the file, which could show a password.
fn explain(error: &YamlError) -> String {
    let error = error.without_snippet();
    let problem = match error {
        YamlError::SerdeUnknownField { field, expected, .. } => unknown_key(field, expected),
        YamlError::SerdeMissingField { field, .. } => format!("the key `{field}` is missing: add it"),
        YamlError::NullIntoString { .. } => "a key has no value: give it one".to_owned(),
        YamlError::Eof { .. } => "the file is empty, or ends early: see the README's example".to_owned(),
        YamlError::Unexpected { expected: "mapping start", .. } => {
            "expected `key: value` here: check the indentation, and that a plain space follows each colon".to_owned()
        }
        other => return other.render_with_formatter(&serde_saphyr::UserMessageFormatter),
    };
    format!("line {}: {problem}", error.location().map_or(1, |location| location.line()))
}

/// A password with a comma, or with no space before it, is read as a key, and must not be echoed.
fn unknown_key(key: &str, expected: &[&str]) -> String {
    if let Some((key, _)) = key.split_once(':').filter(|(key, _)| expected.contains(key)) {
        return format!("put a space after `{key}:`");
    }
    match key {
        "mode" | "flush_every" | "merge_every" | "keep_changes"
            if expected.contains(&"endpoint") =>
        {
            return format!("`{key}` goes one level out, beside the warehouse's own key");
        }
        "exclude" | "include" | "columns" if expected.contains(&"except") => {
            return format!(
                "`{key}` is not a rule's key: write `except` for tables, and `exclude_columns` or `include_columns` for columns"
            );
        }
        "daily_budget" | "daily_load_jobs" if expected.contains(&"bigquery") => {
            return format!("`{key}` goes one level in, under `bigquery`");
        }
        _ => {}
    }
    let likeness = |known: &&&str| strsim::jaro_winkler(&key.to_lowercase(), known);
    let nearest = expected.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let keys = expected.join(", ");
    match nearest.filter(|known| likeness(known) > 0.8 && key.len() <= known.len() + 3) {
        Some(known) => format!("unknown key `{key}`: did you mean `{known}`?"),
        None if expected.iter().any(|known| SECRET_KEYS.contains(known)) => {
            format!(
                "unknown key: the keys here are {keys}, and a password with a comma needs quotes"
            )
        }
        None => format!("unknown key `{key}`: the keys here are {keys}"),
    }
}
