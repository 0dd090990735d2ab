//! One test's world: a database and a pipeline of its own, and the steps that most tests take.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use apache_avro::types::Value;
use skidway_tests::kafka::Kafka;
use skidway_tests::mysql::{Mysql, Session};
use skidway_tests::oracle::{self, Expected};
use skidway_tests::pipeline::{Pipeline, Settings};
use skidway_tests::process::Process;
use skidway_tests::records::{Change, Schemas};

pub struct Scenario {
    /// The name of the database and of the pipeline.
    pub name: String,
    pipeline: Pipeline,
    pub mysql: Arc<Mysql>,
    pub kafka: Arc<Kafka>,
}

impl Deref for Scenario {
    type Target = Pipeline;

    fn deref(&self) -> &Pipeline {
        &self.pipeline
    }
}

impl DerefMut for Scenario {
    fn deref_mut(&mut self) -> &mut Pipeline {
        &mut self.pipeline
    }
}

impl Scenario {
    pub fn new(
        name: &str,
        mysql: Arc<Mysql>,
        kafka: Arc<Kafka>,
        directory: PathBuf,
    ) -> Result<Self> {
        let create = format!("CREATE DATABASE {name}");
        mysql.session()?.execute(&create)?;
        let settings =
            Settings { flush_every: Some("200ms"), ..Settings::new(name, &mysql, &kafka) };
        let mut pipeline = Pipeline::new(directory, settings)?;
        // Neither UTC nor MySQL's zone, so that any use of local time shows.
        pipeline.environment.push(("TZ", "Asia/Kathmandu"));
        Ok(Self { name: name.to_owned(), pipeline, mysql, kafka })
    }

    /// A root session in the test's database.
    pub fn session(&self) -> Result<Session> {
        let mut session = self.mysql.session()?;
        session.execute(&format!("USE {}", self.name))?;
        Ok(session)
    }

    pub fn sql(&self, sql: &str) -> Result<()> {
        self.session()?.execute(sql)
    }

    /// Every table, as MySQL has it now.
    pub fn source(&self) -> Result<Vec<Expected>> {
        oracle::read_database(&mut self.session()?, &self.name)
    }

    pub fn source_table(&self, table: &str) -> Result<Expected> {
        Expected::read(&mut self.session()?, &self.name, table)
    }

    pub fn assert_equal(&self) -> Result<()> {
        oracle::compare(&self.source()?, &self.warehouse()?)
    }

    /// Waits for the running services to make the warehouse equal.
    pub fn converge(&self) -> Result<()> {
        self.wait_until_equal(&self.source()?)
    }

    /// Runs `run --until-caught-up`, after which the warehouse must be equal at once.
    pub fn catch_up_and_compare(&self) -> Result<()> {
        self.catch_up("run")?;
        self.assert_equal()
    }

    /// Converges, stops the services, and shows that nothing in flight undoes the equality.
    pub fn finish(&self, services: &[&Process]) -> Result<()> {
        self.converge()?;
        for service in services {
            service.terminate()?.exited(0)?;
        }
        self.catch_up_and_compare()
    }

    pub fn status_of(&self, table: &str) -> Result<serde_json::Value> {
        self.table_status(&self.name, table)
    }

    /// Waits until the value at a JSON pointer into the table's status is `expected`.
    pub fn wait_for_status(
        &self,
        table: &str,
        pointer: &str,
        expected: impl Into<serde_json::Value>,
    ) -> Result<serde_json::Value> {
        let expected = expected.into();
        self.wait_until(&format!("{pointer} of {table} is {expected}"), || {
            let status = self.status_of(table)?;
            ensure!(status.pointer(pointer) == Some(&expected), "{status}");
            Ok(status)
        })
    }

    /// The topic of a table with an ordinary name.
    pub fn topic(&self, table: &str) -> String {
        format!("{0}.{0}.{table}", self.name)
    }

    /// The topic of any table, as `status` reports it.
    pub fn reported_topic(&self, database: &str, table: &str) -> Result<String> {
        let status = self.table_status(database, table)?;
        Ok(status["topic"].as_str().context("no topic")?.to_owned())
    }

    pub fn schemas(&self) -> Result<Schemas> {
        Schemas::read(&self.kafka, &self.name)
    }

    pub fn changes_in(&self, topic: &str) -> Result<Vec<Change>> {
        let messages = self.kafka.read(topic)?;
        let schemas = self.schemas()?;
        let decode = |message| Change::decode(message, &schemas);
        messages.into_iter().map(decode).collect()
    }

    pub fn changes(&self, table: &str) -> Result<Vec<Change>> {
        self.changes_in(&self.topic(table))
    }

    /// How many of the table's records come from a copy.
    pub fn copied_records(&self, table: &str) -> Result<usize> {
        let changes = self.changes(table)?;
        Ok(changes.iter().filter(|change| change.is_backfill).count())
    }

    /// Waits until the table's topic has grown by this many records.
    pub fn wait_for_records(&self, table: &str, count: i64) -> Result<()> {
        let topic = self.topic(table);
        let end = || self.kafka.end_offset(&topic);
        let goal = self.wait_until("the topic exists", end)? + count;
        self.wait_until(&format!("{topic} reaches offset {goal}"), || {
            let end = end()?;
            ensure!(end >= goal, "it ends at {end}");
            Ok(())
        })
    }

    pub fn dead_letters(&self) -> Result<Vec<Value>> {
        let messages = self.kafka.read(&format!("{}._dlq", self.name))?;
        let schemas = self.schemas()?;
        let letters = messages.iter();
        letters.map(|letter| schemas.decode(&letter.value)).collect()
    }
}
