//! MySQL to Kafka: Skidway, Debezium and the bare libraries, in turn, on the same loads.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skidway_tests::pipeline::Pipeline;
use skidway_tests::process::Process;

use crate::debezium::Debezium;
use crate::measure::{Round, Rounds, probe, spread};
use crate::{Bench, ROUNDS};

const CODECS: [&str; 2] = ["lz4", "zstd"];
const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_mins(5);

#[derive(Clone, Copy)]
pub struct Load {
    pub title: &'static str,
    key: &'static str,
    /// The procedure that writes it to the binlog. A backfill has none.
    procedure: Option<&'static str>,
    pub records: u64,
    keys: u64,
}

pub const BULK: Load = Load {
    title: "bulk",
    key: "bulk",
    procedure: Some("CALL shop.bulk()"),
    records: 1_000_000,
    keys: 600_000,
};
const SMALL: Load = Load {
    title: "one-row transactions",
    key: "small",
    procedure: Some("CALL shop.oltp()"),
    records: 200_000,
    keys: 200_000,
};
const BACKFILL: Load =
    Load { title: "backfill", key: "backfill", procedure: None, records: 550_000, keys: 550_000 };

/// One load with one codec.
pub struct Heat {
    pub load: Load,
    pub codec: &'static str,
    pub skidway: Rounds,
    pub debezium: Rounds,
    libraries: Rounds,
}

pub fn run(bench: &Bench, debezium: Option<&Debezium>) -> Result<Vec<Heat>> {
    bench.mysql.session()?.execute("TRUNCATE shop.orders")?;
    let mut heats = Vec::new();
    for load in [BULK, SMALL, BACKFILL] {
        heats.extend(Race { bench, debezium, load }.run()?);
    }
    for Heat { load, codec, skidway, debezium, libraries } in &heats {
        let ratio = |of: fn(&Rounds) -> [f64; 3], other| of(skidway)[1] / of(other)[1];
        let [cpu, wall] = [Rounds::rows_a_cpu_second, Rounds::rows_a_second];
        print!(
            "{}, {codec}: {:.2} times the libraries' CPU, and {:.2} times their wall time",
            load.title,
            1.0 / ratio(cpu, libraries),
            1.0 / ratio(wall, libraries)
        );
        if !debezium.0.is_empty() {
            print!(
                "; {:.1} times Debezium's rows a CPU-second, {:.1} times its rows a second, in 1/{:.1} of its memory",
                ratio(cpu, debezium),
                ratio(wall, debezium),
                debezium.peak_mebibytes() / skidway.peak_mebibytes()
            );
        }
        println!();
    }
    Ok(heats)
}

struct Race<'a> {
    bench: &'a Bench,
    debezium: Option<&'a Debezium>,
    load: Load,
}

impl Race<'_> {
    fn run(&self) -> Result<Vec<Heat>> {
        let Self { bench, debezium, load } = *self;
        eprintln!("Preparing {}", load.title);
        let name =
            |tool: &str, codec: &str, round: usize| format!("{}-{tool}-{codec}-{round}", load.key);
        let warm_up = name("debezium", CODECS[1], ROUNDS);
        self.prepare_debezium(&warm_up, CODECS[1])?;
        let mut pipelines = Vec::new();
        for (codec, round) in CODECS.into_iter().flat_map(|it| (0..ROUNDS).map(move |n| (it, n))) {
            pipelines.push(self.prepare_skidway(&name("skidway", codec, round), codec)?);
            self.prepare_debezium(&name("debezium", codec, round), codec)?;
        }
        let mut span = json!({});
        if let Some(procedure) = load.procedure {
            let (file, start) = bench.mysql.head()?;
            bench.mysql.session()?.execute(procedure)?;
            span = json!({"file": file, "start": start, "end": bench.mysql.head()?.1});
        }
        if let Some(debezium) = debezium {
            self.time_debezium(debezium, &warm_up, CODECS[1])?;
        }

        let mut heats = Vec::new();
        for (codec, pipelines) in CODECS.into_iter().zip(pipelines.chunks(ROUNDS)) {
            let (skidway, debezium, libraries) = Default::default();
            let mut heat = Heat { load, codec, skidway, debezium, libraries };
            let mut sizes = Vec::new();
            for (round, pipeline) in pipelines.iter().enumerate() {
                heat.skidway.0.push(self.time_skidway(pipeline)?);
                heat.libraries.0.push(self.time_libraries(pipeline, codec, span.clone())?);
                sizes = vec![self.verify(pipeline, pipeline.name())?];
                if let Some(debezium) = self.debezium {
                    let name = name("debezium", codec, round);
                    heat.debezium.0.push(self.time_debezium(debezium, &name, codec)?);
                    sizes.push(self.verify(pipeline, &name)?);
                }
            }
            let lines = [("Skidway", &heat.skidway), ("Debezium", &heat.debezium)];
            for ((tool, rounds), size) in lines.into_iter().zip(sizes) {
                rounds.print(&format!("{}, {codec}: {tool}, {size}", load.title));
            }
            heat.libraries.print(&format!("{}, {codec}: the libraries alone", load.title));
            heats.push(heat);
        }
        if load.key == BULK.key {
            time_transcoder(&pipelines[0], span)?;
        }
        Ok(heats)
    }

    fn prepare_skidway(&self, name: &str, codec: &str) -> Result<Pipeline> {
        let pipeline = self.bench.pipeline(name, |settings| {
            settings.kafka_lines.push(format!("properties: {{ compression.codec: {codec} }}"));
            settings.without_backfill.extend(self.load.procedure.map(|_| "*.*".to_owned()));
        })?;
        if self.load.procedure.is_some() {
            pipeline.catch_up("extract")?;
        }
        Ok(pipeline)
    }

    fn prepare_debezium(&self, name: &str, codec: &str) -> Result<()> {
        let Some(debezium) = self.debezium else { return Ok(()) };
        self.bench.kafka.create_topic(&topic_of(name))?;
        if self.load.procedure.is_some() {
            debezium.create(name, codec, false)?;
            debezium.stop_at_head(name, &self.bench.kafka)?;
        }
        Ok(())
    }

    fn time_skidway(&self, pipeline: &Pipeline) -> Result<Round> {
        let process = pipeline.start("extract")?;
        let round = self.watch(&process, pipeline.name())?;
        process.terminate()?.exited(0)?;
        Ok(round)
    }

    fn time_debezium(&self, debezium: &Debezium, name: &str, codec: &str) -> Result<Round> {
        match self.load.procedure {
            Some(_) => debezium.resume(name)?,
            None => debezium.create(name, codec, true)?,
        }
        let round = self.watch(&debezium.process, name)?;
        debezium.delete(name)?;
        Ok(round)
    }

    fn time_libraries(
        &self,
        pipeline: &Pipeline,
        codec: &str,
        mut request: Value,
    ) -> Result<Round> {
        let (kafka, records) = (&self.bench.kafka, self.load.records);
        let into = &format!("{}.again", pipeline.name());
        kafka.create_topic(into)?;
        (request["probe"], request["codec"]) = ("floor".into(), codec.into());
        request["into"] = into.as_str().into();
        request["topic"] = topic_of(pipeline.name()).into();
        let answer = probe(pipeline, &request)?;
        ensure!(kafka.end_offset(into)? > records as i64, "the probe lost records");
        kafka.delete_topic(into)?;
        let each = |key| answer[key].as_f64().map(|it| it / records as f64).context("no figure");
        Ok(Round { seconds: each("seconds")?, cpu_seconds: each("cpu_seconds")?, peak_bytes: 0 })
    }

    /// From when the topic has a twentieth of the records until it has them all.
    fn watch(&self, process: &Process, name: &str) -> Result<Round> {
        let (topic, records, started) = (topic_of(name), self.load.records as i64, Instant::now());
        let reach = |goal: i64| loop {
            let end = self.bench.kafka.end_offset(&topic).unwrap_or(0);
            if end >= goal {
                return Ok((end, Instant::now(), process.usage_so_far()?));
            }
            process.ensure_alive()?;
            ensure!(started.elapsed() < PATIENCE, "{topic} ends at {end}:\n{}", process.log());
            std::thread::sleep(SAMPLE_INTERVAL);
        };
        let ((first, from, before), (last, until, after)) = (reach(records / 20)?, reach(records)?);
        let rows = (last - first) as f64;
        Ok(Round {
            seconds: (until - from).as_secs_f64() / rows,
            cpu_seconds: (after.cpu_seconds - before.cpu_seconds) / rows,
            peak_bytes: after.peak_bytes,
        })
    }

    /// Reads the topic back, and then deletes it. Gives a record's size, plain and as stored.
    fn verify(&self, pipeline: &Pipeline, name: &str) -> Result<String> {
        let (topic, Load { records, keys, .. }) = (topic_of(name), self.load);
        let found = probe(pipeline, &json!({"probe": "count", "topic": topic}))?;
        ensure!(found["records"] == records && found["keys"] == keys, "{topic} has {found}");
        let stored = self.bench.kafka.first_segment(&topic)?.len() as u64 / records;
        self.bench.kafka.delete_topic(&topic)?;
        Ok(format!("{} B as {stored}", found["bytes"].as_u64().unwrap_or(0) / records))
    }
}

fn time_transcoder(pipeline: &Pipeline, mut request: Value) -> Result<()> {
    request["probe"] = "transcode".into();
    let answer = probe(pipeline, &request)?;
    ensure!(answer["rows"] == BULK.records, "{answer}");
    let mebibytes = answer["bytes"].as_f64().context("no size")? / f64::from(1 << 20);
    let seconds = answer["seconds"].as_array().into_iter().flatten().filter_map(Value::as_f64);
    let [low, median, high] = spread(seconds.map(|seconds| mebibytes / seconds));
    println!("transcoder alone: {median:.0} MiB/s ({low:.0} to {high:.0})");
    Ok(())
}

pub fn topic_of(name: &str) -> String {
    format!("{name}.shop.orders")
}
