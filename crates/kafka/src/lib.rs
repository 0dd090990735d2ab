//! Everything that speaks Kafka. Calls block, so each service runs on a thread of its own.
//!
//! Skidway reads and writes partition 0 of every topic.

mod client;
mod cluster;
mod journal;
mod link;
mod producer;
mod reader;
mod schemas;

pub use cluster::Cluster;
pub use journal::Journal;
pub use link::Link;
pub use producer::{Delivery, Producer};
pub use reader::{Reader, Tail};
