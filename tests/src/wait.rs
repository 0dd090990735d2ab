//! Waiting for a condition instead of for a time.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::live;

/// Far more than any step needs on a loaded machine: it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(300);

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// A real warehouse takes seconds over each statement, and so does Spark.
fn patience() -> Duration {
    let is_slow = live::is_wanted() || std::env::var_os("SKIDWAY_MATRIX").is_some();
    if is_slow { PATIENCE * 5 } else { PATIENCE }
}

/// Retries `attempt` until it succeeds, or fails with its last error.
pub fn until<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    until_unless(what, || Ok(()), attempt)
}

/// Like [`until`], but gives up as soon as `still_possible` fails.
pub fn until_unless<T>(
    what: &str,
    mut still_possible: impl FnMut() -> Result<()>,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + patience();
    let mut pause = FIRST_PAUSE;
    loop {
        let error = match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        if let Err(cause) = still_possible() {
            return Err(cause.context(format!("while waiting until {what} ({error:#})")));
        }
        if Instant::now() > deadline {
            return Err(error.context(format!("timed out waiting until {what}")));
        }
        thread::sleep(pause);
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
}
