//! A sink's place in its destination's consumer group, which decides whose each topic is.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use skidway_core::{Address, Fault, Signal};

use crate::Cluster;
use crate::client::{Context, delegate_to_context, locked, unusable_settings};
use crate::closing::{Close, Closing};
use crate::reader::commit;

/// It reads no records, and is polled by a thread of its own, so no load can outlast its patience.
pub struct Membership {
    member: Closing<Member>,
    subscription: BTreeSet<String>,
}

struct Member {
    consumer: Arc<BaseConsumer<Assignment>>,
    leave: Signal,
    poller: JoinHandle<()>,
}

struct Assignment {
    context: Context,
    /// The topics whose partition 0 this member has.
    topics: Mutex<BTreeSet<String>>,
    has_changed: AtomicBool,
    /// Why the group will not have this member.
    refusal: Mutex<Option<Code>>,
}

impl Membership {
    pub fn join(cluster: &Cluster, group: &str) -> Result<Self, Fault> {
        let settings = cluster.access.consumer(&[
            ("group.id", group),
            // The default gives every one-partition topic to the same member.
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "1000"),
            ("topic.metadata.refresh.interval.ms", "10000"),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "latest"),
        ]);
        let (topics, has_changed, refusal) = Default::default();
        let assignment =
            Assignment { context: Context::new(&cluster.access), topics, has_changed, refusal };
        let consumer: BaseConsumer<_> =
            cluster.access.client(settings.create_with_context(assignment))?;
        let (consumer, leave) = (Arc::new(consumer), Signal::default());
        let (polled, must_leave) = (Arc::clone(&consumer), leave.clone());
        let poller = std::thread::spawn(move || {
            while !must_leave.is_raised() {
                if let Some(Err(error)) = polled.poll(Duration::from_millis(50)) {
                    polled.context().note(&error);
                }
            }
        });
        let member = Member { consumer, leave, poller };
        Ok(Self { member: Closing::new(member), subscription: BTreeSet::new() })
    }

    /// Those of the addresses that are this member's now. A new topic is nobody's for a moment.
    pub fn share_of(&mut self, addresses: &BTreeSet<String>) -> Result<BTreeSet<String>, Fault> {
        let topics =
            BTreeSet::from_iter(addresses.iter().map(|it| Address::parse(it).topic.to_owned()));
        if topics != self.subscription && !topics.is_empty() {
            let names: Vec<_> = topics.iter().map(String::as_str).collect();
            self.member.consumer.subscribe(&names).map_err(unusable_settings)?;
            self.subscription = topics;
        }
        let assignment = self.member.consumer.context();
        if let Some(code) = *locked(&assignment.refusal) {
            return Err(Fault::transient(
                "group_refused",
                format!("the sink cannot join its consumer group: {code}"),
                "Let Skidway read the group <name>.<destination>, and let no other program use it.",
            ));
        }
        assignment.has_changed.store(false, Ordering::SeqCst);
        let own = locked(&assignment.topics);
        Ok(addresses.iter().filter(|it| own.contains(Address::parse(it).topic)).cloned().collect())
    }

    /// Whether the share may differ from the last that was returned.
    pub fn has_changed(&self) -> bool {
        self.member.consumer.context().has_changed.load(Ordering::Relaxed)
    }

    /// Tells the group how far we are, for lag tools. Nothing depends on it.
    pub fn commit<'a>(&self, offsets: impl IntoIterator<Item = (&'a str, i64)>) {
        commit(&self.member.consumer, offsets);
    }
}

impl Close for Member {
    /// Closing the consumer hands the topics over at once. Otherwise the group waits out the session.
    fn close(self) {
        self.leave.raise();
        self.poller.join().ok();
        Arc::into_inner(self.consumer).into_iter().for_each(Close::close);
    }
}

impl Assignment {
    fn note(&self, error: &KafkaError) {
        tracing::debug!("the consumer group: {error}");
        if let Some(
            code @ (Code::GroupAuthorizationFailed
            | Code::InconsistentGroupProtocol
            | Code::InvalidSessionTimeout
            | Code::GroupMaxSizeReached
            | Code::Fatal),
        ) = error.rdkafka_error_code()
        {
            *locked(&self.refusal) = Some(code);
        }
    }
}

delegate_to_context!(Assignment);

impl ConsumerContext for Assignment {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let (Rebalance::Assign(partitions) | Rebalance::Revoke(partitions)) = rebalance else {
            return;
        };
        let is_gain = matches!(rebalance, Rebalance::Assign(_));
        if is_gain && let Err(error) = consumer.pause(partitions) {
            self.note(&error);
        }
        let mut topics = locked(&self.topics);
        for first in partitions.elements().iter().filter(|element| element.partition() == 0) {
            match is_gain {
                true => topics.insert(first.topic().to_owned()),
                false => topics.remove(first.topic()),
            };
            self.has_changed.store(true, Ordering::SeqCst);
        }
    }
}
