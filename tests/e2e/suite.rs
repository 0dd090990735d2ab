//! Gives each test its servers, and shows the logs of one that fails.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use libtest_mimic::{Arguments, Completion, Trial};
use skidway_tests::destination::Kind;
use skidway_tests::emulator::Emulator;
use skidway_tests::kafka::{self, Kafka};
use skidway_tests::mysql::Mysql;
use skidway_tests::versions::{Logging, Version};
use skidway_tests::{live, paths, process};

use crate::matrix;
use crate::scenario::Scenario;

/// The tests mostly wait, so this many keep two cores busy without starving any.
const THREADS: usize = 4;
/// A broker slows down as their topics pile up.
const TESTS_PER_BROKER: usize = 150;

#[derive(Clone, Copy)]
pub enum Servers {
    /// MySQL 8.4 at its defaults.
    Shared,
    SharedOf(Version, Logging),
    /// A MySQL 8.4 that the test may stop or change, with these options.
    OwnMysql(&'static [&'static str]),
    Own(Version, &'static [&'static str]),
    OwnKafka,
    /// `Shared`, with this destination: an emulator, or under `make test-live` a real account.
    Into(Kind),
}

/// Adds test functions under the name of the calling module.
///
/// With `on KIND` for the servers, they run on that destination, and its key joins their names.
macro_rules! add {
    ($suite:expr, on $kind:expr, [$($test:ident),+ $(,)?]) => {
        let (module, kind) = (module_path!().trim_start_matches("e2e::"), $kind);
        $($suite.add(
            $crate::suite::name_on(kind, &format!("{module}::{}", stringify!($test))),
            $crate::suite::Servers::Into(kind),
            $test,
        );)+
    };
    ($suite:expr, $servers:expr, [$($test:ident),+ $(,)?]) => {
        let module = module_path!().trim_start_matches("e2e::");
        $($suite.add(format!("{module}::{}", stringify!($test)), $servers, $test);)+
    };
}
pub(crate) use add;

/// `a::b::c` on BigQuery is `a::bigquery::b::c`.
pub fn name_on(kind: Kind, name: &str) -> String {
    name.replacen("::", &format!("::{}::", kind.key()), 1)
}

pub struct Suite {
    shared: Arc<Shared>,
    /// Starts the name of each test's database and pipeline.
    prefix: String,
    trials: Vec<Trial>,
}

/// Each server starts when a test first asks for it.
struct Shared {
    directory: PathBuf,
    mysql: Mutex<BTreeMap<(Version, Logging), SharedSlot>>,
    kafka: Slot<Kafka>,
    kafka_users: AtomicUsize,
    /// By [`Kind`].
    emulators: [Slot<Emulator>; Kind::ALL.len()],
}

type Slot<T> = Mutex<Option<Arc<T>>>;
type SharedSlot = Arc<Slot<Mysql>>;

impl Suite {
    pub fn new() -> Result<Self> {
        let shared = Shared {
            directory: paths::scratch("e2e")?,
            mysql: Mutex::default(),
            kafka: Mutex::default(),
            kafka_users: AtomicUsize::new(0),
            emulators: Default::default(),
        };
        // The schemas that a test makes, and drops, must be nobody else's.
        let prefix = match live::is_wanted() {
            true => format!("skidway_test_{:08x}_", fastrand::u32(..)),
            false => "t".to_owned(),
        };
        Ok(Self { shared: Arc::new(shared), prefix, trials: Vec::new() })
    }

    pub fn add(
        &mut self,
        name: String,
        servers: Servers,
        test: impl FnOnce(&mut Scenario) -> Result<()> + Send + 'static,
    ) {
        let shared = self.shared.clone();
        self.add_alone(name, move |id, directory| {
            let mut scenario = shared.scenario(id, servers, directory)?;
            let outcome = catching_panics(|| test(&mut scenario));
            outcome.and(scenario.clean_up())
        });
    }

    /// For a test that starts all its servers itself. It is given a name for its pipeline, and a folder.
    pub fn add_alone(
        &mut self,
        name: String,
        test: impl FnOnce(&str, &Path) -> Result<()> + Send + 'static,
    ) {
        if !matrix::is_due(&name) {
            return;
        }
        let id = format!("{}{:03}", self.prefix, self.trials.len());
        let directory = self.shared.directory.join(name.replace("::", "-"));
        self.trials.push(Trial::test(name, move || {
            match catching_panics(|| test(&id, &directory)) {
                Ok(()) => Ok(fs::remove_dir_all(&directory)?),
                Err(error) => Err(format!("{error:#}\n{}", last_logs(&directory)).into()),
            }
        }));
    }

    pub fn skip(&mut self, name: String, reason: String) {
        let skip = move || Ok(Completion::ignored_with(reason));
        if matrix::is_due(&name) {
            self.trials.push(Trial::ignorable_test(name, skip));
        }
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
    /// The last one stops when its last test has.
    fn kafka(&self) -> Result<Arc<Kafka>> {
        let number = self.kafka_users.fetch_add(1, Ordering::Relaxed);
        if number.is_multiple_of(TESTS_PER_BROKER) {
            self.kafka.lock().unwrap().take();
        }
        let directory = self.directory.join(format!("kafka-{number}"));
        once(&self.kafka, || Kafka::start(directory, kafka::FRUGAL))
    }

    fn mysql(&self, version: Version, logging: Logging) -> Result<Arc<Mysql>> {
        let slot = self.mysql.lock().unwrap().entry((version, logging)).or_default().clone();
        let directory = self.directory.join(format!("{}-{logging:?}", version.key()));
        once(&slot, || Mysql::start_version(version, directory, &version.options_for(logging)))
    }

    fn scenario(&self, id: &str, servers: Servers, directory: &Path) -> Result<Scenario> {
        let kafka = match servers {
            Servers::OwnKafka => Arc::new(Kafka::start(directory.join("kafka"), kafka::FRUGAL)?),
            _ => self.kafka()?,
        };
        let mysql = match servers {
            Servers::OwnMysql(options) => Arc::new(Mysql::start(directory.join("mysql"), options)?),
            Servers::Own(version, options) => {
                Arc::new(Mysql::start_version(version, directory.join("mysql"), options)?)
            }
            Servers::SharedOf(version, logging) => self.mysql(version, logging)?,
            Servers::Shared | Servers::OwnKafka | Servers::Into(_) => {
                self.mysql(Version::Mysql84, Logging::Defaults)?
            }
        };
        let mut scenario = Scenario::new(id, mysql, kafka, directory.to_owned())?;
        match servers {
            Servers::Into(Kind::DuckDb) => {}
            Servers::Into(kind) if live::is_wanted() => {
                let destination = live::destination(kind)?.context("no account is given")?;
                scenario.load_into(destination, None)?;
            }
            Servers::Into(kind) => {
                let slot = &self.emulators[kind as usize];
                let emulator =
                    once(slot, || Emulator::start(kind, self.directory.join(kind.key())))?;
                let (proxy, destination) = emulator.connect(directory)?;
                scenario.load_into(destination, Some(proxy))?;
            }
            _ => {}
        }
        Ok(scenario)
    }
}

fn catching_panics(run: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("{}", message.unwrap_or("the test panicked")))
    })
}

fn once<T>(slot: &Slot<T>, start: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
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
