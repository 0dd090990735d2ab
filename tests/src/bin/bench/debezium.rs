//! Debezium on Kafka Connect, tuned for throughput. One JVM serves every round, so it stays warm.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use skidway_tests::api::Api;
use skidway_tests::kafka::Kafka;
use skidway_tests::mysql::{self, Mysql};
use skidway_tests::process::{self, Process};
use skidway_tests::{paths, ports, wait};

pub struct Debezium {
    pub process: Process,
    api: Api,
    directory: PathBuf,
    mysql_port: u16,
}

impl Debezium {
    pub fn start(directory: &Path, mysql: &Mysql, kafka: &Kafka) -> Result<Self> {
        let directory = paths::emptied(directory.join("debezium"))?;
        let address = format!("http://127.0.0.1:{}", ports::pick());
        let worker = [
            &format!("bootstrap.servers={}", kafka.address),
            &format!("listeners={address}"),
            "plugin.discovery=service_load",
            "offset.storage.file.filename=offsets",
            // Confluent's Avro converter is not on Maven Central.
            "key.converter=org.apache.kafka.connect.json.JsonConverter",
            "value.converter=org.apache.kafka.connect.json.JsonConverter",
            "key.converter.schemas.enable=false",
            "value.converter.schemas.enable=false",
            "producer.acks=all",
            "producer.enable.idempotence=true",
            "producer.max.in.flight.requests.per.connection=5",
            "producer.compression.zstd.level=1",
            "producer.linger.ms=50",
            "producer.batch.size=524288",
        ];
        fs::write(directory.join("worker.properties"), worker.join("\n"))?;
        mysql.session()?.execute(&format!(
            "CREATE USER debezium IDENTIFIED BY '{}';
             GRANT SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO debezium",
            mysql::PASSWORD
        ))?;
        let mut java = process::command(&paths::tool("java/lib/jvm/bin/java")?);
        java.current_dir(&directory)
            .args(["-Xmx512m", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-Djava.io.tmpdir=."])
            .args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"])
            .arg(paths::tool("debezium/libs")?.join("*"))
            .args(["org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties"]);
        let process = Process::spawn(java, directory.join("connect"))?;
        let debezium = Self { process, api: Api::at(address)?, directory, mysql_port: mysql.port };
        debezium.until("Kafka Connect answers", || debezium.call("GET", "/connectors", None))?;
        Ok(debezium)
    }

    /// A connector that writes to `<name>.shop.orders`, and begins with a snapshot or at the head.
    pub fn create(&self, name: &str, codec: &str, takes_snapshot: bool) -> Result<()> {
        let config = json!({
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.hostname": "127.0.0.1",
            "database.port": self.mysql_port,
            "database.user": "debezium",
            "database.password": mysql::PASSWORD,
            "database.ssl.mode": "disabled",
            "database.allowPublicKeyRetrieval": true,
            "database.server.id": fastrand::u32(1000..1 << 30),
            "topic.prefix": name,
            "table.include.list": "shop.orders",
            "include.schema.changes": false,
            "snapshot.mode": if takes_snapshot { "initial" } else { "no_data" },
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": self.directory.join(format!("{name}.history")),
            "schema.history.internal.store.only.captured.tables.ddl": true,
            // With no row to carry it, only a heartbeat stores the position.
            "heartbeat.interval.ms": 3_600_000,
            "topic.creation.default.partitions": 1,
            "topic.creation.default.replication.factor": 1,
            "max.batch.size": 8192,
            "max.queue.size": 32768,
            "poll.interval.ms": 50,
            "statistics.metrics.enabled": false,
            "extended.headers.enabled": false,
            "tombstones.on.delete": false,
            "producer.override.compression.type": codec,
        });
        self.call("POST", "/connectors", Some(json!({"name": name, "config": config}))).map(drop)
    }

    /// Stops a new connector once it has stored the binlog's head as its position.
    pub fn stop_at_head(&self, name: &str, kafka: &Kafka) -> Result<()> {
        self.until("Debezium has a position", || {
            ensure!(kafka.end_offset(&format!("__debezium-heartbeat.{name}"))? > 0);
            Ok(())
        })?;
        self.call("PUT", &format!("/connectors/{name}/stop"), None)?;
        self.until("Debezium has stored its position", || {
            let stored = self.call("GET", &format!("/connectors/{name}/offsets"), None)?;
            ensure!(stored["offsets"][0]["offset"]["pos"].is_number(), "{stored}");
            Ok(())
        })
    }

    pub fn resume(&self, name: &str) -> Result<()> {
        self.call("PUT", &format!("/connectors/{name}/resume"), None).map(drop)
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        self.call("DELETE", &format!("/connectors/{name}"), None).map(drop)
    }

    fn until<T>(&self, what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        wait::until_unless(what, || self.process.ensure_alive(), attempt)
    }

    fn call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Value> {
        let reply = self.api.request(method, path).json(&body).send()?;
        let (status, text) = (reply.status(), reply.text()?);
        ensure!(status.is_success(), "{method} {path}: {status}: {text}");
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }
}
