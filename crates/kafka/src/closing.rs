//! Closing a consumer waits for its commits, which takes minutes if it can no longer reach Kafka.

use std::ops::Deref;
use std::time::Duration;

use skidway_core::Signal;

/// How long that may hold up its owner.
const FAREWELL: Duration = Duration::from_secs(3);

/// Drops its value on another thread, and waits for that only so long.
pub(crate) struct Closing<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Closing<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send + 'static> Deref for Closing<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only drop takes the value")
    }
}

impl<T: Send + 'static> Drop for Closing<T> {
    fn drop(&mut self) {
        let (value, closed) = (self.0.take(), Signal::default());
        let has_closed = closed.clone();
        std::thread::spawn(move || {
            drop(value);
            closed.raise();
        });
        has_closed.wait(FAREWELL);
    }
}
