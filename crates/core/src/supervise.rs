use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Backoff, Class, Fault};

/// A flag that one thread raises for others: to stop, or to say that it has caught up.
#[derive(Debug, Clone, Default)]
pub struct Signal(Arc<AtomicBool>);

impl Signal {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Waits until the flag is raised, or for `limit`.
    pub fn wait(&self, limit: Duration) {
        let deadline = Instant::now() + limit;
        while !self.is_raised() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Runs a service's session again after every fault that is not fatal. Sessions keep no state of
/// their own, so starting over is the one way in which a service recovers.
pub fn supervise<T>(
    stop: &Signal,
    mut session: impl FnMut() -> Result<T, Fault>,
) -> Result<T, Fault> {
    let mut backoff = Backoff::TRANSIENT;
    loop {
        let started = Instant::now();
        let fault = match session() {
            Err(fault) if fault.class != Class::Fatal => fault,
            result => return result,
        };
        if started.elapsed() > Duration::from_secs(60) {
            backoff.reset();
        }
        tracing::warn!(code = fault.code, "starting over: {fault}");
        stop.wait(backoff.next_delay());
        if stop.is_raised() {
            return Err(fault);
        }
    }
}
