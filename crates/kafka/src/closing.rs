//! Closing a consumer waits for its commits, which takes minutes if it can no longer reach Kafka.

use std::ops::Deref;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use skidway_core::Signal;

/// How long that may hold up its owner.
const FAREWELL: Duration = Duration::from_secs(3);
const CLOSING_POLL: Duration = Duration::from_millis(2);

pub(crate) trait Close: Send + 'static {
    fn close(self);
}

/// rdkafka's own drop would sleep for 100 ms, however soon the consumer has closed.
impl<C: ConsumerContext + 'static> Close for BaseConsumer<C> {
    fn close(self) {
        let is_closing = self.close_queue().is_ok();
        while is_closing && !self.closed() {
            if self.poll(Duration::ZERO).is_none() {
                std::thread::sleep(CLOSING_POLL);
            }
        }
    }
}

/// Closes its value on another thread, and waits for that only so long.
pub(crate) struct Closing<T: Close>(Option<T>);

impl<T: Close> Closing<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Close> Deref for Closing<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only drop takes the value")
    }
}

impl<T: Close> Drop for Closing<T> {
    fn drop(&mut self) {
        let (value, closed) = (self.0.take(), Signal::default());
        let has_closed = closed.clone();
        std::thread::spawn(move || {
            value.into_iter().for_each(Close::close);
            closed.raise();
        });
        has_closed.wait(FAREWELL);
    }
}
