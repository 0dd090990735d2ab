//! Gives each test its servers, and shows the logs of one that fails.

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use anyhow::{Result, anyhow};
use libtest_mimic::{Arguments, Completion, Trial};
use skidway_tests::kafka::{self, Kafka};
use skidway_tests::mysql::Mysql;
use skidway_tests::{paths, process};

use crate::scenario::Scenario;

/// The tests mostly wait, so this many keep two cores busy without starving any.
const THREADS: usize = 4;

pub const FULL_METADATA_AND_GTIDS: &[&str] =
    &["--binlog-row-metadata=FULL", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"];

#[derive(Clone, Copy)]
pub enum Servers {
    /// MySQL at its defaults.
    Shared,
    /// MySQL with [`FULL_METADATA_AND_GTIDS`].
    SharedFullMetadata,
    /// A MySQL that the test may stop or change, with these options.
    OwnMysql(&'static [&'static str]),
    OwnKafka,
}

/// Adds test functions under the name of the calling module.
macro_rules! add {
    ($suite:expr, $servers:expr, [$($test:ident),+ $(,)?]) => {
        let module = module_path!().trim_start_matches("e2e::");
        $($suite.add(format!("{module}::{}", stringify!($test)), $servers, $test);)+
    };
}
pub(crate) use add;

pub struct Suite {
    shared: Arc<Shared>,
    trials: Vec<Trial>,
}

/// Each server starts when a test first asks for it.
struct Shared {
    directory: PathBuf,
    mysql: Mutex<Option<Arc<Mysql>>>,
    full_metadata_mysql: Mutex<Option<Arc<Mysql>>>,
    kafka: Mutex<Option<Arc<Kafka>>>,
}

impl Suite {
    pub fn new() -> Result<Self> {
        let shared = Shared {
            directory: paths::scratch("e2e")?,
            mysql: Mutex::default(),
            full_metadata_mysql: Mutex::default(),
            kafka: Mutex::default(),
        };
        Ok(Self { shared: Arc::new(shared), trials: Vec::new() })
    }

    pub fn add(
        &mut self,
        name: String,
        servers: Servers,
        test: impl FnOnce(&mut Scenario) -> Result<()> + Send + 'static,
    ) {
        let shared = self.shared.clone();
        let id = format!("t{:03}", self.trials.len());
        let directory = shared.directory.join(name.replace("::", "-"));
        self.trials.push(Trial::test(name, move || {
            let run = || test(&mut shared.scenario(&id, servers, &directory)?);
            let outcome = panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message = message.or(panic.downcast_ref::<&str>().copied());
                Err(anyhow!("{}", message.unwrap_or("the test panicked")))
            });
            match outcome {
                Ok(()) => Ok(fs::remove_dir_all(&directory)?),
                Err(error) => Err(format!("{error:#}\n{}", last_logs(&directory)).into()),
            }
        }));
    }

    pub fn skip(&mut self, name: String, reason: String) {
        let skip = move || Ok(Completion::ignored_with(reason));
        self.trials.push(Trial::ignorable_test(name, skip));
    }

    pub fn run(self) -> ExitCode {
        let mut arguments = Arguments::from_args();
        if env::var_os("RUST_TEST_THREADS").is_none() {
            arguments.test_threads.get_or_insert(THREADS);
        }
        let conclusion = libtest_mimic::run(&arguments, self.trials);
        let directory = self.shared.directory.clone();
        drop(self.shared);
        if !conclusion.has_failed() {
            let _ = fs::remove_dir_all(directory);
        }
        conclusion.exit_code()
    }
}

impl Shared {
    fn scenario(&self, id: &str, servers: Servers, directory: &Path) -> Result<Scenario> {
        let kafka = match servers {
            Servers::OwnKafka => Arc::new(Kafka::start(directory.join("kafka"), kafka::FRUGAL)?),
            _ => once(&self.kafka, || Kafka::start(self.directory.join("kafka"), kafka::FRUGAL))?,
        };
        let mysql = match servers {
            Servers::OwnMysql(options) => Arc::new(Mysql::start(directory.join("mysql"), options)?),
            Servers::SharedFullMetadata => once(&self.full_metadata_mysql, || {
                Mysql::start(self.directory.join("mysql-full"), FULL_METADATA_AND_GTIDS)
            })?,
            Servers::Shared | Servers::OwnKafka => {
                once(&self.mysql, || Mysql::start(self.directory.join("mysql"), &[]))?
            }
        };
        Scenario::new(id, mysql, kafka, directory.to_owned())
    }
}

fn once<T>(slot: &Mutex<Option<Arc<T>>>, start: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
    let mut slot = slot.lock().unwrap();
    Ok(match &*slot {
        Some(server) => server.clone(),
        None => slot.insert(Arc::new(start()?)).clone(),
    })
}

/// The ends of the newest logs that Skidway wrote in this test.
fn last_logs(directory: &Path) -> String {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut logs: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    logs.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
    logs.sort();
    let mut report = String::new();
    for path in &logs[logs.len().saturating_sub(4)..] {
        let end = process::last_lines(&process::read_lossy(path), 15);
        if !end.is_empty() {
            let name = path.file_name().unwrap_or_default();
            report += &format!("--- {}\n{end}\n", name.display());
        }
    }
    report + &format!("The test's files are in {}", directory.display())
}
