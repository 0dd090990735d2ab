//! The config file of a test's pipeline.

use serde_json::json;

use crate::destination::Destination;
use crate::kafka::Kafka;
use crate::mysql::{self, Mysql};

/// What goes into the config file. `None` leaves a key at the product's default.
#[derive(Clone)]
pub struct Settings {
    pub name: String,
    pub brokers: String,
    /// More YAML beside `brokers`, such as `retention: 1d`.
    pub kafka_lines: Vec<String>,
    /// More YAML beside `name`, such as `http: { token: t }`.
    pub top_lines: Vec<String>,
    pub mysql_host: &'static str,
    pub mysql_port: u16,
    /// More YAML beside `host`, such as `ssl_mode: REQUIRED`.
    pub mysql_keys: String,
    pub on_gap: Option<&'static str>,
    pub user: String,
    /// As YAML.
    pub password: String,
    pub tables: Vec<String>,
    /// More YAML beside `tables`, such as `exclude: db.t`.
    pub source_lines: Vec<String>,
    /// Each as `name: { ... }`.
    pub other_sources: Vec<String>,
    pub chunk_rows: Option<u32>,
    pub parallel_chunks: Option<u32>,
    pub approve_above_rows: Option<u32>,
    pub without_backfill: Vec<String>,
    pub flush_every: Option<&'static str>,
    pub memory: Option<&'static str>,
    pub destination: Destination,
    /// The keys of a `files` destination, in YAML's flow style, to have in place of that one.
    pub files: Option<String>,
    pub mode: Option<&'static str>,
    /// More YAML beside the account's, such as `daily_budget: 1GiB`.
    pub account_lines: Vec<String>,
    /// More YAML beside `flush_every`, such as `merge_every: 1s`.
    pub destination_lines: Vec<String>,
    /// Each in YAML's flow style, such as `{ match: "db.t", mode: append }`.
    pub rules: Vec<String>,
}

impl Settings {
    /// A pipeline for every table of the database that has its name.
    pub fn new(name: &str, mysql: &Mysql, kafka: &Kafka) -> Self {
        Self {
            name: name.to_owned(),
            brokers: kafka.address.clone(),
            kafka_lines: Vec::new(),
            top_lines: Vec::new(),
            mysql_host: "127.0.0.1",
            mysql_port: mysql.port,
            mysql_keys: String::new(),
            on_gap: None,
            user: mysql::USER.to_owned(),
            password: "{ file: password.txt }".to_owned(),
            tables: vec![format!("{name}.*")],
            source_lines: Vec::new(),
            other_sources: Vec::new(),
            chunk_rows: None,
            parallel_chunks: None,
            approve_above_rows: None,
            without_backfill: Vec::new(),
            flush_every: None,
            memory: None,
            destination: Destination::DuckDb,
            files: None,
            mode: None,
            account_lines: Vec::new(),
            destination_lines: Vec::new(),
            rules: Vec::new(),
        }
    }

    pub(crate) fn yaml(&self) -> String {
        let mut lines = vec![
            format!("name: {}", self.name),
            format!("kafka:\n  brokers: {}\n  {}", self.brokers, self.kafka_lines.join("\n  ")),
            "sources:\n  main:".to_owned(),
            format!(
                "    mysql: {{ host: {}, port: {}, user: {}, password: {}{} }}",
                self.mysql_host,
                self.mysql_port,
                self.user,
                self.password,
                if self.mysql_keys.is_empty() {
                    String::new()
                } else {
                    format!(", {}", self.mysql_keys)
                }
            ),
            format!("    tables: {}", json!(self.tables)),
        ];
        lines.extend(self.on_gap.map(|what| format!("    on_gap: {what}")));
        if self.chunk_rows.or(self.parallel_chunks).or(self.approve_above_rows).is_some() {
            lines.push("    backfill:".to_owned());
        }
        lines.extend(self.chunk_rows.map(|n| format!("      chunk_rows: {n}")));
        lines.extend(self.parallel_chunks.map(|n| format!("      parallel: {n}")));
        lines.extend(self.approve_above_rows.map(|n| format!("      approve_above_rows: {n}")));
        lines.extend(self.source_lines.iter().map(|line| format!("    {line}")));
        lines.extend(self.other_sources.iter().map(|line| format!("  {line}")));
        lines.push("destinations:\n  local:".to_owned());
        if let Some(files) = &self.files {
            lines.push(format!("    files: {files}"));
        } else {
            lines.push(format!("    {}:", self.destination.kind().key()));
            let account = self.destination.config_lines(&self.name);
            lines.extend(account.iter().chain(&self.account_lines).map(|it| format!("      {it}")));
        }
        lines.extend(self.mode.map(|mode| format!("    mode: {mode}")));
        lines.extend(self.destination_lines.iter().map(|line| format!("    {line}")));
        lines.extend(self.flush_every.map(|t| format!("    flush_every: {t}")));
        lines.extend(self.memory.map(|size| format!("    memory: {size}")));
        if !self.without_backfill.is_empty() || !self.rules.is_empty() {
            lines.push("rules:".to_owned());
        }
        for pattern in &self.without_backfill {
            lines.push(format!("  - {{ match: \"{pattern}\", backfill: false }}"));
        }
        lines.extend(self.rules.iter().map(|rule| format!("  - {rule}")));
        lines.extend(self.top_lines.clone());
        lines.join("\n") + "\n"
    }
}
