//! One test's world: a database and a pipeline of its own, and the steps that most tests take.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use apache_avro::types::Value;
use skidway_tests::destination::{Destination, Kind};
use skidway_tests::emulator::Proxy;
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
    proxy: Option<Proxy>,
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
        Ok(Self { name: name.to_owned(), pipeline, mysql, kafka, proxy: None })
    }

    /// Points the pipeline at a cloud warehouse, which is an emulator if it has a proxy.
    pub fn load_into(&mut self, destination: Destination, proxy: Option<Proxy>) -> Result<()> {
        self.proxy = proxy;
        self.configure(|settings| settings.destination = destination)
    }

    pub fn kind(&self) -> Kind {
        self.destination().kind()
    }

    /// Fails unless the destination is an emulator.
    pub fn proxy(&self) -> Result<&Proxy> {
        self.proxy.as_ref().context("this test's destination is not emulated")
    }

    /// Removes what the test made in a cloud warehouse.
    pub fn clean_up(&self) -> Result<()> {
        match self.kind() {
            Kind::DuckDb => Ok(()),
            _ => self.warehouse()?.drop_with_home(&self.name).context("cleaning up"),
        }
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

    /// Runs `run --until-caught-up`, which must fail, and say every phrase.
    pub fn fails_to_catch_up(&self, phrases: &[&str]) -> Result<()> {
        self.command(&["run", "--until-caught-up"])?.exited(1)?.says(phrases).map(drop)
    }

    /// Runs `verify`, which must exit with this code, and gives what it prints with `--json`.
    pub fn verify(&self, arguments: &[&str], code: i32) -> Result<serde_json::Value> {
        let outcome = self.command(&[&["verify", "--json"], arguments].concat())?.exited(code)?;
        serde_json::from_str(&outcome.stdout).with_context(|| outcome.stderr)
    }

    /// For a warehouse that the oracle finds equal: `verify` must have compared every table.
    pub fn assert_verified(&self) -> Result<()> {
        let report = self.verify(&[], 0)?;
        let mut tables = report["tables"].as_array().into_iter().flatten();
        ensure!(tables.all(|it| it["verdict"] == "equal"), "{report:#}");
        Ok(())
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

    pub fn wait_for_log(&self, service: &Process, text: &str) -> Result<()> {
        self.wait_until(&format!("the log has {text}"), || {
            ensure!(service.log().contains(text));
            Ok(())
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

    /// By anyone, as the server counts them.
    pub fn rows_read(&self, table: &str) -> Result<u64> {
        self.session()?.value(&format!(
            "SELECT COALESCE(SUM(count_read), 0) FROM performance_schema.table_io_waits_summary_by_table
             WHERE object_schema = '{}' AND object_name = '{table}'",
            self.name
        ))
    }

    /// How many floors have been published. Each whole copy ends in one.
    pub fn floors(&self) -> Result<usize> {
        let records = self.kafka.read(&format!("{}._control", self.name))?;
        let is_floor = |key: &[u8]| String::from_utf8_lossy(key).contains(r#","floor","#);
        Ok(records.iter().filter(|record| is_floor(&record.key)).count())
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
