//! A producer whose sender takes the deliveries. librdkafka frees a record on the thread that does
//! so, and the next record then gets memory that is still in that core's cache.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rdkafka::producer::{BaseProducer, Producer, ProducerContext};

/// A token is renewed, and trouble is logged, only in a poll, and the sender may be idle.
const IDLE_POLL: Duration = Duration::from_millis(500);

pub(super) struct Polled<C: ProducerContext> {
    pub producer: Arc<BaseProducer<C>>,
    /// Held for a poll, so that deliveries keep their order.
    turn: Arc<Mutex<()>>,
    /// Some until it is dropped.
    idler: Option<(Sender<()>, JoinHandle<()>)>,
}

impl<C: ProducerContext + 'static> Polled<C> {
    pub fn new(producer: BaseProducer<C>) -> Self {
        let (producer, turn, (alive, ended)) = (Arc::new(producer), Arc::default(), channel());
        let (its_producer, its_turn) = (Arc::clone(&producer), Arc::clone(&turn));
        let idler = thread::spawn(move || {
            poll(&its_producer, &its_turn);
            while ended.recv_timeout(IDLE_POLL) == Err(RecvTimeoutError::Timeout) {
                poll(&its_producer, &its_turn);
            }
        });
        Self { producer, turn, idler: Some((alive, idler)) }
    }

    /// Hands the context whatever has arrived.
    pub fn poll(&self) {
        poll(&self.producer, &self.turn);
    }
}

fn poll(producer: &BaseProducer<impl ProducerContext>, turn: &Mutex<()>) {
    let turn = turn.try_lock();
    if matches!(turn, Err(TryLockError::WouldBlock)) {
        return;
    }
    // rdkafka does not say whether it found an event, but the count includes those that wait.
    // With a timeout, it would spin for the last millisecond.
    let mut before = i32::MAX;
    while producer.in_flight_count() < before {
        before = producer.in_flight_count();
        producer.poll(Duration::ZERO);
    }
}

impl<C: ProducerContext> Drop for Polled<C> {
    fn drop(&mut self) {
        if let Some((alive, idler)) = self.idler.take() {
            drop(alive);
            idler.join().ok();
        }
    }
}
