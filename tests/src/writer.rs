//! An application that keeps writing to MySQL in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use crate::mysql::{self, Mysql, Session};
use crate::wait;

pub struct Writer {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<Result<()>>>,
}

#[derive(Default)]
struct Shared {
    stop: AtomicBool,
    commits: AtomicU64,
}

impl Writer {
    /// Runs `next()` and rests for `pace`, until it is stopped. It outlasts a restart of MySQL.
    pub fn start(
        mysql: &Mysql,
        database: &str,
        pace: Duration,
        mut next: impl FnMut() -> String + Send + 'static,
    ) -> Result<Self> {
        let (port, select) = (mysql.port, format!("USE {}", mysql::quote(database)));
        let connect = move || -> Result<Session> {
            let mut session = Session::connect(port)?;
            session.execute(&select)?;
            Ok(session)
        };
        let mut session = connect()?;
        let shared = Arc::new(Shared::default());
        let state = shared.clone();
        let thread = thread::spawn(move || {
            while !state.stop.load(Ordering::Relaxed) {
                match session.execute(&next()) {
                    Ok(()) => drop(state.commits.fetch_add(1, Ordering::Relaxed)),
                    Err(error) if is_mistake(&error) => return Err(error),
                    Err(_) => session = wait::until("the writer reconnects", &connect)?,
                }
                thread::sleep(pace);
            }
            Ok(())
        });
        Ok(Self { shared, thread: Some(thread) })
    }

    /// Waits for this many more commits.
    pub fn advance(&self, commits: u64) -> Result<()> {
        let count = || self.shared.commits.load(Ordering::Relaxed);
        let goal = count() + commits;
        wait::until("the writer advances", || {
            ensure!(count() >= goal, "it has made {} commits", count());
            Ok(())
        })
    }

    /// Returns after the last commit.
    pub fn stop(mut self) -> Result<()> {
        self.shared.stop.store(true, Ordering::Relaxed);
        let thread = self.thread.take().expect("only `stop` takes the thread");
        thread.join().map_err(|_| anyhow!("the writer panicked"))?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
    }
}

/// Whether MySQL refused the SQL itself: SQLSTATE class 42 is syntax, 22 data and 23 constraints.
fn is_mistake(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(mysql_async::Error::Server(error))
            if ["42", "22", "23"].iter().any(|class| error.state.starts_with(class))
    )
}
