//! The sink on a bucket in memory, where any write can be made to fail.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use skidway_core::{Fault, Millis};
use skidway_sink::{Job, Settings, Sink};
use skidway_warehouse::{Bucket, Depot, Packing};

use crate::golden::{assert_golden, golden, golden_topics};
use crate::kafka::Kafka;
use crate::sink::SinkProcess;

const NOW: Millis = 1_800_000_100_000;
const GOLDEN: &str = "files-v1/bucket.txt";

type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
struct Memory(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    files: Files,
    requests: usize,
    /// The paths written, in order.
    writes: Vec<String>,
    /// Writes fail once there have been this many.
    most_writes: Option<usize>,
    /// Files whose paths start with it cannot be replaced.
    locked: Option<&'static str>,
}

impl Memory {
    fn request(&self) -> std::sync::MutexGuard<'_, Contents> {
        let mut contents = self.0.lock().unwrap();
        contents.requests += 1;
        contents
    }

    fn files(&self) -> Files {
        self.0.lock().unwrap().files.clone()
    }
}

impl Bucket for Memory {
    fn packing(&self) -> Packing {
        Packing { file_bytes: 1 << 20, deflates: false }
    }

    fn get(&self, path: &str) -> Result<Option<Vec<u8>>, Fault> {
        Ok(self.request().files.get(path).cloned())
    }

    fn put(&self, path: &str, content: Vec<u8>) -> Result<(), Fault> {
        let mut contents = self.request();
        if contents.most_writes == Some(contents.writes.len()) {
            return Err(Fault::transient("bucket_unavailable", "it is down", "Wait."));
        }
        if contents.locked.is_some_and(|it| path.starts_with(it))
            && contents.files.contains_key(path)
        {
            return Err(Fault::table("bucket_denied", "it is held", "Release it."));
        }
        contents.writes.push(path.to_owned());
        contents.files.insert(path.to_owned(), content);
        Ok(())
    }

    fn put_new(&self, path: &str, content: Vec<u8>) -> Result<(), Fault> {
        if self.get(path)?.is_some() { Ok(()) } else { self.put(path, content) }
    }

    fn children(&self, folder: &str) -> Result<Vec<String>, Fault> {
        let folder = &format!("{folder}/");
        let child = |path: &String| Some(path.strip_prefix(folder)?.split('/').next()?.to_owned());
        Ok(self.request().files.keys().filter_map(child).collect())
    }
}

fn sink_on(bucket: &Arc<Memory>) -> SinkProcess {
    let yaml = "{name: model, kafka: {brokers: 'k:1'}, destinations: {local: {files: {path: x}}}}";
    let config = skidway_config::Config::parse(yaml, "".as_ref()).unwrap();
    let mut process = SinkProcess::new();
    process.sink = Sink::new(Settings::new(&config, "local"), Depot::Bucket(bucket.clone()));
    process
}

/// Unlike `tick`, it lets the bucket be down.
fn try_round(process: &mut SinkProcess, kafka: &mut Kafka) {
    let jobs = process.dispatch(kafka, usize::MAX, NOW, true);
    process.collect(kafka, jobs.into_iter().map(Job::run), NOW);
    process.sink.settle(NOW).unwrap();
}

fn listing(files: &Files) -> String {
    let line = |(path, content): (&String, &Vec<u8>)| match path.ends_with(".json") {
        true => format!("{path} {}\n", String::from_utf8_lossy(content)),
        false => format!("{path} {}\n", hex::encode(content)),
    };
    files.iter().map(line).collect()
}

#[test]
fn the_golden_topics_make_the_golden_files_which_resume() {
    let bucket = Arc::new(Memory::default());
    sink_on(&bucket).tick(&mut golden_topics(), usize::MAX, NOW);
    assert_golden(GOLDEN, listing(&bucket.files()));
    for (path, content) in bucket.files().iter().filter(|(path, _)| path.ends_with(".avro")) {
        let records = apache_avro::Reader::new(&content[..]).unwrap();
        assert!(records.map(Result::unwrap).count() > 0, "{path}");
    }

    let stored = Arc::new(Memory::default());
    for line in golden(GOLDEN, String::new).lines() {
        let (path, content) = line.split_once(' ').unwrap();
        let content = hex::decode(content).unwrap_or_else(|_| content.into());
        stored.0.lock().unwrap().files.insert(path.to_owned(), content);
    }
    sink_on(&stored).tick(&mut golden_topics(), usize::MAX, NOW);
    let writes = stored.0.lock().unwrap().writes.clone();
    assert!(writes.iter().all(|path| path.ends_with("/status.json")), "{writes:?}");
}

#[test]
fn a_crash_at_any_write_leads_to_the_same_files_and_no_floor_precedes_its_rows() {
    let whole = Arc::new(Memory::default());
    sink_on(&whole).tick(&mut golden_topics(), usize::MAX, NOW);
    let (expected, writes) = (whole.files(), whole.0.lock().unwrap().writes.len());
    assert!(writes > 10);
    for most_writes in 0..writes {
        let (bucket, mut kafka) = (Arc::new(Memory::default()), golden_topics());
        bucket.0.lock().unwrap().most_writes = Some(most_writes);
        try_round(&mut sink_on(&bucket), &mut kafka);
        let so_far = bucket.files();
        for (folder, _) in so_far.keys().filter_map(|path| path.split_once("/_floors/")) {
            let mut of_table = expected.keys().filter(|it| it.starts_with(&format!("{folder}/")));
            assert!(of_table.all(|path| so_far.contains_key(path)), "{folder}, at {most_writes}");
        }
        bucket.0.lock().unwrap().most_writes = None;
        sink_on(&bucket).tick(&mut kafka, usize::MAX, NOW);
        assert_eq!(listing(&bucket.files()), listing(&expected), "at {most_writes}");
    }
}

#[test]
fn an_idle_bucket_gets_no_request() {
    let (bucket, mut kafka) = (Arc::new(Memory::default()), golden_topics());
    let mut process = sink_on(&bucket);
    process.tick(&mut kafka, usize::MAX, NOW);
    let requests = bucket.0.lock().unwrap().requests;
    (1..100).for_each(|minute| process.round(&mut kafka, NOW + minute * 60_000));
    assert_eq!(bucket.0.lock().unwrap().requests, requests);
}

#[test]
fn progress_that_cannot_be_written_pauses_only_its_table() {
    let bucket = Arc::new(Memory::default());
    bucket.0.lock().unwrap().locked = Some("_skidway/db_a/");
    let mut process = sink_on(&bucket);
    process.tick(&mut golden_topics(), usize::MAX, NOW);
    let paused = process.sink.bulletin().paused;
    assert_eq!(Vec::from_iter(paused.iter().map(|(origin, _)| &*origin.name.table)), ["a"]);
    let status = String::from_utf8(bucket.files()["_skidway/db_b/status.json"].clone()).unwrap();
    assert!(status.contains(r#""state":"live""#), "{status}");
}

#[test]
fn a_folder_that_has_lost_its_progress_stays_with_its_table() {
    let bucket = Arc::new(Memory::default());
    sink_on(&bucket).tick(&mut golden_topics(), usize::MAX, NOW);
    let whole = bucket.files();
    let forget = || bucket.0.lock().unwrap().files.retain(|path, _| !path.starts_with("_skidway"));
    forget();
    sink_on(&bucket).tick(&mut golden_topics(), usize::MAX, NOW);
    assert_eq!(listing(&bucket.files()), listing(&whole));

    forget();
    let floors = |folder| whole.iter().find(|(path, _)| path.starts_with(folder)).unwrap();
    let (ours, others) = (floors("db_a/_floors").0, floors("db_b/_floors").1);
    bucket.0.lock().unwrap().files.insert(ours.clone(), others.clone());
    sink_on(&bucket).tick(&mut golden_topics(), usize::MAX, NOW);
    assert!(bucket.files().keys().any(|path| path.starts_with("db_a_") && path.ends_with(".avro")));
}
