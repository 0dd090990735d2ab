//! What the clients of cloud warehouses share in meeting a transient error.

use std::error::Error;
use std::time::{Duration, Instant};

use skidway_core::{Backoff, root_cause};

const MAX_RETRY_TIME: Duration = Duration::from_secs(60);
const MAX_RETRIES: u32 = 14;

/// The short while for which a destination retries a transient error: about a minute.
pub struct Patience {
    backoff: Backoff,
    retries: u32,
    first_failure: Option<Instant>,
}

impl Patience {
    pub fn new(backoff: Backoff) -> Self {
        Self { backoff, retries: 0, first_failure: None }
    }

    pub fn retries(&self) -> u32 {
        self.retries
    }

    /// Waits for the next try, unless there is to be none.
    pub fn wait(&mut self) -> bool {
        let waited = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        if self.retries == MAX_RETRIES || waited > MAX_RETRY_TIME {
            return false;
        }
        self.retries += 1;
        std::thread::sleep(self.backoff.next_delay());
        true
    }
}

/// The start of an error's root cause. What follows differs each time, such as the time at which a
/// certificate was checked, and would make each try a new fault.
pub fn steady_cause(error: &(dyn Error + 'static)) -> String {
    Vec::from_iter(root_cause(error).split(": ").take(2)).join(": ")
}
