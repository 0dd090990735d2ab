//! A config file in a directory of its own, and the `skidway` commands that run from it.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::kafka::Kafka;
use crate::mysql::{self, Mysql};
use crate::oracle::{self, Expected};
use crate::process::{self, Outcome, Process};
use crate::warehouse::Warehouse;
use crate::{paths, wait};

/// What goes into the config file. `None` leaves a key at the product's default.
#[derive(Clone)]
pub struct Settings {
    pub name: String,
    pub brokers: String,
    pub mysql_port: u16,
    pub user: String,
    /// As YAML.
    pub password: String,
    pub tables: Vec<String>,
    pub chunk_rows: Option<u32>,
    pub parallel_chunks: Option<u32>,
    pub without_backfill: Vec<String>,
    pub flush_every: Option<&'static str>,
    pub memory: Option<&'static str>,
}

impl Settings {
    /// A pipeline for every table of the database that has its name.
    pub fn new(name: &str, mysql: &Mysql, kafka: &Kafka) -> Self {
        Self {
            name: name.to_owned(),
            brokers: kafka.address.clone(),
            mysql_port: mysql.port,
            user: mysql::USER.to_owned(),
            password: "{ file: password.txt }".to_owned(),
            tables: vec![format!("{name}.*")],
            chunk_rows: None,
            parallel_chunks: None,
            without_backfill: Vec::new(),
            flush_every: None,
            memory: None,
        }
    }

    fn yaml(&self) -> String {
        let mut lines = vec![
            format!("name: {}", self.name),
            format!("kafka:\n  brokers: {}", self.brokers),
            "sources:\n  main:".to_owned(),
            format!(
                "    mysql: {{ host: 127.0.0.1, port: {}, user: {}, password: {} }}",
                self.mysql_port, self.user, self.password
            ),
            format!("    tables: {}", json!(self.tables)),
        ];
        if self.chunk_rows.or(self.parallel_chunks).is_some() {
            lines.push("    backfill:".to_owned());
        }
        lines.extend(self.chunk_rows.map(|n| format!("      chunk_rows: {n}")));
        lines.extend(self.parallel_chunks.map(|n| format!("      parallel: {n}")));
        lines.push("destinations:\n  local:\n    duckdb: { path: warehouse.duckdb }".to_owned());
        lines.extend(self.flush_every.map(|t| format!("    flush_every: {t}")));
        lines.extend(self.memory.map(|size| format!("    memory: {size}")));
        if !self.without_backfill.is_empty() {
            lines.push("rules:".to_owned());
        }
        for pattern in &self.without_backfill {
            lines.push(format!("  - {{ match: \"{pattern}\", backfill: false }}"));
        }
        lines.join("\n") + "\n"
    }
}

pub struct Pipeline {
    pub directory: PathBuf,
    /// Added to the environment of every command.
    pub environment: Vec<(&'static str, &'static str)>,
    settings: Settings,
    services: Mutex<Vec<Weak<Process>>>,
    commands: AtomicUsize,
}

impl Pipeline {
    pub fn new(directory: PathBuf, settings: Settings) -> Result<Self> {
        fs::create_dir_all(&directory)?;
        fs::write(directory.join("password.txt"), mysql::PASSWORD)?;
        let mut pipeline = Self {
            directory,
            environment: Vec::new(),
            settings,
            services: Mutex::default(),
            commands: AtomicUsize::new(0),
        };
        pipeline.configure(|_| {})?;
        Ok(pipeline)
    }

    /// Rewrites the config file, for the commands that start from now on.
    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        change(&mut self.settings);
        Ok(fs::write(self.config_path(), self.settings.yaml())?)
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub fn config_path(&self) -> PathBuf {
        self.directory.join("skidway.yaml")
    }

    pub fn warehouse_path(&self) -> PathBuf {
        self.directory.join("warehouse.duckdb")
    }

    pub fn warehouse(&self) -> Result<Warehouse> {
        Warehouse::read(&self.warehouse_path())
    }

    /// Starts `extract`, `sink` or `run`. Should it end unasked, [`Self::wait_until`] fails.
    pub fn start(&self, service: &str) -> Result<Arc<Process>> {
        let process = Arc::new(self.spawn(&[service])?);
        self.services.lock().unwrap().push(Arc::downgrade(&process));
        Ok(process)
    }

    /// Runs a command to its end.
    pub fn command(&self, arguments: &[&str]) -> Result<Outcome> {
        self.spawn(arguments)?.finish()
    }

    /// Runs a service with `--until-caught-up`, which must succeed.
    pub fn catch_up(&self, service: &str) -> Result<Outcome> {
        self.command(&[service, "--until-caught-up"])?.exited(0)
    }

    pub fn status(&self) -> Result<Value> {
        let outcome = self.command(&["status", "--json"])?.exited(0)?;
        serde_json::from_str(&outcome.stdout).context("status is not JSON")
    }

    /// One entry of the status's `tables`.
    pub fn table_status(&self, database: &str, table: &str) -> Result<Value> {
        let status = self.status()?;
        let mut tables = status["tables"].as_array().into_iter().flatten();
        let found = tables.find(|entry| entry["database"] == database && entry["table"] == table);
        let found = found.with_context(|| format!("{database}.{table} is not in {status}"));
        found.cloned()
    }

    pub fn ensure_services_alive(&self) -> Result<()> {
        let services = self.services.lock().unwrap();
        let mut running = services.iter().filter_map(Weak::upgrade);
        running.try_for_each(|process| process.ensure_alive())
    }

    pub fn wait_until<T>(&self, what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        wait::until_unless(what, || self.ensure_services_alive(), attempt)
    }

    pub fn wait_until_equal(&self, tables: &[Expected]) -> Result<()> {
        self.wait_until("the warehouse equals MySQL", || {
            oracle::compare(tables, &self.warehouse()?)
        })
    }

    /// Starts a command and leaves the waiting to the caller.
    pub fn spawn(&self, arguments: &[&str]) -> Result<Process> {
        let mut command = process::command(&paths::skidway()?);
        command
            .args(arguments)
            .arg("--config")
            .arg(self.config_path())
            .envs(self.environment.iter().copied());
        let stem = match arguments[0] {
            // Reports are polled, so only the last one's output is kept.
            report @ ("status" | "query") => report.to_owned(),
            name => format!("{:03}-{name}", self.commands.fetch_add(1, Ordering::Relaxed)),
        };
        Process::spawn(command, self.directory.join(stem))
    }
}
